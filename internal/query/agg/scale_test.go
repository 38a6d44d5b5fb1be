package agg

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/weirdb/weir/internal/query/column"
)

// A scaled state merged with a plain one must give what repeating its rows does.
func TestScalingEqualsRepeating(t *testing.T) {
	const factor = 7
	r := rand.New(rand.NewPCG(1, 0))
	for name, draw := range map[string]func() column.Value{
		"integers": func() column.Value { return column.IntValue(r.Int64N(100) - 20) },
		"huge":     func() column.Value { return column.IntValue(r.Int64()) },
		"floats":   func() column.Value { return column.FloatValue(r.NormFloat64() + 5) },
		"mixed": func() column.Value {
			return []column.Value{{}, column.StringValue("+Inf"), column.IntValue(3), column.FloatValue(1.5)}[r.IntN(4)]
		},
	} {
		input := func(rows int) *Input {
			in := &Input{Rows: rows, Values: new(column.Vector), Second: new(column.Vector)}
			for range rows {
				in.Values.Append(draw())
				in.Second.Append(column.IntValue(r.Int64N(9)))
			}
			return in
		}
		sample, plain := input(60), input(200)
		for _, fn := range []*Function{CountRows, Count, Sum, Avg, StdDev, Correlation, Percentile(50), Percentile(90), BucketQuantile(0.1)} {
			scaled, merged, repeated := fn.State.New(), fn.State.New(), fn.State.New()
			for _, states := range []States{scaled, merged, repeated} {
				states.Grow(1)
			}
			scaled.Update(sample)
			scaled.(Scalable).Scale(0, factor)
			merged.Update(plain)
			merged.Merge(scaled, []Move{{}})
			repeated.Update(plain)
			for range factor {
				repeated.Update(sample)
			}
			got, want := fn.Finish(merged, 0), fn.Finish(repeated, 0)
			if !fn.Estimable() || got.Kind() != want.Kind() || math.Abs(got.Float()-want.Float()) > 1e-12*math.Abs(want.Float()) {
				t.Errorf("%s of %s: got %v, want %v", fn.Name, name, got, want)
			}
		}
	}
}

func TestRoundingACountLeavesAConstantMeanAlone(t *testing.T) {
	states := Totals.New()
	states.Grow(1)
	states.Update(&Input{Rows: 3, Values: column.FromInts([]int64{7, 7, 7})})
	states.(Scalable).Scale(0, 40.4)
	if count, mean := Count.Finish(states, 0), Avg.Finish(states, 0); count != column.IntValue(121) || mean != column.FloatValue(7) {
		t.Errorf("count %v, mean %v", count, mean)
	}
}
