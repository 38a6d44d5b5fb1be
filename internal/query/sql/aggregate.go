package sql

import (
	"slices"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/optimize"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// plainAggregate returns a call of a built-in aggregate, and its result.
func (b *binder) plainAggregate(name string, location int32, args ...typed) (plan.Call, typed) {
	a, err := b.env.Aggregate(name, args)
	b.check(err, location)
	c := plan.Call{Name: b.name(name), Func: a.Func, Args: a.Args}
	return c, columnOf(c.Name, a.Type)
}

// aggregation resolves an aggregate function, built in or not.
func (s *scope) aggregation(c *callee, args []typed) builtin.Aggregation {
	if c.AggStar && c.name.Name != "count" && len(c.overloads) == 0 {
		s.fail(c.Location, types.UndefinedFunction, "function %s() does not exist", c.name)
	} else if !c.AggStar && len(args) == 0 && c.name.Name == "count" {
		s.fail(c.Location, types.WrongObjectType, "count(*) must be used to call a parameterless aggregate function")
	}
	if len(args) == 1 && (c.name.Name == "min" || c.name.Name == "max") {
		if field := s.textField(args[0]); field != nil && field.Mixed {
			args = s.asNumbers(args)
		}
	}
	var a builtin.Aggregation
	f, args := s.resolve(c, AggregateFunction, args, func() (err error) {
		a, err = s.env.Aggregate(c.name.Name, args)
		return err
	})
	if f != nil {
		a = builtin.Aggregation{Func: f.Aggregate, Args: exprsOf(args), Type: f.Result, Coerced: args, OrderMatters: len(c.AggOrder) > 0}
	}
	return a
}

func (s *scope) aggregateFilter(n *pg.Node) *expr.Expr {
	outer := s.level.clause
	s.level.clause = clause{name: "FILTER", rowOnly: outer.rowOnly}
	defer func() { s.level.clause = outer }()
	return expr.And(s.condition(n, "FILTER"))
}

func (s *scope) sortKeys(list []*pg.Node, bind func(*pg.Node) typed) (keys []plan.SortKey) {
	for _, n := range list {
		if by := n.GetSortBy(); by.Node.GetRowExpr() != nil {
			keys = append(keys, s.rowKeys(by)...)
		} else {
			keys = append(keys, s.sortKey(by, bind(by.Node)))
		}
	}
	return keys
}

// aggregateCall adds a call to the innermost query whose columns it reads.
func (s *scope) aggregateCall(c *callee) typed {
	outer := s.level.within
	s.level.within.aggregate = true
	var a builtin.Aggregation
	var order []plan.SortKey
	var row composite
	isRow := false
	if c.name.Name == "count" && len(c.Args) == 1 && len(c.AggOrder) == 0 {
		row, isRow = s.composite(c.Args[0])
	}
	if isRow {
		// A row of nulls is not null, so only DISTINCT looks at its values.
		a = built(s.env.Aggregate("count", nil))
		a.Coerced = valuesOf(row.fields)
	} else if args := s.arguments(c); c.AggWithinGroup {
		a, order = s.orderedSet(c, args)
	} else {
		a, order = s.aggregation(c, args), s.sortKeys(c.AggOrder, s.expr)
	}
	made := plan.Call{Func: a.Func, Args: a.Args, Filter: expr.And(s.aggregateFilter(c.AggFilter), s.present(row))}
	s.level.within = outer
	if c.AggDistinct {
		made.Distinct = mapList(a.Coerced, s.key)
	}
	if order == nil && a.OrderMatters {
		order = mapList(made.Distinct, func(e *expr.Expr) plan.SortKey { return plan.SortKey{Expr: e} })
	}
	made.Order = order
	owner := s.level.owning(append(optimize.Exprs(&plan.Aggregate{Calls: []plan.Call{made}}), exprsOf(valuesOf(row.fields))...))
	switch {
	case owner.within.aggregate:
		s.fail(c.Location, types.GroupingError, "aggregate function calls cannot be nested")
	case !owner.clause.aggregates:
		s.fail(c.Location, types.GroupingError, "aggregate functions are not allowed in %s", owner.clause.name)
	case !a.OrderMatters && !c.AggWithinGroup:
		made.Order = nil
	case made.Order == nil:
		made.Order = slices.Clone(owner.order)
	}
	if a.Func.Picks != 0 {
		made.Distinct = nil
	}
	key := made.String() + " " + expr.Join(made.Distinct) + " of " + a.Func.State.Name + " as " + a.Type.String()
	if owner.repeats[key] == "" {
		made.Name = s.name(c.name.Name)
		owner.repeats[key], owner.aggregates = made.Name, append(owner.aggregates, made)
	}
	return columnOf(owner.repeats[key], a.Type)
}

func (s *scope) orderedSet(c *callee, direct []typed) (builtin.Aggregation, []plan.SortKey) {
	s.refuse(len(c.AggOrder) != 1, c.Location, "WITHIN GROUP with several sort keys")
	by := c.AggOrder[0].GetSortBy()
	sorted := s.expr(by.Node)
	a, err := s.env.OrderedSet(c.name.Name, direct, sorted)
	s.check(err, c.Location)
	return a, []plan.SortKey{s.sortKey(by, a.Coerced[0])}
}
