package weir

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/udf/native"
	"github.com/weirdb/weir/internal/stream/view"
)

// Materialize stores the query as a materialized view, which stays current from then on, and returns that view.
// One that already has this name and this query is kept as it is, so a program may call it at every start.
// One with another query is replaced once the new one is built.
func (t Table) Materialize(ctx context.Context, name string) (Table, error) {
	text, err := t.SQL()
	if err != nil {
		return Table{}, err
	}
	statement := "CREATE OR REPLACE MATERIALIZED VIEW " + builtin.QuoteIdentifier(name) + " AS " + text
	if old, err := t.db.inner.SQL.MaterializedView(name); err == nil && old.Text == text {
		statement = "REFRESH MATERIALIZED VIEW " + builtin.QuoteIdentifier(name) // which does nothing unless it has failed
	}
	if _, err := t.db.Exec(ctx, statement); err != nil {
		return Table{}, err
	}
	return t.db.Table(name), nil
}

// Change is some copies of a row entering or leaving a view. An update is one of each, the retraction first.
type Change struct {
	// Position is that of the commit. It rises, and means the same after a restart.
	Position uint64
	// Diff is the number of copies, and is negative for a retraction.
	Diff int64
	// Last marks the end of a commit, after which the view is consistent and a subscription can be resumed.
	Last bool
	// Columns is shared by all changes. Values are as in Rows.
	Columns []string
	Values  []any
}

// Scan stores the row in what dst points to, as Rows.Scan does for one element.
func (c Change) Scan(dst any) error {
	to := reflect.ValueOf(dst)
	if to.Kind() != reflect.Pointer || to.IsNil() {
		return fmt.Errorf("weir: Scan needs a pointer, not %T", dst)
	}
	scan, err := native.Scanner(to.Type().Elem(), c.Columns)
	if err == nil {
		err = scan(to.Elem(), c.Values)
	}
	if err != nil {
		return fmt.Errorf("weir: %w", err)
	}
	return nil
}

// Subscribe gives the rows that a materialized view has when the loop begins, and then each change. It ends only
// when the loop does or with an error: that of ctx, ErrClosed, or an *Error, as when the view is dropped
// or replaced. A slow loop never holds writes back.
func (t Table) Subscribe(ctx context.Context) iter.Seq2[Change, error] { return t.subscribe(ctx, nil) }

// SubscribeAfter is Subscribe for only the changes after a position. Changes are kept for a time, from the view's
// first subscription on. If some are gone, the error has the code "72000".
func (t Table) SubscribeAfter(ctx context.Context, position uint64) iter.Seq2[Change, error] {
	return t.subscribe(ctx, &position)
}

func (t Table) subscribe(ctx context.Context, after *uint64) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		if t.stored == "" {
			yield(Change{}, errors.New("weir: only a materialized view can be subscribed to; call Materialize first"))
			return
		}
		// The loop's body runs apart from the database, so that it may call Close.
		ctx, cancel := context.WithCancel(ctx)
		batches := make(chan []Change)
		var err error
		go func() {
			defer close(batches)
			err = t.db.use(ctx, func(ctx context.Context) error { return t.follow(ctx, after, batches) })
		}()
		defer func() {
			cancel()
			for range batches {
			}
		}()
		for batch := range batches {
			for _, change := range batch {
				if !yield(change, nil) {
					return
				}
			}
		}
		yield(Change{}, err)
	}
}

func (t Table) follow(ctx context.Context, after *uint64, batches chan<- []Change) error {
	engine := t.db.inner.SQL
	o, err := engine.MaterializedView(t.stored)
	if err != nil {
		return err
	}
	columns := catalog.Typed(o.Columns)
	names := namesOf(columns)
	return engine.Subscribe(ctx, o, after, func(d view.Delivery) error {
		batch := make([]Change, d.Changes.Rows)
		for row := range batch {
			batch[row] = Change{d.Position, d.Changes.Weight(row), d.Last && row == len(batch)-1, names, valuesAt(columns, d.Changes, row)}
		}
		select {
		case batches <- batch:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}
