package builtin

import (
	"sync"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/calendar"
)

// maxWindows bounds the hopping windows that one row is in.
const maxWindows = 100_000

// mondayOrigin is 3 January 2000. So buckets of weeks start on a Monday, and those of months with a year, as Timescale's do.
const mondayOrigin = 10959 * calendar.Day

// grid is buckets of one width, one of which starts at offset, which is less than the width.
// A bucket that starts before the earliest timestamp starts at -infinity, so that no row fails.
type grid struct{ width, offset int64 }

func newGrid(width, origin int64) grid {
	_, offset := calendar.FloorDiv(origin, width)
	return grid{width, offset}
}

// past returns how far t is into its bucket.
func (g grid) past(t int64) int64 {
	_, past := calendar.FloorDiv(t, g.width)
	if past -= g.offset; past < 0 {
		past += g.width
	}
	return past
}

func (g grid) floor(t int64) int64 {
	if calendar.IsInfinite(t) {
		return t
	} else if start, exact := subtractInts(t, g.past(t)); exact && start >= calendar.MinTimestamp {
		return start
	}
	return calendar.Past
}

// floorAll divides only when a row is not in the bucket of the one before.
func (g grid) floorAll(place int) vectorFunc {
	return ofArgument(place, eachWord(column.Int, column.Int, func(out, a *column.Vector) bool {
		starts, times, _ := ints(out, a, a)
		var start, end int64
		for i, t := range times {
			if t < start || t >= end {
				if start = g.floor(t); calendar.IsInfinite(start) {
					return false
				}
				end = start + g.width // If this wraps, every row is divided.
			}
			starts[i] = start
		}
		return true
	}))
}

// gridded rounds the argument at a place down to a grid that the other arguments describe.
func gridded(place int, prepare func(a []value) (grid, error), places ...int) body {
	return preparedSurely(prepare, func(g grid, a []value, _ *scratch) value { return integer(g.floor(a[place].Int())) }, places...).
		vectorFor(func(known []value) vectorFunc {
			g, _ := prepare(known)
			return g.floorAll(place)
		}, places...)
}

// fixedWidth returns the microseconds in an interval that is positive and has no months.
func fixedWidth(v value, what, code string) (int64, error) {
	i := types.IntervalOf(v)
	switch micros, fits := i.Fixed(); {
	case i.Months != 0:
		return 0, types.Errorf(types.FeatureNotSupported, "%s cannot contain months or years", what)
	case !fits:
		return 0, calendar.ErrIntervalRange
	case micros <= 0:
		return 0, types.Errorf(code, "%s must be greater than zero", what)
	default:
		return micros, nil
	}
}

func binGrid(a []value) (grid, error) {
	width, err := fixedWidth(a[0], "stride", types.DatetimeFieldOverflow)
	if err != nil {
		return grid{}, err
	} else if calendar.IsInfinite(a[2].Int()) {
		return grid{}, types.Errorf(types.DatetimeFieldOverflow, "origin out of range")
	}
	return newGrid(width, a[2].Int()), nil
}

func windowLength(v value, what string) (int64, error) {
	return fixedWidth(v, "window "+what, types.InvalidParameterValue)
}

// bucketing is the grid of time_bucket, which counts months if monthly.
type bucketing struct {
	grid
	monthly bool
	zone    *time.Location
}

func monthNumber(t int64) int64 {
	year, month, _ := calendar.Civil(dateOf(t).Int())
	return 12*year + month - 1
}

func newBucketing(width value, origin *int64) (bucketing, error) {
	start, i := int64(mondayOrigin), types.IntervalOf(width)
	if origin != nil {
		if start = *origin; calendar.IsInfinite(start) {
			return bucketing{}, types.Errorf(types.DatetimeFieldOverflow, "origin out of range")
		}
	}
	if i.Months > 0 && i.Days == 0 && i.Micros == 0 {
		return bucketing{grid: newGrid(i.Months, monthNumber(start)), monthly: true}, nil
	}
	micros, err := fixedWidth(width, "a bucket width that has days or time", types.InvalidParameterValue)
	return bucketing{grid: newGrid(max(micros, 1), start)}, err
}

func (b bucketing) start(t int64) int64 {
	if !b.monthly || calendar.IsInfinite(t) {
		return b.floor(t)
	}
	months := monthNumber(t)
	year, month := calendar.FloorDiv(months-b.past(months), 12)
	if start, err := calendar.Join(calendar.Date(year, month+1, 1), 0); err == nil {
		return start
	}
	return calendar.Past
}

func timeBucket(prepare func(a []value) (bucketing, error), places ...int) body {
	return preparedSurely(prepare, func(b bucketing, a []value, _ *scratch) value {
		return integer(calendar.FromLocal(b.start(calendar.ToLocal(a[1].Int(), b.zone)), b.zone))
	}, places...).vectorFor(func(known []value) vectorFunc {
		if b, _ := prepare(known); !b.monthly && b.zone == nil {
			return b.floorAll(1)
		}
		return nil
	}, places...)
}

func defineTimeBucket() {
	for _, t := range []types.Type{types.Timestamp, types.TimestampTZ} {
		define(of(t, "time_bucket(interval,T) T"), timeBucket(func(a []value) (bucketing, error) { return newBucketing(a[0], nil) }, 0))
		define(of(t, "time_bucket(interval,T,T) T"), timeBucket(func(a []value) (bucketing, error) { return newBucketing(a[0], new(a[2].Int())) }, 0, 2))
		lower(of(t, "time_bucket(interval,T,interval) T"), func(e Env, args []Typed) (*expr.Expr, error) {
			moved, err := Env{}.Operator("-", args[1], args[2])
			if err == nil {
				moved, err = e.Call("time_bucket", []Typed{args[0], moved})
			}
			if err != nil {
				return nil, err
			}
			return as("+")(Env{}, []Typed{moved, args[2]})
		})
	}
	define("time_bucket(interval,timestamptz,text) timestamptz", timeBucket(func(a []value) (bucketing, error) {
		b, err := newBucketing(a[0], nil)
		if err == nil {
			b.zone, err = lastZone(a)
		}
		return b, err
	}, 0, 2))
	lower("time_bucket(interval,date) date", casting(func(e Env, args []Typed) (*expr.Expr, error) {
		start, err := e.Call("time_bucket", args)
		if err != nil {
			return nil, err
		}
		return casting(itself, types.Date)(e, []Typed{start})
	}, types.Interval, types.Timestamp))
	for _, w := range widths {
		define(of(w.t, "time_bucket(T,T,T=0) T"), row(func(a []value, _ *scratch) value {
			if a[0].Int() <= 0 {
				return fail(types.InvalidParameterValue, "a bucket width must be greater than zero")
			}
			return w.checkedIf(subtractInts(a[1].Int(), newGrid(a[0].Int(), a[2].Int()).past(a[1].Int())))
		}).failing())
	}
}

func truncation(t types.Type, places ...int) body {
	prepare := prepareField(t, func(u calendar.Unit) bool { return u <= calendar.Millennia })
	return preparedSurely(prepare, func(f fieldIn, a []value, _ *scratch) value {
		if start, err := calendar.Truncate(a[1].Int(), f.unit, f.zone); err == nil {
			return integer(start)
		}
		return integer(int64(calendar.Past))
	}, places...).vectorFor(func(known []value) vectorFunc {
		if f, _ := prepare(known); f.unit <= calendar.Weeks && (f.zone == nil || f.zone == time.UTC) {
			return newGrid(f.unit.Micros(), mondayOrigin).floorAll(1)
		}
		return nil
	}, places...)
}

// hopping is windows of a size, one starting at each multiple of the slide.
type hopping struct{ slide, size int64 }

func newHopping(a []value) (h hopping, err error) {
	if h.slide, err = windowLength(a[1], "slide"); err != nil {
		return h, err
	} else if h.size, err = windowLength(a[2], "size"); err == nil && h.size/h.slide > maxWindows {
		err = types.Errorf(types.ProgramLimitExceeded, "a window's size may be at most %d times its slide", maxWindows)
	}
	return h, err
}

// windowRows spares an allocation for each row, since what is given to emit escapes.
var windowRows = sync.Pool{New: func() any { return new([2]value) }}

func (h hopping) rows(a []value, emit emitFunc) error {
	t := a[0].Int()
	if t < calendar.MinTimestamp+h.size || t > calendar.MaxTimestamp-h.size {
		return calendar.ErrTimestampRange
	}
	last := column.Floor(t, h.slide)
	if t-last >= h.size {
		return nil
	}
	row := windowRows.Get().(*[2]value)
	defer windowRows.Put(row)
	for before := (h.size - 1 - (t - last)) / h.slide; before >= 0; before-- {
		start := last - before*h.slide
		row[0], row[1] = integer(start), integer(start+h.size)
		if err := emit(row[:]); err != nil {
			return err
		}
	}
	return nil
}

func init() {
	defineTimeBucket()
	define("date_trunc(text,timestamp) timestamp", truncation(types.Timestamp, 0))
	define("date_trunc(text,timestamptz) timestamptz", truncation(types.TimestampTZ, 0, 2).withZone())
	define("date_trunc(text,timestamptz,text) timestamptz", truncation(types.TimestampTZ, 0, 2))
	define("date_trunc(text,interval) interval", preparedSurely(
		prepareField(types.Interval, func(u calendar.Unit) bool { return u <= calendar.Millennia && u != calendar.Weeks }),
		func(f fieldIn, a []value, s *scratch) value {
			return interval(s, types.IntervalOf(a[1]).Truncate(f.unit))
		}, 0))
	for _, t := range []types.Type{types.Timestamp, types.TimestampTZ} {
		define(of(t, "date_bin(interval,T,T) T"), gridded(1, binGrid, 0, 2))
		define(of(t, "tumble start(T,interval) T"), gridded(0, func(a []value) (grid, error) {
			size, err := windowLength(a[1], "size")
			return grid{width: size}, err
		}, 1))
		tables.add(of(t, "hop windows(T,interval,interval) T"), preparedTable(newHopping, hopping.rows, 1, 2).named("window_start", "window_end"))
	}
	lower("tumble start(date,interval) timestamp", casting(as("tumble start"), types.Timestamp))
	tables.add("hop windows(date,interval,interval) timestamp", func(e Env, name string, args []Typed, _ types.Type) (_ TableCall, err error) {
		if args[0], err = e.Cast(args[0], types.Timestamp, Implicit); err != nil {
			return TableCall{}, err
		}
		return e.Table(name, args)
	})
}
