package calendar

import "time"

// shown is what a layout shows.
type shown struct {
	date, year, month, day, clock int64
	offset                        int64
	t                             int64
	zone                          *time.Location
	interval                      bool
}

// AppendTimestamp appends a finite timestamp as clocks in zone show it. A nil zone has no name.
func (l Layout) AppendTimestamp(dst []byte, t int64, zone *time.Location) []byte {
	s := shown{offset: Offset(t, zone), t: t, zone: zone}
	s.date, s.clock = Split(t + s.offset*Second)
	s.year, s.month, s.day = Civil(s.date)
	return l.append(dst, &s)
}

// AppendInterval appends the fields of an interval.
func (l Layout) AppendInterval(dst []byte, i Interval) ([]byte, error) {
	for _, step := range l {
		switch step.field {
		case literal, yearField, monthField, dayField, hour24Field, hour12Field, minuteField, secondField, secondOfDayField, fractionField, meridiemField:
		default:
			return dst, errorf(codeBadFormat, "invalid format specification for an interval value: %q", step.text)
		}
	}
	return l.append(dst, &shown{year: i.Months / 12, month: i.Months % 12, day: i.Days, clock: i.Micros, interval: true}), nil
}

func (l Layout) append(dst []byte, s *shown) []byte {
	for i := range l {
		switch step := &l[i]; {
		case step.field == literal:
			dst = append(dst, step.text...)
		case step.field >= zoneHourField:
			dst = s.appendWord(dst, step)
		default:
			n, width := s.number(step), step.width
			if step.bare && step.field != fractionField {
				width = 1
			} else if n < 0 && (step.field == dayField || step.field == fractionField) {
				width--
			}
			if dst = appendPadded(dst, n, width); step.ordinal != "" {
				dst = appendCased(dst, OrdinalSuffix(n), step.ordinal)
			}
		}
	}
	return dst
}

// OrdinalSuffix returns the ending of 1st, 2nd and so on.
func OrdinalSuffix(n int64) string {
	if n = max(n, -n); n%10 > 3 || n%100/10 == 1 {
		return "th"
	}
	return [...]string{"th", "st", "nd", "rd"}[n%10]
}

var powersOfTen = [...]int64{1, 10, 100, 1000, 1e4, 1e5, 1e6}

func (s *shown) number(step *step) int64 {
	switch step.field {
	case yearField, isoYearField:
		year := s.year
		if step.field == isoYearField {
			year, _ = ISOWeek(s.date)
		}
		if year <= 0 && !s.interval {
			year = 1 - year
		}
		if step.width < 4 {
			year %= powersOfTen[step.width]
		}
		return year
	case monthField:
		return s.month
	case dayField:
		return s.day
	case dayOfYearField:
		return s.date - Date(s.year, 1, 0)
	case isoDayOfYearField:
		_, week := ISOWeek(s.date)
		return 7*(week-1) + Weekday(s.date) + 1
	case weekdayField:
		return Weekday(s.date+1) + 1
	case isoWeekdayField:
		return Weekday(s.date) + 1
	case weekField:
		return (s.date-Date(s.year, 1, 1))/7 + 1
	case isoWeekField:
		_, week := ISOWeek(s.date)
		return week
	case weekOfMonthField:
		return (s.day + 6) / 7
	case quarterField:
		return (s.month + 2) / 3
	case centuryField:
		return YearsIn(s.year, 100)
	case julianField:
		return s.date + UnixJulianDay
	case hour24Field:
		return s.clock / Hour
	case hour12Field:
		if hour := s.clock / Hour % 12; hour != 0 {
			return hour
		}
		return 12
	case minuteField:
		return s.clock / Minute % 60
	case secondField:
		return s.clock / Second % 60
	case secondOfDayField:
		return s.clock / Second
	case fractionField:
		return s.clock % Second / powersOfTen[6-step.width]
	}
	return max(s.offset, -s.offset) / 60 % 60
}

// YearsIn numbers the periods of this many years from year 1, and from 1 BC backwards. There is no period 0.
func YearsIn(year, length int64) int64 {
	if year > 0 {
		return (year + length - 1) / length
	}
	return year/length - 1
}

var romanMonths = [...]string{"I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"}

func (s *shown) appendWord(dst []byte, step *step) []byte {
	var word string
	switch step.field {
	case zoneHourField:
		return appendOffset(dst, s.offset, false)[:len(dst)+3]
	case offsetField:
		return appendOffset(dst, s.offset/60*60, false)
	case zoneField:
		if s.zone != nil {
			word = Abbreviation(s.t, s.zone)
		}
	case monthNameField:
		word = monthNames[s.month-1]
	case dayNameField:
		word = dayNames[Weekday(s.date)]
	case romanMonthField:
		word = romanMonths[s.month-1]
	case meridiemField:
		word = either(s.clock%Day >= 12*Hour, step, "AM", "PM", "A.M.", "P.M.")
	case eraField:
		word = either(s.year <= 0, step, "AD", "BC", "A.D.", "B.C.")
	}
	if step.width == 3 {
		word = word[:3]
	}
	if dst = appendCased(dst, word, step.text); !step.bare && step.width > len(word) {
		dst = append(dst, "         "[:step.width-len(word)]...)
	}
	return dst
}

// either picks from two words, followed by the same two with points.
func either(second bool, step *step, words ...string) string {
	if words = words[len(step.text)-2:]; second {
		return words[1]
	}
	return words[0]
}

// appendCased appends a word in the case of a pattern's first two letters.
func appendCased(dst []byte, word, pattern string) []byte {
	for i := range len(word) {
		c := word[i]
		model := pattern[0]
		if i > 0 && isLetter(pattern[1]) {
			model = pattern[1]
		}
		if isLetter(c) {
			c = c&^0x20 | model&0x20
		}
		dst = append(dst, c)
	}
	return dst
}
