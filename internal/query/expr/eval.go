package expr

import (
	"cmp"
	"context"
	"fmt"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
)

// MaxResultBytes bounds the text that one expression makes from one batch.
const MaxResultBytes = 64 << 20

// ErrResultTooLarge reports that MaxResultBytes was exceeded.
var ErrResultTooLarge = fmt.Errorf("%w: an expression makes more than %s of text from one batch of rows", memory.ErrTooLarge, memory.Size(MaxResultBytes))

// Rows is some of the rows of From: those in Picked, or if that is nil, from
// Start up to End. From may be kept by whoever receives it; Picked may not.
type Rows struct {
	From       column.Columns
	Start, End int
	Picked     []uint16 // ascending, and within [Start, End)
}

// All returns every row of from.
func All(from column.Columns) Rows { return Rows{From: from, End: from.Len()} }

// Len is the number of rows.
func (r Rows) Len() int {
	if r.Picked != nil {
		return len(r.Picked)
	}
	return r.End - r.Start
}

// Row returns the place in From of the ith row.
func (r Rows) Row(i int) int {
	if r.Picked != nil {
		return int(r.Picked[i])
	}
	return r.Start + i
}

// Evaluator computes one expression for one worker.
type Evaluator interface {
	// Eval returns a value for each row. The vector is valid until the next call,
	// except that a stamped dictionary never changes.
	Eval(ctx context.Context, rows Rows) (*column.Vector, error)
}

// Compile returns a new evaluator for e.
func Compile(e *Expr) Evaluator { return compile(e, false) }

// CompileAll returns an evaluator for each expression.
func CompileAll(list []*Expr) []Evaluator {
	evaluators := make([]Evaluator, len(list))
	for i, e := range list {
		evaluators[i] = Compile(e)
	}
	return evaluators
}

// EvalAll appends the result of each evaluator to dst.
func EvalAll(ctx context.Context, dst []*column.Vector, evaluators []Evaluator, rows Rows) ([]*column.Vector, error) {
	for _, evaluator := range evaluators {
		v, err := evaluator.Eval(ctx, rows)
		if err != nil {
			return nil, err
		}
		dst = append(dst, v)
	}
	return dst, nil
}

func compile(e *Expr, perEntry bool) Evaluator {
	switch {
	case len(e.columns) == 0:
		return &literalEvaluator{dict: column.Of(e.value)}
	case e.fn == nil:
		return &columnEvaluator{name: e.columns[0]}
	case e.fn == CheckFunc:
		return checkEvaluator{compile(e.args[0], perEntry)}
	case len(e.columns) == 1 && !perEntry && !e.checks:
		return &dictionaryEvaluator{input: columnEvaluator{name: e.columns[0]}, body: compile(e, true)}
	}
	args := e.args
	if e.kernel.Unary != nil {
		args = args[:1]
	}
	call := &callEvaluator{kernel: e.kernel, flat: make([]column.Scratch, len(args)), values: make([]column.Value, len(args))}
	for _, arg := range args {
		call.args = append(call.args, compile(arg, perEntry))
	}
	return call
}

type literalEvaluator struct {
	dict *column.Vector
	out  column.Vector
}

func (l *literalEvaluator) Eval(_ context.Context, rows Rows) (*column.Vector, error) {
	l.out = column.Repeat(l.dict, rows.Len())
	return &l.out, nil
}

type columnEvaluator struct {
	name    string
	buffer  column.Vector
	scratch column.Scratch
}

func (c *columnEvaluator) Eval(ctx context.Context, rows Rows) (*column.Vector, error) {
	v, err := column.Borrow(ctx, rows.From, c.name, &c.buffer)
	switch {
	case err != nil:
		return nil, err
	case rows.Picked != nil:
		return column.Gather(&c.scratch, v, rows.Picked), nil
	}
	return c.scratch.Slice(v, rows.Start, rows.End), nil
}

type callEvaluator struct {
	kernel  Kernel
	args    []Evaluator
	vectors []*column.Vector
	flat    []column.Scratch
	values  []column.Value
	scratch Scratch
	out     column.Vector
}

func (c *callEvaluator) Eval(ctx context.Context, rows Rows) (*column.Vector, error) {
	var err error
	if err = ctx.Err(); err != nil {
		return nil, err
	}
	if c.vectors, err = EvalAll(ctx, c.vectors[:0], c.args, rows); err != nil {
		return nil, err
	}
	c.out.Reset()
	if c.kernel.Vector != nil {
		for i, v := range c.vectors {
			if !v.IsConstant() {
				c.vectors[i] = c.flat[i].Flatten(v)
			}
		}
		if result := c.kernel.Vector(c.vectors, &c.out); result != nil {
			return result, nil
		}
	}
	for row := range rows.Len() {
		if row > 0 && column.Repeats(c.vectors, row) && c.out.RepeatLast() {
			continue
		} else if c.kernel.Unary != nil {
			c.out.Append(c.kernel.Unary(c.vectors[0].At(row), &c.scratch))
		} else {
			for i, v := range c.vectors {
				c.values[i] = v.At(row)
			}
			c.out.Append(c.kernel.Row(c.values, &c.scratch))
		}
		if len(c.out.Data) > MaxResultBytes {
			return nil, ErrResultTooLarge
		} else if c.kernel.Slow && ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return &c.out, c.scratch.Err
}

// dictionaryEvaluator computes an expression of a single column. When that column
// is coded it computes each dictionary entry once and keeps the codes.
type dictionaryEvaluator struct {
	input columnEvaluator
	body  Evaluator
	given givenColumn

	stamp    uint64
	rowsSeen int            // with this stamp
	results  *column.Vector // for each entry, once worth computing
	out      column.Vector
}

func (d *dictionaryEvaluator) Eval(ctx context.Context, rows Rows) (*column.Vector, error) {
	v, err := d.input.Eval(ctx, rows)
	if err != nil {
		return nil, err
	}
	if v.Dict == nil {
		return d.evalOver(ctx, v, 0, v.Len())
	}
	if v.Dict.Stamp != d.stamp || d.stamp == 0 {
		d.stamp, d.rowsSeen, d.results = v.Dict.Stamp, 0, nil
	}
	if d.results == nil {
		// A few rows do not repay a large dictionary. Waiting until the rows seen
		// rival it in number keeps the cost near that of the better choice.
		if d.rowsSeen += v.Len(); 2*d.rowsSeen < v.Dict.Len() {
			return d.evalOver(ctx, v, 0, v.Len())
		}
		if d.results, err = d.evalEntries(ctx, v.Dict); err != nil {
			return nil, err
		}
	}
	d.out = column.Vector{Codes: v.Codes, Dict: d.results}
	return &d.out, nil
}

func (d *dictionaryEvaluator) evalEntries(ctx context.Context, dict *column.Vector) (*column.Vector, error) {
	var results *column.Vector
	for start := 0; start < dict.Len(); start += column.MaxRows {
		part, err := d.evalOver(ctx, dict, start, min(start+column.MaxRows, dict.Len()))
		if err != nil {
			return nil, err
		}
		if results == nil {
			// Conversions mostly hand back their argument, and then there is nothing to copy.
			if part.Dict == nil && &part.Words[0] == &dict.Words[start] {
				continue
			}
			unchanged := dict.Slice(0, start)
			results = &column.Vector{Stamp: column.NewStamp(), Words: make([]uint64, 0, dict.Len())}
			results.AppendAll(&unchanged)
		}
		if results.AppendAll(part); len(results.Data) > MaxResultBytes {
			return nil, ErrResultTooLarge
		}
	}
	return cmp.Or(results, dict), nil
}

func (d *dictionaryEvaluator) evalOver(ctx context.Context, v *column.Vector, start, end int) (*column.Vector, error) {
	d.given.values = v
	return d.body.Eval(ctx, Rows{From: &d.given, Start: start, End: end})
}

// givenColumn answers every name with one vector.
type givenColumn struct{ values *column.Vector }

func (g *givenColumn) Len() int                                     { return g.values.Len() }
func (g *givenColumn) FieldNames(context.Context) ([]string, error) { return nil, nil }
func (g *givenColumn) Column(context.Context, string) (*column.Vector, error) {
	return g.values, nil
}

// Test returns a test of a condition that reads at most one column. It is for one worker.
// A value that fails a check passes, so that it is not skipped before a filter can report it.
func Test(condition *Expr) func(column.Value) bool {
	var evaluator Evaluator
	given := givenColumn{new(column.Vector)}
	return func(value column.Value) bool {
		if evaluator == nil {
			evaluator = compile(condition, true)
		}
		given.values.Reset()
		given.values.Append(value)
		v, err := evaluator.Eval(context.Background(), All(&given))
		return err != nil && condition.checks || err == nil && v.At(0).IsTrue()
	}
}

// Matcher is Test for strings, and remembers its answers.
func Matcher(condition *Expr) func(string) bool {
	test, answers := Test(condition), map[string]bool{}
	return func(text string) bool {
		answer, known := answers[text]
		if !known {
			answer = test(column.StringValue(text))
			answers[text] = answer
		}
		return answer
	}
}
