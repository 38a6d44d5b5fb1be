package session

import (
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// systemRelation returns a table of pg_catalog or information_schema, or nil.
func (r *resolver) systemRelation(schema, name string) *sql.Relation {
	if schema != "" && schema != "pg_catalog" {
		return nil
	}
	return r.engine.statusRelation(name)
}

func (r *resolver) systemFunctions(_, _ string) []*sql.Function { return nil }

func (r *resolver) systemCast(arg builtin.Typed, _ types.Type) (builtin.Typed, bool, error) {
	return arg, false, nil
}
