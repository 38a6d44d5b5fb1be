package suite

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/weirdb/weir/bench/answer"
	"github.com/weirdb/weir/bench/stats"
	"github.com/weirdb/weir/bench/system"
	"github.com/weirdb/weir/bench/workload"
)

// Sampling is the phase that compares sampled answers with full scans. It has data of its own, and runs only when named.
const Sampling = "sampling"

// grossError is more than chance explains in any of the phase's points, and fails the run.
const grossError = 0.5

// SamplingOptions sizes the sampling phase.
type SamplingOptions struct {
	Rows       int64 `json:"rows"`
	SampleRows int64 `json:"sample_rows"`
	Calls      int   `json:"calls"`
	// Reuse queries the store that an earlier run of the same size left.
	Reuse bool `json:"reuse"`
}

// SamplingResults holds what the sampling phase measured.
type SamplingResults struct {
	WeirVersion string         `json:"weir_version"`
	LoadSeconds float64        `json:"load_seconds,omitempty"`
	Queries     []SampledQuery `json:"queries"`
}

// SampledQuery holds the calls of one query.
type SampledQuery struct {
	workload.Query `json:"query"`
	Sampled        Timing `json:"sampled"`
	Full           Timing `json:"full"`
	// ShareRead is the rows that the samples read, over those that the full scans did.
	ShareRead float64 `json:"share_read"`
	// TypicalError is the median over every point of every call, and TotalError the worst for a call's points added up.
	TypicalError float64 `json:"typical_error"`
	TotalError   float64 `json:"total_error"`
}

// RunSampling loads the narrow rows, and asks each query of a server that has just started.
func RunSampling(ctx context.Context, o Options, weir *system.Weir) (results *SamplingResults, err error) {
	defer func() {
		if err = errors.Join(err, weir.Close()); err != nil {
			err = fmt.Errorf("%s phase: %w", Sampling, err)
		}
	}()
	results = &SamplingResults{}
	if results.WeirVersion, err = weir.Version(ctx); err != nil {
		return nil, err
	}
	if !o.Sampling.Reuse {
		o.Progress("loading %d narrow rows", o.Sampling.Rows)
		if results.LoadSeconds, err = loadNarrow(ctx, weir, o.Sampling.Rows); err != nil {
			return nil, err
		}
	}
	weir.Profile(o.profileDir(Sampling, ""))
	for _, query := range workload.NarrowQueries() {
		o.Progress("%s: sampled and in full", query.ID)
		if err := weir.Open(ctx); err != nil {
			return nil, err
		}
		measured, err := compareSample(ctx, weir, query, o.Sampling)
		if err = errors.Join(err, weir.Close()); err != nil {
			return nil, fmt.Errorf("%s: %w", query.ID, err)
		}
		results.Queries = append(results.Queries, measured)
	}
	return results, nil
}

func loadNarrow(ctx context.Context, weir *system.Weir, rows int64) (seconds float64, err error) {
	if err := weir.Erase(); err != nil {
		return 0, err
	} else if err := weir.Start(ctx); err != nil {
		return 0, err
	}
	started := time.Now()
	if err := weir.LoadNarrow(ctx, rows); err != nil {
		return 0, err
	}
	err = weir.Close()
	return time.Since(started).Seconds(), err
}

// compareSample follows each sample by a full scan, which also pushes the sample's pages out of the cache as other work would.
func compareSample(ctx context.Context, weir *system.Weir, query workload.Query, o SamplingOptions) (measured SampledQuery, _ error) {
	count := workload.Query{Kind: workload.Total, DQL: "L::" + workload.NarrowSource + ":(count(*))"}
	if stored, err := weir.Scan(ctx, count, workload.Day); err != nil {
		return measured, err
	} else if stored.Sum() != float64(o.Rows) {
		return measured, fmt.Errorf("%.0f rows are stored, not %d", stored.Sum(), o.Rows)
	}
	measured.Query = query
	var all []float64
	var sampledRows, fullRows int64
	random := rand.New(rand.NewPCG(1, 2))
	for range o.Calls {
		times := workload.MovingRange(random)
		sampled, err := weir.Sample(ctx, query, times)
		if err != nil {
			return measured, err
		}
		full, err := weir.Scan(ctx, query, times)
		if err != nil {
			return measured, err
		}
		deviations, err := answer.Deviations(sampled.Answer, full.Answer, answer.Tolerance{Error: grossError})
		if err != nil {
			return measured, err
		}
		measured.Sampled.add(sampled.Elapsed, stats.Percentile(deviations, 100))
		measured.Full.add(full.Elapsed, 0)
		total := sampled.Sum()/full.Sum() - 1
		measured.TotalError = max(measured.TotalError, total, -total)
		all, sampledRows, fullRows = append(all, deviations...), sampledRows+sampled.RowsScanned, fullRows+full.RowsScanned
	}
	measured.TypicalError, measured.ShareRead = stats.Median(all), float64(sampledRows)/float64(fullRows)
	return measured, nil
}
