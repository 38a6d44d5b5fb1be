package flow

import (
	"context"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/flow/state"
)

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
