package session

import (
	"context"
	"fmt"
	"slices"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/storage/relation"
	"github.com/weirdb/weir/internal/stream/feed"
)

const (
	defaultRejects = "feed_rejects"
	maxFaultBytes  = 1 << 10
	// A reject keeps at most this share of the memory for writes, so that it can always be stored.
	rejectsInBudget = 16
)

var rejectColumns = catalog.ColumnsOf([]types.Column{
	{Name: "feed", Type: types.Text}, {Name: "topic", Type: types.Text}, {Name: "partition", Type: types.Int4},
	{Name: "record_offset", Type: types.Int8}, {Name: "record_time", Type: types.TimestampTZ},
	{Name: "error", Type: types.Text}, {Name: "key", Type: types.Bytea}, {Name: "value", Type: types.Bytea},
})

// rejectsTable returns the table that is to keep what a feed cannot store in another.
func (x *execution) rejectsTable(c *catalog.Catalog, name string, target *catalog.Object) (_ *catalog.Object, isNew bool, _ error) {
	t := c.Relation(name)
	if t == nil {
		return &catalog.Object{ID: x.engine.newID(), Kind: catalog.Table, Name: types.ClipName(name), Columns: rejectColumns}, true, x.checkFree(c, types.ClipName(name))
	} else if t == target || t.Kind != catalog.Table || !slices.Equal(t.Columns, rejectColumns) || len(t.PrimaryKey)+len(t.Checks) > 0 {
		return nil, false, types.Errorf(types.DuplicateTable, "%s cannot keep the feed's rejects; name a new table in the option rejects", t)
	}
	return t, false, nil
}

func (t *feedTask) storeRejects(tx *relation.Tx, rejects []feed.Reject) error {
	limit := int(t.Budget.Limit() / rejectsInBudget)
	bytesOf := func(data []byte) column.Value {
		if data == nil {
			return column.Value{}
		}
		return column.StringValue(column.View(data[:min(len(data), limit)]))
	}
	rows := make([][]column.Value, len(rejects))
	for i, r := range rejects {
		var at column.Value
		if r.Time >= 0 && r.Time < column.MaxTime/1e6 {
			at = column.IntValue(r.Time * 1000)
		}
		fault := r.Fault[:min(len(r.Fault), maxFaultBytes)]
		if max(len(r.Key), len(r.Value)) > limit {
			fault += fmt.Sprintf("; only the first %d bytes are kept", limit)
		}
		rows[i] = []column.Value{
			column.StringValue(t.object.Name), column.StringValue(t.options.topic), column.IntValue(int64(r.Partition)),
			column.IntValue(r.Offset), at, sqlText(fault), bytesOf(r.Key), bytesOf(r.Value),
		}
	}
	return emitRows(rows, func(part *column.Changes) error { return tx.Adopt(t.rejects.ID, nil, part) })
}

// storedState returns the one in the feed's entry.
func (t *feedTask) storedState(ctx context.Context) (feed.State, error) {
	encoded, err := t.position(ctx)
	if err != nil {
		return feed.State{}, err
	}
	return feed.DecodeState(encoded)
}
