package flow

import (
	"context"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
)

// computed evaluates some expressions for one worker, and settles their failures.
type computed struct {
	*setting
	exprs      []*expr.Expr
	evaluators []expr.Evaluator
	// lenient is made when a view first meets a failure.
	lenient []expr.Evaluator
	vectors []*column.Vector
	mended  []column.Vector
}

func (s *setting) compute(exprs ...*expr.Expr) *computed {
	return &computed{setting: s, exprs: exprs, lenient: make([]expr.Evaluator, len(exprs)), evaluators: expr.CompileAll(exprs), mended: make([]column.Vector, len(exprs))}
}

// eval returns a vector for each expression, with a row for each of those picked, or if that is nil, for all.
func (c *computed) eval(ctx context.Context, b *batch, picked []uint16) (_ []*column.Vector, err error) {
	rows := expr.Rows{From: b, End: b.Rows, Picked: picked}
	if c.vectors, err = expr.EvalAll(ctx, c.vectors[:0], c.evaluators, rows); err != nil {
		return nil, err
	}
	for i, v := range c.vectors {
		if c.vectors[i], err = c.mend(v, &c.mended[i], b, rows); err == nil && c.vectors[i] != v && v.Err() != nil {
			c.vectors[i], err = c.evalLeniently(ctx, i, rows)
		}
		if err != nil {
			return nil, err
		}
	}
	return c.vectors, nil
}

// evalLeniently gives a view's value for rows whose failures have been counted: only the call that failed is null.
func (c *computed) evalLeniently(ctx context.Context, i int, rows expr.Rows) (*column.Vector, error) {
	if c.lenient[i] == nil {
		lenient, err := expr.Lenient(c.exprs[i])
		if err != nil {
			return &c.mended[i], nil //nolint:nilerr // A function that needs a literal cannot take the null, so all of it is null.
		}
		c.lenient[i] = expr.Compile(lenient)
	}
	return c.lenient[i].Eval(ctx, rows)
}

// mend returns v, or a copy with nulls for its failures.
func (s *setting) mend(v, mended *column.Vector, b *batch, rows expr.Rows) (*column.Vector, error) {
	if !v.MayHoldFailure() {
		return v, nil
	}
	mended.Reset()
	for i := range v.Len() {
		value := v.At(i)
		if value.Failed() {
			if err := s.tolerate(value.Err(), b.Weight(rows.Row(i))); err != nil {
				return nil, err
			}
			value = column.Value{}
		}
		mended.Append(value)
	}
	return mended, nil
}

// condition selects rows for one worker.
type condition struct {
	// safe holds the conjuncts that cannot fail. They go first, and spare the others the rows that they rule out.
	safe   *expr.Filter
	risky  *computed
	passed []uint16
}

func (s *setting) newCondition(e *expr.Expr) *condition {
	var safe, risky []*expr.Expr
	for _, part := range expr.Conjuncts(e) {
		if part.MayFail() {
			risky = append(risky, part)
		} else {
			safe = append(safe, part)
		}
	}
	c := &condition{safe: expr.NewFilter(expr.And(safe...)), passed: make([]uint16, 0, 1)}
	if len(risky) > 0 {
		c.risky = s.compute(expr.And(risky...))
	}
	return c
}

// apply returns those of the rows picked that pass. Nil means all of a batch, given or returned.
func (c *condition) apply(ctx context.Context, b *batch, picked []uint16) ([]uint16, error) {
	rows, err := c.safe.Apply(ctx, expr.Rows{From: b, End: b.Rows, Picked: picked})
	if err != nil || rows.Len() == 0 {
		return c.passed[:0], err
	} else if c.risky == nil {
		return rows.Picked, nil
	}
	results, err := c.risky.eval(ctx, b, rows.Picked)
	if err != nil {
		return nil, err
	}
	c.passed = c.passed[:0]
	for i := range rows.Len() {
		if results[0].At(i).IsTrue() {
			c.passed = append(c.passed, uint16(rows.Row(i)))
		}
	}
	return c.passed, nil
}
