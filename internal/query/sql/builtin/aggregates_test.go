package builtin

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/types"
)

func inputOf(args []Typed) *agg.Input {
	var vectors []*column.Vector
	for _, v := range literalValues(exprsOf(args)) {
		vectors = append(vectors, column.Of(v))
	}
	in := &agg.Input{Rows: 1}
	in.SetArgs(vectors, make([]column.Scratch, len(vectors)))
	return in
}

func newState(t *agg.Type) agg.States {
	states := t.New()
	states.Grow(1)
	return states
}

func reloaded(t *testing.T, state *agg.Type, states agg.States) agg.States {
	loaded, r := newState(agg.TypeNamed(state.Name)), codec.NewReader(states.Append(nil, 0))
	if loaded.Read(r, 0); r.Close() != nil {
		t.Fatalf("%s: %v", state.Name, r.Err())
	}
	return loaded
}

// A state is finished, stored and changed at each step, as in a view. It must equal one merged from the rows that are left.
func TestStatesSurviveRetractionStorageAndMerging(t *testing.T) {
	var o oracle
	r := rand.New(rand.NewPCG(1, 0))
	for _, name := range slices.Sorted(maps.Keys(aggregates)) {
		for _, s := range slices.Repeat(aggregates[name], 4) {
			list := drawTypes(r, s)
			drawRow := func() (args []Typed) {
				for _, each := range list {
					args = append(args, o.literals(t, []sample{draw(r, each)})...)
				}
				return args
			}
			a, err := o.env.Aggregate(name, drawRow())
			if err != nil || strings.HasPrefix(name, "json") || name == "approx_percentile" {
				continue
			}
			states := newState(a.Func.State)
			_, retractable := states.(agg.Retractable)
			if !retractable && a.Func.Picks == 0 && !a.OrderMatters && name != "approx_count_distinct" {
				t.Errorf("%s%v is not retractable", name, list)
			}
			var live [][]Typed
			for range 30 {
				switch at := r.IntN(len(live) + 2); {
				case retractable && at < len(live):
					states.(agg.Retractable).Apply(inputOf(live[at]), []int64{-1})
					live = slices.Delete(live, at, at+1)
				case retractable && at%2 == 0:
					live = append(live, slices.Repeat([][]Typed{drawRow()}, 2)...)
					states.(agg.Retractable).Apply(inputOf(live[len(live)-1]), []int64{2})
				default:
					live = append(live, drawRow())
					states.Update(inputOf(live[len(live)-1]))
				}
				merged := newState(a.Func.State)
				for _, row := range live {
					one := newState(a.Func.State)
					one.Update(inputOf(row))
					merged.Merge(one, []agg.Move{{}})
				}
				if got, want := o.outcome(a.Type, a.Func.Finish(states, 0)), o.outcome(a.Type, a.Func.Finish(merged, 0)); got != want {
					t.Fatalf("%s%v is %s, want %s", name, list, got, want)
				}
				if r.IntN(2) == 0 {
					states = reloaded(t, a.Func.State, states)
				}
			}
		}
	}
}

func TestAggregatesWithoutAServer(t *testing.T) {
	var o oracle
	for _, c := range []struct {
		name    string
		t       types.Type
		in, out string
		want    string
	}{
		{"sum", types.Float8, "1e20 1", "1e20", "double precision <1>"},
		{"sum", types.Float8, "NaN Infinity 2", "NaN", "double precision <Infinity>"},
		{"sum", types.Numeric, "1.5 2.250", "2.250", "numeric <1.5>"},
		{"sum", types.Int8, "9223372036854775807 9223372036854775807 5", "5", "numeric <18446744073709551614>"},
		{"avg", types.Int4, "1 2 9", "9", "numeric <1.5000000000000000>"},
		{"single value", types.Text, "a bb", "", "error 21000"},
		{"single value", types.Text, "a bb", "bb", "text <a>"},
		{"single value", types.Int8, "256 7", "7", "bigint <256>"},
		{"single value", types.Int8, "1", "1", "bigint NULL"},
		{"any_value", types.JSONB, "2 1", "", "jsonb <1>"},
		{"approx_count_distinct", types.Numeric, "1 1.0 2", "", "bigint <2>"},
		{"approx_percentile", types.Float8, "1 2 3 4 5", "", "double precision <2>"},
	} {
		rowsOf := func(texts string) (args [][]Typed) {
			for text := range strings.FieldsSeq(texts) {
				args = append(args, o.literals(t, []sample{{t: c.t, text: text}}))
			}
			return args
		}
		a, states, err := aggregateOver(t, func(args []Typed) (Aggregation, error) {
			if c.name == "approx_percentile" {
				args = append(args, literal(text("0.25"), types.Unknown))
			}
			return o.env.Aggregate(c.name, args)
		}, rowsOf(c.in), len(rowsOf(c.in)))
		if err != nil {
			t.Fatal(err)
		}
		for _, row := range rowsOf(c.out) {
			states.(agg.Retractable).Apply(inputOf(row), []int64{-1})
		}
		if got := o.outcome(a.Type, a.Func.Finish(states, 0)); got != c.want {
			t.Errorf("%s of %s without %q is %s, want %s", c.name, c.in, c.out, got, c.want)
		}
	}
}

// BenchmarkViewStep is what a view does for each group that a commit touches.
func BenchmarkViewStep(b *testing.B) {
	for _, c := range []struct {
		name string
		arg  Typed
	}{
		{"sum", literal(integer(123456), types.Int8)}, {"avg", literal(integer(123456), types.Int8)}, {"sum", literal(float(1234.56), types.Float8)},
	} {
		b.Run(fmt.Sprint(c.name, "_", c.arg.Type.Name()), func(b *testing.B) {
			a, _ := Env{}.Aggregate(c.name, []Typed{c.arg})
			states, in, weights := newState(a.Func.State).(agg.Retractable), inputOf([]Typed{c.arg}), []int64{1}
			var stored []byte
			b.ReportAllocs()
			for b.Loop() {
				states.Apply(in, weights)
				a.Func.Finish(states, 0)
				stored = states.Append(stored[:0], 0)
			}
		})
	}
}
