package session

import (
	"slices"

	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
)

var eventTableNames = []string{"logs", "metrics", "traces"}

func isEventTable(name string) bool { return slices.Contains(eventTableNames, name) }

// eventFields remembers which fields the event tables have.
type eventFields struct{}

// eventRelation gives an event table the columns in r.fields, or else those that its rows have.
func (r *resolver) eventRelation(name string) (*sql.Relation, error) {
	return nil, types.Errorf(types.FeatureNotSupported, "SQL cannot read %s yet", name)
}

func (r *resolver) eventFunctions(string) []*sql.Function { return nil }
