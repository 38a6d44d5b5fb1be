package relation

import (
	"context"
	"slices"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// maxBatchText ends a batch of wide rows early.
const maxBatchText = 4 << 20

// gatherer builds batches from rows that come a few at a time.
type gatherer struct {
	ctx     context.Context
	table   uint64
	columns []int
	visit   func(*column.Changes) error
	keep    bool // visit keeps each batch, so none is reused

	batch  *column.Changes
	text   int
	values []column.Value // of one record, as far as the last column needed
}

func newGatherer(ctx context.Context, t *tableView, columns []int, visit func(*column.Changes) error) *gatherer {
	g := &gatherer{ctx: ctx, table: t.id, columns: columns, visit: visit}
	if g.batch = column.NewChanges(len(columns)); t.Keyed && len(columns) > 0 {
		g.values = make([]column.Value, slices.Max(columns)+1)
	}
	return g
}

// addRecord adds a stored row of a keyed table, and returns its serial number.
func (g *gatherer) addRecord(key string, record []byte) (uint64, error) {
	r := codec.NewReader(record)
	serial := r.Uvarint()
	for i := range g.values {
		g.values[i] = column.ReadValue(r)
	}
	if r.Err() != nil {
		return 0, damaged(g.table, r.Err())
	}
	return serial, g.addValues(key)
}

func (g *gatherer) addWritten(key string, w keyWrite) error {
	if w.batch == nil {
		return nil
	}
	for i := range g.values {
		g.values[i] = w.batch.Vectors[i].At(w.row)
	}
	return g.addValues(key)
}

func (g *gatherer) addValues(key string) error {
	text := 0
	for i, place := range g.columns {
		v := g.batch.Vectors[i]
		if place == RowID {
			v.Append(column.StringValue(key))
		} else {
			v.Append(g.values[place])
		}
		text += len(v.Data)
	}
	g.text = text
	return g.grew(1)
}

// addBatch adds rows that have just the columns wanted.
func (g *gatherer) addBatch(rows *column.Changes) error {
	if g.batch.Rows+rows.Rows > column.MaxRows {
		if err := g.flush(); err != nil {
			return err
		}
	}
	g.text = 0
	for i, v := range g.batch.Vectors {
		v.AppendAll(rows.Vectors[i])
		g.text += len(v.Data)
	}
	return g.grew(rows.Rows)
}

func (g *gatherer) grew(rows int) error {
	if g.batch.Rows += rows; g.batch.Rows < column.MaxRows && g.text < maxBatchText {
		return nil
	}
	return g.flush()
}

func (g *gatherer) flush() error {
	if err := g.ctx.Err(); err != nil || g.batch.Rows == 0 {
		return err
	}
	err := g.visit(g.batch)
	if g.keep {
		g.batch = column.NewChanges(len(g.columns))
	}
	for _, v := range g.batch.Vectors {
		v.Reset()
	}
	g.batch.Rows = 0
	return err
}
