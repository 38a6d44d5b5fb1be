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
	"github.com/weirdb/weir/internal/query/expr"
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
	keys    []*expr.Expr // for each of groupBy, over the input of the plan

	capRows      bool
	expandArrays bool

	seriesOrder               []seriesKey
	seriesOffset, seriesLimit int
}

// Run executes the query's plan and shapes its rows into series.
func (q *Query) Run(ctx context.Context, run *exec.Run) (*Result, error) {
	l := &q.layout
	runs := exec.Runs{Keys: l.keys}
	if l.seriesLimit != plan.NoLimit {
		runs.Keep = l.rank
	}
	table, err := run.Collect(ctx, q.Plan, runs)
	if tooMany, ok := errors.AsType[*exec.TooManyBucketsError](err); ok {
		return nil, q.compiler.tooManyPoints(tooMany.Data)
	} else if err != nil {
		return nil, err
	}
	result := &Result{Name: l.name, GroupBy: l.groupBy, Warnings: slices.Clone(q.compiler.warnings)}
	if err := run.Account.Grow(int64(len(table.Starts)) * seriesBytes); err != nil {
		return nil, err
	}
	ranked := l.rank(table, len(table.Starts))
	for _, i := range ranked[min(l.seriesOffset, len(ranked)):] {
		s := Series{Start: table.Starts[i], End: table.End(i)}
		for k := range table.Keys {
			s.Tags = append(s.Tags, string(table.Keys[k].At(i).AppendText(nil)))
		}
		if l.capRows && s.End-s.Start > DefaultRowLimit {
			s.End, result.Truncated = s.Start+DefaultRowLimit, true
		}
		result.Series = append(result.Series, s)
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

func compareKeys(table *exec.Result, a, b int) int {
	for k := range table.Keys {
		if order := column.Compare(table.Keys[k].At(a), table.Keys[k].At(b)); order != 0 {
			return order
		}
	}
	return 0
}

// rank orders the first count series, and returns the numbers of as many as the page needs.
func (l *layout) rank(table *exec.Result, count int) []int {
	scores := make([][]column.Value, len(l.seriesOrder))
	for k, key := range l.seriesOrder {
		states := key.reduce.State.New()
		scores[k] = make([]column.Value, count)
		var values column.Vector
		in := agg.Input{Values: &values}
		for i := range count {
			s := Series{Start: table.Starts[i], End: table.End(i)}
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
		return compareKeys(table, a, b)
	}
	needed := count
	if l.seriesLimit != plan.NoLimit {
		needed = min(needed, min(l.seriesOffset, needed)+min(l.seriesLimit, needed))
	}
	return smallest(count, needed, compare)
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

// showColumns gives the result its selected columns, and then in order of name the fields that * passed on.
func (q *Query) showColumns(table *exec.Result, result *Result) {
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
