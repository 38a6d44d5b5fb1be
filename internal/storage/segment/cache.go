package segment

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Cache holds indexes, filters, dictionaries and pages for any number of
// segments, within one limit. It is safe for concurrent use.
//
// Whoever owns a piece of data owns a slot for it, so a hit is an atomic load
// with no lock and no lookup. Eviction draws entries at random and spares, once,
// those used since they were last drawn. A repeated scan that is larger than the
// cache so keeps part of its data, where LRU or CLOCK would keep none.
type Cache struct {
	limit int64
	hits  atomic.Int64

	mu        sync.Mutex
	entries   []*Entry
	loading   map[*Slot]*flight
	random    *rand.Rand
	bytes     int64
	misses    int64
	evictions int64
}

// CacheStats describes a cache. Hits, Misses and Evictions only rise.
type CacheStats struct {
	Limit, Bytes            int64
	Entries                 int
	Hits, Misses, Evictions int64
}

// Slot is where an entry is found while it is cached.
type Slot struct{ atomic.Pointer[Entry] }

// Entry is one cached value and the bytes that it holds.
type Entry struct {
	Value any
	Size  int64
	// Parent is what this entry keeps alive or is reached through: a page's
	// dictionary, or the index. It stays cached, and counted, as long as this does.
	Parent *Entry
	home   *Slot
	used   atomic.Bool

	// Cache.mu guards these.
	cached   bool
	position int
	children int
}

// entryOverhead covers an entry, its place in the list and its boxed value.
const entryOverhead = int64(unsafe.Sizeof(Entry{})) + 48

// flight is a load in progress. Its result is nil if it failed.
type flight struct {
	done   chan struct{}
	result *Entry
}

// NewCache returns a cache that holds at most this many bytes.
func NewCache(bytes int64) *Cache {
	return &Cache{limit: max(bytes, 0), loading: map[*Slot]*flight{}, random: rand.New(rand.NewPCG(0, 0))}
}

// Stats returns the current figures.
func (c *Cache) Stats() CacheStats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return CacheStats{c.limit, c.bytes, len(c.entries), c.hits.Load(), c.misses, c.evictions}
}

// Get returns the entry for s. Callers that miss together share one call of load.
func (c *Cache) Get(ctx context.Context, s *Slot, load func() (*Entry, error)) (*Entry, error) {
	for {
		if e := s.Load(); e != nil {
			if !e.used.Load() {
				e.used.Store(true)
			}
			c.hits.Add(1)
			return e, nil
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		f, first := c.join(s)
		if first {
			return c.fill(s, f, load)
		}
		if f == nil {
			continue
		}
		select {
		case <-ctx.Done():
		case <-f.done:
			// A failure is not shared, since it may be only the other caller's cancellation.
			if f.result != nil {
				c.hits.Add(1)
				return f.result, nil
			}
		}
	}
}

// join returns the flight for s and whether it is new, or nil if s has been filled.
func (c *Cache) join(s *Slot) (f *flight, first bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f = c.loading[s]; f != nil || s.Load() != nil {
		return f, false
	}
	f = &flight{done: make(chan struct{})}
	c.loading[s] = f
	c.misses++
	return f, true
}

func (c *Cache) fill(s *Slot, f *flight, load func() (*Entry, error)) (_ *Entry, err error) {
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if e := f.result; e != nil {
			e.home, e.Size = s, e.Size+entryOverhead
			c.admit(e)
		}
		delete(c.loading, s)
		close(f.done)
	}()
	f.result, err = load()
	return f.result, err
}

func (c *Cache) admit(e *Entry) {
	var needed int64
	for a := e; a != nil; a = a.Parent {
		needed += a.Size
	}
	if needed > c.limit {
		return
	}
	c.insert(e)
	// Hits race with this loop, so only a bounded number of entries is spared.
	for spare := len(c.entries); c.bytes > c.limit; {
		switch victim := c.entries[c.random.IntN(len(c.entries))]; {
		case victim.children > 0:
		case victim.used.Swap(false) && spare > 0:
			spare--
		default:
			c.remove(victim)
			c.evictions++
		}
	}
}

// insert adds e, and brings back any ancestor that was evicted while it was in use.
func (c *Cache) insert(e *Entry) {
	if e.Parent != nil {
		if !e.Parent.cached {
			c.insert(e.Parent)
		}
		e.Parent.children++
	}
	e.cached, e.position = true, len(c.entries)
	c.entries = append(c.entries, e)
	c.bytes += e.Size
	e.home.CompareAndSwap(nil, e)
}

func (c *Cache) remove(e *Entry) {
	last := len(c.entries) - 1
	c.entries[e.position], c.entries[last].position = c.entries[last], e.position
	c.entries = slices.Delete(c.entries, last, last+1)
	c.bytes -= e.Size
	e.cached = false
	e.home.CompareAndSwap(e, nil)
	if e.Parent != nil {
		e.Parent.children--
	}
}

// drop removes an entry on which no other depends.
func (c *Cache) drop(e *Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.cached {
		c.remove(e)
	}
}

// DropTree removes the entries loaded for s and all that depend on them.
func (c *Cache) DropTree(s *Slot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := len(c.entries) - 1; i >= 0; i-- {
		root := c.entries[i]
		for root.Parent != nil {
			root = root.Parent
		}
		if root.home == s {
			c.remove(c.entries[i])
		}
	}
}
