package sql

import (
	"fmt"
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/spelling"
)

// scope is the names that an expression can use.
type scope struct {
	*binder
	parent *scope
	level  *level
	items  []*item
	ctes   map[string]*cte
	// function is the one whose body this is in. Its arguments are the columns.
	function *item
}

// level is what the expressions of one SELECT have asked of its plan.
type level struct {
	outer  *level
	clause clause
	// within is the aggregate or window function whose arguments are being bound.
	within enclosure

	labels map[string]string // of the plan's columns that FROM makes, for errors
	usedAt map[string]int32  // where each was first used outside an aggregate
	// order is that of the only subquery in FROM.
	order   []plan.SortKey
	grouped bool // there is a GROUP BY or HAVING

	steps      map[string]*step // by the columns that they make
	clock      string
	windows    map[string]*pg.WindowDef
	aggregates []plan.Call
	groupings  []groupingCall
	repeats    map[string]string   // the column of each aggregate and window call, by its text
	sets       map[string][]output // the columns of each set-returning call, likewise
}

type enclosure struct{ aggregate, window bool }

// clause is a part of a statement, and what is allowed there.
type clause struct {
	name                             string
	aggregates, windows, sets, clock bool
	// rowOnly says that the expression must stand alone, without a plan.
	rowOnly      bool
	noSubqueries bool
}

var (
	selectClause = clause{name: "SELECT", aggregates: true, windows: true, sets: true}
	whereClause  = clause{name: "WHERE", clock: true}
	onClause     = clause{name: "JOIN conditions", clock: true}
	havingClause = clause{name: "HAVING", aggregates: true, clock: true}
	groupClause  = clause{name: "GROUP BY", sets: true}
	fromClause   = clause{name: "functions in FROM"}
)

// item is a table, subquery or join in FROM.
type item struct {
	name    string
	columns []output
	// qualified hides its columns from names without a table and from *, since a join has them.
	qualified bool
	// fields give columns of event tables that the catalog did not list.
	fields []func(name string) typed
	key    []typed
	// witness gives a column that is null only where an outer join found no row. It is nil outside such a join.
	witness func() typed
}

// output is a named value.
type output struct {
	name string
	typed
	location int32
}

func valuesOf(outputs []output) []typed {
	return mapList(outputs, func(o output) typed { return o.typed })
}

// top returns a scope without names.
func (b *binder) top() *scope { return (&scope{binder: b}).nested() }

// nested returns the scope of a query within this one.
func (s *scope) nested() *scope {
	outer := s.level
	if s.parent == nil {
		outer = nil // An aggregate in a function's body is never its caller's.
	}
	return &scope{binder: s.binder, parent: s, function: s.function, level: &level{
		outer: outer, labels: map[string]string{}, usedAt: map[string]int32{}, steps: map[string]*step{}, repeats: map[string]string{},
		sets: map[string][]output{},
	}}
}

// seeing returns the same scope with other items.
func (s *scope) seeing(items []*item) *scope {
	other := *s
	other.items = items
	return &other
}

// in sets the clause that is being bound.
func (s *scope) in(c clause) *scope {
	s.level.clause, s.level.clock = c, ""
	return s
}

// rowScope is for expressions that are computed from a row without a plan.
func (b *binder) rowScope(what string, items ...*item) *scope {
	return b.top().seeing(items).in(clause{name: what, rowOnly: true})
}

func rowItem(name string, columns []types.Column, nameOf func(int) string) *item {
	it := &item{name: name}
	for i, c := range columns {
		it.columns = append(it.columns, output{name: c.Name, typed: columnOf(nameOf(i), c.Type)})
	}
	return it
}

// own notes that FROM makes a column.
func (s *scope) own(table, name string, value typed) {
	if table != "" {
		name = table + "." + name
	}
	if made, ok := value.Expr.AsColumn(); ok {
		s.level.labels[made] = name
	}
}

// find returns the column with a name, among the items that do not hide it.
func (s *scope) find(items []*item, name string, qualified bool, location int32) (value typed, found bool) {
	for _, it := range items {
		for _, c := range it.columns {
			if c.name != name || it.qualified && !qualified {
				continue
			} else if found {
				s.fail(location, types.AmbiguousColumn, "column reference %q is ambiguous", name)
			}
			value, found = c.typed, true
		}
	}
	return value, found
}

// findField is find for the fields of event tables.
func (s *scope) findField(items []*item, name string, qualified bool, location int32) (typed, bool) {
	var fields []func(string) typed
	for _, it := range items {
		if qualified || !it.qualified {
			fields = append(fields, it.fields...)
		}
	}
	if len(fields) > 1 {
		s.fail(location, types.AmbiguousColumn, "column reference %q is ambiguous", name)
	} else if len(fields) == 0 {
		return typed{}, false
	}
	return fields[0](name), true
}

// itemNamed returns nil if no table has the name.
func (s *scope) itemNamed(name string) (*item, *scope) {
	for ; s != nil; s = s.parent {
		for _, it := range s.items {
			if it.name == name {
				return it, s
			}
		}
	}
	return nil, nil
}

// reference splits a column's name. That of * is empty.
func (s *scope) reference(ref *pg.ColumnRef) (table, name string) {
	parts := stringsOf(ref.Fields)
	s.refuse(len(parts) > 3, ref.Location, "a reference to another database")
	if len(parts) > 1 {
		table = parts[len(parts)-2]
	}
	return table, parts[len(parts)-1]
}

func (s *scope) column(ref *pg.ColumnRef) typed {
	table, name := s.reference(ref)
	s.refuse(name == "", ref.Location, "a whole row as a value")
	lookups := []func(*scope, []*item, string, bool, int32) (typed, bool){(*scope).find, (*scope).findField}
	if table != "" {
		it, owner := s.itemNamed(table)
		if it == nil && s.function != nil && s.function.name == table {
			it, owner = s.function, s
		} else if it == nil {
			s.failOnTable(table, ref.Location)
		}
		for _, lookup := range lookups {
			if value, ok := lookup(s, []*item{it}, name, true, ref.Location); ok {
				return owner.use(value, ref.Location)
			}
		}
		s.failOnColumn([]*item{it}, table+"."+name, name, ref.Location)
	}
	var visible []*item
	for _, lookup := range lookups {
		for owner := s; owner != nil; owner = owner.parent {
			if value, ok := lookup(s, owner.items, name, false, ref.Location); ok {
				return owner.use(value, ref.Location)
			}
		}
		if s.function != nil {
			if value, ok := s.find([]*item{s.function}, name, true, ref.Location); ok {
				return value
			}
		}
	}
	it, _ := s.itemNamed(name)
	s.refuse(it != nil, ref.Location, "a whole row as a value")
	for owner := s; owner != nil; owner = owner.parent {
		visible = append(visible, owner.items...)
	}
	s.failOnColumn(visible, fmt.Sprintf("%q", name), name, ref.Location)
	return typed{}
}

func (s *scope) use(value typed, location int32) typed {
	if l := s.level; l.clause.aggregates && !l.within.aggregate {
		for _, name := range value.Expr.Columns() {
			if _, ok := l.usedAt[name]; !ok {
				l.usedAt[name] = location
			}
		}
	}
	return value
}

func (s *scope) failOnTable(table string, location int32) {
	var names []string
	for owner := s; owner != nil; owner = owner.parent {
		names = append(names, mapList(owner.items, func(it *item) string { return it.name })...)
	}
	raise(suggesting(s.errorAt(location, types.UndefinedTable, "missing FROM-clause entry for table %q", table), table, names))
}

func (s *scope) failOnColumn(items []*item, spelled, name string, location int32) {
	var names []string
	for _, it := range items {
		names = append(names, mapList(it.columns, func(c output) string { return c.name })...)
	}
	raise(suggesting(s.errorAt(location, types.UndefinedColumn, "column %s does not exist", spelled), name, names))
}

func suggesting(err *types.Error, name string, candidates []string) *types.Error {
	nearest := spelling.Suggest(name, slices.DeleteFunc(candidates, func(c string) bool { return c == "" || c == name }))
	if nearest != "" {
		if err.Hint = fmt.Sprintf("Did you mean %q?", nearest); strings.EqualFold(nearest, name) {
			err.Hint += " A name with capitals needs its double quotes."
		}
	}
	return err
}

// star returns the columns for *, table.* or (row).*, and false for any other expression.
func (s *scope) star(n *pg.Node) (columns []output, ok bool) {
	ref := n.GetColumnRef()
	if parts := n.GetAIndirection().GetIndirection(); len(parts) == 1 && parts[0].GetAStar() != nil {
		return s.fieldsOf(n.GetAIndirection().Arg), true
	} else if ref == nil {
		return nil, false
	}
	table, name := s.reference(ref)
	owner := s
	switch {
	case name != "":
		return nil, false
	case table != "":
		var it *item
		if it, owner = s.itemNamed(table); it == nil {
			s.failOnTable(table, ref.Location)
		}
		columns = it.columns
	case len(s.items) == 0:
		s.fail(ref.Location, types.SyntaxError, "SELECT * with no tables specified is not valid")
	default:
		for _, it := range s.items {
			if !it.qualified {
				columns = append(columns, it.columns...)
			}
		}
	}
	return owner.useAll(columns, ref.Location), true
}

func (s *scope) useAll(columns []output, location int32) []output {
	return mapList(columns, func(c output) output { return output{c.name, s.use(c.typed, location), location} })
}

// owning returns the innermost level that makes a column that these read, or else this one.
func (l *level) owning(exprs []*expr.Expr) *level {
	for owner := l; owner != nil; owner = owner.outer {
		for _, e := range exprs {
			if slices.ContainsFunc(e.Columns(), func(name string) bool { return owner.labels[name] != "" || owner.steps[name] != nil }) {
				return owner
			}
		}
	}
	return l
}
