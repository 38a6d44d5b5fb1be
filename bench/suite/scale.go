package suite

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/weirdb/weir/bench/system"
	"github.com/weirdb/weir/bench/workload"
)

// Scale is the phase that compares a store with a larger one, and a day with a month. It runs only when named.
const Scale = "scale"

// Its parts. The crashes are of the larger store that the first part leaves.
const (
	LargeDay = "day"
	Crashes  = "crashes"
	Month    = "month"
)

// ScaleParts lists them in the order they run.
var ScaleParts = []string{LargeDay, Crashes, Month}

// scaleCompareEvery is larger than verifyEvery, since each scan is of the larger store.
const scaleCompareEvery = 50

// ScaleOptions sizes the scale phase. The smaller store has Options.Rows.
type ScaleOptions struct {
	Parts     []string `json:"parts"`
	Rows      int64    `json:"rows"`
	MonthRows int64    `json:"month_rows"`
	// Reuse loads nothing, and uses the stores that an earlier run of the same size left.
	Reuse bool `json:"reuse"`
}

// ScaleResults holds what the scale phase measured. Day and Month are two ranges of one store, whose load Month has.
type ScaleResults struct {
	Small   ScaleSide `json:"small"`
	Large   ScaleSide `json:"large"`
	Day     ScaleSide `json:"day"`
	Month   ScaleSide `json:"month"`
	Crashes []Crash   `json:"crashes"`
}

// ScaleSide is one side of a comparison. Maps are by query ID.
type ScaleSide struct {
	Ingest   StreamedLoads     `json:"ingest"`
	Repeated map[string]Timing `json:"repeated"`
	Served   map[string]Served `json:"served"`
	Compared int               `json:"compared"`
}

// side is a store, and the range of it that is asked for.
type side struct {
	*ScaleSide
	name   string
	weir   *system.Weir
	stream workload.Stream
}

// queries returns Q1-Q6, with steps that give as many points over the side's span as they do over a day.
func (s side) queries(o Options) (queries []workload.Query) {
	for _, query := range workload.Repeated(o.Selected(workload.Dataset{})) {
		queries = append(queries, query.Stretched(s.stream.Span))
	}
	return queries
}

// RunScale gives each store a server of its own.
func RunScale(ctx context.Context, o Options, stream workload.Stream, newWeir func(name string) *system.Weir) (_ *ScaleResults, err error) {
	results := &ScaleResults{}
	small := side{&results.Small, "small", newWeir("small"), stream}
	large := side{&results.Large, "large", newWeir("large"), stream.Over(workload.Day, o.Scale.Rows)}
	month := side{&results.Month, "month", newWeir("month"), stream.Over(workload.Month, o.Scale.MonthRows)}
	day := side{&results.Day, "month", month.weir, stream.Over(workload.Day, o.Scale.MonthRows/workload.MonthDays)}
	defer func() {
		if err = errors.Join(err, small.weir.Close(), large.weir.Close(), month.weir.Close()); err != nil {
			err = fmt.Errorf("%s phase: %w", Scale, err)
		}
	}()
	for _, part := range o.Scale.Parts {
		switch part {
		case LargeDay:
			// The small loads are on both sides of the large one, in case the machine's speed drifts.
			loads := []side{small, large}
			for range o.Loads - 1 {
				loads = append(loads, small)
			}
			err = o.compareSides(ctx, loads, small, large)
		case Crashes:
			results.Crashes, err = o.crashes(ctx, large)
		case Month:
			err = o.compareSides(ctx, []side{month}, day, month)
		}
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (o Options) loadSide(ctx context.Context, s side) error {
	o.Progress("loading %d rows into the %s store", s.stream.Rows, s.name)
	s.weir.Profile(o.profileDir(Scale, "-"+s.name+"-load"))
	if err := s.weir.StartEmpty(ctx, ""); err != nil {
		return err
	}
	if _, err := s.weir.Admit(ctx, s.queries(o), withFuture(s.stream.Span)); err != nil {
		return err
	}
	if err := s.Ingest.load(ctx, s.weir, s.stream, 0); err != nil {
		return err
	}
	s.weir.Profile("")
	if err := s.weir.Start(ctx); err != nil {
		return err
	}
	return errors.Join(countIs(ctx, s.weir, s.stream.Span, s.stream.Rows), s.weir.Close())
}

// compareSides has both sides up at once, and alternates the calls.
func (o Options) compareSides(ctx context.Context, loads []side, sides ...side) error {
	for i := 0; i < len(loads) && !o.Scale.Reuse; i++ {
		if err := o.loadSide(ctx, loads[i]); err != nil {
			return err
		}
	}
	for i, s := range sides {
		if s.Repeated, s.Served = map[string]Timing{}, map[string]Served{}; i > 0 && s.weir == sides[0].weir {
			continue
		}
		s.weir.Profile(o.profileDir(Scale, "-"+s.name))
		if err := s.weir.Open(ctx); err != nil {
			return err
		}
		// Earlier runs have added their late rows.
		if stored, err := s.weir.Scan(ctx, workload.Count(), s.stream.Span); err != nil {
			return err
		} else if o.Scale.Reuse && stored.Sum() < 0.99*float64(s.stream.Rows) {
			return fmt.Errorf("the %s store has no finished load to reuse", s.name)
		}
	}
	o.Progress("repeating queries")
	random := rand.New(rand.NewPCG(1, 4))
	for call := range o.Calls {
		for _, s := range sides {
			for _, query := range s.queries(o) {
				if err := s.call(ctx, query, random, (o.Calls-1-call)%scaleCompareEvery == 0); err != nil {
					return fmt.Errorf("the %s store: %w", s.name, err)
				}
			}
		}
	}
	for _, s := range sides {
		if err := s.stop(); err != nil {
			return err
		}
	}
	return nil
}

func (s side) stop() error {
	err := s.weir.Close()
	s.Ingest.PeakMemory = max(s.Ingest.PeakMemory, s.weir.PeakMemory())
	return err
}

func (s side) call(ctx context.Context, query workload.Query, random *rand.Rand, compare bool) error {
	if err := s.weir.Write(ctx, workload.LateRow(random)); err != nil {
		return err
	}
	times := s.stream.Span.Moving(random)
	reply, err := s.weir.Exact(ctx, query, times)
	if err != nil {
		return fmt.Errorf("%s: %w", describe(query, times), err)
	}
	timing, served := s.Repeated[query.ID], s.Served[query.ID]
	timing.add(reply.Elapsed, 0)
	served.add(reply, s.stream.Rows)
	if s.Repeated[query.ID], s.Served[query.ID] = timing, served; !compare {
		return nil
	}
	s.Compared++
	return equalsScan(ctx, s.weir, query, times, reply.Answer)
}
