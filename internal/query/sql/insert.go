package sql

import (
	"fmt"
	"slices"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/optimize"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// writable returns a table that a statement changes, and the name that it goes by.
func (b *binder) writable(n *pg.RangeVar) (*Relation, string) {
	table := b.relation(b.nameOf(n), n.Location)
	if table.Kind != Table {
		b.fail(n.Location, types.WrongObjectType, "cannot change %s %q", table.Kind, table.Name)
	} else if n.Alias != nil {
		return table, n.Alias.Aliasname
	}
	return table, n.Relname
}

func (b *binder) placeOf(table *Relation, name string, location int32) int {
	names := mapList(table.Columns, func(c Column) string { return c.Name })
	place := slices.Index(names, name)
	if place < 0 {
		raise(suggesting(b.errorAt(location, types.UndefinedColumn, "column %q of relation %q does not exist", name, table.Name), name, names))
	}
	return place
}

// placesOf returns those of a list of columns, or of all if it is empty.
func (b *binder) placesOf(table *Relation, list []*pg.Node) (places []int) {
	for _, node := range list {
		name := node.GetString_().GetSval()
		if target := node.GetResTarget(); target != nil {
			b.refuse(len(target.Indirection) > 0, target.Location, "assigning to a part of a column")
			name = target.Name
		}
		place := b.placeOf(table, name, locate(node))
		if slices.Contains(places, place) {
			b.fail(locate(node), types.DuplicateColumn, "column %q specified more than once", name)
		}
		places = append(places, place)
	}
	for place := 0; len(list) == 0 && place < len(table.Columns); place++ {
		places = append(places, place)
	}
	return places
}

func columnsAt(table *Relation, places []int) []Column {
	return mapList(places, func(place int) Column { return table.Columns[place] })
}

func wrongColumnType(c Column, t types.Type) *types.Error {
	return &types.Error{
		Code: types.DatatypeMismatch, Hint: "You will need to rewrite or cast the expression.",
		Message: fmt.Sprintf("column %q is of type %s but expression is of type %s", c.Name, c.Type.Base(), t.Base()),
	}
}

func (b *binder) assigned(value typed, c Column, location int32) typed {
	if value.Type != types.Unknown && !builtin.CanCast(value.Type, c.Type, builtin.Assignment) {
		b.check(wrongColumnType(c, value.Type), location)
	}
	return b.cast(value, c.Type, builtin.Assignment, location)
}

// assignment binds the value for a column, which may be DEFAULT.
func (s *scope) assignment(n *pg.Node, c Column) typed {
	if n.GetSetToDefault() != nil {
		return s.defaultOf(c)
	}
	return s.assigned(s.expr(n), c, locate(n))
}

func (s *scope) defaultOf(c Column) typed {
	if c.Default == "" {
		return null(c.Type)
	}
	return s.assigned((&scope{binder: s.binder, level: s.level}).exprText(c.Default), c, nowhere)
}

func (b *binder) insert(n *pg.InsertStmt) *Insert {
	b.refuse(n.Override != pg.OverridingKind_OVERRIDING_NOT_SET, nowhere, "OVERRIDING")
	table, name := b.writable(n.Relation)
	s := b.top()
	s.with(n.WithClause)
	places := b.placesOf(table, n.Cols)
	// fit checks the number of values in a row, and returns their columns.
	fit := func(width int) []Column {
		if width > len(places) {
			b.fail(nowhere, types.SyntaxError, "INSERT has more expressions than target columns")
		} else if width < len(n.Cols) {
			b.fail(locate(n.Cols[width]), types.SyntaxError, "INSERT has more target columns than expressions")
		}
		return columnsAt(table, places[:width])
	}
	rows := optimize.Unit()
	switch given := n.SelectStmt.GetSelectStmt(); {
	case b.source.rows != nil:
		rows = b.literalValues(b.source.rows, fit(b.source.rows.width))
	case given == nil:
	case len(given.ValuesLists) > 0 && len(given.SortClause)+len(given.LockingClause) == 0 && given.LimitCount == nil && given.LimitOffset == nil && given.WithClause == nil:
		targets := fit(len(given.ValuesLists[0].GetList().Items))
		s.in(clause{name: "VALUES"})
		rows = s.rowsOf(mapList(given.ValuesLists, func(list *pg.Node) (row []typed) {
			for i, item := range s.sameLength(list, given.ValuesLists[0]) {
				row = append(row, s.assignment(item, targets[i]))
			}
			return row
		}), mapList(targets, func(c Column) string { return b.name(c.Name) }))
	default:
		q := s.nested().selectStatement(given)
		for i, c := range fit(len(q.outputs)) {
			q.outputs[i].typed = b.assigned(q.outputs[i].typed, c, q.outputs[i].location)
		}
		rows = b.project(q.inOrder(), q.outputs)
	}
	insert := &Insert{Write: Write{Table: table, Plan: s.wholeRows(table, places, rows)}}
	stored := rowItem(name, plainColumns(table.Columns), RowColumn)
	if n.OnConflictClause != nil {
		insert.OnConflict = b.onConflict(n.OnConflictClause, table, stored)
	}
	returned := b.shown(b.rowScope("the RETURNING of an INSERT", stored).targets(b.returnedBy(n.ReturningClause)))
	insert.Returning, insert.Returned, insert.All = describe(returned), exprsOf(valuesOf(returned)), b.all
	return insert
}

// wholeRows adds defaults to rows whose columns are those at the first places.
func (s *scope) wholeRows(table *Relation, places []int, rows plan.Node) plan.Node {
	s.in(clause{name: "DEFAULT expressions"})
	given, whole := plan.Columns(rows), make([]output, len(table.Columns))
	for place, c := range table.Columns {
		if at := slices.Index(places[:len(given)], place); at >= 0 {
			whole[place] = output{name: c.Name, typed: columnOf(given[at], c.Type)}
		} else {
			whole[place] = output{name: c.Name, typed: s.defaultOf(c)}
		}
	}
	if _, ok := rows.(*plan.Values); ok && len(given) == len(whole) && slices.IsSorted(places) {
		return rows
	}
	return s.optimized(s.project(s.provide(rows, exprsOf(valuesOf(whole))...), whole))
}

func (b *binder) onConflict(n *pg.OnConflictClause, table *Relation, stored *item) *OnConflict {
	update := n.Action == pg.OnConflictAction_ONCONFLICT_UPDATE
	switch target := n.Infer; {
	case target == nil && update:
		b.fail(n.Location, types.SyntaxError, "ON CONFLICT DO UPDATE requires inference specification or constraint name")
	case target == nil:
	case target.Conname != "":
		if target.Conname != table.Name+"_pkey" || len(table.PrimaryKey) == 0 {
			b.fail(nowhere, types.UndefinedObject, "constraint %q for table %q does not exist", target.Conname, table.Name)
		}
	default:
		b.refuse(target.WhereClause != nil, target.Location, "a condition on the target of ON CONFLICT")
		places := mapList(target.IndexElems, func(node *pg.Node) int {
			element := node.GetIndexElem()
			b.refuse(element.Name == "" || len(element.Collation)+len(element.Opclass) > 0, target.Location, "a target of ON CONFLICT that is not a plain column")
			return b.placeOf(table, element.Name, target.Location)
		})
		if slices.Sort(places); !slices.Equal(slices.Compact(places), slices.Sorted(slices.Values(table.PrimaryKey))) {
			b.fail(nowhere, types.InvalidColumnReference, "there is no unique or exclusion constraint matching the ON CONFLICT specification")
		}
	}
	if len(table.PrimaryKey) == 0 {
		return nil
	} else if !update {
		return &OnConflict{}
	}
	s := b.rowScope("ON CONFLICT", stored, rowItem("excluded", plainColumns(table.Columns), ExcludedColumn))
	return &OnConflict{Set: exprsOf(valuesOf(s.assignments(n.TargetList, table, stored))), Where: expr.And(s.condition(n.WhereClause, "WHERE"))}
}
