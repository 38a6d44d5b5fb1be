package builtin

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/calendar"
	"github.com/weirdb/weir/internal/query/sql/types/jsonb"
	"github.com/weirdb/weir/internal/query/sql/types/numeric"
)

func init() {
	defineNumberCasts()
	defineOIDCasts()
	defineTextCasts()
	defineTimeCasts()
	for _, to := range []types.Type{types.Int2, types.Int4, types.Int8, types.Float4, types.Float8} {
		allowCast(types.JSONB, to, Explicit, casting(casting(itself, to), types.Numeric))
	}
	defineCast(types.JSONB, types.Numeric, Explicit, jsonScalar(jsonb.Number, types.Numeric))
	defineCast(types.JSONB, types.Bool, Explicit, jsonScalar(jsonb.Boolean, types.Bool))
}

func jsonScalar(kind jsonb.Kind, to types.Type) body {
	return unary(func(v value, _ *scratch) value {
		if found := jsonb.KindOf(v.Text()); found != kind {
			return fail(types.InvalidParameterValue, "cannot cast jsonb %s to type %s", found, to)
		}
		return orFailure(types.Parse(to, v.Text(), nil))
	}).failing()
}

func defineNumberCasts() {
	for _, w := range widths {
		for _, from := range widths {
			if from.bits < w.bits {
				allowCast(from.t, w.t, Implicit, itself)
			} else if from.bits > w.bits {
				defineCast(from.t, w.t, Assignment, unary(func(v value, _ *scratch) value { return w.checked(v.Int()) }).failing().
					vector(eachWord(column.Int, column.Int, func(out, a *column.Vector) bool {
						copy(out.Words, a.Words)
						return w.holdsAll(out.Ints())
					})))
			}
		}
		defineCast(w.t, types.Float8, Implicit, unary(func(v value, _ *scratch) value { return float(v.Float()) }).
			vector(eachWord(column.Int, column.Float, func(out, a *column.Vector) bool {
				floats := out.Floats()
				for i, n := range a.Ints() {
					floats[i] = float64(n)
				}
				return true
			})))
		defineCast(w.t, types.Float4, Implicit, unary(func(v value, _ *scratch) value { return float(float64(float32(v.Int()))) }))
		defineCast(w.t, types.Numeric, Implicit, unary(func(v value, s *scratch) value { return number(s, numeric.FromInt(v.Int())) }))
		for _, from := range []types.Type{types.Float4, types.Float8} {
			defineCast(from, w.t, Assignment, unary(func(v value, _ *scratch) value {
				if f := math.RoundToEven(v.Float()); f >= -0x1p63 && f < 0x1p63 {
					return w.checked(int64(f))
				}
				return w.overflow
			}).failing())
		}
		defineCast(types.Numeric, w.t, Assignment, unary(func(v value, _ *scratch) value {
			n := types.NumericOf(v)
			if i, fits := n.Int(); fits {
				return w.checked(i)
			} else if !n.IsFinite() {
				return fail(types.FeatureNotSupported, "cannot convert %s to %s", n, w.t)
			}
			return w.overflow
		}).failing())
	}
	allowCast(types.Float4, types.Float8, Implicit, itself)
	defineCast(types.Float8, types.Float4, Assignment, unary(func(v value, _ *scratch) value { return narrowed(v.Float()) }).failing())
	for _, t := range []types.Type{types.Float4, types.Float8} {
		bits := 8 * int(t.Size())
		defineCast(t, types.Numeric, Assignment, unary(func(v value, s *scratch) value { return number(s, numeric.FromFloat(v.Float(), bits)) }))
		defineCast(types.Numeric, t, Implicit, unary(func(v value, _ *scratch) value {
			if f, fits := types.NumericOf(v).Float(bits); fits {
				return float(f)
			}
			return fail(types.NumericValueOutOfRange, "value is out of range for type %s", t)
		}).failing())
	}
	defineCast(types.Int4, types.Bool, Explicit, unary(func(v value, _ *scratch) value { return boolean(v.Int() != 0) }))
	defineCast(types.Bool, types.Int4, Explicit, unary(func(v value, _ *scratch) value { return integer(v.Int()) }))
}

func defineOIDCasts() {
	oids := []types.Type{types.OID, types.RegClass, types.RegType, types.RegProc, types.RegNamespace}
	for _, t := range oids {
		for _, from := range []types.Type{types.Int2, types.Int4} {
			defineCast(from, t, Implicit, unary(func(v value, _ *scratch) value { return integer(int64(uint32(v.Int()))) }))
		}
		defineCast(types.Int8, t, Implicit, unary(func(v value, _ *scratch) value {
			if v.Word() > math.MaxUint32 {
				return fail(types.NumericValueOutOfRange, "OID out of range")
			}
			return v
		}).failing())
		defineCast(t, types.Int4, Assignment, unary(func(v value, _ *scratch) value { return integer(int32(v.Int())) }))
		allowCast(t, types.Int8, Assignment, itself)
		allowCast(t, types.OID, Implicit, itself)
		allowCast(types.OID, t, Implicit, itself)
	}
}

func trimPadding(v value, _ *scratch) value { return text(strings.TrimRight(v.Text(), " ")) }

func defineTextCasts() {
	for _, t := range []types.Type{types.Text, types.Varchar, types.Bpchar} {
		how := Assignment
		if t == types.Text {
			how = Implicit
		}
		allowCast(types.Text, t, Implicit, itself)
		allowCast(types.Varchar, t, Implicit, itself)
		allowCast(types.Name, t, how, itself)
		allowCast(types.Char, t, how, func(e Env, args []Typed) (*expr.Expr, error) { return e.print(args[0]) })
		allowCast(t, types.Char, Assignment, func(e Env, args []Typed) (*expr.Expr, error) { return e.parse(args[0].Expr, types.Char) })
		defineCast(types.Bool, t, Assignment, unary(func(v value, _ *scratch) value { return text(strconv.FormatBool(v.IsTrue())) }))
		defineCast(t, types.Name, Implicit, unary(func(v value, s *scratch) value {
			if v = text(types.ClipName(v.Text())); t == types.Bpchar {
				return trimPadding(v, s)
			}
			return v
		}))
	}
	defineCast(types.Bpchar, types.Text, Implicit, unary(trimPadding))
	defineCast(types.Bpchar, types.Varchar, Implicit, unary(trimPadding))
	defineCast(types.Char, types.Int4, Explicit, unary(func(v value, _ *scratch) value { return integer(int(int8((v.Text() + "\x00")[0]))) }))
	defineCast(types.Int4, types.Char, Explicit, unary(func(v value, _ *scratch) value {
		if v.Int() != int64(int8(v.Int())) {
			return fail(types.NumericValueOutOfRange, `"char" out of range`)
		}
		return text(strings.TrimSuffix(string([]byte{byte(v.Int())}), "\x00"))
	}).failing())
}

func dateOf(t int64) value {
	if calendar.IsInfinite(t) {
		return integer(t)
	}
	date, _ := calendar.Split(t)
	return integer(date)
}

func timeOf(t int64) value {
	if calendar.IsInfinite(t) {
		return null
	}
	_, clock := calendar.Split(t)
	return integer(clock)
}

func shiftedTimestamp(t int64) value {
	if calendar.IsInfinite(t) {
		return integer(t)
	}
	return integerOr(calendar.CheckTimestamp(t))
}

func toLocal(zone *time.Location, a []value, _ *scratch) value {
	return shiftedTimestamp(calendar.ToLocal(a[0].Int(), zone))
}

func fromLocal(zone *time.Location, a []value, _ *scratch) value {
	return shiftedTimestamp(calendar.FromLocal(a[0].Int(), zone))
}

func defineTimeCasts() {
	midnight := func(zone *time.Location, a []value, _ *scratch) value {
		return integerOr(calendar.JoinIn(a[0].Int(), 0, zone))
	}
	defineCast(types.Date, types.Timestamp, Implicit, inUTC(midnight).failing())
	defineCast(types.Date, types.TimestampTZ, Implicit, zoned(midnight).failing())
	defineCast(types.Timestamp, types.Date, Assignment, unary(func(v value, _ *scratch) value { return dateOf(v.Int()) }).
		vector(eachWord(column.Int, column.Int, func(out, a *column.Vector) bool {
			dates := out.Ints()
			for i, t := range a.Ints() {
				dates[i] = dateOf(t).Int()
			}
			return true
		})))
	defineCast(types.Timestamp, types.Time, Assignment, unary(func(v value, _ *scratch) value { return timeOf(v.Int()) }))
	for _, to := range []types.Type{types.Date, types.Time} {
		allowCast(types.TimestampTZ, to, Assignment, func(e Env, args []Typed) (*expr.Expr, error) {
			local, err := unlessUTC("local_clock")(e, args)
			if err != nil {
				return nil, err
			}
			return e.apply("timestamp_to_"+to.Name(), local)
		})
	}
	register("local_clock", 1, zoned(func(zone *time.Location, a []value, _ *scratch) value {
		return integer(calendar.ToLocal(a[0].Int(), zone))
	}))
	register("to_local", 1, zoned(toLocal).failing())
	register("from_local", 1, zoned(fromLocal).failing())
	allowCast(types.TimestampTZ, types.Timestamp, Assignment, unlessUTC("to_local"))
	allowCast(types.Timestamp, types.TimestampTZ, Implicit, unlessUTC("from_local"))
	defineCast(types.Time, types.Interval, Implicit, unary(func(v value, s *scratch) value { return interval(s, calendar.Interval{Micros: v.Int()}) }))
	defineCast(types.Interval, types.Time, Assignment, unary(func(v value, _ *scratch) value {
		_, clock := calendar.Split(types.IntervalOf(v).Micros)
		return integer(clock)
	}))
}

// unlessUTC applies a change of zone, which in UTC is none.
func unlessUTC(name string) builder {
	return func(e Env, args []Typed) (*expr.Expr, error) {
		if e.zoneName() == "UTC" {
			return args[0].Expr, nil
		}
		return e.apply(name, args[0].Expr)
	}
}
