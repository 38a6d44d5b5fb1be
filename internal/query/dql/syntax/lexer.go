package syntax

import (
	"encoding/base64"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	byteOrderMark   = '\uFEFF'
	zeroWidthJoiner = '\u200D'
)

type lexer struct {
	text   string
	offset int
	tokens []token
	err    *Error
}

// lex splits text into tokens ending in tokEOF or, with an error, tokInvalid.
// The parser reports that error only on reaching it, so the earliest mistake
// in the text is the one described.
func lex(text string) ([]token, *Error) {
	l := lexer{text: text, tokens: make([]token, 0, min(len(text)/3+4, 1024))}
	for l.offset < len(text) && l.err == nil {
		l.scan()
	}
	if l.err == nil {
		l.emit(tokEOF, l.offset)
	}
	return l.tokens, l.err
}

func (l *lexer) emit(kind tokenKind, end int) {
	l.emitDecoded(kind, end, l.text[l.offset:end])
}

func (l *lexer) emitDecoded(kind tokenKind, end int, text string) {
	l.tokens = append(l.tokens, token{Span{l.offset, end}, kind, text})
	l.offset = end
}

func (l *lexer) fail(end int, message, hint string) {
	l.err = NewError(l.text, Span{l.offset, end}, message, hint)
	l.emit(tokInvalid, end)
}

func (l *lexer) byteAt(offset int) byte {
	if offset < len(l.text) {
		return l.text[offset]
	}
	return 0
}

func (l *lexer) scan() {
	r, size := utf8.DecodeRuneInString(l.text[l.offset:])
	switch c := l.text[l.offset]; {
	case unicode.IsSpace(r) || r == byteOrderMark:
		l.offset += size
	case c == '#':
		l.comment()
	case c == '.' && len(l.tokens) > 0 && l.tokens[len(l.tokens)-1].kind == tokRParen:
		l.emit(tokDot, l.offset+1) // anywhere else a dot is part of a name or number
	case isDigit(c) || c == '.' && isDigit(l.byteAt(l.offset+1)):
		l.number()
	case isNameRune(r):
		l.word()
	case c == '`':
		l.quoted(tokQuoted, l.offset)
	case c == '\'' || c == '"':
		l.quoted(tokString, l.offset)
	case !l.punctuation():
		l.fail(l.offset+size, fmt.Sprintf("unexpected character %q", string(r)), characterHint(r))
	}
}

// comment skips to the end of the line. One that opens with exactly #{name} is
// a dashboard variable, and skipping it would silently drop part of the query.
func (l *lexer) comment() {
	if l.byteAt(l.offset+1) == '{' {
		if end := nameEnd(l.text, l.offset+2); end > l.offset+2 && l.byteAt(end) == '}' {
			l.fail(end+1, "the dashboard variable "+abbreviate(l.text[l.offset:end+1])+" was not substituted",
				`replace it with its value, or put a space after "#" for a comment`)
			return
		}
	}
	if length := strings.IndexAny(l.text[l.offset:], "\r\n"); length >= 0 {
		l.offset += length
	} else {
		l.offset = len(l.text)
	}
}

func (l *lexer) number() {
	kind, end := tokInteger, digitsEnd(l.text, l.offset)
	if l.byteAt(end) == '.' {
		kind, end = tokFloat, digitsEnd(l.text, end+1)
	}
	if c := l.byteAt(end); c == 'e' || c == 'E' {
		exponent := end + 1
		if sign := l.byteAt(exponent); sign == '+' || sign == '-' {
			exponent++
		}
		if isDigit(l.byteAt(exponent)) {
			kind, end = tokFloat, digitsEnd(l.text, exponent)
		}
	}
	if suffixEnd := nameEnd(l.text, end); suffixEnd > end {
		kind, end = tokDuration, suffixEnd
	}
	l.emit(kind, end)
}

func (l *lexer) word() {
	end := nameEnd(l.text, l.offset)
	word := l.text[l.offset:end]
	next := l.byteAt(end)
	prefixesQuote := next == '\'' || next == '"' || next == '`'
	switch {
	case prefixesQuote && strings.EqualFold(word, "re"):
		l.quoted(tokRegex, end)
	case prefixesQuote && strings.EqualFold(word, "b64"):
		l.base64String(end)
	default:
		l.emit(wordKind(word), end)
	}
}

func (l *lexer) quoted(kind tokenKind, opener int) {
	if value, end, ok := l.readQuoted(opener); ok {
		l.emitDecoded(kind, end, value)
	}
}

func (l *lexer) base64String(opener int) {
	encoded, end, ok := l.readQuoted(opener)
	if !ok {
		return
	}
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil {
		l.fail(end, "this b64 string is not valid base64", "use only A-Z, a-z, 0-9, + and /, padded with =")
		return
	}
	l.emitDecoded(tokString, end, string(decoded))
}

func (l *lexer) readQuoted(opener int) (value string, end int, ok bool) {
	quote := l.text[opener]
	for i := opener + 1; i < len(l.text); i++ {
		switch c := l.text[i]; {
		case c == '`' && quote == '`':
			return l.text[opener+1 : i], i + 1, true
		case c == quote:
			return unescape(l.text[opener+1 : i]), i + 1, true
		case c == '\\' && quote != '`':
			i++
		}
	}
	message, hint := "this string is never closed", "end it with "+string(quote)
	if quote == '`' {
		message = "this backquote is never closed"
	} else if strings.ContainsFunc(l.text[opener:], isTypographicQuote) {
		hint += ", as a typographic quote does not count"
	}
	l.offset = opener
	l.fail(opener+1, message, hint)
	return "", 0, false
}

// punctuation reads an operator or delimiter and reports whether there was one.
func (l *lexer) punctuation() bool {
	end := min(l.offset+2, len(l.text))
	switch pair := l.text[l.offset:end]; pair {
	case "!=":
		l.emit(tokNe, end)
	case "<=":
		l.emit(tokLe, end)
	case ">=":
		l.emit(tokGe, end)
	case "=~":
		l.emit(tokMatch, end)
	case "!~":
		l.emit(tokNotMatch, end)
	case "&&":
		l.emit(tokAnd, end)
	case "||":
		l.emit(tokOr, end)
	case "==", "<>", "=>", "=<", "~=":
		l.fail(end, fmt.Sprintf("%q is not an operator", pair), didYouMean(misspeltOperators[pair]))
	default:
		kind := singleCharacterTokens[pair[0]]
		if kind == tokEOF {
			return false
		}
		l.emit(kind, l.offset+1)
		if kind == tokRParen {
			l.joinIdentifier()
		}
	}
	return true
}

// joinIdentifier turns a trailing identifier("...") into one quoted name, so
// that it works wherever a name does.
func (l *lexer) joinIdentifier() {
	first := len(l.tokens) - 4
	if first < 0 {
		return
	}
	if t := l.tokens[first:]; t[2].kind == tokString && t[1].kind == tokLParen && t[0].is("identifier") {
		l.tokens = append(l.tokens[:first], token{Span{t[0].Start, t[3].End}, tokQuoted, t[2].text})
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isTypographicQuote(r rune) bool { return '\u2018' <= r && r <= '\u201F' }

func isNameRune(r rune) bool {
	if r < utf8.RuneSelf {
		return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || isDigit(byte(r)) || r == '_' || r == '.' || r == '@'
	}
	// Emoji are symbols, composed with modifiers, marks and joiners.
	return r == zeroWidthJoiner || unicode.In(r, unicode.L, unicode.M, unicode.N, unicode.So, unicode.Sk)
}

func nameEnd(text string, offset int) int {
	for i, r := range text[offset:] {
		if !isNameRune(r) {
			return offset + i
		}
	}
	return len(text)
}

func digitsEnd(text string, offset int) int {
	for offset < len(text) && isDigit(text[offset]) {
		offset++
	}
	return offset
}
