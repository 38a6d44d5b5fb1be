package times

import (
	"strconv"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/column"
)

// Epoch reads a decimal count of seconds, milliseconds, microseconds or nanoseconds
// since 1970, choosing the unit by size: below 1e10, 1e13 and 1e16, and above.
// It works on the digits, since a float would lose the nanoseconds.
func Epoch(text string) (int64, error) {
	c := cursor{text: text}
	negative := c.eat('-')
	whole, fraction, exponent := c.digits(), "", 0
	if c.eat('.') || len(whole) >= 9 && c.eat(',') {
		fraction = c.digits()
	}
	if c.eat('e') || c.eat('E') {
		e, err := strconv.ParseInt(c.rest(), 10, 16)
		if err != nil {
			return 0, ErrSyntax
		}
		exponent, c.at = int(e), len(text)
	}
	if whole == "" || c.rest() != "" {
		return 0, ErrSyntax
	}
	if whole = strings.TrimLeft(whole, "0"); whole == "" {
		significant := strings.TrimLeft(fraction, "0")
		exponent, fraction = exponent-(len(fraction)-len(significant)), significant
	}
	places := len(whole) + exponent
	switch {
	case places <= 10:
		places += 9
	case places <= 13:
		places += 6
	case places <= 16:
		places += 3
	case places > 19:
		return 0, ErrRange
	}
	var size uint64
	for i := range places {
		size *= 10
		if i < len(whole) {
			size += uint64(whole[i] - '0')
		} else if i-len(whole) < len(fraction) {
			size += uint64(fraction[i-len(whole)] - '0')
		}
	}
	switch {
	case negative && size <= uint64(-column.MinTime):
		return -int64(size), nil
	case !negative && size < uint64(column.MaxTime):
		return int64(size), nil
	}
	return 0, ErrRange
}

// Count returns the instant that is a number of units after 1970. A unit of zero is chosen by size, as in Epoch.
func Count(count int64, unit time.Duration) (int64, error) {
	if unit == 0 {
		unit = unitBySize(count)
	}
	if nanos := int64(unit); count >= column.MinTime/nanos && count < column.MaxTime/nanos {
		return count * nanos, nil
	}
	return 0, ErrRange
}

func unitBySize(count int64) time.Duration {
	switch size := max(count, -count); {
	case size < 1e10:
		return time.Second
	case size < 1e13:
		return time.Millisecond
	case size < 1e16:
		return time.Microsecond
	}
	return time.Nanosecond
}

// Instant reads a time that stands alone, with no other rows to settle the order of its date.
func Instant(text string, zone *time.Location, now time.Time) (int64, error) {
	if nanos, ok := UTC(text); ok {
		return nanos, nil
	}
	stamp, ok := Parse(text)
	if !ok {
		return Epoch(strings.TrimSpace(text))
	}
	orders := stamp.Orders(now)
	if stamp.Ordered() && orders != 0 && !stamp.Agree(orders) {
		return 0, errOrder
	}
	return stamp.Nanos(orders, zone, now)
}
