package manifest

import (
	"errors"
	"testing"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
)

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// takeOver commits each state as a new writer and collects the old manifests.
func takeOver(t *testing.T, store objstore.Store, states ...string) *Writer[string] {
	t.Helper()
	base, err := Load[string](t.Context(), store)
	if err != nil {
		wantError(t, err, ErrNone)
		base = New[string]()
	}
	w := NewWriter(store, base)
	for _, state := range states {
		wantError(t, w.Commit(t.Context(), state), nil)
	}
	wantError(t, w.Collect(t.Context()), nil)
	return w
}

func wantState(t *testing.T, store objstore.Store, want string) Manifest[string] {
	t.Helper()
	m, err := Load[string](t.Context(), store)
	if err != nil || m.State != want {
		t.Fatalf("got %+v, %v, want state %q", m, err, want)
	}
	return m
}

func TestEpochsRiseAndOldManifestsGo(t *testing.T) {
	store := objstore.NewMemory()
	takeOver(t, store, "a", "b")
	first := wantState(t, store, "b")
	takeOver(t, store, "c")
	second := wantState(t, store, "c")
	if second.Epoch != 2 || second.Number != 3 || second.StoreID != first.StoreID || first.StoreID == "" {
		t.Fatalf("%+v follows %+v", second, first)
	}
	if objects, _ := Series.List(t.Context(), store); len(objects) != 1 {
		t.Fatalf("left %v", objects)
	}
}

func TestOldWriterIsFenced(t *testing.T) {
	for name, states := range map[string][]string{"next number taken": {"new"}, "next number freed": {"x", "y", "new"}} {
		t.Run(name, func(t *testing.T) {
			store := objstore.NewMemory()
			old := takeOver(t, store, "old")
			newer := takeOver(t, store, states...)
			for range 4 {
				wantError(t, old.Commit(t.Context(), "stale"), objstore.ErrFenced)
			}
			wantError(t, old.Confirm(t.Context()), objstore.ErrFenced)
			wantError(t, newer.Confirm(t.Context()), nil)
			wantState(t, store, "new")
		})
	}
}

func TestOneOfTwoRivalsWinsTheEpoch(t *testing.T) {
	store, base := objstore.NewMemory(), New[string]()
	wantError(t, NewWriter(store, base).Commit(t.Context(), "same"), nil)
	wantError(t, NewWriter(store, base).Commit(t.Context(), "same"), objstore.ErrFenced)
}

func TestLostReplyIsRecognised(t *testing.T) {
	store := objstore.NewMemory()
	w := takeOver(t, store, "a")
	store.FailAt(1, objstore.After)
	wantError(t, w.Commit(t.Context(), "b"), nil)
	wantState(t, store, "b")
}

func TestCommitSupersedesOneInDoubt(t *testing.T) {
	for _, timing := range []objstore.Timing{objstore.Before, objstore.After} {
		store := objstore.NewMemory()
		w := takeOver(t, store, "a")
		store.CrashAt(1, timing)
		wantError(t, w.Commit(t.Context(), "b"), objstore.ErrInjected)
		doubted := w.InDoubt()
		store.Heal()
		wantError(t, w.Commit(t.Context(), "c"), nil)
		if !doubted || w.InDoubt() {
			t.Fatalf("in doubt: %v after the failure, %v after the success", doubted, w.InDoubt())
		}
		wantState(t, store, "c")
	}
}

func TestDamageNeverFallsBack(t *testing.T) {
	store := objstore.NewMemory()
	wantError(t, takeOver(t, store, "a").Commit(t.Context(), "b"), nil)
	wantError(t, store.FlipByte(Series.Name(2), 20), nil)
	_, err := Load[string](t.Context(), store)
	if corrupt, ok := errors.AsType[*column.CorruptError](err); !ok || corrupt.Object != Series.Name(2) {
		t.Fatalf("got %v", err)
	}
}
