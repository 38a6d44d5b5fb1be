package flow

import (
	"context"
	"errors"
	"math/bits"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/flow/state"
)

// errTooManyCopies reports a weight beyond 64 bits, which joins of repeated rows can reach.
var errTooManyCopies = errors.New("a join makes more than 9 quintillion copies of one row")

// pairer gathers the pairs with equal keys that a batch makes, so that the condition is tested on many at once.
type pairer struct {
	condition *condition
	side      int
	input     *batch
	// matches counts, for each row of the input, the partners that pass; -1 marks a null key.
	matches []int64

	// For each pair: the row of the input, and the partner's weight, values and, if it is tracked, bytes.
	rows     []uint16
	weights  []int64
	decoded  [2][]*column.Vector
	partners keys
	bytes    int

	own, passed picker
	both, out   batch
	products    []int64
}

func (w *joiner) begin(side int, b *batch) {
	w.side, w.input, w.matches = side, b, column.Resize(w.matches, b.Rows)
	clear(w.matches)
	w.both.names = append(append(w.both.names[:0], w.sides[side].names...), w.sides[1-side].names...)
}

func (w *joiner) addPair(ctx context.Context, row int, partner state.Entry) error {
	w.node.readRow(partner.Bytes, w.decoded[1-w.side])
	w.rows, w.weights, w.bytes = append(w.rows, uint16(row)), append(w.weights, partner.Weight), w.bytes+len(partner.Bytes)
	if p := &w.partners; w.counted && w.sides[1-w.side].tracked {
		p.data = append(p.data, partner.Bytes...)
		p.ends, p.hashes = append(p.ends, len(p.data)), append(p.hashes, 0)
	}
	if len(w.rows) < column.MaxRows && w.bytes < maxBatchBytes {
		return nil
	}
	return w.sendPairs(ctx)
}

func (w *joiner) sendPairs(ctx context.Context) error {
	if err := w.node.store.Err(); err != nil || len(w.rows) == 0 {
		return err
	}
	w.products = w.products[:0]
	for i, row := range w.rows {
		weight := w.input.Weight(int(row))
		if high, low := bits.Mul64(uint64(max(weight, -weight)), uint64(w.weights[i])); high != 0 || int64(low) < 0 {
			return errTooManyCopies
		}
		w.products = append(w.products, weight*w.weights[i])
	}
	own := w.own.pick(&batch{Changes: column.Changes{Vectors: w.stored}}, w.rows)
	vectors := append(append(w.both.Vectors[:0], own.Vectors...), w.decoded[1-w.side]...)
	w.both.Changes = column.Changes{Rows: len(w.rows), Vectors: vectors, Weights: unlessOnes(w.products)}

	passed, err := w.condition.apply(ctx, &w.both, nil)
	if err == nil && w.counted {
		err = w.countPairs(ctx, listed(passed, &w.both))
	}
	if err == nil && w.pairs {
		err = w.sendPassed(ctx, passed)
	}
	resetVectors(w.decoded[1-w.side])
	w.partners.reset()
	w.rows, w.weights, w.bytes = w.rows[:0], w.weights[:0], 0
	return err
}

func (w *joiner) countPairs(ctx context.Context, passed []uint16) error {
	keys := &w.sides[w.side].router.keys
	for _, pair := range passed {
		row := int(w.rows[pair])
		if w.matches[row] += w.weights[pair]; !w.sides[1-w.side].tracked {
			continue
		}
		if err := w.addMatches(ctx, 1-w.side, keys.at(row), w.partners.at(int(pair)).Bytes, w.input.Weight(row)); err != nil {
			return err
		}
	}
	return nil
}

func (w *joiner) sendPassed(ctx context.Context, passed []uint16) error {
	w.out.Changes = column.Changes{Rows: w.both.Rows, Vectors: column.Resize(w.out.Vectors, len(w.plan.Keep)), Weights: w.both.Weights}
	vectors := w.both.Vectors
	for _, side := range [...]int{w.side, 1 - w.side} {
		for i, place := range w.sides[side].outputs {
			if place >= 0 {
				w.out.Vectors[place] = vectors[i]
			}
		}
		vectors = vectors[len(w.sides[side].outputs):]
	}
	if passed == nil || len(passed) == w.out.Rows {
		return w.node.send(ctx, w.worker, &w.out)
	}
	return w.node.send(ctx, w.worker, w.passed.pick(&w.out, passed))
}
