package syntax

import (
	"fmt"
	"strings"
)

func (p *parser) statement() Statement {
	var statement Statement
	switch first := p.peek(); {
	case first.kind == tokEOF || first.kind == tokSemicolon:
		p.fail(first.Span, "the query is empty", "try "+exampleQuery)
	case first.isName() && p.peekAt(1).kind == tokLParen && !first.is("re") && !p.atNamespace(0):
		statement = p.showOrOuter()
	default:
		statement = p.query()
	}
	if p.accept(tokSemicolon) && !p.at(tokEOF) {
		p.fail(p.peek().Span, `text follows the closing ";"`, "send one statement at a time")
	}
	p.expect(tokEOF, "the end of the query")
	return statement
}

func (p *parser) showOrOuter() Statement {
	call := p.call()
	if strings.HasPrefix(call.Func.Text, "show_") {
		show := &Show{Call: call}
		show.Where, show.Time = p.whereAndTime()
		show.Paging = p.paging()
		show.Span = p.since(call.Start)
		return show
	}
	calls := []*Call{call}
	for p.accept(tokDot) {
		if !p.peek().isName() || p.peekAt(1).kind != tokLParen {
			p.unexpected(`a call after "."`, "write one such as .cumsum()")
		}
		if len(calls) == MaxDepth {
			p.fail(p.peek().Span, fmt.Sprintf("the chain is longer than the depth limit of %d calls", MaxDepth), "")
		}
		calls = append(calls, p.call())
	}
	if p.at(tokColon) && len(calls) == 1 {
		p.failSingleColon(p.peek())
	}
	if clauseNames[p.peek().kind] != "" {
		p.unexpected("the end of the query", `clauses belong to the inner query, and a select list follows ":", as in `+exampleQuery)
	}
	return &Outer{p.since(call.Start), calls}
}

// atNamespace reports whether "name ::" or "name ( strings ) ::" starts at a
// distance ahead. That is what tells a subquery from an expression.
func (p *parser) atNamespace(distance int) bool {
	if !p.peekAt(distance).isName() {
		return false
	}
	distance++
	if p.peekAt(distance).kind == tokLParen {
		for more := true; more; more = p.peekAt(distance).kind == tokComma {
			if p.peekAt(distance+1).kind != tokString {
				return false
			}
			distance += 2
		}
		if p.peekAt(distance).kind != tokRParen {
			return false
		}
		distance++
	}
	return p.peekAt(distance).kind == tokColon && p.peekAt(distance+1).kind == tokColon
}

func (p *parser) atSubquery() bool { return p.at(tokLParen) && p.atNamespace(1) }

func (p *parser) subquery() *Query {
	p.next()
	q := p.nestedQuery()
	p.expect(tokRParen, `")"`)
	return q
}

func (p *parser) nestedQuery() *Query {
	p.descend()
	q := p.query()
	p.ascend()
	return q
}

func (p *parser) query() *Query {
	start, firstIndex := p.peek().Start, p.index
	q := &Query{}
	if p.atNamespace(0) {
		p.namespace(q)
	}
	if p.atSource() {
		q.Sources = commaSeparated(p, (*parser).source)
	}
	q.Select = p.selectList(q)
	q.Where, q.Time = p.whereAndTime()
	if p.accept(tokShift) {
		q.Shift = p.duration("a shift")
	}
	if p.accept(tokBy) {
		q.By = commaSeparated(p, (*parser).groupKey)
	}
	if p.accept(tokHaving) {
		q.Having = commaSeparated(p, (*parser).expr)
	}
	q.Paging = p.paging()
	if p.index == firstIndex {
		p.unexpected("a query", "try "+exampleQuery)
	}
	p.rejectMisplacedClause(q)
	q.Span = p.since(start)
	return q
}

func (p *parser) namespace(q *Query) {
	q.Namespace = p.name()
	if strings.EqualFold(q.Namespace.Text, "F") {
		p.fail(q.Namespace.Span, "the F namespace, which calls hosted scripts, is not supported",
			"query stored data through a namespace such as L or M")
	}
	if p.at(tokLParen) {
		q.Indexes = bracketed(p, (*parser).stringLiteral)
	}
	p.index += len("::")
}

func (p *parser) atSource() bool {
	switch t := p.peek(); t.kind {
	case tokWord, tokQuoted, tokString, tokStar, tokRegex, tokInteger, tokFloat, tokDuration:
		return true
	case tokLParen:
		return p.atSubquery()
	default:
		// A reserved word with no clause after it was meant as a source.
		switch p.peekAt(1).kind {
		case tokColon, tokComma, tokLBrace, tokLBracket, tokEOF:
			return t.isReserved()
		}
		return false
	}
}

func (p *parser) source() Expr {
	switch t := p.peek(); {
	case p.atSubquery():
		return p.subquery()
	case t.is("re") && p.peekAt(1).kind == tokLParen:
		p.index += 2
		if !p.at(tokString) && !p.at(tokQuoted) {
			p.unexpected("a quoted pattern", "write it as in re('nginx.*')")
		}
		pattern := p.next().text
		p.expect(tokRParen, `")"`)
		return &Regex{p.since(t.Start), pattern}
	case t.isName():
		p.rejectUnquotedSource()
		return p.nameOrStar()
	case t.kind == tokString, t.kind == tokStar, t.kind == tokRegex:
		return p.primary()
	}
	p.rejectUnquotedSource()
	p.unexpected("a source", p.reservedHint())
	return nil
}

func (p *parser) selectList(q *Query) []*Item {
	colon := p.peek()
	switch hasColon := p.accept(tokColon); {
	case hasColon && !p.at(tokLParen):
		p.failSelectList(q, colon)
	case !hasColon && q.Sources != nil && p.at(tokLParen):
		p.unexpected(`":" before the select list`, "write it as in "+exampleQuery)
	case !p.at(tokLParen):
		return nil
	}
	return bracketed(p, (*parser).item)
}

func (p *parser) item() *Item {
	start := p.peek().Start
	expr := p.expr()
	alias := p.alias()
	return &Item{p.since(start), expr, alias}
}

func (p *parser) alias() *Name {
	if !p.accept(tokAs) {
		return nil
	}
	if !p.peek().isName() && !p.at(tokString) {
		p.unexpected("an alias", p.reservedHint())
	}
	return p.name()
}

func (p *parser) groupKey() *Item {
	key := p.item()
	// A shifted key means nothing: this is the query's SHIFT, written late.
	if shift, ok := key.Expr.(*Shift); ok {
		p.fail(shift.Span, "SHIFT is out of order", clauseOrderHint)
	}
	return key
}

func (p *parser) whereAndTime() (where []Expr, clause *Time) {
	for hasWhere := false; ; {
		switch {
		case p.at(tokLBrace) && hasWhere, p.at(tokLBracket) && clause != nil:
			p.failRepeatedClause()
		case p.at(tokLBrace):
			where, hasWhere = bracketed(p, (*parser).expr), true
		case p.at(tokLBracket):
			clause = p.timeClause()
		default:
			return where, clause
		}
	}
}

func (p *parser) paging() Paging {
	var paging Paging
	for {
		switch p.peek().kind {
		case tokOrder:
			p.sortClause(&paging.OrderBy)
		case tokSOrder:
			p.sortClause(&paging.SOrderBy)
		case tokLimit:
			p.countClause(&paging.Limit)
		case tokOffset:
			p.countClause(&paging.Offset)
		case tokSLimit:
			p.countClause(&paging.SLimit)
		case tokSOffset:
			p.countClause(&paging.SOffset)
		default:
			return paging
		}
	}
}

func (p *parser) sortClause(keys *[]*SortKey) {
	if *keys != nil {
		p.failRepeatedClause()
	}
	if keyword := p.next(); !p.accept(tokBy) {
		p.unexpected("BY", didYouMean(clauseNames[keyword.kind]))
	}
	*keys = commaSeparated(p, (*parser).sortKey)
}

func (p *parser) sortKey() *SortKey {
	start := p.peek().Start
	expr := p.expr()
	desc := !p.accept(tokAsc) && p.accept(tokDesc)
	return &SortKey{p.since(start), expr, desc}
}

func (p *parser) countClause(count **Int) {
	if *count != nil {
		p.failRepeatedClause()
	}
	if keyword := p.next(); !p.at(tokInteger) {
		p.unexpected("a whole number", "write it as in "+clauseNames[keyword.kind]+" 10")
	}
	*count = p.signedRangeInteger()
}
