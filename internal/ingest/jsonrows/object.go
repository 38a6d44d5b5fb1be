package jsonrows

import (
	"strings"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/query/column"
)

// object sets the members of the object at text[i] as fields. Like each parsing
// method, it returns the position after what it read, or failed.
func (r *Reader) object(text string, i int, parent *key, depth int) int {
	if depth > input.MaxDepth {
		return r.tooDeep(i)
	}
	i++
	for expected := &parent.first; ; {
		k := *expected
		if k != nil && (i+16 <= len(text) && len(k.lead) <= 16 && k.startsLike(text, i) || strings.HasPrefix(text[i:], k.lead)) {
			i += len(k.lead)
		} else {
			isFirst := expected == &parent.first
			if end := skipSpace(text, i); end < len(text) && text[end] == '}' {
				if isFirst && depth > 1 {
					r.set(parent, column.JSONValue("{}"))
				}
				return end + 1
			}
			if k, i = r.key(text, i, parent, isFirst); i == failed {
				return failed
			}
			*expected = k
		}
		expected = &k.next
		if r.nameBytes += len(k.name) + 1; r.nameBytes > r.checkAt && !r.mayWiden(i-1) {
			return failed
		}
		if i = skipSpace(text, i); i == len(text) {
			return r.fail(i, "a value")
		}

		switch c := text[i]; {
		case c == '"':
			var s string
			end := plainWords(text, i+1)
			if end < len(text) && text[end] == '"' {
				s, i = text[i+1:end], end+1
			} else if s, i = r.unescape(text, i+1, plainEnd(text, end)); i == failed {
				return failed
			}
			if r.out != nil {
				r.out.SetString(k.field, s)
			} else {
				r.visit(k.name, column.StringValue(s), s)
			}
		case c-'0' <= 9 || c == '-' && !strings.HasPrefix(text[i:], "-I"):
			v, end := number(text, i)
			if v.IsNull() {
				return r.fail(end, "a digit")
			}
			if r.out != nil {
				r.out.SetSpelled(k.field, v, text[i:end])
			} else {
				r.visit(k.name, v, text[i:end])
			}
			i = end
		default:
			if i = r.otherValue(text, i, k, depth); i == failed {
				return failed
			}
		}
	}
}

func (r *Reader) set(k *key, v column.Value) {
	if r.out != nil {
		r.out.Set(k.field, v)
	} else {
		r.visit(k.name, v, v.Text())
	}
}

// words are the values without quotes. The last three are not JSON, but Python
// writes them; they are kept as text so that they cannot spoil a sum.
var words = [...]struct {
	text  string
	value column.Value
}{
	{"true", column.BoolValue(true)}, {"false", column.BoolValue(false)}, {"null", column.Value{}},
	{"NaN", column.StringValue("NaN")}, {"Infinity", column.StringValue("Infinity")}, {"-Infinity", column.StringValue("-Infinity")},
}

const standardWords = 3

func (r *Reader) otherValue(text string, i int, k *key, depth int) int {
	switch text[i] {
	case '{':
		return r.object(text, i, k, depth+1)
	case '[':
		r.scratch = r.scratch[:0]
		if i = r.compact(text, i, depth+1); i != failed {
			r.set(k, column.JSONValue(column.View(r.scratch)))
		}
		return i
	}
	for w := range words {
		if word := &words[w]; strings.HasPrefix(text[i:], word.text) {
			r.set(k, word.value)
			return i + len(word.text)
		}
	}
	return r.fail(i, "a value")
}

// compact checks the value at text[i], and appends it to scratch without its white space.
func (r *Reader) compact(text string, i, depth int) int {
	if i == len(text) {
		return r.fail(i, "a value")
	}
	end := failed
	switch c := text[i]; {
	case c == '[' || c == '{':
		return r.compactMembers(text, i, depth)
	case c == '"':
		kept := len(r.scratch)
		if end = plainEnd(text, i+1); end < len(text) && text[end] == '"' {
			end++
		} else if end = r.appendUnescaped(text, end); end == failed {
			return failed
		}
		r.scratch = r.scratch[:kept]
	case c-'0' <= 9 || c == '-':
		var v column.Value
		if v, end = number(text, i); v.IsNull() {
			return r.fail(end, "a digit")
		}
	default:
		for w := range standardWords {
			if strings.HasPrefix(text[i:], words[w].text) {
				end = i + len(words[w].text)
			}
		}
		if end == failed {
			return r.fail(i, "a value")
		}
	}
	r.scratch = append(r.scratch, text[i:end]...)
	return end
}

func (r *Reader) compactMembers(text string, i, depth int) int {
	if depth > input.MaxDepth {
		return r.tooDeep(i)
	}
	closer, want := byte(']'), `"," or "]"`
	if text[i] == '{' {
		closer, want = '}', `"," or "}"`
	}
	r.scratch = append(r.scratch, text[i])
	i = skipSpace(text, i+1)
	for first := true; i == len(text) || text[i] != closer; first = false {
		if !first {
			if i = r.compactMark(text, i, ',', want); i == failed {
				return failed
			}
		}
		if closer == '}' {
			if i == len(text) || text[i] != '"' {
				return r.fail(i, "a key in double quotes")
			}
			if i = r.compact(text, i, depth); i == failed {
				return failed
			}
			if i = r.compactMark(text, skipSpace(text, i), ':', `":"`); i == failed {
				return failed
			}
		}
		if i = r.compact(text, i, depth+1); i == failed {
			return failed
		}
		i = skipSpace(text, i)
	}
	r.scratch = append(r.scratch, closer)
	return i + 1
}

func (r *Reader) compactMark(text string, i int, mark byte, want string) int {
	if i == len(text) || text[i] != mark {
		return r.fail(i, want)
	}
	r.scratch = append(r.scratch, mark)
	return skipSpace(text, i+1)
}

func skipSpace(text string, i int) int {
	for i < len(text) && text[i] <= ' ' && (text[i] == ' ' || text[i] == '\n' || text[i] == '\t' || text[i] == '\r') {
		i++
	}
	return i
}
