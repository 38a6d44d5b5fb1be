package builtin

import (
	"math"
	"time"

	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/calendar"
	"github.com/weirdb/weir/internal/query/sql/types/numeric"
)

// fieldIn is a field to take or round to, and the zone in which to do so.
type fieldIn struct {
	unit calendar.Unit
	zone *time.Location
}

// prepareField reads the unit from the first argument, and the zone from a third if there is one.
func prepareField(t types.Type, allows func(calendar.Unit) bool) func(a []value) (fieldIn, error) {
	return func(a []value) (f fieldIn, err error) {
		if f.unit = calendar.UnitNamed(a[0].Text()); f.unit == 0 {
			return f, types.Errorf(types.InvalidParameterValue, "unit %q not recognized for type %s", a[0].Text(), t)
		} else if !allows(f.unit) {
			return f, types.Errorf(types.FeatureNotSupported, "unit %q not supported for type %s", a[0].Text(), t)
		} else if len(a) > 2 {
			f.zone, err = lastZone(a)
		}
		return f, err
	}
}

// part is whole + fraction/10^scale, or else an infinity or unknown.
type part struct {
	whole, fraction int64
	scale           int
	infinite        int // its sign
	unknown         bool
}

func (p part) numeric(s *scratch) value {
	switch {
	case p.unknown:
		return null
	case p.infinite != 0:
		return number(s, numeric.Infinity(p.infinite))
	case p.scale == julianScale:
		fraction, _ := numeric.FromInt(p.fraction).Div(numeric.FromInt(calendar.Day))
		return number(s, numeric.FromInt(p.whole).Add(fraction))
	}
	return number(s, numeric.FromInt(p.whole).Add(numeric.New(p.fraction, p.scale)))
}

func (p part) float(*scratch) value {
	switch {
	case p.unknown:
		return null
	case p.infinite != 0:
		return float(math.Inf(p.infinite))
	case p.scale == julianScale:
		return float(float64(p.whole) + float64(p.fraction)/calendar.Second/(calendar.Day/calendar.Second))
	}
	return float(float64(p.whole) + float64(p.fraction)/math.Pow10(p.scale))
}

// julianScale marks a fraction that is microseconds of a day.
const julianScale = -1

// clockPart is for hours and what is smaller.
func clockPart(micros int64, unit calendar.Unit) part {
	switch seconds, fraction := micros/calendar.Second%60, micros%calendar.Second; unit {
	case calendar.Microseconds:
		return part{whole: micros % calendar.Minute}
	case calendar.Milliseconds:
		return part{whole: 1000 * seconds, fraction: fraction, scale: 3}
	case calendar.Seconds:
		return part{whole: seconds, fraction: fraction, scale: 6}
	case calendar.Minutes:
		return part{whole: micros / calendar.Minute % 60}
	}
	return part{whole: micros / calendar.Hour}
}

func datePart(f fieldIn, v value) part {
	date := v.Int()
	if calendar.IsInfinite(date) {
		grows := f.unit >= calendar.Years && f.unit <= calendar.Epoch || f.unit == calendar.ISOYear || f.unit == calendar.JulianDay
		return part{infinite: int(date>>63 | 1), unknown: !grows}
	}
	year, month, day := calendar.Civil(date)
	var n int64
	switch f.unit {
	case calendar.Days:
		n = day
	case calendar.Weeks:
		_, n = calendar.ISOWeek(date)
	case calendar.Months:
		n = month
	case calendar.Quarters:
		n = (month + 2) / 3
	case calendar.Years:
		n = calendar.YearsIn(year, 1)
	case calendar.Decades:
		n, _ = calendar.FloorDiv(year, 10)
	case calendar.Centuries:
		n = calendar.YearsIn(year, 100)
	case calendar.Millennia:
		n = calendar.YearsIn(year, 1000)
	case calendar.Epoch:
		n = date * (calendar.Day / calendar.Second)
	case calendar.DayOfWeek:
		n = calendar.Weekday(date + 1)
	case calendar.ISODayOfWeek:
		n = calendar.Weekday(date) + 1
	case calendar.DayOfYear:
		n = date - calendar.Date(year, 1, 0)
	case calendar.ISOYear:
		year, _ = calendar.ISOWeek(date)
		n = calendar.YearsIn(year, 1)
	case calendar.JulianDay:
		n = date + calendar.UnixJulianDay
	}
	return part{whole: n}
}

func timestampPart(f fieldIn, v value) part {
	t := v.Int()
	if calendar.IsInfinite(t) {
		return datePart(f, v)
	}
	offset := calendar.Offset(t, f.zone)
	date, clock := calendar.Split(t + offset*calendar.Second)
	switch f.unit {
	case calendar.Epoch:
		return part{fraction: t, scale: 6}
	case calendar.JulianDay:
		return part{whole: date + calendar.UnixJulianDay, fraction: clock, scale: julianScale}
	case calendar.ZoneSeconds:
		return part{whole: offset}
	case calendar.ZoneHour:
		return part{whole: offset / 3600}
	case calendar.ZoneMinute:
		return part{whole: offset / 60 % 60}
	}
	if f.unit <= calendar.Hours {
		return clockPart(clock, f.unit)
	}
	return datePart(f, integer(date))
}

func timePart(f fieldIn, v value) part {
	if f.unit == calendar.Epoch {
		return part{fraction: v.Int(), scale: 6}
	}
	return clockPart(v.Int(), f.unit)
}

func intervalPart(f fieldIn, v value) part {
	const daySeconds = calendar.Day / calendar.Second
	switch i := types.IntervalOf(v); {
	case f.unit <= calendar.Hours:
		return clockPart(i.Micros, f.unit)
	case f.unit == calendar.Days:
		return part{whole: i.Days}
	case f.unit == calendar.Months:
		return part{whole: i.Months % 12}
	case f.unit == calendar.Quarters:
		return part{whole: i.Months%12/3 + 1}
	case f.unit == calendar.Epoch:
		return part{whole: i.Months/12*(365.25*daySeconds) + (i.Months%12*30+i.Days)*daySeconds, fraction: i.Micros, scale: 6}
	default:
		return part{whole: i.Months / f.unit.Months()}
	}
}

func defineParts(t types.Type, take func(fieldIn, value) part, allows func(calendar.Unit) bool) {
	with := func(show func(part, *scratch) value) body {
		f := func(f fieldIn, a []value, s *scratch) value { return show(take(f, a[1]), s) }
		if t == types.TimestampTZ {
			return preparedSurely(prepareField(t, allows), f, 0, 2).withZone()
		}
		return preparedSurely(prepareField(t, allows), f, 0)
	}
	define(of(t, "extract(text,T) numeric"), with(part.numeric))
	if t != types.Date {
		define(of(t, "date_part(text,T) float8"), with(part.float))
	}
}

func init() {
	defineParts(types.TimestampTZ, timestampPart, func(calendar.Unit) bool { return true })
	defineParts(types.Timestamp, timestampPart, func(u calendar.Unit) bool { return u < calendar.ZoneSeconds })
	defineParts(types.Date, datePart, func(u calendar.Unit) bool { return u >= calendar.Days && u < calendar.ZoneSeconds })
	defineParts(types.Time, timePart, func(u calendar.Unit) bool { return u <= calendar.Hours || u == calendar.Epoch })
	defineParts(types.Interval, intervalPart, func(u calendar.Unit) bool { return u <= calendar.Epoch && u != calendar.Weeks })
	lower("date_part(text,date) float8", casting(as("date_part"), types.Text, types.Timestamp))
}
