package exec

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

// maxColumnBytes keeps the text of a result column well within what a vector can address.
const maxColumnBytes = 2 << 30

var errColumnTooLarge = fmt.Errorf("%w: a column of the result holds more than %s of text", memory.ErrTooLarge, memory.Size(maxColumnBytes))

// Table is computed rows, held as named columns.
type Table struct {
	Rows    int
	Names   []string
	Vectors []*column.Vector
}

func (t *Table) add(name string, v *column.Vector) {
	t.Names, t.Vectors = append(t.Names, name), append(t.Vectors, v)
}

// Len implements column.Columns.
func (t *Table) Len() int { return t.Rows }

// Column implements column.Columns.
func (t *Table) Column(_ context.Context, name string) (*column.Vector, error) {
	if i := slices.Index(t.Names, name); i >= 0 {
		return t.Vectors[i], nil
	}
	return column.Constant(column.Value{}, t.Rows), nil
}

// FieldNames implements column.Columns.
func (t *Table) FieldNames(context.Context) ([]string, error) {
	return slices.Sorted(slices.Values(t.Names)), nil
}

// Collect runs a plan and returns its rows as flat vectors: the projected columns
// in order, then any fields that were passed on and that some row has.
func (r *Run) Collect(ctx context.Context, n *plan.Project) (*Table, error) {
	c := collector{meter: meter{account: r.Account}, place: map[string]int{}}
	for _, named := range n.Columns {
		c.vector(named.Name)
	}
	err := r.push(ctx, n.Input, sink{open: func() consumer {
		evaluators := expr.CompileAll(plan.Exprs(n.Columns))
		return func(ctx context.Context, rows expr.Rows) error {
			c.mutex.Lock()
			defer c.mutex.Unlock()
			if err := project(ctx, n, evaluators, rows, c.append); err != nil {
				return err
			}
			c.table.Rows += rows.Len()
			return nil
		}
	}})
	for _, v := range c.table.Vectors {
		if err == nil {
			err = c.grow(v, nil)
		}
	}
	return &c.table, err
}

type collector struct {
	mutex sync.Mutex
	table Table
	place map[string]int
	meter meter
}

func (c *collector) vector(name string) *column.Vector {
	at, found := c.place[name]
	if !found {
		at = len(c.table.Names)
		c.place[name] = at
		c.table.add(name, new(column.Vector))
	}
	return c.table.Vectors[at]
}

func (c *collector) append(name string, values *column.Vector) error {
	return c.grow(c.vector(name), values)
}

// grow pads v to the rows collected so far, and then appends values, if any.
func (c *collector) grow(v, values *column.Vector) error {
	before := v.Bytes()
	for v.Len() < c.table.Rows {
		v.Append(column.Value{})
	}
	if values != nil {
		// Codes may stand for far more text than they take, so ask before copying it.
		text := int64(values.TextBytes())
		if int64(len(v.Data))+text > maxColumnBytes {
			return errColumnTooLarge
		}
		if err := c.meter.set(c.meter.charged + text); err != nil {
			return err
		}
		before += text
		v.AppendAll(values)
	}
	return c.meter.set(c.meter.charged + v.Bytes() - before)
}

// project hands each output column of n to put, which must copy what it keeps.
func project(ctx context.Context, n *plan.Project, evaluators []expr.Evaluator, rows expr.Rows, put func(string, *column.Vector) error) error {
	emit := func(name string, evaluator expr.Evaluator, optional bool) error {
		v, err := evaluator.Eval(ctx, rows)
		if err != nil || optional && allNull(v) {
			return err
		}
		return put(name, v)
	}
	for i, evaluator := range evaluators {
		if err := emit(n.Columns[i].Name, evaluator, false); err != nil {
			return err
		}
	}
	if !n.AllFields {
		return nil
	}
	fields, err := rows.From.FieldNames(ctx)
	for i := 0; i < len(fields) && err == nil; i++ {
		err = emit(n.FieldPrefix+fields[i], expr.Compile(expr.Column(fields[i])), true)
	}
	return err
}

func allNull(v *column.Vector) bool {
	for i := range v.Len() {
		if !v.At(i).IsNull() {
			return false
		}
	}
	return true
}

// projected is a Project below the top of a plan. Its batches may be kept, so each is a copy.
func (r *Run) projected(n *plan.Project, to sink) sink {
	return sink{open: func() consumer {
		evaluators, next := expr.CompileAll(plan.Exprs(n.Columns)), to.open()
		return func(ctx context.Context, rows expr.Rows) error {
			c := collector{meter: meter{account: r.Account}, place: map[string]int{}}
			defer c.meter.release()
			if err := project(ctx, n, evaluators, rows, c.append); err != nil {
				return err
			}
			c.table.Rows = rows.Len()
			return next(ctx, expr.All(&c.table))
		}
	}}
}
