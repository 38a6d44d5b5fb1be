package dql

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/scalar"
)

// reducer applies an aggregate to the rows of one series after another.
type reducer struct {
	fn     *agg.Function
	values column.Vector
}

func (r *reducer) of(times, values *column.Vector, s Series) column.Value {
	if s.End-s.Start == 1 && r.fn == agg.Last {
		return values.At(s.Start)
	}
	states := r.fn.State.New()
	states.Grow(1)
	r.values = values.Slice(s.Start, s.End)
	states.Update(&agg.Input{Rows: s.End - s.Start, Values: &r.values, Times: times.Ints()[s.Start:s.End]})
	return r.fn.Finish(states, 0)
}

// reduce gives each series one row. A function that picks a point keeps its time.
func (c *compiler) reduce(n *syntax.Call, parameters []syntax.Expr, inner *Query) *Query {
	name := n.Func.Text
	if name != "percentile" && c.simpleAggregate(n).fn == nil {
		c.fail(n.Func, name+" cannot stand around a whole query", "put it in the select list of a query over a subquery")
	}
	chosen, end := c.rollupOf(n, parameters), inner.Times.End
	reduced := inner.then(name, func(ctx context.Context, run *exec.Run, r *Result) (*Result, error) {
		values := slices.Clone(r.Vectors)
		for i := 1; i < len(values) && chosen.convert != nil; i++ {
			one := *r
			one.Columns, one.Vectors = []string{column.TimeName, "#value"}, []*column.Vector{values[0], values[i]}
			converted, err := expr.Call(chosen.convert, expr.Column("#value"))
			if err == nil {
				values[i], err = one.evaluate(ctx, run.Account, converted)
			}
			if err != nil {
				return nil, err
			}
		}
		out, reducer, end := r.like(run.Account, r.GroupBy, r.Columns), reducer{fn: chosen.fn}, end
		if out.single = true; end >= column.MaxTime {
			end = r.newest()
		}
		for _, s := range r.Series {
			for i := 1; i < len(values); i++ {
				out.Vectors[i].Append(reducer.of(values[0], values[i], s))
			}
			time := end
			if len(values) > 1 && slices.Contains([]*agg.Function{agg.Min, agg.Max, agg.First, agg.Last}, chosen.fn) {
				time = r.timeOfValue(s, values[1], out.Vectors[1].At(len(out.Series)), chosen.fn == agg.First, end)
			}
			out.Vectors[0].Append(column.IntValue(time))
			if err := out.endSeries(ctx, s.Tags); err != nil {
				return nil, err
			}
		}
		return out.Result, nil
	})
	reduced.Step, reduced.Window = 0, 0
	return reduced
}

func (r *Result) newest() int64 {
	newest := column.MinTime
	for _, s := range r.Series {
		newest = max(newest, slices.Max(r.Vectors[0].Ints()[s.Start:s.End]))
	}
	return newest
}

// timeOfValue returns the latest or earliest time at which a series has a value.
func (r *Result) timeOfValue(s Series, values *column.Vector, v column.Value, earliest bool, otherwise int64) int64 {
	rows := r.ascending(nil, s)
	if !earliest {
		slices.Reverse(rows)
	}
	if at := slices.IndexFunc(rows, func(row int) bool { return values.At(row) == v }); at >= 0 && !v.IsNull() {
		return r.Vectors[0].Ints()[rows[at]]
	}
	return otherwise
}

// keepSeries keeps the n series whose latest value is largest, for top, or smallest.
func keepSeries(name string, n int, inner *Query) *Query {
	return inner.then(name, func(_ context.Context, _ *exec.Run, r *Result) (*Result, error) {
		latest, reducer := make([]column.Value, len(r.Series)), reducer{fn: agg.Last}
		for i, s := range r.Series {
			latest[i] = plus(reducer.of(r.Vectors[0], r.Vectors[min(1, len(r.Vectors)-1)], s), column.IntValue(0))
		}
		var kept []Series
		for _, i := range smallest(len(latest), min(n, len(latest)), func(a, b int) int {
			return cmp.Or(exec.CompareKey(latest[a], latest[b], name == "top"), cmp.Compare(a, b))
		}) {
			kept = append(kept, r.Series[i])
		}
		r.Series = kept
		return r, nil
	})
}

// seriesSum adds up, at each time, the series that agree on some keys.
func (c *compiler) seriesSum(n *syntax.Call, parameters []syntax.Expr, inner *Query) *Query {
	var keys []string
	for _, parameter := range parameters {
		items := []syntax.Expr{parameter}
		if list, ok := parameter.(*syntax.List); ok {
			items = list.Items
		}
		for _, item := range items {
			key := syntax.ColumnName(asField(item))
			if !slices.Contains(inner.groupBy, key) {
				c.fail(item, key+" is not a BY key of the query in "+n.Func.Text, "its keys are: "+strings.Join(inner.groupBy, ", "))
			} else if !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	summed := inner.then(n.Func.Text, func(ctx context.Context, run *exec.Run, r *Result) (*Result, error) {
		var groups groupIndex
		members := map[int][]Series{}
		for _, s := range r.Series {
			group := groups.of(r, s, keys)
			members[group] = append(members[group], s)
		}
		out := r.like(run.Account, keys, r.Columns)
		for group, tags := range groups.tags {
			out.addSums(r, members[group])
			if err := out.endSeries(ctx, tags); err != nil {
				return nil, err
			}
		}
		slices.SortFunc(out.Series, compareTags)
		return out.Result, nil
	})
	summed.groupBy = keys
	return summed
}

func (b *builder) addSums(r *Result, series []Series) {
	sums, shared := map[int64][]column.Value{}, column.MinTime
	if r.single {
		shared = (&Result{Vectors: r.Vectors, Series: series}).newest()
	}
	for _, s := range series {
		for row := s.Start; row < s.End; row++ {
			time := max(r.Vectors[0].Ints()[row], shared)
			if sums[time] == nil {
				sums[time] = make([]column.Value, len(r.Vectors)-1)
			}
			for i, sum := range sums[time] {
				if total := plus(cmp.Or(sum, column.IntValue(0)), r.Vectors[i+1].At(row)); !total.IsNull() {
					sums[time][i] = total
				}
			}
		}
	}
	for _, time := range slices.Backward(slices.Sorted(maps.Keys(sums))) {
		b.Vectors[0].Append(column.IntValue(time))
		for i, sum := range sums[time] {
			b.Vectors[i+1].Append(sum)
		}
	}
}

func compareTags(a, b Series) int {
	return slices.CompareFunc(a.Tags, b.Tags, func(x, y string) int { return column.Compare(scalar.KeyOf(x), scalar.KeyOf(y)) })
}
