package calendar

import (
	"errors"
	"strings"
	"time"
)

var (
	errSyntax = errors.New("syntax")
	errField  = errors.New("field")
	errOffset = errors.New("offset")
)

// explain gives one of the errors above its SQLSTATE and its place.
func explain(err error, typeName, text string) error {
	switch {
	case errors.Is(err, errSyntax):
		return errorf(codeBadFormat, "invalid input syntax for type %s: %q", typeName, text)
	case errors.Is(err, errField) && typeName == "interval":
		return errorf(codeFieldTooLong, "interval field value out of range: %q", text)
	case errors.Is(err, errField):
		return errorf(codeOverflow, "date/time field value out of range: %q", text)
	case errors.Is(err, errOffset):
		return errorf(codeBadOffset, "time zone displacement out of range: %q", text)
	}
	return err
}

// moment gathers the fields of a date and time, which may come in almost any order.
type moment struct {
	scanner
	timeOnly bool

	numbers    [3]int64 // of the date, as written
	widths     [3]int
	count      int
	namedMonth int64

	clock                int64
	hasClock, hasOffset  bool
	offset               int64
	zone                 *time.Location
	beforeChrist, am, pm bool
	special              bool // date is an infinity or the epoch
	date                 int64
}

// ParseDate reads a date. Where the order is in doubt, the month comes before the day.
func ParseDate(text string) (int64, error) {
	m := moment{scanner: scanner{text: text}}
	if err := m.read(); err != nil {
		return 0, explain(err, "date", text)
	} else if IsInfinite(m.date) {
		return m.date, nil
	}
	return CheckDate(m.date)
}

// ParseTime reads a time of day.
func ParseTime(text string) (int64, error) {
	m := moment{scanner: scanner{text: text}, timeOnly: true}
	if err := m.read(); err != nil {
		return 0, explain(err, "time", text)
	}
	return m.clock, nil
}

// ParseTimestamp reads a timestamp, in zone unless it names another. If zone is nil, all zones are ignored.
func ParseTimestamp(text string, zone *time.Location) (int64, error) {
	m := moment{scanner: scanner{text: text}}
	var err error
	if !m.readISO() {
		err = m.read()
	}
	switch {
	case err != nil && zone == nil:
		return 0, explain(err, "timestamp", text)
	case err != nil:
		return 0, explain(err, "timestamp with time zone", text)
	case zone == nil || m.special:
		return Join(m.date, m.clock)
	case m.hasOffset:
		return Join(m.date, m.clock-m.offset*Second)
	case m.zone != nil:
		zone = m.zone
	}
	return JoinIn(m.date, m.clock, zone)
}

func (m *moment) read() error {
	for !m.done() {
		var err error
		switch c := m.peek(0); {
		case isSpace(c) || c == ',':
			m.at++
		case isDigit(c):
			err = m.readNumber()
		case isLetter(c):
			err = m.readWord()
		case c == '+' || c == '-':
			err = m.readOffset()
		default:
			err = errSyntax
		}
		if err != nil {
			return err
		} else if m.huge {
			return errField
		}
	}
	switch hour := m.clock / Hour; {
	case (m.am || m.pm) && hour > 12:
		return errField
	case m.am && hour == 12:
		m.clock -= 12 * Hour
	case m.pm && hour < 12:
		m.clock += 12 * Hour
	}
	switch {
	case m.timeOnly && (!m.hasClock || m.special):
		return errSyntax
	case m.special || m.timeOnly && m.count == 0 && m.namedMonth == 0:
		return nil
	}
	return m.resolveDate()
}

func (m *moment) dateIsComplete() bool { return m.count == 3 || m.count == 2 && m.namedMonth != 0 }

func (m *moment) addNumber(n int64, width int) error {
	if m.dateIsComplete() {
		return errSyntax
	}
	m.numbers[m.count], m.widths[m.count] = n, width
	m.count++
	return nil
}

func (m *moment) readNumber() error {
	start := m.at
	n, width := m.number()
	switch next := m.peek(0); {
	case next == ':':
		m.at = start
		parts, count := m.clockParts()
		if count == 2 && m.peek(0) == '.' {
			parts = [3]int64{0, parts[0], parts[1]}
		}
		return m.setClock(parts)
	case (m.dateIsComplete() || m.timeOnly && next != '-' && next != '/') && width == 6:
		return m.setClock([3]int64{n / 10000, n / 100 % 100, n % 100})
	case (m.dateIsComplete() || m.timeOnly && next != '-' && next != '/') && width == 4:
		return m.setClock([3]int64{n / 100, n % 100, 0})
	case next == '-' || next == '/' || next == '.':
		return m.readJoined(n, width, next)
	case m.count == 0 && m.namedMonth == 0 && width >= 6:
		m.numbers, m.widths, m.count = [3]int64{n / 10000, n / 100 % 100, n % 100}, [3]int{width - 4, 2, 2}, 3
		if width == 6 {
			m.numbers = [3]int64{m.numbers[1], m.numbers[2], m.numbers[0]}
		}
		return nil
	}
	return m.addNumber(n, width)
}

// readJoined reads the rest of a date such as 2024-01-31 or 31-Jan-2024.
func (m *moment) readJoined(n int64, width int, separator byte) error {
	err := m.addNumber(n, width)
	for err == nil && !m.dateIsComplete() && m.take(separator) {
		if n, width = m.number(); width > 0 {
			err = m.addNumber(n, width)
		} else if m.namedMonth = nameNumber(monthNames[:], m.span(isLetter)); m.namedMonth == 0 {
			err = errSyntax
		}
	}
	return err
}

func (m *moment) setClock(parts [3]int64) error {
	if m.hasClock {
		return errSyntax
	}
	m.clock, m.hasClock = parts[0]*Hour+parts[1]*Minute+parts[2]*Second+m.fractionMicros(), true
	if parts[0] > 24 || parts[1] > 59 || parts[2] > 60 || m.clock > Day {
		return errField
	}
	return nil
}

func (m *moment) readOffset() error {
	sign := m.sign()
	if m.span(isSpace); strings.EqualFold(m.span(isLetter), "infinity") && m.count == 0 {
		if m.special, m.date = true, Future; sign < 0 {
			m.date = Past
		}
		return nil
	}
	start := m.at
	parts, count := m.clockParts()
	if count == 0 || m.hasOffset || m.zone != nil {
		return errSyntax
	} else if count == 1 && m.at-start > 2 {
		parts[0], parts[1] = parts[0]/100, parts[0]%100
	}
	if parts[0] > 15 || parts[1] > 59 || parts[2] > 59 {
		return errOffset
	}
	m.offset, m.hasOffset = sign*(3600*parts[0]+60*parts[1]+parts[2]), true
	return nil
}

func (m *moment) readWord() error {
	start := m.at
	word := m.span(isLetter)
	if len(word) == 1 && word[0]|0x20 == 't' && isDigit(m.peek(0)) {
		return nil
	} else if word == "Z" && !m.hasOffset && m.zone == nil {
		m.hasOffset = true
		return nil
	} else if month := nameNumber(monthNames[:], word); month != 0 && m.namedMonth == 0 && m.count < 3 {
		if m.namedMonth = month; isDigit(m.peek(1)) && (m.peek(0) == '-' || m.peek(0) == '/') {
			m.at++
		}
		return nil
	}
	switch strings.ToLower(word) {
	case "am":
		m.am = true
	case "pm":
		m.pm = true
	case "bc":
		m.beforeChrist = true
	case "ad", "at", "on":
	case "epoch":
		m.special = true
	case "infinity":
		m.special, m.date = true, Future
	case "allballs":
		m.hasClock, m.hasOffset = true, true
	case "now", "today", "tomorrow", "yesterday":
		return errorf(codeUnsupported, "%q is a date or time only as a literal in a statement that runs once; use now() or current_date", word)
	default:
		if nameNumber(dayNames[:], word) == 0 {
			return m.readZone(start)
		}
	}
	return nil
}

func (m *moment) readZone(start int) (err error) {
	m.span(func(c byte) bool { return isLetter(c) || isDigit(c) || strings.IndexByte("/_+-:", c) >= 0 })
	name := m.text[start:m.at]
	if m.hasOffset || m.zone != nil {
		return errSyntax
	} else if m.zone, err = Zone(name); err != nil && !strings.Contains(name, "/") {
		return errSyntax
	}
	return err
}

func (m *moment) resolveDate() error {
	n, yearFirst := m.numbers, m.widths[0] > 2
	var year, month, day int64
	yearWidth := m.widths[0]
	switch {
	case m.count == 2 && m.namedMonth == 0 && yearFirst && m.widths[1] == 3 && n[1] >= 1 && n[1] <= 366:
		m.date = Date(n[0], 1, n[1])
		return nil
	case !m.dateIsComplete():
		return errSyntax
	case m.namedMonth != 0 && yearFirst:
		year, month, day = n[0], m.namedMonth, n[1]
	case m.namedMonth != 0:
		year, month, day, yearWidth = n[1], m.namedMonth, n[0], m.widths[1]
	case yearFirst:
		year, month, day = n[0], n[1], n[2]
	default:
		year, month, day, yearWidth = n[2], n[0], n[1], m.widths[2]
	}
	switch {
	case yearWidth <= 2 && !m.beforeChrist:
		year = nearYear(year, 100)
	case year == 0 || year >= 1<<31:
		return errField
	case m.beforeChrist:
		year = 1 - year
	}
	if !IsDate(year, month, day) {
		return errField
	}
	m.date = Date(year, month, day)
	return nil
}

// nearYear completes the last digits of a year, so that it is near 2020.
func nearYear(digits, modulus int64) int64 {
	first := 2020 - modulus/2
	if modulus == 10 {
		first = 2000
	}
	_, past := FloorDiv(digits-first, modulus)
	return first + past
}

// InputZone is Zone as it is written after a timestamp, where an offset counts hours east.
func InputZone(name string) (*time.Location, error) {
	if m := (moment{scanner: scanner{text: name}}); m.peek(0) == '+' || m.peek(0) == '-' {
		if err := m.readOffset(); err != nil || !m.done() || !m.hasOffset {
			return nil, errorf(codeBadParameter, "time zone %q not recognized", name)
		}
		return FixedZone(m.offset), nil
	}
	return Zone(name)
}
