package session

import (
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/flow"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// upserter inserts rows whose keys may be taken.
type upserter struct {
	*tableWriter
	set   []expr.Evaluator
	where []expr.Evaluator
	// written holds the keys that the statement has stored.
	written map[string]bool
}

func newUpserter(t *tableWriter, c *sql.OnConflict) *upserter {
	u := &upserter{tableWriter: t, written: map[string]bool{}}
	if c.Set != nil {
		u.set = expr.CompileAll(c.Set)
	}
	if c.Where != nil {
		u.where = expr.CompileAll([]*expr.Expr{c.Where})
	}
	return u
}

func (u *upserter) upsert(rows *column.Changes, stored flow.Emit) error {
	if err := u.check(rows); err != nil {
		return err
	}
	keys, err := u.keysOf(rows)
	if err != nil {
		return err
	}
	var wanted []string
	rowOf := map[string]uint16{}
	for row := range rows.Rows {
		key := keys.TextAt(row)
		if _, repeated := rowOf[key]; !repeated && !u.written[key] {
			wanted, rowOf[key] = append(wanted, key), uint16(row)
		} else if u.set != nil {
			return &types.Error{
				Code: types.CardinalityViolation, Message: "ON CONFLICT DO UPDATE command cannot affect row a second time",
				Hint: "Two of the rows to insert have the same primary key.",
			}
		}
	}
	var taken []*column.Changes
	columns := append(placesUpTo(len(u.table.Columns)), plan.RowID)
	err = u.tx.Lookup(u.ctx, u.table.ID, wanted, columns, func(found *column.Changes) error {
		taken = append(taken, found.Clone())
		return nil
	})
	for _, existing := range taken {
		var proposed []uint16
		for row := range existing.Rows {
			key := existing.Vectors[len(columns)-1].TextAt(row)
			proposed = append(proposed, rowOf[key])
			delete(rowOf, key)
		}
		if u.set != nil && err == nil {
			err = u.overwrite(existing, pickRows(rows, proposed), stored)
		}
	}
	var fresh []uint16
	for key, row := range rowOf {
		fresh, u.written[key] = append(fresh, row), true
	}
	if slices.Sort(fresh); err != nil || len(fresh) == 0 {
		return err
	}
	rows = pickRows(rows, fresh)
	if err := u.insert(rows); err != nil {
		return err
	}
	return stored(rows)
}

// overwrite updates rows, whose last column is their key, by those that were proposed in their place.
func (u *upserter) overwrite(existing, proposed *column.Changes, stored flow.Emit) error {
	both, ids := u.columnsOf(existing), existing.Vectors[len(u.table.Columns)]
	for at, v := range proposed.Vectors {
		both.Names, both.Vectors = append(both.Names, sql.ExcludedColumn(at)), append(both.Vectors, v)
	}
	passes, err := u.eval(u.where, both, nil)
	if err != nil {
		return err
	}
	var picked []uint16
	for row := range existing.Rows {
		if u.where == nil || passes[0].At(row).IsTrue() {
			picked, u.written[ids.TextAt(row)] = append(picked, uint16(row)), true
		}
	}
	if len(picked) == 0 {
		return nil
	}
	vectors, err := u.eval(u.set, both, picked)
	if err != nil {
		return err
	}
	rows := (&column.Changes{Rows: len(picked), Vectors: vectors}).Clone()
	if _, err := u.tx.Delete(u.table.ID, column.Gather(new(column.Scratch), ids, picked)); err != nil {
		return err
	} else if err := u.insert(rows); err != nil {
		return err
	}
	return stored(rows)
}

// pickRows returns a copy of some rows.
func pickRows(from *column.Changes, rows []uint16) *column.Changes {
	picked := &column.Changes{Rows: len(rows)}
	for _, v := range from.Vectors {
		picked.Vectors = append(picked.Vectors, column.Gather(new(column.Scratch), v, rows))
	}
	return picked.Clone()
}
