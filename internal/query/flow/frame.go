package flow

import (
	"bytes"
	"sort"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/plan"
)

// span is the rows of a window from start up to end.
type span struct{ start, end int }

func (s span) within(o span) span {
	start := min(max(s.start, o.start), o.end)
	return span{start, max(start, min(s.end, o.end))}
}

// edge returns the first row of a frame, or for its end, the row after the last.
func (w *window) edge(unit plan.FrameUnit, bound *plan.FrameBound, row, isEnd int) int {
	clamp := func(at, limit int) int {
		return int(min(max(int64(at)+min(max(bound.Offset, -1<<40), 1<<40), 0), int64(limit)))
	}
	switch {
	case bound.Unbounded:
		return isEnd * len(w.rows)
	case unit == plan.ByRows:
		return clamp(row+isEnd, len(w.rows))
	case bound.Reach == nil || w.valuesOf(bound.Reach).At(row).IsNull():
		return w.peerStart[clamp(w.peerGroup[row]+isEnd, len(w.peerStart)-1)]
	}
	order := w.over.plan.Order[0]
	w.key = column.AppendSortKey(w.key[:0], w.valuesOf(bound.Reach).At(row), order.Desc, order.NullsFirst)
	return sort.Search(len(w.rows), func(i int) bool { return bytes.Compare(sortKeyOf(w.rows[i]), w.key) >= isEnd })
}

// frameParts returns the rows of a frame, in order. Only an exclusion fills more than the first part.
func (w *window) frameParts(frame *plan.Frame, row int) [3]span {
	whole := span{w.edge(frame.Unit, &frame.Start, row, 0), 0}
	whole.end = max(whole.start, w.edge(frame.Unit, &frame.End, row, 1))
	left, kept := span{w.peerStart[w.peerGroup[row]], w.peerStart[w.peerGroup[row]+1]}, span{}
	switch frame.Exclude {
	case plan.ExcludeNothing:
		return [3]span{whole}
	case plan.ExcludeCurrent:
		left = span{row, row + 1}
	case plan.ExcludeTies:
		kept = span{row, row + 1}
	}
	return [3]span{span{0, left.start}.within(whole), kept.within(whole), span{left.end, len(w.rows)}.within(whole)}
}

// folder slides an aggregate's state along a window.
type folder struct {
	call *plan.OverCall
	args []*column.Vector
	// passed counts, for each row and for the end, the rows before it that pass the filter. args holds only those.
	passed []int
	filler

	// The state holds these of the rows that pass, and gives this result.
	covered [3]span
	result  column.Value
	known   bool
	// leaders is, for min and max, the covered rows that no later one beats.
	leaders []int

	key, otherKey []byte
	zeros         []uint32
	retractions   []int64
}

func (w *window) begin(call *plan.OverCall, args []*column.Vector) {
	w.call, w.args, w.passed, w.known = call, args, append(w.passed[:0], 0), false
	w.restart(0)
	var rows []uint32
	for row := range w.rows {
		if call.Filter == nil {
			w.passed = append(w.passed, row+1)
			continue
		} else if w.valuesOf(call.Filter).At(row).IsTrue() {
			rows = append(rows, uint32(row))
		}
		w.passed = append(w.passed, len(rows))
	}
	for i := 0; i < len(args) && call.Filter != nil; i++ {
		args[i] = column.Gather(new(column.Scratch), args[i], rows)
	}
}

func (f *folder) restart(at int) {
	f.states, f.covered, f.leaders = f.call.Agg.State.New(), [3]span{{at, at}}, f.leaders[:0]
	f.states.Grow(1)
}

func (w *window) foldAt(row int) column.Value {
	parts := w.frameParts(&w.call.Frame, row)
	for i, part := range parts {
		parts[i] = span{w.passed[part.start], w.passed[part.end]}
	}
	if w.known && parts == w.covered {
		return w.result
	}
	have, want := w.covered[0], parts[0]
	_, retracts := w.states.(agg.Retractable)
	slides := w.call.Frame.Exclude == plan.ExcludeNothing && want.start >= have.start && want.start <= have.end && want.end >= have.end
	if !slides || want.start > have.start && !retracts && w.call.Agg.Picks == 0 {
		w.restart(want.start)
		have = w.covered[0]
	}
	w.covered, w.known = parts, true
	parts[0].start = have.end
	if w.call.Agg.Picks != 0 {
		w.result = w.pick(parts, want.start)
		return w.result
	}
	for _, part := range parts {
		w.fold(part, false)
	}
	w.fold(span{have.start, want.start}, true)
	w.result = w.call.Agg.Finish(w.states, 0)
	return w.result
}

func (f *folder) fold(rows span, retract bool) {
	for ; rows.start < rows.end; rows.start += column.MaxRows {
		count := min(rows.end-rows.start, column.MaxRows)
		for len(f.zeros) < count {
			f.zeros, f.retractions = append(f.zeros, 0), append(f.retractions, -1)
		}
		args := make([]*column.Vector, len(f.args))
		for i, arg := range f.args {
			args[i] = new(arg.Slice(rows.start, rows.start+count))
		}
		var weights []int64
		if retract {
			weights = f.retractions[:count]
		}
		f.update(f.states, args, f.zeros[:count], weights)
	}
}

// pick adds rows to the leaders, drops those before start, and returns the value of the first.
func (f *folder) pick(added [3]span, start int) column.Value {
	values, greatest := f.args[0], f.call.Agg.Picks == agg.PicksGreatest
	for _, part := range added {
		for row := part.start; row < part.end; row++ {
			if values.At(row).IsNull() {
				continue
			}
			f.key = column.AppendSortKey(f.key[:0], values.At(row), greatest, false)
			for len(f.leaders) > 0 {
				f.otherKey = column.AppendSortKey(f.otherKey[:0], values.At(f.leaders[len(f.leaders)-1]), greatest, false)
				if bytes.Compare(f.otherKey, f.key) < 0 {
					break
				}
				f.leaders = f.leaders[:len(f.leaders)-1]
			}
			f.leaders = append(f.leaders, row)
		}
	}
	for len(f.leaders) > 0 && f.leaders[0] < start {
		f.leaders = f.leaders[1:]
	}
	if len(f.leaders) == 0 {
		return column.Value{}
	}
	return values.At(f.leaders[0])
}
