package view

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/flow"
	"github.com/weirdb/weir/internal/storage/kv"
	"github.com/weirdb/weir/internal/storage/objstore"
)

const (
	// maxEntryBytes is how much of a step's changes is held before it is written.
	maxEntryBytes = 4 << 20
	// minSizeGap bounds the number of sizes that a changelog remembers.
	minSizeGap = 64 << 10
	maxSizes   = 256
)

// changelog keeps the changes of a view by position, for as long as other views or subscribers want them.
// A record is one batch, under its position and its number within the step.
type changelog struct {
	disk       *kv.DB
	id         uint64
	readers    atomic.Int32 // views
	subscribed atomic.Bool
	// columns marks those that other views read. Unless it is subscribed, it keeps no others.
	columns atomic.Pointer[[]bool]
	// detached says that the view no longer counts among the readers of others.
	detached bool

	// It holds all the changes after start and up to through. The last of them is at newest.
	start, through, newest atomic.Uint64
	written                atomic.Int64

	mu    sync.Mutex
	sizes []logSize
}

// logSize is how many bytes had ever been written by some position.
type logSize struct {
	Position uint64 `json:"position"`
	Written  int64  `json:"written"`
}

// ExpiredError reports that a subscriber's position is not within the changelog.
type ExpiredError struct{ Position, Oldest, Newest uint64 }

func (e *ExpiredError) Error() string {
	return fmt.Sprintf("the changes after position %d are not kept: the changelog runs from %d to %d; start again from a snapshot", e.Position, e.Oldest, e.Newest)
}

func (c *changelog) wanted() bool { return c.readers.Load() > 0 || c.subscribed.Load() }

// include adds columns for a reader that has yet to take its snapshot. The caller holds the runtime's mutex.
func (c *changelog) include(columns []int, width int) {
	marked := make([]bool, width)
	if before := c.columns.Load(); before != nil {
		copy(marked, *before)
	}
	for _, at := range columns {
		marked[at] = true
	}
	c.columns.Store(&marked)
}

func (c *changelog) key(position uint64) []byte {
	return binary.BigEndian.AppendUint64(prefixOf(changelogPrefix, c.id), position)
}

func (c *changelog) eraseAfter(position uint64) error {
	return c.disk.DeleteRange(c.key(position+1), prefixOf(changelogPrefix, c.id+1))
}

// reset empties the changelog of a view that is built at a position.
func (c *changelog) reset(position uint64) error {
	written := c.through.Load() != 0
	c.start.Store(position)
	c.through.Store(position)
	if !written {
		return nil
	}
	return c.eraseAfter(0)
}

func (c *changelog) restore(saved savedView, position uint64) {
	c.start.Store(saved.LogStart)
	c.through.Store(position)
	c.newest.Store(position)
	if c.sizes = saved.LogSizes; len(c.sizes) > 0 {
		c.written.Store(c.sizes[len(c.sizes)-1].Written)
	}
}

// describe notes the size at a position, and returns what a checkpoint needs.
func (c *changelog) describe(position uint64) (start uint64, sizes []logSize) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := logSize{position, c.written.Load()}
	if last := len(c.sizes) - 1; last < 1 || c.sizes[last].Written-c.sizes[last-1].Written >= minSizeGap {
		c.sizes = append(c.sizes, now)
	} else {
		c.sizes[last] = now
	}
	if len(c.sizes) > maxSizes {
		for i := range maxSizes/2 + 1 {
			c.sizes[i] = c.sizes[2*i]
		}
		c.sizes = c.sizes[:maxSizes/2+1]
	}
	return c.start.Load(), slices.Clone(c.sizes)
}

// trim drops the changes up to a position that no view needs, as far as subscribers leave room to.
func (c *changelog) trim(position uint64, keepBytes int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.subscribed.Load() {
		excess := 0
		for excess < len(c.sizes) && c.written.Load()-c.sizes[excess].Written > keepBytes {
			excess++
		}
		if excess == 0 {
			return nil
		}
		position = min(position, c.sizes[excess-1].Position)
	}
	c.sizes = slices.DeleteFunc(c.sizes, func(size logSize) bool { return size.Position < position })
	start := c.start.Load()
	if position <= start || c.newest.Load() <= start {
		return nil
	}
	c.start.Store(position)
	return c.disk.DeleteRange(c.key(0), c.key(position+1))
}

// logEntry takes the changes of one step.
type logEntry struct {
	log      *changelog
	position uint64
	writes   bool
	columns  []bool // nil for all

	writer  *kv.Writer
	batches uint32
	bytes   int
	buffer  []byte
}

func (c *changelog) begin(position uint64) logEntry {
	// A view that restarts repeats steps that it has already logged.
	e := logEntry{log: c, position: position, writes: c.wanted() && position > c.through.Load()}
	if columns := c.columns.Load(); columns != nil && !c.subscribed.Load() {
		e.columns = *columns
	}
	return e
}

func (e *logEntry) emitter() flow.Emit {
	if !e.writes {
		return nil
	}
	return func(changes *column.Changes) error {
		if e.writer == nil {
			e.writer = e.log.disk.NewWriter()
		}
		e.buffer = appendChanges(e.buffer[:0], changes, e.columns)
		e.writer.Set(binary.BigEndian.AppendUint32(e.log.key(e.position), e.batches), e.buffer)
		e.log.written.Add(int64(len(e.buffer)))
		if e.batches, e.bytes = e.batches+1, e.bytes+len(e.buffer); e.bytes < maxEntryBytes {
			return nil
		}
		return e.write()
	}
}

func (e *logEntry) write() error {
	writer := e.writer
	if e.writer, e.bytes = nil, 0; writer == nil {
		return nil
	}
	return writer.Commit()
}

func (e *logEntry) commit() error {
	c := e.log
	if err := e.write(); err != nil || e.position <= c.through.Load() {
		return err
	}
	if !e.writes {
		c.mu.Lock()
		c.start.Store(e.position)
		c.mu.Unlock()
	} else if e.batches > 0 {
		c.newest.Store(e.position)
	}
	c.through.Store(e.position)
	return nil
}

func (e *logEntry) abort() {
	if e.writer != nil {
		e.writer.Abort()
	}
}

// read visits the changes after one position and up to another, which the view has passed. Nil columns means all.
func (c *changelog) read(after, through uint64, columns []int, visit func(position uint64, changes *column.Changes) error) (err error) {
	if c.newest.Load() <= after && c.start.Load() <= after {
		return nil
	}
	snapshot := c.disk.Snapshot()
	defer snapshot.Release()
	if start := c.start.Load(); start > after {
		return &ExpiredError{after, start, c.through.Load()}
	}
	first := c.key(after + 1)
	records := snapshot.Iterate(first, c.key(through+1))
	for err == nil && records.Next() {
		r := codec.NewReader(records.Value())
		changes := readChanges(r, columns)
		if err = r.Close(); err != nil || len(records.Key()) < len(first) {
			err = objstore.Corrupt("the changelog of a view", "%v", err)
		} else if position := binary.BigEndian.Uint64(records.Key()[len(first)-8:]); columns == nil && slices.Contains(changes.Vectors, nil) {
			err = &ExpiredError{after, position, c.through.Load()} // It is from before the first subscriber.
		} else {
			err = visit(position, changes)
		}
	}
	if closeErr := records.Close(); err == nil {
		return closeErr
	}
	return err
}

// appendChanges puts the length before each column, so that a reader can skip it. One that is left out has none.
func appendChanges(dst []byte, changes *column.Changes, columns []bool) []byte {
	dst = codec.AppendCount(codec.AppendCount(dst, changes.Rows), len(changes.Vectors))
	var flat column.Scratch
	for at, v := range changes.Vectors {
		start := len(dst) + 8
		if dst = binary.LittleEndian.AppendUint64(dst, 0); columns == nil || columns[at] {
			dst = column.AppendVector(dst, flat.Flatten(v))
		}
		binary.LittleEndian.PutUint64(dst[start-8:], uint64(len(dst)-start))
	}
	if dst = codec.AppendBool(dst, changes.Weights != nil); changes.Weights != nil {
		dst = column.AppendVector(dst, column.FromInts(changes.Weights))
	}
	return dst
}

func readChanges(r *codec.Reader, columns []int) *column.Changes {
	changes := &column.Changes{Rows: r.Index(column.MaxRows + 1)}
	for at, n := 0, r.Count(); at < n && r.Err() == nil; at++ {
		var v *column.Vector
		if size := int(min(r.Uint64(), uint64(r.Remaining()))); size > 0 && (columns == nil || slices.Contains(columns, at)) {
			v = column.ReadVector(r, changes.Rows)
		} else {
			r.Take(size)
		}
		changes.Vectors = append(changes.Vectors, v)
	}
	if r.Bool() {
		changes.Weights = column.ReadVector(r, changes.Rows).Ints()
	}
	return changes
}
