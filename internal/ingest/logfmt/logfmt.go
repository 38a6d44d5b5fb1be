// Package logfmt reads lines of key=value pairs.
//
// A quoted value is always a string, and a key with no value is true. A line
// with more bare words than pairs is prose, and is kept as malformed.
package logfmt

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/rows"
	"github.com/weirdb/weir/internal/query/column"
)

const keysBetweenChecks = 4096

// Read is a rows.Parser.
func Read(in *input.Stream, out *rows.Writer) error {
	var p parser
	keys := keyCache{out: out}
	var short error // of memory
	set := func(key string, v column.Value, spelling string) {
		if short == nil {
			if out.SetSpelled(keys.field(key), v, spelling); keys.place%keysBetweenChecks == 0 {
				short = out.Afford(0)
			}
		}
	}
	for {
		line, err := in.NextLine()
		if line == "" {
			return err
		}
		keys.place = 0
		if fault := p.parse(line, set); short != nil {
			return short
		} else if fault != "" {
			err = out.Malformed(line, "invalid logfmt: "+fault)
		} else {
			err = out.End()
		}
		if err != nil {
			return err
		}
	}
}

// keyCache expects each line to have its keys where the line before had them.
type keyCache struct {
	out    *rows.Writer
	place  int
	fields [32]rows.Field
}

func (c *keyCache) field(name string) rows.Field {
	at := c.place % len(c.fields)
	c.place++
	if !c.fields[at].IsNamed(name) {
		c.fields[at] = c.out.Field(name)
	}
	return c.fields[at]
}

// Resembles reports whether a line parses, and starts with a pair.
func Resembles(line string) bool { return Fields(line, func(string, column.Value, string) {}) }

// Fields visits the pairs of a line, and reports whether it Resembles logfmt. If not, some may have been visited.
func Fields(line string, visit rows.Visitor) bool {
	line = strings.TrimLeft(line, " \t")
	key, _, found := strings.Cut(line, "=")
	if !found || strings.ContainsAny(key, " \t,;{[") {
		return false
	}
	return new(parser).parse(line, visit) == ""
}

type parser struct{ scratch []byte }

// parse visits the pairs of a line, and returns its fault or "".
func (p *parser) parse(line string, set rows.Visitor) string {
	pairs, bare := 0, 0
	for rest := strings.TrimLeft(line, " \t"); rest != ""; rest = strings.TrimLeft(rest, " \t") {
		end := 0
		for end < len(rest) && rest[end] > ' ' && rest[end] != '=' && rest[end] != '"' {
			end++
		}
		if end == 0 || end < len(rest) && rest[end] == '"' {
			return "expected a key, found " + input.Quote(rest)
		}
		key := rest[:end]
		rest = rest[end:]
		switch {
		case strings.HasPrefix(rest, `="`):
			var value string
			var closed bool
			if value, rest, closed = p.unquote(rest[2:]); !closed {
				return "the value of " + input.Quote(key) + " has no closing quote"
			}
			if wordEnd(rest) > 0 {
				return "expected a space after the value of " + input.Quote(key)
			}
			set(key, column.StringValue(value), value)
			pairs++
		case strings.HasPrefix(rest, "="):
			end = wordEnd(rest)
			word := rest[1:end]
			v := rows.Typed(word)
			if v.Kind().IsNumber() && rows.NamesVersion(key) {
				v = column.StringValue(word)
			}
			set(key, v, word)
			rest = rest[end:]
			pairs++
		default:
			set(key, column.BoolValue(true), "")
			bare++
		}
	}
	if bare > pairs {
		return "expected key=value pairs"
	}
	return ""
}

func wordEnd(text string) (end int) {
	for end < len(text) && text[end] != ' ' && text[end] != '\t' {
		end++
	}
	return end
}

// unquote reads up to a closing quote. An unknown escape, as in a Windows path, is kept as written.
func (p *parser) unquote(text string) (value, rest string, closed bool) {
	p.scratch = p.scratch[:0]
	for {
		i := 0
		for i < len(text) && text[i] != '"' && text[i] != '\\' {
			i++
		}
		switch {
		case i == len(text):
			return "", "", false
		case text[i] == '"' && len(p.scratch) == 0:
			return text[:i], text[i+1:], true
		case text[i] == '"':
			p.scratch = append(p.scratch, text[:i]...)
			return column.View(p.scratch), text[i+1:], true
		}
		char, _, tail, err := strconv.UnquoteChar(text[i:], '"')
		if err != nil {
			char, tail = '\\', text[i+1:]
		}
		p.scratch, text = utf8.AppendRune(append(p.scratch, text[:i]...), char), tail
	}
}
