package session

import (
	"context"
	"slices"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/db/pgcatalog"
	"github.com/weirdb/weir/internal/query/sql"
)

// publicSchema holds all that users define, and the event tables.
const publicSchema = "public"

// resolver is the sql.Catalog of one statement.
type resolver struct {
	ctx     context.Context
	engine  *Engine
	catalog *catalog.Catalog
	// session is nil when a stored view is bound.
	session *Session
	// fields, if it has an event table, replaces the columns that its rows now have.
	fields map[string][]catalog.Column
	// eventTables are those that it has resolved, and events is shared with the resolvers of plain views.
	eventTables map[string]*eventTable
	events      *eventUse

	relations map[string]*sql.Relation
	// objects tells which definition each relation or function came from.
	objects map[any]*catalog.Object
	// instances marks the ids of materialized views.
	instances map[uint64]bool
	// streams says that the statement follows a changelog.
	streams bool
	// pgcatalog is nil until it is needed.
	pgcatalog *pgcatalog.Catalog
}

func (e *Engine) newResolver(ctx context.Context, c *catalog.Catalog, s *Session) *resolver {
	return &resolver{
		ctx: ctx, engine: e, catalog: c, session: s, eventTables: map[string]*eventTable{}, events: &eventUse{seen: map[string]*eventFacts{}},
		relations: map[string]*sql.Relation{}, objects: map[any]*catalog.Object{}, instances: map[uint64]bool{},
	}
}

// Relation implements sql.Catalog.
func (r *resolver) Relation(schema, name string) (relation *sql.Relation, err error) {
	if schema != "" && schema != publicSchema {
		return r.systemRelation(schema, name), nil
	} else if known := r.relations[name]; known != nil {
		return known, nil
	}
	if o := r.catalog.Relation(name); o != nil {
		relation = r.relationOf(o)
		r.objects[relation] = o
	} else if isEventTable(name) {
		relation, err = r.eventRelation(name)
	} else {
		return r.systemRelation(schema, name), nil
	}
	r.relations[name] = relation
	return relation, err
}

func (r *resolver) relationOf(o *catalog.Object) *sql.Relation {
	relation := &sql.Relation{Schema: publicSchema, Name: o.Name, ID: o.ID, PrimaryKey: o.PrimaryKey}
	for _, c := range o.Columns {
		relation.Columns = append(relation.Columns, sql.Column{Name: c.Name, Type: c.Type(), NotNull: c.NotNull, Default: c.Default})
	}
	switch o.Kind {
	case catalog.View:
		relation.Kind, relation.Query, relation.Catalog = sql.View, o.Text, r.within(o)
	case catalog.MaterializedView:
		relation.Kind, relation.ID, r.instances[o.Instance] = sql.MaterializedView, o.Instance, true
		if r.session != nil {
			relation.Rows = r.engine.options.Views.Rows(o.Instance)
		}
	case catalog.Table:
		if r.session != nil {
			snapshot := r.engine.options.Tables.Snapshot(nil)
			defer snapshot.Release()
			relation.Rows = snapshot.Rows(o.ID)
		}
	}
	return relation
}

// RelationNames implements sql.Catalog.
func (r *resolver) RelationNames() []string {
	names := slices.Clone(eventTableNames)
	for _, o := range r.catalog.All() {
		if o.Kind.IsRelation() {
			names = append(names, o.Name)
		}
	}
	return names
}

// Functions implements sql.Catalog.
func (r *resolver) Functions(schema, name string) (functions []*sql.Function, _ error) {
	if schema == "" || schema == publicSchema {
		for _, o := range r.catalog.Named(name, catalog.Kind.IsRoutine) {
			f, err := r.engine.routines.compile(r, o)
			if err != nil {
				return nil, err
			}
			functions, r.objects[f] = append(functions, f), o
		}
		functions = slices.Concat(functions, r.engine.goFunctions(name), r.changesFunctions(name), r.eventFunctions(name))
	}
	return append(functions, r.systemFunctions(schema, name)...), nil
}

// idsOf returns the objects among some dependencies.
func (r *resolver) idsOf(used sql.Dependencies) (ids []uint64) {
	add := func(key any) {
		if o := r.objects[key]; o != nil && !slices.Contains(ids, o.ID) {
			ids = append(ids, o.ID)
		}
	}
	for _, relation := range used.Relations {
		add(relation)
	}
	for _, f := range used.Functions {
		add(f)
	}
	return ids
}
