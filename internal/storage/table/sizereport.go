package table

import (
	"fmt"
	"time"

	"github.com/weirdb/weir/internal/query/column"
)

// sizeReport is what one pass over the size limits has to tell the operator.
type sizeReport struct {
	risen     map[ID]sizeNote // the rows that a floor has just passed
	uncounted map[ID]sizeNote // the future rows that a limit leaves out
}

// sizeNote is about how many bytes some rows take, and the setting of the limit concerned.
type sizeNote struct {
	setting string
	bytes   int64
}

func newSizeReport() *sizeReport { return &sizeReport{map[ID]sizeNote{}, map[ID]sizeNote{}} }

func spellTime(nanoseconds int64) string {
	return time.Unix(0, nanoseconds).UTC().Format(time.RFC3339Nano)
}

func (s *Store) reportRises(report *sizeReport, committed *catalog) {
	for id, note := range report.risen {
		s.options.Logger.Info("a size limit removed the oldest rows",
			"table", id.String(), "floor", spellTime(committed.floor(id).Time), "bytes", note.bytes, "limit", note.setting)
	}
}

// reportFutureRows counts every pass that finds some, and logs a table when it joins them.
func (s *Store) reportFutureRows(report *sizeReport) {
	for id, note := range report.uncounted {
		if _, logged := s.uncounted[id]; logged {
			continue
		}
		// A minute's margin spares the rows of senders whose clocks are a little ahead.
		start := s.options.Now().Add(time.Minute).UTC().Format(time.RFC3339)
		s.options.Logger.Error("rows dated in the future keep storage above its size limit, and retention cannot remove them",
			"table", id.String(), "bytes", note.bytes, "limit", note.setting,
			"to_delete_them", fmt.Sprintf(`weir delete --start %s --end %s "%s('%s')::*"`, start, spellTime(column.MaxTime), id.Namespace, id.Index))
	}
	if s.uncounted = report.uncounted; len(s.uncounted) > 0 {
		s.noteFailure(&s.counters.FutureOverflows, nil)
	}
}
