package sql

import (
	"slices"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// query is a bound SELECT. Its outputs are yet to be computed from the node, so that a literal can still take a type.
type query struct {
	node    plan.Node
	outputs []output
	// order is the one in which the rows are wanted. The node has it only if sorted.
	order  []plan.SortKey
	sorted bool
}

// selection is the expressions of a SELECT that are computed after its rows are grouped.
type selection struct {
	outputs    []output
	having     *expr.Expr
	order      []plan.SortKey
	distinctOn []*expr.Expr
}

// each passes every expression through change.
func (sel *selection) each(change func(*expr.Expr) *expr.Expr) {
	for i := range sel.outputs {
		sel.outputs[i].Expr = change(sel.outputs[i].Expr)
	}
	for i := range sel.order {
		sel.order[i].Expr = change(sel.order[i].Expr)
	}
	if sel.distinctOn = mapList(sel.distinctOn, change); sel.having != nil {
		sel.having = change(sel.having)
	}
}

func (sel *selection) exprs() (all []*expr.Expr) {
	sel.each(func(e *expr.Expr) *expr.Expr {
		all = append(all, e)
		return e
	})
	return all
}

// query binds a SELECT, for which the scope must be new.
func (s *scope) query(node *pg.Node) *query {
	n := node.GetSelectStmt()
	if n == nil {
		s.refuse(true, nowhere, statementName(node)+" in place of a query")
	}
	return s.selectStatement(n)
}

func (s *scope) selectStatement(n *pg.SelectStmt) *query {
	s.spend()
	s.refuse(n.IntoClause != nil, nowhere, "SELECT INTO")
	s.refuse(len(n.LockingClause) > 0, nowhere, "locking rows with FOR UPDATE or FOR SHARE")
	s.with(n.WithClause)
	var rows source
	var sel selection
	switch {
	case n.Larg != nil:
		rows = s.derived(s.setOperation(n), "", nil)
		s.items, sel.outputs = rows.items, slices.Clone(rows.items[0].columns)
	case len(n.ValuesLists) > 0:
		rows = s.derived(s.values(n.ValuesLists), "", nil)
		s.items, sel.outputs = rows.items, slices.Clone(rows.items[0].columns)
	default:
		rows = s.from(n.FromClause)
		s.items, s.level.order, s.level.grouped = rows.items, rows.order, len(n.GroupClause) > 0 || n.HavingClause != nil
		s.defineWindows(n.WindowClause)
		sel.outputs = s.in(selectClause).targets(n.TargetList)
	}
	where := s.in(whereClause).condition(n.WhereClause, "WHERE")
	sel.having = s.in(havingClause).condition(n.HavingClause, "HAVING")
	s.in(selectClause).orderAndDistinct(n, &sel)
	groups := s.in(groupClause).groupBy(n, sel.outputs)

	node := s.filter(rows.build(), where)
	if l := s.level; l.grouped || len(l.aggregates)+len(l.groupings) > 0 {
		node = s.aggregate(node, groups, &sel)
		node, sel.having = s.filter(node, sel.having), nil
	} else if sel.order == nil && len(n.DistinctClause) == 0 {
		sel.order = slices.Clone(rows.order)
	}
	q := &query{node: s.provide(node, sel.exprs()...), outputs: sel.outputs, order: sel.order}
	if expand, ok := q.node.(*plan.Expand); ok && q.order != nil && q.node != node && len(n.DistinctClause) == 0 && !withTies(n) {
		// The rows of a set keep their order.
		expand.Ordinal = s.name("ordinal")
		q.order = append(q.order, plan.SortKey{Expr: expr.Column(expand.Ordinal)})
	}
	if sel.distinctOn != nil {
		q.node = &plan.Sort{Input: q.node, Partition: sel.distinctOn, Keys: q.order[min(len(sel.distinctOn), len(q.order)):], Limit: 1}
	} else if len(n.DistinctClause) > 0 {
		q = s.distinct(q)
	}
	s.limit(n, q)
	return q
}

func (s *scope) targets(list []*pg.Node) (outputs []output) {
	for _, node := range list {
		target := node.GetResTarget()
		if columns, ok := s.star(target.Val); ok {
			outputs = append(outputs, columns...)
		} else if outputs = append(outputs, output{target.Name, s.expr(target.Val), target.Location}); target.Name == "" {
			outputs[len(outputs)-1].name = columnName(target.Val)
		}
		if len(outputs) > maxColumns {
			s.fail(target.Location, types.TooManyColumns, "target lists can have at most %d entries", maxColumns)
		}
	}
	return outputs
}

// target returns the output that an item of ORDER BY, DISTINCT ON or GROUP BY gives by number or name, if it does.
func (s *scope) target(n *pg.Node, outputs []output, what string) (typed, bool) {
	at := -1
	if c := n.GetAConst(); c != nil {
		if c.GetIval() == nil {
			s.fail(c.Location, types.SyntaxError, "non-integer constant in %s", what)
		} else if at = int(c.GetIval().Ival) - 1; at < 0 || at >= len(outputs) {
			s.fail(c.Location, types.InvalidColumnReference, "%s position %d is not in select list", what, at+1)
		}
	} else if name := bareName(n); name != "" {
		for i, o := range outputs {
			if o.name == name && at >= 0 && !expr.Same(o.Expr, outputs[at].Expr) {
				s.fail(locate(n), types.AmbiguousColumn, "%s %q is ambiguous", what, name)
			} else if o.name == name {
				at = i
			}
		}
	}
	if at < 0 {
		return typed{}, false
	}
	outputs[at].typed = s.resolved(outputs[at].typed)
	return outputs[at].typed, true
}

// bareName returns the name of a column that is written without its table.
func bareName(n *pg.Node) string {
	if fields := n.GetColumnRef().GetFields(); len(fields) == 1 {
		return fields[0].GetString_().GetSval()
	}
	return ""
}

func (s *scope) sortKey(by *pg.SortBy, value typed) plan.SortKey {
	key := plan.SortKey{Expr: s.key(value), Desc: by.SortbyDir == pg.SortByDir_SORTBY_DESC}
	if by.SortbyDir == pg.SortByDir_SORTBY_USING {
		op := s.operatorName(by.UseOp, by.Location)
		if key.Desc = op == ">"; !key.Desc && op != "<" {
			s.fail(by.Location, types.WrongObjectType, "operator %s is not a valid ordering operator", op)
		}
	}
	key.NullsFirst = by.SortbyNulls == pg.SortByNulls_SORTBY_NULLS_FIRST || key.Desc && by.SortbyNulls != pg.SortByNulls_SORTBY_NULLS_LAST
	return key
}

func (b *binder) key(value typed) *expr.Expr { return builtin.Key(b.resolved(value)) }

func sameAs(e *expr.Expr) func(*expr.Expr) bool {
	return func(other *expr.Expr) bool { return expr.Same(e, other) }
}

func (s *scope) orderAndDistinct(n *pg.SelectStmt, sel *selection) {
	bind := func(n *pg.Node, what string) typed {
		if value, ok := s.target(n, sel.outputs, what); ok {
			return value
		}
		return s.expr(n)
	}
	plain := len(n.DistinctClause) > 0 && n.DistinctClause[0].GetNode() == nil
	var allowed []*expr.Expr
	if plain {
		allowed = mapList(valuesOf(sel.outputs), s.key)
	} else {
		for _, node := range n.DistinctClause {
			if key := s.key(bind(node, "DISTINCT ON")); !slices.ContainsFunc(sel.distinctOn, sameAs(key)) {
				sel.distinctOn = append(sel.distinctOn, key)
			}
		}
	}
	for _, node := range n.SortClause {
		by := node.GetSortBy()
		for _, key := range s.sortKeys([]*pg.Node{node}, func(n *pg.Node) typed { return bind(n, "ORDER BY") }) {
			switch {
			case slices.ContainsFunc(sel.order, func(k plan.SortKey) bool { return expr.Same(k.Expr, key.Expr) }):
				continue
			case plain && !slices.ContainsFunc(allowed, sameAs(key.Expr)):
				s.fail(locate(by.Node), types.InvalidColumnReference, "for SELECT DISTINCT, ORDER BY expressions must appear in select list")
			case len(sel.order) < len(sel.distinctOn) && !slices.ContainsFunc(sel.distinctOn, sameAs(key.Expr)):
				s.fail(locate(n.DistinctClause[0]), types.InvalidColumnReference, "SELECT DISTINCT ON expressions must match initial ORDER BY expressions")
			}
			sel.order = append(sel.order, key)
		}
	}
}

func (s *scope) distinct(q *query) *query {
	var g grouper
	for i, o := range q.outputs {
		q.outputs[i].typed = s.resolved(o.typed)
		g.add(s.binder, q.outputs[i].typed, o.name)
	}
	sel := selection{outputs: q.outputs, order: q.order}
	sel.each(g.rewrite)
	return &query{node: s.group(q.node, g.keys, nil), outputs: sel.outputs, order: sel.order}
}

func withTies(n *pg.SelectStmt) bool { return n.LimitOption == pg.LimitOption_LIMIT_OPTION_WITH_TIES }

func (s *scope) limit(n *pg.SelectStmt, q *query) {
	const maxCount = 1 << 60 // so that their sum does not overflow
	count := func(node *pg.Node, what, code string, otherwise int) int {
		if node == nil {
			return otherwise
		}
		v := s.constant(s.in(clause{name: what}).coerced(node, types.Int8, what), "the argument of "+what, locate(node))
		if v.IsNull() {
			return otherwise
		} else if v.Int() < 0 {
			s.fail(nowhere, code, "%s must not be negative", what)
		}
		return int(min(v.Int(), maxCount))
	}
	offset, limit := count(n.LimitOffset, "OFFSET", types.InvalidRowCountInOffset, 0), count(n.LimitCount, "LIMIT", types.InvalidRowCountInLimit, plan.NoLimit)
	if withTies(n) && limit > 0 {
		q.node, q.sorted = &plan.Sort{Input: q.node, Keys: q.order, Limit: offset + limit, Ranking: plan.Rank}, true
		limit = plan.NoLimit
	}
	if offset > 0 || limit != plan.NoLimit {
		q.node, q.sorted = &plan.Sort{Input: q.node, Keys: q.order, Offset: offset, Limit: limit}, true
	}
}
