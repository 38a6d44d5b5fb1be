package syntax

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

func (p *parser) expr() Expr {
	start := p.peek().Start
	return p.exprAfter(start, p.not())
}

// exprAfter finishes an expression whose first condition is already read.
func (p *parser) exprAfter(start int, first Expr) Expr {
	return p.logical(tokOr, start, p.logical(tokAnd, start, first, (*parser).not), (*parser).and)
}

func (p *parser) and() Expr {
	start := p.peek().Start
	return p.logical(tokAnd, start, p.not(), (*parser).not)
}

func (p *parser) logical(operator tokenKind, start int, first Expr, operand func(*parser) Expr) Expr {
	if !p.at(operator) {
		return first
	}
	operands := append(make([]Expr, 0, 4), first)
	for p.accept(operator) {
		operands = append(operands, operand(p))
	}
	return &Logical{p.since(start), operators[operator], operands}
}

func (p *parser) not() Expr {
	start := p.peek().Start
	if !p.at(tokNot) {
		return p.compareAfter(start, p.sum())
	}
	p.descend()
	p.next()
	operand := p.not()
	p.ascend()
	return &Unary{p.since(start), OpNot, operand}
}

// comparison returns the comparison operator that comes next, or "".
func (p *parser) comparison() Op {
	if p.at(tokNot) && p.peekAt(1).kind == tokIn {
		return OpNotIn
	}
	if op := operators[p.peek().kind]; op.precedence() == precCompare {
		return op
	}
	return ""
}

func (p *parser) compareAfter(start int, left Expr) Expr {
	op := p.comparison()
	if op == "" {
		return left
	}
	p.accept(tokNot)
	p.next()
	var right Expr
	if op == OpIn || op == OpNotIn {
		right = p.primary()
	} else {
		right = p.sum()
	}
	if p.comparison() != "" {
		p.fail(p.peek().Span, "comparisons cannot be chained", "join them with AND, as in x > 1 AND x < 5")
	}
	return &Binary{p.since(start), op, left, right}
}

func (p *parser) sum() Expr     { return p.arithmetic(precSum, (*parser).product) }
func (p *parser) product() Expr { return p.arithmetic(precProduct, (*parser).unary) }

func (p *parser) arithmetic(level precedence, operand func(*parser) Expr) Expr {
	start, siblingDepth := p.peek().Start, p.arithmeticDepth
	p.arithmeticDepth = 0
	left := operand(p)
	for operators[p.peek().kind].precedence() == level {
		operator := p.next()
		right := operand(p)
		if p.arithmeticDepth++; p.arithmeticDepth > MaxArithmeticDepth {
			p.fail(operator.Span, fmt.Sprintf("the arithmetic is longer than the limit of %d chained operators", MaxArithmeticDepth),
				"group the terms with parentheses")
		}
		left = &Binary{p.since(start), operators[operator.kind], left, right}
	}
	p.arithmeticDepth = max(p.arithmeticDepth, siblingDepth)
	return left
}

func (p *parser) unary() Expr {
	first := p.peek()
	if first.kind == tokMinus || first.kind == tokPlus {
		operand := p.signOrPowerOperand()
		if first.kind == tokMinus {
			return negate(p.since(first.Start), operand)
		}
		return &Unary{p.since(first.Start), OpAdd, operand}
	}
	expr := p.primary()
	if p.accept(tokShift) {
		by := p.duration("a shift")
		expr = &Shift{p.since(first.Start), expr, by}
	}
	if p.at(tokCaret) {
		exponent := p.signOrPowerOperand()
		expr = &Binary{p.since(first.Start), OpPow, expr, exponent}
	}
	return expr
}

func (p *parser) signOrPowerOperand() Expr {
	p.descend()
	p.next()
	operand := p.unary()
	p.ascend()
	return operand
}

// negate folds a minus sign into a number, since the smallest int64 has no
// positive counterpart for a Unary to hold.
func negate(span Span, operand Expr) Expr {
	switch number := operand.(type) {
	case *Int:
		if number.Value >= 0 {
			return &Int{span, -number.Value}
		}
	case *Uint:
		if number.Value == -math.MinInt64 {
			return &Int{span, math.MinInt64}
		}
		return &Float{span, -float64(number.Value)}
	case *Float:
		if !math.Signbit(number.Value) {
			return &Float{span, -number.Value}
		}
	}
	return &Unary{span, OpSub, operand}
}

func (p *parser) primary() Expr {
	switch t := p.peek(); t.kind {
	case tokWord, tokQuoted:
		if p.peekAt(1).kind == tokLParen {
			return p.call()
		}
		return p.nameOrStar()
	case tokInteger, tokFloat:
		return p.number()
	case tokDuration:
		return p.duration("a duration")
	case tokString:
		return p.stringLiteral()
	case tokRegex:
		return &Regex{p.next().Span, t.text}
	case tokTrue, tokFalse:
		return &Bool{p.next().Span, t.kind == tokTrue}
	case tokNil:
		return &Nil{p.next().Span}
	case tokStar:
		return &Star{p.next().Span}
	case tokLBracket:
		p.descend()
		items := bracketed(p, (*parser).expr)
		p.ascend()
		return &List{p.since(t.Start), items}
	case tokLParen:
		return p.parenthesised()
	case tokCase:
		return p.caseExpr()
	}
	p.unexpected("an expression", p.reservedHint())
	return nil
}

func (p *parser) nameOrStar() Expr {
	if p.peek().text == "*" {
		return &Star{p.next().Span}
	}
	return p.name()
}

func (p *parser) stringLiteral() *String {
	t := p.expect(tokString, "a string")
	return &String{t.Span, t.text}
}

func (p *parser) number() Expr {
	t := p.next()
	if t.kind == tokInteger {
		if value, err := strconv.ParseUint(t.text, 10, 64); err == nil {
			if value > math.MaxInt64 {
				return &Uint{t.Span, value}
			}
			return &Int{t.Span, int64(value)}
		}
	}
	value, err := strconv.ParseFloat(t.text, 64)
	if err != nil {
		p.fail(t.Span, "the number "+abbreviate(t.text)+" is too large", "the largest is about 1.8e308")
	}
	return &Float{t.Span, value}
}

// signedRangeInteger consumes an integer token that has to fit an int64.
func (p *parser) signedRangeInteger() *Int {
	t := p.next()
	value, err := strconv.ParseInt(t.text, 10, 64)
	if err != nil {
		p.fail(t.Span, "the number "+abbreviate(t.text)+" is too large here", "the largest is 9223372036854775807")
	}
	return &Int{t.Span, value}
}

func (p *parser) parenthesised() Expr {
	if p.atSubquery() {
		return p.subquery()
	}
	p.descend()
	followsIn := p.peekAt(-1).kind == tokIn
	opener := p.next()
	expr := p.expr()
	if followsIn && p.at(tokComma) {
		p.fail(opener.Span, "a list takes square brackets", "write it as in x IN [1, 2]")
	}
	p.expect(tokRParen, `")"`)
	p.ascend()
	return expr
}

func (p *parser) caseExpr() *Case {
	if p.peekAt(1).kind != tokWhen {
		p.fail(p.peek().Span, "expected WHEN after CASE", "write CASE WHEN x = 1 THEN 'a' END; "+p.reservedHint())
	}
	p.descend()
	start := p.next().Start
	c := &Case{}
	for p.at(tokWhen) {
		whenStart := p.next().Start
		condition := p.expr()
		p.expect(tokThen, "THEN")
		result := p.expr()
		c.Whens = append(c.Whens, &When{p.since(whenStart), condition, result})
	}
	if p.accept(tokElse) {
		c.Else = p.expr()
	}
	p.expect(tokEnd, "END")
	p.ascend()
	c.Span = p.since(start)
	return c
}

func (p *parser) call() *Call {
	p.rejectReservedFunction()
	p.descend()
	function := p.functionName()
	args := bracketed(p, (*parser).arg)
	p.ascend()
	return &Call{p.since(function.Start), function, args}
}

func (p *parser) functionName() *Name {
	name := p.name()
	// Only ASCII is folded: Unicode rules could turn a name into a keyword.
	name.Text = strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name.Text)
	return name
}

func (p *parser) arg() *Arg {
	start := p.peek().Start
	arg := &Arg{}
	if p.peek().isName() && p.peekAt(1).kind == tokEq {
		arg.Name = p.name()
		p.next()
	} else if p.at(tokBy) && p.peekAt(1).kind == tokEq {
		// SHOW functions have an argument of this name, although the word is reserved.
		arg.Name = &Name{Span: p.next().Span, Text: "by"}
		p.next()
	}
	switch {
	case p.atNamespace(0):
		arg.Value = p.inlineQuery()
	case arg.Name == nil:
		arg.Value = p.expr()
	case p.at(tokNot):
		arg.Value = p.not()
	default:
		p.namedValueOrCondition(arg)
	}
	arg.Alias = p.alias()
	arg.Span = p.since(start)
	return arg
}

// namedValueOrCondition reads what follows "name =". Taking f(a = 1 AND b) to
// name the value "1 AND b" would silently misread it, so AND and OR make the
// whole argument a condition.
func (p *parser) namedValueOrCondition(arg *Arg) {
	valueStart := p.peek().Start
	value := p.sum()
	if !p.at(tokAnd) && !p.at(tokOr) {
		arg.Value = p.compareAfter(valueStart, value)
		return
	}
	var field Expr = arg.Name
	if arg.Name.Text == "*" {
		field = &Star{arg.Name.Span}
	}
	start := arg.Name.Start
	arg.Name, arg.Value = nil, p.exprAfter(start, &Binary{p.since(start), OpEq, field, value})
}

func (p *parser) inlineQuery() *Query {
	q := p.nestedQuery()
	if number := swallowedArgument(q); number != nil {
		p.fail(number.Pos(), "this number is read as part of the query before it",
			"put a query in parentheses when other arguments follow")
	}
	return q
}

// swallowedArgument returns a number that ends one of q's comma lists, as in
// top(M::cpu BY host, 5), or nil.
func swallowedArgument(q *Query) Expr {
	var last Expr
	switch {
	case len(q.SOrderBy) > 1:
		last = q.SOrderBy[len(q.SOrderBy)-1].Expr
	case len(q.OrderBy) > 1:
		last = q.OrderBy[len(q.OrderBy)-1].Expr
	case len(q.Having) > 1:
		last = q.Having[len(q.Having)-1]
	case len(q.By) > 1:
		last = q.By[len(q.By)-1].Expr
	}
	switch last.(type) {
	case *Int, *Float:
		return last
	}
	return nil
}
