package builtin

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/calendar"
)

// Rounding is a division of time into buckets, one of which starts when the zone's clocks show Offset.
type Rounding struct {
	// Call is the part of an expression that rounds. It has one value in each bucket.
	Call *expr.Expr
	// Width and Offset count microseconds since 1970, or if Monthly, months since the year 0.
	Width, Offset int64
	Monthly       bool
	Zone          *time.Location // nil is UTC
	// KeepsOffset says that an hour which the clocks show twice gives buckets twice.
	KeepsOffset bool
	// Inexact says that it divides floats, which is exact only within 2^32 seconds of 1970.
	Inexact bool

	// gap is the least distance between its values, if they are numbers or times, in seconds. whole says that they are integers.
	gap   float64
	whole bool
}

// minGap keeps the values of a Rounding far enough apart for floats and timestamps to tell them from each other.
const minGap = 1e-3

// opened returns a built-in call's name, without prefix and suffix, its arguments, and the values of those that are literals.
func opened(e *expr.Expr) (name string, args []*expr.Expr, known []value) {
	fn, args := e.AsCall()
	if fn == nil || Lookup(fn.Name) != fn {
		return "", nil, nil
	}
	known, _ = literalsAt(args, nil)
	return strings.TrimSuffix(strings.TrimPrefix(fn.Name, namePrefix), sureSuffix), args, known
}

// onlyVariable returns the argument that is not a constant, if all the others are, and have values.
func onlyVariable(args []*expr.Expr, known []value) (at int, ok bool) {
	at = slices.IndexFunc(known, isAbsent)
	return at, at >= 0 && args[at].Terms() > 0 && !slices.ContainsFunc(known[at+1:], isAbsent)
}

// AsRounding reports whether an expression of a timestamptz is equal for two instants exactly when they share a bucket.
func AsRounding(e, instant *expr.Expr) (Rounding, bool) {
	name, args, known := opened(e)
	at, ok := onlyVariable(args, known)
	if !ok {
		return Rounding{}, false
	} else if r, ok := roundingOf(name, args[at], known, instant); ok {
		r.Call = e
		return r, true
	}
	r, ok := AsRounding(args[at], instant)
	return r, ok && r.staysApart(name, known, at)
}

// roundingOf recognises a call that itself rounds its one variable argument.
func roundingOf(name string, arg *expr.Expr, known []value, instant *expr.Expr) (r Rounding, ok bool) {
	if name == "floor_numeric" || name == "floor_float8" {
		return epochRounding(arg, instant)
	}
	if inner, args, given := opened(arg); inner == "timezone_text_timestamptz" && !isAbsent(given[0]) {
		arg = args[1]
		if r.Zone, _ = calendar.Zone(given[0].Text()); r.Zone == nil {
			return r, false
		}
	}
	if !expr.Same(arg, instant) {
		return r, false
	}
	var b bucketing
	var err error
	switch strings.ReplaceAll(name, "timestamptz", "timestamp") {
	case "date_bin_interval_timestamp_timestamp":
		if ok = isAbsent(known[1]); ok {
			b.grid, err = binGrid(known)
		}
	case "tumble_start_timestamp_interval":
		b.width, err = windowLength(known[1], "size")
		ok = true
	case "time_bucket_interval_timestamp":
		b, err = newBucketing(known[0], nil)
		ok = true
	case "time_bucket_interval_timestamp_timestamp":
		if ok = isAbsent(known[1]); ok {
			b, err = newBucketing(known[0], new(known[2].Int()))
		}
	case "time_bucket_interval_timestamp_text":
		if b, err = newBucketing(known[0], nil); err == nil {
			r.Zone, err = lastZone(known)
		}
		ok = true
	case "date_trunc_text_timestamp", "date_trunc_text_timestamp_text":
		unit := calendar.UnitNamed(known[0].Text())
		if b, ok = truncationGrid(unit); len(known) > 2 {
			r.Zone, err = lastZone(known)
			r.KeepsOffset = unit < calendar.Days
		}
	}
	r.Width, r.Offset, r.Monthly = b.width, b.offset, b.monthly
	if r.gap, r.whole = float64(r.Width)/calendar.Second, r.Width%calendar.Second == 0 && r.Offset%calendar.Second == 0; r.Monthly {
		r.gap, r.whole = 1, true
	}
	return r, ok && err == nil
}

func truncationGrid(unit calendar.Unit) (bucketing, bool) {
	if unit == 0 || unit > calendar.Decades {
		return bucketing{}, false
	} else if unit > calendar.Weeks {
		return bucketing{grid: grid{width: unit.Months()}, monthly: true}, true
	}
	return bucketing{grid: newGrid(unit.Micros(), mondayOrigin)}, true
}

// epochRounding recognises the argument of floor(extract(epoch from instant) / seconds).
func epochRounding(quotient, instant *expr.Expr) (r Rounding, ok bool) {
	seconds := 1.0
	name, args, known := opened(quotient)
	if (name == "divide_numeric_numeric" || name == "divide_float8_float8") && !isAbsent(known[1]) {
		seconds = constantOf(name, known[1])
		name, args, known = opened(args[0])
	}
	if name == "numeric_to_float8" {
		name, args, known = opened(args[0])
		r.Inexact = true
	}
	if !isEpoch(name, known) || !expr.Same(args[1], instant) || !(seconds >= minGap && seconds < 1e9) {
		return r, false
	}
	// A numeric quotient has enough digits never to be rounded up to the next bucket.
	r.Inexact = r.Inexact || strings.HasPrefix(name, "date_part")
	r.Width, r.gap, r.whole = int64(math.Round(seconds*calendar.Second)), 1, true
	return r, float64(r.Width)/calendar.Second == seconds && (!r.Inexact || seconds == math.Trunc(seconds))
}

func isEpoch(name string, known []value) bool {
	return (name == "extract_text_timestamptz" || name == "date_part_text_timestamptz") && calendar.UnitNamed(known[0].Text()) == calendar.Epoch
}

// constantOf returns a literal argument of an operator on numbers, or NaN if it has more digits than a float.
func constantOf(operator string, v value) float64 {
	if !strings.HasSuffix(operator, "numeric") {
		return v.Float()
	} else if n := types.NumericOf(v); n.Scale() <= 6 {
		f, _ := n.Float(64)
		return f
	}
	return math.NaN()
}

// staysApart reports whether a call keeps the values of different buckets different.
func (r *Rounding) staysApart(name string, known []value, at int) bool {
	switch name {
	case "key_numeric", "key_float8", "int8_to_numeric", "int4_to_numeric", "int8_to_int4":
		return true
	case "add_timestamptz_interval", "minus_timestamptz_interval":
		i := types.IntervalOf(known[1])
		r.whole = r.whole && i.Micros%calendar.Second == 0
		return at == 0 && i.Months == 0 && (i.Days == 0 || known[len(known)-1] == text("UTC"))
	case "multiply_numeric_numeric", "multiply_float8_float8", "multiply_int8_int8", "multiply_int4_int4":
		factor := math.Abs(constantOf(name, known[1-at]))
		r.gap, r.whole = r.gap*factor, r.whole && factor == math.Trunc(factor)
		return r.gap >= minGap && r.gap < 1e15
	case "numeric_to_int8", "numeric_to_int4", "float8_to_int8", "float8_to_int4":
		return r.whole
	case "numeric_to_float8", "int8_to_float8", "int4_to_float8", "to_timestamp_float8":
		return r.Monthly || r.Width >= minGap*calendar.Second
	}
	return isEpoch(name, known) && r.gap >= minGap
}
