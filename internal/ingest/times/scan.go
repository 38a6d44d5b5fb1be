package times

import (
	"strings"
	"time"
)

// maxStampBytes is ample for any spelling, and keeps scanning a long value cheap.
const maxStampBytes = 128

// Parse reads text that is one date, with or without a time of day. Epochs are for Epoch.
func Parse(text string) (Stamp, bool) {
	if len(text) > maxStampBytes {
		return Stamp{}, false
	}
	s := scanner{cursor: cursor{text: strings.TrimSpace(text)}, alone: true}
	ok := s.stamp() && s.rest() == ""
	return s.Stamp, ok
}

// Leading reads the date with which a line starts, and returns its length, or zero.
func Leading(line string) (stamp Stamp, length int) {
	s := scanner{cursor: cursor{text: line[:min(len(line), maxStampBytes)]}}
	if !s.stamp() || isDigit(s.peek()) || isLetter(s.peek()) {
		return Stamp{}, 0
	}
	// With neither a clock nor a full year it is as likely a version or an address.
	if !s.hasClock && (s.shortYear || s.peek() == '.' || s.peek() == '-') {
		return Stamp{}, 0
	}
	return s.Stamp, s.at
}

// IsClock reports whether text starts like a time of day.
func IsClock(text string) bool {
	c := cursor{text: text}
	_, width := c.number()
	return (width == 1 || width == 2) && c.eat(':')
}

type scanner struct {
	cursor
	Stamp
	alone    bool // no other words follow
	hasClock bool
}

func (s *scanner) stamp() bool {
	if s.name(weekdays[:]) != 0 {
		s.skip(",. ")
	}
	if !s.calendarDate() {
		return false
	}
	if afterDate := s.at; !s.hasClock {
		s.skip("Tt_:,-@ ")
		s.eatText("at ")
		if s.at > afterDate && IsClock(s.rest()) || s.at == afterDate+1 && s.isDottedClock() {
			if !s.timeOfDay() {
				return false
			}
		} else {
			s.at = afterDate
			return !s.NoYear
		}
	}
	s.zone()
	if beforeYear := s.at; s.NoYear {
		s.skip(" ")
		if year, width := s.number(); width == 4 && year >= 1970 && year < 2100 {
			s.date[0], s.NoYear = year, false
		} else {
			s.at = beforeYear
		}
	}
	return true
}

func (s *scanner) calendarDate() bool {
	if month := s.name(months[:]); month != 0 {
		return s.afterMonth(month)
	}
	start := s.at
	first, firstWidth := s.number()
	switch firstWidth {
	case 1, 2, 4:
	case 8, 12, 14, 17:
		return s.compact(s.text[start:s.at])
	default:
		return false
	}
	afterFirst := s.at
	s.ordinal()
	s.skip("-/. ")
	if month := s.name(months[:]); month != 0 {
		s.skip("-/., ")
		last, lastWidth := s.number()
		if firstWidth == 4 {
			s.date = [3]int{first, month, last}
			return lastWidth == 1 || lastWidth == 2
		}
		s.date, s.shortYear = [3]int{last, month, first}, lastWidth == 2
		return lastWidth == 4 || lastWidth == 2 && (s.peek() != ':' || s.text[afterFirst] != ' ')
	}
	s.at = afterFirst
	return s.numericDate(first, firstWidth)
}

func (s *scanner) numericDate(first, firstWidth int) bool {
	separator := s.peek()
	if !s.eat('-') && !s.eat('/') && !s.eat('.') {
		return false
	}
	middle, middleWidth := s.number()
	if middleWidth == 0 || middleWidth > 2 || !s.eat(separator) {
		return false
	}
	last, lastWidth := s.number()
	s.date = [3]int{first, middle, last}
	if firstWidth == 4 {
		return lastWidth == 1 || lastWidth == 2
	}
	s.orders, s.Dotted, s.shortYear = DMY|MDY, separator == '.', lastWidth == 2
	if s.shortYear && firstWidth == 2 && middleWidth == 2 {
		s.orders |= YMD
	}
	return lastWidth == 2 || lastWidth == 4
}

// afterMonth reads the rest of "May 4th, 2026", or of the "May  4" that a clock follows.
func (s *scanner) afterMonth(month int) bool {
	s.skip("-/. ")
	day, dayWidth := s.number()
	s.ordinal()
	afterDay := s.at
	s.skip("-/, ")
	year, yearWidth := s.number()
	if yearWidth != 4 {
		s.at, s.NoYear = afterDay, true
	}
	s.date = [3]int{year, month, day}
	return dayWidth == 1 || dayWidth == 2
}

// compact reads 20260504, with a clock joined on or set apart. As epochs, these
// digits would all fall in the 1970s.
func (s *scanner) compact(digits string) bool {
	s.date = [3]int{value(digits[:4]), value(digits[4:6]), value(digits[6:8])}
	if s.date[0] < 1900 || s.date[0] >= 2100 || !isDate(s.date[0], s.date[1], s.date[2]) {
		return false
	}
	clock, afterDate := digits[8:], s.at
	if clock == "" && (s.eat('T') || s.eat('_') || s.eat('-') || s.eat(' ')) {
		if IsClock(s.rest()) {
			s.at = afterDate
			return true
		}
		if clock = s.digits(); len(clock) != 6 && (len(clock) != 4 || !s.alone) {
			return false
		}
	} else if !s.alone {
		return false // At the start of a line, a bare number may be anything.
	}
	if clock == "" {
		return true
	}
	second, fraction := 0, time.Duration(0)
	if len(clock) >= 6 {
		second, fraction = value(clock[4:6]), time.Duration(value(clock[6:]))*time.Millisecond+s.fraction()
	}
	return s.setClock(value(clock[:2]), value(clock[2:4]), second, fraction)
}

// isDottedClock recognises 10.00.00, as Nordic locales write it.
func (s *scanner) isDottedClock() bool {
	ahead := s.cursor
	return len(ahead.digits()) == 2 && ahead.eat('.') && len(ahead.digits()) == 2 && ahead.eat('.') && len(ahead.digits()) == 2 && s.alone
}

func (s *scanner) timeOfDay() bool {
	hour, _ := s.number()
	separator := s.peek()
	s.at++
	minute, width := s.number()
	if width != 2 {
		return false
	}
	second, fraction := 0, time.Duration(0)
	if s.peek() == separator && isDigit(s.peekAt(1)) {
		s.at++
		if second, width = s.number(); width != 2 {
			return false
		}
		fraction = s.fraction()
	}
	afterClock := s.at
	s.skip(" ")
	am, pm := s.eatWord("am") || s.eatWord("a.m."), s.eatWord("pm") || s.eatWord("p.m.")
	switch {
	case am && hour > 12:
		return false
	case am && hour == 12:
		hour = 0
	case pm && hour < 12:
		hour += 12
	case !am && !pm:
		s.at = afterClock
	}
	return s.setClock(hour, minute, second, fraction)
}

// setClock allows a leap second and 24:00:00, each of which runs into what follows.
func (s *scanner) setClock(hour, minute, second int, fraction time.Duration) bool {
	s.clock, s.hasClock = time.Duration(hour*3600+minute*60+second)*time.Second+fraction, true
	return minute < 60 && second <= 60 && (hour < 24 || s.clock == 24*time.Hour)
}

func (s *scanner) fraction() time.Duration {
	mark := s.peek()
	if mark != '.' && mark != ',' && mark != ':' || !isDigit(s.peekAt(1)) {
		return 0
	}
	start := s.at
	s.at++
	digits := s.digits()
	// Inside a line, a comma may be setting off the next value.
	if mark != '.' && len(digits)%3 != 0 && (mark == ':' || !s.alone) {
		s.at = start
		return 0
	}
	digits = digits[:min(len(digits), 9)]
	return time.Duration(int64(value(digits)) * powersOfTen[9-len(digits)])
}

func (s *scanner) ordinal() {
	_ = isLetter(s.peek()) && (s.eatWord("st") || s.eatWord("nd") || s.eatWord("rd") || s.eatWord("th"))
}

var (
	weekdays = [...]string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}
	months   = [...]string{
		"january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december",
	}
)

// name takes a word that is three or more letters of one of names, and returns its place from 1.
func (s *scanner) name(names []string) int {
	start := s.at
	if word := s.letters(); len(word) >= 3 {
		for i, name := range names {
			if name[0] == word[0]|0x20 && len(word) <= len(name) && strings.EqualFold(word, name[:len(word)]) {
				return i + 1
			}
		}
	}
	s.at = start
	return 0
}
