package table

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/segment"
)

// maxRememberedMatches bounds each half of the match cache, at about 600 bytes for each block.
const maxRememberedMatches = 4096

// Filter is a compiled condition on rows. It must be safe for concurrent use, and
// judge each row by its own values alone.
type Filter interface {
	// MatchSource reports whether rows of a source may match, and whether all are sure to.
	MatchSource(name string) (may, all bool)
	// Tests returns tests that every matching row passes, for the caller's sole use.
	Tests() []column.FieldTest
	// MayMatch reports false only if no row matches. It should read no rows.
	MayMatch(ctx context.Context, block column.Block) (bool, error)
	// Match calls found with each row that matches.
	Match(ctx context.Context, block column.Block, found func(row int)) error
}

// Condition says which rows a delete removes.
type Condition struct {
	Times column.Range `json:"times"`
	// Filter is for Options.CompileFilter. If it is empty, every row in Times matches.
	Filter []byte `json:"filter,omitempty"`
	// Text describes the condition to people.
	Text string `json:"text,omitempty"`

	compiled Filter
	stamp    uint64 // stands for it in the match cache
}

func (s *Store) compile(c *Condition) (err error) {
	if c.compiled, c.stamp = nil, column.NewStamp(); len(c.Filter) == 0 {
		return nil
	}
	if s.options.CompileFilter == nil {
		return errors.New("the store was opened without a way to read filters")
	}
	if c.compiled, err = s.options.CompileFilter(c.Filter); err != nil {
		return fmt.Errorf("read the filter of %.200q: %w", c.Text, err)
	}
	return nil
}

// selection lets storage skip blocks in which no row meets c.
func (c *Condition) selection() column.Selection {
	sel := column.Selection{Times: column.Ranges{}.Extend(c.Times)}
	if c.compiled != nil {
		sel.Tests, sel.Source = c.compiled.Tests(), func(name string) bool {
			may, _ := c.compiled.MatchSource(name)
			return may
		}
	}
	return sel
}

// covers reports whether every row within bounds is sure to meet c.
func (c *Condition) covers(bounds column.Bounds) bool {
	return c.Times.Intersect(bounds.Times()) == bounds.Times() && c.coversSource(bounds.Source)
}

func (c *Condition) coversSource(name string) bool {
	if len(c.Filter) == 0 {
		return true
	}
	_, all := c.compiled.MatchSource(name)
	return all
}

// coversSegment is covers by the manifest alone, so it serves for a damaged file too.
func (c *Condition) coversSegment(info *segment.Info) bool {
	if c.Times.Intersect(info.Times()) != info.Times() || len(c.Filter) > 0 && len(info.Sources) == 0 {
		return false
	}
	return !slices.ContainsFunc(info.Sources, func(s segment.SourceInfo) bool { return !c.coversSource(s.Source) })
}

// rowSet has a bit for each row of a block.
type rowSet [column.MaxRows / 64]uint64

func (s *rowSet) add(row int)      { s[row/64] |= 1 << (row % 64) }
func (s *rowSet) has(row int) bool { return s[row/64]&(1<<(row%64)) != 0 }

// rowKeys is the time and number of each row of a block.
type rowKeys struct{ times, seqs []int64 }

func (k *rowKeys) load(ctx context.Context, block column.Block) error {
	if k.seqs != nil {
		return nil
	}
	times, err := block.Column(ctx, column.TimeName)
	if err != nil {
		return err
	}
	seqs, err := block.Column(ctx, column.SeqName)
	if err != nil {
		return err
	}
	k.times, k.seqs = times.Ints(), seqs.Ints()
	return nil
}

// matches calls found with each row of a block that meets c, after loading keys.
func (m *matchCache) matches(ctx context.Context, c *Condition, block column.Block, keys *rowKeys, found func(row int)) error {
	if c.compiled != nil {
		if may, err := c.compiled.MayMatch(ctx, block); err != nil || !may {
			return err
		}
	}
	if err := keys.load(ctx, block); err != nil {
		return err
	}
	var passed *rowSet
	if c.compiled != nil {
		key := matchKey{c.stamp, xxh3.Hash128(unsafe.Slice((*byte)(unsafe.Pointer(&keys.seqs[0])), 8*len(keys.seqs)))}
		if passed = m.get(key); passed == nil {
			passed = new(rowSet)
			if err := c.compiled.Match(ctx, block, passed.add); err != nil {
				return err
			}
			m.put(key, passed)
		}
		if *passed == (rowSet{}) {
			return nil
		}
	}
	for row, time := range keys.times {
		if (passed == nil || passed.has(row)) && c.Times.Start <= time && time < c.Times.End {
			found(row)
		}
	}
	return nil
}

// matchCache remembers which rows passed a filter. When its newer half is full, the older goes.
type matchCache struct {
	mu           sync.Mutex
	newer, older map[matchKey]*rowSet
}

// matchKey knows a block by the numbers of its rows, which pins no memory and
// holds however a format cuts its blocks.
type matchKey struct {
	condition uint64
	rows      xxh3.Uint128
}

func (m *matchCache) get(key matchKey) *rowSet {
	m.mu.Lock()
	defer m.mu.Unlock()
	if rows := m.newer[key]; rows != nil {
		return rows
	}
	return m.older[key]
}

func (m *matchCache) put(key matchKey, rows *rowSet) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.newer == nil || len(m.newer) == maxRememberedMatches {
		m.older, m.newer = m.newer, map[matchKey]*rowSet{}
	}
	m.newer[key] = rows
}
