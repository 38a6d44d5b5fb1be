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

	// For each pair, the row of the input and the number of the partner.
	rows, partnerOf []uint16
	// For each partner, its weight, its values and, if it is tracked, its bytes.
	weights  []int64
	decoded  [2][]*column.Vector
	partners keys
	bytes    int

	own, theirs, passed picker
	both, out           batch
	products            []int64
}

func (w *joiner) begin(side int, b *batch) {
	w.side, w.input, w.matches = side, b, column.Resize(w.matches, b.Rows)
	clear(w.matches)
	w.both.names = append(append(w.both.names[:0], w.sides[side].names...), w.sides[1-side].names...)
}

// addPairs pairs some rows of the input with one partner.
func (w *joiner) addPairs(ctx context.Context, rows []uint16, partner state.Entry) error {
	if len(w.rows)+len(rows) > column.MaxRows || w.bytes > maxBatchBytes {
		if err := w.sendPairs(ctx); err != nil {
			return err
		}
	}
	w.node.readRow(partner.Bytes, w.decoded[1-w.side])
	for range rows {
		w.partnerOf = append(w.partnerOf, uint16(len(w.weights)))
	}
	w.rows, w.weights, w.bytes = append(w.rows, rows...), append(w.weights, partner.Weight), w.bytes+len(partner.Bytes)*len(rows)
	if p := &w.partners; w.counted && w.sides[1-w.side].tracked {
		p.data = append(p.data, partner.Bytes...)
		p.end(0)
	}
	return nil
}

func (w *joiner) sendPairs(ctx context.Context) error {
	if err := w.node.store.Err(); err != nil || len(w.rows) == 0 {
		return err
	}
	w.products = w.products[:0]
	for i, row := range w.rows {
		weight, copies := w.input.Weight(int(row)), w.weights[w.partnerOf[i]]
		if high, low := bits.Mul64(uint64(max(weight, -weight)), uint64(copies)); high != 0 || int64(low) < 0 {
			return errTooManyCopies
		}
		w.products = append(w.products, weight*copies)
	}
	own := w.own.pick(&batch{Changes: column.Changes{Vectors: w.stored}}, w.rows)
	theirs := w.theirs.pick(&batch{Changes: column.Changes{Vectors: w.decoded[1-w.side]}}, w.partnerOf)
	vectors := append(append(w.both.Vectors[:0], own.Vectors...), theirs.Vectors...)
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
	w.rows, w.partnerOf, w.weights, w.bytes = w.rows[:0], w.partnerOf[:0], w.weights[:0], 0
	return err
}

func (w *joiner) countPairs(ctx context.Context, passed []uint16) error {
	keys := &w.sides[w.side].router.keys
	for _, pair := range passed {
		row, partner := int(w.rows[pair]), int(w.partnerOf[pair])
		if w.matches[row] += w.weights[partner]; !w.sides[1-w.side].tracked {
			continue
		}
		if err := w.addMatches(ctx, 1-w.side, keys.at(row), w.partners.at(partner).Bytes, w.input.Weight(row)); err != nil {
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
