package builtin

import (
	"strings"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// likePattern is the pieces between the percent signs. In a piece, anyCharacter stands for an underscore.
type likePattern []string

// anyCharacter is a byte that UTF-8 never has.
const anyCharacter = "\xff"

func compileLike(pattern string) (likePattern, error) {
	var pieces likePattern
	var piece []byte
	for at := 0; at < len(pattern); at++ {
		switch c := pattern[at]; c {
		case '%':
			pieces, piece = append(pieces, string(piece)), piece[:0]
		case '_':
			piece = append(piece, anyCharacter...)
		case '\\':
			if at++; at == len(pattern) {
				return nil, types.Errorf(types.InvalidEscapeSequence, "LIKE pattern must not end with escape character")
			}
			piece = append(piece, pattern[at])
		default:
			piece = append(piece, c)
		}
	}
	return append(pieces, string(piece)), nil
}

// cutPiece takes a piece from the start of s.
func cutPiece(s, piece string) (rest string, ok bool) {
	for {
		plain, more, wild := strings.Cut(piece, anyCharacter)
		if s, ok = strings.CutPrefix(s, plain); !ok || !wild || s == "" {
			return s, ok && !wild
		}
		_, size := utf8.DecodeRuneInString(s)
		s, piece = s[size:], more
	}
}

// findPiece returns what follows the first place where a piece fits, which is never worse than a later one.
func findPiece(s, piece string) (rest string, ok bool) {
	plain, _, _ := strings.Cut(piece, anyCharacter)
	for {
		at := strings.Index(s, plain)
		if at < 0 {
			return "", false
		} else if rest, ok = cutPiece(s[at:], piece); ok || at == len(s) {
			return rest, ok
		}
		_, size := utf8.DecodeRuneInString(s[at:])
		s = s[at+size:]
	}
}

func (p likePattern) matches(s string) bool {
	s, ok := cutPiece(s, p[0])
	if len(p) == 1 || !ok {
		return ok && s == ""
	}
	for _, piece := range p[1 : len(p)-1] {
		if s, ok = findPiece(s, piece); !ok {
			return false
		}
	}
	last, start := p[len(p)-1], len(s)
	for range utf8.RuneCountInString(last) {
		_, size := utf8.DecodeLastRuneInString(s[:start])
		start -= size
	}
	_, ok = cutPiece(s[start:], last)
	return ok
}

var badEscape = fail(types.InvalidEscapeSequence, "invalid escape string: it must be empty or one character")

// likeEscape rewrites a pattern so that its escape is the backslash.
func likeEscape(a []value, s *scratch) value {
	escape := a[1].Text()
	if utf8.RuneCountInString(escape) > 1 {
		return badEscape
	}
	built, escaped := s.Text[:0], false
	for _, r := range a[0].Text() {
		if !escaped && string(r) == escape {
			built, escaped = append(built, '\\'), true
			continue
		} else if r == '\\' && !escaped {
			built = append(built, '\\')
		}
		built, escaped = utf8.AppendRune(built, r), false
	}
	return kept(s, built)
}

// similarToRegexp translates a pattern of SIMILAR TO. Escaped double quotes mark a part to capture.
func similarToRegexp(a []value, s *scratch) value {
	escape := a[1].Text()
	if utf8.RuneCountInString(escape) > 1 {
		return badEscape
	}
	marks := []string{"){1,1}?(", "){1,1}(?:"}
	built, escaped, inClass := append(s.Text[:0], "^(?:"...), false, false
	for _, r := range a[0].Text() {
		piece := string(r)
		switch wasEscaped := escaped; {
		case wasEscaped && r == '"' && !inClass:
			if len(marks) == 0 {
				return fail(types.InvalidUseOfEscapeCharacter, "SQL regular expression may not contain more than two escape-double-quote separators")
			}
			piece, marks, escaped = marks[0], marks[1:], false
		case wasEscaped:
			piece, escaped = `\`+piece, false
		case piece == escape:
			piece, escaped = "", true
		case r == '\\', !inClass && strings.ContainsRune(".^$", r):
			piece = `\` + piece
		case inClass || r == '[':
			inClass = r != ']'
		case r == '%':
			piece = ".*"
		case r == '_':
			piece = "."
		case r == '(':
			piece = "(?:"
		}
		built = append(built, piece...)
	}
	return kept(s, append(built, ")$"...))
}

func init() {
	like := preparedSurely(func(a []value) (likePattern, error) { return compileLike(a[1].Text()) },
		func(p likePattern, a []value, _ *scratch) value { return boolean(p.matches(a[0].Text())) }, 1)
	ilike := preparedSurely(func(a []value) (likePattern, error) { return compileLike(string(appendLower(nil, a[1].Text()))) },
		func(p likePattern, a []value, s *scratch) value {
			s.Text = appendLower(s.Text[:0], a[0].Text())
			return boolean(p.matches(column.View(s.Text)))
		}, 1)
	// The padding of a char(n) counts.
	for _, t := range []types.Type{types.Text, types.Bpchar} {
		define(of(t, "~~(T,text) bool"), like)
		define(of(t, "~~*(T,text) bool"), ilike)
		lower(of(t, "!~~(T,text) bool"), negated(as("~~")))
		lower(of(t, "!~~*(T,text) bool"), negated(as("~~*")))
	}
	define("like_escape(text,text) text", row(likeEscape).failing())
	define(`similar_to_escape(text,text=\) text`, row(similarToRegexp).failing())
}
