package sql

import "strings"

// The lexer serves what must be known before the parser runs, or without its cost: where statements end, how
// deep they nest, and the rows of a plain INSERT. It finds no errors; the parser does.

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	numberToken
	stringToken // in plain single quotes
	quotedToken // any other string, or a quoted name
	paramToken
	symbolToken // one byte
)

type token struct {
	kind       tokenKind
	start, end int32
}

type lexer struct {
	text string
	at   int
}

func (l *lexer) textOf(t token) string { return l.text[t.start:t.end] }

func (l *lexer) is(t token, spelling string) bool {
	return int(t.end-t.start) == len(spelling) && strings.EqualFold(l.textOf(t), spelling)
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func startsWord(c byte) bool { return c|0x20-'a' < 26 || c == '_' || c >= 0x80 }

func (l *lexer) peek(ahead int) byte {
	if l.at+ahead < len(l.text) {
		return l.text[l.at+ahead]
	}
	return 0
}

func (l *lexer) skipWhile(test func(byte) bool) {
	for l.at < len(l.text) && test(l.text[l.at]) {
		l.at++
	}
}

func (l *lexer) next() token {
	l.skipSpace()
	start, kind := l.at, symbolToken
	switch c := l.peek(0); {
	case l.at == len(l.text):
		kind = endToken
	case c == '\'':
		kind = l.quoted(stringToken)
	case c == '"':
		kind = l.quoted(quotedToken)
	case isDigit(c) || c == '.' && isDigit(l.peek(1)):
		kind = l.number()
	case c|0x20 == 'e' && l.peek(1) == '\'':
		l.skipEscaped()
		kind = quotedToken
	case startsWord(c):
		l.skipWhile(func(c byte) bool { return startsWord(c) || isDigit(c) || c == '$' })
		kind = wordToken
	case c == '/' && l.peek(1) == '*':
		l.at, kind = len(l.text), quotedToken
	case c == '$':
		kind = l.dollar()
	default:
		l.at++
	}
	return token{kind, int32(start), int32(l.at)}
}

func (l *lexer) skipSpace() {
	for {
		switch c := l.peek(0); {
		case c == ' ' || c >= '\t' && c <= '\r':
			l.at++
		case c == '-' && l.peek(1) == '-':
			l.skipWhile(func(c byte) bool { return c != '\n' && c != '\r' })
		case c != '/' || l.peek(1) != '*' || !l.skipComment():
			return
		}
	}
}

// skipComment leaves a comment that does not end for the parser to report.
func (l *lexer) skipComment() bool {
	for depth, at := 0, l.at; at+1 < len(l.text); {
		switch l.text[at : at+2] {
		case "/*":
			depth, at = depth+1, at+2
		case "*/":
			if depth, at = depth-1, at+2; depth == 0 {
				l.at = at
				return true
			}
		default:
			at++
		}
	}
	return false
}

func (l *lexer) quoted(kind tokenKind) tokenKind {
	for quote := l.peek(0); l.peek(0) == quote; {
		length := strings.IndexByte(l.text[l.at+1:], quote)
		if length < 0 {
			l.at = len(l.text)
			return quotedToken
		}
		l.at += length + 2
	}
	return kind
}

// skipEscaped passes a string with backslashes, and those that continue it on later lines.
func (l *lexer) skipEscaped() {
	for l.at += 2; l.at < len(l.text); l.at++ {
		if c := l.peek(0); c == '\\' {
			l.at++
		} else if c == '\'' {
			after := lexer{l.text, l.at + 1}
			if after.skipSpace(); after.peek(0) != '\'' {
				l.at++
				return
			}
			l.at = after.at
		}
	}
	l.at = len(l.text)
}

func (l *lexer) number() tokenKind {
	if l.skipWhile(isDigit); l.peek(0) == '.' {
		l.at++
		l.skipWhile(isDigit)
	}
	if sign := l.peek(1) == '+' || l.peek(1) == '-'; l.peek(0)|0x20 == 'e' && (isDigit(l.peek(1)) || sign && isDigit(l.peek(2))) {
		l.at += 2
		l.skipWhile(isDigit)
	}
	return numberToken
}

func (l *lexer) dollar() tokenKind {
	start := l.at
	if l.at++; isDigit(l.peek(0)) {
		l.skipWhile(isDigit)
		return paramToken
	}
	if l.skipWhile(func(c byte) bool { return startsWord(c) || isDigit(c) }); l.peek(0) != '$' {
		l.at = start + 1
		return symbolToken
	}
	l.at++
	if length := strings.Index(l.text[l.at:], l.text[start:l.at]); length >= 0 {
		l.at += length + l.at - start
	} else {
		l.at = len(l.text)
	}
	return quotedToken
}

// seek returns the first token outside parentheses that passes a test, or one that closes a parenthesis opened earlier, or the end.
func (l *lexer) seek(test func(token) bool) token {
	for depth := 0; ; {
		t := l.next()
		if t.kind == endToken || depth == 0 && (test(t) || l.is(t, ")")) {
			return t
		} else if l.is(t, "(") || l.is(t, "[") {
			depth++
		} else if l.is(t, ")") || l.is(t, "]") {
			depth--
		}
	}
}

// seekWord is seek for a keyword.
func (l *lexer) seekWord(word string) token {
	return l.seek(func(t token) bool { return l.is(t, word) })
}
