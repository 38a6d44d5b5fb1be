package exec

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
)

// minForkRoutes is how many tests of one field it takes for a lookup to cost less than making them all.
const minForkRoutes = 4

// route is a node in a tree of conditions. Targets whose conditions start alike share the start of a path.
type route struct {
	condition *expr.Expr // nil at the root
	filter    *expr.Filter
	targets   []*Target

	children map[string]*route
	// Each child is either in one fork, or among those that see every row.
	forks []*fork
	plain []*route
	// picked gathers the rows that a fork sends this way.
	picked []uint16
}

// fork sends each row only to the routes that name its value of a field.
type fork struct {
	field   string
	keyOf   func(column.Value) (uint64, bool)
	all     []*route
	byKey   map[uint64][]*route
	reached []*route

	// byCode holds what is known of the entries of the dictionary with this stamp. Nil is unknown.
	stamp  uint64
	byCode [][]*route
}

// newRoutes builds the tree. Conditions come in the order of their popularity, so that the most is shared, but costly ones last.
func newRoutes(targets []*Target) *route {
	paths, uses := make([][]*expr.Expr, len(targets)), map[string]int{}
	subject := func(e *expr.Expr) string {
		if field, _ := e.AsLookup(); field != "" {
			return field
		}
		return e.String()
	}
	for i, t := range targets {
		// Which rows a check sees depends on the order, so such a filter stays whole.
		if paths[i] = expr.Conjuncts(t.Filter); t.Filter.Checks() {
			paths[i] = []*expr.Expr{t.Filter}
		}
		for _, part := range paths[i] {
			uses[subject(part)]++
		}
	}
	root, filters := new(route), map[string]*expr.Filter{}
	for i, path := range paths {
		slices.SortFunc(path, func(a, b *expr.Expr) int {
			return cmp.Or(cmp.Compare(a.CostlyCalls(), b.CostlyCalls()), cmp.Compare(uses[subject(b)], uses[subject(a)]), strings.Compare(a.String(), b.String()))
		})
		at := root
		for _, part := range append(expr.Conjuncts(targets[i].Sources), path...) {
			at = at.child(part, filters)
		}
		at.targets = append(at.targets, targets[i])
	}
	root.makeForks()
	return root
}

// child finds or adds the route for a condition. Routes with one condition share a filter, and so what it knows of a dictionary.
func (r *route) child(condition *expr.Expr, filters map[string]*expr.Filter) *route {
	text := condition.String()
	if r.children[text] == nil {
		if filters[text] == nil {
			filters[text] = expr.NewFilter(condition)
		}
		if r.children == nil {
			r.children = map[string]*route{}
		}
		r.children[text] = &route{condition: condition, filter: filters[text]}
		r.plain = append(r.plain, r.children[text])
	}
	return r.children[text]
}

func (r *route) makeForks() {
	if len(r.plain) == 0 {
		return
	}
	byField := map[string][]*route{}
	for _, child := range r.plain {
		child.makeForks()
		if field, _ := child.condition.AsLookup(); field != "" {
			byField[field] = append(byField[field], child)
		}
	}
	r.plain = slices.DeleteFunc(r.plain, func(child *route) bool {
		field, _ := child.condition.AsLookup()
		return len(byField[field]) >= minForkRoutes
	})
	for field, routes := range byField {
		if len(routes) < minForkRoutes {
			continue
		}
		f := &fork{field: field, all: routes, byKey: map[uint64][]*route{}}
		for _, child := range routes {
			_, lookup := child.condition.AsLookup()
			f.keyOf = lookup.KeyOf
			for _, key := range lookup.Keys() {
				if known := f.byKey[key]; len(known) == 0 || known[len(known)-1] != child {
					f.byKey[key] = append(known, child)
				}
			}
		}
		r.forks = append(r.forks, f)
	}
}

// send takes rows that have met every condition above this route.
func (r *route) send(ctx context.Context, pass *sharedPass, rows expr.Rows) (err error) {
	if r.filter != nil {
		if rows, err = r.filter.Apply(ctx, rows); err != nil || rows.Len() == 0 {
			return err
		}
	}
	err = pass.deliver(ctx, r.targets, rows)
	for i := 0; i < len(r.plain) && err == nil; i++ {
		err = r.plain[i].send(ctx, pass, rows)
	}
	for i := 0; i < len(r.forks) && err == nil; i++ {
		err = r.forks[i].send(ctx, pass, rows)
	}
	return err
}

func (f *fork) send(ctx context.Context, pass *sharedPass, rows expr.Rows) error {
	values, err := rows.From.Column(ctx, f.field)
	if err != nil {
		return err
	}
	if dict := values.Dict; dict != nil && (dict.Stamp != f.stamp || f.stamp == 0) {
		f.stamp, f.byCode = dict.Stamp, column.Resize(f.byCode, dict.Len())
		clear(f.byCode)
	}
	f.reached = f.reached[:0]
	for i := range rows.Len() {
		row := rows.Row(i)
		for _, to := range f.routesOf(values, row) {
			if len(to.picked) == 0 {
				f.reached = append(f.reached, to)
			}
			to.picked = append(to.picked, uint16(row))
		}
	}
	for i := 0; i < len(f.reached) && err == nil; i++ {
		to := f.reached[i]
		rows.Picked, to.picked = to.picked, to.picked[:0]
		err = to.send(ctx, pass, rows)
	}
	return err
}

func (f *fork) routesOf(values *column.Vector, row int) []*route {
	if values.Dict == nil {
		return f.lookUp(values.At(row))
	}
	known := &f.byCode[values.Codes[row]]
	if *known == nil {
		*known = f.lookUp(values.At(row))
	}
	return *known
}

// lookUp never returns nil.
func (f *fork) lookUp(v column.Value) []*route {
	key, ok := f.keyOf(v)
	if !ok {
		return f.all
	} else if routes := f.byKey[key]; routes != nil {
		return routes
	}
	return f.all[:0]
}
