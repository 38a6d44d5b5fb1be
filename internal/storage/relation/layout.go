package relation

import (
	"encoding/binary"
	"fmt"

	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/wal"
)

// First bytes of keys, and the bytes that follow a table's id.
const (
	entryPrefix = 'e'
	tablePrefix = 't'

	columnsPart = 'c'
	headersPart = 'h'
	rowsPart    = 'r'
)

func entryKey(name string) []byte { return append([]byte{entryPrefix}, name...) }

func appendPartKey(dst []byte, table uint64, part byte) []byte {
	return append(binary.BigEndian.AppendUint64(append(dst, tablePrefix), table), part)
}

func partKey(table uint64, part byte) []byte { return appendPartKey(make([]byte, 0, 32), table, part) }

// partKeyBytes is the length of a partKey.
const partKeyBytes = 10

func appendRowKey(dst []byte, table uint64, key string) []byte {
	return append(appendPartKey(dst, table, rowsPart), key...)
}

// headerKey goes by a chunk's last id, so that a seek to any id finds its chunk.
func headerKey(table uint64, last int64) []byte {
	return binary.BigEndian.AppendUint64(partKey(table, headersPart), uint64(last))
}

func columnKey(table uint64, last int64, place int) []byte {
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint64(partKey(table, columnsPart), uint64(last)), uint16(place))
}

// table describes a table as of one commit.
type table struct {
	Width int  `json:"width"`
	Keyed bool `json:"keyed,omitempty"`
	// Born is the serial number of the commit that created it.
	Born   uint64 `json:"born"`
	Rows   int64  `json:"rows"`
	Bytes  int64  `json:"bytes"`
	NextID int64  `json:"next_id,omitempty"`
	// Tail is the id from which small chunks may be folded, and Loose counts those added since the last fold.
	Tail  int64 `json:"tail,omitempty"`
	Loose int   `json:"loose,omitempty"`
}

// entry is a value and the serial number of the commit that set it.
type entry struct {
	value  []byte
	serial uint64
}

// progress is how much of the log some state holds.
type progress struct {
	Log      wal.Position `json:"log"`
	Position uint64       `json:"position"`
	// Serial counts commits. Unlike a position it is known before the commit is logged, so it
	// can mark what the commit wrote. Zero marks what does not exist.
	Serial uint64 `json:"serial"`
}

const noteVersion = 1

// note is stored with each checkpoint.
type note struct {
	Version int `json:"version"`
	progress
	Tables map[uint64]table `json:"tables"`
	// Used is the bytes of chunks in each log object that has any.
	Used map[uint64]int64 `json:"used"`
}

func decodeNote(data []byte) (n note, err error) {
	if data != nil {
		err = DecodeVersioned("the checkpoint of the tables", data, noteVersion, &n)
	}
	return n, err
}

// damaged reports a record that passed its checksum and yet makes no sense.
func damaged(table uint64, err error) error {
	if err == nil {
		return nil
	}
	return objstore.Corrupt(fmt.Sprintf("table %d", table), "%w", err)
}
