package objstore

import "testing"

func TestMemoryFaults(t *testing.T) {
	ctx, memory := t.Context(), NewMemory()
	memory.FailAt(2, Before)
	must(t, memory.Put(ctx, "a", []byte{1}))
	wantError(t, memory.Put(ctx, "b", nil), ErrInjected)
	must(t, memory.Put(ctx, "b", nil))

	memory.CrashAt(1, After)
	wantError(t, memory.Put(ctx, "landed", nil), ErrInjected)
	wantError(t, memory.Put(ctx, "lost", nil), ErrInjected)
	clone := memory.Clone()
	wantError(t, clone.Put(ctx, "landed", nil), ErrExists)
	must(t, clone.Put(ctx, "lost", nil))

	memory.Heal()
	must(t, clone.FlipByte("a", 0))
	for store, want := range map[*Memory]byte{memory: 1, clone: 0xfe} {
		if got, err := store.Get(ctx, "a"); err != nil || got[0] != want {
			t.Fatalf("got %v, %v, want %v", got, err, want)
		}
	}
}

func TestMemoryCapacity(t *testing.T) {
	ctx, memory := t.Context(), NewMemory()
	memory.SetCapacity(4)
	must(t, memory.Put(ctx, "a", []byte("123")))
	wantError(t, memory.Put(ctx, "b", []byte("12")), ErrFull)
	must(t, memory.Delete(ctx, "a"))
	must(t, memory.Put(ctx, "b", []byte("12")))
}
