package dql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/scalar"
)

var orderings = map[syntax.Op]*expr.Function{
	syntax.OpLt: scalar.Less, syntax.OpLe: scalar.LessOrEqual, syntax.OpGt: scalar.Greater, syntax.OpGe: scalar.GreaterOrEqual,
}

// tests are the functions that are always true or false, never null.
var tests = []*expr.Function{
	expr.AndFunc, expr.OrFunc, expr.NotFunc, expr.WithinFunc,
	scalar.In, scalar.Equal, scalar.Less, scalar.LessOrEqual, scalar.Greater, scalar.GreaterOrEqual, scalar.Exists, scalar.Truthy,
	scalar.Regex, scalar.FullRegex, scalar.Contains, scalar.Wildcard, scalar.CIDR, scalar.Search, scalar.QueryString,
}

// condition lowers an expression to one that is true or false, which gives DQL its two-valued logic.
func (c *compiler) condition(node syntax.Expr, s scope) *expr.Expr {
	s.keepsText = s.rollsUpFor != nil
	e := c.lower(node, s)
	if fn, _ := e.AsCall(); slices.Contains(tests, fn) {
		return e
	}
	if text, ok := node.(*syntax.String); ok {
		c.fail(node, "a string is not a condition", "to look for words, write search("+syntax.Format(text)+")")
	}
	return c.call(node, scalar.Truthy, e)
}

func (c *compiler) conditions(nodes []syntax.Expr, s scope) *expr.Expr {
	parts := make([]*expr.Expr, len(nodes))
	for i, node := range nodes {
		parts[i] = c.condition(node, s)
	}
	return expr.And(parts...)
}

func (c *compiler) not(at syntax.Node, condition *expr.Expr) *expr.Expr {
	if fn, args := condition.AsCall(); fn == expr.NotFunc {
		return args[0]
	}
	return c.call(at, expr.NotFunc, condition)
}

func (c *compiler) logical(n *syntax.Logical, s scope) *expr.Expr {
	fn := expr.AndFunc
	if n.Op == syntax.OpOr {
		fn = expr.OrFunc
	}
	// Equalities on one value that are joined by OR become one list, however many a dashboard generates.
	var operands []*expr.Expr
	var subjects []string
	lists := map[string][]*expr.Expr{}
	for _, node := range n.Operands {
		before := c.root().terms
		e := c.condition(node, s)
		if called, args := e.AsCall(); fn != expr.OrFunc || called != scalar.In {
			operands = append(operands, e)
		} else if subject := args[0].String(); lists[subject] == nil {
			subjects, lists[subject] = append(subjects, subject), slices.Clone(args)
		} else {
			lists[subject], c.root().terms = append(lists[subject], args[1:]...), before
		}
	}
	for _, subject := range subjects {
		operands = append(operands, c.in(n, lists[subject][0], lists[subject][1:]))
	}
	return c.call(n, fn, operands...)
}

// in tests a value against literals, listed in one order however they were written.
func (c *compiler) in(at syntax.Node, subject *expr.Expr, literals []*expr.Expr) *expr.Expr {
	if len(literals) == 0 {
		return expr.Literal(column.BoolValue(false))
	}
	slices.SortFunc(literals, func(a, b *expr.Expr) int { return strings.Compare(a.String(), b.String()) })
	literals = slices.CompactFunc(literals, func(a, b *expr.Expr) bool { return a.String() == b.String() })
	return c.call(at, scalar.In, append([]*expr.Expr{subject}, literals...)...)
}

func (c *compiler) comparison(n *syntax.Binary, s scope) *expr.Expr {
	left := asField(n.Left)
	switch n.Op {
	case syntax.OpEq, syntax.OpIn:
		return c.membership(n, left, s)
	case syntax.OpNe, syntax.OpNotIn:
		return c.not(n, c.membership(n, left, s))
	case syntax.OpMatch:
		return c.call(n.Right, c.regexFunc(), c.lower(left, s), c.pattern(n.Right))
	case syntax.OpNotMatch:
		return c.not(n, c.call(n.Right, c.regexFunc(), c.lower(left, s), c.pattern(n.Right)))
	}
	right := c.rightSide(n.Right, s)
	if _, ok := right.AsLiteral(); ok && isTime(left, s) {
		return c.timeTest(n.Right, n.Op, right, s)
	}
	if name, ok := n.Right.(*syntax.Name); ok && !name.Quoted && s.aliases[name.Text] == nil {
		c.warn(fmt.Sprintf("%s compares with the text %q, not with a field; to compare two fields write a - b %s 0", syntax.Format(n), name.Text, n.Op))
	}
	return c.call(n, orderings[n.Op], c.lower(left, s), right)
}

// membership lowers = and IN, whose right side is a value, a matcher, or a list of those.
func (c *compiler) membership(n *syntax.Binary, left syntax.Expr, s scope) *expr.Expr {
	subject := c.lower(left, s)
	var options, literals []*expr.Expr
	for _, item := range itemsOf(n.Right) {
		if test := c.matcherOn(subject, item); test != nil {
			options = append(options, test)
			continue
		}
		if query := c.filterQuery(item); query != nil {
			options = append(options, c.inResult(subject, query))
			continue
		}
		right := c.rightSide(item, s)
		if v, ok := right.AsLiteral(); !ok {
			options = append(options, c.call(n, scalar.Equal, subject, right))
		} else if isTime(left, s) && !v.IsNull() {
			options = append(options, c.timeTest(item, syntax.OpEq, right, s))
		} else {
			literals = append(literals, right)
		}
	}
	if len(options) == 0 {
		return c.in(n, subject, literals)
	}
	c.countTerms(n, len(options)*subject.Terms())
	return c.call(n, expr.OrFunc, append(options, c.in(n, subject, literals))...)
}

// rightSide lowers what a value is compared with. A bare name there is a string, unless it is an alias.
func (c *compiler) rightSide(node syntax.Expr, s scope) *expr.Expr {
	if name, ok := node.(*syntax.Name); ok && s.aliases[name.Text] == nil {
		return stringLiteral(name.Text)
	}
	e := c.lower(node, s)
	if _, ok := e.AsLiteral(); !ok && s.groups == nil && s.aliases == nil {
		c.fail(node, "the right side of a comparison must be a constant", "to compare two fields, move both to the left, as in a - b > 0")
	}
	return e
}

func isTime(node syntax.Expr, s scope) bool {
	name, ok := node.(*syntax.Name)
	return ok && name.Text == column.TimeName && s.aliases[name.Text] == nil
}

// timeTest compares the time with an epoch or a date. Times are shown in
// milliseconds, so unless the limit is finer they are compared in milliseconds too.
func (c *compiler) timeTest(at syntax.Node, op syntax.Op, right *expr.Expr, s scope) *expr.Expr {
	limit, _ := right.AsLiteral()
	var instant, grain int64 = 0, 1e6
	if limit.Kind() == column.String {
		if n := column.ParseNumber(limit.Text()); !n.IsNull() {
			limit = n
		}
	}
	if limit.Kind().IsNumber() {
		var unit int64
		instant, unit = epoch(limit)
		grain = min(grain, unit)
	} else if t, ok := ParseInstant(limit.Text(), c.request.Zone); ok {
		instant = nanoseconds(t)
	} else {
		c.fail(at, "time can be compared only with an epoch or a date", "write 1760000000000, '2025-10-09T08:00:00Z' or now() - 1h")
	}
	for instant%grain != 0 {
		grain /= 1000
	}
	r := map[syntax.Op]column.Range{
		syntax.OpEq: {Start: instant, End: instant + grain},
		syntax.OpLt: {Start: column.MinTime, End: instant},
		syntax.OpLe: {Start: column.MinTime, End: instant + grain},
		syntax.OpGt: {Start: instant + grain, End: column.MaxTime},
		syntax.OpGe: {Start: instant, End: column.MaxTime},
	}[op]
	if c.timeShift(s) != 0 {
		r = c.stored(r)
	}
	literal := expr.Literal
	if right.IsTransient() {
		literal = expr.Transient
	}
	return c.call(at, expr.WithinFunc, s.timeOf(), literal(column.IntValue(r.Start)), literal(column.IntValue(r.End)))
}

// regexFunc matches whole values in metrics, whose tags are short labels, and searches elsewhere.
func (c *compiler) regexFunc() *expr.Function {
	if c.namespace.Table == "M" {
		return scalar.FullRegex
	}
	return scalar.Regex
}

var matchers = map[string]*expr.Function{
	"re": scalar.Regex, "regex": scalar.Regex, "regexp": scalar.Regex,
	"match": scalar.Contains, "search": scalar.Search, "wildcard": scalar.Wildcard, "cidr": scalar.CIDR,
	"query_string": scalar.QueryString, "querystring": scalar.QueryString,
}

func (c *compiler) matcherFunc(name string) *expr.Function {
	if matchers[name] == scalar.Regex {
		return c.regexFunc()
	}
	return matchers[name]
}

// matcherOn applies the right side of f = m(p) to f, or returns nil if it is no matcher.
func (c *compiler) matcherOn(subject *expr.Expr, node syntax.Expr) *expr.Expr {
	switch n := node.(type) {
	case *syntax.Regex:
		return c.call(n, c.regexFunc(), subject, stringLiteral(n.Pattern))
	case *syntax.Call:
		if n.Func.Text == "exists" && len(n.Args) == 0 {
			return c.call(n, scalar.Exists, subject)
		}
		if fn := c.matcherFunc(n.Func.Text); fn != nil && len(n.Args) == 1 {
			return c.call(n, fn, subject, c.pattern(c.arguments(n)[0]))
		}
	}
	return nil
}

func (c *compiler) pattern(node syntax.Expr) *expr.Expr {
	switch n := node.(type) {
	case *syntax.Regex:
		return stringLiteral(n.Pattern)
	case *syntax.Name:
		return stringLiteral(n.Text)
	case *syntax.Call:
		if matchers[n.Func.Text] == scalar.Regex && len(n.Args) == 1 {
			return c.pattern(n.Args[0].Value)
		}
	}
	return c.lower(node, scope{place: "a pattern"})
}
