package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/storage/relation"
)

// maxShownBytes bounds a value that an error quotes.
const maxShownBytes = 64

// tableWriter stores rows in one table, and enforces its constraints.
type tableWriter struct {
	ctx          context.Context
	table        *catalog.Object
	zone         *time.Location
	names        []string
	keys, checks []expr.Evaluator

	tx       *relation.Tx
	changed  int64
	returned []*column.Changes
}

func newTableWriter(ctx context.Context, table *catalog.Object, scope sql.Scope) (*tableWriter, error) {
	t := &tableWriter{ctx: ctx, table: table, zone: scope.Zone}
	for at := range table.Columns {
		t.names = append(t.names, sql.RowColumn(at))
	}
	for _, at := range table.PrimaryKey {
		t.keys = append(t.keys, expr.Compile(builtin.Key(builtin.Typed{Expr: expr.Column(t.names[at]), Type: table.Columns[at].Type()})))
	}
	for _, check := range table.Checks {
		condition, _, err := sql.BindExpr(check.Text, scope, catalog.Typed(table.Columns), types.Bool)
		if err != nil {
			return nil, fmt.Errorf("check constraint %q: %w", check.Name, err)
		}
		t.checks = append(t.checks, expr.Compile(condition))
	}
	return t, nil
}

func (t *tableWriter) begin(tx *relation.Tx) { t.tx, t.changed, t.returned = tx, 0, nil }

// columnsOf names the table's columns among some rows.
func (t *tableWriter) columnsOf(rows *column.Changes) *exec.Table {
	return &exec.Table{Rows: rows.Rows, Names: slices.Clip(t.names), Vectors: slices.Clip(rows.Vectors[:len(t.names)])}
}

func (t *tableWriter) eval(evaluators []expr.Evaluator, from *exec.Table, picked []uint16) ([]*column.Vector, error) {
	vectors, err := expr.EvalAll(t.ctx, nil, evaluators, expr.Rows{From: from, End: from.Rows, Picked: picked})
	for i := 0; i < len(vectors) && err == nil; i++ {
		err = vectors[i].Err()
	}
	return vectors, err
}

// keysOf returns the primary key of each row, or nil if the table has none.
func (t *tableWriter) keysOf(rows *column.Changes) (*column.Vector, error) {
	values, err := t.eval(t.keys, t.columnsOf(rows), nil)
	if err != nil || len(t.keys) == 0 {
		return nil, err
	}
	keys := &column.Vector{Kind: column.String, Words: make([]uint64, rows.Rows)}
	for row := range rows.Rows {
		start := len(keys.Data)
		keys.Data = column.AppendRow(keys.Data, values, row)
		keys.Words[row] = column.TextWord(start, len(keys.Data)-start)
	}
	return keys, nil
}

func (t *tableWriter) check(rows *column.Changes) error {
	violation := func(code string, row int, format string, args ...any) error {
		return &types.Error{
			Code: code, Message: fmt.Sprintf(format, args...),
			Detail: "Failing row contains (" + t.spell(rows, row, placesUpTo(len(t.names))) + ").",
		}
	}
	for at, c := range t.table.Columns {
		v := rows.Vectors[at]
		if !c.NotNull || v.Dict == nil && v.Kinds == nil && v.Kind != column.Null {
			continue
		}
		for row := range rows.Rows {
			if v.At(row).IsNull() {
				return violation(types.NotNullViolation, row, "null value in column %q of relation %q violates not-null constraint", c.Name, t.table.Name)
			}
		}
	}
	results, err := t.eval(t.checks, t.columnsOf(rows), nil)
	for i := 0; i < len(results) && err == nil; i++ {
		for row := range rows.Rows {
			if results[i].At(row) == column.BoolValue(false) {
				return violation(types.CheckViolation, row, "new row for relation %q violates check constraint %q", t.table.Name, t.table.Checks[i].Name)
			}
		}
	}
	return err
}

// insert keeps the storage of the rows, which must never change again.
func (t *tableWriter) insert(rows *column.Changes) error {
	if err := t.check(rows); err != nil {
		return err
	}
	keys, err := t.keysOf(rows)
	if err == nil {
		err = t.tx.Adopt(t.table.ID, keys, rows)
	}
	duplicate, ok := errors.AsType[*relation.DuplicateError](err)
	if !ok {
		return err
	}
	var names []string
	for _, at := range t.table.PrimaryKey {
		names = append(names, t.table.Columns[at].Name)
	}
	return &types.Error{
		Code: types.UniqueViolation, Message: fmt.Sprintf("duplicate key value violates unique constraint %q", t.table.Name+"_pkey"),
		Detail: fmt.Sprintf("Key (%s)=(%s) already exists.", strings.Join(names, ", "), t.spell(rows, duplicate.Row, t.table.PrimaryKey)),
	}
}

func (t *tableWriter) spell(rows *column.Changes, row int, places []int) string {
	var texts []string
	for _, at := range places {
		text := "null"
		if v := rows.Vectors[at].At(row); !v.IsNull() {
			text = string(types.AppendText(nil, t.table.Columns[at].Type(), v, t.zone))
		}
		if len(text) > maxShownBytes {
			text = strings.ToValidUTF8(text[:maxShownBytes], "") + "..."
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, ", ")
}

func (t *tableWriter) insertAll(s *sql.Insert, batches []*column.Changes) error {
	returned := expr.CompileAll(s.Returned)
	stored := func(rows *column.Changes) error {
		if t.changed += int64(rows.Rows); s.Returning == nil {
			return nil
		}
		vectors, err := t.eval(returned, t.columnsOf(rows), nil)
		if err == nil {
			t.returned = append(t.returned, (&column.Changes{Rows: rows.Rows, Vectors: vectors}).Clone())
		}
		return err
	}
	var conflicts *upserter
	if s.OnConflict != nil && len(t.table.PrimaryKey) > 0 {
		conflicts = newUpserter(t, s.OnConflict)
	}
	for _, rows := range batches {
		var err error
		if conflicts != nil {
			err = conflicts.upsert(rows, stored)
		} else if err = t.insert(rows); err == nil {
			err = stored(rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// update takes all the old rows out first, so that keys may move past one another.
func (t *tableWriter) update(batches []*column.Changes) error {
	width := len(t.table.Columns)
	if err := t.remove(batches, 1+width); err != nil {
		return err
	}
	for _, batch := range batches {
		if err := t.insert(&column.Changes{Rows: batch.Rows, Vectors: batch.Vectors[1 : 1+width]}); err != nil {
			return err
		}
	}
	return nil
}

func (t *tableWriter) delete(batches []*column.Changes) error { return t.remove(batches, 1) }

// remove deletes the rows whose ids come first in each batch, and returns the columns from a place on.
func (t *tableWriter) remove(batches []*column.Changes, returning int) error {
	for _, batch := range batches {
		if _, err := t.tx.Delete(t.table.ID, batch.Vectors[0]); err != nil {
			return err
		}
		if t.changed += int64(batch.Rows); len(batch.Vectors) > returning {
			t.returned = append(t.returned, &column.Changes{Rows: batch.Rows, Vectors: batch.Vectors[returning:]})
		}
	}
	return nil
}

func placesUpTo(n int) []int {
	places := make([]int, n)
	for i := range places {
		places[i] = i
	}
	return places
}
