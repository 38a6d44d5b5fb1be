package summary

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/plan"
)

// Counters counts events since Open.
type Counters struct {
	Admitted, Evicted, Retired, Hits int64
}

// Report describes every summary, the most valuable first.
type Report struct {
	Summaries   []Info `json:"summaries"`
	Bytes       int64  `json:"bytes"`
	BudgetBytes int64  `json:"budget_bytes"`
	// Maintained counts those that are not absent.
	Maintained int `json:"-"`
	Counters   `json:"-"`
}

// Add joins the report of another shard. Its rows and sizes add up, and the time saved is that of the slowest.
func (r *Report) Add(other Report) {
	r.Bytes, r.BudgetBytes = r.Bytes+other.Bytes, r.BudgetBytes+other.BudgetBytes
	for _, theirs := range other.Summaries {
		at := slices.IndexFunc(r.Summaries, func(own Info) bool { return own.ID == theirs.ID })
		if at < 0 {
			r.Summaries = append(r.Summaries, theirs)
			continue
		}
		own := &r.Summaries[at]
		own.Bytes, own.Rows, own.LagRows = own.Bytes+theirs.Bytes, own.Rows+theirs.Rows, own.LagRows+theirs.LagRows
		own.Groups, own.Hits, own.TimeSaved = max(own.Groups, theirs.Groups), max(own.Hits, theirs.Hits), max(own.TimeSaved, theirs.TimeSaved)
		for i := range min(len(own.Tiers), len(theirs.Tiers)) {
			own.Tiers[i].Cells, own.Tiers[i].States = max(own.Tiers[i].Cells, theirs.Tiers[i].Cells), own.Tiers[i].States+theirs.Tiers[i].States
			own.Tiers[i].Bytes += theirs.Tiers[i].Bytes
		}
		if theirs.Status == "building" || own.Status == "absent" {
			own.Status = theirs.Status
		}
	}
}

// Info describes one summary.
type Info struct {
	ID string `json:"id"`
	// Query is the one that admitted the summary. Others may share it.
	Query  string   `json:"query"`
	Shape  string   `json:"shape"`
	States []string `json:"states"`
	// Variables are the fields that are keys only so that it serves every value of them.
	Variables []string `json:"variables"`
	// Status is "building" while some states or history that queries asked for are missing, and then "ready".
	// It is "absent" for a user's pin whose summary is gone.
	Status   string     `json:"status"`
	Coverage []string   `json:"coverage"`
	Tiers    []TierInfo `json:"tiers"`
	Groups   int        `json:"groups"`
	Bytes    int64      `json:"bytes"`
	// Rows were read to build it. LagRows have been committed since, to any table.
	Rows    int64  `json:"rows"`
	LagRows uint64 `json:"lag_rows"`

	// Pinned is the user's pin, and PinnedBy names the monitors that use the summary.
	Pinned   bool     `json:"pinned"`
	PinnedBy []string `json:"pinned_by"`

	Hits int64 `json:"hits"`
	// TimeSaved is an estimate, from the fastest of its queries that scanned.
	TimeSaved float64   `json:"seconds_saved"`
	Created   time.Time `json:"created,omitzero"`
	LastUsed  time.Time `json:"last_used,omitzero"`
}

// TierInfo describes one tier of a summary.
type TierInfo struct {
	Width  string `json:"width"`
	Cells  int    `json:"cells"`
	States int    `json:"states"`
	Bytes  int64  `json:"bytes"`
	// Since is set if the tier lacks the covered times before it.
	Since time.Time `json:"since,omitzero"`
}

func widthName(width int64) string {
	switch d := time.Duration(width); {
	case width >= plan.Day:
		return fmt.Sprintf("%dd", width/plan.Day)
	case d >= time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d >= time.Minute:
		return fmt.Sprintf("%dm", d/time.Minute)
	default:
		return d.String()
	}
}

// publish lets reports and waiting queries see what the maintainer has done.
func (m *Manager) publish(s *summary) {
	b := s.body
	current := status{
		states: b.states, covered: b.covered, applied: b.applied, span: length(b.extent()),
		rows: b.coarsest().rows, groups: b.groups.Len(), bytes: b.bytes() + s.successor.bytes() + s.shape.bytes(),
	}
	for level, t := range b.tiers {
		current.tiers[level] = tierStatus{t.since, len(t.cells.Cells()), t.cells.Slots(), t.cells.Bytes()}
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	s.status = current
}

func (s *status) describeTiers() []TierInfo {
	list := []TierInfo{}
	for level := 0; level < len(s.tiers) && s.states != nil; level++ {
		t := s.tiers[level]
		info := TierInfo{Width: widthName(tierWidths[level]), Cells: t.cells, States: t.slots, Bytes: t.bytes}
		if t.since > column.MinTime {
			info.Since = time.Unix(0, t.since).UTC()
		}
		list = append(list, info)
	}
	return list
}

// Report describes the summaries as of the maintainer's last step.
func (m *Manager) Report() Report {
	seq := m.store.Stats().Seq
	m.mutex.Lock()
	defer m.mutex.Unlock()
	report := Report{Summaries: []Info{}, BudgetBytes: m.budget(), Counters: m.counters}
	for _, s := range m.summaries {
		d := &s.demand
		info := Info{
			ID: s.id, Query: d.query, Shape: clip(s.shape.String()), Status: "ready", States: []string{}, Coverage: []string{},
			Variables: append([]string{}, d.variables...), Tiers: s.status.describeTiers(), Groups: s.status.groups, Bytes: s.status.bytes,
			Rows: s.status.rows, LagRows: max(seq, s.status.applied) - s.status.applied,
			Hits: d.hits, TimeSaved: d.timeSaved.Seconds(), Created: d.created.UTC(), LastUsed: d.lastUsed.UTC(),
		}
		for _, state := range d.states {
			info.States = append(info.States, clip(state.String()))
		}
		for _, r := range s.status.covered {
			info.Coverage = append(info.Coverage, plan.FormatRange(r))
		}
		if d.refine || !containsAll(s.status.states, d.states) || len(d.times.Subtract(s.status.covered)) > 0 {
			info.Status = "building"
		}
		m.pins.describe(&info)
		report.Summaries, report.Bytes = append(report.Summaries, info), report.Bytes+info.Bytes
	}
	report.Maintained = len(report.Summaries)
	for id, query := range m.pins.users {
		if m.summaries[id] == nil {
			info := Info{ID: id, Query: string(query), Status: "absent", States: []string{}, Variables: []string{}, Coverage: []string{}, Tiers: []TierInfo{}}
			m.pins.describe(&info)
			report.Summaries = append(report.Summaries, info)
		}
	}
	slices.SortFunc(report.Summaries, func(a, b Info) int {
		return cmp.Or(cmp.Compare(b.TimeSaved, a.TimeSaved), cmp.Compare(a.ID, b.ID))
	})
	return report
}
