package suite

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weirdb/weir/bench/process"
	"github.com/weirdb/weir/bench/system"
	"github.com/weirdb/weir/bench/workload"
)

// Standing is the phase that ingests under many standing queries. It runs only when named.
const Standing = "standing"

// The sets of standing queries.
const (
	NoQueries     = "none"
	ByHost        = "hosts"
	OwnConditions = "conditions"
)

// StandingSets lists them in the order of a turn.
var StandingSets = []string{NoQueries, ByHost, OwnConditions}

const (
	// DashboardHosts is how many hosts' queries make a dashboard.
	DashboardHosts = 10
	// seedShare is the part of the day that is stored before the queries are first asked.
	seedShare    = 0.01
	refreshPause = 100 * time.Millisecond
	// compareEvery is prime to the queries of a host, so that each of them is compared.
	compareEvery = 21
)

// StandingOptions sizes the standing phase.
type StandingOptions struct {
	Sets      []string `json:"sets"`
	Hosts     int      `json:"hosts"`
	Refreshes int      `json:"refreshes"`
}

// StandingResults holds what was measured under one set of queries.
type StandingResults struct {
	Set    string        `json:"set"`
	Count  int           `json:"queries"`
	Ingest StreamedLoads `json:"ingest"`
	// Resident is for the first time that each query was asked after the last load and a restart.
	Resident Served `json:"resident"`
	// Unaccelerated counts the others by their place among Q1-Q5.
	Unaccelerated [workload.StandingPerHost]int `json:"unaccelerated"`
	// Built counts the summaries that were admitted during that, and so had not been kept through the load.
	Built        int   `json:"built"`
	Summaries    int   `json:"summaries"`
	SummaryBytes int64 `json:"summary_bytes"`

	// Refresh has a request for each panel, and RefreshAtOnce one for all.
	Refresh       Timing  `json:"refresh"`
	RefreshAtOnce Timing  `json:"refresh_at_once"`
	Panels        Served  `json:"panels"`
	RowsPerSecond float64 `json:"rows_per_second_while_refreshing"`
	Compared      int     `json:"compared"`
}

type standingRun struct {
	Options
	*StandingResults
	weir   *system.Weir
	stream workload.Stream
	byHost [][]workload.Query
	random *rand.Rand
}

// RunStanding loads the day under each set in turn, so that a drift in the machine's speed reaches them all.
func RunStanding(ctx context.Context, o Options, stream workload.Stream, weir *system.Weir) (results []*StandingResults, err error) {
	defer func() { err = errors.Join(err, weir.Close()) }()
	for _, set := range o.Standing.Sets {
		results = append(results, &StandingResults{Set: set})
	}
	for turn := range o.Loads {
		for _, measured := range results {
			r := standingRun{o, measured, weir, stream, nil, rand.New(rand.NewPCG(1, 3))}
			if r.Set != NoQueries {
				r.byHost = workload.Standing(o.Standing.Hosts, r.Set == OwnConditions)
			}
			if err = r.load(ctx); err == nil && turn == o.Loads-1 && r.byHost != nil {
				err = r.ask(ctx)
			}
			if err != nil {
				return nil, fmt.Errorf("%s phase, set %s: %w", Standing, r.Set, err)
			}
		}
	}
	return results, nil
}

func (r *standingRun) load(ctx context.Context) error {
	r.weir.Profile(r.profileDir(Standing, "-"+r.Set))
	if err := r.weir.StartEmpty(ctx, ""); err != nil {
		return err
	}
	seed := workload.Batch{End: int64(seedShare * float64(r.stream.Rows))}
	if err := r.weir.Send(ctx, r.stream.Feed(seed, r.Upload.RequestBytes)); err != nil {
		return err
	}
	queries := slices.Concat(r.byHost...)
	r.Count = len(queries)
	if _, err := r.weir.Admit(ctx, queries, withFuture(workload.Day)); err != nil {
		return err
	}
	if err := r.Ingest.load(ctx, r.weir, r.stream, seed.End); err != nil {
		return err
	}
	r.Progress("standing queries, %s: %.0f rows a second", r.Set, 1e9/r.Ingest.Wall[len(r.Ingest.Wall)-1])
	return nil
}

func (r *standingRun) ask(ctx context.Context) error {
	r.Progress("standing queries, %s: asking each, and then refreshing a dashboard", r.Set)
	r.weir.Profile("")
	if err := r.weir.Open(ctx); err != nil {
		return err
	}
	if err := errors.Join(countIs(ctx, r.weir, workload.Day, r.stream.Rows), r.askEach(ctx)); err != nil {
		return err
	}
	if err := r.weir.ProfileFromNow(ctx, r.profileDir(Standing, "-"+r.Set+"-dashboard")); err != nil {
		return err
	}
	if err := r.refreshDuringIngest(ctx); err != nil {
		return err
	}
	err := r.weir.Close()
	r.Ingest.PeakMemory = max(r.Ingest.PeakMemory, r.weir.PeakMemory())
	return err
}

func (r *standingRun) askEach(ctx context.Context) error {
	before, err := r.weir.Metrics(ctx)
	if err != nil {
		return err
	}
	r.Summaries, r.SummaryBytes = int(before["weir_summaries"]), int64(before["weir_summary_bytes"])
	for i, query := range slices.Concat(r.byHost...) {
		times := workload.MovingRange(r.random)
		reply, err := r.weir.Exact(ctx, query, times)
		if err != nil {
			return fmt.Errorf("%s: %w", describe(query, times), err)
		}
		if !r.Resident.add(reply, r.stream.Rows) {
			r.Unaccelerated[i%workload.StandingPerHost]++
		}
		if i%compareEvery == 0 {
			if err := equalsScan(ctx, r.weir, query, times, reply.Answer); err != nil {
				return err
			}
			r.Compared++
		}
	}
	after, err := r.weir.Metrics(ctx)
	r.Built = int(after["weir_summary_admissions_total"] - before["weir_summary_admissions_total"])
	return err
}

// dashboard draws hosts, and a range from the first and last hours of the day that ends at a row's arrival.
func (r *standingRun) dashboard(newestRow int64) (panels []workload.Query, _ workload.Range) {
	for _, host := range r.random.Perm(len(r.byHost))[:DashboardHosts] {
		panels = append(panels, r.byHost[host]...)
	}
	return panels, workload.Range{Start: r.stream.Arrival(newestRow - r.stream.Rows), End: r.stream.Arrival(newestRow)}.Moving(r.random)
}

// refreshDuringIngest goes on into the next day at full speed, and ends early if the refreshes outlast that day.
func (r *standingRun) refreshDuringIngest(ctx context.Context) (err error) {
	feed, started := r.stream.Feed(workload.Batch{First: r.stream.Rows, End: workload.Endless}, r.Upload.RequestBytes), time.Now()
	sent := sendMeanwhile(ctx, r.weir, feed)
	for i := 0; err == nil && i < r.Standing.Refreshes && (i == 0 || feed.Acknowledged() < r.stream.Rows); i++ {
		err = errors.Join(r.refresh(ctx, feed, r.weir.Refresh, &r.Refresh), r.refresh(ctx, feed, r.weir.RefreshAtOnce, &r.RefreshAtOnce))
	}
	r.RowsPerSecond = float64(feed.Acknowledged()) / time.Since(started).Seconds()
	end := feed.Stop()
	if err = errors.Join(err, <-sent); err != nil {
		return err
	}
	// Only now do the rows stand still for a scan to see the same ones.
	panels, times := r.dashboard(end)
	replies, _, err := r.weir.Refresh(ctx, panels, times)
	for i := 0; err == nil && i < len(panels); i++ {
		err = equalsScan(ctx, r.weir, panels[i], times, replies[i].Answer)
		r.Compared++
	}
	return err
}

type refresher func(context.Context, []workload.Query, workload.Range) ([]system.Reply, time.Duration, error)

func (r *standingRun) refresh(ctx context.Context, feed *workload.Feed, ask refresher, timing *Timing) error {
	if err := process.Sleep(ctx, refreshPause); err != nil {
		return err
	}
	panels, times := r.dashboard(r.stream.Rows + feed.Acknowledged())
	replies, elapsed, err := ask(ctx, panels, times)
	timing.add(elapsed, 0)
	for _, reply := range replies {
		r.Panels.add(reply, r.stream.Rows)
	}
	return err
}
