package flow

import (
	"context"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/flow/state"
)

// router shares the rows of a batch among workers, by the key group of each row's key.
type router struct {
	node   *node
	exprs  *computed
	values []*column.Vector
	keys   keys
	shares [MaxWorkers][]uint16
}

func (n *node) newRouter(exprs []*expr.Expr) *router {
	return &router{node: n, exprs: n.compute(exprs...)}
}

// route calls work for each worker that has rows, which are nil if it has all.
func (r *router) route(ctx context.Context, b *batch, work func(worker int, picked []uint16) error) (err error) {
	if r.values, err = r.exprs.eval(ctx, b, nil); err != nil {
		return err
	}
	r.keys.encode(r.values, b.Rows)
	workers := int(r.node.workers.Load())
	if workers == 1 {
		r.node.meters[0].in.Add(int64(b.Rows))
		return work(0, nil)
	}
	for worker := range workers {
		r.shares[worker] = r.shares[worker][:0]
	}
	for row, hash := range r.keys.hashes {
		share := &r.shares[state.Key{Hash: hash}.Group()%workers]
		*share = append(*share, uint16(row))
	}
	return r.node.parallel(workers, func(worker int) bool { return len(r.shares[worker]) == 0 }, func(worker int) error {
		r.node.meters[worker].in.Add(int64(len(r.shares[worker])))
		return work(worker, r.shares[worker])
	})
}

// crew is the workers of an operator, made as they are needed.
type crew[Worker any] struct {
	workers [MaxWorkers]*Worker
	hire    func(worker int) *Worker
}

func (c *crew[Worker]) get(worker int) *Worker {
	if c.workers[worker] == nil {
		c.workers[worker] = c.hire(worker)
	}
	return c.workers[worker]
}

// flush runs work for each worker that holds something back.
func (c *crew[Worker]) flush(n *node, work func(*Worker) error) error {
	idle := func(worker int) bool { return n.meters[worker].pending.Load() == 0 }
	return n.parallel(int(n.workers.Load()), idle, func(worker int) error {
		if idle(worker) {
			return nil
		}
		return work(c.workers[worker])
	})
}

func (*crew[Worker]) sharesRows() bool { return true }
