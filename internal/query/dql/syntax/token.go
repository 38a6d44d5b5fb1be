package syntax

import "strings"

type tokenKind uint8

const (
	tokEOF     tokenKind = iota
	tokInvalid           // where lexing failed; always the last token
	tokWord              // a bare name
	tokQuoted            // a backquoted name or identifier("...")
	tokString
	tokRegex
	tokInteger
	tokFloat
	tokDuration // anything else that starts with a digit; checked when used

	tokLParen
	tokRParen
	tokLBracket
	tokRBracket
	tokLBrace
	tokRBrace
	tokComma
	tokColon
	tokSemicolon
	tokDot

	tokEq
	tokNe
	tokLt
	tokLe
	tokGt
	tokGe
	tokMatch
	tokNotMatch
	tokPlus
	tokMinus
	tokStar
	tokSlash
	tokPercent
	tokCaret

	// Reserved words come last.
	tokAnd
	tokOr
	tokNot
	tokIn
	tokAs
	tokBy
	tokHaving
	tokOrder
	tokSOrder
	tokAsc
	tokDesc
	tokLimit
	tokOffset
	tokSLimit
	tokSOffset
	tokShift
	tokCase
	tokWhen
	tokThen
	tokElse
	tokEnd
	tokTrue
	tokFalse
	tokNil

	tokenKinds
)

type token struct {
	Span
	kind tokenKind
	text string // decoded for strings and quoted names, otherwise as written
}

// is reports whether the token is the given unreserved word, in any case.
func (t *token) is(word string) bool {
	return t.kind == tokWord && strings.EqualFold(t.text, word)
}

func (t *token) isName() bool { return t.kind == tokWord || t.kind == tokQuoted }

func (t *token) isReserved() bool {
	return t.kind >= tokAnd && t.text != "&&" && t.text != "||"
}

var reservedWords = map[string]tokenKind{
	"AND": tokAnd, "OR": tokOr, "NOT": tokNot, "IN": tokIn, "AS": tokAs,
	"BY": tokBy, "HAVING": tokHaving, "ORDER": tokOrder, "SORDER": tokSOrder,
	"ASC": tokAsc, "DESC": tokDesc, "LIMIT": tokLimit, "OFFSET": tokOffset,
	"SLIMIT": tokSLimit, "SOFFSET": tokSOffset, "SHIFT": tokShift,
	"CASE": tokCase, "WHEN": tokWhen, "THEN": tokThen, "ELSE": tokElse, "END": tokEnd,
	"TRUE": tokTrue, "FALSE": tokFalse, "NIL": tokNil, "NULL": tokNil,
}

// wordKind returns the kind of a reserved word, or else tokWord.
func wordKind(word string) tokenKind {
	var upper [len("SOFFSET")]byte
	if len(word) > len(upper) {
		return tokWord
	}
	for i := range len(word) {
		upper[i] = word[i]
		if 'a' <= word[i] && word[i] <= 'z' {
			upper[i] -= 'a' - 'A'
		}
	}
	if kind, ok := reservedWords[string(upper[:len(word)])]; ok {
		return kind
	}
	return tokWord
}

var singleCharacterTokens = [256]tokenKind{
	'(': tokLParen, ')': tokRParen, '[': tokLBracket, ']': tokRBracket,
	'{': tokLBrace, '}': tokRBrace, ',': tokComma, ':': tokColon, ';': tokSemicolon,
	'=': tokEq, '<': tokLt, '>': tokGt, '+': tokPlus, '-': tokMinus,
	'*': tokStar, '/': tokSlash, '%': tokPercent, '^': tokCaret,
}

var operators = [tokenKinds]Op{
	tokEq: OpEq, tokNe: OpNe, tokLt: OpLt, tokLe: OpLe, tokGt: OpGt, tokGe: OpGe,
	tokMatch: OpMatch, tokNotMatch: OpNotMatch, tokIn: OpIn,
	tokPlus: OpAdd, tokMinus: OpSub, tokStar: OpMul, tokSlash: OpDiv, tokPercent: OpMod,
	tokAnd: OpAnd, tokOr: OpOr,
}

// precedence orders the forms of expression from loosest to tightest.
type precedence uint8

const (
	precOr precedence = iota + 1
	precAnd
	precNot
	precCompare
	precSum
	precProduct
	precUnary // also ^, which binds its right operand as a sign does
	precShift
	precPrimary
)

// precedence returns how tightly an infix operator binds, or 0 for no operator.
func (op Op) precedence() precedence {
	switch op {
	case "":
		return 0
	case OpOr:
		return precOr
	case OpAnd:
		return precAnd
	case OpAdd, OpSub:
		return precSum
	case OpMul, OpDiv, OpMod:
		return precProduct
	case OpPow:
		return precUnary
	}
	return precCompare
}
