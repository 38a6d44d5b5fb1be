package udf

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/scalar"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/calendar"
	"github.com/weirdb/weir/internal/query/sql/types/jsonb"
)

// microsPerUnit converts DQL's times and durations, which are milliseconds.
const microsPerUnit = 1e3

// ForDQL adapts a scalar or an aggregate to loose values.
func ForDQL(f *sql.Function, scope sql.Scope) (dql.UserFunction, error) {
	var loose dql.UserFunction
	for _, arg := range f.Args {
		loose.Convert = append(loose.Convert, conversionTo(arg.Type))
	}
	if f.Aggregate != nil {
		loose.Aggregate = &agg.Function{Name: f.Aggregate.Name + looseSuffix, State: f.Aggregate.State, Finish: func(s agg.States, slot uint32) column.Value {
			return toLoose(f.Result, f.Aggregate.Finish(s, slot))
		}}
		return loose, nil
	}
	part, err := PartOf(f, scope)
	if err != nil {
		return loose, err
	}
	loose.Scalar = scalarNamed(part.Source+looseSuffix, len(f.Args), func(args []column.Value) column.Value { return toLoose(f.Result, part.Call(args)) })
	return loose, nil
}

func conversionTo(t types.Type) *expr.Function {
	kernel := expr.Kernel{Unary: func(v column.Value, s *expr.Scratch) column.Value { return fromLoose(t, v, s) }}
	return &expr.Function{Name: conversionPrefix + t.Name(), MinArgs: 1, MaxArgs: 1, Bind: func([]*expr.Expr) (expr.Kernel, error) { return kernel, nil }}
}

func unaryOf(f *expr.Function) func(column.Value, *expr.Scratch) column.Value {
	kernel, _ := f.Bind(nil) // A cast binds to anything.
	return kernel.Unary
}

var toFloat, toBool, toNumber, toText = unaryOf(scalar.ToFloat), unaryOf(scalar.ToBool), unaryOf(scalar.Numeric), unaryOf(scalar.ToString)

// fromLoose converts a field's value to a type, or to null if it does not fit.
func fromLoose(t types.Type, v column.Value, s *expr.Scratch) column.Value {
	element, isArray := t.Element()
	switch {
	case v.IsNull():
		return v
	case t == types.Bool:
		return toBool(v, s)
	case t == types.Float8:
		return toFloat(v, s)
	case t == types.Bytea:
		return toText(v, s)
	case t == types.JSONB:
		// A string that holds an object or an array, as a message often does, is that.
		if text := v.Text(); v.Kind() == column.String && (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) {
			if parsed, err := types.Parse(t, text, nil); err == nil {
				return parsed
			}
		}
		return orNull(types.Parse(t, string(v.AppendJSON(nil)), nil))
	case isArray:
		elements, ok := scalar.Elements(v)
		if !ok {
			return column.Value{}
		}
		for i, each := range elements {
			elements[i] = fromLoose(element, each, s).Clone()
		}
		return types.Array(elements)
	case t.Category() == 'N' || IsTimed(t):
		if v = toNumber(v, s); IsTimed(t) && v.Kind().IsNumber() {
			return orNull(FromMicros(t, v.Float()*microsPerUnit))
		} else if t.IsInteger() && v.Kind() == column.Float {
			if v, _ = column.WholeNumber(v.Float()); v.IsNull() {
				return v
			}
		}
		if t == types.Int8 && v.Kind() == column.Int {
			return v
		}
	}
	return orNull(types.Parse(t, toText(v, s).Text(), nil))
}

func orNull(v column.Value, err error) column.Value {
	if err != nil {
		return column.Value{}
	}
	return v
}

// toLoose converts a result to what a field could hold. It hands on a Failure.
func toLoose(t types.Type, v column.Value) column.Value {
	if v.IsNull() || v.Failed() {
		return v
	} else if micros, ok := Micros(t, v); ok {
		if whole, exact := column.WholeNumber(micros / microsPerUnit); exact {
			return whole
		}
		return column.FloatValue(micros / microsPerUnit)
	}
	switch _, isArray := t.Element(); {
	case t == types.Numeric:
		return column.ParseNumber(types.NumericOf(v).String())
	case t == types.Bool || t.Category() == 'N' || t.IsText():
		return v
	case isArray:
		return column.JSONValue(compact(string(types.AppendJSON(nil, t, v, nil))))
	case t != types.JSONB:
		return column.StringValue(string(types.AppendText(nil, t, v, nil)))
	}
	switch text := v.Text(); text[0] {
	case '{', '[':
		return column.JSONValue(compact(text))
	case '"':
		return column.StringValue(jsonb.Text(text))
	case 't', 'f':
		return column.BoolValue(text[0] == 't')
	default:
		return column.ParseNumber(text)
	}
}

func compact(text string) string {
	var out bytes.Buffer
	_ = json.Compact(&out, []byte(text)) // It is valid.
	return out.String()
}

// IsTimed reports whether a type is a timestamp or an interval, which other languages see as a number.
func IsTimed(t types.Type) bool {
	return t == types.Timestamp || t == types.TimestampTZ || t == types.Interval
}

// Micros returns a timestamp as microseconds since 1970, or the length of an interval, whose months have 30 days.
func Micros(t types.Type, v column.Value) (float64, bool) {
	switch {
	case !IsTimed(t):
		return 0, false
	case t == types.Interval:
		days, micros := types.IntervalOf(v).Length()
		return float64(days)*float64(calendar.Day) + float64(micros), true
	case calendar.IsInfinite(v.Int()):
		return math.Copysign(math.Inf(1), float64(v.Int())), true
	}
	return float64(v.Int()), true
}

// FromMicros is the inverse of Micros.
func FromMicros(t types.Type, micros float64) (column.Value, error) {
	switch micros = math.Round(micros); {
	case math.IsInf(micros, 1) && t != types.Interval:
		return column.IntValue(math.MaxInt64), nil
	case math.IsInf(micros, -1) && t != types.Interval:
		return column.IntValue(math.MinInt64), nil
	case !(math.Abs(micros) < math.MaxInt64):
		return column.Value{}, types.Errorf(types.DatetimeFieldOverflow, "%s out of range", t)
	case t == types.Interval:
		return types.IntervalValue(calendar.Interval{Micros: int64(micros)}), nil
	}
	joined, err := calendar.Join(calendar.FloorDiv(int64(micros), calendar.Day))
	return column.IntValue(joined), err
}
