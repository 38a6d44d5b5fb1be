package table

import (
	"net/netip"
	"strings"

	"github.com/weirdb/weir/internal/ingest/rows"
	"github.com/weirdb/weir/internal/query/column"
)

// Decimal is a set of decimal marks.
type Decimal uint8

// The marks.
const (
	Point Decimal = 1 << iota
	Comma
	eitherMark = Point | Comma
)

// amount is a number as a spreadsheet may show it.
type amount struct {
	digits    string  // with their separators, and no sign
	negative  bool    // or bracketed
	bracketed bool    // (5) or 5-, as accountants write -5
	marks     Decimal // those with which it is a number
	list      bool    // numbers with separators that no mark explains, such as 1.2.3
}

// shows returns the one decimal mark that the amount proves, if any. 1.234.567 proves
// nothing, since it may be a code.
func (a amount) shows() Decimal {
	if a.marks == Point || a.marks == Comma && strings.Contains(a.digits, ",") {
		return a.marks
	}
	return 0
}

func (a amount) isAmbiguous() bool {
	return a.marks == eitherMark && strings.ContainsAny(a.digits, ".,")
}

const maxAmountBytes = 64

// toASCII maps the signs, spaces and wide digits of typeset numbers. A group separator becomes an apostrophe.
func toASCII(r rune) rune {
	switch {
	case r == '−':
		return '-'
	case r == '\u00a0' || r == '\u202f' || r == '\u2009' || r == '’':
		return '\''
	case r >= '，' && r <= '９':
		return r - '０' + '0'
	}
	return r
}

func readAmount(cell string) (a amount) {
	if cell == "" || len(cell) > maxAmountBytes || cell[0] > '9' && cell[0] < 0x80 {
		return a
	}
	cell = strings.Map(toASCII, cell)
	switch last := len(cell) - 1; {
	case cell[0] == '-':
		cell, a.negative = cell[1:], true
	case cell[0] == '(' && cell[last] == ')':
		cell, a.negative, a.bracketed = cell[1:last], true, true
	case cell[last] == '-':
		cell, a.negative, a.bracketed = cell[:last], true, true
	case cell[0] == '+' && strings.ContainsAny(cell, ".,"):
		cell = cell[1:]
	}
	a.digits = cell
	if fits(cell, '.', ',') {
		a.marks |= Point
	}
	if fits(cell, ',', '.') && !isAddress(cell) {
		a.marks |= Comma
	}
	a.list = a.marks == 0 && strings.ContainsAny(cell, ".,") && strings.Trim(cell, "0123456789.,") == ""
	return a
}

func isAddress(cell string) bool {
	if strings.Count(cell, ".") != 3 {
		return false
	}
	_, err := netip.ParseAddr(cell)
	return err == nil
}

// fits reports whether text is a number with this decimal mark, and these marks
// or apostrophes between thousands.
func fits(text string, mark, thousands byte) bool {
	first := leadingDigits(text)
	if first == 0 || first > 1 && text[0] == '0' {
		return false
	}
	rest := text[first:]
	if rest != "" && (rest[0] == thousands || rest[0] == '\'' || rest[0] == ' ') {
		separator := rest[0]
		// India groups by two above the first thousand. With no fraction, that is more often a list.
		pairs := separator == ',' && strings.Contains(rest, ".")
		for rest != "" && rest[0] == separator {
			group := leadingDigits(rest[1:])
			if first > 3 || text[0] == '0' || group != 3 && (group != 2 || !pairs || !strings.HasPrefix(rest[3:], ",")) {
				return false
			}
			rest = rest[1+group:]
		}
		if separator == ' ' && rest == "" {
			return false // It may be a telephone number.
		}
	}
	if rest == "" {
		return true
	}
	places := leadingDigits(rest[1:])
	exponent := rest[1+places:]
	return rest[0] == mark && places > 0 && (exponent == "" || exponent[0]|0x20 == 'e' && leadingDigits(strings.TrimLeft(exponent[1:], "+-")) > 0)
}

func leadingDigits(text string) (n int) {
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return n
}

// value reads the amount with one of its marks, or returns null if it has too many digits.
func (a amount) value(mark Decimal, scratch *[]byte) column.Value {
	point, thousands := byte('.'), byte(',')
	if mark == Comma {
		point, thousands = thousands, point
	}
	plain := (*scratch)[:0]
	if a.negative {
		plain = append(plain, '-')
	}
	for _, c := range []byte(a.digits) {
		if c == point {
			plain = append(plain, '.')
		} else if c != thousands && c != '\'' && c != ' ' {
			plain = append(plain, c)
		}
	}
	*scratch = plain
	return rows.Number(column.View(plain))
}
