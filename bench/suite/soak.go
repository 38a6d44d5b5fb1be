package suite

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/bench/answer"
	"github.com/weirdb/weir/bench/process"
	"github.com/weirdb/weir/bench/system"
	"github.com/weirdb/weir/bench/workload"
)

// Soak is the phase that does everything at once, by the real clock. It runs only when named.
const Soak = "soak"

const (
	writePause     = 100 * time.Millisecond
	dashboardPause = 500 * time.Millisecond
	// Each of these happens so many times in a soak, unless it is very short.
	soakSamples, soakChecks, soakDeletes = 900, 180, 60
	floorMetric                          = `weir_table_floor_timestamp_seconds{index="default",namespace="L"}`
)

// SoakOptions sizes the soak.
type SoakOptions struct {
	Duration  time.Duration `json:"duration"`
	Retention time.Duration `json:"retention"`
	Rate      int64         `json:"rows_per_second"`
}

// SoakResults holds what the soak measured.
type SoakResults struct {
	Gauges []Gauge `json:"gauges"`
	Rows   int64   `json:"rows"`
	// Counters are the server's metrics at the end.
	Counters   map[string]float64 `json:"counters"`
	PeakMemory int64              `json:"peak_memory_bytes"`

	Refresh  Timing `json:"refresh"`
	Fixed    Served `json:"fixed_panels"`
	Variable Served `json:"variable_panels"`
	// Compared counts the answers that equalled a scan, and FromSummaries those of them that used one.
	Compared      int `json:"compared"`
	FromSummaries int `json:"from_summaries"`
	// ViewChecks counts the times that the views equalled the model.
	ViewChecks int      `json:"view_checks"`
	Overload   Overload `json:"overload"`
	// Failure is why the phase failed, if it did.
	Failure string `json:"failure,omitempty"`
}

type soakRun struct {
	SoakOptions
	*SoakResults
	weir   *system.Weir
	stream workload.Stream
	// overloaded is set while the queries that are too large are being asked.
	overloaded atomic.Bool

	// still is held to change the rows, and by a check to keep them as they are. It guards the model and the counts of rows and checks.
	still sync.Mutex
	model soakModel
}

// RunSoak ends at the first check that fails, and returns what it had measured along with the error.
func RunSoak(ctx context.Context, o Options, stream workload.Stream, weir *system.Weir) (*SoakResults, error) {
	o.Progress("soaking for %s", o.Soak.Duration)
	r := &soakRun{SoakOptions: o.Soak, SoakResults: &SoakResults{Gauges: newGauges()}, weir: weir, model: soakModel{totals: map[string]map[string]float64{}}}
	weir.Flags = []string{fmt.Sprintf("--retention=%.0fs", r.Retention.Seconds())}
	weir.Profile(o.profileDir(Soak, ""))
	err := weir.StartEmpty(ctx, "")
	if err == nil {
		now := time.Now().UnixMilli()
		r.stream = stream.Over(workload.Range{Start: now - r.Retention.Milliseconds(), End: now}, r.Rate*int64(r.Retention.Seconds()))
		r.stream.MaxLate = r.Retention
		err = r.run(ctx)
	}
	if err = errors.Join(err, weir.Close()); err != nil {
		r.Failure, err = err.Error(), fmt.Errorf("%s phase: %w", Soak, err)
	}
	r.PeakMemory = weir.PeakMemory()
	return r.SoakResults, err
}

func (r *soakRun) run(ctx context.Context) (err error) {
	if err := r.prepare(ctx); err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var workers sync.WaitGroup
	var overloadEnded atomic.Bool
	started := time.Now()
	every := func(pause time.Duration, what string, work func(ctx context.Context, turn int) error) {
		workers.Go(func() {
			for turn := 0; process.Sleep(ctx, pause) == nil && (time.Since(started) < r.Duration || !overloadEnded.Load()); turn++ {
				if err := work(ctx, turn); err != nil {
					fail(fmt.Errorf("%s, after %s: %w", what, time.Since(started).Round(time.Second), err))
				}
			}
		})
	}
	every(writePause, "writing", r.write)
	every(dashboardPause, "refreshing the dashboard", r.refresh)
	every(max(r.Duration/soakDeletes, time.Second), "deleting", r.delete)
	every(max(r.Duration/soakChecks, time.Second), "checking", r.check)
	every(max(r.Duration/soakSamples, writePause), "sampling", r.sample)
	if err := r.overload(ctx); err != nil {
		fail(fmt.Errorf("overloading: %w", err))
	}
	overloadEnded.Store(true)
	if workers.Wait(); context.Cause(ctx) != nil {
		return context.Cause(ctx)
	}
	if err := r.check(ctx, 0); err != nil {
		return err
	}
	if r.Counters, err = r.weir.Metrics(ctx); err != nil {
		return err
	}
	return r.judge()
}

// prepare makes the views once there are rows to give their columns types.
func (r *soakRun) prepare(ctx context.Context) error {
	err := errors.Join(process.Sleep(ctx, writePause), r.write(ctx, 0))
	for _, view := range soakViews {
		if err == nil {
			_, err = r.weir.SQL(ctx, "CREATE MATERIALIZED VIEW "+view.name+" AS "+view.query)
		}
	}
	return err
}

// write sends the rows that are due, a second's at a time, and one to a quiet index, whose small segments need compacting.
func (r *soakRun) write(ctx context.Context, _ int) error {
	r.still.Lock()
	defer r.still.Unlock()
	for due := (time.Now().UnixMilli() - r.stream.Span.End) * r.Rate / 1000; r.Rows < due; {
		// The stream's span is the time before the soak, into which its first late rows fall.
		end := min(due, r.Rows+r.Rate)
		lines, err := r.stream.Append(nil, r.stream.Rows+r.Rows, r.stream.Rows+end)
		if err != nil {
			return err
		}
		accepted, err := r.weir.WriteTo(ctx, "default", lines)
		if err = errors.Join(err, r.model.write(lines, accepted)); err != nil {
			return err
		}
		r.Rows = end
	}
	_, err := r.weir.WriteTo(ctx, "audit", []byte(`{"message":"rows were written"}`))
	return err
}

// floor returns the time before which rows have expired, to the millisecond.
func (r *soakRun) floor(ctx context.Context) (int64, error) {
	metrics, err := r.weir.Metrics(ctx)
	return int64(metrics[floorMetric] * 1000), err
}

// delete removes one host's rows from the newer half of those kept.
func (r *soakRun) delete(ctx context.Context, turn int) error {
	r.still.Lock()
	defer r.still.Unlock()
	host, now := workload.HostName(turn*7%workload.Hosts), time.Now().UnixMilli()
	times := workload.Range{Start: now - r.Retention.Milliseconds()/2, End: now + 1000}
	deleted, err := r.weir.Delete(ctx, fmt.Sprintf("L::access { host = %q }", host), times)
	if err != nil {
		return err
	}
	floor, err := r.floor(ctx)
	if modelled := r.model.remove(host, times.Start, deleted); err == nil && modelled != deleted && floor < times.Start {
		err = fmt.Errorf("%d rows of %s were deleted, but it had %d", deleted, host, modelled)
	}
	return err
}

// window draws a range that ends about now, and starts on either side of the oldest row that is kept.
func (r *soakRun) window() workload.Range {
	now, kept := time.Now().UnixMilli(), r.Retention.Milliseconds()
	return workload.Range{Start: now - kept*3/4 - rand.Int64N(kept/2), End: now - rand.Int64N(kept/100)}
}

func (r *soakRun) refresh(ctx context.Context, turn int) error {
	fixed, variable := workload.SoakPanels(turn % workload.Hosts)
	overloaded := r.overloaded.Load()
	replies, elapsed, err := r.weir.Refresh(ctx, append(fixed, variable...), r.window())
	if err != nil {
		return err
	}
	r.Refresh.add(elapsed, 0)
	for i, reply := range replies {
		if i < len(fixed) {
			r.Fixed.add(reply, r.stream.Rows)
		} else {
			r.Variable.add(reply, r.stream.Rows)
		}
	}
	if overloaded {
		return r.watchOverload(ctx, fixed, replies, elapsed)
	}
	return nil
}

// check stops the rows from changing, and compares the panels with scans, and the views and the count of rows with the model.
func (r *soakRun) check(ctx context.Context, turn int) error {
	r.still.Lock()
	defer r.still.Unlock()
	fixed, variable := workload.SoakPanels(turn % workload.Hosts)
	for _, query := range append(fixed, variable...) {
		err := r.atOneFloor(ctx, func(int64) error {
			times := r.window()
			reply, err := r.weir.Exact(ctx, query, times)
			if err != nil {
				return err
			}
			if err := equalsScan(ctx, r.weir, query, times, reply.Answer); err != nil {
				return err
			}
			if r.Compared++; reply.Datasource == system.FromSummaries {
				r.FromSummaries++
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, view := range soakViews {
		got, err := r.weir.SQL(ctx, "SELECT * FROM "+view.name)
		if err != nil {
			return err
		}
		if _, err := answer.Compare(got, r.model.view(view.name), answer.Tolerance{}); err != nil {
			return fmt.Errorf("the view %s differs from the model: %w", view.name, err)
		}
	}
	r.ViewChecks++
	return r.atOneFloor(ctx, func(floor int64) error {
		stored, err := r.weir.Scan(ctx, workload.Count(), workload.Range{Start: r.stream.Span.Start, End: time.Now().UnixMilli() + 1000})
		if most, least := r.model.expire(floor-1, floor+1); err == nil && (stored.Sum() < float64(least) || stored.Sum() > float64(most)) {
			err = fmt.Errorf("%.0f rows are stored, but the model has from %d to %d", stored.Sum(), least, most)
		}
		return err
	})
}

// atOneFloor repeats a comparison that failed while rows were expiring.
func (r *soakRun) atOneFloor(ctx context.Context, compare func(floor int64) error) error {
	const attempts = 10
	for attempt := 1; ; attempt++ {
		before, err := r.floor(ctx)
		if err != nil {
			return err
		}
		if err = compare(before); err == nil {
			return nil
		}
		if after, floorErr := r.floor(ctx); floorErr != nil || after == before || attempt == attempts {
			return errors.Join(err, floorErr)
		}
	}
}
