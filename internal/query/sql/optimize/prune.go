package optimize

import (
	"maps"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

// pruneColumns leaves out the columns and calls that nothing reads.
func pruneColumns(root plan.Node, _ *Options) plan.Node {
	p := pruner{readers: countReaders(root), shared: map[*plan.Shared]*sharedNeeds{}}
	return p.exactly(root, plan.Columns(root))
}

type pruner struct {
	readers map[plan.Node]int
	shared  map[*plan.Shared]*sharedNeeds
}

// sharedNeeds is a Shared whose input is pruned once the last of its readers has said what it needs.
type sharedNeeds struct {
	node    *plan.Shared
	columns nameSet
}

// exactly gives these columns and no others.
func (p *pruner) exactly(node plan.Node, names []string) plan.Node {
	pruned := p.prune(node, setOf(names))
	if !holdsOpenShared(pruned) {
		return only(pruned, names)
	}
	return &plan.Project{Input: pruned, Columns: passOn(names)}
}

// holdsOpenShared reports whether a node hands on the columns of a Shared, which may not be known yet.
func holdsOpenShared(node plan.Node) bool {
	switch n := node.(type) {
	case *plan.Shared:
		return true
	case *plan.Filter:
		return holdsOpenShared(n.Input)
	case *plan.Expand:
		return holdsOpenShared(n.Input)
	}
	return false
}

// narrow is prune for the input of a node that stores whole rows.
func (p *pruner) narrow(node plan.Node, needed nameSet) plan.Node {
	return p.exactly(node, keep(plan.Columns(node), needed.has))
}

func reading(needed nameSet, node plan.Node) nameSet {
	all := nameSet{}
	maps.Copy(all, needed)
	all.add(Exprs(node)...)
	return all
}

// prune returns a node with at least the needed columns.
func (p *pruner) prune(node plan.Node, needed nameSet) plan.Node {
	wanted := func(c plan.Named) bool { return needed[c.Name] }
	switch n := node.(type) {
	case *plan.Read:
		c := *n
		c.Names, c.Columns = keep(n.Names, needed.has), pick(n.Columns, places(n.Names, needed))
		return &c
	case *plan.Values:
		at := places(n.Names, needed)
		return &plan.Values{Names: pick(n.Names, at), Batches: mapList(n.Batches, func(b *column.Changes) *column.Changes { return b.Pick(at) })}
	case *plan.Events:
		return pruneEvents(n, keep(n.Rows.Columns, wanted))
	case *plan.Shared:
		return p.pruneShared(n, needed)
	case *plan.Union:
		at := places(n.Names, needed)
		return &plan.Union{Names: pick(n.Names, at), Of: mapList(n.Of, func(input plan.Node) plan.Node {
			return p.exactly(input, pick(plan.Columns(input), at))
		})}
	case *plan.Project:
		c := &plan.Project{Columns: keep(n.Columns, wanted)}
		c.Input = p.prune(n.Input, reading(nil, c))
		return c
	case *plan.Aggregate:
		c := *n
		c.Calls = keep(n.Calls, func(call plan.Call) bool { return needed[call.Name] })
		c.Input = p.prune(n.Input, reading(nil, &c))
		return &c
	case *plan.Over:
		c := *n
		if c.Calls = keep(n.Calls, func(call plan.OverCall) bool { return needed[call.Name] }); len(c.Calls) == 0 {
			return p.prune(n.Input, needed)
		}
		c.Input = p.narrow(n.Input, reading(needed, &c))
		return &c
	case *plan.Sort:
		c := *n
		if c.Input = p.narrow(n.Input, reading(needed, n)); !needed[n.RankName] {
			c.RankName = ""
		}
		return &c
	case *plan.Expand:
		c := *n
		if c.Input = p.prune(n.Input, reading(needed, n)); !needed[n.Ordinal] {
			c.Ordinal = ""
		}
		return &c
	case *plan.Join:
		c, all := *n, reading(needed, n)
		c.Left, c.Right, c.Keep = p.narrow(n.Left, all), p.narrow(n.Right, all), keep(n.Keep, needed.has)
		return &c
	case *plan.Threshold:
		all := reading(needed, n)
		return Rebuild(n, []plan.Node{p.narrow(n.Input, all), p.narrow(n.Limit, all)}, nil)
	case *plan.Filter:
		return over(n, p.prune(n.Input, reading(needed, n)))
	}
	return node
}

func (p *pruner) pruneShared(n *plan.Shared, needed nameSet) plan.Node {
	if p.shared[n] == nil {
		p.shared[n] = &sharedNeeds{new(plan.Shared), nameSet{}}
	}
	s := p.shared[n]
	maps.Copy(s.columns, needed)
	if p.readers[n]--; p.readers[n] == 0 {
		s.node.Input = p.narrow(n.Input, s.columns)
	}
	return s.node
}

func pruneEvents(n *plan.Events, columns []plan.Named) plan.Node {
	scan, ok := n.Rows.Input.(*plan.Scan)
	if !ok {
		return &plan.Events{Rows: &plan.Project{Input: n.Rows.Input, Columns: columns}}
	}
	stored, narrowed := nameSet{}, *scan
	stored.add(append([]*expr.Expr{scan.Filter}, plan.Exprs(columns)...)...)
	narrowed.Columns = slices.Sorted(maps.Keys(stored))
	return &plan.Events{Rows: &plan.Project{Input: &narrowed, Columns: columns}}
}

func places(names []string, needed nameSet) (at []int) {
	for i, name := range names {
		if needed[name] {
			at = append(at, i)
		}
	}
	return at
}

func pick[T any](list []T, at []int) []T { return mapList(at, func(i int) T { return list[i] }) }
