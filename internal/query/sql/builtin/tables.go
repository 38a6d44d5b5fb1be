package builtin

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/calendar"
	"github.com/weirdb/weir/internal/query/sql/types/jsonb"
	"github.com/weirdb/weir/internal/query/sql/types/numeric"
)

// TableCall is a function that makes rows, with its arguments and its columns.
type TableCall struct {
	Func    *expr.TableFunction
	Args    []*expr.Expr
	Columns []types.Column
}

type (
	emitFunc     = func(row []value) error
	rowsFunc     = func(a []value, emit emitFunc) error
	tableBuilder func(e Env, name string, args []Typed, result types.Type) (TableCall, error)
)

var tables = overloads[tableBuilder]{}

// IsTable reports whether a function makes rows.
func IsTable(name string) bool { return tables[name] != nil }

// Table applies a function that makes rows.
func (e Env) Table(name string, args []Typed) (TableCall, error) {
	build, args, result, err := tables.resolve(e, name, args)
	if err != nil {
		return TableCall{}, err
	}
	return build(e, name, args, result)
}

// lenientTable is a function of one column that sees nulls. Its name tells its overloads apart.
func lenientTable(rows rowsFunc) tableBuilder {
	return func(_ Env, name string, args []Typed, result types.Type) (TableCall, error) {
		fn := &expr.TableFunction{Name: strings.ReplaceAll(name, " ", "_") + "_" + result.Name(), Rows: func(a []value, emit emitFunc) error {
			if err := firstFailure(a).Err(); err != nil {
				return err
			}
			return rows(a, emit)
		}}
		return TableCall{fn, exprsOf(args), []types.Column{{Name: name, Type: result}}}, nil
	}
}

// table makes no rows if any argument is null.
func table(rows rowsFunc) tableBuilder {
	return lenientTable(func(a []value, emit emitFunc) error {
		if slices.ContainsFunc(a, value.IsNull) {
			return nil
		}
		return rows(a, emit)
	})
}

// preparedTable is prepared for table functions.
func preparedTable[T any](prepare func(a []value) (T, error), rows func(p T, a []value, emit emitFunc) error, places ...int) tableBuilder {
	return func(e Env, name string, args []Typed, result types.Type) (TableCall, error) {
		if known, ok := literalsAt(exprsOf(args), places); ok {
			p, err := prepare(known)
			if err != nil {
				return TableCall{}, types.AsError(err)
			}
			return table(func(a []value, emit emitFunc) error { return rows(p, a, emit) })(e, name, args, result)
		}
		return table(func(a []value, emit emitFunc) error {
			p, err := prepare(a)
			if err != nil {
				return failure(err).Err()
			}
			return rows(p, a, emit)
		})(e, name, args, result)
	}
}

// named names the columns. Each has the type of the result, except that a key is text.
func (build tableBuilder) named(names ...string) tableBuilder {
	return func(e Env, name string, args []Typed, result types.Type) (TableCall, error) {
		made, err := build(e, name, args, result)
		made.Columns = nil
		for _, name := range names {
			c := types.Column{Name: name, Type: result}
			if name == "key" {
				c.Type = types.Text
			}
			made.Columns = append(made.Columns, c)
		}
		return made, err
	}
}

// emitEach makes a row of each value, and stops at a failure.
func emitEach(values iter.Seq[value], emit emitFunc) error {
	row := make([]value, 1)
	for row[0] = range values {
		if row[0].Failed() {
			return row[0].Err()
		} else if err := emit(row); err != nil {
			return err
		}
	}
	return nil
}

var zeroStep = fail(types.InvalidParameterValue, "step size cannot equal zero")

// series visits values from start until one is past stop in the direction of the step, or is null.
func series(start, stop value, direction int, order func(a, b value) int, next func(value) value) iter.Seq[value] {
	return func(yield func(value) bool) {
		if direction == 0 {
			yield(zeroStep)
			return
		}
		for v := start; !v.IsNull() && (v.Failed() || order(v, stop) != direction) && yield(v) && !v.Failed(); {
			v = next(v)
		}
	}
}

func integerSeries(start, stop, step int64) iter.Seq[value] {
	return series(integer(start), integer(stop), int(bit(step > 0)-bit(step < 0)), column.Compare, func(v value) value {
		if next, exact := addInts(v.Int(), step); exact {
			return integer(next)
		}
		return null
	})
}

func numericSeries(a []value, emit emitFunc) error {
	if slices.ContainsFunc(a, func(v value) bool { return !types.NumericOf(v).IsFinite() }) {
		return fail(types.InvalidParameterValue, "the start, stop and step of a series must be finite").Err()
	}
	step := types.NumericOf(a[2])
	var s scratch
	return emitEach(series(a[0], a[1], step.Sign(), func(a, b value) int { return numeric.Compare(types.NumericOf(a), types.NumericOf(b)) },
		func(v value) value { return checkedNumber(&s, types.NumericOf(v).Add(step), nil) }), emit)
}

func timeSeries(zone *time.Location, a []value, emit emitFunc) error {
	step := types.IntervalOf(a[2])
	return emitEach(series(a[0], a[1], step.Sign(), column.Compare, func(v value) value {
		next := integerOr(calendar.AddInterval(v.Int(), step, zone))
		if !next.Failed() && column.Compare(next, v) != step.Sign() {
			return fail(types.InvalidParameterValue, "the step of a series does not move it towards its end")
		}
		return next
	}), emit)
}

// jsonItems makes a row of each item of an array or object.
func jsonItems(kind jsonb.Kind, appendRow func(row []value, key, item string) []value) tableBuilder {
	return table(func(a []value, emit emitFunc) error {
		if given := jsonb.KindOf(a[0].Text()); given != kind {
			return fail(types.InvalidParameterValue, "cannot take the items of a JSON %s from a JSON %s", kind, given).Err()
		}
		var row []value
		for key, item := range jsonb.Items(a[0].Text()) {
			row = appendRow(row[:0], key, item)
			if err := emit(row); err != nil {
				return err
			}
		}
		return nil
	})
}

func init() {
	for _, t := range []types.Type{types.Int4, types.Int8} {
		tables.add(of(t, "generate_series(T,T,T=1) T"), table(func(a []value, emit emitFunc) error {
			return emitEach(integerSeries(a[0].Int(), a[1].Int(), a[2].Int()), emit)
		}))
	}
	tables.add("generate_series(numeric,numeric,numeric=1) numeric", table(numericSeries))
	tables.add("generate_series(timestamp,timestamp,interval) timestamp", table(func(a []value, emit emitFunc) error { return timeSeries(nil, a, emit) }))
	tables.add("generate_series(timestamptz,timestamptz,interval) timestamptz", func(e Env, name string, args []Typed, result types.Type) (TableCall, error) {
		return preparedTable(lastZone, timeSeries, -1)(e, name, append(args, literal(text(e.zoneName()), types.Text)), result)
	})
	tables.add("generate_subscripts(array,int4,bool=false) int4", table(func(a []value, emit emitFunc) error {
		n := int64(cardinality(a[0])) * bit(a[1].Int() == 1)
		if a[2].IsTrue() {
			return emitEach(integerSeries(n, 1, -1), emit)
		}
		return emitEach(integerSeries(1, n, 1), emit)
	}))
	tables.add("unnest(array) element", table(func(a []value, emit emitFunc) error { return emitEach(types.EachElement(a[0]), emit) }))
	for _, params := range []string{"text,text", "text,text,text"} {
		tables.add("string_to_table("+params+") text", lenientTable(func(a []value, emit emitFunc) error { return emitEach(split(a), emit) }))
	}
	tables.add("regexp_split_to_table(text,text,text=) text", preparedTable(flagsAt(2), func(p *pattern, a []value, emit emitFunc) error {
		return emitEach(p.pieces(a[0].Text()), emit)
	}, 1, 2))
	tables.add("regexp_matches(text,text,text=) text[]", preparedTable(func(a []value) (*pattern, error) {
		return compilePattern(a[1].Text(), a[2].Text())
	}, func(p *pattern, a []value, emit emitFunc) error {
		var s scratch
		for _, match := range p.each(a[0].Text()) {
			if err := emit([]value{kept(&s, appendGroups(s.Text[:0], a[0].Text(), match))}); err != nil {
				return err
			}
		}
		return nil
	}, 1, 2))
	for declaration, show := range map[string]func(string) value{"(jsonb) jsonb": found, "_text(jsonb) text": foundText} {
		tables.add(json("array_elements"+declaration), jsonItems(jsonb.Array, func(row []value, _, item string) []value { return append(row, show(item)) }).named("value"))
		tables.add(json("each"+declaration), jsonItems(jsonb.Object, func(row []value, key, item string) []value {
			return append(row, foundText(key), show(item))
		}).named("key", "value"))
	}
	tables.add(json("object_keys(jsonb) text"), jsonItems(jsonb.Object, func(row []value, key, _ string) []value { return append(row, foundText(key)) }))
}
