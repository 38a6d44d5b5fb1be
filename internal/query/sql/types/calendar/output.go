package calendar

import (
	"strconv"
	"time"
)

func appendTwo(dst []byte, n int64) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

// appendPadded appends n with at least this many digits.
func appendPadded(dst []byte, n int64, width int) []byte {
	switch {
	case n < 0:
		dst, n = append(dst, '-'), -n
	case width == 2 && n < 100:
		return appendTwo(dst, n)
	case width == 4 && n < 10000:
		return appendTwo(appendTwo(dst, n/100), n%100)
	}
	for rest := n / 10; width > 1; width, rest = width-1, rest/10 {
		if rest == 0 {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendInt(dst, n, 10)
}

func appendInfinity(dst []byte, t int64) []byte {
	if t == Past {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

// appendDay returns the era too, which goes after any time.
func appendDay(dst []byte, date int64) (_ []byte, era string) {
	year, month, day := Civil(date)
	if year <= 0 {
		year, era = 1-year, " BC"
	}
	return appendTwo(append(appendTwo(append(appendPadded(dst, year, 4), '-'), month), '-'), day), era
}

// AppendDate appends a date in ISO style.
func AppendDate(dst []byte, date int64) []byte {
	if IsInfinite(date) {
		return appendInfinity(dst, date)
	}
	dst, era := appendDay(dst, date)
	return append(dst, era...)
}

// AppendTime appends the magnitude of a time, which may be more than a day.
func AppendTime(dst []byte, micros int64) []byte {
	hours, rest := micros/Hour, micros%Hour
	hours, rest = max(hours, -hours), max(rest, -rest)
	dst = appendTwo(append(appendTwo(append(appendPadded(dst, hours, 2), ':'), rest/Minute), ':'), rest/Second%60)
	if rest%Second != 0 {
		for dst = appendPadded(append(dst, '.'), rest%Second, 6); dst[len(dst)-1] == '0'; {
			dst = dst[:len(dst)-1]
		}
	}
	return dst
}

func appendOffset(dst []byte, seconds int64, withMinutes bool) []byte {
	sign := byte('+')
	if seconds < 0 {
		sign, seconds = '-', -seconds
	}
	if dst = appendPadded(append(dst, sign), seconds/3600, 2); withMinutes || seconds%3600 != 0 {
		dst = appendTwo(append(dst, ':'), seconds/60%60)
	}
	if seconds%60 != 0 {
		dst = appendTwo(append(dst, ':'), seconds%60)
	}
	return dst
}

// AppendTimestamp appends a timestamp in ISO style, or as JSON has it. It shows an offset unless zone is nil.
func AppendTimestamp(dst []byte, t int64, zone *time.Location, forJSON bool) []byte {
	if IsInfinite(t) {
		return appendInfinity(dst, t)
	}
	offset, separator := Offset(t, zone), byte(' ')
	if forJSON {
		separator = 'T'
	}
	date, clock := Split(t + offset*Second)
	dst, era := appendDay(dst, date)
	if dst = AppendTime(append(dst, separator), clock); zone != nil {
		dst = appendOffset(dst, offset, forJSON)
	}
	return append(dst, era...)
}

// AppendText appends i in the style called postgres.
func (i Interval) AppendText(dst []byte) []byte {
	start, afterNegative := len(dst), false
	begin := func(n int64) {
		if len(dst) > start {
			dst = append(dst, ' ')
		}
		if afterNegative && n > 0 {
			dst = append(dst, '+')
		}
		afterNegative = n < 0
	}
	for at, n := range [...]int64{i.Months / 12, i.Months % 12, i.Days} {
		if n == 0 {
			continue
		}
		begin(n)
		if dst = append(strconv.AppendInt(dst, n, 10), [...]string{" year", " mon", " day"}[at]...); n != 1 {
			dst = append(dst, 's')
		}
	}
	if i.Micros == 0 && len(dst) > start {
		return dst
	}
	if begin(i.Micros); i.Micros < 0 {
		dst = append(dst, '-')
	}
	return AppendTime(dst, i.Micros)
}
