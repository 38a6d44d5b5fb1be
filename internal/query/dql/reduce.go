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
	converted := expr.Column(anyValue)
	if chosen.convert != nil {
		converted = c.call(n, chosen.convert, converted)
	}
	reduced := inner.then(name, func(ctx context.Context, run *exec.Run, r *Result) (*Result, error) {
		values := slices.Clone(r.Vectors)
		for i := 1; i < len(values); i++ {
			var err error
			if values[i], err = r.evaluateOn(ctx, run.Account, converted, values[i]); err != nil {
				return nil, err
			}
		}
		out, reducer, end := r.like(ctx, run.Account, r.GroupBy, r.Columns), reducer{fn: chosen.fn}, end
		if out.single = true; end >= column.MaxTime {
			end = r.newest()
		}
		for _, s := range r.Series {
			time := end
			for i := 1; i < len(values); i++ {
				v := reducer.of(values[0], values[i], s)
				if out.add(i, v); i == 1 && slices.Contains([]*agg.Function{agg.Min, agg.Max, agg.First, agg.Last}, chosen.fn) {
					time = r.timeOfValue(s, values[1], v, chosen.fn == agg.First, end)
				}
			}
			out.add(0, column.IntValue(time))
			out.endSeries(s.Tags)
		}
		return out.finish()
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
		r.rankSeries(n, name == "top", func(s Series) column.Value {
			return plus(r.latest(r.Vectors[min(1, len(r.Vectors)-1)], s), column.IntValue(0))
		})
		return r, nil
	})
}

// seriesSum adds up, at each time, the series that agree on some keys.
func (c *compiler) seriesSum(n *syntax.Call, parameters []syntax.Expr, inner *Query) *Query {
	var keys []string
	for _, parameter := range parameters {
		for _, item := range itemsOf(parameter) {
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
		out := r.like(ctx, run.Account, keys, r.Columns)
		for group, tags := range groups.tags {
			out.addSums(r, members[group])
			out.endSeries(tags)
		}
		slices.SortFunc(out.Series, compareTags)
		return out.finish()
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
	times := slices.Sorted(maps.Keys(sums))
	if own := r.Vectors[0].Ints()[series[0].Start:series[0].End]; len(own) == 1 || !slices.IsSorted(own) {
		slices.Reverse(times)
	}
	for _, time := range times {
		b.add(0, column.IntValue(time))
		for i, sum := range sums[time] {
			b.add(i+1, sum)
		}
	}
}

func compareTags(a, b Series) int {
	return slices.CompareFunc(a.Tags, b.Tags, func(x, y string) int { return column.Compare(scalar.KeyOf(x), scalar.KeyOf(y)) })
}
