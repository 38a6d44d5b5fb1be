package optimize

import (
	"slices"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

// domain is the distinct values of the outer columns that a subquery reads. Any subquery can be run for all of
// them at once, with those values as further columns of each of its nodes.
type domain struct {
	*Builder
	outer  []string
	isRead nameSet
	values copied
	shared map[*plan.Shared]copied
}

// copied is a plan that has a copy of each outer column.
type copied struct {
	node   plan.Node
	copies []string
}

func (b *Builder) byDomain(kind plan.JoinKind, left, right plan.Node, condition *expr.Expr, mark string) plan.Node {
	d := domain{Builder: b, outer: keep(plan.Columns(left), b.outerSet(right).has), shared: map[*plan.Shared]copied{}}
	left = &plan.Shared{Input: left}
	distinct := &plan.Aggregate{Input: left, Keys: passOn(d.outer)}
	d.isRead, d.values = setOf(d.outer), copied{&plan.Shared{Input: distinct}, d.outer}
	all := d.run(right)
	return Join(kind, left, all.node, expr.And(condition, sameValues(d.outer, all.copies)), mark)
}

// sameValues compares values rather than their keys, since a subquery can tell 1.0 from 1.00.
func sameValues(left, right []string) *expr.Expr {
	conditions := make([]*expr.Expr, len(left))
	for i := range left {
		conditions[i] = keyCondition(plan.JoinKey{Left: expr.Column(left[i]), Right: expr.Column(right[i]), NullsMatch: true})
	}
	return expr.And(conditions...)
}

// reread gives one reader of a Shared its own names for the copies.
func (d *domain) reread(c copied) copied {
	isCopy, names := setOf(c.copies), mapList(c.copies, d.Name)
	columns := passOn(keep(plan.Columns(c.node), func(name string) bool { return !isCopy[name] }))
	for i, name := range names {
		columns = append(columns, plan.Named{Name: name, Expr: expr.Column(c.copies[i])})
	}
	return copied{&plan.Project{Input: c.node, Columns: columns}, names}
}

// readingCopies makes an expression read copies in place of the outer columns.
func (d *domain) readingCopies(copies []string) func(*expr.Expr) *expr.Expr {
	defined := definitions{}
	for i, name := range d.outer {
		defined[name] = expr.Column(copies[i])
	}
	return defined.inline
}

// run returns the rows of a node for every value of the domain.
func (d *domain) run(node plan.Node) copied {
	if !d.reads(node, d.isRead) {
		values := d.reread(d.values)
		return copied{d.lateral(plan.InnerJoin, node, values.node, nil, ""), values.copies}
	}
	switch n := node.(type) {
	case *plan.Shared:
		if _, ok := d.shared[n]; !ok {
			in := d.run(n.Input)
			d.shared[n] = copied{&plan.Shared{Input: in.node}, in.copies}
		}
		return d.reread(d.shared[n])
	case *plan.Union:
		copies := mapList(d.outer, d.Name)
		return copied{&plan.Union{Names: slices.Concat(n.Names, copies), Of: mapList(n.Of, func(input plan.Node) plan.Node {
			in := d.run(input)
			return only(in.node, append(plan.Columns(input), in.copies...))
		})}, copies}
	case *plan.Join:
		return d.runJoin(n)
	}
	inputs := slices.Clone(node.Inputs())
	in := d.run(inputs[0])
	inputs[0] = in.node
	switch n := Rebuild(node, inputs, d.readingCopies(in.copies)).(type) {
	case *plan.Project:
		n.Columns = append(n.Columns, passOn(in.copies)...)
		return copied{n, in.copies}
	case *plan.Aggregate:
		if n.Keys = append(n.Keys, passOn(in.copies)...); len(n.Keys) > len(in.copies) {
			return copied{n, in.copies}
		}
		values := d.reread(d.values)
		return copied{d.withEmptyGroups(values.node, n, sameValues(values.copies, in.copies)), values.copies}
	default:
		return copied{partitioned(n, mapList(in.copies, expr.Column)), in.copies}
	}
}

func (d *domain) runJoin(n *plan.Join) copied {
	left, right := copied{node: n.Left}, copied{node: n.Right}
	if n.Kind == plan.RightJoin || n.Kind == plan.FullJoin || d.reads(n.Right, d.isRead) {
		right = d.run(n.Right)
	}
	if right.copies == nil || n.Kind != plan.InnerJoin && n.Kind != plan.RightJoin || d.reads(n.Left, d.isRead) {
		left = d.run(n.Left)
	}
	copies, conditions := left.copies, conditionsOf(n)
	if copies == nil || n.Kind == plan.RightJoin {
		copies = right.copies
	}
	if conditions = mapList(conditions, d.readingCopies(copies)); left.copies != nil && right.copies != nil {
		conditions = append(conditions, sameValues(left.copies, right.copies))
	}
	join := Join(n.Kind, left.node, right.node, expr.And(conditions...), n.Mark)
	if n.Kind != plan.FullJoin {
		return copied{join, copies}
	}
	copies = mapList(d.outer, d.Name)
	either := make([]plan.Named, len(copies))
	for i, name := range copies {
		fromLeft := expr.Column(left.copies[i])
		either[i] = plan.Named{Name: name, Expr: choose(must(IsNull(fromLeft)), expr.Column(right.copies[i]), fromLeft)}
	}
	return copied{Extend(join, either...), copies}
}
