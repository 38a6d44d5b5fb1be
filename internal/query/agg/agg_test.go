package agg

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/axiomhq/hyperloglog"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

func stateOf(t *Type, values []column.Value, times []int64) States {
	states := t.New()
	states.Grow(1)
	states.Update(&Input{Rows: len(values), Values: column.Of(values...), Second: column.Of(values...), Times: times})
	return states
}

func floats(n int, next func() float64) (values []column.Value) {
	for range n {
		values = append(values, column.FloatValue(next()))
	}
	return values
}

func TestSplittingMergingAndEncodingChangeNothing(t *testing.T) {
	exact := []*Function{
		CountRows, Count, Min, Max, First, Last, CountDistinct, Percentile(0), Percentile(37), Percentile(99),
		Mode, Collect(5), Collect(Unlimited), CollectDistinct(9), CollectDistinct(Unlimited), MovingAverage(4), BucketSizes, LowerBounds,
		Difference, Derivative, InstantRate,
	}
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 0))
		values := make([]column.Value, []int{0, 1, 128, 129, 300, 1500, 1900, 6000, 9000, 26_000}[seed%10])
		times := make([]int64, len(values))
		for i := range values {
			times[i] = r.Int64N(20)
			values[i] = []column.Value{
				{}, column.StringValue("x"), column.FloatValue(math.NaN()), column.FloatValue(math.Copysign(0, -1)), column.IntValue(0),
				column.IntValue(r.Int64()), column.UintValue(r.Uint64()), column.IntValue(-r.Int64N(9)),
				column.FloatValue(r.NormFloat64()), column.FloatValue(math.Exp(20 * r.NormFloat64())), column.FloatValue(-r.ExpFloat64()),
			}[r.IntN(11)]
		}
		for _, fn := range append([]*Function{Sum, Avg, StdDev, Slope, ZScore}, exact...) {
			want := fn.Finish(stateOf(fn.State, values, times), 0)

			const parts = 7
			in := Input{Rows: len(values), Values: column.Of(values...), Times: times, Slots: []uint32{}}
			for range values {
				in.Slots = append(in.Slots, r.Uint32N(1+r.Uint32N(parts)))
			}
			split, decoded, merged := fn.State.New(), fn.State.New(), fn.State.New()
			for i, states := range []States{decoded, merged} {
				if packer, ok := states.(Packer); ok && seed/10>>i&1 == 1 {
					packer.Pack()
				}
			}
			split.Grow(parts)
			decoded.Grow(parts)
			merged.Grow(1)
			split.Update(&in)
			for _, slot := range r.Perm(parts) {
				reader := codec.NewReader(split.Append(nil, slot))
				if decoded.Read(reader, slot); reader.Close() != nil {
					t.Fatal(reader.Err())
				}
				merged.Merge(decoded, []Move{{From: uint32(slot)}})
			}
			got := fn.Finish(merged, 0)
			if got != want && (slices.Contains(exact, fn) || math.Abs(got.Float()/want.Float()-1) > 1e-12) {
				t.Errorf("seed %d: %s is %v merged and %v in one pass", seed, fn.Name, got, want)
			}
		}
	}
}

func TestAMergedStateAndItsSourceChangeApart(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, fn := range []*Function{Percentile(50), CountDistinct} {
		for _, n := range []int{100, 2000, 20_000} {
			values, more := floats(n, r.Float64), floats(n, func() float64 { return 5 + r.Float64() })
			before, after := fn.Finish(stateOf(fn.State, values, nil), 0), fn.Finish(stateOf(fn.State, slices.Concat(values, more), nil), 0)
			for change := range 6 {
				chain := []States{stateOf(fn.State, values, nil), fn.State.New(), fn.State.New()}
				chain[1].(Packer).Pack()
				for i, states := range chain[1:] {
					states.Grow(1)
					states.Merge(chain[i], []Move{{}})
				}
				if changed := chain[change/2]; change%2 == 0 {
					changed.Update(&Input{Rows: n, Values: column.Of(more...)})
				} else {
					changed.Merge(stateOf(fn.State, more, nil), []Move{{}})
				}
				for i, states := range chain {
					if got := fn.Finish(states, 0); i == change/2 && got != after || i != change/2 && got != before {
						t.Errorf("%s of %d, change %d: state %d gives %v", fn.Name, n, change, i, got)
					}
				}
			}
		}
	}
}

func TestPercentilesAreWithinOnePercent(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for name, next := range map[string]func() float64{
		"latency": func() float64 { return math.Exp(3 + r.NormFloat64()) },
		"signed":  func() float64 { return math.Round(50 * r.NormFloat64()) },
		"wide":    func() float64 { return math.Pow(10, 600*r.Float64()-300) },
	} {
		values := floats(10_001, next)
		states := stateOf(Quantiles, values, nil)
		oracle, _ := ddsketch.NewDefaultDDSketch(0.01)
		for _, v := range values {
			_ = oracle.Add(v.Float())
		}
		slices.SortFunc(values, column.Compare)
		for p := range 101 {
			got, want := Percentile(float64(p)).Finish(states, 0).Float(), values[100*p].Float()
			if math.Abs(got-want) > math.Abs(want)/128 {
				t.Errorf("%s: p%d is %v, want %v", name, p, got, want)
			}
			// The library rounds a fractional rank towards zero's side, so lean away from zero to hit the rank meant.
			if other, _ := oracle.GetValueAtQuantile(min(1, max(0, (float64(p)+math.Copysign(1e-6, want))/100))); math.Abs(got-other) > 0.02*math.Abs(want) {
				t.Errorf("%s: p%d is %v, and DDSketch says %v", name, p, got, other)
			}
		}
	}
}

func TestPercentilesCountPast32Bits(t *testing.T) {
	n := 0.0
	states := stateOf(Quantiles, floats(200, func() float64 { n++; return []float64{-4, 0, 8, 8, 16}[int(n)%5] }), nil)
	for range 30 {
		twin := Quantiles.New()
		twin.Grow(1)
		twin.Read(codec.NewReader(states.Append(nil, 0)), 0)
		states.Merge(twin, []Move{{}})
	}
	for p, want := range map[float64]float64{19: -4, 21: 0, 41: 8, 79: 8, 81: 16} {
		if got := Percentile(p).Finish(states, 0).Float(); got != want {
			t.Errorf("p%v is %v, want %v", p, got, want)
		}
	}
}

func TestDistinctIsExactAndThenClose(t *testing.T) {
	for _, n := range []int64{1, 1000, 1024, 1025, 3000, 20_000, 50_000, 400_000} {
		const trials = 12
		squares := 0.0
		for trial := range int64(trials) {
			ints := make([]int64, n+n/2)
			for i := range ints {
				ints[i] = trial<<40 + int64(i)%n
			}
			states := Distinct.New()
			states.Grow(1)
			states.Update(&Input{Rows: len(ints), Values: column.FromInts(ints)})
			squares += math.Pow(CountDistinct.Finish(states, 0).Float()/float64(n)-1, 2)
		}
		// Twelve trials put the observed error within 1.6 times the standard one, 0.81%.
		if spread := math.Sqrt(squares / trials); spread > 0.013 || n <= exactDistinct && spread != 0 {
			t.Errorf("%d values: the error is %.4f", n, spread)
		}
	}
}

func TestDeviationSurvivesALargeMean(t *testing.T) {
	n := 0
	values := floats(1000, func() float64 { n++; return 1e15 + float64(n%2) })
	if got := StdDev.Finish(stateOf(Moments, values, nil), 0).Float(); math.Abs(got-0.5) > 1e-12 {
		t.Fatalf("got %v, want 0.5", got)
	}
}

func TestIntegerSumsBeyond64BitsRoundOnce(t *testing.T) {
	least := column.IntValue(math.MinInt64)
	if got := Sum.Finish(stateOf(Totals, []column.Value{least, least, least}, nil), 0); got != column.FloatValue(-3*0x1p63) {
		t.Errorf("got %v", got)
	}
	if got := Sum.Finish(stateOf(Totals, []column.Value{column.IntValue(-3), column.FloatValue(0.5)}, nil), 0); got != column.FloatValue(-2.5) {
		t.Errorf("got %v", got)
	}
}

func FuzzRead(f *testing.F) {
	types := append([]*Type{Top(3).State, CollectDistinct(3).State, MovingAverage(3).State, EWMA(0.5).State}, plainTypes...)
	for i, t := range types {
		f.Add(uint8(i), stateOf(t, floats(200, rand.Float64), make([]int64, 200)).Append(nil, 0))
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		states, r := types[int(which)%len(types)].New(), codec.NewReader(data)
		states.Grow(1)
		if states.Read(r, 0); r.Close() == nil && states.Bytes() > 1<<21+128*int64(len(data)) {
			t.Fatalf("one state holds %d bytes", states.Bytes())
		}
	})
}

// compareWithLibrary times adding a batch of values to a state, and merging two such states.
func compareWithLibrary(b *testing.B, t *Type, values []column.Value, libraryAdd, libraryMerge func()) {
	states, other := stateOf(t, values, nil), stateOf(t, values, nil)
	in := &Input{Rows: len(values), Values: column.Of(values...)}
	libraryAdd()
	for _, step := range []struct {
		name string
		run  func()
	}{
		{"add", func() { states.Update(in) }}, {"add/library", libraryAdd},
		{"merge", func() { states.Merge(other, []Move{{}}) }}, {"merge/library", libraryMerge},
	} {
		b.Run(step.name, func(b *testing.B) {
			for b.Loop() {
				step.run()
			}
		})
	}
}

func BenchmarkQuantiles(b *testing.B) {
	values := floats(column.MaxRows, func() float64 { return math.Exp(3 + rand.NormFloat64()) })
	sketch, _ := ddsketch.LogUnboundedDenseDDSketch(0.01)
	merged := sketch.Copy()
	compareWithLibrary(b, Quantiles, values, func() {
		for _, v := range values {
			_ = sketch.Add(v.Float())
		}
	}, func() { _ = merged.MergeWith(sketch) })
}

func BenchmarkDistinct(b *testing.B) {
	values := floats(column.MaxRows, rand.Float64)
	sketch, merged := hyperloglog.NewNoSparse(), hyperloglog.NewNoSparse()
	compareWithLibrary(b, Distinct, values, func() {
		for _, v := range values {
			sketch.InsertHash(column.Hash(v))
		}
	}, func() { _ = merged.Merge(sketch) })
}
