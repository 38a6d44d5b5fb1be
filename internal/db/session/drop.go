package session

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/storage/relation"
)

var dropKinds = map[sql.DropKind]catalog.Kind{
	sql.DropTable: catalog.Table, sql.DropView: catalog.View, sql.DropMaterializedView: catalog.MaterializedView,
	sql.DropFunction: catalog.Function, sql.DropAggregate: catalog.Aggregate,
}

func (x *execution) drop(s *sql.Drop) error {
	defer x.engine.options.Views.GiveWay(x.instancesAt(s))()
	return x.engine.redefine(x.ctx, func(c *catalog.Catalog) (_ *change, err error) {
		var removed []*catalog.Object
		for _, named := range s.Objects {
			o, err := x.findToDrop(c, s, named)
			if err != nil {
				return nil, err
			} else if o != nil && !slices.Contains(removed, o) {
				removed = append(removed, o)
			}
		}
		if removed, err = x.withDependents(c, removed, s.Cascade); err != nil || len(removed) == 0 {
			return nil, err
		}
		return &change{removed: removed, retired: removed, also: func(tx *relation.Tx) (err error) {
			for _, o := range removed {
				if o.Kind == catalog.Table && err == nil {
					err = tx.DropTable(o.ID)
				}
			}
			return err
		}}, nil
	})
}

// instancesAt returns the materialized views that a statement may drop.
func (x *execution) instancesAt(s *sql.Drop) (ids []uint64) {
	c, kind := x.resolver.catalog, dropKinds[s.Kind]
	for _, named := range s.Objects {
		for _, o := range c.Named(named.Name.Name, func(k catalog.Kind) bool { return k == kind }) {
			ids = append(ids, o.Instance)
			for _, dependent := range c.Dependents(o.ID) {
				if s.Cascade {
					ids = append(ids, dependent.Instance)
				}
			}
		}
	}
	return ids
}

// findToDrop returns nil for what IF EXISTS lets be missing.
func (x *execution) findToDrop(c *catalog.Catalog, s *sql.Drop, named sql.Object) (*catalog.Object, error) {
	kind, name := dropKinds[s.Kind], named.Name.Name
	code, found := types.UndefinedTable, c.Named(name, catalog.Kind.IsRelation)
	if kind.IsRoutine() {
		code, found = types.UndefinedFunction, slices.DeleteFunc(c.Named(name, catalog.Kind.IsRoutine), func(o *catalog.Object) bool {
			return named.Args != nil && !o.Takes(named.Args)
		})
	}
	switch err := checkSchema(named.Name); {
	case err != nil:
		return nil, err
	case len(found) == 0 && kind.IsRelation() && x.checkFree(c, name) != nil:
		return nil, types.Errorf(types.InsufficientPrivilege, "%q is built in, and cannot be dropped", name)
	case len(found) == 0 && s.IfExists:
		x.notice(successfulCompletion, "%s %q does not exist, skipping", kind, name)
		return nil, nil
	case len(found) == 0:
		return nil, types.Errorf(code, "%s %q does not exist", kind, name)
	case len(found) > 1:
		return nil, &types.Error{Code: types.AmbiguousFunction, Message: fmt.Sprintf("%s name %q is not unique", kind, name), Hint: "Give the types of its arguments."}
	case found[0].Kind != kind:
		return nil, &types.Error{Code: types.WrongObjectType, Message: fmt.Sprintf("%q is not a %s", name, kind), Hint: "Use DROP " + upper(found[0].Kind) + "."}
	}
	return found[0], nil
}

// withDependents adds what uses the objects, or refuses. A table, subscription, feed or sink never goes along with something else.
func (x *execution) withDependents(c *catalog.Catalog, named []*catalog.Object, cascade bool) ([]*catalog.Object, error) {
	all := slices.Clone(named)
	for _, o := range named {
		var reasons []string
		hint := "Use DROP ... CASCADE to drop the dependent objects too."
		for _, dependent := range c.Dependents(o.ID) {
			if slices.Contains(all, dependent) {
				continue
			} else if dependent.Kind == catalog.Table || dependent.Kind.IsJob() {
				hint = "Drop " + dependent.String() + " first."
			} else if cascade {
				all = append(all, dependent)
				continue
			}
			reasons = append(reasons, fmt.Sprintf("%s depends on %s", dependent, o))
		}
		if reasons != nil {
			return nil, &types.Error{
				Code: types.DependentObjectsStillExist, Message: fmt.Sprintf("cannot drop %s because other objects depend on it", o),
				Detail: strings.Join(reasons, "\n"), Hint: hint,
			}
		}
	}
	for _, dependent := range all[len(named):] {
		x.notice(successfulCompletion, "drop cascades to %s", dependent)
	}
	return all, nil
}
