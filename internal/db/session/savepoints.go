package session

import (
	"maps"
	"slices"

	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
)

const (
	maxSavepoints    = 1024
	invalidSavepoint = "3B001"
)

// savepoint is a moment in a transaction. Storage can undo all of a transaction's writes but not some of them,
// so a return to one works only if it precedes them all, or follows them all and nothing has failed.
type savepoint struct {
	name            string
	writes          int
	readOnly        bool
	values, lasting map[string]string
}

func (x *execution) savepoint(s *sql.Savepoint) error {
	b := x.block
	if x.outcome.Command = s.Action; x.Status() == 'I' {
		return types.Errorf(types.NoActiveTransaction, "savepoints can only be used in transaction blocks")
	} else if s.Action == sql.MakeSavepoint {
		if len(b.savepoints) >= maxSavepoints {
			return types.Errorf(types.ProgramLimitExceeded, "a transaction may have %d savepoints at most", maxSavepoints)
		}
		b.savepoints = append(b.savepoints, savepoint{s.Name, b.writes, b.readOnly, maps.Clone(x.settings.values), maps.Clone(b.lasting)})
		return nil
	}
	for at, p := range slices.Backward(b.savepoints) {
		switch {
		case p.name != s.Name:
			continue
		case s.Action == sql.ReleaseSavepoint:
			b.savepoints = b.savepoints[:at]
			return nil
		case p.writes == 0:
			b.release()
		case p.writes != b.writes || b.failed:
			return &types.Error{
				Code: types.FeatureNotSupported, Message: "ROLLBACK TO cannot keep the writes that came before the savepoint",
				Hint: "Roll back the whole transaction.",
			}
		}
		b.savepoints, b.writes, b.failed, b.readOnly, b.lasting = b.savepoints[:at+1], p.writes, false, p.readOnly, maps.Clone(p.lasting)
		x.settings.restore(maps.Clone(p.values))
		return nil
	}
	return types.Errorf(invalidSavepoint, "savepoint %q does not exist", s.Name)
}
