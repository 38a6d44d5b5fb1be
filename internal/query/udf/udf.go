// Package udf makes users' functions into those of packages expr and agg, for SQL and for DQL.
// It knows no language: a function is a declaration and a Go func of values.
//
// Invariants:
//   - Plans, views' checkpoints and summaries are matched by name, so each name here holds a hash
//     of the declaration and of the source, which must tell all that the function depends on.
//   - An error, a panic or an excess in a call is a column.Failure for that row alone.
//   - An aggregate gives a result only if its state holds exactly the rows that it was given.
package udf

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// Raised is the SQLSTATE of an error within a function.
const Raised = "38000"

// Limits of one call.
const (
	// MaxValueBytes bounds a result and an aggregate's state, of which a batch has thousands.
	MaxValueBytes = 1 << 20
	// MaxRows and maxRowsBytes bound a table function's rows, which are held until it has succeeded.
	MaxRows      = 100_000
	maxRowsBytes = 8 << 20

	maxMessageBytes = 500
)

const namePrefix = "udf."

type (
	// ValueFunc computes a scalar from arguments of the declared types, none of them a Failure.
	// It keeps none, and its result has memory of its own. It is shared by all workers.
	ValueFunc func(args []column.Value) column.Value
	// RowsFunc is ValueFunc for a table function, which stops and returns the error if emit gives one.
	RowsFunc func(args []column.Value, emit func(row []column.Value) error) error
)

// nameOf returns a name that differs whenever the declaration or the source does.
func nameOf(f *sql.Function, source string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %q %q %q %t %q", f.Kind, f.Args, f.Columns, f.Result, f.Strict, source))
	return fmt.Sprintf("%s%s.%x", namePrefix, f.Name, sum[:12])
}

// Clip shortens the message of a Failure.
func Clip(message string) string {
	if len(message) > maxMessageBytes {
		message = message[:maxMessageBytes] + "…"
	}
	return strings.ToValidUTF8(strings.ReplaceAll(message, "\x00", ""), "")
}

// Fail returns a Failure that names a function.
func Fail(code, name string, cause any) column.Value {
	return column.FailureValue(code, Clip(fmt.Sprintf("function %s: %v", name, cause)))
}

func panicked(name string, cause any) column.Value {
	return Fail(Raised, name, fmt.Sprint("panic: ", cause))
}

func tooLarge(name string) column.Value {
	return Fail(types.ProgramLimitExceeded, name, fmt.Sprintf("its result is larger than %d MiB", MaxValueBytes>>20))
}

// guarded makes call keep the promises of a scalar function.
func guarded(f *sql.Function, call ValueFunc) ValueFunc {
	return func(args []column.Value) (result column.Value) {
		args = args[:len(f.Args)] // A function without arguments is given one null.
		if at := slices.IndexFunc(args, column.Value.Failed); at >= 0 {
			return args[at]
		} else if f.Strict && slices.ContainsFunc(args, column.Value.IsNull) {
			return column.Value{}
		}
		defer func() {
			if cause := recover(); cause != nil {
				result = panicked(f.Name, cause)
			}
		}()
		if result = call(args); len(result.Text()) > MaxValueBytes {
			return tooLarge(f.Name)
		}
		return result
	}
}

func scalarNamed(name string, args int, call ValueFunc) *expr.Function {
	kernel := expr.Kernel{Slow: true, Row: func(args []column.Value, _ *expr.Scratch) column.Value { return call(args) }}
	return &expr.Function{
		Name: name, MinArgs: max(args, 1), MaxArgs: max(args, 1), Costly: true, MayFail: true,
		Bind: func([]*expr.Expr) (expr.Kernel, error) { return kernel, nil },
	}
}

// Scalar completes the declaration of a scalar function.
func Scalar(f sql.Function, source string, call ValueFunc) *sql.Function {
	f.Kind = sql.ScalarFunction
	f.Scalar = scalarNamed(nameOf(&f, source), len(f.Args), guarded(&f, call))
	return &f
}

// Table completes the declaration of a table function. A call that fails gives none of its rows.
func Table(f sql.Function, source string, rows RowsFunc) *sql.Function {
	f.Kind = sql.TableFunction
	f.Table = &expr.TableFunction{Name: nameOf(&f, source), Rows: func(args []column.Value, emit func([]column.Value) error) error {
		values, err := gather(&f, rows, args)
		for ; len(values) > 0 && err == nil; values = values[len(f.Columns):] {
			err = emit(values[:len(f.Columns)])
		}
		return err
	}}
	return &f
}

var errManyRows = types.Errorf(types.ProgramLimitExceeded, "it gives more than %d rows or %d MiB for one call", MaxRows, maxRowsBytes>>20)

func gather(f *sql.Function, rows RowsFunc, args []column.Value) (values []column.Value, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = panicked(f.Name, cause).Err()
		}
	}()
	const slotBytes = 8
	size := 0
	err = rows(args, func(row []column.Value) error {
		for _, v := range row {
			size += slotBytes + len(v.Text())
		}
		if values = append(values, row...); size > maxRowsBytes || len(values) > MaxRows*len(row) {
			return errManyRows
		}
		return nil
	})
	return values, err
}
