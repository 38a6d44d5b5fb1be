package sql

import (
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/query/sql/types"
)

// Fragment prepares a piece of a statement to be joined to others. It puts the nth of some texts in
// place of each $n, drops the comments, and refuses a piece that would reach beyond itself.
func Fragment(text string, values []string) (string, error) {
	refuse := func(format string, args ...any) (string, error) {
		cause := types.Errorf(types.SyntaxError, format, args...)
		cause.Message = "in " + strconv.Quote(text) + ": " + cause.Message
		return "", cause
	}
	// Whatever does not end swallows the mark.
	const mark = "\n."
	l := lexer{text: text + mark}
	var out strings.Builder
	depth, highest, end := 0, 0, int32(0)
	for t := l.next(); int(t.start) < len(text); t = l.next() {
		spelt := l.textOf(t)
		switch {
		case int(t.end) > len(text):
			return refuse("a quote or a comment does not end")
		case t.kind == paramToken:
			n, _ := strconv.Atoi(spelt[1:])
			if n < 1 || n > len(values) {
				return refuse("there is no argument for %s", spelt)
			}
			spelt, highest = "("+values[n-1]+")", max(highest, n)
		case spelt == "(":
			depth++
		case spelt == ")":
			depth--
		}
		if depth < 0 || spelt == ";" {
			return refuse("unexpected %s", spelt)
		} else if t.start > end && end > 0 {
			out.WriteByte(' ')
		}
		out.WriteString(spelt)
		end = t.end
	}
	switch {
	case depth > 0:
		return refuse("a parenthesis is not closed")
	case end == 0:
		return refuse("it is empty")
	case highest < len(values):
		return refuse("$%d is given but not used", len(values))
	}
	return out.String(), nil
}
