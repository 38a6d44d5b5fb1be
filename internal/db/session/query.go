package session

import (
	"context"
	"slices"
	"time"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/flow"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/storage/relation"
	"github.com/weirdb/weir/internal/stream/view"
)

// reading is what one statement reads from, and the memory that it may use.
type reading struct {
	flow.Once
	snapshot *view.Snapshot
	events   *EventRun
	// tables is the snapshot's, unless a transaction's own writes must be seen.
	tables relation.Reader
}

// read calls use with what a plan needs to run.
func (x *execution) read(root plan.Node, use func(*reading) error) (err error) {
	options := &x.engine.options
	if err := x.checkReads(root); err != nil {
		return err
	} else if !x.resolver.streams && !x.copiesIn {
		leave, err := options.Admit(x.ctx)
		if err != nil {
			return err
		}
		defer leave()
	}
	r := new(reading)
	r.Read, r.Account = r.readRelation, options.Queries(x.ctx).Open()
	defer r.Account.Close()

	var views []uint64
	var readsEvents, readsRelations bool
	plan.Walk(root, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Read:
			if readsRelations = true; x.resolver.instances[n.Relation] && !slices.Contains(views, n.Relation) {
				views = append(views, n.Relation)
			}
		case *plan.Events:
			readsEvents = true
		}
	})
	if readsRelations {
		if r.snapshot, err = options.Views.Read(x.ctx, views); err != nil {
			return err
		}
		defer r.snapshot.Release()
		if r.tables = r.snapshot.Tables; x.block != nil && x.block.tx != nil {
			x.block.tx.Refresh()
			r.tables = x.block.tx
		}
	}
	if readsEvents {
		if r.events, err = options.OpenEvents(x.ctx, root, x.parsed.Text, r.Account, x.settings.values["streaming_aggregation"] == "on"); err != nil {
			return err
		}
		r.Events = r.events.Run
		defer func() {
			r.events.Finish(err == nil)
			x.outcome.RowsScanned += r.events.RowsScanned()
			for _, use := range r.events.Uses {
				x.outcome.Accelerated = x.outcome.Accelerated || use.Accelerated
			}
		}()
		if err := x.checkFacts(root, r.events); err != nil {
			return err
		}
	}
	return use(r)
}

func (r *reading) readRelation(ctx context.Context, n *plan.Read, emit flow.Emit) error {
	if r.snapshot.Has(n.Relation) {
		return r.snapshot.Scan(ctx, n.Relation, n.Columns, emit)
	} else if n.Keys == nil {
		return r.tables.Scan(ctx, n.Relation, n.Columns, emit)
	}
	keys := make([]string, len(n.Keys))
	for i, values := range n.Keys {
		var key []byte
		for _, v := range values {
			key = column.AppendKey(key, v)
		}
		keys[i] = string(key)
	}
	slices.Sort(keys)
	return r.tables.Lookup(ctx, n.Relation, slices.Compact(keys), n.Columns, emit)
}

// collect runs a plan, and returns a copy of its rows, each counting once. Their memory is charged to account.
func (r *reading) collect(ctx context.Context, root plan.Node, account *memory.Account) (batches []*column.Changes, err error) {
	err = r.Run(ctx, root, singly(ctx, func(changes *column.Changes) error {
		batches = append(batches, changes.Clone())
		return account.Grow(batches[len(batches)-1].Bytes())
	}))
	return batches, err
}

// singly repeats each row as often as its weight says.
func singly(ctx context.Context, emit flow.Emit) flow.Emit {
	var rows []uint16
	var scratch []column.Scratch
	return func(changes *column.Changes) error {
		if changes.Weights == nil {
			return emit(changes)
		}
		scratch = column.Resize(scratch, len(changes.Vectors))
		send := func() error {
			out := &column.Changes{Rows: len(rows)}
			for i, v := range changes.Vectors {
				out.Vectors = append(out.Vectors, column.Gather(&scratch[i], v, rows))
			}
			if rows = rows[:0]; out.Rows == 0 || ctx.Err() != nil {
				return ctx.Err()
			}
			return emit(out)
		}
		for row, weight := range changes.Weights {
			for range weight {
				if rows = append(rows, uint16(row)); len(rows) < column.MaxRows {
					continue
				}
				if err := send(); err != nil {
					return err
				}
			}
		}
		return send()
	}
}

func (x *execution) query(command string, q *sql.Query, copyOptions sql.Options) (err error) {
	x.outcome.Command, x.outcome.Counted = command, true
	if x.resolver.streams {
		if err := checkStreams(q.Plan); err != nil {
			return err
		}
	} else {
		defer func(started time.Time) {
			x.engine.options.NoteQuery(x.ctx, "sql", x.parsed.Text, started, x.outcome.RowsScanned, err)
		}(time.Now())
	}
	return x.read(q.Plan, func(r *reading) error {
		x.answered = true
		if err := x.client.Begin(Result{q.Columns, copyOptions, x.resolver.streams}); err != nil {
			return err
		}
		return r.Run(x.ctx, q.Plan, singly(x.ctx, func(changes *column.Changes) error {
			x.outcome.Rows += int64(changes.Rows)
			return x.client.Rows(changes)
		}))
	})
}

// answer sends the client rows that are at hand.
func (x *execution) answer(columns []types.Column, rows [][]column.Value) error {
	x.answered = true
	if err := x.client.Begin(Result{Columns: columns}); err != nil {
		return err
	}
	return emitRows(rows, x.client.Rows)
}

func emitRows(rows [][]column.Value, emit flow.Emit) error {
	for part := range slices.Chunk(rows, column.MaxRows) {
		changes := column.NewChanges(len(part[0]))
		changes.Rows = len(part)
		for i, v := range changes.Vectors {
			for _, row := range part {
				v.Append(row[i])
			}
		}
		if err := emit(changes); err != nil {
			return err
		}
	}
	return nil
}
