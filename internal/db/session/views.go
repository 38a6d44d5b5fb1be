package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/stream/view"
)

func (x *execution) createView(s *sql.CreateView) error {
	if x.resolver.streams {
		return errNotStreamable
	}
	return x.installView(s.Name, s.Replace, s.Query, &catalog.Object{Kind: catalog.View, Text: s.Text})
}

func (x *execution) createMaterializedView(s *sql.CreateMaterializedView) error {
	if x.skipsTaken(s.IfNotExists, s.Name.Name) {
		return nil
	}
	return x.installView(s.Name, s.Replace, s.Query, &catalog.Object{Kind: catalog.MaterializedView, Text: s.Text, Options: s.Options})
}

func (x *execution) installView(name sql.Name, replace bool, q *sql.Query, o *catalog.Object) error {
	o.Name, o.Columns, o.Uses = name.Name, catalog.ColumnsOf(q.Columns), x.resolver.idsOf(q.Direct)
	o.Zone, o.Fields = x.settings.zone.String(), x.resolver.fixedFields()
	c := x.resolver.catalog
	old := c.Relation(o.Name)
	switch err := checkSchema(name); {
	case err != nil:
		return err
	case old == nil || !replace:
		o.ID = x.engine.newID()
		return x.install(o, func(c *catalog.Catalog) error { return x.checkFree(c, o.Name) })
	case old.Kind != o.Kind:
		return types.Errorf(types.WrongObjectType, "%q is not a %s", o.Name, o.Kind)
	}
	if dependents := c.Dependents(old.ID); len(dependents) > 0 && !slices.Equal(old.Columns, o.Columns) {
		return types.Errorf(types.InvalidTableDefinition, "cannot change the columns of %s, because %s depends on it", old, dependents[0])
	}
	o.ID = old.ID
	return x.install(o, nil)
}

// install adds or replaces an object, if the catalog passes a test. Each materialized view that it is or
// that uses it is built anew beside the old one, and all are swapped in one commit.
func (x *execution) install(o *catalog.Object, test func(*catalog.Catalog) error) error {
	e, before := x.engine, x.resolver.catalog
	if test == nil {
		test = func(*catalog.Catalog) error { return nil }
	} else if err := test(before); err != nil {
		return err
	}
	dependents := before.Dependents(o.ID)
	if slices.ContainsFunc(o.Uses, func(id uint64) bool { return id == o.ID || slices.Contains(dependents, before.ByID(id)) }) {
		return types.Errorf(types.InvalidObjectDefinition, "%s would depend on itself", o)
	}
	set, draft := []*catalog.Object{o}, before.With([]*catalog.Object{o}, nil)
	for _, dependent := range dependents {
		if dependent.Kind == catalog.MaterializedView {
			set = append(set, new(*dependent))
		}
	}
	var built []*catalog.Object
	defer func() { e.stopViews(built) }()
	for _, next := range set {
		if next.Kind != catalog.MaterializedView {
			continue
		}
		next.Instance, next.ChangesFrom = e.newID(), 0
		draft = draft.With([]*catalog.Object{next}, nil)
		definition, err := e.define(x.ctx, draft, next)
		if err == nil {
			err = e.options.Views.Build(x.ctx, definition)
		}
		if err != nil {
			return err
		}
		built = append(built, next)
	}
	if len(built) > 0 {
		if err := e.options.Views.Checkpoint(x.ctx); err != nil {
			return err
		}
	}
	return e.redefine(x.ctx, func(now *catalog.Catalog) (*change, error) {
		if !slices.EqualFunc(now.Dependents(o.ID), dependents, sameDefinition) {
			return nil, errRedefined
		}
		c := &change{set: set, built: built}
		built = nil
		for _, next := range c.built {
			if old := now.ByID(next.ID); old != nil {
				c.retired = append(c.retired, old)
			}
		}
		return c, cmp.Or(test(now), checkUnchanged(before, now, set...))
	})
}

// stopViews ends the instances among some objects, readers first.
func (e *Engine) stopViews(objects []*catalog.Object) {
	for _, o := range slices.SortedFunc(slices.Values(objects), func(a, b *catalog.Object) int { return cmp.Compare(b.Instance, a.Instance) }) {
		if o.Instance != 0 {
			e.options.Views.Drop(o.Instance)
		}
	}
}

// define binds a stored materialized view. It gives the same plan each time.
func (e *Engine) define(ctx context.Context, c *catalog.Catalog, o *catalog.Object) (view.Definition, error) {
	definition := view.Definition{ID: o.Instance, Name: o.Name, Subscribed: o.ChangesFrom != 0}
	options, err := parseViewOptions(o.Options)
	if err != nil {
		return definition, err
	}
	zone, err := types.LoadZone(o.Zone)
	if err != nil {
		return definition, err
	}
	r := e.newResolver(ctx, c, nil)
	r.fields = o.Fields
	q, err := sql.BindView(o.Text, sql.Scope{Catalog: r, Zone: zone})
	if err != nil {
		cause := *AsError(err)
		cause.Message, cause.Position = fmt.Sprintf("%s: %s", o, cause.Message), 0
		return definition, &cause
	} else if !slices.EqualFunc(q.Columns, o.Columns, func(a types.Column, b catalog.Column) bool { return a.Type.OID == b.OID }) {
		return definition, types.Errorf(types.InvalidTableDefinition, "the columns of %s would change", o)
	}
	if definition.Plan, err = options.expire(q); err != nil {
		return definition, err
	}
	plan.Walk(definition.Plan, func(n plan.Node) {
		if read, ok := n.(*plan.Read); ok && !r.instances[read.Relation] {
			read.AppendOnly = c.ByID(read.Relation).AppendOnly
		} else if ok && !slices.Contains(definition.Reads, read.Relation) {
			definition.Reads = append(definition.Reads, read.Relation)
		}
	})
	definition.Workers = options.workers
	return definition, nil
}

func findMaterializedView(c *catalog.Catalog, name string) (*catalog.Object, error) {
	switch o := c.Relation(name); {
	case o == nil && !isEventTable(name):
		return nil, types.Errorf(types.UndefinedTable, "relation %q does not exist", name)
	case o == nil || o.Kind != catalog.MaterializedView:
		return nil, types.Errorf(types.WrongObjectType, "%q is not a materialized view", name)
	default:
		return o, nil
	}
}

func (x *execution) alterMaterializedView(s *sql.AlterMaterializedView) error {
	if err := checkSchema(s.Name); err != nil {
		return err
	} else if s.IfExists && x.resolver.catalog.Relation(s.Name.Name) == nil {
		x.notice(successfulCompletion, "relation %q does not exist, skipping", s.Name.Name)
		return nil
	}
	var altered *catalog.Object
	var options viewOptions
	rebuilds := false
	err := x.engine.redefine(x.ctx, func(c *catalog.Catalog) (*change, error) {
		old, err := findMaterializedView(c, s.Name.Name)
		if err != nil {
			return nil, err
		}
		altered = new(*old)
		altered.Options = sql.Options{}
		maps.Copy(altered.Options, old.Options)
		maps.Copy(altered.Options, s.Set)
		for _, name := range s.Reset {
			if !slices.Contains(viewOptionNames, name) {
				return nil, unknownViewOption(name)
			}
			delete(altered.Options, name)
		}
		options, err = parseViewOptions(altered.Options)
		if rebuilds = altered.Options[ttlOption] != old.Options[ttlOption] || altered.Options[ttlTablesOption] != old.Options[ttlTablesOption]; rebuilds {
			return nil, err
		}
		return &change{set: []*catalog.Object{altered}}, err
	})
	if err != nil {
		return err
	} else if rebuilds {
		return x.install(altered, nil)
	}
	x.engine.options.Views.SetWorkers(altered.Instance, options.workers)
	return nil
}

// refresh has nothing to do for a view that runs, and builds one that has failed anew.
func (x *execution) refresh(s *sql.Refresh) error {
	o, err := findMaterializedView(x.resolver.catalog, s.View.Name)
	if err != nil {
		return err
	}
	snapshot, err := x.engine.options.Views.Read(x.ctx, []uint64{o.Instance})
	if _, failed := errors.AsType[*view.FailedError](err); failed {
		return x.install(new(*o), nil)
	} else if err == nil {
		snapshot.Release()
	}
	return err
}
