package calendar

import (
	"math"
	"strings"
)

// sum adds up the parts of an interval.
type sum struct {
	scanner
	exact
	Interval
	seen uint32 // a bit for each unit
}

// ParseInterval reads an interval in PostgreSQL's words, SQL's form or that of ISO 8601. A last
// number without a unit counts in bare. If minutesFirst, 1:30 is a minute and a half.
func ParseInterval(text string, bare Unit, minutesFirst bool) (Interval, error) {
	s := sum{scanner: scanner{text: strings.TrimSpace(text)}}
	var err error
	if s.take('P') {
		err = s.readISO()
	} else {
		err = s.readWords(bare, minutesFirst)
	}
	switch {
	case err == nil && s.seen == 0:
		err = errSyntax
	case err == nil && (s.huge || s.overflowed || s.Days != int64(int32(s.Days))):
		err = errField
	}
	if err != nil {
		return Interval{}, explain(err, "interval", text)
	}
	return s.interval(s.Months, s.Days, s.Micros)
}

func (s *sum) mark(units ...Unit) error {
	for _, unit := range units {
		if s.seen&(1<<unit) != 0 {
			return errSyntax
		}
		s.seen |= 1 << unit
	}
	return nil
}

// addAmount passes a fraction down to smaller units, except that one of years rounds to months.
func (s *sum) addAmount(whole int64, fraction float64, unit Unit) error {
	if unit == 0 || unit == Quarters || unit > Millennia {
		return errSyntax
	}
	s.huge = s.huge || unit >= Days && whole != int64(int32(whole))
	switch {
	case unit > Months:
		s.Months += whole*unitMonths[unit] + int64(math.RoundToEven(fraction*float64(unitMonths[unit])))
	case unit == Months:
		s.Months += whole
		s.addDays(0, fraction*monthDays)
	case unit == Weeks:
		s.addDays(7*whole, 7*fraction)
	case unit == Days:
		s.addDays(whole, fraction)
	default:
		s.addMicros(s.mul(whole, unitMicros[unit]), fraction*float64(unitMicros[unit]))
	}
	return s.mark(unit)
}

func (s *sum) addDays(whole int64, more float64) {
	days, fraction := math.Modf(more)
	s.Days += whole + int64(days)
	s.addMicros(0, fraction*Day)
}

func (s *sum) addMicros(whole int64, more float64) {
	micros, fraction := math.Modf(more)
	s.Micros = s.add(s.add(s.Micros, whole), int64(micros+math.RoundToEven(fraction)))
}

func (s *sum) readClock(sign int64, minutesFirst bool) error {
	parts, count := s.clockParts()
	if count == 2 && (minutesFirst || s.peek(0) == '.') {
		parts = [3]int64{0, parts[0], parts[1]}
	}
	if parts[1] > 59 || parts[2] > 60 {
		return errField
	}
	s.addMicros(sign*s.add(s.mul(parts[0], Hour), parts[1]*Minute+parts[2]*Second+s.fractionMicros()), 0)
	return s.mark(Hours, Minutes, Seconds, Milliseconds, Microseconds)
}

func (s *sum) readWords(bare Unit, minutesFirst bool) error {
	for ago := false; ; {
		s.span(func(c byte) bool { return isSpace(c) || c == ',' || c == '@' })
		if s.done() {
			if ago {
				s.Interval = Interval{-s.Months, -s.Days, s.sub(0, s.Micros)}
			}
			return nil
		}
		if word := s.span(isLetter); strings.EqualFold(word, "ago") {
			ago = true
		} else if word != "" {
			return errSyntax
		} else if err := s.readPart(bare, minutesFirst); err != nil {
			return err
		}
	}
}

func (s *sum) readPart(bare Unit, minutesFirst bool) error {
	sign := s.sign()
	s.span(isSpace)
	start := s.at
	whole, digits := s.number()
	switch {
	case digits == 0 && (s.peek(0) != '.' || !isDigit(s.peek(1))):
		return errSyntax
	case s.peek(0) == ':':
		s.at = start
		return s.readClock(sign, minutesFirst)
	case s.peek(0) == '-' && isDigit(s.peek(1)):
		s.at++
		months, _ := s.number()
		if s.peek(0) == '-' {
			return errSyntax
		} else if months > 11 {
			return errField
		}
		return s.addAmount(sign*s.add(s.mul(whole, 12), months), 0, Months)
	}
	fraction := s.fraction()
	s.span(isSpace)
	unit := bare
	if word := s.span(isLetter); word != "" {
		unit = UnitNamed(word)
	} else if !s.done() {
		// A number without a unit is of days if hours follow.
		ahead := s.scanner
		ahead.sign()
		ahead.number()
		if ahead.span(isSpace); ahead.peek(0) != ':' && UnitNamed(ahead.span(isLetter)) != Hours && (!ahead.done() || bare != Hours) {
			return errSyntax
		}
		unit = Days
	}
	return s.addAmount(sign*whole, float64(sign)*fraction, unit)
}

// readISO reads what follows the P of P1Y2M3DT4H5M6S or P0001-02-03T04:05:06.
func (s *sum) readISO() error {
	letters, units, separator := "YMWD", []Unit{Years, Months, Weeks, Days}, byte('-')
	places := []Unit{Years, Months, Days}
	for !s.done() {
		if s.take('T') {
			letters, units, separator = "HMS", []Unit{Hours, Minutes, Seconds}, ':'
			places = units
			continue
		}
		sign := s.sign()
		whole, digits := s.number()
		fraction := s.fraction()
		var unit Unit
		switch at := strings.IndexByte(letters, s.peek(0)); {
		case digits == 0 && fraction == 0:
		case at >= 0:
			s.at++
			unit, places = units[at], nil
		case len(places) > 0 && (s.take(separator) || s.done() || s.peek(0) == 'T'):
			unit, places = places[0], places[1:]
		}
		if err := s.addAmount(sign*whole, float64(sign)*fraction, unit); err != nil {
			return err
		}
	}
	return nil
}
