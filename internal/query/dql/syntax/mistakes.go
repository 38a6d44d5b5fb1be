package syntax

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/weirdb/weir/internal/spelling"
)

// This file recognises common mistakes and words their errors. Its checks only
// ever reject text; what is accepted is decided by the grammar rules.

const (
	exampleQuery    = "L::nginx:(count(*)) { status = 500 } [1h] BY host"
	clauseOrderHint = "the order is source:(select) {where} [time] SHIFT, BY, HAVING, then ORDER BY and the limits"
)

var misspeltOperators = map[string]string{"==": "=", "<>": "!=", "=>": ">=", "=<": "<=", "~=": "=~"}

var clauseNames = [tokenKinds]string{
	tokLBrace: "the {where} clause", tokLBracket: "the [time] clause",
	tokShift: "SHIFT", tokBy: "BY", tokHaving: "HAVING", tokOrder: "ORDER BY", tokSOrder: "SORDER BY",
	tokLimit: "LIMIT", tokOffset: "OFFSET", tokSLimit: "SLIMIT", tokSOffset: "SOFFSET",
}

// followingKeywords are those that can follow a complete name or value, most
// common first because Suggest breaks ties by order.
var followingKeywords = []string{
	"AND", "OR", "BY", "AS", "IN", "NOT", "LIMIT", "ORDER", "DESC", "ASC", "HAVING", "OFFSET",
	"SLIMIT", "SORDER", "SOFFSET", "SHIFT", "WHEN", "THEN", "ELSE", "END",
}

type advice struct{ message, hint string }

// foreignWords come from SQL or from parts of DQL that Weir leaves out.
var foreignWords = map[string]advice{
	"group":       {"DQL has no GROUP BY", "write BY alone, as in BY host"},
	"where":       {"DQL has no WHERE", "put conditions in braces, as in { status = 500 }"},
	"from":        {"DQL has no FROM", "the source comes first, as in " + exampleQuery},
	"between":     {"DQL has no BETWEEN", "write two comparisons, as in x >= 1 AND x <= 5"},
	"like":        {"DQL has no LIKE", "use wildcard(f, 'a*'), match(f, 'text') or f =~ 'pattern'"},
	"ilike":       {"DQL has no ILIKE", "use search(f, 'words') or f =~ '(?i)pattern'"},
	"contains":    {"DQL has no CONTAINS", "use match(f, 'text')"},
	"is":          {"DQL has no IS NULL or IS NOT NULL", "write f = nil or f != nil"},
	"filter":      {"FILTER ... WITH is not supported", "filter with a subquery, as in { host IN (O::HOST:(name)) }"},
	"link":        {"LINK ... WITH is not supported", "join subqueries as sources, as in M::(M::a:(x)), (M::b:(y)):(x / y)"},
	"tz":          {"tz() is not supported", "set the time zone in the request's tz field"},
	"with_labels": {"with_labels() is not supported", "filter on the label fields, as in { labels IN ['a'] }"},
}

// unexpected fails at the next token. It prefers to name a known mistake, and
// otherwise says what was expected, with the caller's hint if there is one.
func (p *parser) unexpected(expected, hint string) {
	t := p.peek()
	p.rejectSQLStatement()
	if t.kind == tokInvalid {
		panic(p.lexError)
	}
	p.rejectForeignSyntax()
	p.rejectUnclosedBracket()
	if hint == "" {
		hint = p.guessHint()
	}
	found := "the end of the query"
	if t.kind != tokEOF {
		found = quoteForMessage(p.text[t.Start:t.End])
	}
	p.fail(t.Span, "expected "+expected+", found "+found, hint)
}

func (p *parser) guessHint() string {
	t, previous := p.peek(), p.peekAt(-1)
	switch {
	case p.index == 0:
	case previous.kind == tokComma && isCloser(t.kind):
		return "remove the comma before it"
	case t.kind == tokColon && p.peekAt(1).kind == tokColon:
		return `if "::" starts a subquery, put that subquery, and any query before it, in parentheses`
	case previous.is("distinct") && t.isName():
		return "write distinct(x) or count_distinct(x)"
	case t.kind == tokWord:
		if keyword := spelling.Suggest(t.text, followingKeywords); keyword != "" {
			return didYouMean(keyword)
		}
		if p.peekAt(1).kind == tokLParen && previous.isName() {
			return `separate items with commas, and write a select list as source:(...)`
		}
		return "a comma, AND or AS may be missing; text with spaces needs quotes"
	}
	return ""
}

// reservedHint explains how to use the next token as a name, if it is reserved.
func (p *parser) reservedHint() string {
	t := p.peek()
	if !t.isReserved() {
		return ""
	}
	return fmt.Sprintf("%s is a reserved word, so as a name write %s", strings.ToUpper(t.text), quoteName(t.text))
}

func (p *parser) rejectSQLStatement() {
	first := &p.tokens[0]
	if len(p.tokens) < 3 || p.tokens[1].kind == tokColon || operators[p.tokens[1].kind].precedence() == precCompare {
		return
	}
	if first.is("select") {
		p.fail(first.Span, "DQL has no SELECT ... FROM", "the source comes first, as in "+exampleQuery)
	}
	if first.is("show") && p.tokens[1].kind == tokWord {
		p.fail(first.Span, "DQL has no SHOW statement", "call a show function, such as show_measurement()")
	}
}

func (p *parser) rejectForeignSyntax() {
	t := p.peek()
	if t.kind == tokNot {
		t = p.peekAt(1)
	}
	if a, ok := foreignWords[strings.ToLower(t.text)]; ok && t.kind == tokWord {
		p.fail(t.Span, a.message, a.hint)
	}
	// With no source before it, as in "M:: WHERE x", the word was taken for one.
	if previous := p.peekAt(-1); previous.is("where") || previous.is("from") && t.isName() {
		a := foreignWords[strings.ToLower(previous.text)]
		p.fail(previous.Span, a.message, a.hint)
	}
	p.rejectIndexing()
}

func (p *parser) rejectIndexing() {
	index := p.peekAt(1).kind
	if p.at(tokLBracket) && p.peekAt(-1).End == p.peek().Start &&
		(index == tokInteger || index == tokString) && p.peekAt(2).kind == tokRBracket {
		p.fail(Span{p.peek().Start, p.peekAt(2).End}, "DQL has no indexing",
			"f = v tests every element of an array, and f@key reads a JSON key")
	}
}

// rejectReservedFunction refuses calls that are syntax rather than functions.
func (p *parser) rejectReservedFunction() {
	switch t := p.peek(); {
	case t.is("identifier"): // the lexer has already joined the well-formed ones
		if p.peekAt(2).kind == tokInvalid {
			panic(p.lexError)
		}
		p.fail(t.Span, "identifier takes exactly one string", `write it as in identifier("name")`)
	case t.is("tz"), t.is("with_labels"):
		p.rejectForeignSyntax()
	}
}

func isCloser(kind tokenKind) bool {
	return kind == tokRParen || kind == tokRBracket || kind == tokRBrace
}

// rejectUnclosedBracket blames an earlier opener that is never matched, when
// the next token is one that would have followed its closer.
func (p *parser) rejectUnclosedBracket() {
	if kind := p.peek().kind; kind != tokEOF && kind != tokSemicolon && !isCloser(kind) && clauseNames[kind] == "" {
		return
	}
	closers := map[string]string{"(": ")", "[": "]", "{": "}"}
	var open []*token
	for i := range p.tokens {
		t := &p.tokens[i]
		if t.kind == tokInvalid {
			return
		}
		if t.kind == tokLParen || t.kind == tokLBracket || t.kind == tokLBrace {
			open = append(open, t)
		} else if isCloser(t.kind) {
			if len(open) == 0 || closers[open[len(open)-1].text] != t.text {
				break
			}
			open = open[:len(open)-1]
		}
	}
	if len(open) > 0 {
		if opener := open[len(open)-1]; opener.Start < p.peek().Start {
			p.fail(opener.Span, fmt.Sprintf("this %q is never closed", opener.text),
				fmt.Sprintf("add the missing %q", closers[opener.text]))
		}
	}
}

// rejectUnquotedSource refuses sources such as my-app and 2xx.
func (p *parser) rejectUnquotedSource() {
	t, after := p.peek(), p.peekAt(1)
	isNumeric := t.kind == tokInteger || t.kind == tokFloat || t.kind == tokDuration
	isBroken := t.kind == tokWord && after.Start == t.End && (after.kind == tokMinus || after.kind == tokSlash)
	if !isNumeric && !isBroken {
		return
	}
	end := nameEnd(p.text, t.Start)
	for end < len(p.text) && (p.text[end] == '-' || p.text[end] == '/') {
		end = nameEnd(p.text, end+1)
	}
	message := "a bare source name cannot start with a digit"
	if isBroken {
		message = fmt.Sprintf("a bare source name cannot contain %q", after.text)
	}
	p.fail(Span{t.Start, end}, message, "write "+quoteName(abbreviate(p.text[t.Start:end])))
}

// failSelectList explains a colon that no parenthesis follows.
func (p *parser) failSelectList(q *Query, colon *token) {
	if q.Namespace == nil && len(q.Sources) == 1 {
		name, ok := q.Sources[0].(*Name)
		if ok && (looksLikeNamespace(name.Text) || p.peekAt(1).kind == tokColon) {
			p.failSingleColon(colon)
		}
	}
	if p.at(tokColon) {
		p.fail(p.peek().Span, "the select list follows a single colon", "write it as in "+exampleQuery)
	}
	p.unexpected(`"(" after ":"`, "put the select list in parentheses, as in cpu:(avg(usage))")
}

func (p *parser) failSingleColon(colon *token) {
	if p.peekAt(1).kind == tokColon && colon == p.peek() {
		p.fail(colon.Span, "the indexes of a namespace must be strings", "write them as in L('audit')::nginx")
	}
	p.fail(colon.Span, "a namespace is followed by two colons", didYouMean("::"))
}

func looksLikeNamespace(word string) bool {
	return len(word) == 1 || len(word) <= 3 && word == strings.ToUpper(word) ||
		slices.Contains([]string{"metric", "logging", "tracing", "rum", "event", "object"}, word)
}

func (p *parser) failRepeatedClause() {
	hint := "keep one of them"
	if p.at(tokLBrace) {
		hint = "put all conditions in one pair of braces, separated by commas"
	}
	p.fail(p.peek().Span, clauseNames[p.peek().kind]+" appears twice", hint)
}

// rejectMisplacedClause refuses a clause that is left over after q was read.
func (p *parser) rejectMisplacedClause(q *Query) {
	t := p.peek()
	if clauseNames[t.kind] == "" {
		return
	}
	p.rejectIndexing()
	p.rejectUnclosedBracket()
	if t.kind == tokLBrace && q.Where != nil || t.kind == tokLBracket && q.Time != nil ||
		t.kind == tokShift && q.Shift != nil || t.kind == tokBy && q.By != nil || t.kind == tokHaving && q.Having != nil {
		p.failRepeatedClause()
	}
	p.fail(t.Span, clauseNames[t.kind]+" is out of order", clauseOrderHint)
}

func characterHint(r rune) string {
	const fullWidthOffset = '！' - '!'
	switch {
	case isTypographicQuote(r):
		return `replace typographic quotes with straight ones, ' or "`
	case '！' <= r && r <= '～':
		return didYouMean(string(r - fullWidthOffset))
	case unicode.Is(unicode.Pd, r) || r == '−':
		return didYouMean("-")
	case r == '!':
		return `write NOT, "!=" or "!~"`
	case r == '&':
		return didYouMean("AND")
	case r == '|':
		return "write OR for alternatives; DQL has no pipes"
	case r == '~':
		return didYouMean("=~")
	case r == '$':
		return "replace template variables with their values"
	}
	return "put text in quotes and unusual names in backquotes"
}
