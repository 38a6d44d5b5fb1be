package dql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/scalar"
)

// seriesBytes estimates what ranking and describing one series holds.
const seriesBytes = 160

// Result is a list of series that share their columns.
type Result struct {
	Name    string // of the source, if the query names just one
	GroupBy []string
	// Columns starts with time, which is in milliseconds. Each has a flat vector.
	Columns []string
	Vectors []*column.Vector
	Series  []Series

	// Truncated says that DefaultRowLimit cut some series short.
	Truncated bool
	Warnings  []string
}

// Series is the rows from Start up to End of a result's vectors.
type Series struct {
	Tags       []string // for each of GroupBy
	Start, End int
}

// layout says how the plan's columns make a result.
type layout struct {
	name    string
	columns []string // the first columns of the plan, which are shown
	groupBy []string
	keys    []int // the column of each of groupBy

	capRows      bool
	expandArrays bool

	seriesOrder               []seriesKey
	seriesOffset, seriesLimit int
}

// Run executes the query's plan and shapes its rows into series.
func (q *Query) Run(ctx context.Context, run *exec.Run) (*Result, error) {
	table, err := run.Collect(ctx, q.Plan)
	if tooMany, ok := errors.AsType[*exec.TooManyBucketsError](err); ok {
		return nil, q.compiler.tooManyPoints(tooMany.Data)
	} else if err != nil {
		return nil, err
	}
	l := &q.layout
	result := &Result{Name: l.name, GroupBy: l.groupBy, Warnings: slices.Clone(q.compiler.warnings)}
	series := l.split(table)
	if err := run.Account.Grow(int64(len(series)) * seriesBytes); err != nil {
		return nil, err
	}
	result.Series = l.page(l.rank(table, series))
	for i := range result.Series {
		s := &result.Series[i]
		for _, key := range l.keys {
			s.Tags = append(s.Tags, string(table.Vectors[key].At(s.Start).AppendText(nil)))
		}
		if l.capRows && s.End-s.Start > DefaultRowLimit {
			s.End, result.Truncated = s.Start+DefaultRowLimit, true
		}
	}
	q.showColumns(table, result)
	if l.expandArrays {
		if err := result.expandArrays(run); err != nil {
			return nil, err
		}
	}
	if result.Truncated {
		result.Warnings = append(result.Warnings, fmt.Sprintf("only the first %d rows of a series are shown; add LIMIT for more", DefaultRowLimit))
	}
	if run.Unfilled {
		result.Warnings = append(result.Warnings, fmt.Sprintf("empty buckets are left out, because the data spans more than %d steps", MaxPoints))
	}
	return result, nil
}

func (l *layout) compareKeys(table *exec.Table, a, b int) int {
	for _, key := range l.keys {
		if order := column.Compare(table.Vectors[key].At(a), table.Vectors[key].At(b)); order != 0 {
			return order
		}
	}
	return 0
}

// split finds the series, whose rows the plan keeps together.
func (l *layout) split(table *exec.Table) (series []Series) {
	start := 0
	for end := 1; end <= table.Rows; end++ {
		same := end < table.Rows
		for k := 0; same && k < len(l.keys); k++ {
			same = table.Vectors[l.keys[k]].SameAt(end-1, end)
		}
		if !same {
			series, start = append(series, Series{Start: start, End: end}), end
		}
	}
	return series
}

// rank returns the series in order, as many as the page needs.
func (l *layout) rank(table *exec.Table, series []Series) []Series {
	scores := make([][]column.Value, len(l.seriesOrder))
	for k, key := range l.seriesOrder {
		states := key.reduce.State.New()
		scores[k] = make([]column.Value, len(series))
		var values column.Vector
		in := agg.Input{Values: &values}
		for i, s := range series {
			if s.End-s.Start == 1 && key.reduce == agg.Last {
				scores[k][i] = table.Vectors[key.column].At(s.Start)
				continue
			}
			states.Grow(i + 1)
			values = table.Vectors[key.column].Slice(s.Start, s.End)
			in.Rows, in.Only, in.Times = s.End-s.Start, uint32(i), table.Vectors[0].Ints()[s.Start:s.End]
			states.Update(&in)
			scores[k][i] = key.reduce.Finish(states, uint32(i))
		}
	}
	compare := func(a, b int) int {
		for k, key := range l.seriesOrder {
			if order := exec.CompareKey(scores[k][a], scores[k][b], key.desc); order != 0 {
				return order
			}
		}
		return l.compareKeys(table, series[a].Start, series[b].Start)
	}
	needed := len(series)
	if l.seriesLimit != plan.NoLimit {
		needed = min(needed, min(l.seriesOffset, needed)+min(l.seriesLimit, needed))
	}
	var ranked []Series
	for _, i := range smallest(len(series), needed, compare) {
		ranked = append(ranked, series[i])
	}
	return ranked
}

// smallest returns the first few of the numbers below n, in order, without sorting them all.
func smallest(n, few int, compare func(a, b int) int) []int {
	var best []int
	trimmed := false
	for i := 0; i < n && few > 0; i++ {
		if trimmed && compare(i, best[few-1]) > 0 {
			continue
		}
		if best = append(best, i); len(best) == 2*few {
			slices.SortFunc(best, compare)
			best, trimmed = best[:few], true
		}
	}
	slices.SortFunc(best, compare)
	return best[:few]
}

func (l *layout) page(ranked []Series) []Series { return ranked[min(l.seriesOffset, len(ranked)):] }

// showColumns gives the result its selected columns, and then in order of name the fields that * passed on.
func (q *Query) showColumns(table *exec.Table, result *Result) {
	shown := len(q.layout.columns)
	result.Columns, result.Vectors = slices.Clone(q.layout.columns), slices.Clone(table.Vectors[:shown])
	fields := map[string]*column.Vector{}
	var names []string
	for i := len(q.Plan.Columns); i < len(table.Names); i++ {
		name := q.compiler.namespace.visibleName(strings.TrimPrefix(table.Names[i], fieldPrefix))
		if !slices.Contains(q.layout.columns, name) {
			fields[name], names = table.Vectors[i], append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		result.Columns, result.Vectors = append(result.Columns, name), append(result.Vectors, fields[name])
	}
	times := result.Vectors[0].Ints()
	for i, t := range times {
		times[i] = column.Floor(t, 1e6) / 1e6
	}
}

// expandArrays gives each element of an array in the only value column a row of its own.
func (r *Result) expandArrays(run *exec.Run) error {
	from := r.Vectors[1]
	if from.Kind != column.JSON && !slices.Contains(from.Kinds, column.JSON) {
		return nil
	}
	var times, values column.Vector
	for i, s := range r.Series {
		r.Series[i].Start = times.Len()
		for row := s.Start; row < s.End; row++ {
			elements, _ := scalar.Elements(from.At(row))
			if len(elements) == 0 {
				elements = []column.Value{from.At(row)}
			}
			if err := run.Account.Grow(int64(32*len(elements) + len(from.At(row).Text()))); err != nil {
				return err
			}
			for _, element := range elements {
				times.Append(r.Vectors[0].At(row))
				values.Append(element)
			}
		}
		r.Series[i].End = times.Len()
	}
	r.Vectors = []*column.Vector{&times, &values}
	return nil
}
