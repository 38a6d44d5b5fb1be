package sql

import (
	"fmt"
	"slices"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/optimize"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// maxJoined bounds the tables of one FROM.
const maxJoined = 500

// source is a part of FROM.
type source struct {
	items []*item
	// build makes the plan, once. It waits until the query's expressions are bound, since they add columns to event tables.
	build func() plan.Node
	order []plan.SortKey
}

func ready(node plan.Node) func() plan.Node { return func() plan.Node { return node } }

func (s *scope) from(list []*pg.Node) source {
	if len(list) == 0 {
		return source{build: optimize.Unit}
	}
	all := s.fromItem(list[0], nil)
	for _, node := range list[1:] {
		all = s.crossed(all, s.fromItem(node, all.items))
	}
	return all
}

func (s *scope) crossed(left, right source) source {
	return source{items: s.together(left.items, right.items), build: func() plan.Node {
		return s.lateral(plan.InnerJoin, left.build(), right.build(), nil, "")
	}}
}

func (s *scope) together(left, right []*item) []*item {
	if len(left)+len(right) > 2*maxJoined {
		s.fail(nowhere, types.StatementTooComplex, "too many tables in FROM")
	}
	for _, it := range right {
		if it.name != "" && slices.ContainsFunc(left, func(other *item) bool { return other.name == it.name }) {
			s.fail(nowhere, types.DuplicateAlias, "table name %q specified more than once", it.name)
		}
	}
	return slices.Concat(left, right)
}

// fromItem binds a part of FROM, whose lateral parts see the items before it.
func (s *scope) fromItem(node *pg.Node, before []*item) source {
	s.spend()
	switch n := inner(node).(type) {
	case *pg.RangeVar:
		return s.named(s.nameOf(n), n.Alias, n.Location)
	case *pg.JoinExpr:
		return s.join(n, before)
	case *pg.RangeFunction:
		return s.fromFunction(n, before)
	case *pg.RangeSubselect:
		if !n.Lateral {
			before = nil
		}
		return s.derived(s.in(clause{name: "FROM"}).seeing(before).nested().query(n.Subquery), "", n.Alias)
	case *pg.RangeTableSample:
		s.refuse(true, n.Location, "TABLESAMPLE")
	}
	s.refuse(true, locate(node), "this kind of table ("+kindOf(node)+")")
	return source{}
}

func (b *binder) nameOf(n *pg.RangeVar) Name {
	b.refuse(n.Catalogname != "", n.Location, "a reference to another database")
	return Name{n.Schemaname, n.Relname}
}

// derived makes a source of a subquery.
func (s *scope) derived(q *query, name string, alias *pg.Alias) source {
	q = s.projected(q)
	for _, made := range plan.Columns(q.node) {
		s.level.labels[made] = "order"
	}
	return source{items: []*item{s.aliased(&item{name: name, columns: q.outputs}, alias)}, build: ready(q.node), order: q.order}
}

// aliased gives a new item its names, and notes that its columns are this query's.
func (s *scope) aliased(it *item, alias *pg.Alias) *item {
	if alias != nil {
		if it.name = alias.Aliasname; len(alias.Colnames) > len(it.columns) {
			s.fail(nowhere, types.InvalidColumnReference, "table %q has %d columns available but %d columns specified", it.name, len(it.columns), len(alias.Colnames))
		}
		it.columns = withNames(it.columns, stringsOf(alias.Colnames))
	}
	for _, c := range it.columns {
		s.own(it.name, c.name, c.typed)
	}
	return it
}

func (b *binder) relation(name Name, location int32) *Relation {
	r := must(b.Catalog.Relation(name.Schema, name.Name))
	if r == nil {
		raise(suggesting(b.errorAt(location, types.UndefinedTable, "relation %q does not exist", name), name.Name, slices.Clone(b.Catalog.RelationNames())))
	}
	b.depend(r, nil)
	return r
}

// named binds a relation, or a query of WITH.
func (s *scope) named(name Name, alias *pg.Alias, location int32) source {
	if name.Schema == "" {
		if q := s.cteNamed(name.Name, location); q != nil {
			return s.derived(q, name.Name, alias)
		}
	}
	r := s.relation(name, location)
	if r.Kind == View {
		return s.derived(s.view(r, location), name.Name, alias)
	}
	it, names := s.columnsOf(r, name.Name)
	var node plan.Node
	switch r.Kind {
	case EventTable:
		node = s.events(r, it, names, location)
	case SystemTable:
		s.refuse(s.maintained, location, fmt.Sprintf("reading %s %q in a materialized view", r.Kind, r.Name))
		node = &plan.External{Label: r.Name, Names: names, Produce: r.Produce}
	default:
		node = read(r, names)
	}
	return source{items: []*item{s.aliased(it, alias)}, build: ready(node)}
}

func (b *binder) columnsOf(r *Relation, name string) (*item, []string) {
	names := mapList(r.Columns, func(c Column) string { return b.name(c.Name) })
	it := rowItem(name, plainColumns(r.Columns), func(i int) string { return names[i] })
	it.key = mapList(r.PrimaryKey, func(place int) typed { return it.columns[place].typed })
	return it, names
}

func plainColumns(columns []Column) []types.Column {
	return mapList(columns, func(c Column) types.Column { return types.Column{Name: c.Name, Type: c.Type} })
}

func read(r *Relation, names []string) *plan.Read {
	node := &plan.Read{Relation: r.ID, Label: r.Name, Names: names}
	for place := range names {
		node.Columns = append(node.Columns, place)
	}
	return node
}

func (s *scope) view(r *Relation, location int32) (q *query) {
	if outer, stored := s.Catalog, s.stored; r.Catalog != nil {
		s.Catalog, s.stored = r.Catalog, true
		defer func() { s.Catalog, s.stored = outer, stored }()
	}
	s.expand(fmt.Sprintf("view %q", Name{r.Schema, r.Name}), location, func() {
		if q = s.top().query(parseOne(r.Query).tree); len(q.outputs) < len(r.Columns) {
			s.fail(location, types.InvalidObjectDefinition, "view %q has %d columns, but its query now gives %d", r.Name, len(r.Columns), len(q.outputs))
		}
	})
	q.outputs = withNames(q.outputs[:len(r.Columns)], mapList(r.Columns, func(c Column) string { return c.Name }))
	return q
}
