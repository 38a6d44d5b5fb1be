package sql

import (
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/optimize"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// maxSteps bounds those of one clause, since each copies the list of the columns before it.
const maxSteps = 256

// step is a node that makes columns for an expression, such as the join for a subquery. It has no input until
// something that reads those columns is put into the plan.
type step struct {
	kind stepKind
	// node is a Join, Over, Expand or Project.
	node  plan.Node
	makes []string
}

// stepKind orders the steps that could be taken next.
type stepKind int

const (
	valueStep stepKind = iota
	windowStep
	setStep
	volatileStep // last, so that it differs in each row of a set
)

func (s *scope) addStep(kind stepKind, node plan.Node, what string, location int32, makes ...string) {
	if c := s.level.clause; c.rowOnly || c.noSubqueries && kind != volatileStep {
		s.fail(location, types.FeatureNotSupported, "cannot use %s in %s", what, c.name)
	}
	st := &step{kind, node, makes}
	for _, name := range makes {
		s.level.steps[name] = st
	}
}

// reads returns the columns that a step needs.
func (s *scope) reads(st *step) (names []string) {
	for _, e := range optimize.Exprs(st.node) {
		names = append(names, e.Columns()...)
	}
	if join, ok := st.node.(*plan.Join); ok {
		names = append(names, s.builder.Outer(join.Right)...)
	}
	return names
}

// trace returns the steps behind some expressions, each after those it needs, and the other columns that all of these read.
// It does not look behind the columns that are already there.
func (s *scope) trace(there []string, exprs ...*expr.Expr) (steps []*step, others []string) {
	var visit func(names []string)
	visit = func(names []string) {
		for _, name := range names {
			if st := s.level.steps[name]; st == nil || slices.Contains(there, name) {
				others = append(others, name)
			} else if !slices.Contains(steps, st) {
				visit(s.reads(st))
				if steps = append(steps, st); len(steps) > maxSteps {
					s.fail(nowhere, types.StatementTooComplex, "a clause has more than %d subqueries, window functions and set-returning functions", maxSteps)
				}
			}
		}
	}
	for _, e := range exprs {
		visit(e.Columns())
	}
	return steps, others
}

// provide adds to a node the steps that some expressions need.
func (s *scope) provide(node plan.Node, exprs ...*expr.Expr) plan.Node {
	if len(s.level.steps) == 0 {
		return node
	}
	steps, _ := s.trace(plan.Columns(node), exprs...)
	// Windows must not see the rows that set-returning functions add.
	var windows []*expr.Expr
	for _, st := range steps {
		if st.kind == windowStep {
			windows = append(windows, expr.Column(st.makes[0]))
		}
	}
	for _, wanted := range [][]*expr.Expr{windows, exprs} {
		for steps, _ = s.trace(plan.Columns(node), wanted...); len(steps) > 0; {
			next := s.nextSteps(steps)
			node = s.take(node, next)
			steps = slices.DeleteFunc(steps, func(st *step) bool { return slices.Contains(next, st) })
		}
	}
	return node
}

// nextSteps returns those of the first kind that wait for no other.
func (s *scope) nextSteps(steps []*step) (next []*step) {
	for _, st := range steps {
		waits := slices.ContainsFunc(s.reads(st), func(name string) bool {
			return s.level.steps[name] != nil && slices.Contains(steps, s.level.steps[name])
		})
		if waits {
			continue
		} else if next == nil || st.kind < next[0].kind {
			next = []*step{st}
		} else if st.kind == next[0].kind {
			next = append(next, st)
		}
	}
	return next
}

func (s *scope) take(node plan.Node, steps []*step) plan.Node {
	switch kind := steps[0].kind; {
	case kind == windowStep:
		return takeWindows(node, steps)
	case kind == setStep && len(steps) > 1:
		return s.inStep(node, mapList(steps, func(st *step) plan.Node { return st.node }))
	}
	for _, st := range steps {
		switch n := st.node.(type) {
		case *plan.Join:
			node = s.lateral(n.Kind, node, n.Right, n.Condition, n.Mark)
		case *plan.Project:
			node = optimize.Extend(node, n.Columns...)
		default:
			node = optimize.Rebuild(n, []plan.Node{node}, nil)
		}
	}
	return node
}

func (b *binder) lateral(kind plan.JoinKind, left, right plan.Node, condition *expr.Expr, mark string) plan.Node {
	b.spend()
	return built(b.builder.Lateral(kind, left, right, condition, mark))
}

// takeWindows makes one Over for each partition and order.
func takeWindows(node plan.Node, steps []*step) plan.Node {
	byWindow := map[string]*plan.Over{}
	for _, st := range steps {
		own := st.node.(*plan.Over)
		window := plan.Over{Input: node, Partition: own.Partition, Order: own.Order}
		key := window.String()
		if byWindow[key] == nil {
			byWindow[key], node = &window, &window
		}
		byWindow[key].Calls = append(byWindow[key].Calls, own.Calls...)
	}
	return node
}

func (s *scope) needsSteps(e *expr.Expr) bool {
	return slices.ContainsFunc(e.Columns(), func(name string) bool { return s.level.steps[name] != nil })
}

// filter keeps the rows that meet a condition, which may be nil. Its plain parts are tested before its subqueries are joined.
func (s *scope) filter(node plan.Node, condition *expr.Expr) plan.Node {
	if !s.needsSteps(condition) {
		return optimize.Filter(node, condition)
	}
	var plain, stepped, rest []*expr.Expr
	for _, part := range expr.Conjuncts(expr.And(decided(condition, true))) {
		if steps, _ := s.trace(plan.Columns(node), part); len(steps) > 0 {
			stepped = append(stepped, part)
		} else {
			plain = append(plain, part)
		}
	}
	node = optimize.Filter(node, plain...)
	for i, part := range stepped {
		others, _ := s.trace(nil, slices.Concat(stepped[:i], stepped[i+1:])...)
		if narrowed := s.asJoin(node, part, others); narrowed != nil {
			node = narrowed
		} else {
			rest = append(rest, part)
		}
	}
	return optimize.Filter(s.provide(node, rest...), rest...)
}

// decided returns a condition that is true just where e has a given truth value. Without the nulls, IN needs one join fewer.
func decided(e *expr.Expr, truth bool) *expr.Expr {
	fn, args := e.AsCall()
	if v, ok := e.AsLiteral(); ok && v.IsNull() {
		return expr.Literal(column.BoolValue(false))
	} else if fn == expr.NotFunc {
		return decided(args[0], !truth)
	} else if fn == expr.AndFunc || fn == expr.OrFunc {
		connective := expr.OrFunc
		if (fn == expr.AndFunc) == truth {
			connective = expr.AndFunc
		}
		return call(connective, mapList(args, func(arg *expr.Expr) *expr.Expr { return decided(arg, truth) })...)
	} else if !truth {
		return call(expr.NotFunc, e)
	}
	return e
}

// asJoin tests a condition by a semi join, an anti join or a Threshold on the clock, or returns nil. It leaves alone the steps that others need.
func (s *scope) asJoin(node plan.Node, condition *expr.Expr, needed []*step) plan.Node {
	kind, mark := plan.SemiJoin, condition
	if fn, args := condition.AsCall(); fn == expr.NotFunc {
		kind, mark = plan.AntiJoin, args[0]
	}
	if name, ok := mark.AsColumn(); ok && !slices.Contains(needed, s.level.steps[name]) {
		if join, ok := s.level.steps[name].node.(*plan.Join); ok && join.Kind == plan.MarkJoin {
			node = s.provide(node, mapList(s.reads(s.level.steps[name]), expr.Column)...)
			return s.lateral(kind, node, join.Right, join.Condition, "")
		}
	}
	c, ok := optimize.Compared(condition, func(name string) bool { return s.clockOf(name) == nil })
	if !ok || c.Op == "=" || len(c.Right.Columns()) != 1 || s.clockOf(c.Right.Columns()[0]) == nil {
		return nil
	}
	threshold := optimize.Threshold(s.provide(node, c.Left), &plan.Clock{Name: c.Right.Columns()[0]}, c)
	threshold.Rising = s.rising[c.Right.String()]
	return threshold
}

// clockOf returns the Clock that makes a column, if one does.
func (s *scope) clockOf(name string) (clock *plan.Clock) {
	if st := s.level.steps[name]; st != nil {
		if join, ok := st.node.(*plan.Join); ok {
			clock, _ = join.Right.(*plan.Clock)
		}
	}
	return clock
}

// computed returns a value as a column, which a subquery can read even if only the whole expression is grouped.
func (s *scope) computed(value typed, label string, location int32) typed {
	if value.Expr.Terms() <= 1 {
		return value
	}
	name := s.name(label)
	s.addStep(valueStep, &plan.Project{Columns: []plan.Named{{Name: name, Expr: value.Expr}}}, "a function with a query", location, name)
	return columnOf(name, value.Type)
}
