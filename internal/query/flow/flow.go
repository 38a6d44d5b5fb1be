// Package flow runs the relational part of a plan as operators over rows with signed weights. The same
// operators answer a query once, build a view and then maintain it. Scans of event tables, and what
// summaries can answer, stay with package exec.
//
// Invariants:
//   - No prefix of an operator's output takes out a row that it has not put in.
//   - After a flush, the sum of an operator's output is its node applied to the sum of its inputs.
//     It does not depend on how they were batched, nor on the number of workers.
//   - A query that runs once retracts nothing, and fails at the first column.Failure that reaches an
//     operator. In a view that value becomes null, and is counted.
//   - A batch is only lent to the operator that is given it.
//   - Between steps, all that an operator knows is in its state.Store.
package flow

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/flow/state"
	"github.com/weirdb/weir/internal/query/plan"
)

// MaxWorkers bounds the parallelism of a graph.
const MaxWorkers = state.Groups

// operator computes one node. Its calls never overlap.
type operator interface {
	// push takes changes to the input with this number.
	push(ctx context.Context, input int, b *batch) error
	// flush sends on whatever was held back.
	flush(ctx context.Context) error
}

// setting is what the operators of one graph or query share.
type setting struct {
	store *state.Store
	// account is set if the query runs once. An operator's last input then ends before its first begins.
	account *memory.Account
	workers atomic.Int32

	failures    atomic.Int64
	lastFailure atomic.Pointer[error]
}

func (s *setting) once() bool { return s.account != nil }

// tolerate returns the failure of a row if the query runs once, and otherwise counts it.
func (s *setting) tolerate(failure error, weight int64) error {
	if s.once() {
		return failure
	}
	if weight > 0 {
		s.failures.Add(weight)
		s.lastFailure.Store(&failure)
	}
	return nil
}

// node is an operator's place among the others.
type node struct {
	*setting
	plan  plan.Node
	names []string
	op    operator
	// next takes the output, from one worker at a time.
	next    func(ctx context.Context, b *batch) error
	sending sync.Mutex
	// unheard marks the columns of the output that nothing reads for now. If nothing reads the rows at all, tally is set and counts them.
	unheard []bool
	tally   func(rows, weight int64)
	tables  []*state.Table
	meters  [MaxWorkers]meter
	// charged is what the account holds for the operator's own buffers.
	charged int64
}

// meter counts the work of one worker.
type meter struct {
	in, out, pending, busy atomic.Int64
	// elsewhere is the time that it has spent on other operators or waiting.
	elsewhere time.Duration
}

// build makes the operator. consumer is a node that it feeds, or nil.
func (n *node) build(consumer plan.Node) (err error) {
	n.names = plan.Columns(n.plan)
	switch p := n.plan.(type) {
	case *plan.Filter:
		n.op = newFilter(n, p)
	case *plan.Project:
		n.op = newProject(n, p)
	case *plan.Union, *plan.Shared:
		n.op = relay{node: n}
	case *plan.Expand:
		n.op = newExpand(n, p, consumer)
	case *plan.Aggregate:
		n.op, err = newAggregate(n, p)
	case *plan.Join:
		n.op = newJoin(n, p)
	case *plan.Threshold:
		n.op = newThreshold(n, p)
	case *plan.Expire:
		n.op = newExpire(n, p)
	case *plan.Sort:
		n.op = newSort(n, p)
	case *plan.Over:
		n.op = newOver(n, p)
	default:
		err = fmt.Errorf("cannot maintain %s", p)
	}
	return err
}

func (n *node) newTable() *state.Table {
	n.tables = append(n.tables, n.store.NewTable())
	return n.tables[len(n.tables)-1]
}

// sharesRows reports whether the operator divides its input among workers.
func (n *node) sharesRows() bool {
	op, ok := n.op.(interface{ sharesRows() bool })
	return ok && op.sharesRows()
}

// neverRetracts reports whether all the changes that a node puts out are insertions. What it feeds then need
// not keep the rows with which it would repair a result.
func neverRetracts(p plan.Node) bool {
	switch p := p.(type) {
	case *plan.Read:
		return p.AppendOnly
	case *plan.Values, *plan.Filter, *plan.Project, *plan.Expand, *plan.Union, *plan.Shared:
	case *plan.Join:
		if p.Kind != plan.InnerJoin && p.Kind != plan.SemiJoin {
			return false
		}
	case *plan.Aggregate:
		if len(p.Calls) > 0 {
			return false
		}
	default:
		return false
	}
	return !slices.ContainsFunc(p.Inputs(), func(input plan.Node) bool { return !neverRetracts(input) })
}

// repairs reports whether the operator must be ready for retractions.
func (n *node) repairs() bool { return !n.once() && !neverRetracts(n.plan.Inputs()[0]) }

// timed runs some of a worker's own work.
func (n *node) timed(worker int, work func() error) error {
	m := &n.meters[worker]
	start, before := time.Now(), m.elsewhere
	err := work()
	m.busy.Add(int64(time.Since(start) - (m.elsewhere - before)))
	return err
}

func (n *node) push(ctx context.Context, input int, b *batch) error {
	if !n.sharesRows() {
		n.meters[0].in.Add(int64(b.Rows))
	}
	if err := n.timed(0, func() error { return n.op.push(ctx, input, b) }); err != nil {
		return err
	}
	return n.store.Err()
}

func (n *node) flush(ctx context.Context) error {
	if err := n.timed(0, func() error { return n.op.flush(ctx) }); err != nil {
		return err
	}
	return n.store.Err()
}

// send passes a worker's output on.
func (n *node) send(ctx context.Context, worker int, b *batch) error {
	if b.Rows == 0 {
		return nil
	} else if err := ctx.Err(); err != nil {
		return err
	}
	m, start := &n.meters[worker], time.Now()
	m.out.Add(int64(b.Rows))
	n.sending.Lock()
	defer n.sending.Unlock()
	b.names = n.names
	err := n.next(ctx, b)
	m.elsewhere += time.Since(start)
	return err
}

// parallel runs the first workers, worker 0 on the caller's goroutine and the others only if they have work.
func (n *node) parallel(workers int, idle func(worker int) bool, work func(worker int) error) error {
	if workers == 1 {
		return work(0)
	}
	var running sync.WaitGroup
	errs := make([]error, workers)
	for worker := 1; worker < workers; worker++ {
		if !idle(worker) {
			running.Go(func() {
				defer exec.CatchPanic(&errs[worker])
				errs[worker] = n.timed(worker, func() error { return work(worker) })
			})
		}
	}
	func() {
		defer exec.CatchPanic(&errs[0])
		if !idle(0) {
			errs[0] = work(0)
		}
	}()
	start := time.Now()
	running.Wait()
	n.meters[0].elsewhere += time.Since(start)
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// maxPendingBytes bounds what a worker of a view holds back before it flushes unasked.
const maxPendingBytes = 4 << 20

// hold notes the size of what a worker holds back, and reports whether it should flush now.
func (n *node) hold(worker, rows int, bytes int64) (full bool, err error) {
	n.meters[worker].pending.Store(int64(rows))
	if !n.once() {
		return bytes > maxPendingBytes, nil
	}
	if err = n.account.Grow(bytes - n.charged); err == nil {
		n.charged = bytes
	}
	return false, err
}
