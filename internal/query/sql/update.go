package sql

import (
	"slices"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/optimize"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// change is the rows that an UPDATE or DELETE picks. The table is the first item of the scope.
type change struct {
	*scope
	table  *Relation
	id     output
	rows   source
	where  *expr.Expr
	joined bool
}

func (b *binder) change(target *pg.RangeVar, with *pg.WithClause, others []*pg.Node, where *pg.Node) *change {
	table, name := b.writable(target)
	c := &change{scope: b.top(), table: table, joined: len(others) > 0}
	c.with(with)
	it, names := b.columnsOf(table, name)
	node, id := read(table, names), b.name("id")
	node.Columns, node.Names = append(node.Columns, plan.RowID), append(node.Names, id)
	c.id, c.rows = output{name: "id", typed: columnOf(id, types.Unknown)}, source{items: []*item{c.aliased(it, nil)}, build: ready(node)}
	if c.joined {
		c.rows = c.crossed(c.rows, c.from(others))
	}
	c.items = c.rows.items
	c.where = c.in(whereClause).condition(where, "WHERE")
	return c
}

// finish makes the plan, with the new row unless that is nil.
func (c *change) finish(row []output, returning []*pg.Node) Write {
	computed := mapList(row, func(o output) plan.Named { return plan.Named{Name: c.name(o.name), Expr: o.Expr} })
	for i, made := range computed {
		row[i].Expr = expr.Column(made.Name)
	}
	if row != nil {
		c.items = append([]*item{c.aliased(&item{name: c.items[0].name, columns: row}, nil)}, c.items[1:]...)
	}
	returned := c.shown(c.in(clause{name: "RETURNING"}).targets(returning))

	node := c.filter(c.rows.build(), c.where)
	if c.joined {
		node = &plan.Sort{Input: node, Partition: []*expr.Expr{c.id.Expr}, Limit: 1}
	}
	node = optimize.Extend(c.provide(node, plan.Exprs(computed)...), computed...)
	node = c.project(c.provide(node, exprsOf(valuesOf(returned))...), slices.Concat([]output{c.id}, row, returned))
	return Write{Table: c.table, Plan: c.optimized(node), Returning: describe(returned), All: c.all}
}

func (b *binder) update(n *pg.UpdateStmt) *Update {
	c := b.change(n.Relation, n.WithClause, n.FromClause, n.WhereClause)
	return &Update{c.finish(c.in(clause{name: "UPDATE"}).assignments(n.TargetList, c.table, c.items[0]), b.returnedBy(n.ReturningClause))}
}

func (b *binder) delete(n *pg.DeleteStmt) *Delete {
	return &Delete{b.change(n.Relation, n.WithClause, n.UsingClause, n.WhereClause).finish(nil, b.returnedBy(n.ReturningClause))}
}

// assignments binds a SET, and returns the whole new row.
func (s *scope) assignments(list []*pg.Node, table *Relation, old *item) []output {
	row, set := slices.Clone(old.columns), map[int]bool{}
	var several []typed
	for _, node := range list {
		target := node.GetResTarget()
		s.refuse(len(target.Indirection) > 0, target.Location, "assigning to a part of a column")
		place := s.placeOf(table, target.Name, target.Location)
		if set[place] {
			s.fail(nowhere, types.SyntaxError, "multiple assignments to same column %q", target.Name)
		}
		set[place] = true
		c, multi := table.Columns[place], target.Val.GetMultiAssignRef()
		if multi == nil {
			row[place].typed = s.assignment(target.Val, c)
			continue
		}
		items := multi.Source.GetRowExpr().GetArgs()
		if items == nil && multi.Colno == 1 {
			several = s.row(multi.Source)
		}
		if items != nil && len(items) == int(multi.Ncolumns) {
			row[place].typed = s.assignment(items[multi.Colno-1], c)
		} else if items == nil && len(several) == int(multi.Ncolumns) {
			row[place].typed = s.assigned(several[multi.Colno-1], c, target.Location)
		} else {
			s.fail(locate(multi.Source), types.SyntaxError, "number of columns does not match number of values")
		}
	}
	return row
}

// returnedBy lists the targets of a RETURNING clause, which may be nil.
func (b *binder) returnedBy(clause *pg.ReturningClause) []*pg.Node {
	b.refuse(len(clause.GetOptions()) > 0, nowhere, "RETURNING WITH")
	return clause.GetExprs()
}
