package plan

import (
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
)

// Optimize pushes conditions, time limits, the columns needed and the preferred
// order down into scans. It may change the nodes it is given.
func Optimize(n Node) Node {
	n = pushConditions(n)
	pushColumns(n, nil, false)
	return n
}

func pushConditions(n Node) Node {
	switch n := n.(type) {
	case *Filter:
		n.Input = pushConditions(n.Input)
		if scan, ok := n.Input.(*Scan); ok {
			scan.restrict(n.Condition)
			return scan
		} else if n.Condition == nil {
			return n.Input
		}
	case *Project:
		n.Input = pushConditions(n.Input)
	case *Aggregate:
		n.Input = pushConditions(n.Input)
		// Keys are found by name, so a fixed order lets more queries share a summary.
		slices.SortFunc(n.Keys, func(a, b Named) int { return strings.Compare(a.Expr.String(), b.Expr.String()) })
	case *Sort:
		n.Input = pushConditions(n.Input)
		if scan, ok := n.Input.(*Scan); ok {
			scan.Prefer = n.TimeOrder()
		}
	}
	return n
}

func (s *Scan) restrict(condition *expr.Expr) {
	sources, rest := []*expr.Expr{s.Sources}, []*expr.Expr{s.Filter}
	for _, part := range expr.Conjuncts(condition) {
		if times, ok := timeLimits(part); ok {
			s.Times = s.Times.Intersect(times)
		} else if slices.Equal(part.Columns(), []string{column.SourceName}) && !part.Checks() {
			sources = append(sources, part)
		} else {
			rest = append(rest, part)
		}
	}
	s.Sources, s.Filter = expr.And(sources...), expr.And(rest...)
}

func timeLimits(e *expr.Expr) (column.Range, bool) {
	fn, args := e.AsCall()
	if fn != expr.WithinFunc || !isTime(args[0]) {
		return column.Range{}, false
	}
	start, _ := args[1].AsLiteral()
	end, _ := args[2].AsLiteral()
	return column.Range{Start: start.Int(), End: end.Int()}, true
}

func isTime(e *expr.Expr) bool {
	name, _ := e.AsColumn()
	return name == column.TimeName
}

// TimeOrder returns the direction in which s takes a limited number of rows by time, if it does.
func (s *Sort) TimeOrder() Direction {
	switch {
	case s.Limit == NoLimit || len(s.Partition) > 0 || !isTime(s.Keys[0].Expr):
		return AnyOrder
	case s.Keys[0].Desc:
		return NewestFirst
	}
	return OldestFirst
}

func pushColumns(n Node, needed []string, allFields bool) {
	need := func(exprs ...*expr.Expr) {
		for _, e := range exprs {
			needed = append(needed, e.Columns()...)
		}
	}
	switch n := n.(type) {
	case *Scan:
		need(n.Filter)
		slices.Sort(needed)
		n.Columns, n.AllFields = slices.Compact(needed), allFields
	case *Given:
		return
	case *Filter:
		need(n.Condition)
	case *Project:
		needed, allFields = nil, n.AllFields
		need(Exprs(n.Columns)...)
	case *Aggregate:
		needed, allFields = nil, false
		need(Exprs(n.Keys)...)
		for _, call := range n.Calls {
			if need(call.Args...); call.Func.State.Timed || n.Buckets.Divides() {
				needed = append(needed, column.TimeName)
			}
		}
	case *Sort:
		need(n.Partition...)
		for _, key := range n.Keys {
			need(key.Expr)
		}
	}
	for _, input := range n.Inputs() {
		pushColumns(input, needed, allFields)
	}
}
