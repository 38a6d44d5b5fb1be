package lineproto

import (
	"strings"
	"sync"

	"github.com/weirdb/weir/internal/query/column"
)

const (
	// maxHeldBytes bounds what all the builders of one input hold. Less would make smaller batches.
	maxHeldBytes = 32 << 20
	// builderBytes is charged for each source, which bounds their number.
	builderBytes = 4 << 10
	// maxPooled is how many builders an input takes from the pool and returns. A pooled
	// one may have large buffers, so this bounds what they add to maxHeldBytes.
	maxPooled = 4
)

var builderPool = sync.Pool{New: func() any { return column.NewBuilder("", nil) }}

// sources keeps a builder for each source.
type sources struct {
	emit     func(*column.Batch) error
	builders map[string]*column.Builder
	ordered  []*column.Builder // so that batches come in a repeatable order
	held     int
}

func (s *sources) add(source string, p *point, nanos int64) error {
	b := s.builders[source]
	if b == nil {
		b = s.open(strings.Clone(source))
	}
	before := b.Pending()
	for _, tag := range p.tags {
		b.SetTag(b.Slot(tag.name), tag.value.Text())
	}
	for _, field := range p.fields {
		b.Set(b.Slot(field.name), field.value)
	}
	// A builder keeps its buffers when it emits, so this only counts up.
	s.held += b.Pending() - before
	if err := b.EndRow(nanos); err != nil || s.held < maxHeldBytes {
		return err
	}
	return s.flush()
}

func (s *sources) open(source string) *column.Builder {
	var b *column.Builder
	if len(s.ordered) < maxPooled {
		b = builderPool.Get().(*column.Builder)
		b.Reuse(source, s.emit)
	} else {
		b = column.NewBuilder(source, s.emit)
	}
	s.builders[source], s.ordered = b, append(s.ordered, b)
	s.held += builderBytes + len(source)
	return b
}

// flush emits every row and starts afresh.
func (s *sources) flush() error {
	for _, b := range s.ordered {
		if err := b.Flush(); err != nil {
			return err
		}
	}
	s.release()
	return nil
}

func (s *sources) release() {
	for _, b := range s.ordered[:min(len(s.ordered), maxPooled)] {
		b.Reuse("", nil)
		builderPool.Put(b)
	}
	clear(s.builders)
	s.ordered, s.held = nil, 0
}
