package exec

import (
	"context"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/grid"
)

// subtotaller is a short cut for counts and the sum of one integer, by one coded key. It adds up the blocks
// that share a dictionary and a bucket by code, in one pass, so that only the codes and not the rows need slots.
type subtotaller struct {
	summed expr.Evaluator
	byCode *[column.MaxRows]agg.Subtotal
	// rows have been subtotalled, for this dictionary of keys and this cell.
	rows int
	keys *column.Vector
	cell *grid.Cell
	// fitting is the stamp of the last dictionary of integers that could be subtotalled.
	fitting uint64
}

// useSubtotals turns on the short cut if it suits the states. Call flushSubtotals before using the grid.
func (a *accumulator) useSubtotals() {
	if summed := a.summedArgument(); summed != nil && len(a.keys) == 1 {
		a.subtotaller = &subtotaller{summed: summed}
	}
}

// summedArgument returns the only argument of the states, if they can all take subtotals.
func (a *accumulator) summedArgument() (summed expr.Evaluator) {
	for i, states := range a.grid.States {
		if _, ok := states.(agg.Subtotalled); !ok || summed != nil && len(a.args[i]) > 0 {
			return nil
		} else if len(a.args[i]) > 0 {
			summed = a.args[i][0]
		}
	}
	return summed
}

func (t *subtotaller) canSubtotal(v *column.Vector) bool {
	if v.Dict == nil {
		return agg.CanSubtotal(v)
	} else if (v.Dict.Stamp != t.fitting || t.fitting == 0) && !agg.CanSubtotal(v.Dict) {
		return false
	}
	t.fitting = v.Dict.Stamp
	return true
}

// subtotal takes the rows if the short cut suits them. Once their values have not, it is turned off, so that little is computed twice.
func (a *accumulator) subtotal(ctx context.Context, rows expr.Rows) (done bool, err error) {
	t := a.subtotaller
	if t == nil || rows.Len() < column.MaxRows/2 || rows.Len() > column.MaxRows || !a.oneBucket(rows) {
		return false, nil
	}
	key, err := a.keys[0].Eval(ctx, rows)
	if err != nil {
		return false, err
	}
	var values *column.Vector
	if key.Dict != nil && key.Dict.Stamp != 0 && key.Dict.Len() <= column.MaxRows {
		if values, err = t.summed.Eval(ctx, rows); err != nil {
			return false, err
		}
	}
	if values == nil || !t.canSubtotal(values) {
		err := a.flushSubtotals()
		a.subtotaller = nil
		return false, err
	}
	if t.rows > 0 && (t.keys.Stamp != key.Dict.Stamp || t.cell != a.cell || t.rows+rows.Len() > agg.MaxSubtotalRows) {
		err = a.flushSubtotals()
	} else if t.byCode == nil {
		t.byCode = new([column.MaxRows]agg.Subtotal)
	}
	if t.rows, t.keys, t.cell = t.rows+rows.Len(), key.Dict, a.cell; values.Dict == nil {
		agg.SubtotalByCode(t.byCode, key.Codes, nil, values.Ints())
	} else {
		agg.SubtotalByCode(t.byCode, key.Codes, values.Codes, values.Dict.Ints())
	}
	return true, err
}

func (a *accumulator) flushSubtotals() error {
	t := a.subtotaller
	if t == nil || t.rows == 0 {
		return nil
	}
	subtotals, codes := t.byCode[:t.keys.Len()], make([]uint16, 0, t.keys.Len())
	for code, subtotal := range subtotals {
		if subtotal != 0 {
			subtotals[len(codes)], codes = subtotal, append(codes, uint16(code))
		}
	}
	a.slots = column.Resize(a.slots, len(codes))
	a.grid.PlaceKeys(t.cell, a.slots, []*column.Vector{{Codes: codes, Dict: t.keys}})
	a.grid.Grow()
	for _, states := range a.grid.States {
		states.(agg.Subtotalled).AddSubtotals(a.slots, subtotals)
	}
	clear(subtotals)
	t.rows = 0
	return a.charge()
}
