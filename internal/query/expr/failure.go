package expr

import (
	"context"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
)

// CheckFunc is its argument, except that a column.Failure in any row fails the evaluation.
// It guards what a caller evaluates without looking for failures itself.
var CheckFunc = &Function{Name: "check", MinArgs: 1, MaxArgs: 1, Costly: true, Bind: func([]*Expr) (Kernel, error) {
	return Kernel{Unary: func(v column.Value, s *Scratch) column.Value {
		s.Err = v.Err()
		return v
	}}, nil
}}

// MayFail reports whether some row could make e a column.Failure.
func (e *Expr) MayFail() bool { return e != nil && e.mayFail }

// Checked applies CheckFunc to e if it may fail.
func Checked(e *Expr) (*Expr, error) {
	if !e.MayFail() {
		return e, nil
	}
	return Call(CheckFunc, e)
}

// Checks reports whether CheckFunc is a part of e.
func (e *Expr) Checks() bool { return e != nil && e.checks }

// Unchecked returns e without its checks. The functions around them must hand on failures.
func Unchecked(e *Expr) (_ *Expr, err error) {
	if !e.checks {
		return e, nil
	} else if e.fn == CheckFunc {
		return Unchecked(e.args[0])
	}
	args := make([]*Expr, len(e.args))
	for i, arg := range e.args {
		if args[i], err = Unchecked(arg); err != nil {
			return nil, err
		}
	}
	return Call(e.fn, args...)
}

// handingPrefix starts the name of what HandingOn makes.
const handingPrefix = "handing."

// HandingOn returns the twin that hands on failures of a function that may know nothing of them.
func HandingOn(fn *Function) *Function {
	if fn.MayFail || fn == AndFunc || fn == OrFunc || fn == NotFunc || fn == CaseFunc {
		return fn
	}
	twin := *fn
	twin.Name, twin.Bind = handingPrefix+fn.Name, func(args []*Expr) (Kernel, error) {
		kernel, err := fn.Bind(args)
		return Kernel{Row: func(args []column.Value, s *Scratch) column.Value {
			if at := slices.IndexFunc(args, column.Value.Failed); at >= 0 {
				return args[at]
			} else if kernel.Unary != nil {
				return kernel.Unary(args[0], s)
			}
			return kernel.Row(args, s)
		}}, err
	}
	return &twin
}

// checkEvaluator looks only at the rows asked for, where a kernel would also see unused dictionary entries.
type checkEvaluator struct{ Evaluator }

func (c checkEvaluator) Eval(ctx context.Context, rows Rows) (*column.Vector, error) {
	v, err := c.Evaluator.Eval(ctx, rows)
	if err != nil {
		return nil, err
	}
	return v, v.Err()
}

var nullOnFailure = Custom("null_on_failure", Kernel{Unary: func(v column.Value, _ *Scratch) column.Value {
	if v.Failed() {
		return column.Value{}
	}
	return v
}})

// Lenient returns e with each call giving null where it would fail, for the calls around it to go on with.
func Lenient(e *Expr) (_ *Expr, err error) {
	if !e.MayFail() {
		return e, nil
	}
	if args := slices.Clone(e.args); e.fn != nil {
		for i := 0; i < len(args) && err == nil; i++ {
			args[i], err = Lenient(args[i])
		}
		if err == nil {
			e, err = Call(e.fn, args...)
		}
	}
	if err != nil {
		return nil, err
	}
	return Call(nullOnFailure, e)
}
