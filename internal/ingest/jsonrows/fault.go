package jsonrows

import (
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/ingest/input"
)

// fault is why a row did not parse.
type fault struct {
	at    int
	want  string
	limit *input.LimitError
	short error // of memory
}

// failed is the position that a parsing method returns after recording a fault.
const failed = -1

func (r *Reader) fail(at int, want string) int {
	r.fault = fault{at: at, want: want}
	return failed
}

func (r *Reader) tooDeep(at int) int {
	r.fault = fault{at: at, limit: input.TooDeep()}
	return failed
}

func (f fault) describe(row string) string {
	if f.at >= len(row) {
		return "invalid JSON: the row is cut short"
	}
	found, _, _ := strings.Cut(row[f.at:], "\n")
	return "invalid JSON: expected " + f.want + " at byte " + strconv.Itoa(f.at+1) + ", found " + input.Quote(found)
}

func (r *Reader) brokenRow(in *input.Stream, text string, f frame) (done bool, err error) {
	const longestToken = len(`\ud83d\ude00`)
	if r.fault.short != nil {
		return false, r.fault.short
	}
	if r.fault.limit == nil && r.fault.at+longestToken >= len(text) && !in.Complete() {
		return false, nil
	}
	end, found := brokenExtent(text, f)
	switch {
	// A limit passed beyond the row's end comes of reading on from a line that was cut short.
	case r.fault.limit != nil && r.fault.at < end:
		in.Take(0)
		r.fault.limit.Line = in.Line()
		return false, r.fault.limit
	case end > input.MaxRowBytes:
		return false, in.RowTooLarge()
	case !found && !in.Complete():
		return false, nil
	}
	in.Take(end)
	return true, r.out.Malformed(text[:end], r.fault.describe(input.TrimLine(text[:end])))
}

// brokenExtent finds the end of a row that does not parse, from its brackets and
// indentation. It is not found if the row may go on past text.
func brokenExtent(text string, f frame) (end int, found bool) {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n':
			next := skipSpace(text, i)
			if next == len(text) {
				return i, depth <= 0
			}
			indent := next - 1 - strings.LastIndexByte(text[:next], '\n')
			inside := indent > f.indent || text[next] == '"' || text[next] == '}' || text[next] == ']' && indent == f.indent && !f.inArray
			// A row that shares its first line with a key is not indented around whole objects.
			if text[next] == '{' && !strings.Contains(text[:i], "\n") && strings.Contains(text[:i], `"`) {
				inside = false
			}
			if depth <= 0 || !inside || text[0] != '{' && text[0] != '[' {
				return i, true
			}
			i, quoted = next-1, false
		case c == '"':
			quoted = !quoted
		case quoted:
			if c == '\\' && i+1 < len(text) && text[i+1] != '\n' {
				i++
			}
		case f.inArray && depth <= 0 && i > 0 && (c == ',' || c == ']'):
			return i, true
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return len(text), false
}
