package session

import (
	"maps"
	"slices"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/db/pgcatalog"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
)

const systemSchema = "pg_catalog"

// system is the statement's view of pg_catalog and information_schema.
func (r *resolver) system() *pgcatalog.Catalog {
	if r.pgcatalog != nil {
		return r.pgcatalog
	}
	source := pgcatalog.Source{
		Objects: r.catalog, EventTables: eventTableNames, StatusTables: slices.Sorted(maps.Keys(statusTables)),
		Columns: r.systemColumns, Size: r.engine.sizeOf, Setting: r.session.Setting,
	}
	for _, key := range slices.Sorted(maps.Keys(knownSettings)) {
		source.Settings = append(source.Settings, knownSettings[key].name)
	}
	r.pgcatalog = pgcatalog.New(source)
	return r.pgcatalog
}

func (r *resolver) systemColumns(name string) ([]sql.Column, error) {
	if table, found := statusTables[name]; found {
		return table.columns, nil
	}
	relation, err := r.eventRelation(name)
	if err != nil {
		return nil, err
	}
	return relation.Columns, nil
}

func (e *Engine) sizeOf(o *catalog.Object) (rows, bytes int64) {
	if o.Kind == catalog.MaterializedView {
		return e.options.Views.Rows(o.Instance), e.options.Views.DiskBytes(o.Instance)
	}
	snapshot := e.options.Tables.Snapshot(nil)
	defer snapshot.Release()
	return snapshot.Rows(o.ID), snapshot.Bytes(o.ID)
}

// systemRelation returns a table of pg_catalog or information_schema, or nil.
func (r *resolver) systemRelation(schema, name string) *sql.Relation {
	if status := r.engine.statusRelation(name); status != nil && (schema == "" || schema == systemSchema) {
		return status
	}
	return r.system().Relation(schema, name)
}

// needsSession refuses, in a stored definition, what depends on the session or the catalog.
func needsSession(what string) error {
	return types.Errorf(types.FeatureNotSupported, "%s cannot be used in a materialized view, whose rows must follow from its inputs", what)
}

func (r *resolver) systemFunctions(schema, name string) []*sql.Function {
	if schema != "" && schema != systemSchema || !pgcatalog.IsFunction(name) {
		return nil
	}
	functions := r.system().Functions(name)
	if r.session == nil {
		for _, f := range functions {
			f.Bind = func([]builtin.Typed) (builtin.Typed, error) { return builtin.Typed{}, needsSession(name + "()") }
		}
	}
	return functions
}

// Cast implements sql.Catalog.
func (r *resolver) Cast(arg builtin.Typed, to types.Type) (builtin.Typed, bool, error) {
	cast, done, err := r.system().Cast(arg, to)
	if done && r.session == nil {
		err = needsSession("the name of an object")
	}
	return cast, done, err
}
