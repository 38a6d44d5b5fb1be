package dql

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/scalar"
)

// page applies the request's orders, limits and offsets to the result of an outer function.
func (c *compiler) page(q *Query) *Query {
	c.refuseCursor(q.Times)
	request := c.request
	offset, limit := c.count("offset", request.Offset, nil, 0), c.count("limit", request.Limit, nil, 0)
	seriesOffset, seriesLimit := c.count("soffset", request.SOffset, nil, 0), c.count("slimit", request.SLimit, nil, 0)
	if offset+limit+seriesOffset+seriesLimit+len(request.OrderBy)+len(request.SOrderBy) == 0 {
		return q
	}
	cut := func(start, end, offset, limit int) (int, int) {
		if start += min(offset, end-start); limit > 0 {
			end = start + min(limit, end-start)
		}
		return start, end
	}
	return q.then("page", func(_ context.Context, run *exec.Run, r *Result) (*Result, error) {
		if err := r.sortRows(run, request.OrderBy); err != nil {
			return nil, err
		}
		for i := range r.Series {
			s := &r.Series[i]
			s.Start, s.End = cut(s.Start, s.End, offset, limit)
		}
		r.Series = slices.DeleteFunc(r.Series, func(s Series) bool { return s.Start == s.End })
		if err := r.sortSeries(request.SOrderBy); err != nil {
			return nil, err
		}
		start, end := cut(0, len(r.Series), seriesOffset, seriesLimit)
		r.Series = r.Series[start:end]
		return r, nil
	})
}

func (r *Result) sortColumn(option string, order Ordering) (*column.Vector, error) {
	if at := slices.Index(r.Columns, order.Column); at >= 0 {
		return r.Vectors[at], nil
	}
	return nil, &RequestError{fmt.Sprintf("%s names %.80q, which is not a column of the function's result", option, order.Column)}
}

func (r *Result) sortRows(run *exec.Run, orders []Ordering) error {
	if len(orders) == 0 {
		return nil
	}
	rows := make([]uint32, r.Vectors[0].Len())
	for row := range rows {
		rows[row] = uint32(row)
	}
	for _, order := range slices.Backward(orders) {
		v, err := r.sortColumn("order_by", order)
		if err != nil {
			return err
		}
		for _, s := range r.Series {
			slices.SortStableFunc(rows[s.Start:s.End], func(a, b uint32) int { return column.CompareKey(v.At(int(a)), v.At(int(b)), order.Desc) })
		}
	}
	err := run.Account.Grow(int64(9 * len(rows) * len(r.Vectors)))
	for i := 0; i < len(r.Vectors) && err == nil; i++ {
		r.Vectors[i] = column.Gather(new(column.Scratch), r.Vectors[i], rows)
	}
	return err
}

func (r *Result) sortSeries(orders []Ordering) error {
	for _, order := range slices.Backward(orders) {
		key := slices.Index(r.GroupBy, order.Column)
		v, err := r.sortColumn("sorder_by", order)
		if key < 0 && err != nil {
			return err
		}
		r.rankSeries(len(r.Series), order.Desc, func(s Series) column.Value {
			if key >= 0 {
				return scalar.KeyOf(s.Tags[key])
			}
			return r.latest(v, s)
		})
	}
	return nil
}

func (r *Result) latest(v *column.Vector, s Series) column.Value {
	return (&reducer{fn: agg.Last}).of(r.Vectors[0], v, s)
}

// rankSeries keeps the first n series in order of a score. Ties keep their order.
func (r *Result) rankSeries(n int, desc bool, score func(Series) column.Value) {
	scores := make([]column.Value, len(r.Series))
	for i, s := range r.Series {
		scores[i] = score(s)
	}
	var kept []Series
	for _, i := range smallest(len(scores), min(n, len(scores)), func(a, b int) int {
		return cmp.Or(column.CompareKey(scores[a], scores[b], desc), cmp.Compare(a, b))
	}) {
		kept = append(kept, r.Series[i])
	}
	r.Series = kept
}
