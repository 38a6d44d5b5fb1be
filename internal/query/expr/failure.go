package expr

import (
	"context"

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

// checkEvaluator looks only at the rows asked for, where a kernel would also see unused dictionary entries.
type checkEvaluator struct{ Evaluator }

func (c checkEvaluator) Eval(ctx context.Context, rows Rows) (*column.Vector, error) {
	v, err := c.Evaluator.Eval(ctx, rows)
	if err != nil {
		return nil, err
	}
	return v, v.Err()
}
