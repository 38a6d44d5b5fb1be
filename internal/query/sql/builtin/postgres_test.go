package builtin

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
)

var seed = flag.Uint64("seed", 1, "of the values compared with PostgreSQL")

// notInPostgreSQL are tested by their definitions instead. The json_ names give jsonb, where PostgreSQL gives json.
func notInPostgreSQL(name string) bool {
	return strings.Contains(name, " ") || strings.HasPrefix(name, "json_") || strings.HasPrefix(name, "approx_") ||
		slices.Contains([]string{"time_bucket", "to_json", "array_to_json", "any_value"}, name)
}

var plainTypes = slices.SortedFunc(maps.Keys(edges), func(a, b types.Type) int { return int(a.OID) - int(b.OID) })

func arrayType(t types.Type) types.Type {
	array, _ := types.ArrayOf(t)
	return array
}

var someTypes = append(slices.Clone(plainTypes), arrayType(types.Int4), arrayType(types.Text), arrayType(types.Numeric), arrayType(types.TimestampTZ))

// eachCall draws arguments for every signature.
func eachCall[Impl any](r *rand.Rand, among overloads[Impl], draws int, visit func(name, group string, draw func() []sample)) {
	for _, name := range slices.Sorted(maps.Keys(among)) {
		signatures := slices.SortedFunc(slices.Values(among[name]), func(a, b *signature[Impl]) int { return strings.Compare(fmt.Sprint(a.params), fmt.Sprint(b.params)) })
		for _, s := range signatures {
			if notInPostgreSQL(name) {
				continue
			}
			var params []string
			for _, param := range s.params {
				params = append(params, paramName(param))
			}
			group := name + "(" + strings.Join(params, ",") + ")"
			for range 1 + draws*min(len(params), 3) {
				list := drawTypes(r, s)
				visit(name, group, func() (args []sample) {
					for i, t := range list {
						arg := draw(r, t)
						if hint := hints[fmt.Sprint(group, " ", i)] + "\x00" + hints[fmt.Sprint(name, " ", i)]; hint != "\x00" && t.IsText() {
							hint, _, _ = strings.Cut(strings.TrimPrefix(hint, "\x00"), "\x00")
							arg.text = pick(r, splitEdges(hint))
						} else if t == types.Int4 && (strings.HasPrefix(name, "make_") || len(list) > 2 || name == "repeat" || strings.HasSuffix(name, "pad")) && r.IntN(20) > 0 {
							arg.text = fmt.Sprint(r.IntN(14) - 1)
						}
						args = append(args, arg)
					}
					return args
				})
			}
		}
	}
}

func drawTypes[Impl any](r *rand.Rand, s *signature[Impl]) (list []types.Type) {
	element := pick(r, []types.Type{types.Int4, types.Int4, types.Text, types.Numeric, types.Float8, types.JSONB, pick(r, plainTypes)})
	count := len(s.params) - r.IntN(len(s.defaults)+1)
	if s.variadic {
		count += r.IntN(4)
	}
	for i := range count {
		t, _ := instantiate(s.param(i), element)
		if t == anyType {
			t = pick(r, someTypes)
		}
		list = append(list, t)
	}
	return list
}

func spell(name string, args []sample) string {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = arg.String()
	}
	switch {
	case isOperator(name):
		return strings.Join(slices.Insert(texts, len(texts)-1, name), " ")
	case forms[name] != nil:
		return name + "(" + strings.Join(texts, ", ") + ")"
	}
	return `"` + name + `"(` + strings.Join(texts, ", ") + ")"
}

func (o *oracle) expectCall(t *testing.T, name, group string, args []sample) {
	o.expect(group, "SELECT "+spell(name, args), o.evaluate(t, args, func(args []Typed) (Typed, error) { return o.env.Operator(name, args...) }))
}

func (o *oracle) expectCast(t *testing.T, group string, from sample, to types.Type) {
	o.expect(group, fmt.Sprintf("SELECT %s::%s", from, typeName(to)), o.evaluate(t, []sample{from}, func(args []Typed) (Typed, error) {
		return o.env.Cast(args[0], to, Explicit)
	}))
}

func TestAgainstPostgreSQL(t *testing.T) {
	o := startOracle(t)
	for _, part := range []struct {
		name, zone string
		gather     func(t *testing.T, o *oracle, r *rand.Rand)
	}{
		{"functions", "America/New_York", gatherFunctions},
		{"times", "UTC", gatherTimes},
		{"casts", "Europe/Berlin", gatherCasts},
		{"input", "America/New_York", gatherInput},
		{"comparisons", "Asia/Kolkata", gatherComparisons},
		{"resolution", "UTC", gatherResolution},
		{"tables", "America/New_York", gatherTables},
		{"aggregates", "-3.5", gatherAggregates},
	} {
		t.Run(part.name, func(t *testing.T) {
			o.setZone(t, part.zone)
			part.gather(t, o, rand.New(rand.NewPCG(*seed, 1)))
			o.check(t)
		})
	}
}

func gatherFunctions(t *testing.T, o *oracle, r *rand.Rand) {
	eachCall(r, scalars, 30, func(name, group string, draw func() []sample) { o.expectCall(t, name, group, draw()) })
	for _, word := range append([]string{"abort", "x1", "1x", "_"}, keywords...) {
		o.expectCall(t, "quote_ident", "keywords", []sample{{t: types.Text, text: word}})
	}
}

func gatherTimes(t *testing.T, o *oracle, r *rand.Rand) {
	eachCall(r, scalars, 30, func(name, group string, draw func() []sample) {
		if strings.Contains(group, "timestamptz") {
			o.expectCall(t, name, group, draw())
		}
	})
}

func named(name string, mods ...int32) types.Type {
	t, err := types.Named(name, mods)
	if err != nil {
		panic(err)
	}
	return t
}

func gatherCasts(t *testing.T, o *oracle, r *rand.Rand) {
	targets := append(slices.Clone(someTypes), named("varchar", 2), named("bpchar", 3), named("numeric", 5, 2), named("numeric", 3, -1), named("numeric", 30),
		named("timestamp", 0), named("timestamptz", 2), named("time", 1), named("interval", 0x7fff, 1), named("interval", 1<<10), named("interval", 1<<2), named("varchar[]", 1))
	for _, from := range someTypes {
		for _, to := range targets {
			for range 1 + 14*bit(CanCast(from, to, Explicit)) {
				o.expectCast(t, fmt.Sprintf("cast(%s,%s)", from, to), draw(r, from), to)
			}
			if to.Mod < 0 && from != to && from.Category() != 'A' && to.Category() != 'A' {
				implicit := fmt.Sprintf("SELECT count(*) > 0 FROM pg_cast WHERE (castsource, casttarget, castcontext) = (%d, %d, 'i')", from.OID, to.OID)
				o.expect("implicit", implicit, o.outcome(types.Bool, boolean(CanCast(from, to, Implicit))))
			}
		}
	}
	for _, to := range targets {
		if to.OID != types.Bpchar.OID {
			o.expect("names", fmt.Sprintf("SELECT format_type(%d, nullif(%d, -1))", to.OID, to.Mod), o.outcome(types.Text, text(to.String())))
		}
	}
}

func gatherComparisons(t *testing.T, o *oracle, r *rand.Rand) {
	ops := []string{"=", "<>", "<", "<=", ">", ">="}
	for _, left := range someTypes {
		for _, right := range someTypes {
			if _, err := comparableTypes.choose("=", []types.Type{left, right}); err != nil {
				continue
			}
			group := fmt.Sprintf("compare(%s,%s)", left, right)
			for range 6 + 100*bit(left == right) {
				o.expectCall(t, pick(r, ops), group, []sample{draw(r, left), draw(r, right)})
			}
			for range 2 + 8*bit(left == right) {
				args := []sample{draw(r, left), draw(r, right), draw(r, right)}
				for _, name := range []string{"coalesce", "greatest", "least"} {
					o.expectCall(t, name, name, args)
				}
				o.expectCall(t, "nullif", "nullif", args[:2])
				form := func(name, query string, args []sample) {
					o.expect(name, query, o.evaluate(t, args, func(args []Typed) (Typed, error) { return o.env.Call(name, args) }))
				}
				form(isDistinct, fmt.Sprintf("SELECT %s IS DISTINCT FROM %s", args[0], args[1]), args[:2])
				o.expect("in", fmt.Sprintf("SELECT %s IN (%s, %s)", args[0], args[1], args[2]), o.evaluate(t, args, func(args []Typed) (Typed, error) {
					return o.env.In(args[0], args[1:])
				}))
				if left.Category() == 'A' {
					form("subscript", fmt.Sprintf("SELECT %s[2]", args[0]), []sample{args[0], {t: types.Int4, text: "2"}})
					continue
				}
				form("array", fmt.Sprintf("SELECT ARRAY[%s, %s]", args[0], args[1]), args[:2])
				op, all, array := pick(r, append(ops, "=", "<>", "~~")), r.IntN(2), draw(r, arrayType(right))
				if left == right && r.IntN(2) == 0 && left != types.RegType {
					array.t = types.Unknown
				}
				o.expect("quantified", fmt.Sprintf("SELECT %s %s %s (%s)", args[0], op, []string{"ANY", "ALL"}[all], array),
					o.evaluate(t, []sample{args[0], array}, func(args []Typed) (Typed, error) { return o.env.Quantified(op, all == 1, args[0], args[1]) }))
			}
		}
	}
}

// gatherResolution tries mixed and unknown types, for which only the choice of a signature is in question.
func gatherResolution(t *testing.T, o *oracle, _ *rand.Rand) {
	common := []types.Type{types.Unknown, types.Bool, types.Int2, types.Int4, types.Int8, types.Float4, types.Float8, types.Numeric, types.Text, types.Varchar, types.Bpchar,
		types.Date, types.Time, types.Timestamp, types.TimestampTZ, types.Interval, types.JSONB, arrayType(types.Int4)}
	for _, left := range common {
		for _, name := range strings.Fields("- abs round floor sqrt ln length lower md5 to_timestamp isfinite") {
			o.expectCall(t, name, "resolve "+name, []sample{{t: left, isNull: true}})
		}
		for _, right := range common {
			for _, name := range strings.Fields("+ - * / % ^ & = < || ~~ -> @> round power log substr substring date_trunc date_part to_char timezone array_append coalesce nullif") {
				o.expectCall(t, name, "resolve "+name, []sample{{t: left, isNull: true}, {t: right, isNull: true}})
			}
		}
	}
}

func literalValues(list []*expr.Expr) []value {
	values, _ := literalsAt(list, nil)
	return values
}

func gatherTables(t *testing.T, o *oracle, r *rand.Rand) {
	const most = 50
	eachCall(r, tables, 60, func(name, group string, draw func() []sample) {
		args := draw()
		made, err := o.env.Table(name, o.literals(t, args))
		var outcomes []string
		last, early := max(len(made.Columns)-1, 0), refusedEarly
		if err == nil {
			early = ""
			err = made.Func.Rows(literalValues(made.Args), func(row []value) error {
				if outcomes = append(outcomes, o.outcome(made.Columns[last].Type, row[last])); len(outcomes) > most {
					return tooLarge.Err()
				}
				return nil
			})
		}
		if len(outcomes) > most || name == "generate_series" && args[0].t.Category() == 'D' && err != nil && args[2].text != "0" {
			return // PostgreSQL would go on for a long time, or for ever.
		} else if err != nil {
			outcomes = []string{errorOutcome(err) + early}
		}
		o.expect(group, fmt.Sprintf("SELECT %s FROM %s t(%s)", "ab"[last:last+1], spell(name, args), "a,b"[:2*last+1]), strings.Join(outcomes, ";"))
	})
}

// aggregateOver gives each row of literals to a state, in order.
func aggregateOver(t *testing.T, build func(args []Typed) (Aggregation, error), args [][]Typed, count int) (Aggregation, agg.States, error) {
	columns, data := make([]Typed, len(args[0])), make(rows, len(args[0]))
	for i, arg := range args[0] {
		columns[i], data[i] = input(i, arg.Type), new(column.Vector)
		for _, row := range args {
			data[i].Append(literalValues(exprsOf(row))[i])
		}
	}
	a, err := build(columns)
	if err != nil {
		return a, nil, err
	}
	vectors, err := expr.EvalAll(t.Context(), nil, expr.CompileAll(a.Args), expr.Rows{From: data, End: count})
	states, in := a.Func.State.New(), agg.Input{Rows: count}
	in.SetArgs(vectors, make([]column.Scratch, len(vectors)))
	if states.Grow(1); count > 0 {
		states.Update(&in)
	}
	return a, states, err
}

func gatherAggregates(t *testing.T, o *oracle, r *rand.Rand) {
	gather := func(name, group string, draw func() []sample) {
		count, isSet := r.IntN(7), orderedSets[name] != nil
		var args [][]Typed
		var samples [][]sample
		for i := range max(count, 1) {
			row := draw()
			if isSet && len(row) == 2 && i > 0 {
				row[0] = samples[0][0]
			} else if isSet && row[0].t == types.Float8 && len(row) == 2 && r.IntN(8) > 0 {
				row[0].text = fmt.Sprint(float64(r.IntN(11)) / 10)
			}
			for at, arg := range row {
				// PostgreSQL's running sums lose digits among floats of very different sizes.
				if f, _ := strconv.ParseFloat(arg.text, 64); strings.Contains(group, "float") && !isSet && f != 0 && !math.IsInf(f, 0) && math.Abs(math.Log10(math.Abs(f))) > 4 {
					row[at].text = "7.25"
				}
			}
			samples = append(samples, row)
		}
		last := len(samples[0]) - 1
		var tuples []string
		for _, row := range samples {
			args, tuples = append(args, o.literals(t, row)), append(tuples, strings.TrimPrefix(spell("f", append(row, sample{t: types.Bool, text: "t"})), `"f"`))
		}
		call := fmt.Sprintf("%s(%s)", name, []string{"*", "column1", "column1, column2"}[last+1])
		build := func(args []Typed) (Aggregation, error) { return o.env.Aggregate(name, args) }
		if isSet {
			call = fmt.Sprintf("%s WITHIN GROUP (ORDER BY column%d)", spell(name, samples[0][:last]), last+1)
			build = func(args []Typed) (Aggregation, error) { return o.env.OrderedSet(name, args[:last], args[last]) }
			key := func(row []Typed) string {
				return string(column.AppendKey(nil, literalValues([]*expr.Expr{Key(row[last])})[0]))
			}
			slices.SortStableFunc(args, func(a, b []Typed) int { return strings.Compare(key(a), key(b)) })
		}
		a, states, err := aggregateOver(t, build, args, count)
		var got string
		if err != nil {
			got = errorOutcome(err)
		} else {
			got = o.outcome(a.Type, a.Func.Finish(states, 0))
		}
		o.expect(group, fmt.Sprintf("SELECT %s FROM (VALUES %s LIMIT %d) v", call, strings.Join(tuples, ", "), count), got)
	}
	eachCall(r, aggregates, 30, gather)
	eachCall(r, orderedSets, 30, gather)
}
