package expr

import (
	"cmp"
	"context"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/simd"
)

// Filter selects the rows that satisfy a condition, for one worker. Each conjunct
// sees only the rows that passed the cheaper ones, so a costly column is often never read.
type Filter struct {
	conjuncts []conjunct
	picked    []uint16
}

type conjunct struct {
	Evaluator
	stamp  uint64
	passes []uint8 // 1 for each dictionary entry that is true
	passed int
	few    simd.CodeSet // the same, if there are at most 256 entries
}

// NewFilter compiles a condition. Nil selects every row.
func NewFilter(condition *Expr) *Filter {
	parts := Conjuncts(condition)
	slices.SortStableFunc(parts, func(a, b *Expr) int { return cmp.Compare(a.cost, b.cost) })
	f := &Filter{conjuncts: make([]conjunct, len(parts))}
	for i, part := range parts {
		f.conjuncts[i].Evaluator = Compile(part)
	}
	return f
}

// FieldTests returns the parts of a condition that each read one field, or a row's series.
func FieldTests(condition *Expr) (tests []column.FieldTest) {
	for _, part := range Conjuncts(condition) {
		if len(part.columns) != 1 || column.IsReserved(part.columns[0]) && part.columns[0] != column.SeriesName {
			continue
		}
		test := column.FieldTest{Name: part.columns[0], Passes: Test(part)}
		if part.fn != nil && part.args[0].fn == nil {
			test.Texts = part.kernel.Texts
		}
		tests = append(tests, test)
	}
	return tests
}

// Apply returns the rows that pass. They are valid until the next call.
func (f *Filter) Apply(ctx context.Context, rows Rows) (Rows, error) {
	for i := range f.conjuncts {
		if rows.Len() == 0 {
			break
		}
		c := &f.conjuncts[i]
		v, err := c.Eval(ctx, rows)
		if err != nil {
			return Rows{}, err
		}
		if v.Dict != nil {
			c.readDictionary(v.Dict)
			if c.passed == 0 {
				return Rows{From: rows.From}, nil
			} else if c.passed == len(c.passes) {
				continue
			}
		}
		// Narrowing in place is safe: a row is written no later than it is read.
		if rows.Picked == nil && cap(f.picked) < column.MaxRows {
			f.picked = make([]uint16, column.MaxRows)
		} else if cap(f.picked) < rows.Len() {
			f.picked = make([]uint16, min(2*rows.Len(), column.MaxRows))
		}
		rows.Picked = c.narrow(f.picked[:rows.Len()], v, rows)
	}
	return rows, nil
}

func (c *conjunct) readDictionary(dict *column.Vector) {
	if dict.Stamp == c.stamp && c.stamp != 0 {
		return
	}
	c.stamp, c.passes, c.passed = dict.Stamp, column.Resize(c.passes, dict.Len()), 0
	c.few = simd.CodeSet{}
	clear(c.passes)
	bools := dict.All(column.Bool)
	for i := range c.passes {
		if bools && dict.Words[i] != 0 || !bools && dict.At(i).IsTrue() {
			c.passes[i] = 1
			c.passed++
			c.few.Add(uint8(i))
		}
	}
}

// pickRange is the hottest loop of a filter on a large dictionary. An array and a mask spare it a bounds check,
// and four rows to a turn spare it most of the looping.
func pickRange(dst *[column.MaxRows]uint16, codes []uint16, passes []uint8, row uint16) int {
	var n uint
	for ; len(codes) >= 4; codes, row = codes[4:], row+4 {
		a, b, c, d := uint(passes[codes[0]]), uint(passes[codes[1]]), uint(passes[codes[2]]), uint(passes[codes[3]])
		dst[n%column.MaxRows] = row
		dst[(n+a)%column.MaxRows] = row + 1
		dst[(n+a+b)%column.MaxRows] = row + 2
		dst[(n+a+b+c)%column.MaxRows] = row + 3
		n += a + b + c + d
	}
	for i, code := range codes {
		dst[n] = row + uint16(i)
		n += uint(passes[code])
	}
	return int(n)
}

// narrow writes every candidate and advances only past those that pass, since a
// branch on the outcome would often be mispredicted.
func (c *conjunct) narrow(dst []uint16, v *column.Vector, rows Rows) []uint16 {
	n, passes := 0, c.passes
	switch {
	case v.Dict != nil && rows.Picked == nil && len(passes) <= 256:
		n = simd.Pick(dst, v.Codes, &c.few, uint16(rows.Start))
	case v.Dict != nil && rows.Picked == nil:
		n = pickRange((*[column.MaxRows]uint16)(dst[:column.MaxRows]), v.Codes, passes, uint16(rows.Start))
	case v.Dict != nil:
		for i, code := range v.Codes {
			dst[n] = rows.Picked[i]
			n += int(passes[code])
		}
	default:
		for i, word := range v.Words {
			dst[n] = uint16(rows.Row(i))
			if v.KindAt(i) == column.Bool {
				n += int(word)
			}
		}
	}
	return dst[:n]
}
