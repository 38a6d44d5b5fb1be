package suite

import (
	"context"
	"fmt"
	"slices"

	"github.com/weirdb/weir/bench/answer"
	"github.com/weirdb/weir/bench/system"
	"github.com/weirdb/weir/bench/workload"
)

// slowScanMilliseconds is the time above which a peer's scan is timed only once: it is too far behind to be the best.
const slowScanMilliseconds = 1500

// collectExact keeps DuckDB's exact answer to every scan that will be timed.
func (r *run) collectExact(ctx context.Context, duckDB system.System) error {
	r.exact = map[question]answer.Answer{}
	for _, query := range r.queries {
		ranges := []workload.Range{workload.Day}
		if r.scansMoving(query) {
			for _, times := range r.moving {
				ranges = append(ranges, times, times.Rounded(system.ViewSlice))
			}
		}
		for _, times := range ranges {
			exact, _, err := duckDB.Forms(query)[0].Ask(ctx, times)
			if err != nil {
				return fmt.Errorf("%s: %w", query.ID, err)
			}
			r.exact[question{query.ID, times}] = exact
		}
	}
	return nil
}

func (r *run) scansMoving(query workload.Query) bool { return query.Repeated && r.Has(Repeated) }

// scans times every form of every query on an open system, after one run to warm it.
func (r *run) scans(ctx context.Context, s system.System, results *SystemResults) error {
	for _, query := range r.queries {
		if !r.Has(Warm, Restart) && !r.scansMoving(query) {
			continue
		}
		r.Progress("%s: scanning for %s", s.Name(), query.ID)
		for _, form := range s.Forms(query) {
			var warming Timing
			if err := r.scan(ctx, query, form, &warming, workload.Day); err != nil {
				return err
			}
			runs := r.Runs
			if warming.Milliseconds[0] > slowScanMilliseconds && s.Name() != system.WeirName {
				runs = 1
			}
			day, moving := Timing{Form: form.Name}, Timing{Form: form.Name}
			if err := r.scan(ctx, query, form, &day, slices.Repeat([]workload.Range{workload.Day}, runs)...); err != nil {
				return err
			}
			results.WholeDay[query.ID] = append(results.WholeDay[query.ID], day)
			if !r.scansMoving(query) {
				continue
			}
			if err := r.scan(ctx, query, form, &moving, r.moving[:runs]...); err != nil {
				return err
			}
			results.Moving[query.ID] = append(results.Moving[query.ID], moving)
		}
	}
	return nil
}

// scan asks over each range in turn, and adds a time only once its answer has been checked.
func (r *run) scan(ctx context.Context, query workload.Query, form system.Form, timing *Timing, ranges ...workload.Range) error {
	for _, times := range ranges {
		got, elapsed, err := form.Ask(ctx, times)
		if err != nil {
			return fmt.Errorf("%s: %w", describe(query, times), err)
		}
		var largest float64
		if r.exact != nil {
			if largest, err = answer.Compare(got, r.exact[question{query.ID, times.Rounded(form.Grain)}], form.Tolerance); err != nil {
				return fmt.Errorf("%s differs from DuckDB's exact answer: %w", describe(query, times), err)
			}
		}
		timing.add(elapsed, largest)
	}
	return nil
}

func describe(query workload.Query, times workload.Range) string {
	return fmt.Sprintf("%s over [%d, %d)", query.ID, times.Start, times.End)
}
