package pgcatalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/builtin"
)

// The kinds of relation, as in pg_class.
const (
	tableKind, viewKind, materializedKind, indexKind = "r", "v", "m", "i"
)

// An object has oids for itself, its primary key's index and that key's constraint.
const indexOffset, keyOffset, oidsPerObject = 1, 2, 3

func oidOf(o *catalog.Object) int64 { return firstObjectOID + oidsPerObject*int64(o.ID) }

// relation is a row of pg_class.
type relation struct {
	oid                int64
	schema, name, kind string
	// object is empty for system and event tables. For an index it is the table's.
	object *catalog.Object
	// columns is nil if the Source must be asked.
	columns []sql.Column
}

// constraint is a primary key or a check.
type constraint struct {
	oid              int64
	name, definition string
	table            *relation
	primary          bool
}

// model numbers all that the catalog has.
type model struct {
	relations   []*relation
	byOID       map[int64]*relation
	constraints []constraint
	routines    []*catalog.Object
}

func (c *Catalog) newModel() *model {
	m, none := &model{byOID: map[int64]*relation{}}, new(catalog.Object)
	add := func(r *relation) *relation {
		m.relations, m.byOID[r.oid] = append(m.relations, r), r
		return r
	}
	for i, t := range tables {
		add(&relation{int64(firstSystemTableOID + i), t.schema, t.name, viewKind, none, t.columns})
	}
	for i, name := range c.StatusTables {
		add(&relation{int64(firstSystemTableOID + len(tables) + i), system, name, viewKind, none, nil})
	}
	for i, name := range c.EventTables {
		if c.Objects.Relation(name) == nil {
			add(&relation{int64(firstEventTableOID + i), public, name, tableKind, none, nil})
		}
	}
	kinds := map[catalog.Kind]string{catalog.Table: tableKind, catalog.View: viewKind, catalog.MaterializedView: materializedKind}
	for _, o := range c.Objects.All() {
		if o.Kind.IsRoutine() {
			m.routines = append(m.routines, o)
		}
		if !o.Kind.IsRelation() {
			continue
		}
		r := add(&relation{oidOf(o), public, o.Name, kinds[o.Kind], o, []sql.Column{}})
		for _, each := range o.Columns {
			r.columns = append(r.columns, sql.Column{Name: each.Name, Type: each.Type(), NotNull: each.NotNull, Default: each.Default})
		}
		if r.hasKey() {
			index := add(&relation{r.oid + indexOffset, public, o.Name + "_pkey", indexKind, o, nil})
			for _, place := range o.PrimaryKey {
				index.columns = append(index.columns, sql.Column{Name: r.columns[place].Name, Type: r.columns[place].Type})
			}
			m.constraints = append(m.constraints, constraint{r.oid + keyOffset, index.name, "PRIMARY KEY (" + index.columnList() + ")", r, true})
		}
		for _, check := range o.Checks {
			m.constraints = append(m.constraints, constraint{int64(firstCheckOID + len(m.constraints)), check.Name, "CHECK (" + check.Text + ")", r, false})
		}
	}
	return m
}

func (r *relation) hasKey() bool { return r.kind == tableKind && len(r.object.PrimaryKey) > 0 }

func (r *relation) isEventTable() bool { return r.kind == tableKind && r.object.ID == 0 }

// keyNumbers counts columns from 1.
func (r *relation) keyNumbers() (numbers []int) {
	for _, place := range r.object.PrimaryKey {
		numbers = append(numbers, place+1)
	}
	return numbers
}

func (r *relation) columnList() string {
	var names []string
	for _, c := range r.columns {
		names = append(names, builtin.QuoteIdentifier(c.Name))
	}
	return strings.Join(names, ", ")
}

func (r *relation) indexDefinition() string {
	return fmt.Sprintf("CREATE UNIQUE INDEX %s ON public.%s USING btree (%s)", builtin.QuoteIdentifier(r.name), builtin.QuoteIdentifier(r.object.Name), r.columnList())
}

// query is that of a user's view, or null.
func (r *relation) query() any {
	return when(r.object.Text != "", " "+strings.TrimSpace(r.object.Text)+";")
}

func (r *relation) options() (options []string) {
	for name, value := range r.object.Options {
		options = append(options, name+"="+value)
	}
	slices.Sort(options)
	return options
}

// eachColumn visits the columns of all relations, with their numbers.
func (c *Catalog) eachColumn(visit func(r *relation, number int, column sql.Column)) (err error) {
	for _, r := range c.model().relations {
		columns := r.columns
		if columns == nil {
			if columns, err = c.Columns(r.name); err != nil {
				return err
			}
		}
		for place, column := range columns {
			visit(r, place+1, column)
		}
	}
	return nil
}

// ofRelations makes a row of each relation that is of some kinds.
func ofRelations(kinds string, describe func(*Catalog, *relation) row) func(*Catalog, func(row)) error {
	return func(c *Catalog, add func(row)) error {
		for _, r := range c.model().relations {
			if strings.Contains(kinds, r.kind) {
				add(describe(c, r))
			}
		}
		return nil
	}
}

func ofConstraints(describe func(constraint) row) func(*Catalog, func(row)) error {
	return func(c *Catalog, add func(row)) error {
		for _, each := range c.model().constraints {
			add(describe(each))
		}
		return nil
	}
}

func (c *Catalog) routine(oid int64) *catalog.Object {
	if o := c.Objects.ByID(uint64(oid-firstObjectOID) / oidsPerObject); o != nil && o.Kind.IsRoutine() && oidOf(o) == oid {
		return o
	}
	return nil
}

// size is zero for all but tables and materialized views.
func (c *Catalog) size(r *relation) (rows, bytes int64) {
	if r.object.ID == 0 || r.kind == viewKind || r.kind == indexKind {
		return 0, 0
	}
	return c.Size(r.object)
}
