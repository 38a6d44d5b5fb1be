package calendar

import (
	"strings"
	"time"
)

// Unit is a unit of time, or another field that a timestamp has.
type Unit int

// The units by size, and then the other fields. The zero Unit is none.
const (
	Microseconds Unit = iota + 1
	Milliseconds
	Seconds
	Minutes
	Hours
	Days
	Weeks
	Months
	Quarters
	Years
	Decades
	Centuries
	Millennia

	Epoch
	DayOfWeek
	ISODayOfWeek
	DayOfYear
	ISOYear
	JulianDay
	ZoneSeconds
	ZoneHour
	ZoneMinute
)

var unitNames = func() map[string]Unit {
	names := map[string]Unit{}
	for unit, spellings := range map[Unit]string{
		Microseconds: "us usec usecs usecond useconds microsecond microseconds", Milliseconds: "ms msec msecs msecond mseconds millisecond milliseconds",
		Seconds: "s sec secs second seconds", Minutes: "m min mins minute minutes", Hours: "h hr hrs hour hours", Days: "d day days",
		Weeks: "w week weeks", Months: "mon mons month months", Quarters: "qtr quarter", Years: "y yr yrs year years",
		Decades: "dec decs decade decades", Centuries: "c cent century centuries", Millennia: "mil mils millennium millennia",
		Epoch: "epoch", DayOfWeek: "dow", ISODayOfWeek: "isodow", DayOfYear: "doy", ISOYear: "isoyear", JulianDay: "j jd julian",
		ZoneSeconds: "timezone", ZoneHour: "timezone_h timezone_hour", ZoneMinute: "timezone_m timezone_minute",
	} {
		for name := range strings.FieldsSeq(spellings) {
			names[name] = unit
		}
	}
	return names
}()

// UnitNamed returns the unit with a name in any case, or zero.
func UnitNamed(name string) Unit { return unitNames[strings.ToLower(name)] }

// The lengths of the units up to weeks, and of those from months up.
var (
	unitMicros = [...]int64{Microseconds: 1, Milliseconds: 1000, Seconds: Second, Minutes: Minute, Hours: Hour, Days: Day, Weeks: 7 * Day}
	unitMonths = [...]int64{Months: 1, Quarters: 3, Years: 12, Decades: 120, Centuries: 1200, Millennia: 12000}
)

// Micros returns the length of a unit no longer than a week.
func (u Unit) Micros() int64 { return unitMicros[u] }

// Months returns the length of a unit from Months to Millennia.
func (u Unit) Months() int64 { return unitMonths[u] }

// Truncate rounds a timestamp down to a unit, up to Millennia, on the clocks of a zone.
func Truncate(t int64, unit Unit, zone *time.Location) (int64, error) {
	if IsInfinite(t) {
		return t, nil
	}
	date, clock := Split(ToLocal(t, zone))
	switch {
	case unit < Days:
		return t - clock%unitMicros[unit], nil
	case unit == Weeks:
		date -= Weekday(date)
	case unit > Weeks:
		year, month, _ := Civil(date)
		months, first := 12*year+month-1, int64(0)
		if unit >= Centuries {
			first = 12 // They start with year 1.
		}
		_, past := FloorDiv(months-first, unitMonths[unit])
		year, month = FloorDiv(months-past, 12)
		date = Date(year, month+1, 1)
	}
	return JoinIn(date, 0, zone)
}

// Truncate drops what is smaller than a unit, up to Millennia and other than Weeks.
func (i Interval) Truncate(unit Unit) Interval {
	switch {
	case unit < Days:
		return Interval{i.Months, i.Days, i.Micros - i.Micros%unitMicros[unit]}
	case unit == Days:
		return Interval{i.Months, i.Days, 0}
	}
	return Interval{Months: i.Months - i.Months%unitMonths[unit]}
}
