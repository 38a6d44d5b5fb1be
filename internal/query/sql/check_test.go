package sql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/optimize"
)

// checkPlan tests what flow relies on: a node reads only what its inputs make, no name is made twice, and only a Shared feeds two nodes.
func checkPlan(root plan.Node) (err error) {
	seen := map[plan.Node]bool{}
	var visit func(plan.Node)
	visit = func(node plan.Node) {
		fail := func(problem string) {
			err = fmt.Errorf("%s: %s\n%s", node, problem, strings.Join(plan.Explain(root), "\n"))
		}
		if _, shared := node.(*plan.Shared); seen[node] && !shared {
			fail("feeds two nodes")
		}
		if _, events := node.(*plan.Events); seen[node] || events {
			return
		}
		seen[node] = true
		var given, read []string
		for _, input := range node.Inputs() {
			visit(input)
			given = append(given, plan.Columns(input)...)
			if union, ok := node.(*plan.Union); ok && len(plan.Columns(input)) != len(union.Names) {
				fail("an input has another width")
			}
		}
		for _, e := range optimize.Exprs(node) {
			read = append(read, e.Columns()...)
		}
		unique := plan.Columns(node)
		if join, ok := node.(*plan.Join); ok {
			given, read = append(given, join.Mark), append(read, join.Keep...)
			unique = slices.Clone(given)
		}
		if slices.Sort(unique); len(slices.Compact(slices.Clone(unique))) != len(unique) {
			fail("a name is made twice")
		}
		if at := slices.IndexFunc(read, func(name string) bool { return !slices.Contains(given, name) }); at >= 0 {
			fail("nothing makes " + read[at])
		}
	}
	visit(root)
	return err
}

// planOf returns nil for a statement without one.
func planOf(statement Statement) plan.Node {
	switch s := statement.(type) {
	case *Query:
		return s.Plan
	case *Insert:
		return s.Plan
	case *Update:
		return s.Plan
	case *Delete:
		return s.Plan
	case *CreateView:
		return s.Query.Plan
	case *CreateMaterializedView:
		return s.Query.Plan
	case *CopyTo:
		return s.Query.Plan
	case *CopyFrom:
		return s.Insert.Plan
	case *Explain:
		return s.Plan
	}
	return nil
}
