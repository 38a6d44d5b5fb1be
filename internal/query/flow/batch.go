package flow

import (
	"context"
	"fmt"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/flow/state"
)

// maxBatchBytes cuts a batch of wide rows short.
const maxBatchBytes = 2 << 20

// batch is changes whose columns have names.
type batch struct {
	column.Changes
	names []string
}

// Len implements column.Columns.
func (b *batch) Len() int { return b.Rows }

// Column implements column.Columns.
func (b *batch) Column(_ context.Context, name string) (*column.Vector, error) {
	if at := slices.Index(b.names, name); at >= 0 {
		return b.Vectors[at], nil
	}
	return nil, fmt.Errorf("internal error: the plan reads %s from rows with the columns %v", name, b.names)
}

// FieldNames implements column.Columns.
func (b *batch) FieldNames(context.Context) ([]string, error) {
	return slices.Sorted(slices.Values(b.names)), nil
}

// places returns where each of some names is in a list, or -1.
func places(names, list []string) []int {
	at := make([]int, len(names))
	for i, name := range names {
		at[i] = slices.Index(list, name)
	}
	return at
}

// picker selects rows of batches.
type picker struct {
	scratch []column.Scratch
	weights []int64
	out     batch
}

// pick returns some rows, which are valid until the next call.
func (p *picker) pick(from *batch, rows []uint16) *batch {
	p.scratch = column.Resize(p.scratch, len(from.Vectors))
	p.out = batch{column.Changes{Rows: len(rows), Vectors: p.out.Vectors[:0]}, from.names}
	for i, v := range from.Vectors {
		p.out.Vectors = append(p.out.Vectors, column.Gather(&p.scratch[i], v, rows))
	}
	if from.Weights != nil {
		p.weights = p.weights[:0]
		for _, row := range rows {
			p.weights = append(p.weights, from.Weights[row])
		}
		p.out.Weights = p.weights
	}
	return &p.out
}

// output gathers a worker's rows into batches.
type output struct {
	node    *node
	worker  int
	vectors []*column.Vector
	weights []int64
	bytes   int
	out     batch

	tallied, talliedWeight int64
}

func (n *node) newOutput(worker int) *output {
	return &output{node: n, worker: worker, vectors: newVectors(len(n.names))}
}

func newVectors(n int) []*column.Vector {
	vectors := make([]*column.Vector, n)
	for i := range vectors {
		vectors[i] = new(column.Vector)
	}
	return vectors
}

func resetVectors(vectors []*column.Vector) {
	for _, v := range vectors {
		if v != nil {
			v.Reset()
		}
	}
}

// read decodes the start of an encoded row into some of the vectors.
func (o *output) read(row []byte, into []*column.Vector) {
	o.bytes += len(row)
	o.node.readRow(row, into)
}

// readRow is column.ReadRow for state, in which an invalid row fails the store.
func (s *setting) readRow(row []byte, into []*column.Vector) []byte {
	rest, ok := column.ReadRow(row, into)
	if !ok {
		s.store.Fail(state.ErrDamaged)
	}
	return rest
}

// put adds a row whose first columns are encoded in head, and the others in tail.
func (o *output) put(ctx context.Context, weight int64, head []byte, headColumns int, tail []byte) error {
	unheard := o.node.unheard
	if o.node.tally != nil {
		o.tallied, o.talliedWeight = o.tallied+1, o.talliedWeight+weight
		return nil
	}
	at, row := 0, head
	if unheard != nil && !slices.Contains(unheard[:headColumns], false) {
		at = headColumns
	}
	for o.bytes += len(head) + len(tail); at < len(o.vectors); at++ {
		if at == headColumns {
			row = tail
		}
		v, size := column.ReadKey(row)
		if row = row[size:]; size == 0 {
			return state.ErrDamaged
		} else if unheard == nil || !unheard[at] {
			o.vectors[at].Append(v)
		}
	}
	return o.end(ctx, weight)
}

// end completes a row for which each vector has gained a value.
func (o *output) end(ctx context.Context, weight int64) error {
	if o.weights = append(o.weights, weight); len(o.weights) < column.MaxRows && o.bytes < maxBatchBytes {
		return nil
	}
	return o.flush(ctx)
}

func (o *output) flush(ctx context.Context) error {
	if o.tallied > 0 {
		o.node.meters[o.worker].out.Add(o.tallied)
		o.node.tally(o.tallied, o.talliedWeight)
		o.tallied, o.talliedWeight = 0, 0
	}
	if len(o.weights) == 0 {
		return nil
	} else if err := o.node.store.Err(); err != nil {
		return err
	}
	o.out.Changes = column.Changes{Rows: len(o.weights), Vectors: o.vectors, Weights: unlessOnes(o.weights)}
	if o.node.unheard != nil {
		o.out.Vectors = slices.Clone(o.vectors)
	}
	for at, unheard := range o.node.unheard {
		if unheard {
			o.out.Vectors[at] = column.Constant(column.Value{}, o.out.Rows)
		}
	}
	err := o.node.send(ctx, o.worker, &o.out)
	resetVectors(o.vectors)
	o.weights, o.bytes = o.weights[:0], 0
	return err
}

func unlessOnes(weights []int64) []int64 {
	for _, weight := range weights {
		if weight != 1 {
			return weights
		}
	}
	return nil
}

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

// everyRow lists the rows of a full batch.
var everyRow = func() (rows [column.MaxRows]uint16) {
	for i := range rows {
		rows[i] = uint16(i)
	}
	return rows
}()

// listed spells out a selection that may be nil.
func listed(picked []uint16, b *batch) []uint16 {
	if picked == nil {
		return everyRow[:b.Rows]
	}
	return picked
}
