package copydata

import (
	"math"
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/numeric"
)

// The text format writes each of controls as a backslash and the letter at its place.
const controls, controlLetters = "\b\f\n\r\t\v", "bfnrtv"

// maxQuotedBytes bounds a message that quotes a bad value.
const maxQuotedBytes = 300

// convert adds the fields of a row to the batch.
func (l *lines) convert(row []byte) error {
	if len(l.fields) != len(l.Columns) {
		return l.checkCount(row)
	}
	for place, f := range l.fields {
		text, vector := row[f.start:f.end], l.batch.Vectors[place]
		null := string(text) == l.null && !l.forceNotNull[place]
		if f.coded && !null {
			text = l.decode(text)
			null = l.forceNull[place] && string(text) == l.null
		}
		switch oid := l.Columns[place].Type.OID; {
		case null:
			vector.Append(column.Value{})
			continue
		case oid == types.Text.OID && !f.foreign:
			appendText(vector, text)
			continue
		case oid == types.Int8.OID || oid == types.Int4.OID:
			if i, ok := parseDigits(text); ok && (oid == types.Int8.OID || i >= math.MinInt32 && i <= math.MaxInt32) {
				appendInt(vector, i)
				continue
			}
		}
		if err := l.parse(place, column.View(text)); err != nil {
			return err
		}
	}
	return nil
}

// parseDigits reads a plain integer that is too short to overflow.
func parseDigits(text []byte) (i int64, ok bool) {
	sign := int64(1)
	if len(text) > 0 && text[0] == '-' {
		sign, text = -1, text[1:]
	}
	for _, c := range text {
		if c-'0' > 9 {
			return 0, false
		}
		i = 10*i + int64(c-'0')
	}
	return sign * i, len(text) > 0 && len(text) <= 18
}

func (l *lines) parse(place int, text string) error {
	t := l.Columns[place].Type
	if t.OID == types.Numeric.OID {
		if n, err := numeric.Parse(text); err == nil {
			l.number = n.Append(l.number[:0])
			return l.add(place, column.StringValue(column.View(l.number)))
		}
	}
	v, err := types.Parse(t, text, l.zone)
	if err == nil {
		l.batch.Vectors[place].Append(v)
		return nil
	}
	cause := *types.AsError(err)
	if len(cause.Message) > maxQuotedBytes {
		cause.Message = cause.Message[:maxQuotedBytes] + "..."
	}
	if l.line == 0 && strings.EqualFold(text, l.Columns[place].Name) {
		cause.Hint = "If the first line names the columns, give the option HEADER."
	}
	return l.place(place, &cause)
}

// decode removes a field's quotes or escapes. The result is valid until the next call.
func (l *lines) decode(text []byte) []byte {
	if l.csv {
		l.decoded = l.unquote(l.decoded[:0], text)
	} else {
		l.decoded = unescape(l.decoded[:0], text)
	}
	return l.decoded
}

func (l *lines) unquote(dst, text []byte) []byte {
	quoted := false
	for at := 0; at < len(text); at++ {
		switch c := text[at]; {
		case quoted && c == l.escape && at+1 < len(text) && (text[at+1] == l.quote || text[at+1] == l.escape):
			at++
			dst = append(dst, text[at])
		case c == l.quote:
			quoted = !quoted
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

func unescape(dst, text []byte) []byte {
	for at := 0; at < len(text); at++ {
		c := text[at]
		if c != '\\' {
			dst = append(dst, c)
			continue
		} else if at++; at == len(text) {
			break
		}
		c = text[at]
		if control := strings.IndexByte(controlLetters, c); control >= 0 {
			c = controls[control]
		} else if code, size := leadingNumber(text[at:], "01234567", 8, 3); size > 0 {
			c, at = code, at+size-1
		} else if code, size := leadingNumber(text[at+1:], "0123456789abcdefABCDEF", 16, 2); c == 'x' && size > 0 {
			c, at = code, at+size
		}
		dst = append(dst, c)
	}
	return dst
}

func leadingNumber(text []byte, digits string, base, most int) (code byte, size int) {
	for size < min(most, len(text)) && strings.IndexByte(digits, text[size]) >= 0 {
		size++
	}
	if size == 0 {
		return 0, 0
	}
	n, _ := strconv.ParseUint(column.View(text[:size]), base, 16) // They are all digits.
	return byte(n), size
}
