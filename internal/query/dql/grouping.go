package dql

import (
	"slices"
	"strconv"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/scalar"
)

// key is one item of BY.
type key struct {
	name    string     // of its tag
	text    string     // of the expression it stands for
	ofRow   *expr.Expr // computes it from a stored row
	ofGroup *expr.Expr // reads it from the aggregate's output
}

// grouping collects the keys and aggregate calls of a query while its expressions are lowered.
type grouping struct {
	node *plan.Aggregate
	keys []key
	time *expr.Expr
}

func (c *compiler) keys() []key {
	var keys []key
	for _, item := range c.query.By {
		node := asField(item.Expr)
		name := syntax.ColumnName(node)
		if item.Alias != nil {
			name = item.Alias.Text
		}
		if slices.ContainsFunc(keys, func(k key) bool { return k.name == name }) {
			if item.Alias != nil {
				c.fail(item.Alias, "two BY keys are named "+strconv.Quote(name), "")
			}
			continue
		}
		if ref, ok := node.(*syntax.Name); ok {
			for _, selected := range c.query.Select {
				if selected.Alias != nil && selected.Alias.Text == ref.Text && !hasAggregate(selected.Expr) {
					node = selected.Expr
				}
			}
		}
		if isTime(node, scope{}) {
			c.fail(node, "rows are grouped in time by a step, not with BY", "write a step before BY, as in [::1m]")
		}
		keys = append(keys, key{name: name, text: syntax.ColumnName(node), ofRow: c.call(item, scalar.GroupKey, c.lower(node, scope{place: "BY"}))})
	}
	return keys
}

func newGrouping(node *plan.Aggregate, keys []key, time *expr.Expr) *grouping {
	for i := range keys {
		at := slices.IndexFunc(node.Keys, func(k plan.Named) bool { return k.Expr.String() == keys[i].ofRow.String() })
		if at < 0 {
			at = len(node.Keys)
			node.Keys = append(node.Keys, plan.Named{Name: "#key" + strconv.Itoa(at), Expr: keys[i].ofRow})
		}
		keys[i].ofGroup = expr.Column(node.Keys[at].Name)
	}
	return &grouping{node, keys, time}
}

// keyFor returns the key that a node names or repeats, or nil.
func (g *grouping) keyFor(node syntax.Expr) *expr.Expr {
	if g == nil || len(g.keys) == 0 {
		return nil
	}
	switch n := node.(type) {
	case *syntax.Name:
		for _, k := range g.keys {
			if k.name == n.Text || k.text == n.Text {
				return k.ofGroup
			}
		}
	case *syntax.Call, *syntax.Binary, *syntax.Unary, *syntax.Logical, *syntax.Case:
		text := syntax.ColumnName(node)
		for _, k := range g.keys {
			if k.text == text {
				return k.ofGroup
			}
		}
	}
	return nil
}

// add returns the column that holds an aggregate's result.
func (g *grouping) add(fn *agg.Function, arg *expr.Expr) *expr.Expr {
	calls := g.node.Calls
	at := slices.IndexFunc(calls, func(c plan.Call) bool { return c.Func.Name == fn.Name && c.Arg.String() == arg.String() })
	if at < 0 {
		at = len(calls)
		g.node.Calls = append(calls, plan.Call{Name: "#value" + strconv.Itoa(at), Func: fn, Arg: arg})
	}
	return expr.Column(g.node.Calls[at].Name)
}
