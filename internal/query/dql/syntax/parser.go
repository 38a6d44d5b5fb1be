package syntax

import (
	"fmt"
	"unicode/utf8"
)

const (
	// MaxTextBytes is the size of the longest text that is parsed.
	MaxTextBytes = 1 << 20
	// MaxDepth limits the nesting of parentheses, lists, calls, subqueries,
	// CASE, prefix operators and powers, and the length of an outer chain.
	MaxDepth = 64
	// MaxArithmeticDepth limits the operators + - * / % on any path from a
	// tree's root to a leaf. Such chains look flat but build a deep tree.
	MaxArithmeticDepth = 1000
)

// Parse parses one statement. Any error is an *Error.
func Parse(text string) (Statement, error) {
	return parse(text, (*parser).statement)
}

// ParseConditions parses a where list without its braces. Blank text gives no
// conditions. Any error is an *Error.
func ParseConditions(text string) ([]Expr, error) {
	return parse(text, func(p *parser) []Expr {
		if p.at(tokEOF) {
			return nil
		}
		if p.at(tokLBrace) {
			p.unexpected("a condition", "leave out the braces here")
		}
		conditions := commaSeparated(p, (*parser).expr)
		if !p.at(tokEOF) {
			p.unexpected(`"," or the end of the conditions`, "")
		}
		return conditions
	})
}

// parser stops at the first mistake by panicking with an *Error, which keeps
// each method as short as the grammar rule it reads.
type parser struct {
	text     string
	tokens   []token
	lexError *Error
	index    int // of the next token
	depth    int
	// arithmeticDepth is the greatest among the operands read since the
	// innermost arithmetic chain began.
	arithmeticDepth int
}

func parse[T any](text string, rule func(*parser) T) (result T, err error) {
	if invalid := checkText(text); invalid != nil {
		return result, invalid
	}
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case *Error:
			err = failure
		default:
			panic(failure)
		}
	}()
	p := &parser{text: text}
	p.tokens, p.lexError = lex(text)
	return rule(p), nil
}

func checkText(text string) *Error {
	if len(text) > MaxTextBytes {
		return NewError(text, Span{},
			fmt.Sprintf("the query is %d bytes long, over the size limit of %d MiB", len(text), MaxTextBytes>>20),
			"split it into smaller queries")
	}
	if utf8.ValidString(text) {
		return nil
	}
	for offset := 0; ; {
		r, size := utf8.DecodeRuneInString(text[offset:])
		if r == utf8.RuneError && size == 1 {
			return NewError(text, Span{offset, offset + 1}, "the query is not valid UTF-8",
				"save it as UTF-8, or write raw bytes as b64'...'")
		}
		offset += size
	}
}

func (p *parser) peek() *token { return &p.tokens[p.index] }

// peekAt looks ahead, or behind, without passing either end.
func (p *parser) peekAt(distance int) *token {
	return &p.tokens[max(0, min(p.index+distance, len(p.tokens)-1))]
}

func (p *parser) at(kind tokenKind) bool { return p.peek().kind == kind }

// next consumes a token that the caller has already looked at.
func (p *parser) next() *token {
	p.index++
	return &p.tokens[p.index-1]
}

func (p *parser) accept(kind tokenKind) bool {
	if !p.at(kind) {
		return false
	}
	p.index++
	return true
}

func (p *parser) expect(kind tokenKind, expected string) *token {
	if !p.at(kind) {
		p.unexpected(expected, "")
	}
	return p.next()
}

// since returns the span from start to the end of the last consumed token.
func (p *parser) since(start int) Span { return Span{start, p.peekAt(-1).End} }

func (p *parser) fail(at Span, message, hint string) {
	panic(NewError(p.text, at, message, hint))
}

func (p *parser) descend() {
	if p.depth++; p.depth > MaxDepth {
		p.fail(p.peek().Span, fmt.Sprintf("the query is nested beyond the depth limit of %d levels", MaxDepth),
			"remove needless parentheses, or split the query")
	}
}

func (p *parser) ascend() { p.depth-- }

func commaSeparated[T any](p *parser, element func(*parser) T) []T {
	elements := []T{element(p)}
	for p.accept(tokComma) {
		elements = append(elements, element(p))
	}
	return elements
}

// bracketed reads a list, which may be empty, from the opening bracket that
// the parser is at to the matching closer.
func bracketed[T any](p *parser, element func(*parser) T) []T {
	closer, expected := tokRParen, `"," or ")"`
	switch p.next().kind {
	case tokLBracket:
		closer, expected = tokRBracket, `"," or "]"`
	case tokLBrace:
		closer, expected = tokRBrace, `"," or "}"`
	}
	if p.accept(closer) {
		return nil
	}
	elements := commaSeparated(p, element)
	p.expect(closer, expected)
	return elements
}

// name consumes a token that the caller knows to spell a name.
func (p *parser) name() *Name {
	t := p.next()
	return &Name{t.Span, t.text, t.kind != tokWord}
}
