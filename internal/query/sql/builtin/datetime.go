package builtin

import (
	"math"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/calendar"
)

type span = calendar.Interval

func interval(s *scratch, i span) value { return kept(s, i.Append(s.Text[:0])) }

func intervalOr(f func(a []value) (span, error)) body {
	return row(func(a []value, s *scratch) value {
		i, err := f(a)
		return orFailure(interval(s, i), err)
	}).failing()
}

// defineBoth defines a function for timestamps, written T, with and without a zone.
func defineBoth(declaration string, f zoneFunc, finish func(b body) body) {
	define(of(types.Timestamp, declaration), finish(inUTC(f)))
	define(of(types.TimestampTZ, declaration), finish(zoned(f)))
}

// defineShift defines the operator that adds an interval to a timestamp, or subtracts it.
func defineShift(op string, sign int64) {
	signed := func(v value) span {
		i := types.IntervalOf(v)
		return span{Months: sign * i.Months, Days: sign * i.Days, Micros: sign * i.Micros}
	}
	defineBoth(op+"(T,interval) T", func(zone *time.Location, a []value, _ *scratch) value {
		return integerOr(calendar.AddInterval(a[0].Int(), signed(a[1]), zone))
	}, func(b body) body {
		return b.failing().vectorFor(func(known []value) vectorFunc {
			i := signed(known[1])
			if shift, ok := i.Fixed(); ok && i.Months == 0 && (i.Days == 0 || !b.zoned || known[2].Text() == "UTC") && max(shift, -shift) < 1<<56 {
				return shiftAll(shift)
			}
			return nil
		}, 1)
	})
	lower(op+"(date,interval) timestamp", casting(as(op), types.Timestamp))
	define(op+"(date,int4) date", row(func(a []value, _ *scratch) value {
		if calendar.IsInfinite(a[0].Int()) {
			return a[0]
		}
		return integerOr(calendar.CheckDate(a[0].Int() + sign*a[1].Int()))
	}).failing())
	define(op+"(time,interval) time", row(func(a []value, _ *scratch) value {
		_, clock := calendar.Split(a[0].Int() + sign*(types.IntervalOf(a[1]).Micros%calendar.Day))
		return integer(clock)
	}))
}

// shiftAll declines times beyond about 2,000 years from 1970, so that no result is out of range.
func shiftAll(shift int64) vectorFunc {
	return eachWord(column.Int, column.Int, func(out, a *column.Vector) bool {
		r, times, _ := ints(out, a, a)
		var used int64
		for i, t := range times {
			r[i], used = t+shift, used|(t^t>>63)
		}
		return used < 1<<56
	})
}

var badField = fail(types.DatetimeFieldOverflow, "date/time field value out of range")

func makeDate(a []value) (int64, error) {
	year := a[0].Int()
	if year < 0 {
		year++
	}
	if a[0].Int() == 0 || !calendar.IsDate(year, a[1].Int(), a[2].Int()) {
		return 0, badField.Err()
	}
	return calendar.CheckDate(calendar.Date(year, a[1].Int(), a[2].Int()))
}

func makeTime(a []value) (int64, error) {
	hour, minute, micros := a[0].Word(), a[1].Word(), math.RoundToEven(a[2].Float()*calendar.Second)
	clock := int64(hour)*calendar.Hour + int64(minute)*calendar.Minute + int64(micros)
	if hour > 24 || minute > 59 || !(micros >= 0 && micros <= calendar.Minute) || clock > calendar.Day {
		return 0, badField.Err()
	}
	return clock, nil
}

func makeTimestamp(zone *time.Location, a []value, _ *scratch) value {
	date, err := makeDate(a)
	if err != nil {
		return failure(err)
	}
	clock, err := makeTime(a[3:])
	if err != nil {
		return failure(err)
	}
	return integerOr(calendar.JoinIn(date, clock, zone))
}

func fromEpoch(v value, _ *scratch) value {
	const from2000 = 946684800 // Rounding there, as PostgreSQL does, keeps more digits of today's times.
	switch seconds := v.Float(); {
	case math.IsInf(seconds, 1):
		return integer(int64(calendar.Future))
	case math.IsInf(seconds, -1):
		return integer(int64(calendar.Past))
	case math.Abs(seconds) < calendar.MaxTimestamp/calendar.Second:
		return integerOr(calendar.CheckTimestamp(int64(math.RoundToEven((seconds-from2000)*calendar.Second)) + from2000*calendar.Second))
	}
	return failure(calendar.ErrTimestampRange)
}

func defineTimeZone(declaration string, convert zoneFunc) {
	second := func(zone *time.Location, a []value, s *scratch) value { return convert(zone, a[1:], s) }
	define("timezone(text,"+declaration, prepared(func(a []value) (*time.Location, error) { return lastZone(a[:1]) }, second, 0))
	define("timezone(interval,"+declaration, prepared(func(a []value) (*time.Location, error) {
		offset := types.IntervalOf(a[0])
		if offset.Months != 0 || offset.Days != 0 || offset.Micros/(7*calendar.Day) != 0 {
			return nil, types.Errorf(types.InvalidParameterValue, "interval time zone must not include months or days")
		}
		return calendar.FixedZone(offset.Micros / calendar.Second), nil
	}, second, 0))
}

// overlaps is (a[0], a[1]) OVERLAPS (a[2], a[3]), in which an end that is null is unknown.
func overlaps(a []value, _ *scratch) value {
	period := func(start, end value) (value, value) {
		if start.IsNull() || !end.IsNull() && end.Int() < start.Int() {
			return end, start
		}
		return start, end
	}
	firstStart, firstEnd := period(a[0], a[1])
	start, end := period(a[2], a[3])
	if firstStart.Int() > start.Int() {
		firstStart, firstEnd, start, end = start, end, firstStart, firstEnd
	}
	switch {
	case firstStart.IsNull() || start.IsNull() || firstEnd.IsNull():
		return null
	case firstStart != start && start.Int() < firstEnd.Int():
		return boolean(true)
	case end.IsNull():
		return null
	}
	return boolean(firstStart == start)
}

func init() {
	defineShift("+", 1)
	defineShift("-", -1)
	for _, t := range []types.Type{types.Date, types.Time, types.Timestamp, types.TimestampTZ} {
		result := t
		if t == types.Date {
			result = types.Timestamp
		} else {
			define(of(t, "overlaps(T,T,T,T) bool"), lenient(overlaps))
			lower(of(t, "overlaps(T,interval,T,interval) bool"), func(e Env, args []Typed) (_ *expr.Expr, err error) {
				for i := 1; i < len(args) && err == nil; i += 2 {
					args[i], err = e.Operator("+", args[i-1], args[i])
				}
				if err != nil {
					return nil, err
				}
				return as("overlaps")(e, args)
			})
		}
		lower(of(t, "+(interval,T) ")+result.Name(), as("+", 1, 0))
		if t != types.Time {
			define(of(t, "isfinite(T) bool"), unary(func(v value, _ *scratch) value { return boolean(!calendar.IsInfinite(v.Int())) }))
		}
	}
	define("isfinite(interval) bool", unary(func(value, *scratch) value { return boolean(true) }))
	lower("+(int4,date) date", as("+", 1, 0))
	lower("+(time,date) timestamp", as("+", 1, 0))
	lower("*(float8,interval) interval", as("*", 1, 0))
	define("+(date,time) timestamp", row(func(a []value, _ *scratch) value { return integerOr(calendar.Join(a[0].Int(), a[1].Int())) }).failing())
	define("-(date,date) int4", row(func(a []value, _ *scratch) value {
		if calendar.IsInfinite(a[0].Int()) || calendar.IsInfinite(a[1].Int()) {
			return fail(types.DatetimeFieldOverflow, "cannot subtract infinite dates")
		}
		return integer(a[0].Int() - a[1].Int())
	}).failing())
	define("-(time,time) interval", row(func(a []value, s *scratch) value { return interval(s, span{Micros: a[0].Int() - a[1].Int()}) }))
	for _, t := range []types.Type{types.Timestamp, types.TimestampTZ} {
		define(of(t, "-(T,T) interval"), intervalOr(func(a []value) (span, error) { return calendar.Between(a[0].Int(), a[1].Int()) }))
	}
	defineBoth("age(T,T) interval", func(zone *time.Location, a []value, s *scratch) value {
		age, err := calendar.Age(a[0].Int(), a[1].Int(), zone)
		return orFailure(interval(s, age), err)
	}, body.failing)

	for name, f := range map[string]func(a, b span) (span, error){"+": span.Add, "-": span.Sub} {
		define(name+"(interval,interval) interval", intervalOr(func(a []value) (span, error) { return f(types.IntervalOf(a[0]), types.IntervalOf(a[1])) }))
	}
	for name, f := range map[string]func(span) (span, error){"-": span.Neg, "justify_hours": span.JustifyHours, "justify_days": span.JustifyDays, "justify_interval": span.Justify} {
		define(name+"(interval) interval", intervalOr(func(a []value) (span, error) { return f(types.IntervalOf(a[0])) }))
	}
	define("*(interval,float8) interval", intervalOr(func(a []value) (span, error) { return types.IntervalOf(a[0]).Mul(a[1].Float()) }))
	define("/(interval,float8) interval", intervalOr(func(a []value) (span, error) {
		if a[1].Float() == 0 {
			return span{}, divisionByZero.Err()
		}
		return types.IntervalOf(a[0]).Div(a[1].Float())
	}))

	define("make_date(int4,int4,int4) date", row(func(a []value, _ *scratch) value { return integerOr(makeDate(a)) }).failing())
	define("make_time(int4,int4,float8) time", row(func(a []value, _ *scratch) value { return integerOr(makeTime(a)) }).failing())
	define("make_timestamp(int4,int4,int4,int4,int4,float8) timestamp", inUTC(makeTimestamp).failing())
	define("make_timestamptz(int4,int4,int4,int4,int4,float8) timestamptz", zoned(makeTimestamp).failing())
	define("make_timestamptz(int4,int4,int4,int4,int4,float8,text) timestamptz", prepared(func(a []value) (*time.Location, error) {
		return calendar.InputZone(a[6].Text())
	}, makeTimestamp, 6))
	define("make_interval(int4=0,int4=0,int4=0,int4=0,int4=0,int4=0,float8=0) interval", intervalOr(func(a []value) (span, error) {
		return calendar.MakeInterval(12*a[0].Int()+a[1].Int(), 7*a[2].Int()+a[3].Int(), 60*a[4].Int()+a[5].Int(), a[6].Float())
	}))
	define("to_timestamp(float8) timestamptz", unary(fromEpoch).failing())
	defineTimeZone("timestamptz) timestamp", toLocal)
	defineTimeZone("timestamp) timestamptz", fromLocal)
}
