package lineproto

import (
	"errors"
	"strings"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/records"
)

// skipLarge refuses the point at the start of the window, if err is for its size, and passes it
// without holding it. It reports false if there is no telling where the point ends.
func skipLarge(in *input.Stream, err error, out *records.Writer) bool {
	if limit, ok := errors.AsType[*input.LimitError](err); !ok || limit.Limit != records.ErrRowSize.Limit {
		return false
	}
	s := scanner{comment: strings.HasPrefix(in.Window(), "#")}
	for {
		text := in.Window()
		end := s.find(text)
		if in.Take(end); end < len(text) || in.Complete() {
			break
		}
		if err := in.More(); err != nil {
			out.Fail(err)
			return false
		}
	}
	if s.multiline && (s.inString || s.misquoted) {
		return false // The lines that were passed may have been points.
	}
	if !s.comment {
		out.Refuse(records.TooLarge, 1, err.Error())
	}
	return true
}

// scanner follows a point's quoting from one piece of text to the next.
type scanner struct {
	comment, inFields, inArray, inString, escaped bool
	// multiline means that a string held a line end, and misquoted that one closed in the middle of a value.
	multiline, misquoted bool
	closed               bool // by the byte before
	previous             byte
}

// find returns the position of the line end that follows the point, or len(text).
func (s *scanner) find(text string) int {
	for i := range len(text) {
		c := text[i]
		s.misquoted = s.misquoted || s.closed && c != 'b' && !endsValue[c]
		s.closed = false
		switch {
		case c == '\n' && !s.inString:
			return i
		case c == '\n':
			s.multiline, s.escaped = true, false
		case s.escaped && (s.inString || c != '\\'), s.comment:
			s.escaped, c = false, 0
		case c == '\\':
			s.escaped = true
		case s.inString:
			s.inString, s.closed = c != '"', c == '"'
		case !s.inFields:
			s.inFields = c == ' '
		case c == '"':
			s.inString = s.previous == '=' || s.inArray
		case c == '[' || c == ']':
			s.inArray = c == '[' && s.previous == '='
		}
		s.previous = c
	}
	return len(text)
}
