package session

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/ingest/pgcapture"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/storage/relation"
)

const (
	firstRetry = 100 * time.Millisecond
	maxRetry   = 30 * time.Second
)

// positionEntry holds how far a subscription's tables are in step. It is absent until they are copied.
func positionEntry(o *catalog.Object) string { return "positions/" + strconv.FormatUint(o.ID, 10) }

// captures are the running subscriptions.
type captures struct {
	mu   sync.Mutex
	byID map[uint64]*capture
}

// capture keeps the tables of one subscription in step.
type capture struct {
	engine *Engine
	object *catalog.Object
	cancel context.CancelFunc
	done   chan struct{}
	// first takes the outcome of the first attempt to connect and copy.
	first chan error

	mu       sync.Mutex
	state    string
	position uint64
	changes  int64
	failure  error
}

func (all *captures) start(e *Engine, o *catalog.Object) *capture {
	ctx, cancel := context.WithCancel(context.Background())
	c := &capture{engine: e, object: o, cancel: cancel, done: make(chan struct{}), first: make(chan error, 1), state: "connecting"}
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID == nil {
		all.byID = map[uint64]*capture{}
	}
	all.byID[o.ID] = c
	go c.run(ctx)
	return c
}

func (all *captures) list() []*capture {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Collect(maps.Values(all.byID))
}

func (all *captures) stop(id uint64) {
	all.mu.Lock()
	c := all.byID[id]
	delete(all.byID, id)
	if all.mu.Unlock(); c != nil {
		c.cancel()
		<-c.done
	}
}

func (c *capture) report(state string, failure error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state, c.failure = state, failure; state == "copying" {
		return
	}
	select {
	case c.first <- failure:
	default:
	}
}

func (c *capture) run(ctx context.Context) {
	defer close(c.done)
	for pause := firstRetry; ; pause = min(2*pause, maxRetry) {
		started := time.Now()
		err := c.follow(ctx)
		if c.report("retrying", err); ctx.Err() != nil {
			return
		} else if time.Since(started) > maxRetry {
			pause = firstRetry
		}
		c.engine.options.Logger.Warn("a subscription stopped, and will try again", "subscription", c.object.Name, "in", pause, "error", err)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

func (c *capture) follow(ctx context.Context) (err error) {
	defer exec.CatchPanic(&err)
	options := &c.engine.options
	// A snapshot would miss a commit of the last attempt that is still in doubt.
	var position uint64
	err = c.engine.update(ctx, func(tx *relation.Tx) error {
		position, _ = binary.Uvarint(tx.Entry(positionEntry(c.object)))
		return nil
	})
	if err != nil {
		return err
	}
	f := &pgcapture.Follower{
		Source: c.engine.sourceOf(c.object), Columns: map[string][]string{}, Account: options.Writes.Open(),
		Streaming: func() { c.report("streaming", nil) },
	}
	defer f.Account.Close()
	// The rows of an earlier copy stay until the server has begun to send the new one.
	stale := position == 0
	f.Store = func(ctx context.Context, changes []pgcapture.Change, position uint64) error {
		if stale {
			if err := c.empty(ctx); err != nil {
				return err
			}
			stale = false
			c.report("copying", nil)
		}
		return c.store(ctx, changes, position)
	}
	for _, id := range c.object.Uses {
		table := c.engine.Catalog().ByID(id)
		for _, column := range table.Columns {
			f.Columns[table.Name] = append(f.Columns[table.Name], column.Name)
		}
	}
	c.mu.Lock()
	c.position = position
	c.mu.Unlock()
	if err = f.Run(ctx, position); errors.Is(err, pgcapture.ErrSlotLost) {
		// The position must be gone before a new slot exists, which would accept it and skip what lies between.
		return errors.Join(err, c.update(ctx, 0, func(*relation.Tx) error { return nil }))
	}
	return err
}

// update commits a write with a position, unless the subscription has been dropped.
func (c *capture) update(ctx context.Context, position uint64, write func(*relation.Tx) error) error {
	return c.engine.update(ctx, func(tx *relation.Tx) error {
		var encoded []byte
		if tx.Entry(c.object.Entry()) == nil {
			return errors.New("the subscription was dropped")
		} else if position != 0 {
			encoded = binary.AppendUvarint(nil, position)
		}
		tx.SetEntry(positionEntry(c.object), encoded)
		return write(tx)
	})
}

// empty deletes the tables' rows a part at a time, since one transaction may not hold them all.
func (c *capture) empty(ctx context.Context) error {
	snapshot := c.engine.options.Tables.Snapshot(nil)
	defer snapshot.Release()
	for _, table := range c.object.Uses {
		err := snapshot.Scan(ctx, table, []int{plan.RowID}, func(ids *column.Changes) error {
			return c.update(ctx, 0, func(tx *relation.Tx) error {
				_, err := tx.Delete(table, ids.Vectors[0])
				return err
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *capture) store(ctx context.Context, changes []pgcapture.Change, position uint64) error {
	definitions := c.engine.Catalog()
	scope := sql.Scope{Catalog: c.engine.newResolver(ctx, definitions, nil), Zone: time.UTC}
	err := c.update(ctx, position, func(tx *relation.Tx) error {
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
		c.mu.Lock()
		c.position, c.changes = position, c.changes+int64(len(changes))
		c.mu.Unlock()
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

func subscriptionRows(e *Engine) (rows [][]column.Value) {
	for _, c := range e.captures.list() {
		c.mu.Lock()
		rows = append(rows, []column.Value{
			column.StringValue(c.object.Name), column.StringValue(c.state), column.StringValue(e.sourceOf(c.object).Slot),
			column.StringValue(pglogrepl.LSN(c.position).String()), column.IntValue(c.changes), errorText(c.failure),
		})
		c.mu.Unlock()
	}
	return rows
}
