package relation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/kv"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/wal"
)

// flaky is slow enough for commits to queue, and fails some of its log puts in each way.
type flaky struct {
	*objstore.Memory
	puts atomic.Int64
	on   atomic.Bool
}

func (f *flaky) Put(ctx context.Context, name string, parts ...[]byte) error {
	if !f.on.Load() || !strings.HasPrefix(name, wal.Series.Prefix) {
		return f.Memory.Put(ctx, name, parts...)
	}
	time.Sleep(time.Millisecond)
	switch f.puts.Add(1) % 17 {
	case 3:
		return objstore.ErrFull
	case 7, 8, 11:
		return objstore.ErrInjected
	case 14:
		return errors.Join(f.Memory.Put(ctx, name, parts...), objstore.ErrInjected)
	}
	return f.Memory.Put(ctx, name, parts...)
}

// Each commit counts up an entry, and replaces a row of each table with one of that number.
func TestWritersBuildOnEachOther(t *testing.T) {
	objects := &flaky{Memory: objstore.NewMemory()}
	s := open(t, objects)
	update(t, s, func(tx *Tx) error { return errors.Join(create(1)(tx), create(2)(tx)) })
	var followed uint64
	must(t, s.Follow(t.Context(), 0, func(c *Commit) { followed = c.Position }))
	s.Retain(math.MaxUint64)
	count := func(value []byte) int64 {
		n, _ := strconv.ParseInt(string(value), 10, 64)
		return n
	}
	consistent := func(r Reader, n int64) error {
		for table := range uint64(2) {
			if rows, err := read(t, r, table+1); err != nil || len(rows) != int(min(n, 1)) || n > 0 && rows[n].IsNull() {
				return fmt.Errorf("table %d holds %v at %d; error %w", table+1, rows, n, err)
			}
		}
		return nil
	}
	advance := func(tx *Tx) error {
		n := count(tx.Entry("n"))
		err := consistent(tx, n)
		tx.SetEntry("n", fmt.Append(nil, n+1))
		for table := range uint64(2) {
			_, deleteErr := deleteWhere(t, tx, table+1, func(int64) bool { return true })
			err = errors.Join(err, deleteErr, insert(tx, table+1, n+1, 1))
		}
		return err
	}
	objects.on.Store(true)
	var acknowledged, doubted atomic.Int64
	var group sync.WaitGroup
	for writer := range 8 {
		group.Go(func() {
			for i := range 60 {
				var err error
				if writer > 1 {
					_, err = s.Update(t.Context(), nil, advance)
				} else if tx := s.Begin(nil); advance(tx) != nil {
					err = errors.New("a transaction saw half a commit")
				} else {
					_, err = tx.Commit(t.Context())
				}
				switch {
				case err == nil:
					acknowledged.Add(1)
				case errors.Is(err, ErrInDoubt):
					doubted.Add(1)
				case !errors.Is(err, objstore.ErrInjected) && !errors.Is(err, objstore.ErrFull) && (writer > 1 || !errors.Is(err, ErrConflict)):
					t.Error(err)
				}
				least := acknowledged.Load()
				snapshot := s.Snapshot(func(now *Snapshot) {
					if now.Position() != followed {
						t.Errorf("a snapshot is at %d and the follower at %d", now.Position(), followed)
					}
				})
				if n := count(snapshot.Entry("n")); n < least || consistent(snapshot, n) != nil {
					t.Errorf("a snapshot has %d of %d commits, or half of one", n, least)
				}
				if snapshot.Release(); writer == 0 && i%10 == 0 {
					_ = s.Checkpoint(t.Context())
				}
			}
		})
	}
	group.Wait()
	stats := s.Stats()
	s.Abandon()
	snapshot := open(t, objects.Memory).Snapshot(nil)
	defer snapshot.Release()
	n := count(snapshot.Entry("n"))
	if must(t, consistent(snapshot, n)); n < acknowledged.Load() || n > acknowledged.Load()+doubted.Load() || stats.Syncs >= stats.Commits {
		t.Fatalf("%d commits stand, of %d acknowledged and %d in doubt; %+v", n, acknowledged.Load(), doubted.Load(), stats)
	}
}

func TestSmallInsertsFoldAndKeepTheirIDs(t *testing.T) {
	s := open(t, objstore.NewMemory())
	update(t, s, create(2))
	want := map[int64]column.Value{}
	for n := range int64(3000) {
		update(t, s, func(tx *Tx) error { return insert(tx, 2, 3*n, 3) })
		for i := 3 * n; i < 3*n+3; i++ {
			want[i] = column.IntValue(i)
		}
		if n%500 == 40 {
			doomed := func(i int64) bool { return i > 3*n-100 && i%3 > 0 }
			update(t, s, func(tx *Tx) error { _, err := deleteWhere(t, tx, 2, doomed); return err })
			maps.DeleteFunc(want, func(i int64, _ column.Value) bool { return doomed(i) })
		}
	}
	snapshot := s.Snapshot(nil)
	defer snapshot.Release()
	batches := 0
	must(t, snapshot.Scan(t.Context(), 2, nil, func(*column.Changes) error { batches++; return nil }))
	if got, err := read(t, snapshot, 2); err != nil || !maps.Equal(got, want) || batches > foldEvery+8 {
		t.Fatalf("%d rows in %d batches, want %d; %v", len(got), batches, len(want), err)
	}
}

func TestLogIsKeptWhileItIsNeeded(t *testing.T) {
	objects := objstore.NewMemory()
	s := open(t, objects)
	wantKept := func(want int) {
		t.Helper()
		must(t, s.Checkpoint(t.Context()))
		listed, err := wal.Series.List(t.Context(), objects)
		if must(t, err); len(listed) != want+1 || s.Stats().LogObjects != want {
			t.Fatalf("the log is %v, want a fence and %d more", listed, want)
		}
	}
	update(t, s, create(2))
	inserted := update(t, s, func(tx *Tx) error { return insert(tx, 2, 0, 5*column.MaxRows) })
	if same := update(t, s, func(tx *Tx) error { return insert(tx, 2, 0, 0) }); same != inserted {
		t.Fatal("a commit without changes was logged")
	}
	wantKept(2)
	s.Retain(inserted)
	if wantKept(1); objects.Used() > s.Stats().Bytes*11/10 {
		t.Fatalf("%d bytes are stored for %d of rows", objects.Used(), s.Stats().Bytes)
	}
	if s.Follow(t.Context(), 0, func(*Commit) {}) == nil {
		t.Fatal("a truncated log was followed")
	}
	old := s.Snapshot(nil)
	s.Retain(update(t, s, func(tx *Tx) error {
		_, err := deleteWhere(t, tx, 2, func(n int64) bool { return n >= column.MaxRows })
		return err
	}))
	wantKept(1)
	if rows, err := read(t, old, 2); err != nil || len(rows) != 5*column.MaxRows {
		t.Fatal(len(rows), err)
	}
	old.Release()
	wantKept(0)
	wantRows(t, open(t, objects.Clone()), 2, column.MaxRows)

	update(t, s, func(tx *Tx) error { return insert(tx, 2, 1<<20, column.MaxRows) })
	s.Retain(update(t, s, func(tx *Tx) error { return tx.DropTable(2) }))
	wantKept(0)
}

func TestRefusals(t *testing.T) {
	s := open(t, objstore.NewMemory())
	update(t, s, func(tx *Tx) error { return errors.Join(create(1)(tx), create(2)(tx)) })
	tx := s.Begin(memory.NewBudget("tests", 200_000).Open())
	defer tx.Rollback()
	wantError(t, insert(tx, 2, 0, 10_000), memory.ErrTooLarge)
	if duplicate, _ := errors.AsType[*DuplicateError](insert(tx, 1, 0, 301)); duplicate == nil || duplicate.Row != 300 {
		t.Fatal(duplicate)
	}
	one, failed := column.Of(column.IntValue(1)), column.Of(column.FailureValue("22012", "division by zero"))
	_, deleteErr := tx.Delete(1, one)
	for i, err := range []error{
		deleteErr, create(1)(tx), tx.CreateTable(9, MaxWidth+1, false), tx.DropTable(9),
		tx.Insert(2, nil, &column.Changes{Rows: 1, Vectors: []*column.Vector{one}}),
		tx.Insert(2, nil, &column.Changes{Rows: 2, Vectors: []*column.Vector{one, one}}),
		tx.Insert(2, nil, &column.Changes{Rows: 1, Vectors: []*column.Vector{one, failed}}),
		tx.Insert(1, nil, &column.Changes{Rows: 1, Vectors: []*column.Vector{one, one}}),
		tx.Insert(1, one, &column.Changes{Rows: 1, Vectors: []*column.Vector{one, one}}),
		tx.Scan(t.Context(), 2, []int{2}, nil), tx.Lookup(t.Context(), 2, nil, nil, nil),
	} {
		if err == nil {
			t.Errorf("call %d was not refused", i)
		}
	}
	must(t, insert(tx, 2, 0, 3))
	must(t, tx.Scan(t.Context(), 2, nil, func(*column.Changes) error { return insert(tx, 2, 3, 3) }))
	_, err := tx.Commit(t.Context())
	must(t, err)
	wantRows(t, s, 1, 0)
	wantRows(t, s, 2, 6)
	must(t, s.Close(t.Context()))
	_, err = s.Update(t.Context(), nil, create(3))
	wantError(t, err, ErrClosed)
}

func TestFullDiskAndFencing(t *testing.T) {
	objects := objstore.NewMemory()
	old := open(t, objects)
	update(t, old, func(tx *Tx) error { return errors.Join(create(1)(tx), insert(tx, 1, 0, 5)) })
	objects.SetCapacity(objects.Used())
	s := open(t, objects)
	wantRows(t, s, 1, 5)
	_, err := s.Update(t.Context(), nil, create(2))
	wantError(t, err, objstore.ErrFull)
	objects.SetCapacity(0)
	update(t, old, func(tx *Tx) error { return insert(tx, 1, 5, 5) })
	update(t, s, create(2))
	wantRows(t, s, 1, 10)
	_, err = old.Update(t.Context(), nil, create(3))
	wantError(t, err, objstore.ErrFenced)
	wantError(t, old.Checkpoint(t.Context()), objstore.ErrFenced)
}

func TestDamageIsNamed(t *testing.T) {
	sound := objstore.NewMemory()
	s := open(t, sound)
	s.Retain(math.MaxUint64)
	update(t, s, func(tx *Tx) error { return errors.Join(create(2)(tx), insert(tx, 2, 0, 5000)) })
	must(t, s.Checkpoint(t.Context()))
	update(t, s, func(tx *Tx) error { return insert(tx, 2, 5000, 1) })
	s.Abandon()
	all, err := sound.List(t.Context(), "")
	must(t, err)
	for _, object := range all {
		for _, missing := range []bool{false, true} {
			if object.Name == wal.Series.Name(1) || missing && object == all[len(all)-2] {
				continue // Nothing reads an old fence, and the end of the log cannot be missed.
			}
			objects := sound.Clone()
			if must(t, objects.FlipByte(object.Name, object.Size/2)); missing {
				must(t, objects.Delete(t.Context(), object.Name))
			}
			found := faults(t, objects)
			s, err := Open(t.Context(), objects, Options{Manual: true})
			if err == nil {
				snapshot := s.Snapshot(nil)
				_, err = read(t, snapshot, 2)
				snapshot.Release()
				s.Abandon()
			}
			if corrupt, _ := errors.AsType[*column.CorruptError](err); corrupt == nil || !strings.HasPrefix(object.Name, corrupt.Object) || len(found) != 1 {
				t.Errorf("%s, missing %t: got %v, and the check %v", object.Name, missing, err, found)
			}
		}
	}
}

func TestNewerFormatsAreRefused(t *testing.T) {
	logged := objstore.NewMemory()
	s := open(t, logged)
	must(t, s.log.Append(t.Context(), wal.Record{Type: recordCommit + 1}))

	noted := objstore.NewMemory()
	db, _, err := kv.Open(t.Context(), noted, kv.Options{})
	must(t, err)
	defer db.Close()
	c, err := db.Capture(fmt.Appendf(nil, `{"version": %d}`, noteVersion+1))
	must(t, err)
	_, err = c.Upload(t.Context())
	must(t, err)

	for _, objects := range []objstore.Store{logged, noted} {
		wantError(t, errors.Join(faults(t, objects)...), objstore.ErrNewerFormat)
		_, err := Open(t.Context(), objects, Options{})
		wantError(t, err, objstore.ErrNewerFormat)
	}
}
