package state

import (
	"bytes"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/weirdb/weir/internal/memory"
)

// Map is one key group of a table. Its records lie in a log of large chunks under an open-addressed index,
// since a Go map would give the collector a pointer to trace for each, and could not be frozen without a copy.
//
// A value that it returns is valid until that key is next written.
type Map struct {
	store *Store
	table *Table
	group byte

	slots  []slot
	used   int
	log    []*chunk // oldest first
	chunks []*chunk // by id
	freeID []uint16
	epoch  uint32
	// complete says that a key which the index lacks is not on the disk either.
	complete bool
	// crowded says that the pool was over its limit when this map last grew.
	crowded bool

	bytes   atomic.Int64
	unsaved int64
	// lastSave is the save that took the records up to each chunk's saving mark.
	lastSave *Save

	keyBuffer, valueBuffer []byte
}

// find returns the place of a key in the index and its record, or else the free place for it and nil.
func (m *Map) find(key Key) (int, record) {
	if len(m.slots) == 0 {
		return 0, nil
	}
	mask := len(m.slots) - 1
	for at := int(uint32(key.Hash)) & mask; ; at = (at + 1) & mask {
		s := m.slots[at]
		if s == 0 {
			return at, nil
		} else if s.hash() != uint32(key.Hash) {
			continue
		}
		if r := record(m.chunks[s.chunk()].data[s.offset():]); bytes.Equal(r.key(), key.Bytes) {
			return at, r
		}
	}
}

// Get returns the value of a key.
func (m *Map) Get(key Key) ([]byte, bool) {
	_, r := m.find(key)
	if r == nil && !m.complete {
		r = m.load(key)
	}
	if r == nil || r.has(flagGone) {
		return nil, false
	}
	return r.value(), true
}

// Place is where a record was when it was read.
type Place struct {
	chunk  *chunk
	offset int
}

// GetAt is Get, and also returns the place of the value, if it was in memory.
func (m *Map) GetAt(key Key) (value []byte, _ Place, found bool) {
	at, r := m.find(key)
	if r == nil || r.has(flagGone) {
		value, found = m.Get(key)
		return value, Place{}, found
	}
	return r.value(), Place{m.chunks[m.slots[at].chunk()], m.slots[at].offset()}, true
}

// Overwrite is Put, without a search, for a key that has not been written since GetAt.
// It reports false if the record cannot change where it is.
func (p Place) Overwrite(value []byte) bool {
	if p.chunk == nil || p.offset < p.chunk.frozen {
		return false
	}
	r := record(p.chunk.data[p.offset:])
	if len(value) > r.room() {
		return false
	}
	r.set(word.Uint32(r[4:])&flagFresh, len(value))
	copy(r.value(), value)
	return true
}

func (m *Map) diskKey(key []byte) []byte {
	m.keyBuffer = append(append(append(m.keyBuffer[:0], m.table.prefix...), m.group), key...)
	return m.keyBuffer
}

func (m *Map) load(key Key) record {
	value, found, err := m.store.pool.Disk.Get(m.valueBuffer[:0], m.diskKey(key.Bytes))
	if err != nil {
		m.store.Fail(err)
	}
	if !found {
		return nil
	}
	if cap(value) <= maxChunkBytes {
		m.valueBuffer = value
	}
	return m.remember(key, value)
}

// remember adds a record that the disk holds and the index lacks.
func (m *Map) remember(key Key, value []byte) record {
	m.prepare()
	at, _ := m.find(key)
	r := m.add(at, key, flagClean, len(value), len(value))
	copy(r.value(), value)
	return r
}

// Put sets the value of a key.
func (m *Map) Put(key Key, value []byte) { copy(m.write(key, len(value), false, false), value) }

// Insert is Put for a key that is known to have no value, which may spare the disk a deletion later.
func (m *Map) Insert(key Key, value []byte) { copy(m.write(key, len(value), false, true), value) }

// Resize gives the value of a key that Get has just found a new length, and returns it to be changed.
func (m *Map) Resize(key Key, size int) []byte { return m.write(key, size, true, false) }

func (m *Map) write(key Key, size int, keep, absent bool) []byte {
	if !keep {
		m.prepare()
	}
	at, old := m.find(key)
	if old == nil {
		var flag uint32
		if absent || m.complete {
			flag = flagFresh
		}
		return m.add(at, key, flag, size, size).value()
	}
	c, offset := m.chunks[m.slots[at].chunk()], m.slots[at].offset()
	var flag uint32
	if old.has(flagFresh) && offset >= c.saving {
		flag = flagFresh
	}
	if offset >= c.frozen && size <= old.room() {
		if old.has(flagGone) {
			c.live += old.size()
		}
		old.set(flag, size)
		return old.value()
	}
	room := size
	if keep && size > len(old.value()) {
		room += size // A value that grows once tends to go on.
	}
	m.supersede(c, old)
	value := m.add(at, key, flag, size, room).value()
	if keep {
		copy(value, old.value())
	}
	return value
}

// Delete removes a key, if it has a value.
func (m *Map) Delete(key Key) {
	m.prepare()
	at, old := m.find(key)
	if old == nil && m.complete || old != nil && old.has(flagGone) {
		return
	}
	if old != nil {
		c, offset := m.chunks[m.slots[at].chunk()], m.slots[at].offset()
		if old.has(flagFresh) && offset >= c.saving {
			m.supersede(c, old)
			m.vacate(at)
			return
		} else if offset >= c.frozen {
			c.live -= old.size()
			old.set(flagGone, 0)
			return
		}
		m.supersede(c, old)
	}
	m.add(at, key, flagGone, 0, 0)
}

func (m *Map) supersede(c *chunk, r record) {
	if !r.has(flagGone) {
		c.live -= r.size()
	}
	r.died().Store(m.epoch)
}

// prepare makes room for one more key. It may move and evict records.
func (m *Map) prepare() {
	if m.crowded {
		m.spill()
	}
	if 8*m.used >= 5*len(m.slots) {
		m.reindex(max(8, 2*len(m.slots)))
	}
}

// add appends a record to the log, and points a place of the index at it.
func (m *Map) add(at int, key Key, flag uint32, size, room int) record {
	if len(key.Bytes) > MaxBytes || size > MaxBytes {
		m.store.Fail(fmt.Errorf("%w: the state of one key passes %s", memory.ErrTooLarge, memory.Size(MaxBytes)))
	}
	room += -(len(key.Bytes) + room) & (alignment - 1)
	total := headerBytes + len(key.Bytes) + room
	c := m.tail(total)
	offset := len(c.data)
	c.data = c.data[:offset+total]
	r := record(c.data[offset:])
	word.PutUint32(r[4:], uint32(len(key.Bytes))|flag)
	word.PutUint32(r[8:], uint32(size))
	word.PutUint32(r[12:], uint32(room))
	copy(r[headerBytes:], key.Bytes)

	if m.slots[at] == 0 {
		m.used++
	}
	m.slots[at] = slotOf(key.Hash, c, offset)
	if m.unsaved += int64(total); flag != flagGone {
		c.live += total
	}
	return r
}

// tail returns the last chunk, which is new if the one before had no room for this many bytes.
func (m *Map) tail(bytes int) *chunk {
	if len(m.log) > 0 {
		if c := m.log[len(m.log)-1]; cap(c.data)-len(c.data) >= bytes {
			return c
		}
	}
	c := &chunk{data: make([]byte, 0, max(bytes, min(max(int(m.bytes.Load()/8), minChunkBytes), maxChunkBytes)))}
	m.store.advise(unsafe.Pointer(unsafe.SliceData(c.data)), cap(c.data))
	if last := len(m.freeID) - 1; last >= 0 {
		c.id, m.freeID = m.freeID[last], m.freeID[:last]
	} else {
		if len(m.chunks) == 0 {
			m.chunks = append(m.chunks, nil)
		} else if len(m.chunks) == maxChunks {
			panic("a key group has more chunks than its index can address")
		}
		c.id, m.chunks = uint16(len(m.chunks)), append(m.chunks, nil)
	}
	m.chunks[c.id], m.log = c, append(m.log, c)
	m.grow(int64(cap(c.data)))
	if pool := m.store.pool; pool != nil {
		m.crowded = len(m.log) > maxChunks/2 || pool.Bytes() > pool.Limit()*9/8 && m.bytes.Load() > pool.Limit()/(16*Groups)
	}
	return c
}

func (m *Map) grow(bytes int64) {
	m.bytes.Add(bytes)
	m.store.grow(bytes)
}

func (m *Map) reindex(size int) {
	old := m.slots
	m.slots = make([]slot, size)
	m.store.advise(unsafe.Pointer(unsafe.SliceData(m.slots)), 8*size)
	m.grow(8 * int64(size-len(old)))
	for _, s := range old {
		if s == 0 {
			continue
		}
		at := int(s.hash()) & (size - 1)
		for m.slots[at] != 0 {
			at = (at + 1) & (size - 1)
		}
		m.slots[at] = s
	}
}

// vacate frees a place of the index, and moves back the entries that had to pass over it.
func (m *Map) vacate(at int) {
	mask := len(m.slots) - 1
	for next := (at + 1) & mask; m.slots[next] != 0; next = (next + 1) & mask {
		if home := int(m.slots[next].hash()) & mask; (next-home)&mask >= (next-at)&mask {
			m.slots[at], at = m.slots[next], next
		}
	}
	m.slots[at] = 0
	m.used--
}
