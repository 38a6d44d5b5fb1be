// Package calendar is PostgreSQL's dates, times and intervals: their arithmetic and their text.
//
// Invariants:
//   - A date counts days since 1970, a time microseconds since midnight, and a timestamp
//     microseconds since 1970. The calendar is Gregorian throughout, and year 0 is 1 BC.
//   - A date or timestamp is within its range, or is Past or Future.
//   - Errors are *column.RowError.
package calendar

import (
	"fmt"
	"math"

	"github.com/weirdb/weir/internal/query/column"
)

// Lengths in microseconds.
const (
	Second = 1_000_000
	Minute = 60 * Second
	Hour   = 60 * Minute
	Day    = 24 * Hour
)

// The infinities, and the ranges of dates and timestamps. Timestamps end 30 years before
// PostgreSQL's do, since it counts from 2000.
const (
	Past   = math.MinInt64
	Future = math.MaxInt64

	MinDate      = -UnixJulianDay // 24 November 4714 BC
	MaxDate      = 2145042905     // 31 December 5874897
	MinTimestamp = MinDate * Day
	MaxTimestamp = 106751982*Day - 1 // 31 December 294246

	// UnixJulianDay is the Julian day of 1 January 1970.
	UnixJulianDay = 2440588
)

const (
	codeUnsupported  = "0A000"
	codeBadFormat    = "22007"
	codeOverflow     = "22008"
	codeBadOffset    = "22009"
	codeFieldTooLong = "22015"
	codeBadParameter = "22023"
)

// Errors for results out of range.
var (
	ErrDateRange      = errorf(codeOverflow, "date out of range")
	ErrTimestampRange = errorf(codeOverflow, "timestamp out of range")
	ErrIntervalRange  = errorf(codeOverflow, "interval out of range")
)

func errorf(code, format string, args ...any) error {
	return &column.RowError{Code: code, Message: fmt.Sprintf(format, args...)}
}

// IsInfinite reports whether a date or timestamp is Past or Future.
func IsInfinite(t int64) bool { return t == Past || t == Future }

// CheckDate returns a computed date, and an error if it is out of range.
func CheckDate(date int64) (int64, error) {
	if date < MinDate || date > MaxDate {
		return 0, ErrDateRange
	}
	return date, nil
}

// CheckTimestamp returns a computed timestamp, and an error if it is out of range.
func CheckTimestamp(t int64) (int64, error) {
	if t < MinTimestamp || t > MaxTimestamp {
		return 0, ErrTimestampRange
	}
	return t, nil
}

// FloorDiv divides by a positive number, rounding down, and also returns the remainder.
func FloorDiv(a, b int64) (quotient, rest int64) {
	if quotient, rest = a/b, a%b; rest < 0 {
		return quotient - 1, rest + b
	}
	return quotient, rest
}

// Split returns the date and time of a finite timestamp.
func Split(t int64) (date, clock int64) { return FloorDiv(t, Day) }

// Join returns the timestamp of a date and a time, which may be a day or so outside it.
func Join(date, clock int64) (int64, error) {
	switch {
	case IsInfinite(date):
		return date, nil
	case date < MinDate-2 || date > MaxTimestamp/Day+2:
		return 0, ErrTimestampRange
	}
	return CheckTimestamp(date*Day + clock)
}

// The calendar repeats every era of 400 years. Years that start in March have their leap day last.
const (
	eraDays         = 146097
	marchOfYearZero = -719468
)

// Date returns the date of a day in a month from 1 to 12.
func Date(year, month, day int64) int64 {
	if month <= 2 {
		year, month = year-1, month+12
	}
	era, year := FloorDiv(year, 400)
	return marchOfYearZero + era*eraDays + year*365 + year/4 - year/100 + (153*(month-3)+2)/5 + day - 1
}

// Civil is the inverse of Date.
func Civil(date int64) (year, month, day int64) {
	era, rest := FloorDiv(date-marchOfYearZero, eraDays)
	days := uint32(rest)
	years := (days - days/1460 + days/36524 - days/(eraDays-1)) / 365
	days -= 365*years + years/4 - years/100
	months := (5*days + 2) / 153
	year, month, day = era*400+int64(years), int64(months)+3, int64(days-(153*months+2)/5)+1
	if month > 12 {
		return year + 1, month - 12, day
	}
	return year, month, day
}

// DaysIn returns the length of a month.
func DaysIn(year, month int64) int64 {
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return [...]int64{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month-1]
}

// IsDate reports whether a month has such a day.
func IsDate(year, month, day int64) bool {
	return month >= 1 && month <= 12 && day >= 1 && day <= DaysIn(year, month)
}

// Weekday counts from Monday, which is 0.
func Weekday(date int64) int64 {
	_, day := FloorDiv(date+3, 7)
	return day
}

// ISOWeek returns the year and week of ISO 8601.
func ISOWeek(date int64) (year, week int64) {
	thursday := date - Weekday(date) + 3
	year, _, _ = Civil(thursday)
	return year, (thursday-Date(year, 1, 1))/7 + 1
}

// AddMonths moves a date, keeping its day unless the new month is too short.
func AddMonths(date, months int64) int64 {
	year, month, day := Civil(date)
	year, month = FloorDiv(12*year+month-1+months, 12)
	return Date(year, month+1, min(day, DaysIn(year, month+1)))
}

// RoundMicros rounds to this many decimal places of a second, with halves away from zero.
func RoundMicros(micros int64, places int) int64 {
	unit := [...]int64{1e6, 1e5, 1e4, 1e3, 100, 10, 1}[places]
	if micros < 0 {
		return (micros - unit/2) / unit * unit
	}
	return (micros + unit/2) / unit * unit
}

// exact does arithmetic, and remembers whether any of it overflowed.
type exact struct{ overflowed bool }

func (e *exact) add(a, b int64) int64 {
	e.overflowed = e.overflowed || ((a+b)^a)&((a+b)^b) < 0
	return a + b
}

func (e *exact) sub(a, b int64) int64 {
	e.overflowed = e.overflowed || (a^b)&((a-b)^a) < 0
	return a - b
}

// mul is for a positive b.
func (e *exact) mul(a, b int64) int64 {
	e.overflowed = e.overflowed || a*b/b != a
	return a * b
}

func (e *exact) whole(f float64) int64 {
	e.overflowed = e.overflowed || !(f >= -0x1p63 && f < 0x1p63)
	return int64(f)
}

func (e *exact) interval(months, days, micros int64) (Interval, error) {
	if e.overflowed || months != int64(int32(months)) || days != int64(int32(days)) {
		return Interval{}, ErrIntervalRange
	}
	return Interval{months, days, micros}, nil
}
