package builtin

import (
	"math"
	"slices"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// ofList finishes the values in a list, given as an array, and is null for an empty one.
func ofList(l *agg.List, finish func(array value) value) value {
	if len(l.Keys) == 0 {
		return null
	}
	result := finish(text(column.View(l.Keys)))
	if len(result.Text()) > maxResultBytes {
		return tooLarge
	}
	return result
}

func listing(name string, finish func(array value) value) *agg.Function {
	return finishing(name, agg.Lists, func(l *agg.List) value { return ofList(l, finish) })
}

func listingPairs(name string, finish func(array value) value) *agg.Function {
	return finishing(name, agg.PairLists, func(l *agg.PairList) value { return ofList(&l.List, finish) })
}

// sequential is an aggregate to which order matters. If asJSON, it is given its arguments as jsonb.
func sequential(fn *agg.Function, asJSON bool) aggregator {
	return func(e Env, a *Aggregation) (err error) {
		a.Func, a.OrderMatters = fn, true
		args := a.Coerced
		if asJSON && len(args) == 2 {
			args, err = e.spellFloatKeys(args)
		}
		for i := 0; asJSON && i < len(args) && err == nil; i++ {
			a.Args[i], err = e.toJSON(args[i])
		}
		return err
	}
}

func joinPairs(array value) value {
	var built []byte
	var item value
	started, isSeparator := false, true
	for v := range types.EachElement(array) {
		if isSeparator = !isSeparator; !isSeparator {
			item = v
		} else if !item.IsNull() {
			if started {
				built = append(built, v.Text()...)
			}
			built, started = append(built, item.Text()...), true
		}
	}
	if !started {
		return null
	}
	return text(column.View(built))
}

// picker chooses from sorted values, of which there is at least one.
type picker func(sorted []value, fraction float64) value

func discrete(sorted []value, fraction float64) value {
	return sorted[max(int(math.Ceil(fraction*float64(len(sorted))))-1, 0)]
}

func continuous(between func(low, high value, share float64) value) picker {
	return func(sorted []value, fraction float64) value {
		rank, share := math.Modf(fraction * float64(len(sorted)-1))
		if share == 0 {
			return sorted[int(rank)]
		}
		return between(sorted[int(rank)], sorted[int(rank)+1], share)
	}
}

func betweenIntervals(low, high value, share float64) value {
	i, err := types.IntervalOf(high).Sub(types.IntervalOf(low))
	if err == nil {
		i, err = i.Mul(share)
	}
	if err == nil {
		i, err = i.Add(types.IntervalOf(low))
	}
	return orFailure(types.IntervalValue(i), err)
}

// definePercentile defines it for one fraction and for an array of them.
func definePercentile(name, sorted, array string, pick picker) {
	for declaration, many := range map[string]bool{"(float8," + sorted + ") " + sorted: false, "(float8[]," + sorted + ") " + array: true} {
		fn := finishing(name+declaration, agg.HeadedLists, func(l *agg.HeadedList) value {
			return ofList(&l.List, func(array value) value {
				values := types.Elements(array)
				at := func(fraction value) value {
					if fraction = checkFraction(fraction); isAbsent(fraction) || len(values) == 1 {
						return firstFailure([]value{fraction})
					}
					return pick(values[1:], fraction.Float())
				}
				if !many {
					return at(values[0])
				} else if values[0].IsNull() || len(values) == 1 {
					return null
				}
				return mapElements(values[0], new(scratch), at)
			})
		})
		orderedSets.add(name+declaration, func(e Env, a *Aggregation) error {
			slices.Reverse(a.Args)
			slices.Reverse(a.Coerced)
			return sequential(fn, false)(e, a)
		})
	}
}

// mode returns the first value of the longest run of equal ones.
func mode(array value, order func(a, b value) int) (best value) {
	var current value
	longest, run := 0, 0
	for v := range types.EachElement(array) {
		if v.IsNull() {
			continue
		} else if run == 0 || order(v, current) != 0 {
			current, run = v, 0
		}
		if run++; run > longest {
			best, longest = current, run
		}
	}
	return best
}

func init() {
	joining := sequential(listingPairs("string_agg", joinPairs), false)
	aggregates.add("string_agg(text,text) text", joining)
	aggregates.add("string_agg(bytea,bytea) bytea", joining)
	aggregates.add("array_agg(element) array", sequential(listing("array_agg", func(array value) value { return array }), false))
	aggregates.add(json("agg(element) jsonb"), sequential(listing("jsonb_agg", func(array value) value {
		return buildArray(types.Elements(array), new(scratch))
	}), true))
	aggregates.add(json("object_agg(any,any) jsonb"), sequential(listingPairs("jsonb_object_agg", func(array value) value {
		return buildObject(types.Elements(array), new(scratch))
	}), true))

	definePercentile("percentile_disc", "element", "array", discrete)
	definePercentile("percentile_cont", "interval", "interval[]", continuous(betweenIntervals))
	definePercentile("percentile_cont", "float8", "float8[]", continuous(func(low, high value, share float64) value {
		return float(low.Float() + float64(share*(high.Float()-low.Float())))
	}))
	modes := map[types.Type]*agg.Function{}
	for _, t := range types.All() {
		order := orderOf(t)
		modes[t] = listing("mode_"+t.Name(), func(array value) value { return mode(array, order) })
	}
	orderedSets.add("mode(element) element", func(e Env, a *Aggregation) error { return sequential(modes[a.Type], false)(e, a) })
}
