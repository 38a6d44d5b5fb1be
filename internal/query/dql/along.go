package dql

import (
	"cmp"
	"context"
	"slices"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/scalar"
)

// point is one value of a series on its way through an along.
type point struct {
	time  int64
	value column.Value
	// dropped marks a point that had a value and is left with none.
	dropped bool
}

// along changes the points of one column of one series, given in order of time.
type along func(points []point)

// calculator returns a function that computes as fn does in an expression.
func calculator(fn *expr.Function) func(a, b column.Value) column.Value {
	call, _ := expr.Call(fn, expr.Column("a"), expr.Column("b")) // Arithmetic binds to anything.
	row := call.Kernel().Row
	return func(a, b column.Value) column.Value { return row([]column.Value{a, b}, nil) }
}

var plus, minus = calculator(scalar.Add), calculator(scalar.Subtract)

// overNumbers gives step each point that is a number, and drops the point if it returns null.
func overNumbers(points []point, step func(time int64, v column.Value) column.Value) {
	for i := range points {
		p := &points[i]
		if p.value = plus(p.value, column.IntValue(0)); !p.value.IsNull() {
			p.value = step(p.time, p.value)
			p.dropped = p.value.IsNull()
		}
	}
}

func change(perSecond, nonNegative bool) along {
	return func(points []point) {
		var previous point
		overNumbers(points, func(time int64, v column.Value) column.Value {
			delta, seconds := minus(v, previous.value), float64(uint64(time-previous.time))/1e9
			previous = point{time: time, value: v}
			switch {
			case delta.IsNull() || nonNegative && delta.Float() < 0 || perSecond && seconds == 0:
				return column.Value{}
			case perSecond:
				return column.FloatValue(delta.Float() / seconds)
			}
			return delta
		})
	}
}

func runningTotal(points []point) {
	total := column.IntValue(0)
	overNumbers(points, func(_ int64, v column.Value) column.Value {
		total = plus(total, v)
		return total
	})
}

// movingAverage adds up the end of one block of n points and the start of the next, since
// a running total would keep the rounding error of a huge value long after it had left.
func movingAverage(n int) along {
	return func(points []point) {
		var block, endsOfPrevious []float64
		var start float64
		overNumbers(points, func(_ int64, v column.Value) column.Value {
			if block, start = append(block, v.Float()), start+v.Float(); len(block) == n {
				for i := n - 2; i >= 0; i-- {
					block[i] += block[i+1]
				}
				block, endsOfPrevious, start = endsOfPrevious[:0], block, 0
			}
			if endsOfPrevious == nil {
				return column.Value{}
			}
			return column.FloatValue((endsOfPrevious[len(block)] + start) / float64(n))
		})
	}
}

func fillWith(constant column.Value) along {
	return func(points []point) {
		for i := range points {
			if scalar.IsGap(points[i].value) {
				points[i].value = constant
			}
		}
	}
}

func fillPrevious(points []point) {
	for i := 1; i < len(points); i++ {
		if scalar.IsGap(points[i].value) {
			points[i].value = points[i-1].value
		}
	}
}

func fillLinear(points []point) {
	known := -1
	for i, to := range points {
		if scalar.IsGap(to.value) {
			continue
		}
		for gap := known + 1; known >= 0 && gap < i; gap++ {
			from := points[known]
			if rise := minus(to.value, from.value); !rise.IsNull() && to.time > from.time {
				share := float64(uint64(points[gap].time-from.time)) / float64(uint64(to.time-from.time))
				points[gap].value = plus(from.value, column.FloatValue(rise.Float()*share))
			}
		}
		known = i
	}
}

// apply returns a vector like v with the changed values. It notes in dropped which rows lost theirs.
func (change along) apply(ctx context.Context, account *memory.Account, r *Result, v *column.Vector, dropped []bool) (*column.Vector, error) {
	changed, places := column.Of(column.Value{}), make([]uint32, v.Len())
	var rows []int
	var points []point
	for _, s := range r.Series {
		rows, points = r.ascending(rows[:0], s), points[:0]
		for _, row := range rows {
			points = append(points, point{time: r.Vectors[0].Ints()[row], value: v.At(row)})
		}
		change(points)
		size := int64(24 * len(points))
		for _, p := range points {
			size += int64(len(p.value.Text()))
		}
		if err := cmp.Or(ctx.Err(), account.Grow(size)); err != nil {
			return nil, err
		}
		for i, p := range points {
			places[rows[i]], dropped[rows[i]] = uint32(changed.Len()), dropped[rows[i]] || p.dropped
			changed.Append(p.value)
		}
	}
	return column.Gather(new(column.Scratch), changed, places), nil
}

// applyToAll changes every value column, and removes the rows that are left with no value by a drop.
func (change along) applyToAll(ctx context.Context, account *memory.Account, r *Result) (_ *Result, err error) {
	dropped := make([]bool, r.Vectors[0].Len())
	for i := 1; i < len(r.Vectors) && err == nil; i++ {
		r.Vectors[i], err = change.apply(ctx, account, r, r.Vectors[i], dropped)
	}
	if err != nil || !slices.Contains(dropped, true) {
		return r, err
	}
	return r.keepRows(ctx, account, func(row int) bool {
		return !dropped[row] || slices.ContainsFunc(r.Vectors[1:], func(v *column.Vector) bool { return !v.At(row).IsNull() })
	})
}

// pass is a column of a query's points that is computed along each series, from other columns.
type pass struct {
	name   string
	input  *expr.Expr
	change along
}

func (p pass) addTo(ctx context.Context, account *memory.Account, r *Result) error {
	v, err := r.evaluate(ctx, account, p.input)
	if err == nil {
		v, err = p.change.apply(ctx, account, r, v, make([]bool, v.Len()))
	}
	r.Columns, r.Vectors = append(r.Columns, p.name), append(r.Vectors, v)
	return err
}
