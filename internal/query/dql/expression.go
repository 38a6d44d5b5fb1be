package dql

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/scalar"
)

// scope says what names and aggregates mean where an expression stands.
type scope struct {
	// groups is set for expressions over groups, and nil for those over stored rows.
	groups *grouping
	// rollsUpFor is set for an aggregate's argument that is computed from each series' rollups.
	rollsUpFor *grouping
	// keepsText says that a series' text, such as a tag, is then read as it is.
	keepsText bool
	// aliases holds the select list's columns, where they may be referred to.
	aliases map[string]*expr.Expr
	// place names where an expression over rows stands, for errors.
	place string
}

var arithmetic = map[syntax.Op]*expr.Function{
	syntax.OpAdd: scalar.Add, syntax.OpSub: scalar.Subtract, syntax.OpMul: scalar.Multiply,
	syntax.OpDiv: scalar.Divide, syntax.OpMod: scalar.Modulo, syntax.OpPow: scalar.Power,
}

func stringLiteral(s string) *expr.Expr { return expr.Literal(column.StringValue(s)) }
func intLiteral(i int64) *expr.Expr     { return expr.Literal(column.IntValue(i)) }

func (c *compiler) countTerms(at syntax.Node, n int) {
	if c.root().terms += n; c.root().terms > maxTerms {
		c.fail(at, fmt.Sprintf("the query has more than %d operators and field references", maxTerms), "test many values with one IN [...]")
	}
}

func (c *compiler) call(at syntax.Node, fn *expr.Function, args ...*expr.Expr) *expr.Expr {
	e, err := checkedCall(fn, args)
	if err != nil {
		message := err.Error()
		if call, ok := at.(*syntax.Call); ok {
			message = call.Func.Text + ": " + message
		}
		c.fail(at, message, "")
	}
	if len(e.Columns()) > 0 {
		c.countTerms(at, 1)
	}
	return e
}

func (c *compiler) lower(node syntax.Expr, s scope) *expr.Expr {
	if name, ok := node.(*syntax.Name); ok && s.aliases[name.Text] != nil {
		c.countTerms(name, s.aliases[name.Text].Terms())
		return s.aliases[name.Text]
	}
	if e := c.computed[node]; e != nil {
		return e
	} else if k := s.groups.keyFor(node); k != nil {
		return k.ofGroup
	} else if k := s.rollsUpFor.keyFor(node); k != nil {
		return c.branchFor(s.rollsUpFor, true).perSeries(k.ofRow)
	}
	switch n := node.(type) {
	case *syntax.Nil:
		return expr.Literal(column.Value{})
	case *syntax.Bool:
		return expr.Literal(column.BoolValue(n.Value))
	case *syntax.Int:
		return intLiteral(n.Value)
	case *syntax.Uint:
		return expr.Literal(column.UintValue(n.Value))
	case *syntax.Float:
		return expr.Literal(column.FloatValue(n.Value))
	case *syntax.String:
		return stringLiteral(n.Value)
	case *syntax.Duration:
		// Times in expressions are milliseconds, so that now() - 1h means what it says.
		if n.Value%time.Millisecond == 0 {
			return intLiteral(n.Value.Milliseconds())
		}
		return expr.Literal(column.FloatValue(float64(n.Value) / 1e6))
	case *syntax.Name:
		return c.name(n, s)
	case *syntax.Regex:
		return c.call(n, c.regexFunc(), c.name(defaultTextField(n), s), stringLiteral(n.Pattern))
	case *syntax.List:
		return c.arrayLiteral(n)
	case *syntax.Call:
		return c.function(n, s)
	case *syntax.Unary:
		if n.Op == syntax.OpNot {
			return c.not(n, c.condition(n.Operand, s))
		}
		return c.call(n, arithmetic[n.Op], intLiteral(0), c.lower(n.Operand, s))
	case *syntax.Binary:
		if fn := arithmetic[n.Op]; fn != nil {
			return c.call(n, fn, c.lower(n.Left, s), c.lower(n.Right, s))
		}
		return c.comparison(n, s)
	case *syntax.Logical:
		return c.logical(n, s)
	case *syntax.Case:
		return c.caseOf(n, s)
	case *syntax.Star:
		c.fail(n, "* is allowed only alone in the select list, or in count(*)", "name a field")
	case *syntax.Shift:
		if s.groups == nil {
			c.fail(n, "SHIFT cannot stand in "+s.place, "put it after an aggregate, or after the time clause")
		} else if s.aliases != nil {
			c.refuseAliases(n.Expr)
		}
		defer c.shiftBy(n.By)()
		return c.lower(n.Expr, scope{groups: s.groups})
	case *syntax.Query:
		c.fail(n, "a query can stand only as a source, after IN, or as the argument of an outer function", "")
	}
	c.fail(node, "expected an expression", "")
	return nil
}

func (c *compiler) caseOf(n *syntax.Case, s scope) *expr.Expr {
	var args []*expr.Expr
	for _, when := range n.Whens {
		args = append(args, c.condition(when.Condition, s), c.lower(when.Result, s))
	}
	if n.Else == nil {
		return c.call(n, expr.CaseFunc, append(args, expr.Literal(column.Value{}))...)
	}
	return c.call(n, expr.CaseFunc, append(args, c.lower(n.Else, s))...)
}

func (c *compiler) arrayLiteral(n *syntax.List) *expr.Expr {
	text := []byte{'['}
	for i, item := range n.Items {
		v, ok := c.lower(item, scope{place: "a list"}).AsLiteral()
		if !ok {
			c.fail(item, "a list may hold only constants", "")
		} else if i > 0 {
			text = append(text, ',')
		}
		text = v.AppendJSON(text)
	}
	return expr.Literal(column.JSONValue(string(append(text, ']'))))
}

// timeOf returns the time, in nanoseconds, of a row or of a group's bucket.
func (s scope) timeOf() *expr.Expr {
	if s.groups != nil {
		return s.groups.time
	}
	return expr.Column(column.TimeName)
}

// shownTime is timeOf as a result shows it, which for a stored row undoes the shift.
func (c *compiler) shownTime(s scope) *expr.Expr {
	if c.timeShift(s) == 0 {
		return s.timeOf()
	}
	return c.call(c.query, scalar.Add, s.timeOf(), intLiteral(c.timeShift(s)))
}

func (c *compiler) timeShift(s scope) int64 {
	if s.groups != nil || s.rollsUpFor != nil {
		return 0
	}
	return c.storedShift()
}

func (c *compiler) name(n *syntax.Name, s scope) *expr.Expr {
	c.countTerms(n, 1)
	if n.Text == column.TimeName {
		return c.call(n, scalar.Milliseconds, c.shownTime(s))
	}
	if s.groups != nil {
		b, value := c.aggregated(n, scope{groups: s.groups})
		return s.groups.add(b.groups, agg.Last, value)
	}
	if s.rollsUpFor != nil {
		stored := c.name(n, scope{})
		rolled := c.rolledUp(n, s, cmp.Or(c.rollup, lastValue), stored)
		if s.keepsText {
			return c.call(n, scalar.TextElse, c.rolledUp(n, s, lastValue, stored), rolled)
		}
		return rolled
	}
	switch n.Text {
	case column.DocIDName:
		return c.call(n, scalar.ToString, expr.Column(column.SeqName))
	case column.RareName:
		return expr.Literal(column.Value{})
	}
	field := expr.Column(c.namespace.storedName(n.Text))
	holder, path, isPath := strings.Cut(n.Text, "@")
	if !isPath || path == "" {
		return field
	}
	// A field such as @version exists under that very name, and then wins over the path.
	document := expr.Column(c.namespace.storedName(holder))
	if holder == "" {
		document = expr.Column(defaultTextField(n).Text)
	}
	options := []*expr.Expr{field, c.call(n, scalar.JSONPath, document, stringLiteral(path))}
	if older, ok := strings.CutPrefix(path, "json."); ok {
		options = append(options, c.call(n, scalar.JSONPath, document, stringLiteral(older)))
	}
	return c.call(n, scalar.Coalesce, options...)
}

func defaultTextField(at syntax.Node) *syntax.Name {
	return &syntax.Name{Span: at.Pos(), Text: "message"}
}

// itemsOf returns the items of a list. Anything else stands for itself.
func itemsOf(node syntax.Expr) []syntax.Expr {
	if list, ok := node.(*syntax.List); ok {
		return list.Items
	}
	return []syntax.Expr{node}
}

// asField reads a string as the name of a field, as DQL does where a field is expected.
func asField(node syntax.Expr) syntax.Expr {
	if s, ok := node.(*syntax.String); ok && s.Value == "*" {
		return &syntax.Star{Span: s.Span}
	} else if ok {
		return &syntax.Name{Span: s.Span, Text: s.Value, Quoted: true}
	}
	return node
}
