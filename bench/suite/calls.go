package suite

import (
	"context"
	"fmt"

	"github.com/weirdb/weir/bench/answer"
	"github.com/weirdb/weir/bench/system"
	"github.com/weirdb/weir/bench/workload"
)

// maxScannedShare is the part of its range's rows that an accelerated answer may scan. The hours that its two ends cut are a twelfth of a day.
const maxScannedShare = 0.1

// Served counts how answers were made, by what each reply says of itself.
type Served struct {
	Answers int `json:"answers"`
	// Accelerated counts those that merged states, and scanned at most maxScannedShare.
	Accelerated  int   `json:"accelerated"`
	RowsScanned  int64 `json:"rows_scanned"`
	StatesMerged int64 `json:"states_merged"`
}

func (s *Served) add(reply system.Reply, rowsInRange int64) (accelerated bool) {
	s.Answers++
	s.RowsScanned += reply.RowsScanned
	s.StatesMerged += reply.StatesMerged
	// A filter that matches no row leaves no state to merge.
	merged := reply.StatesMerged > 0 || reply.Sum() == 0
	accelerated = reply.Datasource == system.FromSummaries && merged && float64(reply.RowsScanned) <= maxScannedShare*float64(rowsInRange)
	if accelerated {
		s.Accelerated++
	}
	return accelerated
}

// equalsScan checks an answer against a scan of the same rows, sketches included.
func equalsScan(ctx context.Context, weir *system.Weir, query workload.Query, times workload.Range, got answer.Answer) error {
	scanned, err := weir.Scan(ctx, query, times)
	if err != nil {
		return fmt.Errorf("%s: %w", describe(query, times), err)
	}
	if _, err := answer.Compare(got, scanned.Answer, answer.Exact(query.Kind)); err != nil {
		return fmt.Errorf("accelerated %s differs from a scan: %w", describe(query, times), err)
	}
	return nil
}

// countIs checks by a scan that a range holds so many rows.
func countIs(ctx context.Context, weir *system.Weir, times workload.Range, rows int64) error {
	stored, err := weir.Scan(ctx, workload.Count(), times)
	if err == nil && stored.Sum() != float64(rows) {
		err = fmt.Errorf("%.0f rows are stored, but should be %d", stored.Sum(), rows)
	}
	return err
}
