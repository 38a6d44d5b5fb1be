package session

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/weirdb/weir/internal/ingest/pgcapture"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/storage/relation"
)

// capture keeps the tables of one subscription in step. Its entry is absent until they are copied.
type capture struct {
	*job
	lsn     atomic.Uint64
	changes atomic.Int64
}

// Run implements task.
func (c *capture) Run(ctx context.Context) error {
	options := &c.engine.options
	encoded, err := c.position(ctx)
	if err != nil {
		return err
	}
	position, _ := binary.Uvarint(encoded)
	f := &pgcapture.Follower{
		Source: c.engine.sourceOf(c.object), Columns: map[string][]string{}, Account: options.Writes.Open(),
		Streaming: func() { c.report(streaming, nil) },
	}
	defer f.Account.Close()
	// The rows of an earlier copy stay until the server has begun to send the new one.
	stale := position == 0
	f.Store = func(ctx context.Context, changes []pgcapture.Change, position uint64) error {
		if stale {
			for _, table := range c.object.Uses {
				if err := c.empty(ctx, table, c.updateUncopied); err != nil {
					return err
				}
			}
			stale = false
			c.report(copying, nil)
		}
		return c.store(ctx, changes, position)
	}
	for _, id := range c.object.Uses {
		table := c.engine.Catalog().ByID(id)
		for _, column := range table.Columns {
			f.Columns[table.Name] = append(f.Columns[table.Name], column.Name)
		}
	}
	c.lsn.Store(position)
	if err = f.Run(ctx, position); errors.Is(err, pgcapture.ErrSlotLost) {
		// The position must be gone before a new slot exists, which would accept it and skip what lies between.
		return errors.Join(err, c.updateUncopied(ctx, func(*relation.Tx) error { return nil }))
	}
	return err
}

// updateAt commits a write with a position.
func (c *capture) updateAt(ctx context.Context, position uint64, write func(*relation.Tx) error) error {
	return c.update(ctx, func(tx *relation.Tx) error {
		var encoded []byte
		if position != 0 {
			encoded = binary.AppendUvarint(nil, position)
		}
		tx.SetEntry(positionEntry(c.object), encoded)
		return write(tx)
	})
}

func (c *capture) updateUncopied(ctx context.Context, write func(*relation.Tx) error) error {
	return c.updateAt(ctx, 0, write)
}

func (c *capture) store(ctx context.Context, changes []pgcapture.Change, position uint64) error {
	definitions := c.engine.Catalog()
	scope := sql.Scope{Catalog: c.engine.newResolver(ctx, definitions, nil), Zone: time.UTC}
	err := c.updateAt(ctx, position, func(tx *relation.Tx) error {
		mirrors := map[string]*mirror{}
		for _, change := range changes {
			if mirrors[change.Table] == nil {
				writer, err := newTableWriter(ctx, definitions.Relation(change.Table), scope)
				if err != nil {
					return err
				}
				writer.begin(tx)
				mirrors[change.Table] = &mirror{writer, map[string][]column.Value{}}
			}
			if err := mirrors[change.Table].take(change); err != nil {
				return fmt.Errorf("table %s: %w", change.Table, err)
			}
		}
		for _, m := range mirrors {
			if err := m.flush(); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		c.lsn.Store(position)
		c.changes.Add(int64(len(changes)))
	}
	return err
}

// mirror nets the changes to one table by key.
type mirror struct {
	*tableWriter
	// rows has nil for a key that is deleted.
	rows map[string][]column.Value
}

func (m *mirror) take(change pgcapture.Change) error {
	if change.Old == nil && change.New == nil {
		clear(m.rows)
		return deleteAll(m.ctx, m.tx, m.table.ID)
	}
	sent := change.Old
	if sent == nil {
		sent = change.New
	}
	key, _, err := m.parse(sent, nil)
	if err != nil || change.New == nil {
		m.rows[key] = nil
		return err
	}
	before, known := m.rows[key]
	if !known && slices.Contains(change.New, pgcapture.Unchanged) {
		err = m.tx.Lookup(m.ctx, m.table.ID, []string{key}, placesUpTo(len(sent)), func(found *column.Changes) error {
			for _, v := range found.Vectors {
				before = append(before, v.At(0).Clone())
			}
			return nil
		})
	}
	if before == nil && slices.Contains(change.New, pgcapture.Unchanged) {
		return errors.Join(err, errors.New("an update refers to a row that is not here; set the table's replica identity to FULL and subscribe again"))
	}
	m.rows[key] = nil
	key, row, err := m.parse(change.New, before)
	m.rows[key] = row
	return err
}

// parse reads a row and its key. Unchanged values come from before.
func (m *mirror) parse(texts, before []column.Value) (key string, row []column.Value, err error) {
	row = make([]column.Value, len(texts))
	for i, text := range texts {
		if c := m.table.Columns[i]; text.Kind() == column.String {
			if row[i], err = types.Parse(c.Type(), text.Text(), time.UTC); err != nil {
				return "", nil, fmt.Errorf("column %s: %w", c.Name, err)
			}
		} else if text == pgcapture.Unchanged && before != nil {
			row[i] = before[i]
		}
	}
	err = emitRows([][]column.Value{row}, func(one *column.Changes) error {
		keys, err := m.keysOf(one)
		if err == nil {
			key = keys.TextAt(0)
		}
		return err
	})
	return key, row, err
}

func (m *mirror) flush() error {
	var rows [][]column.Value
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(m.rows)), column.MaxRows) {
		ids := new(column.Vector)
		for _, key := range keys {
			if ids.Append(column.StringValue(key)); m.rows[key] != nil {
				rows = append(rows, m.rows[key])
			}
		}
		if _, err := m.tx.Delete(m.table.ID, ids); err != nil {
			return err
		}
	}
	return emitRows(rows, m.insert)
}

var subscriptionsTable = statusTable{rows: subscriptionRows, columns: []sql.Column{
	{Name: "name", Type: types.Text}, {Name: "state", Type: types.Text}, {Name: "slot", Type: types.Text},
	{Name: "lsn", Type: types.Text}, {Name: "changes", Type: types.Int8}, {Name: "failure", Type: types.Text},
}}

func subscriptionRows(e *Engine) (rows [][]column.Value) {
	for _, j := range e.jobs.list() {
		c, is := j.task.(*capture)
		if !is {
			continue
		}
		s := j.snapshot()
		if s.State != retrying {
			s.Failure = nil
		}
		rows = append(rows, []column.Value{
			column.StringValue(s.Name), column.StringValue(s.State), column.StringValue(e.sourceOf(c.object).Slot),
			column.StringValue(pglogrepl.LSN(c.lsn.Load()).String()), column.IntValue(c.changes.Load()), errorText(s.Failure),
		})
	}
	return rows
}
