package optimize

import (
	"math"
	"slices"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/scalar"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// looseFloatFuncs are DQL's twins of SQL's aggregates of floats.
var looseFloatFuncs = map[string]*agg.Function{"sql.sum_float8": agg.FloatSum, "sql.avg_float8": agg.Avg}

// unmergeable lists the states that need their rows in order, or that hold every one.
var unmergeable = []*agg.Type{agg.Lists, agg.PairLists, agg.HeadedLists, agg.OnlyValue}

// isMergeable reports whether a call can be computed in parts, in any order.
func isMergeable(call plan.Call) bool {
	// A FILTER becomes a null argument, which a user's aggregate need not skip.
	return call.Distinct == nil && call.Order == nil && !slices.Contains(unmergeable, call.Func.State) &&
		(call.Filter == nil || agg.TypeNamed(call.Func.State.Name) != nil)
}

// aggregate returns the rows of an Aggregate whose expressions read the stored columns, or nil if the scan cannot compute them.
func (s *scanning) aggregate(n *plan.Aggregate) *plan.Events {
	if len(keep(n.Calls, isMergeable)) < len(n.Calls) {
		return nil
	}
	inner := &plan.Aggregate{Input: s.scan, MaxBuckets: math.MaxInt}
	var rounding *expr.Expr
	for _, key := range n.Keys {
		if r, ok := builtin.AsRounding(key.Expr, eventTime()); ok && rounding == nil {
			if buckets, ok := s.buckets(r); ok {
				inner.Buckets, rounding = buckets, r.Call
			}
		} else if expr.Same(key.Expr, eventTime()) {
			return nil // Its states would be as many as its rows.
		}
	}
	// The time of an aggregate's row is the start of its bucket, from which these get the value that all its rows have.
	ofBucket := func(e *expr.Expr) bool { return rounding != nil && determinedBy(e, []*expr.Expr{rounding}) }
	var columns []plan.Named
	for _, key := range n.Keys {
		shown := key.Expr
		if !ofBucket(key.Expr) {
			key.Expr, shown = s.key(key.Expr, expr.Column(key.Name))
			inner.Keys = append(inner.Keys, key)
		}
		columns = append(columns, plan.Named{Name: key.Name, Expr: shown})
	}
	for _, call := range n.Calls {
		var shown *expr.Expr
		if call.Func.Picks != 0 && call.Filter == nil && ofBucket(call.Args[0]) {
			shown = call.Args[0]
		} else {
			call, shown = s.call(call)
			inner.Calls = append(inner.Calls, call)
		}
		columns = append(columns, plan.Named{Name: call.Name, Expr: shown})
	}
	if len(inner.Calls) == 0 {
		inner.Calls = []plan.Call{{Name: "#rows", Func: agg.CountRows}}
	}
	return eventsOf(inner, columns)
}

// key returns what to group by, and what turns the column that holds that into the key's value.
func (s *scanning) key(e, grouped *expr.Expr) (by, shown *expr.Expr) {
	if f, ok := fieldOf(e); ok && s.isSameKey(f) && (f.t != types.Text || s.lacks(f, Empty)) {
		return must(expr.Call(scalar.GroupKey, f.stored)), must(builtin.ReadField(grouped, f.t))
	}
	return must(expr.Checked(e)), grouped
}

// call returns a call without a filter, and what turns its result into that of the one given.
func (s *scanning) call(call plan.Call) (plan.Call, *expr.Expr) {
	shown := expr.Column(call.Name)
	if call.Filter == nil && len(call.Args) == 1 {
		if fn, arg := s.looseCall(call.Func, call.Args[0]); fn != nil {
			if fn != call.Func && call.Func.Picks != 0 {
				shown = must(builtin.ReadField(shown, types.Float8))
			}
			return plan.Call{Name: call.Name, Func: fn, Args: []*expr.Expr{arg}}, shown
		}
	}
	if filter := call.Filter; filter != nil {
		if !filter.MayFail() {
			filter = s.loosened(filter)
		}
		if len(call.Args) == 0 {
			call.Func, call.Args = agg.Count, []*expr.Expr{expr.Literal(column.IntValue(1))}
		}
		call.Args, call.Filter = mapList(call.Args, func(arg *expr.Expr) *expr.Expr { return choose(filter, arg, null) }), nil
	}
	call.Args = mapList(call.Args, func(arg *expr.Expr) *expr.Expr { return must(expr.Checked(arg)) })
	return call, shown
}

// looseCall returns the function and argument of a call that has DQL's state, or nil if none gives the same result.
func (s *scanning) looseCall(fn *agg.Function, arg *expr.Expr) (*agg.Function, *expr.Expr) {
	if called, _ := arg.AsCall(); called == builtin.Canonical {
		arg = argument(arg)
	}
	f, ok := fieldOf(arg)
	if !ok {
		return nil, nil
	}
	convert := scalar.Numeric
	switch {
	case fn == agg.Count:
		ok = !f.partial
	case fn == agg.CountDistinct:
		convert, ok = scalar.Canonical, f.t != types.Bool && s.isSameKey(f)
	case fn.State == agg.Quantiles, fn.State == agg.Totals, fn.State == agg.Extremes:
		ok = s.isNumber(f)
	case fn.Picks != 0:
		fn, ok = map[agg.Pick]*agg.Function{agg.PicksLeast: agg.Min, agg.PicksGreatest: agg.Max}[fn.Picks], f.t == types.Float8 && s.isSameNumber(f)
	default:
		fn = looseFloatFuncs[fn.Name]
		ok = fn != nil && s.isSameNumber(f)
	}
	if !ok {
		return nil, nil
	}
	return fn, must(expr.Call(convert, f.stored))
}
