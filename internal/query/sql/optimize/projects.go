package optimize

import (
	"slices"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

// mergeProjects folds a Project into a Project or Aggregate above it, and drops those that change nothing.
func mergeProjects(root plan.Node, _ *Options) plan.Node {
	return transform(root, func(_, node plan.Node) plan.Node {
		switch node.(type) {
		case *plan.Project, *plan.Aggregate:
			for {
				below, ok := node.Inputs()[0].(*plan.Project)
				if !ok || !worthInlining(define(below.Columns), Exprs(node)) {
					break
				}
				node = Rebuild(node, below.Inputs(), define(below.Columns).inline)
			}
		}
		n, ok := node.(*plan.Project)
		if !ok || !slices.EqualFunc(n.Columns, plan.Columns(n), handsOn) {
			return node
		} else if join, ok := n.Input.(*plan.Join); ok {
			narrowed := *join
			narrowed.Keep = plan.Columns(n)
			return &narrowed
		}
		return only(n.Input, plan.Columns(n))
	})
}

func handsOn(c plan.Named, name string) bool {
	read, ok := c.Expr.AsColumn()
	return ok && read == name
}

// worthInlining reports whether the users would compute nothing twice.
func worthInlining(defined definitions, users []*expr.Expr) bool {
	uses := map[string]int{}
	var repeats func(*expr.Expr) bool
	repeats = func(e *expr.Expr) bool {
		if name, ok := e.AsColumn(); ok && defined[name] != nil {
			uses[name]++
			return defined[name].Terms() > maxPushedTerms || defined[name].Terms() > 1 && uses[name] > 1
		}
		_, args := e.AsCall()
		return slices.ContainsFunc(args, repeats)
	}
	return !slices.ContainsFunc(users, repeats)
}
