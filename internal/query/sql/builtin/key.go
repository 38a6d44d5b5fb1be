package builtin

import (
	"cmp"
	"math"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/calendar"
	"github.com/weirdb/weir/internal/query/sql/types/jsonb"
	"github.com/weirdb/weir/internal/query/sql/types/numeric"
)

// keyFuncs holds the loose types: those in which equal values have several forms.
var keyFuncs = map[uint32]unaryFunc{
	types.Float4.OID:   floatKey,
	types.Float8.OID:   floatKey,
	types.Bpchar.OID:   trimPadding,
	types.Numeric.OID:  withoutEnd(numeric.ScaleBytes),
	types.Interval.OID: withoutEnd(calendar.FormBytes),
	types.JSONB.OID:    func(v value, s *scratch) value { return kept(s, jsonb.AppendKey(s.Text[:0], v.Text())) },
}

func floatKey(v value, _ *scratch) value {
	if f := v.Float(); f == f {
		return float(f + 0) // Adding zero turns -0 into 0.
	}
	return float(math.NaN())
}

func withoutEnd(n int) unaryFunc {
	return func(v value, _ *scratch) value { return text(v.Text()[:max(0, len(v.Text())-n)]) }
}

// keyFunc returns what makes a key of a value that is not null, or nil if the value is its own key.
func keyFunc(t types.Type) unaryFunc {
	element, ok := t.Element()
	if !ok {
		return keyFuncs[t.OID]
	}
	key := keyFuncs[element.OID]
	if key == nil {
		return nil
	}
	return func(array value, s *scratch) value {
		var inner scratch
		built := s.Text[:0]
		for v := range types.EachElement(array) {
			if !v.IsNull() {
				v = key(v, &inner)
			}
			built = column.AppendKey(built, v)
		}
		return kept(s, built)
	}
}

// orderOf returns SQL's order for the values of a type that are not null.
func orderOf(t types.Type) func(a, b value) int {
	if t.OID == types.Float4.OID || t.OID == types.Float8.OID {
		return func(a, b value) int { return compareKeys(floatKey(a, nil), floatKey(b, nil)) }
	} else if key := keyFunc(t); key != nil {
		return func(a, b value) int { return compareKeys(key(a, new(scratch)), key(b, new(scratch))) }
	}
	return compareKeys
}

// compareKeys is the order of column.AppendKey.
func compareKeys(a, b value) int {
	if a.Kind() == column.Float && b.Kind() == column.Float {
		return cmp.Compare(ordered(a.Int()), ordered(b.Int()))
	}
	return column.Compare(a, b)
}

// ordered turns the bits of a float into an integer with the same order.
func ordered(bits int64) int64 { return bits ^ int64(uint64(bits>>63)>>1) }

// Key returns an expression whose values are equal exactly when SQL's are, and in SQL's order under
// column.AppendKey. Null stays null.
func Key(arg Typed) *expr.Expr {
	if keyFunc(arg.Type) == nil {
		return arg.Expr
	}
	key, err := Env{}.apply("key_"+arg.Type.Name(), arg.Expr)
	if err != nil {
		return expr.Literal(failure(err))
	}
	return key
}

// Restore returns a value equal to the one that a key was made from, if the key is enough to show one.
func Restore(key *expr.Expr, t types.Type) (*expr.Expr, bool) {
	if t.OID == types.JSONB.OID {
		restored, err := Env{}.apply("restore_jsonb", key)
		return restored, err == nil
	}
	return key, keyFunc(t) == nil || t.OID == types.Float4.OID || t.OID == types.Float8.OID
}

func init() {
	for _, t := range types.All() {
		key := keyFunc(t)
		if key == nil {
			continue
		}
		b := unary(key)
		switch t {
		case types.Float4, types.Float8:
			b = b.vector(alreadyFloatKeys)
		case types.Numeric:
			b = b.vector(numericKeys)
		}
		register("key_"+t.Name(), 1, b)
	}
	register("restore_jsonb", 1, unary(func(v value, s *scratch) value { return document(s, jsonb.AppendFromKey(s.Text[:0], v.Text())) }))
}

func alreadyFloatKeys(args []*column.Vector, _ *column.Vector) *column.Vector {
	const negativeZero, infinity = 1 << 63, 0x7ff << 52
	if !holdsOnly(args[0], column.Float) || slices.ContainsFunc(args[0].Words, func(w uint64) bool { return w == negativeZero || w&^negativeZero > infinity }) {
		return nil
	}
	return args[0]
}

var numericKeys = eachWord(column.String, column.String, func(out, a *column.Vector) bool {
	if len(a.Data) > 64*len(a.Words) {
		return false // Most of the text is of other rows.
	}
	out.Data = append(out.Data, a.Data...)
	for i, word := range a.Words {
		out.Words[i] = word - min(numeric.ScaleBytes, uint64(uint32(word)))
	}
	return true
})
