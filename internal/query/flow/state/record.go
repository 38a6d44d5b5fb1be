package state

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"
)

// record is a key and its value within a chunk. A header of four 32-bit words comes first: the epoch in
// which the record was superseded, or zero; the key's length with the flags; the value's length; and its room.
type record []byte

const (
	headerBytes = 16
	alignment   = 4

	// flagClean marks a copy of what the disk holds, flagFresh a key that it lacks, and flagGone a deletion.
	flagClean = 1 << 31
	flagFresh = 1 << 30
	flagGone  = 1 << 29
	flags     = flagClean | flagFresh | flagGone

	// MaxBytes bounds a key or a value.
	MaxBytes = 1 << 28
)

var word = binary.LittleEndian

// died is the only word that changes once a record is frozen.
func (r record) died() *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(&r[0])) }

func (r record) has(flag uint32) bool { return word.Uint32(r[4:])&flag != 0 }
func (r record) keyBytes() int        { return int(word.Uint32(r[4:]) &^ flags) }
func (r record) room() int            { return int(word.Uint32(r[12:])) }
func (r record) size() int            { return headerBytes + r.keyBytes() + r.room() }
func (r record) key() []byte          { return r[headerBytes:][:r.keyBytes()] }

func (r record) value() []byte {
	size := word.Uint32(r[8:])
	return r[headerBytes+r.keyBytes():][:size:size]
}

func (r record) set(flagsNow uint32, valueBytes int) {
	word.PutUint32(r[4:], uint32(r.keyBytes())|flagsNow)
	word.PutUint32(r[8:], uint32(valueBytes))
}

// chunk is a stretch of a map's log of records.
type chunk struct {
	data []byte
	id   uint16
	// Records before frozen never change, those before saving have been given to a save, and those before saved are on disk.
	frozen, saving, saved int
	// live counts the bytes of the records that hold a current value.
	live int
}

const (
	minChunkBytes = 512
	// maxChunkBytes lets 16 bits address any record. A larger record has a chunk to itself.
	maxChunkBytes = alignment << 16
	maxChunks     = 1 << 16
)

// slot is an entry of the index: the low half of a hash, a chunk's id and a place in it. No chunk has id zero.
type slot uint64

func slotOf(hash uint64, c *chunk, offset int) slot {
	return slot(hash<<32 | uint64(c.id)<<16 | uint64(offset/alignment))
}

func (s slot) hash() uint32  { return uint32(s >> 32) }
func (s slot) chunk() uint16 { return uint16(s >> 16) }
func (s slot) offset() int   { return int(uint16(s)) * alignment }

// eachRecord visits the records of some stretches that were current in an epoch.
func eachRecord(stretches [][]byte, epoch uint32, visit func(record) error) error {
	for _, data := range stretches {
		for r := record(data); len(r) > 0; r = r[r.size():] {
			if died := r.died().Load(); died != 0 && died <= epoch {
				continue
			}
			if err := visit(r); err != nil {
				return err
			}
		}
	}
	return nil
}
