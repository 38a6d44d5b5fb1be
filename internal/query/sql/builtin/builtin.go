// Package builtin is SQL's casts, operators and functions, with PostgreSQL's rules for choosing
// among them and PostgreSQL's results.
//
// Invariants:
//   - A function is deterministic. One that needs a type or the time zone takes it as a literal
//     argument, so an expression's text fixes its meaning and Lookup can rebuild it.
//   - What goes wrong for a row is a column.Failure, made only by a function marked MayFail and
//     handed on by the others. What is wrong with a literal pattern, unit or format is an error when
//     the call is built. Every error is a *types.Error.
//   - No result is larger than maxResultBytes unless its arguments together nearly are.
package builtin

import (
	"fmt"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/calendar"
)

const maxResultBytes = expr.MaxResultBytes / 4

// Typed is an expression and its type. A string literal or NULL is an Unknown literal, and a
// parameter that is being described is an Unknown column.
type Typed struct {
	Expr *expr.Expr
	Type types.Type
	// Infer, if set, is told each type to which an Unknown is coerced. This is how parameters get theirs.
	Infer func(types.Type)
}

// Env is the settings on which the meaning of a call depends.
type Env struct {
	Zone *time.Location // nil for UTC; one that types.LoadZone cannot find by its name must have a fixed offset
	// Now is what literals such as 'today' count from. Where it is zero they are refused.
	Now time.Time
}

func (e Env) zoneName() string {
	if e.Zone == nil || e.Zone == time.UTC {
		return "UTC"
	}
	if named, err := calendar.Zone(e.Zone.String()); err == nil && calendar.Offset(0, named) == calendar.Offset(0, e.Zone) {
		return e.Zone.String()
	}
	return calendar.FixedZone(calendar.Offset(0, e.Zone)).String()
}

type (
	value   = column.Value
	scratch = expr.Scratch
)

var (
	null           value
	tooLarge       = fail(types.ProgramLimitExceeded, "the result is larger than %d MiB", maxResultBytes>>20)
	divisionByZero = fail(types.DivisionByZero, "division by zero")
)

func boolean(b bool) value                     { return column.BoolValue(b) }
func integer[T int | int32 | int64](i T) value { return column.IntValue(int64(i)) }
func float(f float64) value                    { return column.FloatValue(f) }
func text(s string) value                      { return column.StringValue(s) }

// kept returns as text what was appended to s.Text[:0].
func kept(s *scratch, built []byte) value {
	s.Text = built
	return text(column.View(built))
}

func fail(code, format string, args ...any) value {
	return column.FailureValue(code, fmt.Sprintf(format, args...))
}

func failure(err error) value {
	e := types.AsError(err)
	return column.FailureValue(e.Code, e.Message)
}

func orFailure(v value, err error) value {
	if err != nil {
		return failure(err)
	}
	return v
}

func integerOr(i int64, err error) value { return orFailure(integer(i), err) }

func isAbsent(v value) bool { return v.IsNull() || v.Failed() }

func literal(v value, t types.Type) Typed { return Typed{Expr: expr.Literal(v), Type: t} }

func typeLiteral(t types.Type) *expr.Expr {
	return expr.Literal(integer(int64(t.Mod+1)<<32 | int64(t.OID)))
}

func typeOf(v value) types.Type {
	return types.Type{OID: uint32(v.Word()), Mod: int32(v.Int()>>32) - 1}
}

func exprsOf(args []Typed) []*expr.Expr {
	list := make([]*expr.Expr, len(args))
	for i, arg := range args {
		list[i] = arg.Expr
	}
	return list
}

// call is expr.Call with an SQLSTATE for its errors.
func call(fn *expr.Function, args ...*expr.Expr) (*expr.Expr, error) {
	e, err := expr.Call(fn, args...)
	if err == nil {
		return e, nil
	}
	cause := types.AsError(err)
	if cause.Code == types.InternalError {
		cause.Code = types.ProgramLimitExceeded
	}
	return nil, cause
}

// interpret evaluates e for one row, in which the column named "0" is inputs[0], and so on.
// It is for what a function does to each element of an array.
func interpret(e *expr.Expr, inputs ...value) value {
	if v, ok := e.AsLiteral(); ok {
		return v
	} else if name, ok := e.AsColumn(); ok {
		return inputs[name[0]-'0']
	}
	_, args := e.AsCall()
	if unary := e.Kernel().Unary; unary != nil {
		return unary(interpret(args[0], inputs...), new(scratch))
	}
	values := make([]value, len(args))
	for i, arg := range args {
		values[i] = interpret(arg, inputs...)
	}
	return e.Kernel().Row(values, new(scratch))
}

// input is an argument of an expression that is to be interpreted.
func input(place int, t types.Type) Typed {
	return Typed{Expr: expr.Column(fmt.Sprint(place)), Type: t}
}
