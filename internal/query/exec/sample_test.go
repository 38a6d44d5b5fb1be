package exec

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

const (
	populationRows = 300_000
	testBuckets    = 6
)

// population is rows at the times from zero up, in blocks of uneven size, of which some match.
type population struct {
	batches []*column.Batch
	matches [testBuckets]float64
}

func newPopulation(t *testing.T, chance func(row int) float64) *population {
	p, r := new(population), rand.New(rand.NewPCG(2, 0))
	b := column.NewBuilder("s", func(batch *column.Batch) error {
		p.batches = append(p.batches, batch)
		return nil
	})
	for row, left := 0, 0; row < populationRows; row++ {
		match := r.Float64() < chance(row)
		if b.Set(b.Slot("match"), column.BoolValue(match)); match {
			p.matches[row*testBuckets/populationRows]++
		}
		err := b.EndRow(int64(row))
		if left--; left <= 0 || row == populationRows-1 {
			left, err = 1+r.IntN(100), b.Flush()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return p
}

// blocks numbers the rows from a seed on, which gives every block another lot.
func (p *population) blocks(seed uint64) (blocks []column.Block) {
	for _, batch := range p.batches {
		batch.Number(seed + uint64(batch.Times[0]))
		blocks = append(blocks, batch)
	}
	return blocks
}

// countMatches returns the count in each bucket, oldest first.
func countMatches(t *testing.T, blocks []column.Block, size int64, workers int) ([]int64, *Sample) {
	run := newRun(blocks, workers)
	run.Sampling = &Sampling{Rows: size}
	counts := collectInts(t, run, &plan.Aggregate{
		Input:   &plan.Filter{Input: scanAll(), Condition: expr.Column("match")},
		Buckets: plan.Buckets{Step: populationRows / testBuckets}, MaxBuckets: testBuckets,
		Calls: []plan.Call{{Name: "n", Func: agg.CountRows}},
	}, "n")
	slices.Reverse(counts)
	return counts, run.Sampling.Samples[0]
}

func TestIntervalsCoverTheTruthNineteenTimesInTwenty(t *testing.T) {
	const trials = 300
	bursts := rand.New(rand.NewPCG(3, 0)).Perm(populationRows / 150)
	uniform := func(int) float64 { return 0.3 }
	for _, c := range []struct {
		name   string
		size   int64
		chance func(row int) float64
	}{
		{"uniform", 20_000, uniform},
		{"uniform, mostly read", 200_000, uniform},
		{"bursty", 50_000, func(row int) float64 { return map[bool]float64{true: 0.9, false: 0.3}[bursts[row/150]%12 == 0] }},
		// The period is the distance between drawn blocks, which would defeat taking every nth.
		{"periodic", 30_000, func(row int) float64 { return 0.5 + 0.25*math.Sin(2*math.Pi*float64(row)/600) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := newPopulation(t, c.chance)
			var covered, pointsCovered, bias, margin float64
			for trial := range uint64(trials) {
				counts, sample := countMatches(t, p.blocks(1+trial<<32), c.size, 1)
				if !sample.Sampled || math.Abs(float64(sample.RowsRead)/float64(c.size)-1) > 0.15 {
					t.Fatalf("%+v", sample)
				}
				var got, want float64
				for i, count := range counts {
					if got, want = got+float64(count), want+p.matches[i]; math.Abs(p.matches[i]/float64(count)-1) <= sample.PointError {
						pointsCovered += 1.0 / trials / testBuckets
					}
				}
				if bias, margin = bias+(got/want-1)/trials, margin+sample.CountError/trials; math.Abs(want/got-1) <= sample.CountError {
					covered += 1.0 / trials
				}
			}
			t.Logf("totals covered %.3f, points %.3f; bias %.5f, margin %.5f", covered, pointsCovered, bias, margin)
			// Chance moves the share by 0.013, and the bias by a 34th of the margin. Each may be off by three times that.
			if min(covered, pointsCovered) < 0.91 || max(covered, pointsCovered) > 0.99 || math.Abs(bias) > margin/11 {
				t.Fail()
			}
		})
	}
}

type countedBlock struct {
	column.Block
	reads atomic.Int32
}

func (b *countedBlock) Column(ctx context.Context, name string) (*column.Vector, error) {
	if name == "match" {
		b.reads.Add(1)
	}
	return b.Block.Column(ctx, name)
}

func TestAPoorSampleIsCompletedWithoutReadingABlockTwice(t *testing.T) {
	for name, chance := range map[string]func(int) float64{
		"selective": func(int) float64 { return 0.002 },
		"clustered": func(row int) float64 { return map[bool]float64{true: 1, false: 0.01}[row%3000 < 150] },
	} {
		p := newPopulation(t, chance)
		blocks := p.blocks(1)
		for i := range blocks {
			blocks[i] = &countedBlock{Block: blocks[i]}
		}
		counts, sample := countMatches(t, blocks, 30_000, 4)
		if sample.Sampled || !slices.EqualFunc(counts, p.matches[:], func(got int64, want float64) bool { return float64(got) == want }) {
			t.Errorf("%s: got %v, want %v: %+v", name, counts, p.matches, sample)
		}
		if slices.ContainsFunc(blocks, func(b column.Block) bool { return b.(*countedBlock).reads.Load() > 1 }) {
			t.Errorf("%s: a block was read twice", name)
		}
	}
}

func TestASampleDoesNotDependOnTheWorkers(t *testing.T) {
	blocks := newPopulation(t, func(int) float64 { return 0.3 }).blocks(1)
	want, alone := countMatches(t, blocks, 150_000, 1)
	got, shared := countMatches(t, blocks, 150_000, 4)
	if !shared.Sampled || !slices.Equal(got, want) || math.Abs(shared.PointError/alone.PointError-1) > 1e-9 {
		t.Errorf("got %v and %+v, want %v and %+v", got, shared, want, alone)
	}
}

func TestStudentT(t *testing.T) {
	for freedom, want := range map[float64]float64{1: 12.706, 2: 4.303, 3: 3.182, 5: 2.571, 10: 2.228, 1000: 1.962} {
		if got := studentT(freedom); math.Abs(got/want-1) > 0.03 {
			t.Errorf("%v degrees: got %v, want %v", freedom, got, want)
		}
	}
}
