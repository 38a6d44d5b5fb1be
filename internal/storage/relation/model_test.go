//go:build !race

package relation

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
)

// facts is a whole state. Every row, table and entry value has a number that is used once.
type facts map[fact]int64

// fact is a table (no name, no row), a row of one, or an entry (no table).
type fact struct {
	table uint64
	name  string // a key, or an entry's name
	row   int64  // without a key
}

func rowFact(table uint64, n int64) fact {
	if isKeyed(table) {
		return fact{table: table, name: keyOf(n)}
	}
	return fact{table: table, row: n}
}

func (f fact) isRow() bool { return f.table != 0 && f != fact{table: f.table} }

// draft is a transaction beside what it should see, has written (0 removes) and relies on.
type draft struct {
	tx           *Tx
	sees         facts
	wrote, needs facts
	dropped      []uint64
}

func newDraft(tx *Tx, on facts) *draft {
	return &draft{tx: tx, sees: maps.Clone(on), wrote: facts{}, needs: facts{}}
}

func (d *draft) need(f fact) {
	if _, known := d.needs[f]; !known {
		d.needs[f] = d.sees[f]
	}
}

func (d *draft) set(f fact, n int64) {
	d.need(fact{table: f.table})
	d.need(f)
	if d.wrote[f], d.sees[f] = n, n; n == 0 {
		delete(d.sees, f)
	}
}

func (d *draft) over(base facts) facts {
	next := maps.Clone(base)
	maps.DeleteFunc(next, func(f fact, _ int64) bool { return slices.Contains(d.dropped, f.table) })
	maps.Copy(next, d.wrote)
	maps.DeleteFunc(next, func(_ fact, n int64) bool { return n == 0 })
	return next
}

type model struct {
	*testing.T
	*rand.Rand
	objects *objstore.Memory
	store   *Store
	budget  *memory.Budget
	last    int64

	now      facts
	ids      map[int64]column.Value
	drafts   []*draft
	told     []*Commit // since retained
	retained uint64
	followed map[fact]int64 // weights of rows, by table and number
}

var modelTables = []uint64{1, 2, 3, 4}

func (m *model) fresh(n int) int64 {
	m.last += int64(n)
	return m.last - int64(n) + 1
}

func (m *model) act(d *draft) {
	table := modelTables[m.IntN(len(modelTables))]
	exists := d.sees[fact{table: table}] != 0
	switch n := m.IntN(40); {
	case n < 4:
		name := fmt.Sprint("e", m.IntN(3))
		if value := m.fresh(1); n == 0 {
			d.tx.Require(name)
			d.need(fact{name: name})
		} else if n == 1 {
			d.tx.SetEntry(name, nil)
			d.set(fact{name: name}, 0)
		} else {
			d.tx.SetEntry(name, fmt.Append(nil, value))
			d.set(fact{name: name}, value)
		}
	case !exists:
		wantError(m, insert(d.tx, table, 1, 1), ErrNoTable)
		must(m, create(table)(d.tx))
		d.set(fact{table: table}, m.fresh(1))
	case n < 5:
		must(m, d.tx.DropTable(table))
		for _, all := range []facts{d.sees, d.wrote, d.needs} {
			maps.DeleteFunc(all, func(f fact, _ int64) bool { return f.table == table && f.isRow() })
		}
		d.set(fact{table: table}, 0)
		d.dropped = append(d.dropped, table)
	case n < 30:
		count := 1 + m.IntN(4)
		if n < 8 && !isKeyed(table) {
			count = 1 + m.IntN(5000)
		}
		first, duplicate := m.fresh(count), -1
		for i := count - 1; i >= 0; i-- {
			if d.sees[rowFact(table, first+int64(i))] != 0 {
				duplicate = i
			}
		}
		err := insert(d.tx, table, first, count)
		if refusal, refused := errors.AsType[*DuplicateError](err); refused && refusal.Row == duplicate {
			return
		} else if err != nil || duplicate >= 0 {
			m.Fatalf("got %v with a duplicate at %d", err, duplicate)
		}
		for n := first; n < first+int64(count); n++ {
			d.set(rowFact(table, n), n)
		}
	default:
		divisor, most, from := 2+m.Int64N(9), m.IntN(2) == 0, m.Int64N(m.last)*m.Int64N(2)
		doomed := func(n int64) bool { return n >= from && (n%divisor == 0) != most }
		got, err := deleteWhere(m, d.tx, table, doomed)
		for f, n := range d.sees {
			if f.table == table && f.isRow() && doomed(n) {
				d.set(f, 0)
				got--
			}
		}
		if must(m, err); got != 0 {
			m.Fatalf("a delete's count is off by %d", got)
		}
	}
}

type state interface {
	Reader
	Entries(string) (map[string][]byte, error)
}

func (m *model) differs(r state, want facts) error {
	got, size := facts{}, len(want)
	entries, err := r.Entries("e")
	must(m, err)
	for name, value := range entries {
		var n int64
		_, _ = fmt.Sscan(string(value), &n)
		got[fact{name: name}] = n
	}
	snapshot, durable := r.(*Snapshot)
	for _, table := range modelTables {
		rows, err := read(m, r, table)
		if errors.Is(err, ErrNoTable) {
			continue
		}
		must(m, err)
		got[fact{table: table}] = want[fact{table: table}]
		for n, id := range rows {
			if earlier, known := m.ids[n]; known && earlier != id {
				m.Fatalf("the id of row %d went from %v to %v", n, earlier, id)
			}
			if got[rowFact(table, n)] = n; durable {
				m.ids[n] = id
			}
		}
		if durable && (snapshot.Rows(table) != int64(len(rows)) || (snapshot.Bytes(table) == 0) != (len(rows) == 0)) {
			m.Fatalf("table %d has %d rows, and says %d of %d bytes", table, len(rows), snapshot.Rows(table), snapshot.Bytes(table))
		}
		if isKeyed(table) {
			m.checkLookup(r, table, got)
		}
	}
	if !maps.Equal(got, want) {
		return fmt.Errorf("got %d facts, which differ from the %d expected", len(got), size)
	}
	return nil
}

func (m *model) checkLookup(r Reader, table uint64, scanned facts) {
	var keys []string
	var want, got []int64
	for range 20 {
		keys = append(keys, keyOf(m.Int64N(300)))
		if n := scanned[fact{table: table, name: keys[len(keys)-1]}]; n != 0 {
			want = append(want, n)
		}
	}
	must(m, r.Lookup(m.Context(), table, keys, []int{0}, func(rows *column.Changes) error {
		got = append(got, rows.Vectors[0].Ints()...)
		return nil
	}))
	if !slices.Equal(got, want) {
		m.Fatalf("looked up %v, want %v", got, want)
	}
}

func (m *model) storeDiffers(want facts) error {
	snapshot := m.store.Snapshot(nil)
	defer snapshot.Release()
	return m.differs(snapshot, want)
}

func (m *model) follow(c *Commit) {
	if len(m.told) > 0 && c.Position <= m.told[len(m.told)-1].Position {
		m.Errorf("position %d does not rise", c.Position)
	}
	m.told = append(m.told, c)
	for table, batches := range c.Changes {
		for _, rows := range batches {
			for row := range rows.Rows {
				f := fact{table: table, row: rows.Vectors[0].At(row).Int()}
				if m.followed[f] += rows.Weight(row); m.followed[f] < 0 || rows.Vectors[1].At(row) != textOf(f.row) {
					m.Errorf("the follower lost %v twice, or got a wrong text", f)
				}
			}
		}
	}
}

func spell(c *Commit) string {
	text := fmt.Append(nil, c.Position, c.Entries)
	for _, table := range modelTables {
		for _, rows := range c.Changes[table] {
			for row := range rows.Rows {
				text = column.AppendRow(append(text, byte(table), byte(rows.Weight(row))), rows.Vectors, row)
			}
		}
	}
	return string(text)
}

// reopen checks that the follower is told again what it was told before.
func (m *model) reopen() {
	for _, d := range m.drafts {
		d.tx.Rollback()
	}
	if found := faults(m, m.objects); found != nil {
		m.Fatal(found)
	}
	m.drafts, m.store = nil, open(m, m.objects)
	again := slices.Clone(m.told)
	must(m, m.store.Follow(m.Context(), m.retained, func(c *Commit) {
		if len(again) == 0 {
			m.follow(c)
		} else if spell(c) == spell(again[0]) {
			again = again[1:]
		} else {
			m.Fatalf("commit %d was replayed differently", c.Position)
		}
	}))
	if len(again) > 0 {
		m.Fatalf("%d commits were not replayed", len(again))
	}
}

func (m *model) injectFault() {
	switch timing := objstore.Timing(m.IntN(2)); m.IntN(12) {
	case 0:
		m.objects.FailAt(1+m.IntN(3), timing)
	case 1:
		m.objects.CrashAt(1+m.IntN(3), timing)
	case 2:
		m.objects.SetCapacity(1)
	}
}

func (m *model) heal() {
	m.objects.Heal()
	m.objects.SetCapacity(0)
}

// conclude follows the outcome of a commit that met no conflict.
func (m *model) conclude(d *draft, err error) {
	m.heal()
	next := d.over(m.now)
	if errors.Is(err, ErrInDoubt) {
		must(m, m.storeDiffers(m.now))
		if m.IntN(2) == 0 {
			m.store.Abandon()
			m.reopen()
		}
		update(m, m.store, func(*Tx) error { return nil })
		if m.storeDiffers(next) == nil {
			err = nil
		}
	}
	if err == nil {
		m.now = next
	} else if !errors.Is(err, objstore.ErrInjected) && !errors.Is(err, objstore.ErrFull) {
		m.Fatal(err)
	}
}

func (m *model) conflicts(d *draft, kind func(fact) bool) bool {
	for f, n := range d.needs {
		if m.now[f] != n && kind(f) {
			return true
		}
	}
	return false
}

func (m *model) stepDraft(at int) {
	d := m.drafts[at]
	switch n := m.IntN(8); {
	case n < 4:
		m.act(d)
	case n < 5 && !m.conflicts(d, func(f fact) bool { return f.table != 0 && !f.isRow() }):
		d.tx.Refresh()
		d.sees = d.over(m.now)
	case n < 6:
		must(m, m.differs(d.tx, d.sees))
	default:
		m.drafts = slices.Delete(m.drafts, at, at+1)
		if m.conflicts(d, func(fact) bool { return true }) {
			_, err := d.tx.Commit(m.Context())
			wantError(m, err, ErrConflict)
			return
		}
		m.injectFault()
		_, err := d.tx.Commit(m.Context())
		m.conclude(d, err)
	}
}

func (m *model) step() {
	switch n := m.IntN(40); {
	case n < 14:
		var d *draft
		_, err := m.store.Update(m.Context(), m.budget.Open(), func(tx *Tx) error {
			d = newDraft(tx, m.now)
			for range 1 + m.IntN(3) {
				m.act(d)
			}
			m.injectFault()
			return nil
		})
		m.conclude(d, err)
	case n < 32 && len(m.drafts) > 0:
		m.stepDraft(m.IntN(len(m.drafts)))
	case n < 35:
		m.drafts = append(m.drafts, newDraft(m.store.Begin(m.budget.Open()), m.now))
	case n < 38:
		if drop := m.IntN(len(m.told) + 1); drop > 0 {
			m.retained, m.told = m.told[drop-1].Position, m.told[drop:]
		}
		m.store.Retain(m.retained)
		m.objects.CrashAt(1+m.IntN(20), objstore.Timing(m.IntN(2)))
		if err := m.store.Checkpoint(m.Context()); !errors.Is(err, objstore.ErrInjected) {
			must(m, err)
		}
		m.heal()
	case n < 39:
		must(m, m.store.Close(m.Context()))
		if m.reopen(); m.store.Stats().ReplayBytes != 0 {
			m.Fatal("Close left something to replay")
		}
	default:
		m.store.Abandon()
		m.reopen()
	}
}

func TestAgainstModel(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			m := &model{
				T: t, Rand: rand.New(rand.NewPCG(seed, 0)), objects: objstore.NewMemory(), budget: memory.NewBudget("tests", math.MaxInt32),
				last: 1, now: facts{}, ids: map[int64]column.Value{}, followed: map[fact]int64{},
			}
			m.reopen()
			for range 15 {
				old, oldFacts, oldStore := m.store.Snapshot(nil), m.now, m.store
				for range 12 {
					m.step()
				}
				if must(t, m.storeDiffers(m.now)); oldStore == m.store {
					must(t, m.differs(old, oldFacts))
				}
				old.Release()
			}
			for f, n := range m.now {
				if f.isRow() && m.followed[fact{table: f.table, row: n}] != 1 {
					t.Fatalf("the follower lacks %v", f)
				}
			}
			m.store.Abandon()
			if m.reopen(); m.budget.Used() != 0 {
				t.Fatalf("%d bytes are still charged", m.budget.Used())
			}
		})
	}
}
