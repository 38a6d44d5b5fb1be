package column

import (
	"slices"

	"github.com/zeebo/xxh3"
)

// Interner numbers distinct values from zero, in order of first sight. It is
// open-addressed over a flat vector because a Go map would cost a pointer and an
// allocation for each value. The zero Interner is empty.
type Interner struct {
	// Values holds each distinct value at its number. Callers only read it.
	Values Vector
	slots  []internSlot
}

type internSlot struct {
	hash uint32
	next uint32 // the value's number plus one; zero when the slot is free
}

// Hash returns a well-mixed hash of v. Stored states and filters depend on it.
func Hash(v Value) uint64 {
	if v.kind.IsText() {
		return xxh3.HashString(v.text)
	}
	return HashWord(v.kind, v.word)
}

// HashWord is Hash of a value that is not text.
func HashWord(kind Kind, word uint64) uint64 { return mix(word + uint64(kind)*0x9e3779b97f4a7c15) }

// mix is a bijection in which every output bit depends on every input bit.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Len is the number of distinct values.
func (t *Interner) Len() int { return len(t.Values.Words) }

// Bytes estimates the memory that t holds.
func (t *Interner) Bytes() int64 { return t.Values.Bytes() + 8*int64(len(t.slots)) }

// Clone returns an interner with the same values and storage of its own.
func (t *Interner) Clone() Interner {
	v := &t.Values
	return Interner{Vector{Kind: v.Kind, Kinds: slices.Clone(v.Kinds), Words: slices.Clone(v.Words), Data: slices.Clone(v.Data)}, slices.Clone(t.slots)}
}

// Reset forgets every value and keeps the buffers.
func (t *Interner) Reset() {
	t.Values.Reset()
	clear(t.slots)
}

// Intern returns the number of v, copying it if it is new.
func (t *Interner) Intern(v Value) uint32 {
	if 2*t.Len() >= len(t.slots) {
		t.grow()
	}
	hash := uint32(Hash(v))
	mask := uint32(len(t.slots) - 1)
	for at := hash & mask; ; at = (at + 1) & mask {
		slot := &t.slots[at]
		if slot.next == 0 {
			t.Values.Append(v)
			*slot = internSlot{hash, uint32(t.Len())}
			return slot.next - 1
		}
		if slot.hash == hash && t.holds(int(slot.next-1), v) {
			return slot.next - 1
		}
	}
}

func (t *Interner) holds(i int, v Value) bool {
	if t.Values.KindAt(i) != v.kind {
		return false
	}
	if v.kind.IsText() {
		return t.Values.TextAt(i) == v.text
	}
	return t.Values.Words[i] == v.word
}

func (t *Interner) grow() {
	old := t.slots
	t.slots = make([]internSlot, max(16, 2*len(old)))
	mask := uint32(len(t.slots) - 1)
	for _, slot := range old {
		if slot.next == 0 {
			continue
		}
		at := slot.hash & mask
		for t.slots[at].next != 0 {
			at = (at + 1) & mask
		}
		t.slots[at] = slot
	}
}
