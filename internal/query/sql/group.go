package sql

import (
	"slices"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/optimize"
	"github.com/weirdb/weir/internal/query/sql/types"
)

const (
	maxGroupingSets = 4096
	maxCubeItems    = 12
	maxGroupingArgs = 31
)

// groupKey is a value to group by, and the column that shows it afterward. A column keeps its name, so that subqueries find it.
type groupKey struct {
	name string
	typed
	// dependent says that the other keys decide it, so that it has one form in each group.
	dependent bool
}

// grouper collects distinct keys.
type grouper struct {
	keys   []groupKey
	places map[string]int
	// sets holds places in keys. It is nil without GROUP BY.
	sets [][]int
}

// groupingCall is a call of GROUPING.
type groupingCall struct {
	name     string
	args     []*expr.Expr
	location int32
}

func (g *grouper) add(b *binder, value typed, label string) int {
	if at, ok := g.places[value.Expr.String()]; ok {
		return at
	} else if g.places == nil {
		g.places = map[string]int{}
	}
	g.places[value.Expr.String()] = len(g.keys)
	g.keys = append(g.keys, groupKey{name: b.name(label), typed: value})
	return len(g.keys) - 1
}

// rewrite restates an expression in terms of the grouped rows.
func (g *grouper) rewrite(e *expr.Expr) *expr.Expr {
	return built(expr.Rewrite(e, func(part *expr.Expr) *expr.Expr {
		if at, ok := g.places[part.String()]; ok && part.Terms() > 0 {
			return expr.Column(g.keys[at].name)
		}
		return nil
	}))
}

// group makes the columns that the keys and calls name.
func (b *binder) group(input plan.Node, keys []groupKey, calls []plan.Call) plan.Node {
	groups := &plan.Aggregate{Input: input, Calls: slices.Clone(calls)}
	shown := &plan.Project{Input: groups}
	for _, key := range keys {
		by, value := plan.Named{Name: key.name, Expr: key.Expr}, expr.Column(key.name)
		if canonical := builtin.Key(key.typed); !key.dependent && !expr.Same(canonical, key.Expr) {
			by = plan.Named{Name: b.name(key.name), Expr: canonical}
			var ok bool
			if value, ok = builtin.Restore(expr.Column(by.Name), key.Type); !ok {
				pick, picked := b.plainAggregate("any_value", nowhere, key.typed)
				groups.Calls, value = append(groups.Calls, pick), picked.Expr
			}
		}
		groups.Keys, shown.Columns = append(groups.Keys, by), append(shown.Columns, plan.Named{Name: key.name, Expr: value})
	}
	for _, c := range calls {
		shown.Columns = append(shown.Columns, plan.Named{Name: c.Name, Expr: expr.Column(c.Name)})
	}
	return shown
}

func (s *scope) groupBy(n *pg.SelectStmt, outputs []output) *grouper {
	g := &grouper{}
	if len(n.GroupClause) == 0 {
		return g
	}
	g.sets = [][]int{nil}
	for _, item := range n.GroupClause {
		var product [][]int
		sets := s.groupingSets(g, item, outputs)
		if len(sets)*len(g.sets) > maxGroupingSets {
			s.fail(locate(item), types.StatementTooComplex, "too many grouping sets present (maximum %d)", maxGroupingSets)
		}
		for _, before := range g.sets {
			for _, set := range sets {
				product = append(product, slices.Compact(slices.Sorted(slices.Values(slices.Concat(before, set)))))
			}
		}
		g.sets = product
	}
	if n.GroupDistinct {
		slices.SortFunc(g.sets, slices.Compare)
		g.sets = slices.CompactFunc(g.sets, slices.Equal)
	}
	return g
}

// groupingSets expands one item of GROUP BY.
func (s *scope) groupingSets(g *grouper, n *pg.Node, outputs []output) (sets [][]int) {
	set := n.GetGroupingSet()
	if set == nil {
		return [][]int{s.groupingKeys(g, n, outputs)}
	} else if set.Kind == pg.GroupingSetKind_GROUPING_SET_SETS {
		for _, item := range set.Content {
			if sets = append(sets, s.groupingSets(g, item, outputs)...); len(sets) > maxGroupingSets {
				break
			}
		}
		return sets
	}
	items := mapList(set.Content, func(item *pg.Node) []int { return s.groupingKeys(g, item, outputs) })
	if set.Kind != pg.GroupingSetKind_GROUPING_SET_CUBE {
		for length := len(items); length >= 0 && len(sets) <= maxGroupingSets; length-- {
			sets = append(sets, slices.Concat(items[:length]...))
		}
		return sets
	} else if len(items) > maxCubeItems {
		s.fail(set.Location, types.TooManyColumns, "CUBE is limited to %d elements", maxCubeItems)
	}
	sets = [][]int{nil}
	for _, item := range items {
		sets = append(mapList(sets, func(set []int) []int { return slices.Concat(set, item) }), sets...)
	}
	return sets
}

// groupingKeys binds an expression, or a list of them in parentheses. A name is that of an input column before that of an output.
func (s *scope) groupingKeys(g *grouper, n *pg.Node, outputs []output) (places []int) {
	if row := n.GetRowExpr(); row.GetRowFormat() == pg.CoercionForm_COERCE_IMPLICIT_CAST {
		for _, arg := range row.Args {
			places = append(places, s.groupingKeys(g, arg, outputs)...)
		}
		return places
	}
	value, found := typed{}, false
	if name := bareName(n); name != "" {
		value, found = s.find(s.items, name, false, locate(n))
	}
	if !found {
		if value, found = s.target(n, outputs, "GROUP BY"); !found {
			value = s.resolved(s.expr(n))
		}
	}
	steps, others := s.trace(nil, value.Expr)
	if slices.ContainsFunc(steps, func(st *step) bool { return st.kind == windowStep }) {
		s.fail(locate(n), types.WindowingError, "window functions are not allowed in GROUP BY")
	} else if slices.ContainsFunc(others, s.level.isAggregate) {
		s.fail(locate(n), types.GroupingError, "aggregate functions are not allowed in GROUP BY")
	}
	at := g.add(s.binder, value, "group")
	if name, ok := value.Expr.AsColumn(); ok && (s.level.labels[name] != "" || s.level.steps[name] != nil) {
		g.keys[at].name = name
	}
	return []int{at}
}

func (l *level) isAggregate(name string) bool {
	return slices.ContainsFunc(l.aggregates, func(c plan.Call) bool { return c.Name == name }) ||
		slices.ContainsFunc(l.groupings, func(c groupingCall) bool { return c.name == name })
}

func (s *scope) grouping(n *pg.GroupingFunc) typed {
	if len(n.Args) > maxGroupingArgs {
		s.fail(n.Location, types.ProgramLimitExceeded, "GROUPING must have fewer than %d arguments", maxGroupingArgs+1)
	}
	c := groupingCall{s.name("grouping"), exprsOf(s.exprs(n.Args)), n.Location}
	owner := s.level.owning(c.args)
	if !owner.clause.aggregates || owner.within.aggregate {
		s.fail(n.Location, types.GroupingError, "grouping operations are not allowed in %s", owner.clause.name)
	}
	key := "grouping " + expr.Join(c.args)
	if owner.repeats[key] == "" {
		owner.repeats[key], owner.groupings = c.name, append(owner.groupings, c)
	}
	return columnOf(owner.repeats[key], types.Int4)
}

// aggregate groups the rows, and restates the selection in terms of the groups.
func (s *scope) aggregate(node plan.Node, g *grouper, sel *selection) plan.Node {
	if g.sets == nil {
		g.sets = [][]int{nil}
	}
	needed := optimize.Exprs(&plan.Aggregate{Calls: s.level.aggregates})
	node = s.provide(node, append(mapList(g.keys, func(key groupKey) *expr.Expr { return key.Expr }), needed...)...)
	s.regroup(g, sel)
	if len(g.sets) == 1 && len(s.level.groupings) == 0 {
		return s.group(node, g.keys, s.level.aggregates)
	}
	union := &plan.Union{}
	node = &plan.Shared{Input: node}
	for _, set := range g.sets {
		s.spend()
		branch := &plan.Project{Input: s.group(node, mapList(set, func(at int) groupKey { return g.keys[at] }), s.level.aggregates)}
		add := func(name string, e *expr.Expr) {
			branch.Columns = append(branch.Columns, plan.Named{Name: name, Expr: e})
		}
		for at, key := range g.keys {
			if slices.Contains(set, at) {
				add(key.name, expr.Column(key.name))
			} else {
				add(key.name, null(key.Type).Expr)
			}
		}
		for _, c := range s.level.aggregates {
			add(c.Name, expr.Column(c.Name))
		}
		for _, c := range s.level.groupings {
			add(c.name, integer(s.ungroupedBits(g, set, c), types.Int4).Expr)
		}
		union.Of, union.Names = append(union.Of, branch), plan.Columns(branch)
	}
	return union
}

func (s *scope) ungroupedBits(g *grouper, set []int, c groupingCall) (bits int64) {
	for _, arg := range c.args {
		at, ok := g.places[arg.String()]
		if !ok {
			s.fail(c.location, types.GroupingError, "arguments to GROUPING must be grouping expressions of the associated query level")
		} else if bits <<= 1; !slices.Contains(set, at) {
			bits++
		}
	}
	return bits
}

// regroup rewrites the selection and its steps, and checks that they read no column that grouping loses.
func (s *scope) regroup(g *grouper, sel *selection) {
	kept := mapList(g.keys, func(key groupKey) string { return key.name })
	// A constant is null in the sets that lack it, but only where it is the whole of an output.
	for i, o := range sel.outputs {
		if at, ok := g.places[o.Expr.String()]; ok && len(g.sets) > 1 && o.Type == g.keys[at].Type {
			sel.outputs[i].Expr = expr.Column(g.keys[at].name)
		}
	}
	sel.each(g.rewrite)
	steps, _ := s.trace(kept, sel.exprs()...)
	for _, st := range steps {
		st.node = optimize.Rebuild(st.node, st.node.Inputs(), g.rewrite)
	}
	_, read := s.trace(kept, sel.exprs()...)
	for _, name := range read {
		if s.level.labels[name] == "" || slices.Contains(kept, name) {
			continue
		} else if !s.decidedByKey(g, name) {
			location, ok := s.level.usedAt[name]
			if !ok {
				location = nowhere
			}
			s.fail(location, types.GroupingError, "column %q must appear in the GROUP BY clause or be used in an aggregate function", s.level.labels[name])
		}
		for i := range g.sets {
			g.sets[i] = append(g.sets[i], len(g.keys))
		}
		g.keys, kept = append(g.keys, groupKey{name, columnOf(name, types.Text), true}), append(kept, name)
	}
}

// decidedByKey reports whether a column is of a table whose primary key is in every grouping set.
func (s *scope) decidedByKey(g *grouper, name string) bool {
	for _, it := range s.items {
		if len(it.key) > 0 && slices.ContainsFunc(exprsOf(valuesOf(it.columns)), sameAs(expr.Column(name))) {
			return !slices.ContainsFunc(it.key, func(part typed) bool {
				at, ok := g.places[part.Expr.String()]
				return !ok || slices.ContainsFunc(g.sets, func(set []int) bool { return !slices.Contains(set, at) })
			})
		}
	}
	return false
}
