// Package times reads the ways in which logs and spreadsheets spell a time.
//
// It is one scanner rather than a list of layouts or a guessing library, because
// it must say when a spelling has two readings, and where in a line it ends.
//
// Invariants:
//   - A result is exact to the nanosecond and lies in column.AllTime.
//   - Nothing is guessed: the caller chooses among a Stamp's Orders.
//   - Nothing depends on the machine's clock or zone.
package times

import (
	"errors"
	"fmt"
	"time"

	"github.com/weirdb/weir/internal/query/column"
)

// Errors complete a sentence that begins with the value.
var (
	ErrSyntax = errors.New("is not a date and time in a known form")
	ErrRange  = errors.New("is outside the years 1700 to 2249")
	errOrder  = errors.New("can be read in more than one order")
	errDate   = errors.New("is not a date in the calendar")
)

// Order is a set of the orders in which a date's three numbers can be meant.
type Order uint8

// The orders.
const (
	DMY Order = 1 << iota
	MDY
	YMD
	AnyOrder = DMY | MDY | YMD
)

// Each lists the single orders in o.
func (o Order) Each(yield func(Order) bool) {
	for one := DMY; one <= YMD; one <<= 1 {
		if o&one != 0 && !yield(one) {
			return
		}
	}
}

// String names a single order.
func (o Order) String() string { return [AnyOrder + 1]string{DMY: "dmy", MDY: "mdy", YMD: "ymd"}[o] }

// Stamp is a time as it was written, before an order, a zone or a year is supplied.
type Stamp struct {
	date      [3]int // year, month and day, unless orders is set
	orders    Order  // those that the spelling allows
	shortYear bool
	clock     time.Duration
	offset    int // seconds east of UTC
	hasOffset bool
	zoneName  string // an abbreviation with no single meaning

	// Dotted is set for a date such as 01.02.2024, which by custom has its day first.
	Dotted bool
	// NoYear is set for a date such as syslog's "May  4".
	NoYear bool
	// Repeated and Skipped are set by Nanos for a local time that occurs twice, or not at all.
	Repeated, Skipped bool
}

// Ordered reports whether the spelling leaves the order of the date open.
func (s *Stamp) Ordered() bool { return s.orders != 0 }

// Orders returns the orders in which an Ordered date exists.
func (s *Stamp) Orders(now time.Time) (valid Order) {
	for order := range s.orders.Each {
		// Were future years allowed, 31/01/24 would always be in doubt.
		if year, month, day := s.dateIn(order); isDate(year, month, day) && (order != YMD || year <= now.Year()) {
			valid |= order
		}
	}
	return valid
}

// Agree reports whether all of orders give the same date, as for 03/03/2024.
func (s *Stamp) Agree(orders Order) bool {
	var first [3]int
	for order := range orders.Each {
		year, month, day := s.dateIn(order)
		if first != [3]int{} && first != [3]int{year, month, day} {
			return false
		}
		first = [3]int{year, month, day}
	}
	return true
}

func (s *Stamp) dateIn(order Order) (year, month, day int) {
	switch {
	case s.orders&order&DMY != 0:
		day, month, year = s.date[0], s.date[1], s.date[2]
	case s.orders&order&MDY != 0:
		month, day, year = s.date[0], s.date[1], s.date[2]
	default:
		year, month, day = s.date[0], s.date[1], s.date[2]
	}
	if s.shortYear { // POSIX's rule.
		if year += 1900; year < 1969 {
			year += 100
		}
	}
	return year, month, day
}

// ZoneError says that an abbreviation does not name one offset.
type ZoneError struct{ Name string }

func (e *ZoneError) Error() string {
	return fmt.Sprintf("has the zone %s, which is unknown or has several meanings", e.Name)
}

// Nanos returns the instant. A missing year is the latest that puts the date no
// more than two days after now. A Repeated time is the earlier of its instants,
// and a Skipped one has the offset from before the change.
func (s *Stamp) Nanos(order Order, zone *time.Location, now time.Time) (int64, error) {
	year, month, day := s.dateIn(order)
	if s.NoYear {
		latest := now.UTC().AddDate(0, 0, 2)
		if year = latest.Year(); month*32+day > int(latest.Month())*32+latest.Day() {
			year--
		}
		for month == 2 && day == 29 && !isDate(year, month, day) {
			year--
		}
	}
	if !isDate(year, month, day) || s.Ordered() && s.orders&order == 0 {
		return 0, errDate
	}
	seconds := daysSince1970(year, month, day)*86400 + int64(s.clock/time.Second)
	switch {
	case s.hasOffset:
		seconds -= int64(s.offset)
	case s.zoneName != "":
		offset, known := offsetIn(zone, s.zoneName, seconds)
		if !known {
			return 0, &ZoneError{s.zoneName}
		}
		seconds -= int64(offset)
	case zone != time.UTC:
		seconds = s.local(seconds, zone)
	}
	if seconds < column.MinTime/1e9 || seconds >= column.MaxTime/1e9 {
		return 0, ErrRange
	}
	return seconds*1e9 + int64(s.clock%time.Second), nil
}

// offsetIn finds what an abbreviation means in zone, within a day of a time.
func offsetIn(zone *time.Location, abbreviation string, near int64) (offset int, known bool) {
	for _, seconds := range [...]int64{near, near - 86400, near + 86400} {
		if name, offset := time.Unix(seconds, 0).In(zone).Zone(); name == abbreviation {
			return offset, true
		}
	}
	offset, known = zoneOffsets[abbreviation]
	return offset * 60, known && offset != severalMeanings
}

func isDate(year, month, day int) bool {
	if month < 1 || month > 12 || day < 1 {
		return false
	}
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return day <= 29
	}
	return day <= int([...]uint8{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month-1])
}

// daysSince1970 counts from a March, so that a leap day is the last of its year.
func daysSince1970(year, month, day int) int64 {
	y, m := uint32(year+400), uint32(month)
	if m < 3 {
		y, m = y-1, m+12
	}
	return int64(365*y+y/4-y/100+y/400+(153*(m-3)+2)/5) + int64(day) - 719469 - 146097
}

// UTC reads only 2006-01-02T15:04:05[.fraction]Z, which most programs write, and reads it quickly.
func UTC(s string) (nanos int64, ok bool) {
	last := len(s) - 1
	if last < 19 || last > 29 || s[last] != 'Z' || s[4] != '-' || s[7] != '-' || s[10] != 'T' || s[13] != ':' || s[16] != ':' {
		return 0, false
	}
	century, year, month, day := twoDigits(s[0], s[1]), twoDigits(s[2], s[3]), twoDigits(s[5], s[6]), twoDigits(s[8], s[9])
	hour, minute, second := twoDigits(s[11], s[12]), twoDigits(s[14], s[15]), twoDigits(s[17], s[18])
	if century < 17 || century > 21 || year > 99 || hour > 23 || minute > 59 || second > 59 || !isDate(100*century+year, month, day) {
		return 0, false
	}
	if last > 19 {
		if s[19] != '.' || last == 20 {
			return 0, false
		}
		for _, c := range []byte(s[20:last]) {
			if !isDigit(c) {
				return 0, false
			}
			nanos = 10*nanos + int64(c-'0')
		}
		nanos *= powersOfTen[29-last]
	}
	return (daysSince1970(100*century+year, month, day)*86400+int64(hour*3600+minute*60+second))*1e9 + nanos, true
}

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// twoDigits returns more than 99 for other characters.
func twoDigits(tens, ones byte) int {
	if !isDigit(ones) {
		return 100
	}
	return int(tens-'0')*10 + int(ones-'0')
}

func isDigit(c byte) bool { return c-'0' <= 9 }
