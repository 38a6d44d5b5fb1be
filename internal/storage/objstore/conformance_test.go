package objstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func openDir(t *testing.T, path string) *Dir {
	t.Helper()
	dir, err := OpenDir(path)
	must(t, err)
	t.Cleanup(func() { must(t, dir.Close()) })
	return dir
}

func TestConformance(t *testing.T) {
	stores := map[string]func(*testing.T) Store{
		"memory": func(*testing.T) Store { return NewMemory() },
		"dir":    func(t *testing.T) Store { return openDir(t, t.TempDir()) },
		"prefix": func(t *testing.T) Store {
			memory := NewMemory()
			must(t, memory.Put(t.Context(), "shards/00/a", nil))
			return WithPrefix(memory, "shards/0")
		},
	}
	cases := map[string]func(*testing.T, Store){
		"put if absent": putsIfAbsent, "one winner": hasOneWinner, "ranges": readsRanges,
		"list": listsInOrder, "delete": deletes, "refusals": refusesBadRequests,
	}
	for kind, open := range stores {
		for name, run := range cases {
			t.Run(kind+"/"+name, func(t *testing.T) { run(t, open(t)) })
		}
	}
}

func putsIfAbsent(t *testing.T, store Store) {
	_, err := store.Get(t.Context(), "a/b")
	wantError(t, err, ErrNotFound)
	data := []byte("first")
	must(t, store.Put(t.Context(), "a/b", data))
	clear(data)
	wantError(t, store.Put(t.Context(), "a/b", []byte("second")), ErrExists)
	for range 2 {
		got, err := store.Get(t.Context(), "a/b")
		if err != nil || string(got) != "first" {
			t.Fatalf("got %q, %v", got, err)
		}
		clear(got)
	}
}

func hasOneWinner(t *testing.T, store Store) {
	var wins atomic.Int32
	var racers sync.WaitGroup
	for i := range 8 {
		racers.Go(func() {
			if err := store.Put(t.Context(), "new/folder/slot", fmt.Append(nil, i)); err == nil {
				wins.Add(1)
			} else if !errors.Is(err, ErrExists) {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	if wins.Load() != 1 {
		t.Fatalf("%d puts won", wins.Load())
	}
}

func readsRanges(t *testing.T, store Store) {
	must(t, store.Put(t.Context(), "digits", []byte("0123456789")))
	for span, want := range map[[2]int64]string{{0, 10}: "0123456789", {3, 2}: "34", {10, 0}: ""} {
		if got, err := store.GetRange(t.Context(), "digits", span[0], span[1]); err != nil || string(got) != want {
			t.Errorf("range %v: got %q, %v", span, got, err)
		}
	}
	for _, span := range [][2]int64{{8, 3}, {11, 0}, {-1, 2}, {1, -1}, {1, math.MaxInt64}} {
		_, err := store.GetRange(t.Context(), "digits", span[0], span[1])
		wantError(t, err, io.ErrUnexpectedEOF)
	}
}

func listsInOrder(t *testing.T, store Store) {
	all := []Object{{"a-b", 3}, {"a/b/c", 5}, {"a/bc", 4}, {"b", 1}}
	for _, object := range slices.Backward(all) {
		must(t, store.Put(t.Context(), object.Name, []byte(object.Name)))
	}
	for prefix, want := range map[string][]Object{"": all, "a": all[:3], "a/b": all[1:3], "a/b/": all[1:2], "c/": nil} {
		if got, err := store.List(t.Context(), prefix); err != nil || !slices.Equal(got, want) {
			t.Errorf("prefix %q: got %v, %v, want %v", prefix, got, err, want)
		}
	}
}

func deletes(t *testing.T, store Store) {
	for _, content := range []string{"old", "new"} {
		must(t, store.Put(t.Context(), "a", []byte(content)))
		if got, err := store.GetRange(t.Context(), "a", 0, 3); err != nil || string(got) != content {
			t.Fatalf("got %q, %v, want %q", got, err, content)
		}
		must(t, store.Delete(t.Context(), "a"))
		must(t, store.Delete(t.Context(), "a"))
		_, err := store.GetRange(t.Context(), "a", 0, 3)
		wantError(t, err, ErrNotFound)
	}
}

func refusesBadRequests(t *testing.T, store Store) {
	for _, name := range []string{"", "/a", "a/", "a//b", "../a", "a/../b", lockName, `a\b`} {
		if store.Put(t.Context(), name, nil) == nil {
			t.Errorf("put accepted the name %q", name)
		}
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, store.Put(cancelled, "a", nil), context.Canceled)
	if objects, err := store.List(t.Context(), ""); err != nil || len(objects) != 0 {
		t.Fatalf("refused puts left %v, %v", objects, err)
	}
}
