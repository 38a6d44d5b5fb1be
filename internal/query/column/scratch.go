package column

// Scratch is a reusable place for selected rows. What a method returns is valid
// until the next call, and shares text and dictionary with its argument.
type Scratch struct {
	out   Vector
	kinds []Kind
	words []uint64
	codes []uint16
}

// Slice returns rows [start, end) of v.
func (s *Scratch) Slice(v *Vector, start, end int) *Vector {
	s.out = v.Slice(start, end)
	return &s.out
}

// Flatten returns v as a flat vector.
func (s *Scratch) Flatten(v *Vector) *Vector {
	if v.Dict == nil {
		return v
	}
	return Gather(s, v.Dict, v.Codes)
}

// Gather returns the given rows of v, in the shape of v.
func Gather[Row uint16 | uint32](s *Scratch, v *Vector, rows []Row) *Vector {
	switch {
	case v.IsConstant() && len(rows) <= MaxRows:
		s.out = Repeat(v.Dict, len(rows))
	case v.Dict != nil:
		s.codes = gather(s.codes, v.Codes, rows)
		s.out = Vector{Codes: s.codes, Dict: v.Dict}
	default:
		s.words = gather(s.words, v.Words, rows)
		s.out = Vector{Kind: v.Kind, Words: s.words, Data: v.Data}
		if v.Kinds != nil {
			s.kinds = gather(s.kinds, v.Kinds, rows)
			s.out.Kinds = s.kinds
		}
	}
	return &s.out
}

// gather is kept out of line, where its loop has the registers to itself.
//
//go:noinline
func gather[T any, Row uint16 | uint32](dst, from []T, rows []Row) []T {
	dst = Resize(dst, len(rows))[:len(rows)]
	for i, row := range rows {
		dst[i] = from[row]
	}
	return dst
}
