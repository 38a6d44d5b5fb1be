package lineproto

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/query/column"
)

type pair struct {
	name  string
	value column.Value
}

// point is one parsed line. Its text points into the input or into scratch.
type point struct {
	measurement  string
	tags, fields []pair
	timestamp    string
	fault        string // the first thing wrong with it

	text    string
	at      int
	cut     bool // parsing reached the end of text inside a string
	scratch []byte
}

// parse reads the point with which text starts, and returns the position of the
// line end that follows. It carries on past a bad value, so that the lines of a
// later string are not taken for points.
func (p *point) parse(text string) int {
	*p = point{text: text, tags: p.tags[:0], fields: p.fields[:0], scratch: p.scratch[:0]}
	if p.measurement = p.name(&endsMeasurement); p.measurement == "" {
		p.fail("expected a measurement")
	}
	for p.eat(',') {
		name := p.name(&endsKey)
		hasValue := p.eat('=')
		if value := p.name(&endsMeasurement); name == "" || !hasValue {
			p.fail("expected name=value for the tag " + input.Quote(name))
		} else if value != "" {
			p.tags = append(p.tags, pair{name, column.StringValue(value)})
		}
	}
	p.skipSpaces()
	for more := true; more; more = p.eat(',') {
		name := p.name(&endsKey)
		if name == "" || !p.eat('=') {
			p.fail("expected a field as name=value, found " + input.Quote(name))
			break
		}
		p.fields = append(p.fields, pair{name, p.value(name)})
	}
	end := len(text)
	if newline := strings.IndexByte(text[p.at:], '\n'); newline >= 0 {
		end = p.at + newline
	}
	p.timestamp = strings.Trim(text[p.at:end], " \t\r")
	return end
}

func (p *point) fail(fault string) {
	if p.fault == "" {
		p.fault = fault
	}
}

func (p *point) eat(c byte) bool {
	if p.at == len(p.text) || p.text[p.at] != c {
		return false
	}
	p.at++
	return true
}

func (p *point) skipSpaces() {
	for p.eat(' ') {
	}
}

var (
	endsMeasurement = [256]bool{',': true, ' ': true, '\n': true, '\r': true}
	endsKey         = [256]bool{',': true, ' ': true, '\n': true, '\r': true, '=': true}
	endsValue       = [256]bool{',': true, ' ': true, '\n': true, '\r': true, '\t': true, ']': true}
)

// name reads up to an unescaped character of ends. A backslash before anything
// but a comma, an equals sign or a space is itself.
func (p *point) name(ends *[256]bool) string {
	text, start, kept := p.text, p.at, len(p.scratch)
	i, from := start, start
	for ; i < len(text) && !ends[text[i]]; i++ {
		if text[i] == '\\' && i+1 < len(text) && strings.IndexByte(",= ", text[i+1]) >= 0 {
			p.scratch = append(p.scratch, text[from:i]...)
			i++
			from = i
		}
	}
	if p.at = i; from == start {
		return text[start:i]
	}
	p.scratch = append(p.scratch, text[from:i]...)
	return column.View(p.scratch[kept:])
}

func (p *point) value(name string) column.Value {
	if !p.eat('[') {
		return p.scalar(name)
	}
	array := []byte{'['}
	p.skipSpaces()
	for more := !strings.HasPrefix(p.text[p.at:], "]"); more; {
		if v := p.scalar(name); v.Kind() == column.String {
			quoted, _ := json.Marshal(v.Text()) // A string always encodes.
			array = append(array, quoted...)
		} else {
			array = v.AppendText(array)
		}
		p.skipSpaces()
		if more = p.eat(','); more {
			array = append(array, ',')
			p.skipSpaces()
		}
	}
	if !p.eat(']') {
		p.fail("the array in the field " + input.Quote(name) + " is not closed")
	}
	return column.JSONValue(column.View(append(array, ']')))
}

func (p *point) scalar(name string) column.Value {
	if p.eat('"') {
		return p.quoted(name)
	}
	start := p.at
	for p.at < len(p.text) && !endsValue[p.text[p.at]] {
		p.at++
	}
	word := p.text[start:p.at]
	v := bare(word)
	if v.IsNull() && p.fault == "" {
		p.fail("the field " + input.Quote(name) + " has the value " + input.Quote(word) + `; expected one such as 1.5, 3i, 3u, true or "text"`)
	}
	return v
}

func bare(word string) column.Value {
	switch word {
	case "":
		return column.Value{}
	case "t", "T", "true", "True", "TRUE":
		return column.BoolValue(true)
	case "f", "F", "false", "False", "FALSE":
		return column.BoolValue(false)
	}
	switch digits := word[:len(word)-1]; word[len(digits)] {
	case 'i':
		if i, err := strconv.ParseInt(digits, 10, 64); err == nil {
			return column.IntValue(i)
		}
	case 'u':
		if u, err := strconv.ParseUint(digits, 10, 64); err == nil {
			return column.UintValue(u)
		}
	default:
		if v := column.ParseNumber(word); !v.IsNull() {
			if word[0] == '-' { // -0 is read as an integer, which has no sign.
				return column.FloatValue(math.Copysign(v.Float(), -1))
			}
			return column.FloatValue(v.Float())
		}
	}
	return column.Value{}
}

// quoted reads a string or base64 bytes, from after the opening quote.
func (p *point) quoted(name string) column.Value {
	text, start, kept := p.text, p.at, len(p.scratch)
	i, from := start, start
	for ; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' && i+1 < len(text) && (text[i+1] == '"' || text[i+1] == '\\') {
			p.scratch = append(p.scratch, text[from:i]...)
			i++
			from = i
		}
	}
	value := text[from:i]
	if from > start {
		p.scratch = append(p.scratch, value...)
		value = column.View(p.scratch[kept:])
	}
	p.at = min(i+1, len(text))
	isBytes := p.eat('b')
	if p.cut = i == len(text); p.cut || p.at < len(text) && !endsValue[text[p.at]] {
		// The quote that was found belongs to a later point, so give its lines back.
		p.at = start
		p.fail("the string in the field " + input.Quote(name) + " has no closing quote, or an unescaped one")
		p.text = text[:start]
		return column.Value{}
	}
	if isBytes {
		decoded, err := base64.StdEncoding.DecodeString(value)
		if err != nil {
			p.fail("the bytes in the field " + input.Quote(name) + " are not base64")
		} else if utf8.Valid(decoded) { // Other bytes stay in base64, as stored text is UTF-8.
			value = column.View(decoded)
		}
	}
	return column.StringValue(value)
}
