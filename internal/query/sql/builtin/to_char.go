package builtin

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/calendar"
	"github.com/weirdb/weir/internal/query/sql/types/numeric"
)

type layoutIn struct {
	calendar.Layout
	zone *time.Location
}

func prepareLayout(a []value) (l layoutIn, err error) {
	if l.Layout = calendar.NewLayout(a[1].Text()); len(a) > 2 {
		l.zone, err = lastZone(a)
	}
	return l, err
}

func formatTimestamp(l layoutIn, a []value, s *scratch) value {
	if calendar.IsInfinite(a[0].Int()) || a[1].Text() == "" {
		return null
	}
	return kept(s, l.AppendTimestamp(s.Text[:0], a[0].Int(), l.zone))
}

// picture is a compiled format for numbers.
type picture struct {
	parts           []string // a pattern in upper case, or text after a double quote
	whole, fraction int      // how many digits
	firstZero       int      // the places of the first and last 0 among the digits
	lastZero        int
	bare            bool   // FM
	sign            string // the pattern that shows the sign, if any; S only if it is before the digits
}

func compilePicture(a []value) (*picture, error) {
	p, afterPoint := &picture{firstZero: len(a[1].Text()), lastZero: -1}, false
	for rest := a[1].Text(); rest != ""; {
		part, size := `"`+rest[:1], 1
		for _, known := range []string{"FM", "MI", "PL", "PR", "SG", "TH", "RN", "EEEE", "9", "0", ".", ",", "D", "G", "S", "L", "V"} {
			if strings.HasPrefix(rest, known) || strings.HasPrefix(rest, strings.ToLower(known)) {
				part, size = known, len(known)
				break
			}
		}
		switch part {
		case `""`:
			quoted, _, _ := strings.Cut(rest[1:], `"`)
			part, size = `"`+quoted, min(len(quoted)+2, len(rest))
		case "RN", "EEEE", "V":
			return nil, types.Errorf(types.FeatureNotSupported, "the number format %q is not supported", part)
		case "FM":
			p.bare = true
		case "TH":
			part = rest[:size]
		case ".", "D":
			if afterPoint {
				return nil, types.Errorf(types.SyntaxError, "multiple decimal points")
			}
			afterPoint = true
		case "S", "MI", "SG", "PR":
			if p.sign = part; part == "S" && p.whole+p.fraction > 0 {
				part, p.sign = "SG", "SG"
			}
		case "0", "9":
			if place := p.whole + p.fraction; part == "0" {
				p.firstZero, p.lastZero = min(p.firstZero, place), place
			}
			p.whole, p.fraction = p.whole+int(bit(!afterPoint)), p.fraction+int(bit(afterPoint))
		}
		p.parts, rest = append(p.parts, part), rest[size:]
	}
	return p, nil
}

// digits returns a byte for each digit of the picture: a space for padding, and 0 for one left out.
func (p *picture) digits(n decimal) []byte {
	whole, fraction, _ := strings.Cut(n.Abs().String(), ".")
	if whole == "0" && (p.fraction > 0 || p.whole == 0) {
		whole = ""
	}
	if len(whole) > p.whole || !n.IsFinite() && !n.IsNaN() {
		return []byte(strings.Repeat("#", p.whole+p.fraction))
	}
	digits := []byte(strings.Repeat(" ", p.whole-len(whole)) + whole + fraction + strings.Repeat("\x00", p.fraction-len(fraction)))
	for i := p.firstZero; i < p.whole-len(whole); i++ {
		digits[i] = '0'
	}
	for i := len(digits) - 1; p.bare && i >= p.whole && i > p.lastZero && digits[i] == '0'; i-- {
		digits[i] = 0
	}
	if p.bare && whole == "" && p.whole > 0 && p.fraction > 0 && digits[p.whole] == 0 {
		digits[p.whole-1] = '0'
	}
	return digits
}

// append takes a number that is already rounded. A float keeps its sign even if that made it zero.
func (p *picture) append(dst []byte, n decimal, isNegative bool) []byte {
	digits, started, blank := p.digits(n), false, " "
	if p.bare {
		blank = ""
	}
	bySign := func(negative, otherwise string) {
		if !isNegative {
			negative = otherwise
		}
		dst = append(dst, negative...)
	}
	start := func() {
		switch {
		case started:
		case p.sign == "":
			bySign("-", blank)
		case p.sign == "S":
			bySign("-", "+")
		case p.sign == "PR":
			bySign("<", blank)
		}
		started = true
	}
	for _, part := range p.parts {
		switch part {
		case "9", "0":
			if digits[0] == ' ' {
				dst = append(dst, blank...)
			} else if digits[0] != 0 {
				start()
				dst = append(dst, digits[0])
			}
			digits = digits[1:]
		case ".", "D":
			if start(); p.fraction > 0 {
				dst = append(dst, '.')
			}
		case ",", "G":
			if started {
				dst = append(dst, ',')
			} else {
				dst = append(dst, blank...)
			}
		case "MI":
			bySign("-", blank)
		case "PL":
			bySign(blank, "+")
		case "SG":
			bySign("-", "+")
		case "PR":
			bySign(">", blank)
		case "L":
			dst = append(dst, ' ')
		case "TH", "th":
			if i, fits := n.Int(); fits && p.fraction == 0 && !isNegative && len(strconv.FormatInt(i, 10)) <= p.whole {
				suffix := calendar.OrdinalSuffix(i)
				if part == "TH" {
					suffix = strings.ToUpper(suffix)
				}
				dst = append(dst, suffix...)
			}
		case "FM", "S":
		default:
			dst = append(dst, part[1:]...)
		}
	}
	return dst
}

func init() {
	define("to_char(timestamp,text) text", preparedSurely(prepareLayout, formatTimestamp, 1))
	define("to_char(timestamptz,text) text", preparedSurely(prepareLayout, formatTimestamp, 1, 2).withZone())
	define("to_char(interval,text) text", prepared(prepareLayout, func(l layoutIn, a []value, s *scratch) value {
		if a[1].Text() == "" {
			return null
		}
		built, err := l.AppendInterval(s.Text[:0], types.IntervalOf(a[0]))
		return orFailure(kept(s, built), err)
	}, 1))
	define("to_timestamp(text,text) timestamptz", prepared(prepareLayout, func(l layoutIn, a []value, _ *scratch) value {
		date, clock, zone, err := l.Parse(a[0].Text())
		if err != nil {
			return failure(err)
		}
		return integerOr(calendar.JoinIn(date, clock, cmp.Or(zone, l.zone)))
	}, 1, 2).withZone())
	define("to_date(text,text) date", prepared(prepareLayout, func(l layoutIn, a []value, _ *scratch) value {
		date, _, _, err := l.Parse(a[0].Text())
		if err != nil {
			return failure(err)
		}
		return integerOr(calendar.CheckDate(date))
	}, 1))
	define("to_char(numeric,text) text", preparedSurely(compilePicture, func(p *picture, a []value, s *scratch) value {
		n := types.NumericOf(a[0]).Round(p.fraction)
		return kept(s, p.append(s.Text[:0], n, n.Sign() < 0))
	}, 1))
	lower("to_char(int4,text) text", casting(as("to_char"), types.Numeric))
	lower("to_char(int8,text) text", casting(as("to_char"), types.Numeric))
	define("to_char(float8,text) text", preparedSurely(compilePicture, func(p *picture, a []value, s *scratch) value {
		// A float is rounded by its exact value, in which few halves are halves.
		digits := strconv.FormatFloat(a[0].Float(), 'f', min(p.fraction, numeric.MaxScale), 64)
		n, _ := numeric.Parse(digits)
		return kept(s, p.append(s.Text[:0], n, digits[0] == '-'))
	}, 1))
}
