package state

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"sort"
)

// pageBytes is about the most that a bag keeps in one record.
const pageBytes = 2048

// Bags keeps a multiset of entries under each key of a table. No key may be a prefix of another.
// It holds buffers, so each worker needs its own.
//
// Adding only appends, to the bag's head record and from there to loose pages, since most bags are
// never read in order. One that is, or that gathers retractions, is settled into sorted pages.
type Bags struct {
	table *Table

	pageKey, page, encoded, loose []byte
	entries, merged, held         []Entry
	directory, nextDirectory      []Entry
}

// NewBags returns a worker's access to the bags of a table.
func NewBags(table *Table) *Bags { return &Bags{table: table} }

// head starts a bag's own record, and the newest entries follow it. Page 0 is the directory, which lists
// the first entry and the number of each sorted page. The pages from loose up to next are not sorted.
type head struct {
	total       int64
	loose, next uint32
	// retractions counts those not yet settled.
	retractions uint32
	sorted      bool
}

const headBytes = 20

func readHead(value []byte) head {
	last := word.Uint32(value[16:])
	return head{int64(word.Uint64(value)), word.Uint32(value[8:]) + 1, word.Uint32(value[12:]) + 1, last >> 1, last&1 != 0}
}

func (h head) put(value []byte) {
	word.PutUint64(value, uint64(h.total))
	word.PutUint32(value[8:], h.loose-1)
	word.PutUint32(value[12:], h.next-1)
	last := h.retractions << 1
	if h.sorted {
		last++
	}
	word.PutUint32(value[16:], last)
}

func (h head) hasDirectory() bool { return h.loose > 1 }

func (b *Bags) open(m *Map, key Key) (h head, newest []byte, found bool) {
	value, found := m.Get(key)
	if !found {
		return head{loose: 1, next: 1}, nil, false
	} else if len(value) < headBytes {
		m.store.Fail(ErrDamaged)
		return head{loose: 1, next: 1}, nil, false
	}
	return readHead(value), value[headBytes:], true
}

func (b *Bags) keyOfPage(key Key, page uint32) Key {
	b.pageKey = binary.BigEndian.AppendUint32(append(b.pageKey[:0], key.Bytes...), page)
	return KeyOf(b.pageKey)
}

func (b *Bags) readPage(m *Map, key Key, page uint32) []byte {
	value, found := m.Get(b.keyOfPage(key, page))
	if !found {
		m.store.Fail(ErrDamaged)
	}
	return value
}

// Total returns the weight of all that a bag holds.
func (b *Bags) Total(key Key) int64 {
	h, _, _ := b.open(b.table.Of(key), key)
	return h.total
}

// Add changes a bag, and returns its new total. It may take out only what is there.
// Either all the entries of a bag are empty or none is.
func (b *Bags) Add(key Key, entries ...Entry) int64 {
	m := b.table.Of(key)
	h, newest, found := b.open(m, key)
	size := 0
	for _, e := range entries {
		if h.total, size = h.total+e.Weight, size+entryBytes(e); e.Weight < 0 && size > 0 {
			h.retractions++
		}
	}
	if h.total <= 0 {
		if h.total < 0 {
			m.store.Fail(ErrDamaged)
		}
		b.drop(m, key, h)
		return 0
	}
	// The entries are written straight into their record.
	var into []byte
	switch h.sorted = !found && len(entries) == 1; {
	case !found:
		into = m.write(key, headBytes+size, false, true)
		h.put(into)
	case len(newest)+size > pageBytes:
		var alone [headBytes]byte
		into = m.write(b.keyOfPage(key, h.next), len(newest)+size, false, true)
		copy(into, newest)
		appendEntries(into[:len(newest)], entries)
		into, h.next = nil, h.next+1
		h.put(alone[:])
		m.Put(key, alone[:])
	default:
		into = m.Resize(key, headBytes+len(newest)+size)
		h.put(into)
	}
	if into != nil {
		appendEntries(into[:len(into)-size], entries)
	}
	const fewRetractions = 8
	if int64(h.retractions) > fewRetractions+min(h.total/2, 1<<20) {
		b.settle(m, key)
	}
	return h.total
}

// entryBytes is the length of an entry in a bag, where one without bytes counts only in the total.
func entryBytes(e Entry) int {
	varintBytes := func(n uint64) int { return (bits.Len64(n|1) + 6) / 7 }
	if len(e.Bytes) == 0 {
		return 0
	}
	return varintBytes(uint64(e.Weight<<1^e.Weight>>63)) + varintBytes(uint64(len(e.Bytes))) + len(e.Bytes)
}

// appendEntries fills the room that is left in dst.
func appendEntries(dst []byte, entries []Entry) {
	for _, e := range entries {
		if len(e.Bytes) > 0 {
			dst = AppendEntry(dst, e)
		}
	}
}

func (b *Bags) drop(m *Map, key Key, h head) {
	if h.hasDirectory() {
		for _, page := range b.readDirectory(m, key, h) {
			m.Delete(b.keyOfPage(key, uint32(page.Weight)))
		}
		m.Delete(b.keyOfPage(key, 0))
	}
	for page := h.loose; page < h.next; page++ {
		m.Delete(b.keyOfPage(key, page))
	}
	m.Delete(key)
}

// readDirectory returns the sorted pages, each as its first entry with its number for a weight.
func (b *Bags) readDirectory(m *Map, key Key, h head) []Entry {
	if b.directory = b.directory[:0]; h.hasDirectory() {
		b.directory = m.store.ReadEntries(b.directory, b.readPage(m, key, 0))
	}
	return b.directory
}

// Each visits a bag in no order, until visit returns false. Equal entries may come apart, but all weights
// are positive. It returns the total. visit must not use b, nor change the bag.
func (b *Bags) Each(key Key, visit func(Entry) bool) int64 {
	m := b.table.Of(key)
	h, newest, found := b.open(m, key)
	switch {
	case !found:
	case h.retractions > 0 || h.next == 1 && len(newest) == 0:
		b.Ascend(key, nil, visit)
	case h.next == 1:
		visitList(m, newest, nil, visit)
	default:
		for _, page := range b.readDirectory(m, key, h) {
			if !visitList(m, b.readPage(m, key, uint32(page.Weight)), nil, visit) {
				return h.total
			}
		}
		for page := h.loose; page < h.next; page++ {
			if !visitList(m, b.readPage(m, key, page), nil, visit) {
				return h.total
			}
		}
		visitList(m, newest, nil, visit)
	}
	return h.total
}

// Ascend is Each in order of bytes, with equal entries joined, from the first that is not below from.
func (b *Bags) Ascend(key Key, from []byte, visit func(Entry) bool) {
	m := b.table.Of(key)
	h, newest, found := b.open(m, key)
	if !found {
		return
	} else if h.next == 1 && len(newest) == 0 {
		visit(Entry{Weight: h.total})
		return
	} else if !h.sorted {
		b.settle(m, key)
		h, newest, _ = b.open(m, key)
	}
	pages := b.readDirectory(m, key, h)
	for _, page := range pages[pageFor(pages, from):] {
		if !visitList(m, b.readPage(m, key, uint32(page.Weight)), from, visit) {
			return
		}
		from = nil
	}
	visitList(m, newest, from, visit)
}

// pageFor returns the place of the last page that starts at or before an entry, or else zero.
func pageFor(pages []Entry, entry []byte) int {
	return max(0, sort.Search(len(pages), func(i int) bool { return bytes.Compare(pages[i].Bytes, entry) > 0 })-1)
}

func visitList(m *Map, list, from []byte, visit func(Entry) bool) bool {
	for len(list) > 0 {
		e, rest, ok := nextEntry(list)
		if !ok || e.Weight <= 0 {
			m.store.Fail(ErrDamaged)
			return false
		}
		if list = rest; (from == nil || bytes.Compare(e.Bytes, from) >= 0) && !visit(e) {
			return false
		}
	}
	return true
}
