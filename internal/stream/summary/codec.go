package summary

import (
	"encoding/binary"
	"slices"
	"strconv"
	"time"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/grid"
	"github.com/weirdb/weir/internal/query/plan"
)

func appendShape(dst []byte, s shape) []byte {
	dst = codec.AppendCount(dst, len(s.tables))
	for _, t := range s.tables {
		dst = codec.AppendString(codec.AppendString(dst, t.Namespace), t.Index)
	}
	dst = codec.AppendCount(expr.Append(expr.Append(dst, s.sources), s.filter), len(s.keys))
	for _, key := range s.keys {
		dst = expr.Append(dst, key)
	}
	return dst
}

func readShape(r *codec.Reader, library expr.Library) (s shape) {
	for range r.Count() {
		s.tables = append(s.tables, plan.Table{Namespace: r.Text(), Index: r.Text()})
	}
	s.sources, s.filter = expr.Read(r, library), expr.Read(r, library)
	for range r.Count() {
		if s.keys = append(s.keys, expr.Read(r, library)); s.keys[len(s.keys)-1] == nil {
			r.Fail("a key is missing")
		}
	}
	return s
}

func appendRanges(dst []byte, ranges column.Ranges) []byte {
	dst = codec.AppendCount(dst, len(ranges))
	for _, r := range ranges {
		dst = binary.AppendVarint(binary.AppendVarint(dst, r.Start), r.End)
	}
	return dst
}

func readRanges(r *codec.Reader) (ranges column.Ranges) {
	for range r.Count() {
		ranges = append(ranges, column.Range{Start: r.Varint(), End: r.Varint()}.Intersect(column.AllTime))
	}
	return ranges.Union(nil)
}

func appendDemand(dst []byte, d *demand) []byte {
	dst = appendRanges(codec.AppendString(dst, d.query), d.recentTimes)
	for _, n := range []int64{d.created.UnixNano(), d.lastUsed.UnixNano(), d.trimmed.UnixNano(), d.hits, int64(d.timeSaved)} {
		dst = binary.AppendVarint(dst, n)
	}
	return codec.AppendFloat(codec.AppendFloat(dst, d.worth), d.scanPace)
}

func readDemand(r *codec.Reader) demand {
	instant := func() time.Time { return time.Unix(0, r.Varint()) }
	return demand{
		query: r.Text(), recentTimes: readRanges(r), created: instant(), lastUsed: instant(), trimmed: instant(),
		hits: r.Varint(), timeSaved: time.Duration(r.Varint()), worth: r.Float(), scanPace: r.Float(),
	}
}

func appendNeeds(dst []byte, d *demand) []byte {
	dst = codec.AppendCount(codec.AppendCount(dst, d.finest), len(d.variables))
	for _, field := range d.variables {
		dst = codec.AppendString(dst, field)
	}
	return dst
}

// readNeeds accepts their absence.
func readNeeds(r *codec.Reader, d *demand) {
	if r.Remaining() == 0 {
		return
	}
	d.finest = r.Index(len(tierWidths))
	for range r.Index(maxVariables + 1) {
		d.variables = append(d.variables, r.Text())
	}
}

func appendBody(dst []byte, b *body) []byte {
	dst = codec.AppendCount(dst, len(b.states))
	for _, state := range b.states {
		dst = codec.AppendString(dst, state.Type.Name)
		for _, arg := range state.Args {
			dst = expr.Append(dst, arg)
		}
	}
	dst = binary.AppendVarint(appendRanges(binary.AppendUvarint(dst, b.applied), b.covered), int64(b.scanTime))
	dst = b.groups.Append(dst)
	for level, t := range b.tiers {
		stored := t.cells.Within(column.Range{Start: column.MinTime, End: b.derivableFrom(level)})
		dst = t.cells.AppendCells(binary.AppendVarint(binary.AppendVarint(dst, t.since), t.rows), stored)
	}
	return dst
}

// derivableFrom returns the time from which a tier's cells are merges of those of the tier before, and need not be saved.
func (b *body) derivableFrom(level int) int64 {
	if level == 0 || b.coarsest().cells.IsOrdered() || slices.ContainsFunc(b.states, func(s plan.State) bool { return s.Type.Slow }) {
		return column.MaxTime
	}
	return column.Ceil(b.tiers[level-1].since, b.tiers[level].width)
}

// derive adds to a tier that was just read the cells that were left out.
func (b *body) derive(level int) {
	t, finer, from := b.tiers[level], b.tiers[level-1].cells, b.derivableFrom(level)
	if cells := t.cells.Cells(); len(cells) > 0 {
		from = max(from, cells[len(cells)-1].Start+t.width)
	}
	rollUp(grid.NewMerger(b.groups, b.groups, nil), finer, finer.Within(column.Range{Start: from, End: column.MaxTime}), t.cells, t.width)
}

func readBody(r *codec.Reader, s shape, options *Options) *body {
	states := make([]plan.State, r.Index(maxStates+1))
	for i := range states {
		name := r.Text()
		state := &states[i]
		for state.Type = options.stateNamed(name); state.Type != nil && len(state.Args) < state.Type.Args; {
			state.Args = append(state.Args, expr.Read(r, options.Library))
		}
		if state.Type == nil || slices.Contains(state.Args, nil) {
			r.Fail("invalid state %s", strconv.Quote(name))
			return nil
		}
	}
	b := newBody(s, states, r.Uvarint())
	b.covered, b.scanTime = readRanges(r), time.Duration(r.Varint())
	b.groups.Read(r)
	for i := range b.tiers {
		t := &b.tiers[i]
		t.since, t.rows = r.Varint(), r.Varint()
		if t.cells.Read(r); t.since < column.MinTime || t.since > column.MaxTime {
			r.Fail("a tier starts outside of time")
		} else if i > 0 && r.Err() == nil {
			b.derive(i)
		}
	}
	return b
}
