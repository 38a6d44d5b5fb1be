package suite

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"github.com/weirdb/weir/bench/answer"
	"github.com/weirdb/weir/bench/system"
	"github.com/weirdb/weir/bench/workload"
)

// verifyEvery says how many calls of a repeated query there are for each one compared with a scan.
const verifyEvery = 20

func (r *run) weir(ctx context.Context, weir *system.Weir, results *WeirResults) error {
	phases := map[string]func(context.Context, *system.Weir, *WeirResults) error{
		Ingest: r.ingest, Warm: r.warm, Restart: r.restart, Repeated: r.repeated,
	}
	for _, phase := range Phases {
		if phase != Ingest && !r.Has(phase) {
			continue
		}
		weir.Profile(r.profileDir(phase, ""))
		if err := phases[phase](ctx, weir, results); err != nil {
			return fmt.Errorf("%s phase: %w", phase, err)
		}
		if err := weir.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (o Options) profileDir(phase, suffix string) string {
	if !slices.Contains(o.Profile, phase) {
		return ""
	}
	return filepath.Join(o.ProfileDir, phase+suffix)
}

// ingest alternates the two kinds of load, so that a drift in the machine's speed
// reaches both. It leaves the store with summaries for the other phases.
func (r *run) ingest(ctx context.Context, weir *system.Weir, results *WeirResults) error {
	load := func(label, profileSuffix string, maintained []workload.Query, loads *Loads) error {
		weir.Profile(r.profileDir(Ingest, profileSuffix))
		elapsed, err := weir.LoadMaintaining(ctx, r.dataset, maintained)
		if err != nil {
			return err
		}
		weir.Profile("")
		if err := r.recordLoad(weir, label, elapsed, loads); err != nil {
			return err
		}
		if err := r.checkSaved(ctx, weir, maintained); err != nil {
			return err
		}
		err = r.checkLoad(ctx, weir)
		results.PeakMemory = max(results.PeakMemory, weir.PeakMemory())
		return err
	}
	for i := 0; i == 0 || r.Has(Ingest) && i < r.Loads; i++ {
		if r.Has(Ingest) {
			if err := load("Weir", "", nil, &results.Loads); err != nil {
				return err
			}
		}
		maintained := workload.Repeated(workload.Queries(r.dataset))
		if err := load("Weir with summaries", "-maintained", maintained, &results.MaintainedLoads); err != nil {
			return err
		}
	}
	return nil
}

// checkSaved shows that a load left no work on the summaries undone:
// just after a restart, they answer for the whole day without reading a row.
func (r *run) checkSaved(ctx context.Context, weir *system.Weir, maintained []workload.Query) error {
	if len(maintained) == 0 {
		return nil
	}
	if err := weir.Start(ctx); err != nil {
		return err
	}
	for _, query := range maintained {
		reply, err := accelerated(ctx, weir, query, workload.Day)
		if err != nil {
			return err
		}
		if reply.RowsScanned > 0 {
			return fmt.Errorf("the saved summary of %s is incomplete: its answer scanned %d rows", query.ID, reply.RowsScanned)
		}
	}
	return weir.Close()
}

func (r *run) warm(ctx context.Context, weir *system.Weir, results *WeirResults) error {
	if err := weir.Open(ctx); err != nil {
		return err
	}
	return r.scans(ctx, weir, &results.SystemResults)
}

// restart times the first query of a new process. The operating system's file cache stays warm.
func (r *run) restart(ctx context.Context, weir *system.Weir, results *WeirResults) error {
	for _, query := range r.queries {
		r.Progress("Weir: restarting for %s", query.ID)
		var timing Timing
		for range r.Runs {
			if err := weir.Start(ctx); err != nil {
				return err
			}
			if err := r.scan(ctx, query, weir.Forms(query)[0], &timing, workload.Day); err != nil {
				return err
			}
			if err := weir.Close(); err != nil {
				return err
			}
		}
		results.Restarted[query.ID] = timing
	}
	return nil
}

func (r *run) repeated(ctx context.Context, weir *system.Weir, results *WeirResults) error {
	if err := weir.Open(ctx); err != nil {
		return err
	}
	return r.repeat(ctx, weir, results)
}

// repeat asks the queries in turn, as a dashboard does. Every call has a new
// range and follows a late row, so a cache of finished results would never hit.
func (r *run) repeat(ctx context.Context, weir *system.Weir, results *WeirResults) (err error) {
	r.Progress("Weir: repeating queries")
	random := rand.New(rand.NewPCG(1, 2))
	for call := range r.Calls {
		for _, query := range workload.Repeated(r.queries) {
			if err := weir.Write(ctx, workload.LateRow(random)); err != nil {
				return err
			}
			results.LateRows++
			times := workload.MovingRange(random)
			reply, err := accelerated(ctx, weir, query, times)
			if err != nil {
				return err
			}
			// Counting from the end verifies the last call, which has seen the most late rows.
			if (r.Calls-1-call)%verifyEvery == 0 {
				if err := verify(ctx, weir, query, times, reply.Answer, r.dataset.Rows+int64(results.LateRows)); err != nil {
					return err
				}
				results.Verified++
			}
			timing := results.Repeated[query.ID]
			timing.add(reply.Elapsed, 0)
			results.Repeated[query.ID] = timing
		}
	}
	results.Summaries, err = weir.WaitForSummaries(ctx)
	return err
}

func accelerated(ctx context.Context, weir *system.Weir, query workload.Query, times workload.Range) (system.Reply, error) {
	reply, err := weir.Ask(ctx, query, times)
	if err != nil {
		return reply, fmt.Errorf("%s: %w", describe(query, times), err)
	}
	if reply.Datasource != system.FromSummaries {
		return reply, fmt.Errorf("%s came from %q, not from %q", describe(query, times), reply.Datasource, system.FromSummaries)
	}
	return reply, nil
}

// verify checks that the summaries count every row written so far, late ones
// included, and that an accelerated answer equals a scan's, sketches included.
func verify(ctx context.Context, weir *system.Weir, query workload.Query, times workload.Range, got answer.Answer, rows int64) error {
	counts, err := accelerated(ctx, weir, workload.RowCount(), workload.Day)
	if err != nil {
		return err
	}
	if counts.Sum() != float64(rows) {
		return fmt.Errorf("the summaries count %.0f rows, but with the late ones there are %d", counts.Sum(), rows)
	}
	return equalsScan(ctx, weir, query, times, got)
}
