package kv

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/manifest"
	"github.com/weirdb/weir/internal/storage/objstore"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, objects objstore.Store, dir string) (*DB, string) {
	t.Helper()
	db, note, err := Open(t.Context(), objects, Options{Dir: dir})
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db, string(note)
}

func checkpoint(t testing.TB, db *DB, note string) (int64, error) {
	c, err := db.Capture([]byte(note))
	if err != nil {
		return 0, err
	}
	return c.Upload(t.Context())
}

func contents(db *DB) (map[string]string, error) {
	s := db.Snapshot()
	defer s.Release()
	all := map[string]string{}
	it := s.Iterate(nil, nil)
	for it.Next() {
		all[string(it.Key())] = string(it.Value())
	}
	return all, it.Close()
}

func expect(t *testing.T, db *DB, want map[string]string) {
	t.Helper()
	got, err := contents(db)
	if must(t, err); !maps.Equal(got, want) {
		t.Fatalf("the store has %d keys, which differ from the %d expected", len(got), len(want))
	}
}

// run writes n ascending keys, and records them in the model if that succeeds.
func run(db *DB, model map[string]string, n, valueBytes int, tag string) error {
	w, written := db.NewSortedWriter(), map[string]string{}
	for i := range n {
		key, value := fmt.Sprintf("k%05d", i), tag+strings.Repeat("v", valueBytes)
		w.Set([]byte(key), []byte(value))
		written[key] = value
	}
	err := w.Commit()
	if err == nil {
		maps.Copy(model, written)
	}
	return err
}

func TestAgainstModel(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 1))
		objects, dir := objstore.NewMemory(), []string{"", t.TempDir()}[seed%2]
		db, _ := open(t, objects, dir)
		model := map[string]string{}
		candidates := map[string]map[string]string{"": {}}
		key := func() string { return fmt.Sprintf("k%05d", random.IntN(300)) }
		for step := range 100 {
			tag := fmt.Sprint(step)
			switch random.IntN(8) {
			case 0:
				must(t, run(db, model, 1+random.IntN(300), 8000, tag))
			case 1:
				start, end := key(), key()
				start, end = min(start, end), max(start, end)
				must(t, db.DeleteRange([]byte(start), []byte(end)))
				maps.DeleteFunc(model, func(k, _ string) bool { return k >= start && k < end })
			case 2, 3:
				c, err := db.Capture([]byte(tag))
				must(t, err)
				captured := maps.Clone(model)
				must(t, run(db, model, 3, 1, "after"+tag))
				objects.CrashAt(1+random.IntN(14), objstore.Timing(random.IntN(2)))
				if _, err = c.Upload(t.Context()); err == nil {
					clear(candidates)
				}
				objects.Heal()
				candidates[tag] = captured
			case 4:
				must(t, db.Close())
				var note string
				if db, note = open(t, objects, dir); candidates[note] == nil {
					t.Fatalf("seed %d: opened checkpoint %q", seed, note)
				}
				model = maps.Clone(candidates[note])
				candidates = map[string]map[string]string{note: candidates[note]}
				expect(t, db, model)
			default:
				w, set, gone := db.NewWriter(), key(), key()
				w.Set([]byte(set), []byte(tag))
				w.Delete([]byte(gone))
				must(t, w.Commit())
				model[set] = tag
				delete(model, gone)
			}
			for range 20 {
				k := key()
				value, found, err := db.Get([]byte("x"), []byte(k))
				if want, has := model[k]; err != nil || found != has || string(value) != "x"+want {
					t.Fatalf("seed %d, step %d: Get(%s) found %t, error %v", seed, step, k, found, err)
				}
			}
		}
		_, err := checkpoint(t, db, "last")
		must(t, err)
		m, err := loadListing(t.Context(), objects)
		must(t, err)
		if all, _ := objects.List(t.Context(), ""); len(all) != len(m.State.Tables)+1 {
			t.Fatalf("seed %d: %d objects for %d tables", seed, len(all), len(m.State.Tables))
		}
	}
}

func TestFilesAreLinkedAndUploadedOnce(t *testing.T) {
	root, work := t.TempDir(), t.TempDir()
	dir, err := objstore.OpenDir(root)
	must(t, err)
	defer dir.Close()
	objects, model := objstore.WithPrefix(dir, "state"), map[string]string{}
	linked := func() {
		t.Helper()
		stored, _ := filepath.Glob(filepath.Join(root, "state/files/*"))
		working, _ := filepath.Glob(filepath.Join(work, "*"))
		if len(stored) != 1 || len(working) != 1 {
			t.Fatalf("objects %v, working files %v", stored, working)
		}
		a, _ := os.Stat(stored[0])
		if b, _ := os.Stat(working[0]); !os.SameFile(a, b) {
			t.Fatal("the file was copied")
		}
	}
	db, _ := open(t, objects, work)
	must(t, run(db, model, 1200, 8000, "a"))
	if size, err := checkpoint(t, db, "one"); err != nil || size < 1200*8000 {
		t.Fatal(size, err)
	}
	linked()
	must(t, db.Close())
	must(t, os.WriteFile(filepath.Join(work, "stale"+workSuffix), []byte("stale"), 0o600))
	db, _ = open(t, objects, work)
	linked()
	if size, err := checkpoint(t, db, "two"); err != nil || size != 0 {
		t.Fatal(size, err)
	}
	expect(t, db, model)
	copied, _ := open(t, objects, "")
	expect(t, copied, model)
	if _, err := checkpoint(t, db, "three"); !errors.Is(err, objstore.ErrFenced) {
		t.Fatalf("the older writer got %v", err)
	}
}

func TestDamage(t *testing.T) {
	root := t.TempDir()
	objects, err := objstore.OpenDir(root)
	must(t, err)
	defer objects.Close()
	db, _ := open(t, objects, t.TempDir())
	model := map[string]string{}
	must(t, run(db, model, 100, 100, "a"))
	_, err = checkpoint(t, db, "")
	must(t, errors.Join(err, db.Close()))
	paths, _ := filepath.Glob(filepath.Join(root, "files/*"))
	sound, err := os.ReadFile(paths[0])
	must(t, err)
	for at := len(sound) - 1; at >= 0; at -= 1 + (len(sound)-at)/4 {
		damaged := slices.Clone(sound)
		damaged[at] ^= 0xff
		must(t, os.WriteFile(paths[0], damaged, 0o600))
		var corrupt *column.CorruptError
		faults := 0
		_, err := Check(t.Context(), objects, func(_ string, err error) {
			if errors.As(err, &corrupt) {
				faults++
			}
		})
		must(t, err)
		if _, _, err := Open(t.Context(), objects, Options{}); !errors.As(err, &corrupt) || faults != 1 {
			t.Fatalf("byte %d: a copy gave %v, and the check %d faults", at, err, faults)
		}
		db, _ := open(t, objects, t.TempDir())
		if got, err := contents(db); err == nil && !maps.Equal(got, model) || err != nil && !errors.As(err, &corrupt) {
			t.Fatalf("byte %d: %d keys, error %v", at, len(got), err)
		}
		must(t, db.Close())
	}
}

func TestNewerListingIsRefused(t *testing.T) {
	objects := objstore.NewMemory()
	must(t, manifest.NewWriter(objects, manifest.New[listing]()).Commit(t.Context(), listing{Version: listingVersion + 1}))
	if _, _, err := Open(t.Context(), objects, Options{}); !errors.Is(err, objstore.ErrNewerFormat) {
		t.Fatal(err)
	}
}

func TestFullWorkingDirectory(t *testing.T) {
	objects, model := objstore.NewMemory(), map[string]string{}
	db, _ := open(t, objects, "")
	var room atomic.Int64 // in writes
	db.files.disk = errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWrite && room.Add(-1) < 0 {
			return syscall.ENOSPC
		}
		return nil
	}))
	if err := run(db, model, 300, 8000, "a"); !errors.Is(err, objstore.ErrFull) {
		t.Fatalf("a run gave %v", err)
	}
	must(t, run(db, model, 100, 8000, "b"))
	room.Store(1)
	_, err := checkpoint(t, db, "flushed to memory")
	must(t, err)
	if err := run(db, model, 1, 1, "c"); !errors.Is(err, objstore.ErrFull) {
		t.Fatalf("a write gave %v", err)
	}
	expect(t, db, model)
	restored, _ := open(t, objects.Clone(), "")
	expect(t, restored, model)
	room.Store(1 << 30)
	must(t, run(db, model, 1, 1, "d"))
	expect(t, db, model)
}

func TestMisuse(t *testing.T) {
	db, _ := open(t, objstore.NewMemory(), "")
	w := db.NewSortedWriter()
	w.Set([]byte("b"), nil)
	w.Set([]byte("a"), nil)
	if w.Commit() == nil {
		t.Fatal("keys out of order were taken")
	}
	expect(t, db, map[string]string{})
	must(t, run(db, map[string]string{}, 1, 1, ""))
	s := db.Snapshot()
	defer s.Release()
	must(t, db.Close())
	if _, found, err := s.Get(nil, []byte("k00000")); !found || err != nil {
		t.Fatal(found, err)
	}
	if _, _, err := db.Get(nil, nil); !errors.Is(err, ErrClosed) || !errors.Is(db.NewWriter().Commit(), ErrClosed) {
		t.Fatal(err)
	}
}
