package sql

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/flow"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
)

type row = []column.Value

// database is a Catalog that keeps its rows in memory, and enforces no constraint.
type database struct {
	relations map[string]*Relation
	functions map[string][]*Function
	rows      map[uint64][]row
	zone      *time.Location
	lastID    uint64
}

func newDatabase() *database {
	field := func(name string) (Column, error) {
		return Column{Name: name, Type: types.Text, Expr: expr.Column(name)}, nil
	}
	logs := &Relation{Kind: EventTable, Name: "logs", Tables: []plan.Table{{Namespace: "L", Index: "default"}}, Field: field, Columns: []Column{
		{Name: "time", Type: types.TimestampTZ, Expr: expr.Column("time")},
		{Name: "source", Type: types.Text, Expr: expr.Column("source")},
		{Name: "status", Type: types.Int8, Expr: expr.Column("status")},
	}}
	settings := &Relation{Kind: SystemTable, Name: "settings", Columns: []Column{{Name: "name", Type: types.Text}}}
	settings.Produce = func(context.Context, func(*column.Changes) error) error { return nil }
	user := &Function{Name: "current_user", Bind: func([]builtin.Typed) (builtin.Typed, error) { return text("weir", types.Name), nil }}
	words := &Function{Kind: TableFunction, Name: "words", Args: []types.Column{{Type: types.Text}}}
	words.BindTable = func(args []column.Value) ([]types.Column, *plan.External, error) {
		return []types.Column{{Name: "word", Type: types.Text}}, &plan.External{Label: "words", Produce: func(_ context.Context, emit func(*column.Changes) error) error {
			words := mapList(strings.Fields(args[0].Text()), column.StringValue)
			return emit(&column.Changes{Rows: len(words), Vectors: []*column.Vector{column.Of(words...)}})
		}}, nil
	}
	return &database{
		relations: map[string]*Relation{"logs": logs, "settings": settings},
		functions: map[string][]*Function{"current_user": {user}, "words": {words}},
		rows:      map[uint64][]row{},
		zone:      time.UTC,
	}
}

func (d *database) Relation(_, name string) (*Relation, error) { return d.relations[name], nil }

func (d *database) RelationNames() []string { return slices.Sorted(maps.Keys(d.relations)) }

func (d *database) Functions(_, name string) ([]*Function, error) { return d.functions[name], nil }

func (d *database) Cast(arg builtin.Typed, _ types.Type) (builtin.Typed, bool, error) {
	return arg, false, nil
}

func (d *database) scope(params ...Param) Scope {
	return Scope{Catalog: d, Zone: d.zone, Now: time.Date(2026, 10, 28, 12, 0, 0, 0, time.UTC), Params: params}
}

func (d *database) bind(text string, params ...Param) (Statement, error) {
	parsed, err := Parse(text)
	if err != nil {
		return nil, err
	} else if len(parsed) != 1 {
		return nil, fmt.Errorf("%d statements", len(parsed))
	}
	return Bind(parsed[0], d.scope(params...))
}

// define applies a statement to the catalog, if it is one that changes that.
func (d *database) define(statement Statement) {
	add := func(r *Relation, columns []types.Column) {
		for _, c := range columns {
			r.Columns = append(r.Columns, Column{Name: c.Name, Type: c.Type})
		}
		d.lastID++
		r.ID, d.relations[r.Name] = d.lastID, r
	}
	switch s := statement.(type) {
	case *CreateTable:
		add(&Relation{Name: s.Name.Name, Columns: s.Columns, PrimaryKey: s.PrimaryKey}, nil)
	case *CreateView:
		add(&Relation{Kind: View, Name: s.Name.Name, Query: s.Text}, s.Query.Columns)
	case *CreateMaterializedView:
		add(&Relation{Kind: MaterializedView, Name: s.Name.Name}, s.Query.Columns)
	case *CreateFunction:
		d.functions[s.Name.Name] = append(d.functions[s.Name.Name], &s.Function)
	case *Drop:
		for _, object := range s.Objects {
			delete(d.relations, object.Name.Name)
			delete(d.functions, object.Name.Name)
		}
	}
}

// execute returns a statement's columns, and its rows as text.
func (d *database) execute(text string) (columns []types.Column, lines []string, err error) {
	statement, err := d.bind(text)
	if err != nil {
		return nil, nil, err
	}
	var rows []row
	switch s := statement.(type) {
	case *Query:
		rows, err = d.run(s.Plan)
	case *Insert:
		rows, err = d.insert(s)
	case *Update:
		rows, err = d.run(s.Plan)
		for i, r := range rows {
			width := 1 + len(s.Table.Columns)
			d.rows[s.Table.ID][r[0].Int()], rows[i] = r[1:width], r[width:]
		}
	case *Delete:
		rows, err = d.run(s.Plan)
		for i, r := range rows {
			d.rows[s.Table.ID][r[0].Int()], rows[i] = nil, r[1:]
		}
		d.rows[s.Table.ID] = slices.DeleteFunc(d.rows[s.Table.ID], func(r row) bool { return r == nil })
	default:
		d.define(statement)
	}
	if columns = resultColumns(statement); err != nil || columns == nil {
		return nil, nil, err
	}
	return columns, mapList(rows, func(r row) string {
		cells := slices.Repeat([]string{"NULL"}, len(r))
		for i, v := range r {
			if !v.IsNull() {
				cells[i] = string(types.AppendText(nil, columns[i].Type, v, d.zone))
			}
		}
		return strings.Join(cells, "|")
	}), nil
}

func (d *database) insert(s *Insert) (returned []row, err error) {
	rows, err := d.run(s.Plan)
	for _, r := range rows {
		stored := d.rows[s.Table.ID]
		at := slices.IndexFunc(stored, func(old row) bool { return slices.Equal(keyOf(s.Table, old), keyOf(s.Table, r)) })
		if s.OnConflict == nil || at < 0 {
			d.rows[s.Table.ID] = append(stored, r)
		} else if where := s.OnConflict.Where; s.OnConflict.Set != nil && (where == nil || evaluate([]*expr.Expr{where}, stored[at], r)[0].IsTrue()) {
			r = evaluate(s.OnConflict.Set, stored[at], r)
			stored[at] = r
		} else {
			continue
		}
		returned = append(returned, evaluate(s.Returned, r, nil))
	}
	return returned, err
}

func keyOf(table *Relation, r row) row {
	return mapList(table.PrimaryKey, func(place int) column.Value {
		v, _ := builtin.Key(literal(r[place], table.Columns[place].Type)).AsLiteral()
		return v
	})
}

func evaluate(exprs []*expr.Expr, stored, excluded row) row {
	values := map[string]*expr.Expr{}
	for place, v := range stored {
		values[RowColumn(place)] = expr.Literal(v)
	}
	for place, v := range excluded {
		values[ExcludedColumn(place)] = expr.Literal(v)
	}
	return mapList(exprs, func(e *expr.Expr) column.Value {
		v, _ := must(expr.Rewrite(e, func(part *expr.Expr) *expr.Expr { name, _ := part.AsColumn(); return values[name] })).AsLiteral()
		return v
	})
}

func (d *database) run(root plan.Node) (rows []row, err error) {
	if err := checkPlan(root); err != nil {
		return nil, err
	}
	account := memory.NewBudget("queries", 1<<30).Open()
	once := flow.Once{Read: d.read, Account: account}
	err = once.Run(context.Background(), root, func(batch *column.Changes) error {
		for i := range batch.Rows {
			for range batch.Weight(i) {
				rows = append(rows, mapList(batch.Vectors, func(v *column.Vector) column.Value { return v.At(i).Clone() }))
			}
		}
		return nil
	})
	return rows, err
}

// read gives only the rows that Keys lists, so that a wrong list shows.
func (d *database) read(_ context.Context, n *plan.Read, emit flow.Emit) error {
	var values plan.Values
	for id, r := range d.rows[n.Relation] {
		if n.Keys != nil && !slices.ContainsFunc(n.Keys, func(key row) bool { return slices.Equal(key, keyOf(d.relations[n.Label], r)) }) {
			continue
		}
		appendRow(&values, mapList(n.Columns, func(place int) column.Value {
			if place == plan.RowID {
				return column.IntValue(int64(id))
			}
			return r[place]
		}))
	}
	for _, batch := range values.Batches {
		if err := emit(batch); err != nil {
			return err
		}
	}
	return nil
}
