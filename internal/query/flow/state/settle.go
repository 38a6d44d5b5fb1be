package state

import (
	"bytes"
	"sort"
)

// maxSettleBytes bounds the loose pages that are sorted in memory at once.
const maxSettleBytes = 8 << 20

// settle sorts a bag. One that fits a page stays in its head; of a larger one, only the pages that change are written.
func (b *Bags) settle(m *Map, key Key) {
	h, newest, _ := b.open(m, key)
	b.loose = b.loose[:0]
	if h.next == 1 {
		b.loose = append(b.loose, newest...)
		b.entries = Consolidate(m.store.ReadEntries(b.entries[:0], b.loose))
		b.writeHead(m, key, h, b.entries)
		return
	}
	for page, end, pages := h.loose, h.next, h; page <= end; page++ {
		if page == end {
			b.loose = append(b.loose, newest...)
		} else {
			b.loose = append(b.loose, b.readPage(m, key, page)...)
			m.Delete(b.keyOfPage(key, page))
		}
		if page == end || len(b.loose) > maxSettleBytes {
			b.entries = Consolidate(m.store.ReadEntries(b.entries[:0], b.loose))
			h.next = b.mergeIntoPages(m, key, b.readDirectory(m, key, pages), b.entries, h.next)
			b.loose, pages.loose = b.loose[:0], h.next
		}
	}
	h.loose = h.next
	b.writeHead(m, key, h, nil)
	if cap(b.loose) > maxChunkBytes {
		*b = Bags{table: b.table}
	}
}

func (b *Bags) writeHead(m *Map, key Key, h head, newest []Entry) {
	h.retractions, h.sorted = 0, true
	b.page = append(b.page[:0], make([]byte, headBytes)...)
	h.put(b.page)
	for _, e := range newest {
		b.page = AppendEntry(b.page, e)
	}
	m.Put(key, b.page)
}

// mergeIntoPages adds consolidated changes to the sorted pages, and returns the next unused page number.
func (b *Bags) mergeIntoPages(m *Map, key Key, pages, changes []Entry, next uint32) uint32 {
	after := b.nextDirectory[:0]
	for len(changes) > 0 {
		at, count := pageFor(pages, changes[0].Bytes), len(changes)
		if at+1 < len(pages) {
			count = sort.Search(len(changes), func(i int) bool { return bytes.Compare(changes[i].Bytes, pages[at+1].Bytes) >= 0 })
		}
		number := uint32(0)
		if b.held = b.held[:0]; len(pages) > 0 {
			number = uint32(pages[at].Weight)
			// The page is about to be written over.
			b.encoded = append(b.encoded[:0], b.readPage(m, key, number)...)
			b.held = m.store.ReadEntries(b.held, b.encoded)
			after, pages = append(after, pages[:at]...), pages[at+1:]
		}
		b.merged, changes = Merge(b.merged[:0], b.held, changes[:count]), changes[count:]
		if len(b.merged) == 0 && number != 0 {
			m.Delete(b.keyOfPage(key, number))
		}
		for rest := b.merged; len(rest) > 0; number = 0 {
			if number == 0 {
				number, next = next, next+1
			}
			after = append(after, Entry{bytes.Clone(rest[0].Bytes), int64(number)})
			rest = b.writePage(m, b.keyOfPage(key, number), rest)
		}
	}
	after, b.page = append(after, pages...), b.page[:0]
	for _, page := range after {
		b.page = AppendEntry(b.page, page)
	}
	m.Put(b.keyOfPage(key, 0), b.page)
	b.nextDirectory = after
	return next
}

// writePage writes a page of the first entries, or of all if that is not much more, and returns the rest.
func (b *Bags) writePage(m *Map, key Key, entries []Entry) []Entry {
	// Several entries to a page keep the directory smaller than the bag, however long they are.
	const fewestEntries = 8
	b.page = b.page[:0]
	count := 0
	for ; count < len(entries) && (len(b.page) < pageBytes || count < fewestEntries); count++ {
		b.page = AppendEntry(b.page, entries[count])
	}
	if len(entries) < 2*count {
		for ; count < len(entries); count++ {
			b.page = AppendEntry(b.page, entries[count])
		}
	}
	m.Put(key, b.page)
	return entries[count:]
}
