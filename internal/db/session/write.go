package session

import (
	"cmp"
	"context"

	"github.com/weirdb/weir/internal/access"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/storage/relation"
)

// write runs a statement that changes rows. If analyzed is set, it is shown how the plan ran, and the client gets no rows.
func (x *execution) write(statement sql.Statement, analyzed func(*reading)) error {
	var w *sql.Write
	var apply func(t *tableWriter, batches []*column.Changes) error
	how, retracts := inTurn, true
	insert := func(s *sql.Insert) {
		if w, apply = &s.Write, func(t *tableWriter, batches []*column.Changes) error { return t.insertAll(s, batches) }; s.OnConflict == nil {
			how = aside
		}
		retracts = s.OnConflict != nil && s.OnConflict.Set != nil
	}
	switch s := statement.(type) {
	case *sql.Truncate:
		return x.truncate(s)
	case *sql.Insert:
		x.outcome.Command = "INSERT"
		insert(s)
	case *sql.CopyFrom:
		x.outcome.Command = "COPY"
		insert(s.Insert)
		how, s.Input.Produce = asideOnly, func(ctx context.Context, emit func(*column.Changes) error) error {
			x.answered = true
			return x.client.CopyIn(ctx, s.Columns, orEmpty(s.Options), emit)
		}
	case *sql.Update:
		x.outcome.Command, w, apply = "UPDATE", &s.Write, (*tableWriter).update
	case *sql.Delete:
		x.outcome.Command, w, apply = "DELETE", &s.Write, (*tableWriter).delete
	}
	t, err := x.writerFor(w.Table, retracts)
	if err != nil {
		return err
	}
	grant := access.From(x.ctx)
	if err := grant.AwaitRate(x.ctx); err != nil {
		return err
	}
	defer func() { grant.Wrote(t.changed) }()
	err = x.read(w.Plan, func(r *reading) error {
		return x.transact(how, func(tx *relation.Tx, account *memory.Account) error {
			r.tables = tx
			batches, err := r.collect(x.ctx, w.Plan, account)
			if err != nil {
				return err
			} else if analyzed != nil {
				analyzed(r)
			}
			// From here on the transaction counts what it keeps of them.
			for _, batch := range batches {
				_ = account.Grow(-batch.Bytes()) // Giving back cannot fail.
			}
			t.begin(tx)
			return apply(t, batches)
		})
	})
	if x.outcome.Rows, x.outcome.Counted = t.changed, true; err != nil || w.Returning == nil || analyzed != nil {
		return err
	}
	x.answered = true
	err = x.client.Begin(Result{Columns: w.Returning})
	for i := 0; i < len(t.returned) && err == nil; i++ {
		err = x.client.Rows(t.returned[i])
	}
	return err
}

func (x *execution) writerFor(table *sql.Relation, retracts bool) (*tableWriter, error) {
	if err := cmp.Or(access.From(x.ctx).Check(access.Write, access.Table, table.Name), x.refuseIfReadOnly()); err != nil {
		return nil, err
	} else if x.resolver.streams {
		return nil, errNotStreamable
	} else if table.Kind != sql.Table {
		return nil, types.Errorf(types.WrongObjectType, "cannot change %s %q", table.Kind, table.Name)
	} else if feeder := x.resolver.catalog.FeederOf(table.ID); feeder != nil {
		return nil, types.Errorf(types.ObjectNotInPrerequisiteState, "cannot change table %q while %s keeps it in step", table.Name, feeder)
	} else if retracts && x.resolver.catalog.ByID(table.ID).AppendOnly {
		return nil, types.Errorf(types.WrongObjectType, "table %q is append-only: its rows cannot be changed or deleted", table.Name)
	}
	return newTableWriter(x.ctx, x.resolver.catalog.ByID(table.ID), x.scope)
}

func (x *execution) truncate(s *sql.Truncate) error {
	x.outcome.Command = "TRUNCATE TABLE"
	for _, table := range s.Tables {
		if _, err := x.writerFor(table, true); err != nil {
			return err
		}
	}
	return x.transact(inTurn, func(tx *relation.Tx, _ *memory.Account) error {
		for _, table := range s.Tables {
			if err := deleteAll(x.ctx, tx, table.ID); err != nil {
				return err
			}
		}
		return nil
	})
}

// deleteAll goes row by row, since views need each retraction.
func deleteAll(ctx context.Context, tx *relation.Tx, table uint64) error {
	return tx.Scan(ctx, table, []int{plan.RowID}, func(ids *column.Changes) error {
		_, err := tx.Delete(table, ids.Vectors[0])
		return err
	})
}
