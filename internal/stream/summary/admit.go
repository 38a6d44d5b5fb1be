package summary

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/plan"
)

const (
	// maxSightings bounds the shapes remembered for having been seen once.
	maxSightings = 16384
	// maxStates bounds the different aggregates that panels can add to one summary.
	maxStates = 64
	// maxWantedRanges bounds the separate periods of history kept; beyond it the gaps are filled.
	maxWantedRanges = 64
	// maxQueryBytes bounds the example query kept for display.
	maxQueryBytes = 2048
	// worthHalfLife is how fast past savings stop protecting a summary from eviction.
	worthHalfLife = 6 * time.Hour
)

// sighting marks a shape or a family of shapes as seen, or a general shape or one state of a shape as refused.
type sighting struct {
	// Admission is refused until this time, for this reason.
	refusedUntil time.Time
	reason       string
	// unlessPinned says that it only lost its place to others.
	unlessPinned bool

	// values are hashes of what a family's first query asked of each variable, and varied is where others have differed.
	values [maxVariables]uint64
	varied variableSet
}

func stateKey(id string, state plan.State) string {
	return id + hash(state.String())
}

// refusal returns why one of a use's states may not be admitted to a summary now, if so.
func (m *Manager) refusal(id string, use *Use, known []plan.State, now time.Time) string {
	added := 0
	for _, state := range use.states {
		if state.In(known) >= 0 {
			continue
		}
		if seen, _ := m.sightings.Get(stateKey(id, state)); now.Before(seen.refusedUntil) && (!seen.unlessPinned || !m.pins.has(id)) {
			return seen.reason
		}
		added++
	}
	if len(known)+added > maxStates {
		return "the summary already has as many different aggregates as it can"
	}
	return ""
}

// record notes that a query ran, and admits a summary for it if it is due. What the same query has already shown, in earlier, has not been seen twice.
func (m *Manager) record(use *Use, query string, cost time.Duration, earlier []string, by *holder) {
	now := m.options.Now()
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if s := use.server; s != nil && use.Accelerated {
		s.demand.credit(use, cost, now)
		m.counters.Hits++
	}
	home := m.homeOf(use, now)
	if (home == nil || home.id == use.id) && !slices.Contains(earlier, use.family()) && m.pins.users[use.id] == nil {
		home = cmp.Or(m.admitGeneral(use, query, cost, now), home)
	}
	id := use.id
	if home != nil {
		id = home.id
	}
	if by != nil {
		by.used[id] = true
		m.pins.hold(by.name, id)
	}
	var known []plan.State
	if home != nil {
		known = home.demand.states
	}
	if reason := m.refusal(id, use, known, now); reason != "" {
		use.explain(reason)
		return
	}
	switch {
	case home != nil:
	case m.pins.has(id):
		home = m.admit(use.shape, use, query, cost, now)
		use.explain("this shape of query is pinned, so its summary is now being built")
	case m.sightings.Contains(id) && !slices.Contains(earlier, id):
		home = m.admit(use.shape, use, query, cost, now)
		use.explain("this shape of query has been seen before, so its summary is now being built")
	default:
		m.sightings.Add(id, sighting{})
		use.explain("this shape of query is new; a summary is built when it is seen again")
		return
	}
	d := &home.demand
	if own := m.summaries[use.id]; own != nil && own != home {
		own.demand.supersededBy = id
	}
	d.worth, d.lastUsed, d.supersededBy = d.worthAt(now), now, ""
	if pace := float64(cost) / max(1, length(use.times)); !use.Accelerated && (d.scanPace == 0 || pace < d.scanPace) {
		d.scanPace = pace
	}
	if !use.Accelerated {
		use.Summary = id
	}
	zoomed := len(d.variables) > 0 && use.level < d.finest && !home.status.reaches(use.level, use.times.Start)
	if d.refine = d.refine || zoomed; d.want(use, now) || zoomed {
		m.wake.Signal()
	}
}

// explain says why a use was not accelerated.
func (use *Use) explain(reason string) {
	if !use.Accelerated {
		use.Reason = reason
	}
}

func (m *Manager) admit(of shape, use *Use, query string, cost time.Duration, now time.Time) *summary {
	// It is credited with the one scan that it is sure to have been able to save.
	s := newSummary(of, newBody(of, use.states, 0), demand{query: clip(query), finest: use.level, created: now, lastUsed: now, trimmed: now, worth: cost.Seconds()})
	m.summaries[s.id] = s
	m.counters.Admitted++
	return s
}

// admitGeneral admits a summary for all the values of a use's variables, if those have varied and there is none.
func (m *Manager) admitGeneral(use *Use, query string, cost time.Duration, now time.Time) *summary {
	g := m.noteVariation(use)
	if g == nil || m.summaries[g.id] != nil || m.refusal(g.id, use, nil, now) != "" {
		return nil
	} else if seen, _ := m.sightings.Get(g.id); now.Before(seen.refusedUntil) {
		return nil
	}
	s := m.admit(g.shape, use, query, cost, now)
	s.demand.variables = g.variables
	use.explain("this query has been seen with other values of " + strings.Join(g.variables, " and ") + ", so a summary for all of them is now being built")
	return s
}

// credit counts a hit.
func (d *demand) credit(use *Use, cost time.Duration, now time.Time) {
	// Building is far slower than a scan, so what users are told is held to the pace of a real one.
	scan := time.Duration(min(float64(use.scanTime), d.scanPace*length(use.times)))
	d.hits, d.timeSaved = d.hits+1, d.timeSaved+max(0, scan-cost)
	d.worth, d.lastUsed = d.worthAt(now)+max(0, use.scanTime-cost).Seconds(), now
}

func clip(query string) string {
	if len(query) <= maxQueryBytes {
		return strings.Clone(query)
	}
	return strings.ToValidUTF8(query[:maxQueryBytes], "") + "…"
}

func (d *demand) worthAt(now time.Time) float64 {
	return d.worth * math.Exp2(-max(0, float64(now.Sub(d.lastUsed)))/float64(worthHalfLife))
}

// want adds a use's states and times, and reports whether any is new.
func (d *demand) want(use *Use, now time.Time) (grew bool) {
	for _, state := range use.states {
		if at := state.In(d.states); at >= 0 {
			d.stateUsed[at] = now
		} else {
			d.states, d.stateUsed, grew = append(slices.Clip(d.states), state), append(d.stateUsed, now), true
		}
	}
	d.finest, d.lastLevel, d.lastStart = min(d.finest, use.level), use.level, use.times.Start
	d.noteStart(use.times.Start)
	// Whole hours let a range wobble, and one that reaches the present will keep moving with it.
	times := use.times.RoundOut(int64(time.Hour))
	if times.End > now.Add(-time.Hour).UnixNano() {
		times.End = column.MaxTime
	}
	include(&d.recentTimes, times)
	return include(&d.times, times) || grew
}

func (d *demand) noteStart(start int64) {
	const queriesPerBatch = 128
	switch d.inBatch {
	case 0:
		d.earliest = [2]int64{start, start}
	case queriesPerBatch:
		d.earliest, d.inBatch = [2]int64{start, d.earliest[0]}, 0
	}
	d.earliest[0], d.inBatch = min(d.earliest[0], start), d.inBatch+1
}

// askedSince returns where the latest queries start, which is the start of time if there have been none.
func (d *demand) askedSince() int64 {
	if d.inBatch == 0 {
		return column.MinTime
	}
	return min(d.earliest[0], d.earliest[1])
}

// include replaces a set by one that holds r, and reports whether it did not already.
func include(set *column.Ranges, r column.Range) bool {
	if held := set.Overlapping(r); len(held) == 1 && held[0].Intersect(r) == r {
		return false
	}
	union := set.Union(column.Ranges{r})
	if n := len(union); n > maxWantedRanges {
		union = column.Ranges{{Start: union[0].Start, End: union[n-1].End}}
	}
	*set = union
	return true
}

// keepStates forgets the wanted states for which keep is false.
func (d *demand) keepStates(keep func(state plan.State, used time.Time) bool) {
	var states []plan.State
	var used []time.Time
	for i, state := range d.states {
		if keep(state, d.stateUsed[i]) {
			states, used = append(states, state), append(used, d.stateUsed[i])
		}
	}
	d.states, d.stateUsed = states, used
}
