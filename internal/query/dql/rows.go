package dql

import (
	"cmp"
	"context"
	"slices"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/scalar"
)

// batch is some rows of a result, as the input of a further plan.
type batch struct {
	exec.Table
	fields []string
}

// FieldNames implements column.Columns.
func (b *batch) FieldNames(context.Context) ([]string, error) { return b.fields, nil }

// batches presents the rows in order. Each has its columns and keys, and what a stored row has besides its fields.
// Times are moved into a range, so that a point at either end stays in its bucket.
func (r *Result) batches(account *memory.Account, within column.Range) ([]column.Columns, error) {
	names := slices.Concat(r.Columns, r.GroupBy)
	fields := slices.Compact(slices.Sorted(slices.Values(names[1:])))
	fields = slices.DeleteFunc(fields, func(name string) bool { return name == column.TimeName || name == column.SeriesName })
	names = append(names, column.SeriesName, column.SourceName, column.SeqName)
	if err := account.Grow(int64(r.rowCount()) * int64(12+9*len(r.Columns))); err != nil {
		return nil, err
	}
	var all []column.Columns
	var rows []uint32
	var codes []uint16
	var series []Series
	flush := func() {
		b := &batch{exec.Table{Rows: len(rows), Names: names}, fields}
		for _, v := range r.Vectors {
			b.Vectors = append(b.Vectors, column.Gather(new(column.Scratch), v, rows))
		}
		times, seqs := b.Vectors[0].Ints(), make([]int64, len(rows))
		for i := range times {
			// Ties go to the later arrival, so falling numbers keep the order.
			times[i], seqs[i] = min(max(times[i], within.Start), within.End-1), -int64(len(all)*column.MaxRows+i)
		}
		for _, dict := range r.keyDictionaries(series) {
			b.Vectors = append(b.Vectors, &column.Vector{Codes: codes, Dict: dict})
		}
		b.Vectors = append(b.Vectors, column.Constant(column.StringValue(r.Name), len(rows)), column.FromInts(seqs))
		all, rows, codes, series = append(all, b), rows[:0], nil, series[:0]
	}
	for _, s := range r.Series {
		for row := s.Start; row < s.End; row++ {
			if row == s.Start || len(rows) == 0 {
				series = append(series, s)
			}
			if rows, codes = append(rows, uint32(row)), append(codes, uint16(len(series)-1)); len(rows) == column.MaxRows {
				flush()
			}
		}
	}
	if len(rows) > 0 {
		flush()
	}
	return all, nil
}

// keyDictionaries returns a vector for each key, and then one for all the keys together, with a row for each series.
func (r *Result) keyDictionaries(series []Series) []*column.Vector {
	dicts := make([]*column.Vector, len(r.GroupBy)+1)
	for k := range dicts {
		dicts[k] = column.Of()
	}
	var identity []byte
	for _, s := range series {
		identity = identity[:0]
		for k, tag := range s.Tags {
			dicts[k].Append(scalar.KeyOf(tag))
			identity = column.AppendTag(identity, r.GroupBy[k], tag)
		}
		dicts[len(s.Tags)].Append(column.StringValue(column.View(identity)))
	}
	return dicts
}

func (r *Result) rowCount() (rows int) {
	for _, s := range r.Series {
		rows += s.End - s.Start
	}
	return rows
}

// evaluate computes an expression of the columns and keys, and returns a vector like the result's own.
func (r *Result) evaluate(ctx context.Context, account *memory.Account, e *expr.Expr) (*column.Vector, error) {
	batches, err := r.batches(account, column.AllTime)
	evaluator, values := expr.Compile(e), column.Of(column.Value{})
	for i := 0; i < len(batches) && err == nil; i++ {
		var part *column.Vector
		if part, err = evaluator.Eval(ctx, expr.All(batches[i])); err == nil {
			err = account.Grow(int64(part.TextBytes()))
		}
		if err == nil {
			values.AppendAll(part)
		}
	}
	if err != nil {
		return nil, err
	}
	places, next := make([]uint32, r.Vectors[0].Len()), uint32(1)
	for _, s := range r.Series {
		for row := s.Start; row < s.End; row, next = row+1, next+1 {
			places[row] = next
		}
	}
	return column.Gather(new(column.Scratch), values, places), nil
}

// anyValue is what an expression for evaluateOn calls its argument.
const anyValue = "#value"

// evaluateOn is evaluate for an expression of one vector.
func (r *Result) evaluateOn(ctx context.Context, account *memory.Account, e *expr.Expr, v *column.Vector) (*column.Vector, error) {
	one := &Result{Series: r.Series, GroupBy: r.GroupBy, Columns: []string{column.TimeName, anyValue}, Vectors: []*column.Vector{r.Vectors[0], v}}
	return one.evaluate(ctx, account, e)
}

// ascending appends the rows of a series in order of time. Rows of one time keep their order of arrival.
func (r *Result) ascending(rows []int, s Series) []int {
	times, start := r.Vectors[0].Ints(), len(rows)
	for row := s.End - 1; row >= s.Start; row-- {
		rows = append(rows, row)
	}
	byTime := func(a, b int) int { return cmp.Compare(times[a], times[b]) }
	if !slices.IsSortedFunc(rows[start:], byTime) {
		slices.SortStableFunc(rows[start:], byTime)
	}
	return rows
}
