package calendar

import (
	"math"
	"strconv"
	"strings"
)

// scanner reads the pieces of which dates and intervals are made.
type scanner struct {
	text string
	at   int
	huge bool // a number was too large
}

func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func isSpace(c byte) bool  { return c == ' ' || c >= '\t' && c <= '\r' }

func (s *scanner) done() bool { return s.at >= len(s.text) }

// peek returns the byte this far ahead, or zero.
func (s *scanner) peek(ahead int) byte {
	if s.at+ahead < len(s.text) {
		return s.text[s.at+ahead]
	}
	return 0
}

func (s *scanner) take(c byte) bool {
	if s.peek(0) != c {
		return false
	}
	s.at++
	return true
}

func (s *scanner) span(within func(byte) bool) string {
	start := s.at
	for !s.done() && within(s.text[s.at]) {
		s.at++
	}
	return s.text[start:s.at]
}

func (s *scanner) sign() int64 {
	if s.take('-') {
		return -1
	}
	s.take('+')
	return 1
}

// number reads any digits, and returns how many there were.
func (s *scanner) number() (n int64, digits int) {
	for ; isDigit(s.peek(0)); s.at, digits = s.at+1, digits+1 {
		if digit := int64(s.text[s.at] - '0'); n < math.MaxInt64/10 || n == math.MaxInt64/10 && digit <= math.MaxInt64%10 {
			n = 10*n + digit
		} else {
			s.huge = true
		}
	}
	return n, digits
}

// fraction reads a point and its digits, if they are next.
func (s *scanner) fraction() float64 {
	start, huge := s.at, s.huge
	if !s.take('.') {
		return 0
	}
	switch n, digits := s.number(); {
	case digits <= 15:
		return float64(n) / math.Pow10(digits)
	default:
		s.huge = huge // A fraction may have any number of digits.
		f, _ := strconv.ParseFloat(s.text[start:s.at], 64)
		return f
	}
}

func (s *scanner) fractionMicros() int64 { return int64(math.RoundToEven(s.fraction() * Second)) }

// clockParts reads up to three numbers with colons between them.
func (s *scanner) clockParts() (parts [3]int64, count int) {
	for ; count < len(parts) && (count == 0 && isDigit(s.peek(0)) || count > 0 && s.take(':')); count++ {
		parts[count], _ = s.number()
	}
	return parts, count
}

var (
	monthNames = [...]string{"January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November", "December"}
	dayNames   = [...]string{"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"}
)

// nameNumber returns the place from 1 of the name that starts with a word of three letters or more, or zero.
func nameNumber(names []string, word string) int64 {
	for i, name := range names {
		if len(word) >= 3 && len(word) <= len(name) && strings.EqualFold(name[:len(word)], word) {
			return int64(i + 1)
		}
	}
	return 0
}
