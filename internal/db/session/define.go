package session

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/storage/relation"
)

// define runs a statement that changes the catalog, after committing the statements of its message that came before it.
func (x *execution) define(statement sql.Statement) error {
	var run func() error
	switch s := statement.(type) {
	case *sql.CreateTable:
		x.outcome.Command, run = "CREATE TABLE", func() error { return x.createTable(s) }
	case *sql.CreateView:
		x.outcome.Command, run = "CREATE VIEW", func() error { return x.createView(s) }
	case *sql.CreateMaterializedView:
		x.outcome.Command, run = "CREATE MATERIALIZED VIEW", func() error { return x.createMaterializedView(s) }
	case *sql.AlterMaterializedView:
		x.outcome.Command, run = "ALTER MATERIALIZED VIEW", func() error { return x.alterMaterializedView(s) }
	case *sql.Refresh:
		x.outcome.Command, run = "REFRESH MATERIALIZED VIEW", func() error { return x.refresh(s) }
	case *sql.CreateFunction:
		x.outcome.Command, run = "CREATE FUNCTION", func() error { return x.createFunction(s) }
	case *sql.CreateAggregate:
		x.outcome.Command, run = "CREATE AGGREGATE", func() error { return x.createAggregate(s) }
	case *sql.CreateSubscription:
		x.outcome.Command, run = "CREATE SUBSCRIPTION", func() error { return x.createSubscription(s) }
	case *sql.DropSubscription:
		x.outcome.Command, run = "DROP SUBSCRIPTION", func() error { return x.dropSubscription(s) }
	case *sql.CreateConnector:
		x.outcome.Command, run = "CREATE "+upper(connectorKind(s.Sink)), func() error { return x.createConnector(s) }
	case *sql.DropConnector:
		x.outcome.Command, run = "DROP "+upper(connectorKind(s.Sink)), func() error { return x.dropConnector(s) }
	case *sql.Drop:
		x.outcome.Command, run = "DROP "+upper(s.Kind), func() error { return x.drop(s) }
	default:
		return types.Errorf(types.FeatureNotSupported, "this statement is not supported")
	}
	if x.Status() != 'I' {
		return &types.Error{
			Code: types.ActiveTransaction, Message: x.outcome.Command + " cannot run inside a transaction block",
			Hint: "Transactions hold writes and queries. Turn autocommit on to change definitions.",
		}
	} else if err := cmp.Or(x.refuseIfReadOnly(), x.EndImplicit(x.ctx)); err != nil {
		return err
	} else if err := x.settle(); err != nil {
		return err
	}
	return run()
}

func checkSchema(name sql.Name) error {
	if name.Schema != "" && name.Schema != publicSchema {
		return types.Errorf(types.InvalidSchemaName, "schema %q does not exist, or cannot be changed; use public", name.Schema)
	}
	return nil
}

// checkFree refuses a name that a relation has.
func (x *execution) checkFree(c *catalog.Catalog, name string) error {
	if isEventTable(name) {
		return types.Errorf(types.DuplicateTable, "relation %q already exists: it is an event table", name)
	} else if c.Relation(name) != nil || x.resolver.systemRelation("", name) != nil {
		return types.Errorf(types.DuplicateTable, "relation %q already exists", name)
	}
	return nil
}

// skipsTaken reports whether IF NOT EXISTS applies.
func (x *execution) skipsTaken(ifNotExists bool, name string) bool {
	if !ifNotExists || x.checkFree(x.resolver.catalog, name) == nil {
		return false
	}
	x.notice(types.DuplicateTable, "relation %q already exists, skipping", name)
	return true
}

var errRedefined = types.Errorf(types.SerializationFailure, "a definition that this statement uses was changed while it ran; try again")

// checkUnchanged refuses to go on if what some objects use is not in one catalog as it was in another.
func checkUnchanged(then, now *catalog.Catalog, objects ...*catalog.Object) error {
	for _, o := range objects {
		for _, id := range append([]uint64{o.ID}, o.Uses...) {
			if !sameDefinition(then.ByID(id), now.ByID(id)) {
				return errRedefined
			} else if used := then.ByID(id); used != nil && id != o.ID {
				if err := checkUnchanged(then, now, used); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// sameDefinition disregards what may change in a materialized view while it runs.
func sameDefinition(a, b *catalog.Object) bool {
	return a == b || a != nil && b != nil && a.Instance != 0 && a.Instance == b.Instance
}

func (x *execution) createTable(s *sql.CreateTable) error {
	if err := checkSchema(s.Name); err != nil || x.skipsTaken(s.IfNotExists, s.Name.Name) {
		return err
	}
	o := &catalog.Object{ID: x.engine.newID(), Kind: catalog.Table, Name: s.Name.Name, PrimaryKey: s.PrimaryKey, Uses: x.resolver.idsOf(s.Uses)}
	for _, name := range slices.Sorted(maps.Keys(s.Options)) {
		value, valid := onOrOff(s.Options[name])
		if o.AppendOnly = value == "on"; name != "append_only" || !valid {
			return types.Errorf(types.InvalidParameterValue, "invalid parameter %s = %q: a table has only append_only, which is true or false", name, s.Options[name])
		}
	}
	for _, c := range s.Columns {
		o.Columns = append(o.Columns, catalog.Column{Name: c.Name, OID: c.Type.OID, Mod: c.Type.Mod, NotNull: c.NotNull, Default: c.Default})
	}
	for _, check := range s.Checks {
		o.Checks = append(o.Checks, catalog.Check(check))
	}
	create := func(batches []*column.Changes) error {
		return x.engine.redefine(x.ctx, func(c *catalog.Catalog) (*change, error) {
			return &change{set: []*catalog.Object{o}, also: func(tx *relation.Tx) error {
				err := tx.CreateTable(o.ID, len(o.Columns), len(o.PrimaryKey) > 0)
				for i := 0; i < len(batches) && err == nil; i++ {
					err = tx.Adopt(o.ID, nil, batches[i])
				}
				return err
			}}, cmp.Or(x.checkFree(c, o.Name), checkUnchanged(x.resolver.catalog, c, o))
		})
	}
	if s.As == nil {
		return create(nil)
	} else if x.resolver.streams {
		return errNotStreamable
	}
	return x.read(s.As.Plan, func(r *reading) error {
		batches, err := r.collect(x.ctx, s.As.Plan, r.Account)
		x.outcome.Command, x.outcome.Counted = "SELECT", true
		for _, batch := range batches {
			x.outcome.Rows += int64(batch.Rows)
		}
		if err != nil {
			return err
		}
		return create(batches)
	})
}
