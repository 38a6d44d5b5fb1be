package optimize

import (
	"slices"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/builtin"
)

// Threshold keeps the rows for which an inequality holds, whose right side is computed from the row of limit.
func Threshold(input, limit plan.Node, c builtin.Comparison) *plan.Threshold {
	return &plan.Threshold{Input: input, Value: c.Left, Limit: limit, Bound: c.Right, Above: c.Op[0] == '>', OrEqual: len(c.Op) == 2}
}

// makeThresholds replaces the joins that only compare rows with a single row, and moves the tests against the clock below joins.
func makeThresholds(root plan.Node, _ *Options) plan.Node {
	return transform(root, func(_, node plan.Node) plan.Node {
		switch n := node.(type) {
		case *plan.Join:
			if n.Kind != plan.InnerJoin || len(n.Keys) > 0 || n.Condition == nil {
				break
			}
			for _, sides := range [][2]plan.Node{{n.Left, n.Right}, {n.Right, n.Left}} {
				if replaced := asThresholds(n, sides[0], sides[1]); replaced != nil {
					return replaced
				}
			}
		case *plan.Threshold:
			if n.Rising && !n.Value.MayFail() {
				return sink(*n)
			}
		}
		return node
	})
}

func asThresholds(join *plan.Join, rows, limit plan.Node) plan.Node {
	ofRows, ofLimit, conditions := columnsOf(rows), columnsOf(limit), expr.Conjuncts(join.Condition)
	if !AtMostOneRow(limit) || slices.ContainsFunc(join.Keep, ofLimit.has) {
		return nil
	}
	if len(conditions) > 1 {
		limit = &plan.Shared{Input: limit}
	}
	for _, condition := range conditions {
		c, ok := Compared(condition, ofRows.has)
		if !ok || c.Op == "=" || !ofLimit.covers(c.Right) || len(conditions) > 1 && c.Left.MayFail() {
			return nil
		}
		rows = Threshold(rows, limit, c)
	}
	return only(rows, join.Keep)
}

// sink moves a Threshold down to the input that has its value, so that the joins above forget what it forgets.
func sink(t plan.Threshold) plan.Node {
	inputs := slices.Clone(inputsOf(t.Input))
	into := -1
	switch n := t.Input.(type) {
	case *plan.Project:
		if value := define(n.Columns).inline(t.Value); cheap(value) && !value.MayFail() {
			t.Value, into = value, 0
		}
	case *plan.Join:
		if n.Kind != plan.RightJoin && n.Kind != plan.FullJoin && columnsOf(n.Left).covers(t.Value) {
			into = 0
		} else if (n.Kind == plan.InnerJoin || n.Kind == plan.RightJoin) && columnsOf(n.Right).covers(t.Value) {
			into = 1
		}
	}
	if into < 0 {
		return &t
	}
	above := t.Input
	t.Input = inputs[into]
	inputs[into] = sink(t)
	return Rebuild(above, inputs, nil)
}
