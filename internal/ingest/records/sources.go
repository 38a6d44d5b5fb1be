package records

import (
	"fmt"
	"strings"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/query/column"
)

const (
	// freeBytes of builders are covered by a writer's turn, and are kept for the next request.
	freeBytes = 6 << 20
	// maxHeldBytes bounds what all the builders hold. Less would make smaller batches.
	maxHeldBytes = 32 << 20
	chargeBytes  = 256 << 10
	// builderBytes is counted for each source, which bounds their number.
	builderBytes = 4 << 10
	// expectedNames is how many of a row's names are remembered by their place.
	expectedNames = 64
	// namesBetweenChecks bounds what one very wide row can take unseen.
	namesBetweenChecks = 256
)

// sources keeps a builder for each source.
type sources struct {
	byName  map[string]*source
	last    *source
	active  []*source // those of this request, so that batches come in a repeatable order
	held    int
	charged int
}

type source struct {
	name     string
	builder  *column.Builder
	expected [expectedNames]*column.Slot // the names of the row before
	held     int
	active   bool
}

func (w *Writer) source(name string) (s *source, fault string) {
	all := &w.sources
	if all.last != nil && all.last.name == name {
		return all.last, ""
	}
	if s = all.byName[name]; s == nil {
		if fault := SourceFault(name); fault != "" {
			return nil, fault
		}
		if s = (&source{name: strings.Clone(name)}); all.byName == nil {
			all.byName = map[string]*source{}
		}
		s.builder, all.byName[s.name] = column.NewBuilder(s.name, w.forward), s
	}
	if !s.active {
		s.active, all.active = true, append(all.active, s)
	}
	all.last = s
	return s, ""
}

func (w *Writer) forward(b *column.Batch) error {
	if err := w.emit(b); err != nil {
		return fmt.Errorf("storing rows: %w", err)
	}
	return nil
}

func (w *Writer) add(s *source, nanos int64, lists []*Fields) {
	place := uint(0)
	for _, f := range lists {
		for i := range f.pairs {
			p, slot := &f.pairs[i], &s.expected[place%expectedNames]
			if *slot == nil || !(*slot).IsFor(p.name) {
				*slot = s.builder.Slot(input.ToUTF8(p.name))
			}
			if p.tag {
				s.builder.SetTag(*slot, p.value.Text())
			} else {
				s.builder.Set(*slot, p.value)
			}
			if place++; place%namesBetweenChecks == 0 {
				if w.Err = w.measure(s); w.Err != nil {
					return
				}
			}
		}
	}
	// Between rows, emitting early makes room.
	if w.Err = s.builder.EndRow(nanos); w.Err == nil && (w.measure(s) != nil || w.sources.held > maxHeldBytes) {
		w.flush()
		w.dropSources()
	}
}

// measure charges for what a source's builder has come to hold.
func (w *Writer) measure(s *source) error {
	all, held := &w.sources, builderBytes+max(s.builder.Pending(), s.builder.Held())
	all.held, s.held = all.held+held-s.held, held
	if owed := all.held - freeBytes - all.charged; owed > 0 {
		if err := w.Hold.Charge(owed + chargeBytes); err != nil {
			return err
		}
		all.charged += owed + chargeBytes
	}
	return nil
}

func (w *Writer) flush() {
	all := &w.sources
	for _, s := range all.active {
		if w.Err == nil {
			w.Err = s.builder.Flush()
		}
		held := builderBytes + s.builder.Held()
		all.held, s.held, s.active = all.held+held-s.held, held, false
	}
	clear(all.active)
	_ = w.Hold.Charge(-all.charged) // Giving back cannot fail.
	all.active, all.last, all.charged = all.active[:0], nil, 0
}

// dropSources lets go of builders that have been flushed.
func (w *Writer) dropSources() { w.sources = sources{} }
