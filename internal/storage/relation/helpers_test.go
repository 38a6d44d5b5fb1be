package relation

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
)

func must(t testing.TB, err error) {
	t.Helper()
	wantError(t, err, nil)
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func open(t testing.TB, objects objstore.Store) *Store {
	t.Helper()
	s, err := Open(t.Context(), objects, Options{Manual: true})
	must(t, err)
	t.Cleanup(s.Abandon)
	return s
}

func update(t testing.TB, s *Store, f func(*Tx) error) uint64 {
	t.Helper()
	position, err := s.Update(t.Context(), nil, f)
	must(t, err)
	return position
}

// Test tables have a number and a text that follows from it. Those with odd ids are keyed.
func isKeyed(table uint64) bool { return table%2 == 1 }

func create(table uint64) func(*Tx) error {
	return func(tx *Tx) error { return tx.CreateTable(table, 2, isKeyed(table)) }
}

func textOf(n int64) column.Value {
	if n%1000 == 7 {
		return column.Value{}
	}
	return column.StringValue(fmt.Sprint(n, strings.Repeat("x", int(n%50))))
}

func keyOf(n int64) string { return fmt.Sprint("k", n%300) }

// insert adds the rows numbered from first.
func insert(tx *Tx, table uint64, first int64, count int) error {
	var keys *column.Vector
	if isKeyed(table) {
		keys = new(column.Vector)
	}
	rows := column.NewChanges(2)
	for n := first; n < first+int64(count); n++ {
		rows.Vectors[0].Append(column.IntValue(n))
		rows.Vectors[1].Append(textOf(n))
		if rows.Rows++; keys != nil {
			keys.Append(column.StringValue(keyOf(n)))
		}
	}
	if first%2 == 0 {
		return tx.Adopt(table, keys, rows)
	}
	err := tx.Insert(table, keys, rows)
	clear(rows.Vectors[0].Words)
	return err
}

// deleteWhere deletes while it scans, as a statement does.
func deleteWhere(t testing.TB, tx *Tx, table uint64, doomed func(n int64) bool) (total int, err error) {
	err = tx.Scan(t.Context(), table, []int{RowID, 0}, func(rows *column.Changes) error {
		ids := new(column.Vector)
		for row := range rows.Rows {
			if doomed(rows.Vectors[1].At(row).Int()) {
				ids.Append(rows.Vectors[0].At(row))
			}
		}
		ids.AppendAll(new(*ids))
		deleted, err := tx.Delete(table, ids)
		total += deleted
		return err
	})
	return total, err
}

// read returns the id of each row by its number.
func read(t testing.TB, r Reader, table uint64) (map[int64]column.Value, error) {
	found := map[int64]column.Value{}
	return found, r.Scan(t.Context(), table, []int{1, RowID, 0}, func(rows *column.Changes) error {
		if rows.Rows < 1 || rows.Rows > column.MaxRows || rows.Weights != nil {
			return fmt.Errorf("a batch has %d rows and the weights %v", rows.Rows, rows.Weights)
		}
		for row := range rows.Rows {
			n := rows.Vectors[2].At(row).Int()
			if _, doubled := found[n]; doubled || rows.Vectors[0].At(row) != textOf(n) {
				return fmt.Errorf("row %d is doubled or has the text %v", n, rows.Vectors[0].At(row))
			}
			found[n] = rows.Vectors[1].At(row).Clone()
		}
		return nil
	})
}

func wantRows(t testing.TB, s *Store, table uint64, want int) {
	t.Helper()
	snapshot := s.Snapshot(nil)
	defer snapshot.Release()
	got, err := read(t, snapshot, table)
	if must(t, err); len(got) != want || snapshot.Rows(table) != int64(want) {
		t.Fatalf("table %d has %d rows and says %d, want %d", table, len(got), snapshot.Rows(table), want)
	}
}

func faults(t testing.TB, objects objstore.Store) (found []error) {
	t.Helper()
	must(t, Check(t.Context(), objects, func(_ string, err error) {
		if err != nil {
			found = append(found, err)
		}
	}))
	return found
}
