package suite

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirdb/weir/bench/process"
	"github.com/weirdb/weir/bench/system"
	"github.com/weirdb/weir/bench/workload"
)

// crashAfter holds, for each crash, the share of the day's rows that is sent before it. They differ, so that the unsealed rows do.
var crashAfter = []float64{0.01, 0.013, 0.017}

// Crash is one kill -9 in the middle of ingest, and the start after it.
type Crash struct {
	// UnsealedRows is as the server last reported it.
	UnsealedRows int64   `json:"unsealed_rows"`
	Acknowledged int64   `json:"acknowledged_rows"`
	ReadySeconds float64 `json:"ready_seconds"`
	// AnswerSeconds is from the start until Q1-Q6 have each been answered once.
	AnswerSeconds float64 `json:"answer_seconds"`
}

// crashes goes on with the store's stream, and fails if an acknowledged row is lost.
func (o Options) crashes(ctx context.Context, s side) (crashes []Crash, _ error) {
	s.weir.Profile("")
	if err := s.weir.Open(ctx); err != nil {
		return nil, err
	}
	everything := workload.Range{Start: workload.Day.Start, End: s.stream.Arrival(1000 * s.stream.Rows)}
	counted, err := s.weir.Scan(ctx, workload.Count(), everything)
	stored := int64(counted.Sum())
	if err != nil || stored < s.stream.Rows {
		return nil, errors.Join(err, errors.New("the crashes need the large store, loaded"))
	}
	// The numbers start beyond any that an earlier run has used, even for rows that were not stored.
	next := 2*stored - s.stream.Rows
	for _, share := range crashAfter {
		o.Progress("killing the server in the middle of ingest")
		feed := s.stream.Feed(workload.Batch{First: next, End: workload.Endless}, o.Upload.RequestBytes)
		crash, err := killDuring(ctx, s.weir, feed, int64(share*float64(s.stream.Rows)))
		if next = feed.Stop(); err != nil {
			return nil, err
		}
		if err := o.restartAfterCrash(ctx, s, workload.Range{Start: workload.Day.Start, End: s.stream.Arrival(next)}, &crash); err != nil {
			return nil, err
		}
		// A request that got no reply is stored whole or not at all, so its first row tells which.
		stored += crash.Acknowledged
		for _, batch := range feed.Pending() {
			lookup, times := s.stream.Lookup(batch.First)
			found, err := s.weir.Scan(ctx, lookup, times)
			if stored += int64(found.Sum()) * (batch.End - batch.First); err != nil {
				return nil, err
			}
		}
		if err := countIs(ctx, s.weir, everything, stored); err != nil {
			return nil, fmt.Errorf("after kill -9: %w", err)
		}
		crashes = append(crashes, crash)
	}
	return crashes, s.stop()
}

// killDuring kills the server once so many rows are acknowledged and some are unsealed.
func killDuring(ctx context.Context, weir *system.Weir, feed *workload.Feed, rows int64) (crash Crash, _ error) {
	sent := sendMeanwhile(ctx, weir, feed)
	for crash.UnsealedRows == 0 {
		if err := process.Sleep(ctx, 5*time.Millisecond); err != nil {
			return crash, err
		} else if len(sent) > 0 {
			return crash, fmt.Errorf("ingest ended before the kill: %w", <-sent)
		} else if feed.Acknowledged() < rows {
			continue
		}
		metrics, err := weir.Metrics(ctx)
		if crash.UnsealedRows = int64(metrics["weir_store_head_rows"]); err != nil {
			return crash, err
		}
	}
	weir.Kill()
	<-sent // It fails, having lost the server.
	crash.Acknowledged = feed.Acknowledged()
	return crash, nil
}

// restartAfterCrash starts the server, and checks that its summaries have recovered with its rows.
func (o Options) restartAfterCrash(ctx context.Context, s side, times workload.Range, crash *Crash) error {
	started := time.Now()
	if err := s.weir.Start(ctx); err != nil {
		return err
	}
	crash.ReadySeconds = time.Since(started).Seconds()
	queries := s.queries(o)
	replies, _, err := s.weir.Refresh(ctx, queries, times)
	crash.AnswerSeconds = time.Since(started).Seconds()
	for i := 0; err == nil && i < len(queries); i++ {
		err = equalsScan(ctx, s.weir, queries[i], times, replies[i].Answer)
	}
	return err
}
