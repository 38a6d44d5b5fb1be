package types

import (
	"cmp"
	"encoding/hex"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/types/calendar"
	"github.com/weirdb/weir/internal/query/sql/types/jsonb"
	"github.com/weirdb/weir/internal/query/sql/types/numeric"
)

// maxNameBytes is where a name is cut off.
const maxNameBytes = 63

// LoadZone returns the zone that SET TIME ZONE would choose for a name, an abbreviation or an offset.
func LoadZone(name string) (*time.Location, error) {
	zone, err := calendar.SessionZone(name)
	if err != nil {
		return nil, AsError(err)
	}
	return zone, nil
}

// NumericValue returns n as a value.
func NumericValue(n numeric.Number) column.Value {
	var buffer [24]byte
	return column.StringValue(string(n.Append(buffer[:0])))
}

// NumericOf returns the number in a numeric.
func NumericOf(v column.Value) numeric.Number { return numeric.Decode(v.Text()) }

// IntervalValue returns i as a value.
func IntervalValue(i calendar.Interval) column.Value {
	return column.StringValue(column.View(i.Append(make([]byte, 0, 24))))
}

// IntervalOf returns the fields of an interval.
func IntervalOf(v column.Value) calendar.Interval { return calendar.DecodeInterval(v.Text()) }

// Parse reads a value as PostgreSQL's input function does, and fits it to the type's modifier.
// The result may point into text. A nil zone is UTC. The error is an *Error.
func Parse(t Type, text string, zone *time.Location) (column.Value, error) {
	v, err := parse(t, text, zone)
	return fitted(t, v, err)
}

func fitted(t Type, v column.Value, err error) (column.Value, error) {
	if err == nil && t.Mod >= 0 {
		v, err = Fit(nil, t, v, false)
	}
	if err != nil {
		return column.Value{}, AsError(err)
	}
	return v, nil
}

func parse(t Type, text string, zone *time.Location) (column.Value, error) {
	switch t.OID {
	case Text.OID, Varchar.OID, Bpchar.OID, Unknown.OID:
		return column.StringValue(text), CheckText(text)
	case Int2.OID, Int4.OID, Int8.OID:
		return parseInteger(t, text, 8*int(t.Size()))
	case Float4.OID, Float8.OID:
		return parseFloat(t, text)
	case Numeric.OID:
		n, err := numeric.Parse(trimSpace(text))
		if errors.Is(err, numeric.ErrSyntax) {
			err = invalidText(t, text)
		}
		return NumericValue(n), err
	case Bool.OID:
		return parseBool(text)
	case Date.OID:
		return intResult(calendar.ParseDate(text))
	case Time.OID:
		return intResult(calendar.ParseTime(text))
	case Timestamp.OID:
		return intResult(calendar.ParseTimestamp(text, nil))
	case TimestampTZ.OID:
		return intResult(calendar.ParseTimestamp(text, cmp.Or(zone, time.UTC)))
	case Interval.OID:
		i, err := calendar.ParseInterval(text, t.lastField(), t.Mod>>16 == minuteField|secondField)
		return IntervalValue(i), err
	case JSONB.OID:
		doc, err := jsonb.AppendParsed(make([]byte, 0, len(text)+len(text)/4), text)
		return column.JSONValue(column.View(doc)), err
	case Name.OID:
		return column.StringValue(ClipName(text)), CheckText(text)
	case Char.OID:
		if b, err := strconv.ParseUint(strings.TrimPrefix(text, `\`), 8, 8); err == nil && len(text) == 4 && text[0] == '\\' {
			text = string([]byte{byte(b)})
		}
		return column.StringValue(strings.TrimSuffix(text[:min(1, len(text))], "\x00")), nil
	case Bytea.OID:
		return parseBytea(text)
	case UUID.OID:
		return parseUUID(text)
	case OID.OID, RegClass.OID, RegType.OID, RegProc.OID, RegNamespace.OID:
		return parseOID(t, text)
	case Void.OID:
		return column.StringValue(""), nil
	}
	if element, ok := t.Element(); ok {
		return parseArray(element, text, zone)
	}
	return column.Value{}, Errorf(UndefinedObject, "type with OID %d does not exist", t.OID)
}

func intResult(i int64, err error) (column.Value, error) { return column.IntValue(i), err }

func isSpace(c byte) bool { return c == ' ' || c >= '\t' && c <= '\r' }

func trimSpace(text string) string {
	for text != "" && isSpace(text[0]) {
		text = text[1:]
	}
	for text != "" && isSpace(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

func invalidText(t Type, text string) error {
	return Errorf(InvalidTextRepresentation, "invalid input syntax for type %s: %q", t.Base(), text)
}

// CheckText returns an error unless text is UTF-8 without a zero byte.
func CheckText(text string) error {
	if !utf8.ValidString(text) || strings.IndexByte(text, 0) >= 0 {
		return Errorf(CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
	}
	return nil
}

// ClipName cuts text to the length of a name.
func ClipName(text string) string {
	if len(text) <= maxNameBytes {
		return text
	}
	end := maxNameBytes
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

func parseInteger(t Type, text string, bits int) (column.Value, error) {
	i, err := strconv.ParseInt(trimSpace(text), 10, bits)
	switch {
	case err == nil:
		return column.IntValue(i), nil
	case errors.Is(err, strconv.ErrRange):
		return column.Value{}, Errorf(NumericValueOutOfRange, "value %q is out of range for type %s", text, t)
	}
	return column.Value{}, invalidText(t, text)
}

func parseOID(t Type, text string) (column.Value, error) {
	v, err := parseInteger(t, text, 64)
	switch {
	case err != nil && t.OID == RegType.OID:
		name, _, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(trimSpace(text)), "pg_catalog."), "(")
		if name == "char" {
			name = "bpchar"
		}
		named, err := Named(name, nil)
		return column.IntValue(int64(named.OID)), err
	case err != nil && t.OID == RegClass.OID:
		return v, Errorf(UndefinedTable, "relation %q does not exist", text)
	case err == nil && (v.Int() < math.MinInt32 || v.Int() > math.MaxUint32):
		err = Errorf(NumericValueOutOfRange, "value %q is out of range for type oid", text)
	}
	return column.IntValue(int64(uint32(v.Int()))), err
}

func parseFloat(t Type, text string) (column.Value, error) {
	trimmed := trimSpace(text)
	f, err := strconv.ParseFloat(trimmed, 8*int(t.Size()))
	if err == nil && f == 0 {
		if digits, _, _ := strings.Cut(strings.ToLower(trimmed), "e"); strings.ContainsAny(digits, "123456789") {
			err = strconv.ErrRange
		}
	}
	switch {
	case err == nil && strings.IndexByte(trimmed, '_') < 0:
		return column.FloatValue(f), nil
	case errors.Is(err, strconv.ErrRange):
		return column.Value{}, Errorf(NumericValueOutOfRange, "%q is out of range for type %s", text, t)
	}
	return column.Value{}, invalidText(t, text)
}

func parseBool(text string) (column.Value, error) {
	word := trimSpace(text)
	for i, full := range [...]string{"true", "false", "yes", "no", "on", "off", "1", "0"} {
		if word != "" && len(word) <= len(full) && strings.EqualFold(word, full[:len(word)]) && (len(word) > 1 || full[0] != 'o') {
			return column.BoolValue(i%2 == 0), nil
		}
	}
	return column.Value{}, invalidText(Bool, text)
}

// DecodeHex reads pairs of hexadecimal digits, with any space between the pairs.
func DecodeHex(text string) (column.Value, error) {
	var data []byte
	for pairs := range strings.FieldsSeq(text) {
		var err error
		if data, err = hex.AppendDecode(data, []byte(pairs)); err != nil {
			return column.Value{}, Errorf(InvalidParameterValue, "invalid hexadecimal data: %s", strings.TrimPrefix(err.Error(), "encoding/hex: "))
		}
	}
	return column.StringValue(column.View(data)), nil
}

// DecodeEscapes reads bytes in which a backslash comes before another, or before three octal digits.
func DecodeEscapes(text string) (column.Value, error) {
	data := make([]byte, 0, len(text))
	for at := 0; at < len(text); at++ {
		if text[at] != '\\' {
			data = append(data, text[at])
		} else if strings.HasPrefix(text[at:], `\\`) {
			data, at = append(data, '\\'), at+1
		} else if b, err := strconv.ParseUint(text[at+1:min(at+4, len(text))], 8, 8); err == nil && at+4 <= len(text) {
			data, at = append(data, byte(b)), at+3
		} else {
			return column.Value{}, Errorf(InvalidTextRepresentation, "invalid input syntax for type bytea")
		}
	}
	return column.StringValue(column.View(data)), nil
}

func parseBytea(text string) (column.Value, error) {
	if digits, ok := strings.CutPrefix(text, `\x`); ok {
		return DecodeHex(digits)
	}
	return DecodeEscapes(text)
}

func parseUUID(text string) (column.Value, error) {
	rest := text
	if len(text) > 2 && text[0] == '{' && text[len(text)-1] == '}' {
		rest = text[1 : len(text)-1]
	}
	data := make([]byte, 0, UUID.Size())
	for len(rest) >= 4 && len(data) < cap(data) {
		group, err := strconv.ParseUint(rest[:4], 16, 16)
		if err != nil {
			break
		}
		if data, rest = append(data, byte(group>>8), byte(group)), rest[4:]; len(data) < cap(data) {
			rest = strings.TrimPrefix(rest, "-")
		}
	}
	if rest != "" || len(data) < cap(data) {
		return column.Value{}, invalidText(UUID, text)
	}
	return column.StringValue(column.View(data)), nil
}
