package builtin

import (
	"fmt"
	"math"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// Aggregation is an aggregate function and its arguments.
type Aggregation struct {
	Func *agg.Function
	Args []*expr.Expr
	Type types.Type
	// Coerced is the arguments as SQL sees them, for DISTINCT.
	Coerced []Typed
	// OrderMatters is false if an ORDER BY in the call can be dropped.
	OrderMatters bool
}

// aggregator sets Func, and changes whatever else it needs to.
type aggregator func(e Env, a *Aggregation) error

var (
	aggregates = overloads[aggregator]{}
	// orderedSets take their direct arguments and then the sorted one.
	orderedSets = overloads[aggregator]{}
)

// IsAggregate reports whether Aggregate or OrderedSet knows a name.
func IsAggregate(name string) bool { return aggregates[name] != nil || orderedSets[name] != nil }

// Aggregate applies an aggregate function. count(*) has no arguments.
func (e Env) Aggregate(name string, args []Typed) (Aggregation, error) {
	if orderedSets[name] != nil {
		return Aggregation{}, types.Errorf(types.WrongObjectType, "WITHIN GROUP is required for ordered-set aggregate %s", name)
	}
	return e.aggregate(aggregates, name, args)
}

// OrderedSet applies an aggregate WITHIN GROUP. Its state must be given the rows in the order of
// Coerced[0], in the direction asked for, so the function itself is the same for either.
func (e Env) OrderedSet(name string, direct []Typed, sorted Typed) (Aggregation, error) {
	if aggregates[name] != nil {
		return Aggregation{}, types.Errorf(types.WrongObjectType, "%s is not an ordered-set aggregate, so it cannot have WITHIN GROUP", name)
	}
	return e.aggregate(orderedSets, name, append(direct[:len(direct):len(direct)], sorted))
}

func (e Env) aggregate(among overloads[aggregator], name string, args []Typed) (Aggregation, error) {
	build, args, result, err := among.resolve(e, name, args)
	if err != nil {
		return Aggregation{}, err
	}
	a := Aggregation{Args: exprsOf(args), Type: result, Coerced: args}
	err = build(e, &a)
	return a, err
}

func using(fn *agg.Function) aggregator {
	return func(_ Env, a *Aggregation) error {
		a.Func = fn
		return nil
	}
}

// finishing returns a function of a state that is made of cells.
func finishing[Cell any](name string, state *agg.Type, finish func(c *Cell) value) *agg.Function {
	return &agg.Function{Name: namePrefix + name, State: state, Finish: func(s agg.States, slot uint32) value { return finish(agg.CellAt[Cell](s, slot)) }}
}

// picking uses the state that DQL has for the extremes of integers, and one for any kind otherwise.
func picking(ofInts, ofAny *agg.Function) aggregator {
	ofInts = &agg.Function{Name: namePrefix + ofInts.Name, State: ofInts.State, Finish: ofInts.Finish, Picks: ofAny.Picks}
	return func(_ Env, a *Aggregation) error {
		if a.Func = ofAny; a.Type.IsInteger() || a.Type.Category() == 'D' {
			a.Func = ofInts
		}
		return nil
	}
}

// inOrder refuses arrays whose bytes do not sort as SQL sorts them.
func inOrder(pick aggregator) aggregator {
	return func(e Env, a *Aggregation) error {
		if _, isArray := a.Type.Element(); isArray && keyFunc(a.Type) != nil {
			return types.Errorf(types.FeatureNotSupported, "min and max are not supported for type %s", a.Type)
		}
		return pick(e, a)
	}
}

func approximatePercentile(_ Env, a *Aggregation) error {
	v, isLiteral := a.Args[1].AsLiteral()
	if a.Args = a.Args[:1]; !isLiteral || v.IsNull() {
		// A parameter has no value while it is described, so this is not yet an error.
		result := null
		if !isLiteral {
			result = fail(types.FeatureNotSupported, "the fraction of approx_percentile must be a constant")
		}
		a.Func = &agg.Function{Name: fmt.Sprintf("%sapprox_percentile[%v]", namePrefix, result), State: agg.Quantiles, Finish: func(agg.States, uint32) value { return result }}
		return nil
	} else if v = checkFraction(v); v.Failed() {
		return types.AsError(v.Err())
	}
	a.Func = agg.Percentile(math.Round(v.Float()*1e14) / 1e12) // so that 0.07 is 7
	return nil
}

func checkFraction(v value) value {
	if v.Kind() == column.Float && !(v.Float() >= 0 && v.Float() <= 1) {
		return fail(types.NumericValueOutOfRange, "percentile value %g is not between 0 and 1", v.Float())
	}
	return v
}

func init() {
	agg.Register(numericTotals, numericMoments, intervalTotals)
	aggregates.add("count() int8", using(agg.CountRows))
	aggregates.add("count(any) int8", using(agg.Count))
	least, greatest := picking(agg.Min, agg.Least), picking(agg.Max, agg.Greatest)
	for _, t := range []string{"int2", "int4", "int8", "float4", "float8", "numeric", "text", "bpchar", "date", "time", "timestamp", "timestamptz", "interval", "oid", "array"} {
		aggregates.add("min("+t+") "+t, inOrder(least))
		aggregates.add("max("+t+") "+t, inOrder(greatest))
	}
	aggregates.add("any_value(element) element", least)
	aggregates.add("single value(element) element", using(agg.Single))
	aggregates.add("bool_and,every(bool) bool", using(agg.BoolAnd))
	aggregates.add("bool_or(bool) bool", using(agg.BoolOr))
	for _, w := range widths {
		for _, fn := range []*agg.Function{agg.BitAnd, agg.BitOr, agg.BitXor} {
			aggregates.add(fn.Name+of(w.t, "(T) T"), using(fn))
		}
	}
	aggregates.add("approx_percentile(float8,float8) float8", approximatePercentile)
	aggregates.add("approx_count_distinct(any) int8", func(_ Env, a *Aggregation) (err error) {
		if a.Func, a.Args[0] = agg.CountDistinct, Key(a.Coerced[0]); a.Coerced[0].Type == types.Text || a.Coerced[0].Type == types.Float8 {
			a.Args[0], err = call(Canonical, a.Args[0])
		}
		return err
	})
}
