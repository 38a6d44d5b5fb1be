package flow

import (
	"context"
	"fmt"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
)

// maxBatchBytes cuts a batch of wide rows short.
const maxBatchBytes = 2 << 20

// batch is changes whose columns have names.
type batch struct {
	column.Changes
	names []string
}

// Len implements column.Columns.
func (b *batch) Len() int { return b.Rows }

// Column implements column.Columns.
func (b *batch) Column(_ context.Context, name string) (*column.Vector, error) {
	if at := slices.Index(b.names, name); at >= 0 {
		return b.Vectors[at], nil
	}
	return nil, fmt.Errorf("internal error: the plan reads %s from rows with the columns %v", name, b.names)
}

// FieldNames implements column.Columns.
func (b *batch) FieldNames(context.Context) ([]string, error) {
	return slices.Sorted(slices.Values(b.names)), nil
}

// places returns where each of some names is in a list, or -1.
func places(names, list []string) []int {
	at := make([]int, len(names))
	for i, name := range names {
		at[i] = slices.Index(list, name)
	}
	return at
}

// picker selects rows of batches.
type picker struct {
	scratch []column.Scratch
	weights []int64
	out     batch
}

// pick returns some rows, which are valid until the next call.
func (p *picker) pick(from *batch, rows []uint16) *batch {
	p.scratch = column.Resize(p.scratch, len(from.Vectors))
	p.out = batch{column.Changes{Rows: len(rows), Vectors: p.out.Vectors[:0]}, from.names}
	for i, v := range from.Vectors {
		p.out.Vectors = append(p.out.Vectors, column.Gather(&p.scratch[i], v, rows))
	}
	if from.Weights != nil {
		p.weights = p.weights[:0]
		for _, row := range rows {
			p.weights = append(p.weights, from.Weights[row])
		}
		p.out.Weights = p.weights
	}
	return &p.out
}

// everyRow lists the rows of a full batch.
var everyRow = func() (rows [column.MaxRows]uint16) {
	for i := range rows {
		rows[i] = uint16(i)
	}
	return rows
}()

// listed spells out a selection that may be nil.
func listed(picked []uint16, b *batch) []uint16 {
	if picked == nil {
		return everyRow[:b.Rows]
	}
	return picked
}
