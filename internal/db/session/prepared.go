package session

import (
	"fmt"

	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// maxPrepared bounds the statements that PREPARE may name in one session.
const maxPrepared = 4096

func (x *execution) managePrepared(statement sql.Statement) error {
	missing := func(name string) error {
		return types.Errorf(types.InvalidStatementName, "prepared statement %q does not exist", name)
	}
	switch s := statement.(type) {
	case *sql.Prepare:
		if x.prepared[s.Name] != nil {
			return types.Errorf(types.DuplicatePreparedStatement, "prepared statement %q already exists", s.Name)
		} else if len(x.prepared) >= maxPrepared {
			return types.Errorf(types.ProgramLimitExceeded, "a session may prepare %d statements at most", maxPrepared)
		}
		x.outcome.Command, x.prepared[s.Name] = "PREPARE", s
	case *sql.Execute:
		prepared := x.prepared[s.Name]
		if prepared == nil {
			return missing(s.Name)
		}
		params, err := sql.CastParams(s.Args, prepared.Params, x.scope)
		if err != nil {
			return err
		}
		x.parsed, x.scope.Params = prepared.Statement, params
		return x.execute()
	case *sql.Deallocate:
		if x.outcome.Command = "DEALLOCATE"; s.Name == "" {
			x.outcome.Command += " ALL"
			clear(x.prepared)
		} else if x.prepared[s.Name] == nil && (x.Deallocate == nil || !x.Deallocate(s.Name)) {
			return missing(s.Name)
		}
		delete(x.prepared, s.Name)
	case *sql.Discard:
		if x.outcome.Command = fmt.Sprintf("DISCARD %s", upper(s.What)); s.What == "all" {
			x.settings.resetAll()
			clear(x.prepared)
		}
	}
	return nil
}
