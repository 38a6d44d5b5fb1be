package builtin

import "github.com/weirdb/weir/internal/query/column"

// A loop computes every row of out, which may also be one of its arguments. It sees a null as a
// zero word. It returns false if some row needs a closer look, and then all are done one by one.
type (
	unaryLoop  = func(out, a *column.Vector) bool
	binaryLoop = func(out, a, b *column.Vector) bool
)

// holdsOnly reports whether v is flat, and each row is null or of this kind.
func holdsOnly(v *column.Vector, kind column.Kind) bool {
	for _, k := range v.Kinds {
		if k != kind && k != column.Null {
			return false
		}
	}
	return v.Dict == nil && (v.Kinds != nil || v.Kind == kind)
}

// finish makes out null wherever an argument is, or empties it and declines if the loop did.
func finish(done bool, out *column.Vector, kind column.Kind, args []*column.Vector) *column.Vector {
	if !done {
		out.Reset()
		return nil
	}
	out.Kind = kind
	for _, arg := range args {
		if arg.Kinds != nil && out.Kinds == nil {
			out.Kinds = make([]column.Kind, len(arg.Kinds))
			for i := range out.Kinds {
				out.Kinds[i] = kind
			}
		}
		for i, k := range arg.Kinds {
			if k == column.Null {
				out.Kinds[i], out.Words[i] = column.Null, 0
			}
		}
	}
	return out
}

// eachWord is the vector form of a function of its first argument.
func eachWord(from, to column.Kind, loop unaryLoop) vectorFunc {
	return func(args []*column.Vector, out *column.Vector) *column.Vector {
		if !holdsOnly(args[0], from) {
			return nil
		}
		out.Words = column.Resize(out.Words, args[0].Len())
		return finish(loop(out, args[0]), out, to, args[:1])
	}
}

// ofArgument makes a vector form read the argument at a place. The others must be literals.
func ofArgument(place int, f vectorFunc) vectorFunc {
	return func(args []*column.Vector, out *column.Vector) *column.Vector { return f(args[place:], out) }
}

// eachPair is the vector form of a function of two bools or numbers of one kind.
func eachPair(from, to column.Kind, loop binaryLoop) vectorFunc {
	return func(args []*column.Vector, out *column.Vector) *column.Vector {
		sides := [2]*column.Vector{args[0], args[1]}
		out.Words = column.Resize(out.Words, args[0].Len())
		for i, side := range sides {
			if side.IsConstant() && side.Dict.KindAt(0) == from && sides[0] != out {
				// Spreading a constant costs little, and lets one loop serve every shape.
				words, word := out.Words, side.Dict.Words[0]
				for at := range words {
					words[at] = word
				}
				sides[i] = out
			} else if !holdsOnly(side, from) {
				return finish(false, out, to, nil)
			}
		}
		return finish(loop(out, sides[0], sides[1]), out, to, args)
	}
}

// ints views three vectors as slices of one length, which spares a loop its bounds checks.
func ints(out, a, b *column.Vector) (_, _, _ []int64) {
	n := len(out.Words)
	return out.Ints()[:n], a.Ints()[:n], b.Ints()[:n]
}

func floats(out, a, b *column.Vector) (_, _, _ []float64) {
	n := len(out.Words)
	return out.Floats()[:n], a.Floats()[:n], b.Floats()[:n]
}

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
