package state

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

type mapDisk struct {
	records map[string]string
	fail    bool
}

func (d *mapDisk) Get(dst, key []byte) ([]byte, bool, error) {
	value, found := d.records[string(key)]
	return append(dst, value...), found, nil
}

type mapWriter struct {
	records map[string]string
	last    []byte
}

func (w *mapWriter) Set(key, value []byte) error {
	err := w.Delete(key)
	w.records[string(key)] = string(value)
	return err
}

func (w *mapWriter) Delete(key []byte) error {
	if bytes.Compare(key, w.last) <= 0 {
		return fmt.Errorf("key %q follows %q", key, w.last)
	}
	w.last = bytes.Clone(key)
	delete(w.records, string(key))
	return nil
}

var errInjected = errors.New("injected")

func (d *mapDisk) Save(write func(Writer) error) error {
	w := &mapWriter{records: maps.Clone(d.records)}
	if err := write(w); err != nil {
		return err
	} else if d.fail {
		return errInjected
	}
	d.records = w.records
	return nil
}

func (d *mapDisk) snapshot() Range {
	records := d.records
	return func(prefix []byte, visit func(key, value []byte) error) error {
		for key, value := range records {
			if rest, found := strings.CutPrefix(key, string(prefix)); found {
				if err := visit([]byte(rest), []byte(value)); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// rig does to a store, at random, all that a runtime may do between steps.
type rig struct {
	t      *testing.T
	random *rand.Rand
	disk   *mapDisk
	pool   *Pool
	store  *Store
	table  *Table
	save   *Save
}

func newRig(t *testing.T, seed uint64) *rig {
	r := &rig{t: t, random: rand.New(rand.NewPCG(seed, 1)), disk: &mapDisk{records: map[string]string{}}}
	r.pool = &Pool{Disk: r.disk}
	r.pool.SetLimit(1 << 30)
	if seed%3 == 0 {
		r.pool.SetLimit(24 << 10)
	}
	r.store = NewStore(r.pool, []byte("v"), false)
	r.table = r.store.NewTable()
	return r
}

func (r *rig) write(fail bool) {
	if r.save == nil {
		return
	}
	r.disk.fail = fail
	if err := r.save.Write(r.disk); err != nil && !errors.Is(err, errInjected) {
		r.t.Fatal(err)
	}
	r.save, r.disk.fail = nil, false
}

func (r *rig) disturb() {
	switch r.random.IntN(200) {
	case 0, 1:
		r.write(false)
		r.save = Freeze(r.store)
		if r.pool.Limit() < 1<<30 { // A spill would wait for it.
			r.write(false)
		}
	case 2, 3:
		r.write(r.random.IntN(4) == 0)
	case 4, 5:
		r.store.Tidy(0)
	case 6:
		r.store.Tidy(r.random.Float64())
	case 7:
		r.write(false)
		r.save = Freeze(r.store)
		r.write(false)
		if r.store.Release(); r.pool.Bytes() != 0 {
			r.t.Fatalf("%d bytes are held after release", r.pool.Bytes())
		}
		r.store = NewStore(r.pool, []byte("v"), true)
		if r.table = r.store.NewTable(); r.random.IntN(2) == 0 {
			if err := r.store.Warm(r.disk.snapshot()); err != nil {
				r.t.Fatal(err)
			}
		}
	}
	if err := r.store.Err(); err != nil {
		r.t.Fatal(err)
	}
}

func TestMapAndItsSnapshotsMatchAModel(t *testing.T) {
	for seed := range uint64(12) {
		r, model := newRig(t, seed), map[string]string{}
		checkSnapshot := func() {}
		for step := range 20000 {
			r.disturb()
			name := fmt.Sprint(r.random.IntN(600))
			key := KeyOf([]byte(name))
			m := r.table.Of(key)
			want, present := model[name]
			if r.random.IntN(2) == 0 {
				if got, found := m.Get(key); found != present || string(got) != want {
					t.Fatalf("seed %d, step %d: %s is %q, %v; want %q, %v", seed, step, name, got, found, want, present)
				}
			}
			value := strings.Repeat(fmt.Sprint(step), r.random.IntN(12))
			switch choice := r.random.IntN(4); {
			case choice == 0:
				m.Delete(key)
				delete(model, name)
			case choice == 1 && present:
				m.Get(key)
				copy(m.Resize(key, len(want)+1)[len(want):], "+")
				model[name] = want + "+"
			case choice == 1:
				m.Insert(key, []byte(value))
				model[name] = value
			case choice == 2 && present:
				_, place, _ := m.GetAt(key)
				if r.store.Tidy(float64(r.random.IntN(500) / 499)); !place.Overwrite([]byte(value)) {
					m.Put(key, []byte(value))
				}
				model[name] = value
			default:
				m.Put(key, []byte(value))
				model[name] = value
			}
			if r.random.IntN(300) != 0 {
				continue
			}
			checkSnapshot()
			snapshot, saved, then := r.table.Snapshot(), r.disk.snapshot(), maps.Clone(model)
			checkSnapshot = func() {
				got, visits := map[string]string{}, 0
				err := snapshot.Each(saved, func(key, value []byte) error {
					got[string(key)], visits = string(value), visits+1
					return nil
				})
				if err != nil || visits != len(then) || !maps.Equal(got, then) {
					t.Fatalf("seed %d: the snapshot of step %d has %d records, want %d: %v", seed, step, visits, len(then), err)
				}
			}
		}
	}
}

func TestBagsMatchAModel(t *testing.T) {
	for seed := range uint64(12) {
		r := newRig(t, seed)
		model := [3][]string{}
		bags := NewBags(r.table)
		for step := range 12000 {
			if r.disturb(); bags.table != r.table {
				bags = NewBags(r.table)
			}
			which := min(r.random.IntN(12), 2)
			key, bag := KeyOf([]byte{byte(which)}), &model[which]
			change := Entry{fmt.Appendf(nil, "%d%s", r.random.IntN(900), strings.Repeat("x", int(seed)*5)), 1}
			if growing := step/2000%2 == 0; len(*bag) > 0 && (r.random.IntN(4) == 0) == growing {
				at := r.random.IntN(len(*bag))
				change = Entry{[]byte((*bag)[at]), -1}
				*bag = slices.Delete(*bag, at, at+1)
			} else {
				*bag = append(*bag, string(change.Bytes))
			}
			if total := bags.Add(key, change); total != int64(len(*bag)) {
				t.Fatalf("seed %d, step %d: the total is %d, want %d", seed, step, total, len(*bag))
			}
			if r.random.IntN(10+int(seed)*20) != 0 {
				continue
			}
			var got []string
			collect := func(e Entry) bool {
				got = append(got, slices.Repeat([]string{string(e.Bytes)}, int(e.Weight))...)
				return true
			}
			want := slices.Sorted(slices.Values(*bag))
			if r.random.IntN(2) == 0 {
				bags.Each(key, collect)
				slices.Sort(got)
			} else {
				from := fmt.Sprint(r.random.IntN(900))
				bags.Ascend(key, []byte(from), collect)
				want = slices.DeleteFunc(want, func(s string) bool { return s < from })
			}
			if !slices.Equal(got, want) {
				t.Fatalf("seed %d, step %d: got %d entries, want %d", seed, step, len(got), len(want))
			}
		}
		for which, bag := range model {
			for _, entry := range bag {
				bags.Add(KeyOf([]byte{byte(which)}), Entry{[]byte(entry), -1})
			}
		}
		r.write(false)
		r.save = Freeze(r.store)
		if r.write(false); len(r.disk.records) != 0 {
			t.Fatalf("seed %d: empty bags leave %d records", seed, len(r.disk.records))
		}
	}
}
