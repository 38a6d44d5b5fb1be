// Package summary answers repeated aggregations from states that it keeps current.
//
// A summary holds, for one shape of query, aggregate states for each 10-second
// slice and for coarser tiers. An answer is the fewest states that fit, plus a raw
// scan of whatever they miss.
//
// Invariants:
//   - From its own start on, every tier holds exactly the rows whose time is in the covered
//     ranges and whose sequence number is at most the applied one. No event-time
//     watermark exists, so a late or future row is no special case.
//   - Times with a delete that is not yet applied, or below a retention floor, count as not covered.
//   - A cell is used only if the whole of it is covered and lies within one bucket.
//   - A query takes its snapshot while it holds the summary's read lock, so the
//     summary is never ahead of the snapshot.
//   - Only the maintainer changes the tiers. It computes a change aside and applies it
//     whole under the write lock, so a failed scan changes nothing.
//   - A summary answers another shape only if that shape's keys and further conditions can be computed from its keys.
//   - Summaries are disposable: losing one costs only speed.
//   - A pin changes which summary goes first, never the budget.
//
// Lock order: the maintainer's turn, summaries' locks in order of id, the manager's mutex.
package summary

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

// shape is the identity of a summary. Range, step, zone, aggregates and all that follows them are no part of it.
type shape struct {
	tables          []plan.Table
	sources, filter *expr.Expr
	keys            []*expr.Expr
}

func shapeOf(node *plan.Aggregate, scan *plan.Scan) shape {
	return shape{scan.Tables, scan.Sources, scan.Filter, plan.Exprs(node.Keys)}
}

func (s shape) String() string {
	var text strings.Builder
	for _, table := range s.tables {
		fmt.Fprintf(&text, "%q ", table.String())
	}
	fmt.Fprintf(&text, "sources %s where %s by [%s]", s.sources, s.filter, expr.Join(s.keys))
	return text.String()
}

// isTransient reports whether the shape or a state holds a value that will differ when the query is repeated.
func (s shape) isTransient(states []plan.State) bool {
	return s.sources.IsTransient() || s.filter.IsTransient() || slices.ContainsFunc(s.keys, (*expr.Expr).IsTransient) ||
		slices.ContainsFunc(states, func(state plan.State) bool { return slices.ContainsFunc(state.Args, (*expr.Expr).IsTransient) })
}

// checks reports whether some row could make the filter or a key fail the query.
func (s shape) checks() bool {
	return s.filter.Checks() || slices.ContainsFunc(s.keys, (*expr.Expr).Checks)
}

// bytes estimates the memory that the expressions hold, which a long IN list makes considerable.
func (s shape) bytes() int64 {
	const bytesPerCharacter = 32
	size := len(s.sources.String()) + len(s.filter.String())
	for _, key := range s.keys {
		size += len(key.String())
	}
	return int64(size) * bytesPerCharacter
}

func (s shape) id() string { return hash(s.String()) }

// hash is wide enough that two texts never share one.
func hash(text string) string {
	sum := xxh3.HashString128(text).Bytes()
	return hex.EncodeToString(sum[:])
}

// scan returns the scan that feeds these states.
func (s shape) scan(states []plan.State) *plan.Scan {
	scan := &plan.Scan{Tables: s.tables, Sources: s.sources, Filter: s.filter, Columns: slices.Clone(s.filter.Columns())}
	for _, key := range s.keys {
		scan.Columns = append(scan.Columns, key.Columns()...)
	}
	for _, state := range states {
		for _, arg := range state.Args {
			scan.Columns = append(scan.Columns, arg.Columns()...)
		}
	}
	return scan
}

type summary struct {
	id    string
	shape shape
	// tables is the same for summaries of the same tables.
	tables string

	// lock guards body and its contents. The maintainer reads them without it.
	lock sync.RWMutex
	body *body

	// These belong to the maintainer.
	// successor is built aside when queries need states that body lacks.
	successor *body
	object    string // the saved copy, if any
	savedSeq  uint64
	savedAt   time.Time
	changed   bool

	// The manager's mutex guards these.
	demand demand
	status status
}

func newSummary(s shape, b *body, d demand) *summary {
	return &summary{id: s.id(), shape: s, tables: fmt.Sprintf("%q", s.tables), body: b, demand: d}
}

// demand is what queries have asked of a summary, and what it has given them.
type demand struct {
	query  string // the one that admitted it
	states []plan.State
	// stateUsed is when each of states was last needed.
	stateUsed []time.Time
	// times are to be covered. recentTimes are those of them asked for since the last trim.
	times, recentTimes column.Ranges
	trimmed            time.Time

	// variables are the keys that were added to make it general.
	variables []string
	// finest is the finest tier that a step has needed. Those below it only shorten the scans at the ends of ranges.
	finest int
	// refine asks for it to be built again, since that tier was cut back before any step needed it.
	refine bool
	// earliest holds the earliest start of the latest queries, in two batches of which the first has so many.
	earliest [2]int64
	inBatch  int
	// The last query needed this tier, from this time on. They are unset while inBatch is zero.
	lastLevel int
	lastStart int64
	// supersededBy is the general summary that took a query of this shape, unless this one has answered since.
	supersededBy string

	created, lastUsed time.Time
	hits              int64
	timeSaved         time.Duration
	// scanPace is the least time that a query has taken without states, over the length of its range.
	scanPace float64
	// worth is the work of building that hits have reused, as of lastUsed, with older ones counting for less.
	worth float64
}

// status is the maintainer's latest description of a body, readable without the summary's lock.
type status struct {
	states  []plan.State
	covered column.Ranges
	applied uint64
	rows    int64
	groups  int
	bytes   int64 // the successor's too
	tiers   [len(tierWidths)]tierStatus
	// span is the length of the time that has rows.
	span float64
}

type tierStatus struct {
	since        int64
	cells, slots int
	bytes        int64
}

// reaches reports whether a tier holds the covered times from start on, or has yet to be tried.
func (s *status) reaches(level int, start int64) bool {
	return s.states == nil || s.tiers[level].since <= start
}

// serves reports whether the body has all of a use's states and times.
func (s *status) serves(use *Use) bool {
	covered := s.covered.Overlapping(use.times)
	return len(covered) == 1 && covered[0].Intersect(use.times) == use.times && containsAll(s.states, use.states)
}

func containsAll(list, wanted []plan.State) bool {
	return !slices.ContainsFunc(wanted, func(s plan.State) bool { return s.In(list) < 0 })
}
