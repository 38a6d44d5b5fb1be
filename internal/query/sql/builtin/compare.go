package builtin

import (
	"math"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/calendar"
)

const isDistinct = "is distinct from"

// comparisons names the function of each operator.
var comparisons = map[string]string{"=": "eq", "<>": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge", isDistinct: "distinct"}

// comparableTypes holds the pairs of types that can be compared, all under the name "=".
var comparableTypes = overloads[struct{}]{}

// Comparison is an operator and the keys that it compares.
type Comparison struct {
	Op          string
	Left, Right *expr.Expr
}

// AsComparison takes apart what Compare built.
func AsComparison(e *expr.Expr) (Comparison, bool) {
	if e == nil {
		return Comparison{}, false
	}
	fn, args := e.AsCall()
	for op, name := range comparisons {
		if fn == functions[name].plain {
			return Comparison{op, args[0], args[1]}, true
		}
	}
	return Comparison{}, false
}

// Compare applies = <> < <= > >= or "is distinct from" to two keys.
func Compare(op string, left, right *expr.Expr) (*expr.Expr, error) {
	name, ok := comparisons[op]
	if !ok {
		return nil, types.Errorf(types.UndefinedFunction, "%s is not a comparison", op)
	}
	return Env{}.apply(name, left, right)
}

func (e Env) compare(op string, left, right Typed) (Typed, error) {
	sides, err := e.comparands(op, left, right)
	if err != nil {
		return Typed{}, err
	}
	test, err := Compare(op, Key(sides[0]), Key(sides[1]))
	return Typed{Expr: test, Type: types.Bool}, err
}

// comparands gives two values the same representation.
func (e Env) comparands(op string, left, right Typed) ([]Typed, error) {
	left, right = e.narrowLiteral(left, right), e.narrowLiteral(right, left)
	_, sides, _, err := comparableTypes.resolve(e, "=", []Typed{left, right})
	if err != nil {
		if code := types.AsError(err).Code; code == types.UndefinedFunction && op != isDistinct {
			err = unresolved(code, "does not exist", op, baseTypes([]Typed{left, right}))
		}
		return nil, err
	}
	for i, side := range sides {
		switch other := sides[1-i].Type; {
		case side.Type == types.Date && other != types.Date:
			side.Expr, err = e.envFor(other).apply("comparable_date", side.Expr)
		case side.Type == types.Timestamp && other == types.TimestampTZ:
			side.Expr, err = unlessUTC("comparable_timestamp")(e, sides[i:])
		}
		if sides[i] = side; err != nil {
			return nil, err
		}
	}
	return sides, nil
}

// narrowLiteral gives a literal the type of what it is compared with, if that changes no answer.
// That spares a cast of each row, and leaves a column bare for whoever looks for keys and ranges.
func (e Env) narrowLiteral(arg, other Typed) Typed {
	v, ok := arg.Expr.AsLiteral()
	if !ok || isAbsent(v) {
		return arg
	}
	to, exact := types.Int8, false
	switch from := arg.Type.Base(); {
	case other.Type.IsInteger() && from == types.Numeric:
		_, exact = types.NumericOf(v).Int()
		exact = exact && types.NumericOf(v).IsWhole()
	case other.Type.IsInteger() && (from == types.Float8 || from == types.Float4):
		exact = v.Float() == math.Trunc(v.Float()) && math.Abs(v.Float()) < 1<<53
	case other.Type == types.Date && from == types.Timestamp:
		to, exact = types.Date, v.Int()%calendar.Day == 0
	}
	if exact {
		if narrowed, err := e.Cast(arg, to, Explicit); err == nil {
			return narrowed
		}
	}
	return arg
}

func init() {
	for _, group := range []string{"int2 int4 int8", "float4 float8", "date timestamp timestamptz", "text name",
		"bool", "numeric", "bpchar", "char", "bytea", "uuid", "time", "interval", "jsonb", "oid", "array"} {
		for left := range strings.FieldsSeq(group) {
			for right := range strings.FieldsSeq(group) {
				comparableTypes.add("=("+left+","+right+") bool", struct{}{})
			}
		}
	}
	// These are casts that cannot fail. A date beyond the timestamps is just short of infinity.
	register("comparable_date", 1, zoned(func(zone *time.Location, a []value, _ *scratch) value {
		if date := a[0].Int(); calendar.IsInfinite(date) {
			return a[0]
		} else if date > calendar.MaxTimestamp/calendar.Day+1 {
			return integer(int64(calendar.Future - 1))
		}
		return integer(calendar.FromLocal(a[0].Int()*calendar.Day, zone))
	}))
	register("comparable_timestamp", 1, zoned(func(zone *time.Location, a []value, _ *scratch) value {
		return integer(calendar.FromLocal(a[0].Int(), zone))
	}))
	for name, accepted := range map[string]outcomes{"eq": equal, "ne": less | greater, "lt": less, "le": less | equal, "gt": greater, "ge": greater | equal} {
		register(name, 2, row(func(a []value, _ *scratch) value { return boolean(accepted.of(compareKeys(a[0], a[1])) != 0) }).vector(accepted.vector()))
	}
	register("distinct", 2, lenient(func(a []value, _ *scratch) value { return boolean(compareKeys(a[0], a[1]) != 0) }))
}

// outcomes is a set of the ways in which two values can compare.
type outcomes int64

const (
	less outcomes = 1 << iota
	equal
	greater
)

// of is 1 if an order of -1, 0 or 1 is in the set.
func (o outcomes) of(order int) int64 { return int64(o) >> uint(order+1) & 1 }

func (o outcomes) compareInts(out, x, y *column.Vector) bool {
	r, a, b := ints(out, x, y)
	flip := int64(0)
	if o&(o-1) != 0 {
		o, flip = o^(less|equal|greater), 1
	}
	switch o {
	case equal:
		for i := range r {
			r[i] = bit(a[i] == b[i]) ^ flip
		}
		return true
	case greater:
		a, b = b[:len(r)], a[:len(r)]
	}
	for i := range r {
		r[i] = bit(a[i] < b[i]) ^ flip
	}
	return true
}

func (o outcomes) compareFloats(out, x, y *column.Vector) bool {
	r, a, b := ints(out, x, y)
	for i := range r {
		left, right := ordered(a[i]), ordered(b[i])
		r[i] = o.of(int(bit(left > right) - bit(left < right)))
	}
	return true
}

func (o outcomes) compareTexts(args []*column.Vector, out *column.Vector) *column.Vector {
	var sides [2]*column.Vector
	var masks [2]int // of a row's number, which in a constant is always 0
	for i, arg := range args {
		if sides[i], masks[i] = arg, -1; arg.IsConstant() {
			sides[i], masks[i] = arg.Dict, 0
		}
		if !holdsOnly(sides[i], column.String) || masks[i] == 0 && sides[i].KindAt(0) != column.String {
			return nil
		}
	}
	out.Words = column.Resize(out.Words, args[0].Len())
	results, onlyEquality := out.Ints(), o == equal || o == less|greater
	for i := range results {
		if a, b := sides[0].TextAt(i&masks[0]), sides[1].TextAt(i&masks[1]); onlyEquality {
			results[i] = o.of(int(bit(a != b)))
		} else {
			results[i] = o.of(strings.Compare(a, b))
		}
	}
	return finish(true, out, column.Bool, args)
}

func (o outcomes) vector() vectorFunc {
	kinds := [...]vectorFunc{eachPair(column.Int, column.Bool, o.compareInts), eachPair(column.Float, column.Bool, o.compareFloats), o.compareTexts}
	return func(args []*column.Vector, out *column.Vector) *column.Vector {
		for _, form := range kinds {
			if result := form(args, out); result != nil {
				return result
			}
		}
		return nil
	}
}
