package syntax

import (
	"math"
	"strconv"
	"strings"
	"time"
)

func (p *printer) expr(expr Expr) {
	switch e := expr.(type) {
	case *Name:
		p.name(e)
	case *Star:
		p.write("*")
	case *Nil:
		p.write("nil")
	case *Bool:
		p.write(strconv.FormatBool(e.Value))
	case *Int:
		p.write(strconv.FormatInt(e.Value, 10))
	case *Uint:
		p.write(strconv.FormatUint(e.Value, 10))
	case *Float:
		p.write(formatFloat(e.Value))
	case *Duration:
		p.write(formatDuration(e.Value))
	case *Date:
		p.write(formatDate(e))
	case *String:
		p.write(quoteString(e.Value))
	case *Regex:
		p.write("re", quoteString(e.Pattern))
	case *List:
		p.write("[")
		printList(p, e.Items)
		p.write("]")
	case *Call:
		p.call(e)
	case *Unary:
		p.unary(e)
	case *Binary:
		p.binary(e)
	case *Logical:
		for i, operand := range e.Operands {
			if i > 0 {
				p.write(" ", string(e.Op), " ")
			}
			p.operand(operand, e.Op.precedence()+1)
		}
	case *Shift:
		p.operand(e.Expr, precPrimary)
		p.write(" SHIFT ")
		p.expr(e.By)
	case *Case:
		p.caseExpr(e)
	}
}

// operand prints expr, in parentheses if it binds more loosely than least.
func (p *printer) operand(expr Expr, least precedence) {
	if precedenceOf(expr) < least {
		p.parenthesised(expr)
	} else {
		p.expr(expr)
	}
}

func (p *printer) parenthesised(expr Expr) {
	p.write("(")
	p.node(expr)
	p.write(")")
}

func precedenceOf(expr Expr) precedence {
	switch e := expr.(type) {
	case *Query:
		return 0
	case *Logical:
		return e.Op.precedence()
	case *Binary:
		return e.Op.precedence()
	case *Unary:
		if e.Op == OpNot {
			return precNot
		}
		return precUnary
	case *Shift:
		return precShift
	case *Int:
		if e.Value < 0 {
			return precUnary
		}
	case *Float:
		if math.Signbit(e.Value) {
			return precUnary
		}
	}
	return precPrimary
}

func (p *printer) unary(e *Unary) {
	p.write(string(e.Op))
	if e.Op == OpNot {
		p.write(" ")
	}
	p.operand(e.Operand, precedenceOf(e))
}

func (p *printer) binary(e *Binary) {
	level := e.Op.precedence()
	left, right := level, level+1
	switch {
	case e.Op == OpPow:
		left, right = precShift, precUnary
	case e.Op == OpIn || e.Op == OpNotIn:
		left, right = precSum, precPrimary
	case level == precCompare:
		left = precSum
	}
	p.operand(e.Left, left)
	p.write(" ", string(e.Op), " ")
	p.operand(e.Right, right)
}

func (p *printer) caseExpr(e *Case) {
	p.write("CASE ")
	for _, when := range e.Whens {
		p.node(when)
		p.write(" ")
	}
	if e.Else != nil {
		p.write("ELSE ")
		p.operand(e.Else, precOr)
		p.write(" ")
	}
	p.write("END")
}

func (p *printer) call(call *Call) {
	p.name(call.Func)
	p.write("(")
	if q := soleQuery(call); q != nil {
		p.query(q)
	} else {
		printList(p, call.Args)
	}
	p.write(")")
}

// soleQuery returns the call's argument if it is a query that needs no
// parentheses of its own.
func soleQuery(call *Call) *Query {
	if len(call.Args) != 1 || call.Args[0].Name != nil || call.Args[0].Alias != nil {
		return nil
	}
	if q, ok := call.Args[0].Value.(*Query); ok && swallowedArgument(q) == nil {
		return q
	}
	return nil
}

func (p *printer) arg(arg *Arg) {
	switch {
	case arg.Name != nil:
		p.name(arg.Name)
		p.write(" = ")
		p.operand(arg.Value, precNot)
	case readsAsNamedArgument(arg.Value) && !p.plainNames:
		p.parenthesised(arg.Value)
	default:
		p.operand(arg.Value, precOr)
	}
	p.alias(arg.Alias)
}

func readsAsNamedArgument(expr Expr) bool {
	comparison, ok := expr.(*Binary)
	if !ok || comparison.Op != OpEq {
		return false
	}
	_, ok = comparison.Left.(*Name)
	return ok
}

// formatFloat never prints what would read back as an integer.
func formatFloat(value float64) string {
	if size := math.Abs(value); size != 0 && (size < 1e-6 || size >= 1e15) {
		return strconv.FormatFloat(value, 'e', -1, 64)
	}
	text := strconv.FormatFloat(value, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

func formatDate(d *Date) string {
	if d.Absolute {
		return d.Value.UTC().Format(time.RFC3339Nano)
	}
	return strings.TrimSuffix(d.Value.Format(time.DateTime+".999999999"), " 00:00:00")
}
