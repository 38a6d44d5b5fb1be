package remotewrite

import (
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/ingest/records"
	"github.com/weirdb/weir/internal/query/column"
)

const (
	// A series with more than this is not ordinary.
	maxSeriesLabels = 64
	maxSeriesBytes  = 1 << 10
	labelBytes      = 4

	// A table starts afresh at any of these, which keep it within a writer's turn.
	maxRows      = 128 << 10
	maxPairs     = 24 << 10
	maxPairBytes = 2 << 20
	maxPairUses  = 256 << 10
	maxNames     = column.MaxFields - maxSeriesLabels - 1

	minMillis = column.MinTime / int64(time.Millisecond)
	maxMillis = column.MaxTime / int64(time.Millisecond)
)

// table lays ordinary series out as batches. It numbers each distinct label once, and
// those numbers become dictionary codes. column.Builder copies and hashes each label of
// each sample, which BenchmarkRead shows to be several times slower.
//
// It points into the request until it is flushed.
type table struct {
	pairs     []pair
	pairIDs   map[label]int32
	pairBytes int
	names     []name
	nameIDs   map[string]int32
	// expected has the pairs of the series before, by place.
	expected [maxSeriesLabels]int32

	uses    []int32 // the pairs of each series, one after another
	rows    []row
	metrics []int32 // the pairs that name a metric with rows

	// turn marks a name or a pair as seen in one series or batch.
	turn    int
	order   []int32
	keys    []uint64
	columns []int32
}

var tables = sync.Pool{New: func() any { return &table{pairIDs: map[label]int32{}, nameIDs: map[string]int32{}} }}

type sample struct {
	millis int64
	bits   uint64
}

type row struct {
	sample
	metric, from, to int32 // its name, and its part of uses
}

// pair is a distinct label.
type pair struct {
	label
	nameID         int32
	isMetric, odd  bool
	code           uint16
	turn           int
	rows, nextSlot int32 // of a metric
}

// name is a distinct label name, and its column in the batch being built.
type name struct {
	stored string
	turn   int
	codes  []uint16
	filled int
	pairs  []int32
}

// add takes a series, or reports that it is not ordinary.
func (t *table) add(labels []label, samples []sample, out *records.Writer) bool {
	size := 0
	for _, l := range labels {
		size += labelBytes + len(l.name) + len(l.value)
	}
	if len(labels) > maxSeriesLabels || size > maxSeriesBytes ||
		slices.ContainsFunc(samples, func(s sample) bool { return s.millis < minMillis || s.millis >= maxMillis }) {
		return false
	}
	if len(t.pairs) > maxPairs || t.pairBytes > maxPairBytes || len(t.uses) > maxPairUses || len(t.names) > maxNames {
		t.flush(out)
	}
	t.turn++
	r := row{metric: -1, from: int32(len(t.uses))}
	for place, l := range labels {
		id := t.expected[place]
		if int(id) >= len(t.pairs) || t.pairs[id].label != l {
			id = t.intern(l)
			t.expected[place] = id
		}
		p := &t.pairs[id]
		n := &t.names[p.nameID]
		if p.odd || n.turn == t.turn {
			return false
		}
		if n.turn = t.turn; p.isMetric {
			r.metric = id
		} else {
			t.uses = append(t.uses, id)
		}
	}
	if r.to = int32(len(t.uses)); r.metric < 0 {
		return false
	}
	out.Spend(size * max(1, len(samples)))
	for _, r.sample = range samples {
		if len(t.rows) == maxRows {
			t.emit(out)
		}
		metric := &t.pairs[r.metric]
		if metric.rows++; metric.rows == 1 {
			t.metrics = append(t.metrics, r.metric)
		}
		t.rows = append(t.rows, r)
	}
	return true
}

func (t *table) intern(l label) int32 {
	id, known := t.pairIDs[l]
	if known {
		return id
	}
	nameID, known := t.nameIDs[l.name]
	if !known {
		nameID = int32(len(t.names))
		t.nameIDs[l.name], t.names = nameID, append(t.names, name{stored: strings.Clone(column.StoredName(l.name))})
	}
	p := pair{label: l, nameID: nameID, isMetric: l.name == nameLabel}
	p.odd = l.name == "" || l.name == records.ValueField || !utf8.ValidString(l.name) || !utf8.ValidString(l.value) ||
		p.isMetric && records.SourceFault(l.value) != ""
	id = int32(len(t.pairs))
	t.pairIDs[l], t.pairs, t.pairBytes = id, append(t.pairs, p), t.pairBytes+len(l.value)
	return id
}

// flush emits the rows and forgets the request.
func (t *table) flush(out *records.Writer) {
	t.emit(out)
	clear(t.pairs)
	clear(t.pairIDs)
	clear(t.names)
	clear(t.nameIDs)
	t.pairs, t.names, t.uses, t.pairBytes = t.pairs[:0], t.names[:0], t.uses[:0], 0
}

// emit sorts the rows by metric, by counting, and makes each metric's batches.
func (t *table) emit(out *records.Writer) {
	t.order = column.Resize(t.order, len(t.rows))
	slot := int32(0)
	for _, id := range t.metrics {
		t.pairs[id].nextSlot, slot = slot, slot+t.pairs[id].rows
	}
	for i := range t.rows {
		metric := &t.pairs[t.rows[i].metric]
		t.order[metric.nextSlot] = int32(i)
		metric.nextSlot++
	}
	for _, id := range t.metrics {
		metric := &t.pairs[id]
		for rows := range slices.Chunk(t.order[metric.nextSlot-metric.rows:metric.nextSlot], column.MaxRows) {
			if out.Err == nil {
				out.Emit(t.batch(strings.Clone(metric.value), rows))
			}
		}
		metric.rows = 0
	}
	t.rows, t.metrics = t.rows[:0], t.metrics[:0]
}

// sortByTime is stable, since a row's number is the low part of its key.
func (t *table) sortByTime(rows []int32) {
	const rowBits = 17 // for maxRows
	t.keys = t.keys[:0]
	for _, i := range rows {
		t.keys = append(t.keys, uint64(t.rows[i].millis-minMillis)<<rowBits|uint64(i))
	}
	if !slices.IsSorted(t.keys) {
		slices.Sort(t.keys)
		for at, key := range t.keys {
			rows[at] = int32(key & (1<<rowBits - 1))
		}
	}
}

func (t *table) batch(source string, rows []int32) *column.Batch {
	t.sortByTime(rows)
	t.turn++
	t.columns = t.columns[:0]
	b := &column.Batch{Source: source, Times: make([]int64, len(rows))}
	values := &column.Vector{Kind: column.Float, Words: make([]uint64, len(rows))}
	for at, i := range rows {
		r := &t.rows[i]
		b.Times[at], values.Words[at] = r.millis*int64(time.Millisecond), r.bits
		for _, id := range t.uses[r.from:r.to] {
			p := &t.pairs[id]
			n := &t.names[p.nameID]
			if p.turn != t.turn {
				if n.turn != t.turn {
					n.turn, n.codes, n.filled, n.pairs = t.turn, make([]uint16, len(rows)), 0, n.pairs[:0]
					t.columns = append(t.columns, p.nameID)
				}
				n.pairs = append(n.pairs, id)
				p.turn, p.code = t.turn, uint16(len(n.pairs)) // Zero is for the rows without it.
			}
			n.codes[at] = p.code
			n.filled++
		}
	}
	b.Fields = append(make([]column.Field, 0, 1+len(t.columns)), column.Field{Name: records.ValueField, Values: values})
	for _, id := range t.columns {
		b.Fields = append(b.Fields, column.Field{Name: t.names[id].stored, Tag: true, Values: t.vector(&t.names[id])})
	}
	slices.SortFunc(b.Fields, func(x, y column.Field) int { return strings.Compare(x.Name, y.Name) })
	return b
}

func (t *table) vector(n *name) *column.Vector {
	size := 0
	for _, id := range n.pairs {
		size += len(t.pairs[id].value)
	}
	dict := &column.Vector{Words: make([]uint64, 0, 1+len(n.pairs)), Data: make([]byte, 0, size), Stamp: column.NewStamp()}
	if n.filled < len(n.codes) {
		dict.Append(column.Value{})
	} else {
		for at := range n.codes {
			n.codes[at]--
		}
	}
	for _, id := range n.pairs {
		dict.Append(column.StringValue(t.pairs[id].value))
	}
	return &column.Vector{Codes: n.codes, Dict: dict}
}
