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

// MaxColumnBytes keeps the text of a result column well within what a vector can address.
const MaxColumnBytes = 2 << 30

// ErrColumnTooLarge reports that MaxColumnBytes was exceeded.
var ErrColumnTooLarge = fmt.Errorf("%w: a column of the result holds more than %s of text", memory.ErrTooLarge, memory.Size(MaxColumnBytes))

// Result is all the rows of a plan, as flat vectors: the projected columns in
// order, then any fields that were passed on and that some row has.
type Result struct {
	Table
	// Starts holds the first row of each run of rows with equal keys, and Keys a vector for each key with a row for each run.
	Starts []int
	Keys   []column.Vector
}

// End returns the row after the last of a run.
func (r *Result) End(run int) int {
	if run+1 < len(r.Starts) {
		return r.Starts[run+1]
	}
	return r.Rows
}

// Runs says how to divide a plan's rows.
type Runs struct {
	// Keys are evaluated on the input of the projection.
	Keys []*expr.Expr
	// Keep, if set, is called now and then with the number of runs that are complete, and returns
	// those that may still be wanted. The others are dropped, so a page of many runs needs little memory.
	Keep func(partial *Result, complete int) []int
}

// pruneRows is the size of result below which dropping runs is not worth a copy.
const pruneRows = 16 * column.MaxRows

// Collect runs a plan, and splits its rows into runs.
func (r *Run) Collect(ctx context.Context, n *plan.Project, runs Runs) (*Result, error) {
	var mutex sync.Mutex
	c := r.newCollector(n)
	c.Keys = make([]column.Vector, len(runs.Keys))
	pruneAt := pruneRows
	err := r.push(ctx, n.Input, sink{open: func() consumer {
		columns, keys := expr.CompileAll(plan.Exprs(n.Columns)), expr.CompileAll(runs.Keys)
		return func(ctx context.Context, rows expr.Rows) error {
			mutex.Lock()
			defer mutex.Unlock()
			vectors, err := expr.EvalAll(ctx, nil, keys, rows)
			if err == nil {
				err = c.split(vectors, rows.Len())
			}
			if err == nil {
				err = c.project(ctx, n, columns, rows)
			}
			if err == nil && runs.Keep != nil && c.Rows >= pruneAt {
				err = c.prune(runs.Keep)
				pruneAt = max(pruneRows, 2*c.Rows)
			}
			return err
		}
	}})
	if err != nil {
		return nil, err
	}
	return &c.Result, c.padAll()
}

// projected is a Project below the top of a plan. Its batches may be kept, so each is a copy.
func (r *Run) projected(n *plan.Project, to sink) sink {
	return sink{open: func() consumer {
		columns, next := expr.CompileAll(plan.Exprs(n.Columns)), to.open()
		return func(ctx context.Context, rows expr.Rows) error {
			c := r.newCollector(n)
			defer c.meter.release()
			if err := c.project(ctx, n, columns, rows); err != nil {
				return err
			}
			return next(ctx, expr.All(&c.Table))
		}
	}}
}

type collector struct {
	Result
	place map[string]int
	meter meter
	// room is how many rows to make room for at once, when more are known to be coming.
	room   int
	firsts []uint16
}

func (r *Run) newCollector(n *plan.Project) *collector {
	c := &collector{meter: meter{account: r.Account}, place: map[string]int{}}
	for _, named := range n.Columns {
		c.vector(named.Name)
	}
	return c
}

func (c *collector) vector(name string) *column.Vector {
	at, found := c.place[name]
	if !found {
		at = len(c.Names)
		c.place[name] = at
		c.add(name, new(column.Vector))
	}
	return c.Vectors[at]
}

func (c *collector) charge(bytes int64) error { return c.meter.set(c.meter.charged + bytes) }

func (c *collector) padAll() error {
	for _, v := range c.Vectors {
		if err := c.extend(v, nil); err != nil {
			return err
		}
	}
	return nil
}

// prune keeps only the runs chosen and the last, which may go on.
func (c *collector) prune(keep func(*Result, int) []int) error {
	if err := c.padAll(); err != nil {
		return err
	}
	old, last := c.Result, len(c.Starts)-1
	kept := append(keep(&old, last), last)
	if len(kept) == len(old.Starts) {
		return nil
	}
	c.Result = Result{Table: Table{Names: old.Names}, Keys: make([]column.Vector, len(old.Keys))}
	for range old.Vectors {
		c.Vectors = append(c.Vectors, new(column.Vector))
	}
	var size int64
	for _, run := range kept {
		for k := range c.Keys {
			c.Keys[k].Append(old.Keys[k].At(run))
		}
		for i, v := range c.Vectors {
			rows := old.Vectors[i].Slice(old.Starts[run], old.End(run))
			v.AppendAll(&rows)
		}
		c.Starts, c.Rows = append(c.Starts, c.Rows), c.Rows+old.End(run)-old.Starts[run]
	}
	for _, v := range c.Vectors {
		size += v.Bytes()
	}
	for k := range c.Keys {
		size += c.Keys[k].Bytes()
	}
	return c.meter.set(size)
}

// split notes where runs start among the next rows.
func (c *collector) split(keys []*column.Vector, rows int) error {
	const runBytes = 16
	c.firsts = slices.Grow(c.firsts[:0], rows)
	for row := 0; row < rows; row = runEnd(keys, row, rows) {
		same := row > 0 || len(c.Starts) > 0
		for k := 0; same && k < len(keys); k++ {
			if row > 0 {
				same = keys[k].At(row) == keys[k].At(row-1)
			} else {
				same = keys[k].At(0) == c.Keys[k].At(len(c.Starts)-1)
			}
		}
		if !same {
			c.firsts = append(c.firsts, uint16(row))
		}
	}
	if len(c.firsts) == 0 {
		return nil
	}
	size := runBytes * len(c.firsts) * (1 + len(keys))
	for k, v := range keys {
		values := column.Gather(new(column.Scratch), v, c.firsts)
		text := values.TextBytes()
		if len(c.Keys[k].Data)+text > MaxColumnBytes {
			return ErrColumnTooLarge
		} else if err := c.charge(int64(text)); err != nil {
			return err
		}
		c.Keys[k].AppendAll(values)
	}
	c.Starts = slices.Grow(c.Starts, len(c.firsts))
	for _, row := range c.firsts {
		c.Starts = append(c.Starts, c.Rows+int(row))
	}
	return c.charge(int64(size))
}

// runEnd returns the first row after start whose keys may differ, going by codes alone.
func runEnd(keys []*column.Vector, start, rows int) int {
	if len(keys) == 0 {
		return rows
	}
	// The keys of an aggregate share one array of codes.
	for _, v := range keys {
		if v.Dict == nil || &v.Codes[0] != &keys[0].Codes[0] {
			return start + 1
		}
	}
	end, codes := start+1, keys[0].Codes
	for end < rows && codes[end] == codes[start] {
		end++
	}
	return end
}

// project appends the output columns of n for some rows.
func (c *collector) project(ctx context.Context, n *plan.Project, columns []expr.Evaluator, rows expr.Rows) error {
	if from, ok := rows.From.(*Table); ok && rows.Len() == from.Rows {
		c.room = min(from.Rows+from.following, 4*column.MaxRows)
	}
	emit := func(name string, evaluator expr.Evaluator, optional bool) error {
		v, err := evaluator.Eval(ctx, rows)
		if err != nil || optional && allNull(v) {
			return err
		}
		return c.extend(c.vector(name), v)
	}
	var fields []string
	var err error
	for i := 0; i < len(columns) && err == nil; i++ {
		err = emit(n.Columns[i].Name, columns[i], false)
	}
	if n.AllFields && err == nil {
		fields, err = rows.From.FieldNames(ctx)
	}
	for i := 0; i < len(fields) && err == nil; i++ {
		err = emit(n.FieldPrefix+fields[i], expr.Compile(expr.Column(fields[i])), true)
	}
	c.Rows, c.room = c.Rows+rows.Len(), 0
	return err
}

// extend pads v to the rows collected so far, and then appends values, if any.
func (c *collector) extend(v, values *column.Vector) error {
	before := v.Bytes()
	for v.Len() < c.Rows {
		v.Append(column.Value{})
	}
	if values != nil {
		// Codes may stand for far more text than they take, so ask before copying it.
		text := int64(values.TextBytes())
		if int64(len(v.Data))+text > MaxColumnBytes {
			return ErrColumnTooLarge
		}
		// Growing copies the column, and for a moment both copies exist.
		copying := int64(0)
		if v.Len()+max(c.room, values.Len()) > cap(v.Words) || len(v.Data)+int(text) > cap(v.Data) {
			copying = before
		}
		if err := c.charge(text + copying); err != nil {
			return err
		}
		before += text + copying
		v.Words = slices.Grow(v.Words, c.room)
		v.AppendAll(values)
	}
	return c.charge(v.Bytes() - before)
}

func allNull(v *column.Vector) bool {
	for i := range v.Len() {
		if !v.At(i).IsNull() {
			return false
		}
	}
	return true
}
