package flow

import (
	"bytes"
	"context"
	"fmt"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/flow/state"
	"github.com/weirdb/weir/internal/query/plan"
)

// window is one partition in order, and the results of its window functions.
type window struct {
	over *over
	// rows holds an entry for each copy of a row.
	rows [][]byte
	// values has the columns of the entries that some call reads, and nil for the others.
	values []*column.Vector
	// peerGroup numbers each row's group of peers, and peerStart is where each group starts, and then the end.
	peerGroup, peerStart []int
	results              []*column.Vector

	places map[*expr.Expr]int
	folder
}

func (w *window) init(o *over) {
	w.over, w.results, w.places = o, newVectors(len(o.plan.Calls)), map[*expr.Expr]int{}
	for _, call := range o.plan.Calls {
		for _, e := range readBy(call) {
			at := o.placeOf(e)
			w.values = append(w.values, make([]*column.Vector, max(0, at+1-len(w.values)))...)
			w.places[e], w.values[at] = at, new(column.Vector)
		}
	}
}

func (w *window) valuesOf(e *expr.Expr) *column.Vector { return w.values[w.places[e]] }

func (w *window) compute(ctx context.Context, entries []state.Entry) error {
	resetVectors(w.values)
	resetVectors(w.results)
	w.rows, w.peerGroup, w.peerStart = w.rows[:0], w.peerGroup[:0], w.peerStart[:0]
	var previous []byte
	for i, e := range entries {
		sortKey, values := splitOrdered(e.Bytes)
		if i == 0 || !bytes.Equal(sortKey, previous) {
			w.peerStart, previous = append(w.peerStart, len(w.rows)), sortKey
		}
		for range e.Weight {
			w.over.node.readRow(values, w.values)
			w.rows, w.peerGroup = append(w.rows, e.Bytes), append(w.peerGroup, len(w.peerStart)-1)
		}
	}
	w.peerStart = append(w.peerStart, len(w.rows))
	if err := w.over.node.store.Err(); err != nil || len(w.rows) == 0 {
		return err
	}
	for i := range w.over.plan.Calls {
		if err := w.computeCall(ctx, &w.over.plan.Calls[i], w.results[i]); err != nil {
			return err
		}
	}
	return nil
}

func (w *window) sameResults(row int, other *window, otherRow int) bool {
	for i, results := range w.results {
		if results.At(row) != other.results[i].At(otherRow) {
			return false
		}
	}
	return true
}

func (w *window) computeCall(ctx context.Context, call *plan.OverCall, out *column.Vector) error {
	args := make([]*column.Vector, len(call.Args))
	for i, arg := range call.Args {
		args[i] = w.valuesOf(arg)
	}
	result := func(row int) column.Value { return w.resultAt(call, args, row) }
	switch call.Func {
	case plan.SessionStart, plan.SessionEnd:
		w.sessions(call.Func, args[0], args[1], out)
		return nil
	case plan.Aggregated:
		w.begin(call, args)
		result = w.foldAt
	}
	for row := range w.rows {
		const rowsPerLook = 256
		if out.Append(result(row)); len(out.Data) > maxPartitionBytes {
			return fmt.Errorf("%w: a window function makes more than %s for one partition", memory.ErrTooLarge, memory.Size(maxPartitionBytes))
		} else if row%rowsPerLook == rowsPerLook-1 && ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

func (w *window) resultAt(call *plan.OverCall, args []*column.Vector, row int) column.Value {
	rows, group := len(w.rows), w.peerGroup[row]
	switch call.Func {
	case plan.RowNumber:
		return column.IntValue(int64(row + 1))
	case plan.Rank:
		return column.IntValue(int64(w.peerStart[group] + 1))
	case plan.DenseRank:
		return column.IntValue(int64(group + 1))
	case plan.PercentRank:
		return column.FloatValue(float64(w.peerStart[group]) / float64(max(rows-1, 1)))
	case plan.CumeDist:
		return column.FloatValue(float64(w.peerStart[group+1]) / float64(rows))
	case plan.Ntile:
		return tile(args[0].At(0), int64(row), int64(rows))
	case plan.Lag, plan.Lead:
		offset := args[1].At(row)
		if offset.IsNull() {
			return offset
		}
		distance := int(max(min(offset.Int(), int64(rows)), int64(-rows)))
		if call.Func == plan.Lag {
			distance = -distance
		}
		if other := row + distance; other >= 0 && other < rows {
			return args[0].At(other)
		}
		return args[2].At(row)
	}
	return w.pickFromFrame(call, args, row)
}

// tile spreads rows over buckets, the first of which have one more than the last.
func tile(buckets column.Value, row, rows int64) column.Value {
	if buckets.IsNull() {
		return buckets
	} else if buckets.Int() <= 0 {
		return column.FailureValue("22014", "argument of ntile must be greater than zero")
	}
	size, larger := rows/buckets.Int(), rows%buckets.Int()
	if row < larger*(size+1) {
		return column.IntValue(row/(size+1) + 1)
	}
	return column.IntValue((row-larger)/size + 1)
}

func (w *window) pickFromFrame(call *plan.OverCall, args []*column.Vector, row int) column.Value {
	parts, nth := w.frameParts(&call.Frame, row), int64(1)
	switch call.Func {
	case plan.LastValue:
		nth = 0
		for _, part := range parts {
			nth += int64(part.end - part.start)
		}
	case plan.NthValue:
		n := args[1].At(row)
		if nth = n.Int(); n.IsNull() {
			return n
		} else if nth <= 0 {
			return column.FailureValue("22016", "argument of nth_value must be greater than zero")
		}
	}
	for _, part := range parts {
		size := int64(part.end - part.start)
		if nth >= 1 && nth <= size {
			return args[0].At(part.start + int(nth) - 1)
		}
		nth -= size
	}
	return column.Value{}
}

// sessions gives each row the start or end of its run of rows, each of which comes before the one before has lapsed.
func (w *window) sessions(edge plan.OverFunc, times, lapses, out *column.Vector) {
	for start := 0; start < len(w.rows); {
		end, lapse := start+1, lapses.At(start)
		for ; end < len(w.rows) && !lapse.IsNull() && !times.At(end).IsNull() && times.At(end).Int() < lapse.Int(); end++ {
			if next := lapses.At(end); column.Compare(next, lapse) > 0 {
				lapse = next
			}
		}
		if edge == plan.SessionStart {
			lapse = times.At(start)
		}
		for ; start < end; start++ {
			out.Append(lapse)
		}
	}
}
