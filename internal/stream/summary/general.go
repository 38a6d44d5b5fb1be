package summary

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

// A general summary has as keys the fields that queries only filter by, their variables, and so serves every value of them.
const (
	// maxVariables bounds the shapes that a query looks for, which are all the subsets.
	maxVariables = 3
	// maxVariableValues tells a dashboard's variable from an id, whose summary would be as large as the rows.
	maxVariableValues = 10_000
	// probeRows is the first step of a general summary's backfill, which is enough to find that out.
	probeRows = 128 << 10
	// tooVariedPause is how long such a field is then left alone.
	tooVariedPause = 6 * time.Hour
	// futileAfter is how long one that lacks a tier for its steps is kept unused. Its states are then left alone for as long as such a field.
	futileAfter = time.Hour
)

// variable is a field, and all that a filter asks of it alone.
type variable struct {
	field      string
	conditions []*expr.Expr
	// named says that they name values, as a dashboard's do.
	named bool
}

// variableSet has a bit for each of a use's variables.
type variableSet uint8

// general is a shape that would serve a use.
type general struct {
	id        string
	shape     shape
	variables []string
}

func (s shape) variables() (list []variable) {
	if s.checks() {
		return nil
	}
	for _, part := range expr.Conjuncts(s.filter) {
		fields := part.Columns()
		if len(fields) != 1 || column.IsReserved(fields[0]) {
			continue
		}
		at := slices.IndexFunc(list, func(v variable) bool { return v.field == fields[0] })
		if at < 0 {
			at, list = len(list), append(list, variable{field: fields[0]})
		}
		fn, _ := part.AsCall()
		list[at].conditions, list[at].named = append(list[at].conditions, part), list[at].named || fn != nil && fn.NamesValues
	}
	rank := func(v variable) int {
		if v.named {
			return 0
		}
		return 1
	}
	slices.SortFunc(list, func(a, b variable) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a.field, b.field)) })
	return list[:min(len(list), maxVariables)]
}

// findGenerals lists the shapes that have some of a use's variables as keys, by the set of those.
func (use *Use) findGenerals() {
	// A state that can fail might do so on rows that the filter was there to keep from it.
	if slices.ContainsFunc(use.states, func(s plan.State) bool { return slices.ContainsFunc(s.Args, (*expr.Expr).Checks) }) {
		return
	}
	use.variables = use.shape.variables()
	use.generals = make([]general, 1<<len(use.variables))
	for set := 1; set < len(use.generals); set++ {
		g, conditions := general{shape: use.shape}, expr.Conjuncts(use.shape.filter)
		g.shape.keys = slices.Clone(g.shape.keys)
		for i, v := range use.variables {
			if set&(1<<i) != 0 {
				conditions = slices.DeleteFunc(conditions, func(e *expr.Expr) bool { return slices.Contains(v.conditions, e) })
				g.variables = append(g.variables, v.field)
			}
		}
		// A key that reads only variables can be computed from them.
		g.shape.keys = slices.DeleteFunc(g.shape.keys, func(key *expr.Expr) bool {
			return len(key.Columns()) > 0 && !slices.ContainsFunc(key.Columns(), func(field string) bool { return !slices.Contains(g.variables, field) })
		})
		for _, field := range g.variables {
			g.shape.keys = append(g.shape.keys, expr.Column(field))
		}
		slices.SortFunc(g.shape.keys, func(a, b *expr.Expr) int { return strings.Compare(a.String(), b.String()) })
		g.shape.filter = expr.And(conditions...)
		g.id = g.shape.id()
		use.generals[set] = g
	}
}

// family is the same for uses that differ only in the values that they name. It is empty if they name none.
func (use *Use) family() string {
	var named variableSet
	for i, v := range use.variables {
		if v.named {
			named |= 1 << i
		}
	}
	if named == 0 {
		return ""
	}
	return use.generals[named].id + strings.Join(use.generals[named].variables, "\x00")
}

// noteVariation remembers the values that a use names, and returns the shape that has as keys all the fields in which its family has varied.
func (m *Manager) noteVariation(use *Use) *general {
	family := use.family()
	if family == "" {
		return nil
	}
	seen, known := m.sightings.Get(family)
	for i, v := range use.variables {
		if values := xxh3.HashString(expr.Join(v.conditions)); !known {
			seen.values[i] = values
		} else if v.named && seen.values[i] != values {
			seen.varied |= 1 << i
		}
	}
	if m.sightings.Add(family, seen); seen.varied == 0 {
		return nil
	}
	return &use.generals[seen.varied]
}

// generalOf returns the summary with the most of a use's variables as keys that can take it on.
func (m *Manager) generalOf(use *Use, now time.Time) (best *summary) {
	most := 0
	for set := 1; set < len(use.generals); set++ {
		s := m.summaries[use.generals[set].id]
		if count := bits.OnesCount(uint(set)); s != nil && count > most && s.mayReach(use) && m.refusal(s.id, use, s.demand.states, now) == "" {
			best, most = s, count
		}
	}
	return best
}

// mayReach reports whether a summary has the tier that a use's step needs, or is yet to try it for that.
func (s *summary) mayReach(use *Use) bool {
	return s.status.reaches(use.level, use.times.Start) || s.demand.refine || len(s.demand.variables) > 0 && use.level < s.demand.finest
}

// isFutile reports whether a general summary has gone unused because the states for its last query's step are too large to keep.
// Older queries are no guide, since a tier that was cut back may still serve all that is asked now.
func (s *summary) isFutile(now time.Time) bool {
	d := &s.demand
	return len(d.variables) > 0 && !d.refine && d.inBatch > 0 && !s.status.reaches(d.lastLevel, d.lastStart) && now.Sub(d.lastUsed) > futileAfter
}

// homeOf returns the summary, if any, that is to grow by whatever a use lacks.
func (m *Manager) homeOf(use *Use, now time.Time) *summary {
	if m.pins.users[use.id] != nil {
		return m.summaries[use.id]
	}
	return cmp.Or(m.generalOf(use, now), m.summaries[use.id])
}

// serverOf returns the summary that is to answer a use: its home, unless that is not ready and another that can answer is.
func (m *Manager) serverOf(use *Use, now time.Time) *summary {
	home := m.homeOf(use, now)
	if home != nil && home.status.serves(use) {
		return home
	}
	var best *summary
	for _, s := range m.summaries {
		if (best == nil || cmp.Or(s.status.groups-best.status.groups, strings.Compare(s.id, best.id)) < 0) &&
			(s.id == use.id || len(s.shape.keys) > 0 && !use.shape.dividesSeries(s.shape)) &&
			s.status.serves(use) && s.status.reaches(use.level, use.times.Start) && (s.id == use.id || s.shape.derive(use.shape) != nil) {
			best = s
		}
	}
	return cmp.Or(best, home)
}

// dividesSeries reports whether the other shape has a group for each series where s has not. Joining those is no faster than a scan.
func (s shape) dividesSeries(other shape) bool {
	bySeries := func(key *expr.Expr) bool { return slices.Contains(key.Columns(), column.SeriesName) }
	return slices.ContainsFunc(other.keys, bySeries) && !slices.ContainsFunc(s.keys, bySeries)
}

// isSuperseded reports whether a general summary that has taken over the queries of s has all that it has.
func (m *Manager) isSuperseded(s *summary) bool {
	by := m.summaries[s.demand.supersededBy]
	return by != nil && !m.pins.has(s.id) && containsAll(by.status.states, s.demand.states) && len(s.demand.times.Subtract(by.status.covered)) == 0 &&
		(len(s.demand.times) == 0 || by.status.reaches(s.demand.finest, s.demand.times[0].Start))
}

// tooVariedError names a variable that has outgrown maxVariableValues.
type tooVariedError struct{ field string }

func (e *tooVariedError) Error() string {
	return fmt.Sprintf("%s has more than %d values", e.field, maxVariableValues)
}

func (b *body) checkVariables(s shape) error {
	for k, key := range s.keys {
		if field, ok := key.AsColumn(); ok && slices.Contains(b.variables, field) && b.groups.Values(k) > maxVariableValues {
			return &tooVariedError{field}
		}
	}
	return nil
}
