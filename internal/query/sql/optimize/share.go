package optimize

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

// inlineShared drops each Shared that feeds one node.
func inlineShared(root plan.Node, _ *Options) plan.Node {
	readers := countReaders(root)
	return transform(root, func(old, node plan.Node) plan.Node {
		if shared, ok := node.(*plan.Shared); ok && readers[old] == 1 {
			return shared.Input
		}
		return node
	})
}

// shareRepeats computes once the aggregates and joins that differ only in the names and order of their columns.
func shareRepeats(root plan.Node, _ *Options) plan.Node {
	costly := func(node plan.Node) bool {
		switch node.(type) {
		case *plan.Aggregate, *plan.Join:
			return true
		}
		return false
	}
	m := meanings{numbers: map[string]string{}, of: map[plan.Node]meaning{}}
	repeats := map[string]int{}
	for node := range countReaders(root) {
		if costly(node) {
			repeats[m.find(node).String()]++
		}
	}
	type original struct {
		shared  plan.Node
		columns map[string]string // by meaning
	}
	originals := map[string]original{}
	return transform(root, func(old, node plan.Node) plan.Node {
		if !costly(old) || repeats[m.find(old).String()] < 2 {
			return node
		}
		own, names := m.find(old), plan.Columns(old)
		first, seen := originals[own.String()]
		if !seen {
			first = original{&plan.Shared{Input: node}, map[string]string{}}
			for _, name := range names {
				first.columns[own.columns[name]] = name
			}
			originals[own.String()] = first
			return first.shared
		}
		return &plan.Project{Input: first.shared, Columns: mapList(names, func(name string) plan.Named {
			return plan.Named{Name: name, Expr: expr.Column(first.columns[own.columns[name]])}
		})}
	})
}

// meaning tells a node's rows, and each of its columns, apart from all that may differ, whatever their names.
type meaning struct {
	rows    string
	columns map[string]string
}

func (m meaning) String() string {
	var columns []string
	for _, c := range m.columns {
		columns = append(columns, c)
	}
	return m.rows + ":" + unordered(columns)
}

func unordered(texts []string) string {
	slices.Sort(texts)
	return strings.Join(slices.Compact(texts), ",")
}

// spell is the text of an expression, with meanings for names.
func (m meaning) spell(e *expr.Expr) string {
	if e == nil {
		return ""
	} else if name, ok := e.AsColumn(); ok {
		return m.columns[name]
	}
	fn, args := e.AsCall()
	switch fn {
	case nil:
		return e.String()
	case expr.AndFunc, expr.OrFunc:
		return fn.Name + "(" + unordered(mapList(args, m.spell)) + ")"
	}
	return fn.Name + "(" + m.spellAll(args) + ")"
}

func (m meaning) spellAll(list []*expr.Expr) string { return strings.Join(mapList(list, m.spell), ",") }

func (m meaning) spellOrder(keys []plan.SortKey) string {
	return strings.Join(mapList(keys, func(k plan.SortKey) string { return fmt.Sprint(m.spell(k.Expr), " ", k.Desc, k.NullsFirst) }), ",")
}

type meanings struct {
	numbers map[string]string // keeps descriptions short
	of      map[plan.Node]meaning
}

func (ms *meanings) number(parts ...any) string {
	text := fmt.Sprintln(parts...)
	if ms.numbers[text] == "" {
		ms.numbers[text] = "@" + strconv.Itoa(len(ms.numbers))
	}
	return ms.numbers[text]
}

func (ms *meanings) find(node plan.Node) meaning {
	if _, ok := ms.of[node]; !ok {
		ms.of[node] = ms.work(node)
	}
	return ms.of[node]
}

func (ms *meanings) work(node plan.Node) meaning {
	var in meaning
	if inputs := inputsOf(node); len(inputs) > 0 {
		in = ms.find(inputs[0])
	}
	out := meaning{rows: in.rows, columns: map[string]string{}}
	// A column of the input keeps its meaning; any other has one only among the node's own rows.
	inherit := func() {
		for name, c := range in.columns {
			out.columns[name] = c
		}
	}
	add := func(name string, parts ...any) {
		if name != "" {
			out.columns[name] = ms.number(out.rows, parts)
		}
	}
	switch n := node.(type) {
	case *plan.Shared:
		return in
	case *plan.Read:
		out.rows = ms.number("read", n.Relation)
		for i, name := range n.Names {
			add(name, n.Columns[i])
		}
	case *plan.Project:
		for _, c := range n.Columns {
			if out.columns[c.Name] = in.spell(c.Expr); c.Expr.Terms() != 1 {
				out.columns[c.Name] = ms.number(out.columns[c.Name])
			}
		}
	case *plan.Filter:
		out.rows, out.columns = ms.number("filter", in.rows, in.spell(n.Condition)), in.columns
	case *plan.Expand:
		out.rows = ms.number("expand", in.rows, n.Func.Name, in.spellAll(n.Args), n.Outer)
		inherit()
		add(n.Ordinal, "ordinal")
		for i, name := range n.Names {
			add(name, i)
		}
	case *plan.Sort:
		out.rows = ms.number("sort", in.rows, in.spellAll(n.Partition), "by", in.spellOrder(n.Keys), n.Offset, n.Limit, n.Ranking)
		inherit()
		add(n.RankName, "rank")
	case *plan.Aggregate:
		out.rows = ms.number("aggregate", in.rows, unordered(mapList(plan.Exprs(n.Keys), in.spell)))
		for _, key := range n.Keys {
			add(key.Name, in.spell(key.Expr))
		}
		for _, c := range n.Calls {
			add(c.Name, c.Func.Name, c.Func.State.Name, in.spellAll(c.Args), "filter", in.spell(c.Filter),
				"distinct", c.Distinct != nil, in.spellAll(c.Distinct), "by", in.spellOrder(c.Order))
		}
	case *plan.Join:
		both := meaning{columns: map[string]string{}}
		for side, input := range n.Inputs() {
			for name, c := range ms.find(input).columns {
				both.columns[name] = ms.number("side", side, c)
			}
		}
		keys := mapList(n.Keys, func(k plan.JoinKey) string {
			return fmt.Sprint(both.spell(k.Left), "=", both.spell(k.Right), k.NullsMatch)
		})
		out.rows = ms.number(n.Kind, in.rows, ms.find(n.Right).rows, unordered(keys), "if", both.spell(n.Condition))
		for _, name := range n.Keep {
			add(name, both.columns[name])
		}
	case *plan.Events:
		out.rows = ms.number(plan.Explain(n.Rows.Input))
		for _, c := range n.Rows.Columns {
			add(c.Name, c.Expr)
		}
	default:
		out.rows = ms.number("unlike any other", len(ms.numbers))
		for _, name := range plan.Columns(node) {
			add(name, name)
		}
	}
	return out
}
