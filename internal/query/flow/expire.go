package flow

import (
	"cmp"
	"context"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/flow/state"
	"github.com/weirdb/weir/internal/query/plan"
)

// fingerprintBytes of a hash stand for a whole input row.
const fingerprintBytes = 16

// expire queues each row by the time at which it came. A bag for each distinct row lists those times, so
// that a retraction finds its place in the queue, or learns that the row has already left.
type expire struct {
	node   *node
	plan   *plan.Expire
	places []int
	// table holds the queue and the time.
	table           *state.Table
	queue, arrivals *state.Bags

	row, entry []byte
	kept       []*column.Vector
	out        *output
}

func newExpire(n *node, p *plan.Expire) *expire {
	e := &expire{node: n, plan: p, places: places(p.Keep, plan.Columns(p.Input)), table: n.newTable(), out: n.newOutput(0)}
	e.queue, e.arrivals = state.NewBags(e.table), state.NewBags(n.newTable())
	return e
}

func (e *expire) push(ctx context.Context, input int, b *batch) error {
	clock := e.table.Of(boundKey)
	if input == 1 {
		for row := range b.Rows {
			if b.Weight(row) > 0 {
				clock.Put(boundKey, column.AppendKeyAt(nil, b.Vectors[0], row))
			}
		}
		return nil
	}
	stored, _ := clock.Get(boundKey)
	now := string(stored)
	e.kept = b.Pick(e.places).Vectors
	for row := range b.Rows {
		e.row = column.AppendRow(e.row[:0], b.Vectors, row)
		fingerprint := xxh3.Hash128(e.row).Bytes()
		key, weight := state.KeyOf(fingerprint[:]), b.Weight(row)
		for weight != 0 {
			arrival := state.Entry{Bytes: []byte(now), Weight: weight}
			if weight < 0 {
				arrival.Weight = 0
				e.arrivals.Ascend(key, nil, func(oldest state.Entry) bool {
					arrival = state.Entry{Bytes: append(arrival.Bytes[:0], oldest.Bytes...), Weight: max(weight, -oldest.Weight)}
					return false
				})
			}
			if arrival.Weight == 0 {
				break
			}
			e.arrivals.Add(key, arrival)
			e.entry = column.AppendRow(append(append(e.entry[:0], arrival.Bytes...), key.Bytes...), e.kept, row)
			e.queue.Add(waitingKey, state.Entry{Bytes: e.entry, Weight: arrival.Weight})
			e.out.read(e.entry[len(arrival.Bytes)+fingerprintBytes:], e.out.vectors)
			if err := e.out.end(ctx, arrival.Weight); err != nil {
				return err
			}
			weight -= arrival.Weight
		}
	}
	return e.out.flush(ctx)
}

func (e *expire) flush(ctx context.Context) error {
	stored, _ := e.table.Of(boundKey).Get(boundKey)
	now, _ := column.ReadKey(stored)
	if now.IsNull() {
		return nil
	}
	limit := column.AppendKey(nil, column.IntValue(now.Int()-e.plan.After+1))
	if oldest, found := e.table.Of(limitKey).Get(limitKey); found && string(oldest) == string(limit) {
		return nil // The time has not moved.
	}
	e.table.Of(limitKey).Put(limitKey, limit)
	err := takeBelow(e.queue, waitingKey, limit, func(gone state.Entry) error {
		_, size := column.ReadKey(gone.Bytes)
		e.arrivals.Add(state.KeyOf(gone.Bytes[size:size+fingerprintBytes]), state.Entry{Bytes: gone.Bytes[:size], Weight: -gone.Weight})
		e.out.read(gone.Bytes[size+fingerprintBytes:], e.out.vectors)
		return e.out.end(ctx, -gone.Weight)
	})
	return cmp.Or(err, e.out.flush(ctx))
}
