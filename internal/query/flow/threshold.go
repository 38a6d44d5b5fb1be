package flow

import (
	"bytes"
	"cmp"
	"context"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/flow/state"
	"github.com/weirdb/weir/internal/query/plan"
)

// The keys of a threshold's table.
var (
	// waitingKey is the bag of the input's rows, each after its value.
	waitingKey = state.KeyOf([]byte{'r'})
	// limitKey is the bag of the bound that the second input now gives.
	limitKey = state.KeyOf([]byte{'l'})
	// boundKey is the bound that the output reflects, empty for none.
	boundKey = state.KeyOf([]byte{'b'})
)

// threshold keeps its input in order of value, and when the bound moves sends the rows in between.
type threshold struct {
	node         *node
	plan         *plan.Threshold
	value, limit *computed
	table        *state.Table
	bags         *state.Bags

	moved  bool
	bound  []byte
	entry  []byte
	passed []uint16
	picker picker
	out    *output
}

func newThreshold(n *node, p *plan.Threshold) *threshold {
	t := &threshold{node: n, plan: p, value: n.compute(p.Value), limit: n.compute(p.Bound), table: n.newTable(), out: n.newOutput(0)}
	t.bags = state.NewBags(t.table)
	return t
}

func (t *threshold) passes(value, bound []byte) bool {
	order := bytes.Compare(value, bound)
	return len(bound) > 0 && (order == 0 && t.plan.OrEqual || order != 0 && order > 0 == t.plan.Above)
}

func (t *threshold) readBound() {
	stored, _ := t.table.Of(boundKey).Get(boundKey)
	t.bound = append(t.bound[:0], stored...)
}

func (t *threshold) push(ctx context.Context, input int, b *batch) error {
	if input == 1 {
		return t.takeLimit(ctx, b)
	} else if t.node.once() {
		if err := t.flush(ctx); err != nil {
			return err
		}
	}
	values, err := t.value.eval(ctx, b, nil)
	if err != nil {
		return err
	}
	t.readBound()
	t.passed = t.passed[:0]
	for row := range b.Rows {
		value := values[0].At(row)
		if value.IsNull() {
			continue
		}
		if t.entry = column.AppendKey(t.entry[:0], value); t.passes(t.entry, t.bound) {
			t.passed = append(t.passed, uint16(row))
		}
		if !t.node.once() && (!t.plan.Rising || bytes.Compare(t.entry, t.bound) >= 0) {
			t.entry = column.AppendRow(t.entry, b.Vectors, row)
			t.bags.Add(waitingKey, state.Entry{Bytes: t.entry, Weight: b.Weight(row)})
		}
	}
	return t.node.send(ctx, 0, t.picker.pick(b, t.passed))
}

func (t *threshold) takeLimit(ctx context.Context, b *batch) error {
	bounds, err := t.limit.eval(ctx, b, nil)
	for row := 0; row < b.Rows && err == nil; row++ {
		if bound := bounds[0].At(row); !bound.IsNull() {
			t.entry = column.AppendKey(t.entry[:0], bound)
			t.bags.Add(limitKey, state.Entry{Bytes: t.entry, Weight: b.Weight(row)})
		}
	}
	t.moved = true
	return err
}

func (t *threshold) flush(ctx context.Context) (err error) {
	if !t.moved {
		return nil
	}
	t.moved = false
	t.readBound()
	var next []byte
	t.bags.Ascend(limitKey, nil, func(e state.Entry) bool {
		next = bytes.Clone(e.Bytes)
		return false
	})
	order := bytes.Compare(next, t.bound)
	if order == 0 || order < 0 && t.plan.Rising {
		return nil
	}
	t.table.Of(boundKey).Put(boundKey, next)
	from, to := t.bound, next
	if order < 0 {
		from, to = to, from
	}
	if len(from) == 0 && t.plan.Above && !t.plan.Rising {
		from, to = to, nil
	} else if len(from) == 0 && t.plan.Above {
		to = nil
	}
	t.bags.Ascend(waitingKey, from, func(e state.Entry) bool {
		_, size := column.ReadKey(e.Bytes)
		value := e.Bytes[:size]
		if now := t.passes(value, next); now != t.passes(value, t.bound) {
			if t.out.read(e.Bytes[size:], t.out.vectors); !now {
				e.Weight = -e.Weight
			}
			err = t.out.end(ctx, e.Weight)
		}
		return err == nil && (to == nil || bytes.Compare(value, to) <= 0)
	})
	if err == nil && t.plan.Rising {
		err = takeBelow(t.bags, waitingKey, next, func(state.Entry) error { return nil })
	}
	return cmp.Or(err, t.out.flush(ctx))
}

// takeBelow removes the entries of a bag that sort before a limit, and visits each.
func takeBelow(bags *state.Bags, key state.Key, limit []byte, visit func(state.Entry) error) error {
	for {
		var taken []state.Entry
		size := 0
		bags.Ascend(key, nil, func(e state.Entry) bool {
			if bytes.Compare(e.Bytes, limit) >= 0 {
				return false
			}
			taken, size = append(taken, state.Entry{Bytes: bytes.Clone(e.Bytes), Weight: e.Weight}), size+len(e.Bytes)+32
			return size < maxBatchBytes
		})
		for _, e := range taken {
			bags.Add(key, state.Entry{Bytes: e.Bytes, Weight: -e.Weight})
			if err := visit(e); err != nil {
				return err
			}
		}
		if size < maxBatchBytes {
			return nil
		}
	}
}
