package calendar

import (
	"encoding/binary"
	"math"
	"time"
)

// Interval is a length of time in three units that do not convert exactly. Months and Days fit 32 bits.
type Interval struct{ Months, Days, Micros int64 }

// monthDays is the length of a month wherever one must be assumed.
const monthDays = 30

// An interval is encoded as its length in days and microseconds, which sorts in SQL's order, and
// then its months and days. It is part of the stored formats.
const (
	lengthBytes = 13
	// FormBytes is the length of the end of an encoding, in which alone equal intervals differ.
	FormBytes = 8
)

// Length returns the whole days and the rest, counting 30 days to a month.
func (i Interval) Length() (days, micros int64) {
	days, micros = Split(i.Micros)
	return days + i.Days + monthDays*i.Months, micros
}

// Sign is that of the length.
func (i Interval) Sign() int {
	switch days, micros := i.Length(); {
	case days < 0:
		return -1
	case days == 0 && micros == 0:
		return 0
	}
	return 1
}

// Fixed returns the days and microseconds as microseconds, if that fits.
func (i Interval) Fixed() (int64, bool) {
	var e exact
	micros := e.add(e.mul(i.Days, Day), i.Micros)
	return micros, !e.overflowed
}

// Append appends the encoding of i.
func (i Interval) Append(dst []byte) []byte {
	days, micros := i.Length()
	dst = append(binary.BigEndian.AppendUint64(dst, uint64(days)^1<<63), byte(micros>>32))
	for _, field := range [...]int64{micros, i.Months, i.Days} {
		dst = binary.BigEndian.AppendUint32(dst, uint32(field))
	}
	return dst
}

// DecodeInterval reads what Append wrote. What is not an encoding is some interval.
func DecodeInterval(encoded string) Interval {
	var b [lengthBytes + FormBytes]byte
	copy(b[:], encoded)
	i := Interval{Months: int64(int32(binary.BigEndian.Uint32(b[lengthBytes:]))), Days: int64(int32(binary.BigEndian.Uint32(b[lengthBytes+4:])))}
	days := int64(binary.BigEndian.Uint64(b[:])^1<<63) - i.Days - monthDays*i.Months
	i.Micros = days*Day + (int64(b[8])<<32 | int64(binary.BigEndian.Uint32(b[9:])))
	return i
}

// MakeInterval returns the interval of these fields, if they are in range.
func MakeInterval(months, days, minutes int64, seconds float64) (Interval, error) {
	var e exact
	return e.interval(months, days, e.add(e.mul(minutes, Minute), e.whole(math.RoundToEven(seconds*Second))))
}

// Add returns i + o.
func (i Interval) Add(o Interval) (Interval, error) {
	var e exact
	return e.interval(i.Months+o.Months, i.Days+o.Days, e.add(i.Micros, o.Micros))
}

// Sub returns i - o.
func (i Interval) Sub(o Interval) (Interval, error) {
	var e exact
	return e.interval(i.Months-o.Months, i.Days-o.Days, e.sub(i.Micros, o.Micros))
}

// Neg returns -i.
func (i Interval) Neg() (Interval, error) { return Interval{}.Sub(i) }

// Mul returns i × factor.
func (i Interval) Mul(factor float64) (Interval, error) {
	return scaled(float64(i.Months)*factor, float64(i.Days)*factor, float64(i.Micros)*factor)
}

// Div returns i / divisor.
func (i Interval) Div(divisor float64) (Interval, error) {
	return scaled(float64(i.Months)/divisor, float64(i.Days)/divisor, float64(i.Micros)/divisor)
}

// scaled passes the fractions of months and days down to the smaller units.
func scaled(months, days, micros float64) (Interval, error) {
	const daySeconds = Day / Second
	round := func(f float64) float64 { return math.RoundToEven(f*1e6) / 1e6 }
	var e exact
	wholeMonths, wholeDays := e.whole(months), e.whole(days)
	spareDays := round((months - float64(wholeMonths)) * monthDays)
	seconds := round((days - float64(wholeDays) + spareDays - math.Trunc(spareDays)) * daySeconds)
	carried := math.Trunc(seconds / daySeconds)
	seconds -= carried * daySeconds
	return e.interval(wholeMonths, wholeDays+int64(carried)+int64(spareDays), e.whole(math.RoundToEven(micros+float64(seconds*Second))))
}

// carry moves whole units up, and gives the two parts the same sign.
func carry(large, small, unit int64) (int64, int64) {
	switch large, small = large+small/unit, small%unit; {
	case large > 0 && small < 0:
		return large - 1, small + unit
	case large < 0 && small > 0:
		return large + 1, small - unit
	}
	return large, small
}

// JustifyHours turns each 24 hours into a day.
func (i Interval) JustifyHours() (Interval, error) {
	days, micros := carry(i.Days, i.Micros, Day)
	return new(exact).interval(i.Months, days, micros)
}

// JustifyDays turns each 30 days into a month.
func (i Interval) JustifyDays() (Interval, error) {
	months, days := carry(i.Months, i.Days, monthDays)
	return new(exact).interval(months, days, i.Micros)
}

// Justify does both, and gives all fields one sign.
func (i Interval) Justify() (Interval, error) {
	days, micros := carry(monthDays*i.Months+i.Days, i.Micros, Day)
	return new(exact).interval(days/monthDays, days%monthDays, micros)
}

// AddInterval moves a timestamp by months and then days on the clocks of a zone, and then by microseconds.
func AddInterval(t int64, i Interval, zone *time.Location) (int64, error) {
	if IsInfinite(t) {
		return t, nil
	}
	var err error
	if i.Months != 0 {
		date, clock := Split(ToLocal(t, zone))
		if t, err = JoinIn(AddMonths(date, i.Months), clock, zone); err != nil {
			return 0, err
		}
	}
	if i.Days != 0 {
		date, clock := Split(ToLocal(t, zone))
		if t, err = JoinIn(date+i.Days, clock, zone); err != nil {
			return 0, err
		}
	}
	var e exact
	if t = e.add(t, i.Micros); e.overflowed {
		return 0, ErrTimestampRange
	}
	return CheckTimestamp(t)
}

// JoinIn is Join for a date and time on the clocks of a zone.
func JoinIn(date, clock int64, zone *time.Location) (int64, error) {
	if IsInfinite(date) || date < MinDate-2 || date > MaxTimestamp/Day+2 {
		return Join(date, clock)
	}
	return CheckTimestamp(FromLocal(date*Day+clock, zone))
}

// Between returns a - b in days and microseconds.
func Between(a, b int64) (Interval, error) {
	if IsInfinite(a) || IsInfinite(b) {
		return Interval{}, errorf(codeOverflow, "cannot subtract infinite timestamps")
	}
	var e exact
	micros := e.sub(a, b)
	return e.interval(0, micros/Day, micros%Day)
}

// Age returns a - b field by field, on the clocks of a zone.
func Age(a, b int64, zone *time.Location) (Interval, error) {
	if IsInfinite(a) || IsInfinite(b) {
		return Interval{}, ErrTimestampRange
	} else if a < b {
		age, _ := Age(b, a, zone)
		return age.Neg()
	}
	aDate, aClock := Split(ToLocal(a, zone))
	bDate, bClock := Split(ToLocal(b, zone))
	aYear, aMonth, aDay := Civil(aDate)
	bYear, bMonth, bDay := Civil(bDate)
	age := Interval{12*(aYear-bYear) + aMonth - bMonth, aDay - bDay, aClock - bClock}
	if age.Micros < 0 {
		age.Days, age.Micros = age.Days-1, age.Micros+Day
	}
	for age.Days < 0 {
		age.Months, age.Days = age.Months-1, age.Days+DaysIn(bYear, bMonth)
	}
	return age, nil
}
