package db

import (
	"cmp"
	"runtime"
	"sync/atomic"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/storage/segment"
)

// maxUncountedBytes is set aside, up to half of all memory, for what no share counts: the
// program itself, the buffers of parsers, seals and scans, and garbage not yet collected.
const maxUncountedBytes = 128 << 20

// bytesPerReader keeps the buffers of concurrent queries within that.
const bytesPerReader = 32 << 20

// Shares of the remaining memory, in percent.
const (
	headShare    = 15
	cacheShare   = 20
	summaryShare = 25
	writeShare   = 24
	queryShare   = 17

	// These take nothing until SQL is used. The last two are the caches and memtables of Pebble.
	viewStateShare = 6
	viewQueueShare = 3
	viewDiskShare  = 14
	tableDiskShare = 5
	// This takes nothing without monitors.
	reservedShare = 4
)

// Node is the memory and the turns of one process. Its shards draw on the same ones for writes, queries and
// the cache, and those that are open split the shares for unsealed rows and summaries evenly.
type Node struct {
	memory int64
	shards atomic.Int64
	cache  *segment.Cache
	writes *memory.Budget
	// writers holds a turn for each write being parsed.
	writers           gate
	readers, reserved lane
}

// NewNode takes Options.Memory and Options.MaxQueries, which then count for nothing in the options of its shards.
func NewNode(bytes int64, maxQueries int) *Node {
	n := &Node{memory: cmp.Or(bytes, DefaultMemory)}
	n.cache, n.writes = segment.NewCache(n.share(cacheShare)), memory.NewBudget("writes", n.share(writeShare))
	n.writers = newGate("writes", int(min(max(n.share(writeShare)/bytesPerWriter, 2), maxWriters)))
	readers := cmp.Or(maxQueries, int(min(max(n.memory/bytesPerReader, 2), int64(max(16, 4*runtime.GOMAXPROCS(0))))))
	n.readers = lane{newGate("queries", readers), memory.NewBudget("queries", n.share(queryShare))}
	n.reserved = lane{newGate("queries of monitors", reservedReaders), memory.NewBudget("queries of monitors", n.share(reservedShare))}
	return n
}

func (n *Node) share(percent int64) int64 {
	return (n.memory - min(n.memory/2, maxUncountedBytes)) / 100 * percent
}

func (n *Node) sharers() int64 { return max(1, n.shards.Load()) }

// MemoryInUse returns what running writes and queries hold.
func (n *Node) MemoryInUse() (writes, queries int64) {
	return n.writes.Used(), n.readers.memory.Used() + n.reserved.memory.Used()
}

// OpenQueryAccount draws on the memory for queries, for the rows of an answer that wait to be sent.
func (n *Node) OpenQueryAccount() *memory.Account { return n.readers.memory.Open() }

// WriteAccount opens an account on the memory for writes, for a caller that holds more than rows.
// Charging it all to one account tells a request that is too large from one that only has to wait.
func (n *Node) WriteAccount() *memory.Account { return n.writes.Open() }
