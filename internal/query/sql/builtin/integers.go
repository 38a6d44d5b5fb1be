package builtin

import (
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// width is one of the integer types.
type width struct {
	t        types.Type
	bits     uint
	overflow value
}

func newWidth(t types.Type) *width {
	return &width{t, 8 * uint(t.Size()), fail(types.NumericValueOutOfRange, "%s out of range", t)}
}

var (
	int4Width, int8Width = newWidth(types.Int4), newWidth(types.Int8)
	widths               = []*width{newWidth(types.Int2), int4Width, int8Width}
)

// wrap drops the bits that do not fit.
func (w *width) wrap(i int64) int64 { return i << (64 - w.bits) >> (64 - w.bits) }

func (w *width) checked(i int64) value { return w.checkedIf(i, true) }

func (w *width) checkedIf(i int64, exact bool) value {
	if !exact || w.wrap(i) != i {
		return w.overflow
	}
	return integer(i)
}

func (w *width) holdsAll(list []int64) bool {
	if w.bits == 64 {
		return true
	}
	var used int64
	for _, i := range list {
		used |= i ^ i>>63
	}
	return used>>(w.bits-1) == 0
}

func addInts(a, b int64) (int64, bool)      { return a + b, ((a+b)^a)&((a+b)^b) >= 0 }
func subtractInts(a, b int64) (int64, bool) { return a - b, (a^b)&((a-b)^a) >= 0 }

func multiplyInts(a, b int64) (int64, bool) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	return int64(low), int64(high)-a>>63&b-b>>63&a == int64(low)>>63
}

func divideInts(a, b int64) (int64, bool) { return a / b, a != math.MinInt64 || b != -1 }

func addLoop(r, a, b []int64) bool {
	var wrong int64
	for i := range r {
		x, y := a[i], b[i]
		r[i] = x + y
		wrong |= ((x + y) ^ x) & ((x + y) ^ y)
	}
	return wrong >= 0
}

func subtractLoop(r, a, b []int64) bool {
	var wrong int64
	for i := range r {
		x, y := a[i], b[i]
		r[i] = x - y
		wrong |= (x ^ y) & ((x - y) ^ x)
	}
	return wrong >= 0
}

func multiplyLoop(r, a, b []int64) (exact bool) {
	for i := range r {
		if r[i], exact = multiplyInts(a[i], b[i]); !exact {
			return false
		}
	}
	return true
}

func divideLoop(r, a, b []int64) bool {
	for i := range r {
		if b[i] == 0 || b[i] == -1 {
			return false
		}
		r[i] = a[i] / b[i]
	}
	return true
}

func moduloLoop(r, a, b []int64) bool {
	for i := range r {
		if b[i] == 0 {
			return false
		}
		r[i] = a[i] % b[i]
	}
	return true
}

func (w *width) arithmetic(op func(a, b int64) (int64, bool), loop func(r, a, b []int64) bool, divides bool) body {
	b := row(func(a []value, _ *scratch) value {
		if divides && a[1].Int() == 0 {
			return divisionByZero
		}
		return w.checkedIf(op(a[0].Int(), a[1].Int()))
	}).vector(eachPair(column.Int, column.Int, func(out, a, b *column.Vector) bool { return loop(ints(out, a, b)) && w.holdsAll(out.Ints()) }))
	if divides {
		return b.failingUnless(literalThat(1, func(v value) bool { return v.Int() != 0 && v.Int() != -1 }))
	}
	return b.failing()
}

func (w *width) bitwise(op func(a, b int64) int64) body {
	return row(func(a []value, _ *scratch) value { return integer(w.wrap(op(a[0].Int(), a[1].Int()))) })
}

func (w *width) negate(v value, _ *scratch) value { return w.checkedIf(subtractInts(0, v.Int())) }

func (w *width) abs(v value, _ *scratch) value {
	if v.Int() < 0 {
		return w.negate(v, nil)
	}
	return v
}

// gcd may be negative.
func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// of fills a type into a declaration that says T.
func of(t types.Type, declaration string) string {
	return strings.ReplaceAll(declaration, "T", t.Name())
}

func init() {
	for _, w := range widths {
		t, shifts := w.t, int64(max(w.bits, 32)-1)
		define(of(t, "+(T,T) T"), w.arithmetic(addInts, addLoop, false))
		define(of(t, "-(T,T) T"), w.arithmetic(subtractInts, subtractLoop, false))
		define(of(t, "*(T,T) T"), w.arithmetic(multiplyInts, multiplyLoop, false))
		define(of(t, "/(T,T) T"), w.arithmetic(divideInts, divideLoop, true))
		define(of(t, "%,mod(T,T) T"), w.arithmetic(func(a, b int64) (int64, bool) { return a % b, true }, moduloLoop, true))
		define(of(t, "-(T) T"), unary(w.negate).failing())
		lower(of(t, "+(T) T"), itself)
		define(of(t, "abs,@(T) T"), unary(w.abs).failing())
		define(of(t, "&(T,T) T"), w.bitwise(func(a, b int64) int64 { return a & b }))
		define(of(t, "|(T,T) T"), w.bitwise(func(a, b int64) int64 { return a | b }))
		define(of(t, "#(T,T) T"), w.bitwise(func(a, b int64) int64 { return a ^ b }))
		define(of(t, "<<(T,int4) T"), w.bitwise(func(a, b int64) int64 { return a << (b & shifts) }))
		define(of(t, ">>(T,int4) T"), w.bitwise(func(a, b int64) int64 { return a >> (b & shifts) }))
		define(of(t, "~(T) T"), unary(func(v value, _ *scratch) value { return integer(^v.Int()) }))
		if t == types.Int2 {
			continue
		}
		define(of(t, "gcd(T,T) T"), row(func(a []value, s *scratch) value { return w.abs(integer(gcd(a[0].Int(), a[1].Int())), s) }).failing())
		define(of(t, "lcm(T,T) T"), row(func(a []value, s *scratch) value {
			x, y := a[0].Int(), a[1].Int()
			if x == 0 || y == 0 {
				return integer(0)
			} else if product, exact := multiplyInts(x/gcd(x, y), y); exact {
				return w.abs(w.checked(product), s)
			}
			return w.overflow
		}).failing())
		define(of(t, "to_hex(T) text"), unary(func(v value, s *scratch) value {
			return kept(s, strconv.AppendUint(s.Text[:0], v.Word()<<(64-w.bits)>>(64-w.bits), 16))
		}))
	}
}
