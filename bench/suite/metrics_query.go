package suite

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/weirdb/weir/bench/answer"
	"github.com/weirdb/weir/bench/fleet"
	"github.com/weirdb/weir/bench/stats"
	"github.com/weirdb/weir/bench/system"
	"github.com/weirdb/weir/bench/workload"
)

// Weir's rate runs from the sample before a bucket to the bucket's last: 20 intervals.
// Prometheus sees 19 of them in the timed window, and all 20 in one that is a scrape longer.
const (
	TimedWindow       = "10m"
	SameSamplesWindow = "10m30s"
)

// The tolerances for those two windows. On the same samples, the systems differ only where a
// counter starts near 0: Prometheus then extrapolates less, by up to one interval in 21.
var (
	AsTimedTolerance     = Difference{Median: 0.02, Largest: 0.15}
	SameSamplesTolerance = Difference{Median: 1e-9, Largest: 0.05}
)

// Difference describes the relative differences between the points of two answers.
type Difference struct {
	Median  float64 `json:"median"`
	Largest float64 `json:"largest"`
}

// query starts Weir anew for each step, so that each has profiles of its own.
func (m *metricsRun) query(ctx context.Context) error {
	m.prometheus = system.NewPrometheus(m.prometheus.Setup) // It forgets the load's peak memory.
	if err := m.prometheus.Start(ctx); err != nil {
		return err
	}
	for _, step := range []struct {
		what, profileSuffix string
		run                 func(context.Context) error
	}{
		{"building the summary, and comparing answers", "-admit", m.admit},
		{"scanning", "-first-time", m.firstTime},
		{"repeating the panel", "", m.repeat},
		{"counting the samples", "-count", m.checkCount},
	} {
		m.Progress("metrics: %s", step.what)
		if err := m.profile(step.profileSuffix); err != nil {
			return err
		}
		if err := m.weir.Open(ctx); err != nil {
			return err
		}
		if err := errors.Join(step.run(ctx), m.weir.Close()); err != nil {
			return fmt.Errorf("%s: %w", step.what, err)
		}
	}
	err := m.prometheus.Close()
	m.WeirQueryMemory, m.PrometheusQueryMemory = m.weir.PeakMemory(), m.prometheus.PeakMemory()
	return err
}

// admit has Weir build and save the panel's summary, and checks its answer against Prometheus's.
func (m *metricsRun) admit(ctx context.Context) (err error) {
	for range 2 {
		if _, err := m.weir.Ask(ctx, fleet.Panel(), m.Fleet.Times); err != nil {
			return err
		}
	}
	if _, err := m.weir.WaitForSummaries(ctx); err != nil {
		return err
	}
	// The first bucket has no sample before it.
	times := workload.Range{Start: m.Fleet.Times.Start + fleet.Step, End: m.Fleet.Times.End}
	reply, err := accelerated(ctx, m.weir, fleet.Panel(), times)
	if err != nil {
		return err
	}
	if want := m.Fleet.Hosts * int((times.End-times.Start)/fleet.Step); len(reply.Cells) != want {
		return fmt.Errorf("the panel has %d points, want %d", len(reply.Cells), want)
	}
	if err := m.checkAgainstScan(ctx, times, reply.Answer); err != nil {
		return err
	}
	if m.AsTimed, err = m.checkAgainstPrometheus(ctx, times, reply.Answer, TimedWindow, AsTimedTolerance); err != nil {
		return err
	}
	if m.SameSamples, err = m.checkAgainstPrometheus(ctx, times, reply.Answer, SameSamplesWindow, SameSamplesTolerance); err != nil {
		return err
	}
	if err := m.weir.Close(); err != nil {
		return err
	}
	m.WithSummary, err = m.weir.DiskBytes()
	return err
}

func (m *metricsRun) firstTime(ctx context.Context) error {
	random := rand.New(rand.NewPCG(m.Fleet.Seed, 1))
	for run := range 1 + m.Runs {
		reply, err := m.weir.Scan(ctx, fleet.Panel(), m.Fleet.MovingRange(random))
		if err != nil {
			return err
		}
		if run > 0 { // The first warms the caches.
			m.FirstTime.add(reply.Elapsed, 0)
		}
	}
	return nil
}

// repeat alternates between the systems. Only Weir is sent late samples: Prometheus
// would keep them in a second head, which every query would then have to merge.
func (m *metricsRun) repeat(ctx context.Context) error {
	random := rand.New(rand.NewPCG(m.Fleet.Seed, 2))
	for call := range m.Calls {
		if err := m.weir.WriteSamples(ctx, m.Fleet.LateSample(random)); err != nil {
			return err
		}
		times := m.Fleet.MovingRange(random)
		reply, err := accelerated(ctx, m.weir, fleet.Panel(), times)
		if err != nil {
			return err
		}
		m.Repeated.add(reply.Elapsed, 0)
		// Scans would swamp a profile, so then only the last call is verified.
		if left := m.Calls - 1 - call; left == 0 || left%verifyEvery == 0 && !slices.Contains(m.Profile, Metrics) {
			if err := m.checkAgainstScan(ctx, times, reply.Answer); err != nil {
				return err
			}
		}
		// Starting a step in keeps its first window inside the range.
		theirs, elapsed, err := m.prometheus.Ask(ctx, fleet.PanelPromQL(TimedWindow), times.Start+fleet.Step, times.End)
		if err != nil {
			return err
		}
		if want := m.Fleet.Hosts * int((times.End-times.Start)/fleet.Step); len(theirs.Cells) != want {
			return fmt.Errorf("%s has %d points in Prometheus, want %d", describe(fleet.Panel(), times), len(theirs.Cells), want)
		}
		m.Prometheus.add(elapsed, 0)
	}
	var err error
	m.Summaries, err = m.weir.WaitForSummaries(ctx)
	return err
}

// checkCount shows that Weir has kept every sample, late ones included.
func (m *metricsRun) checkCount(ctx context.Context) error {
	reply, err := m.weir.Scan(ctx, fleet.SampleCount(), m.Fleet.Times)
	if want := m.Fleet.Samples() + int64(m.Calls); err == nil && reply.Sum() != float64(want) {
		err = fmt.Errorf("%.0f samples are stored, but %d were sent", reply.Sum(), want)
	}
	return err
}

func (m *metricsRun) checkAgainstScan(ctx context.Context, times workload.Range, got answer.Answer) error {
	panel := fleet.Panel()
	scanned, err := m.weir.Scan(ctx, panel, times)
	if err != nil {
		return fmt.Errorf("%s: %w", describe(panel, times), err)
	}
	if _, err := answer.Compare(got, scanned.Answer, answer.Exact(panel.Kind)); err != nil {
		return fmt.Errorf("%s, accelerated, differs from a scan: %w", describe(panel, times), err)
	}
	m.Verified++
	return nil
}

// checkAgainstPrometheus evaluates at the last millisecond of each bucket.
func (m *metricsRun) checkAgainstPrometheus(ctx context.Context, times workload.Range, got answer.Answer, window string, tolerance Difference) (Difference, error) {
	want, _, err := m.prometheus.Ask(ctx, fleet.PanelPromQL(window), times.Start+fleet.Step-1, times.End-1)
	if err != nil {
		return Difference{}, err
	}
	deviations, err := answer.Deviations(got, want, answer.Tolerance{Error: tolerance.Largest})
	found := Difference{stats.Median(deviations), stats.Percentile(deviations, 100)}
	if err == nil && found.Median > tolerance.Median {
		err = fmt.Errorf("the median relative difference is %.3g, want at most %g", found.Median, tolerance.Median)
	}
	if err != nil {
		return found, fmt.Errorf("the panel differs from Prometheus's with a window of %s: %w", window, err)
	}
	return found, nil
}
