package optimize

import (
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
)

const isDistinct = "is distinct from"

var (
	null   = expr.Literal(column.Value{})
	always = expr.Literal(column.BoolValue(true))
)

// nameSet is a set of columns.
type nameSet map[string]bool

func setOf(names []string) nameSet {
	set := make(nameSet, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

func columnsOf(node plan.Node) nameSet { return setOf(plan.Columns(node)) }

func (s nameSet) add(exprs ...*expr.Expr) {
	for _, e := range exprs {
		for _, name := range e.Columns() {
			s[name] = true
		}
	}
}

func (s nameSet) has(name string) bool { return s[name] }

// covers reports whether e reads only these columns.
func (s nameSet) covers(e *expr.Expr) bool {
	return !slices.ContainsFunc(e.Columns(), func(name string) bool { return !s[name] })
}

// touches reports whether e reads any of these columns.
func (s nameSet) touches(e *expr.Expr) bool { return slices.ContainsFunc(e.Columns(), s.has) }

// keep returns the items that pass a test.
func keep[T any](list []T, test func(T) bool) (kept []T) {
	for _, item := range list {
		if test(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// definitions give expressions for columns.
type definitions map[string]*expr.Expr

func define(list []plan.Named) definitions {
	d := make(definitions, len(list))
	for _, named := range list {
		d[named.Name] = named.Expr
	}
	return d
}

// inline replaces the columns that are defined.
func (d definitions) inline(e *expr.Expr) *expr.Expr {
	return must(expr.Rewrite(e, func(part *expr.Expr) *expr.Expr {
		if name, ok := part.AsColumn(); ok && d[name] != nil && !expr.Same(d[name], part) {
			return d[name]
		}
		return nil
	}))
}

// determinedBy reports whether e reads columns only within these expressions.
func determinedBy(e *expr.Expr, parts []*expr.Expr) bool {
	if len(e.Columns()) == 0 || slices.ContainsFunc(parts, func(part *expr.Expr) bool { return expr.Same(part, e) }) {
		return true
	}
	fn, args := e.AsCall()
	return fn != nil && !slices.ContainsFunc(args, func(arg *expr.Expr) bool { return !determinedBy(arg, parts) })
}

// cheap reports whether computing e again costs little.
func cheap(e *expr.Expr) bool {
	const maxTerms = 24
	fn, args := e.AsCall()
	return fn == nil || !fn.Costly && e.Terms() <= maxTerms && !slices.ContainsFunc(args, func(arg *expr.Expr) bool { return !cheap(arg) })
}

func anyMayFail(exprs []*expr.Expr) bool { return slices.ContainsFunc(exprs, (*expr.Expr).MayFail) }

// IsNull tests a value of any type.
func IsNull(e *expr.Expr) (*expr.Expr, error) {
	test, err := builtin.Env{}.Call("is null", []builtin.Typed{{Expr: e, Type: types.Text}})
	return test.Expr, err
}

func choose(condition, then, otherwise *expr.Expr) *expr.Expr {
	return must(expr.Call(expr.CaseFunc, condition, then, otherwise))
}

// asKey returns the key for which a condition stands, if it equates something of the left columns with something of the right.
func asKey(condition *expr.Expr, left, right func(string) bool) (plan.JoinKey, bool) {
	op := "="
	if fn, args := condition.AsCall(); fn == expr.NotFunc {
		condition, op = args[0], isDistinct
	}
	c, ok := builtin.AsComparison(condition)
	if !ok || c.Op != op {
		return plan.JoinKey{}, false
	}
	if !readsOnly(c.Left, left) {
		c.Left, c.Right = c.Right, c.Left
	}
	return plan.JoinKey{Left: c.Left, Right: c.Right, NullsMatch: op == isDistinct}, readsOnly(c.Left, left) && readsOnly(c.Right, right)
}

// readsOnly reports whether e reads some columns, all of which pass the test.
func readsOnly(e *expr.Expr, test func(string) bool) bool {
	return len(e.Columns()) > 0 && !slices.ContainsFunc(e.Columns(), func(name string) bool { return !test(name) })
}

// keyCondition is the inverse of asKey.
func keyCondition(key plan.JoinKey) *expr.Expr {
	if key.NullsMatch {
		return must(expr.Call(expr.NotFunc, must(builtin.Compare(isDistinct, key.Left, key.Right))))
	}
	return must(builtin.Compare("=", key.Left, key.Right))
}

// conditionsOf returns all that a matching pair of rows satisfies.
func conditionsOf(join *plan.Join) []*expr.Expr {
	return append(mapList(join.Keys, keyCondition), conjuncts(join.Condition)...)
}

var mirrored = map[string]string{"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

// Compared returns an equality or inequality, turned so that its left side reads only columns that pass the test.
func Compared(condition *expr.Expr, test func(string) bool) (builtin.Comparison, bool) {
	c, ok := builtin.AsComparison(condition)
	if !ok || mirrored[c.Op] == "" {
		return c, false
	}
	if !readsOnly(c.Left, test) {
		c = builtin.Comparison{Op: mirrored[c.Op], Left: c.Right, Right: c.Left}
	}
	return c, readsOnly(c.Left, test)
}

// conjuncts splits a condition at its ANDs, after taking out of each OR what all its branches require.
func conjuncts(condition *expr.Expr) (parts []*expr.Expr) {
	for _, part := range expr.Conjuncts(expr.And(condition)) {
		fn, branches := part.AsCall()
		if fn != expr.OrFunc {
			parts = append(parts, part)
			continue
		}
		holds := func(list []*expr.Expr, e *expr.Expr) bool {
			return slices.ContainsFunc(list, func(other *expr.Expr) bool { return expr.Same(e, other) })
		}
		common := keep(expr.Conjuncts(branches[0]), func(e *expr.Expr) bool { return !e.MayFail() })
		for _, branch := range branches[1:] {
			common = keep(common, func(e *expr.Expr) bool { return holds(expr.Conjuncts(branch), e) })
		}
		if len(common) > 0 {
			part = must(expr.Call(expr.OrFunc, mapList(branches, func(branch *expr.Expr) *expr.Expr {
				rest := keep(expr.Conjuncts(branch), func(e *expr.Expr) bool { return !holds(common, e) })
				return must(expr.Call(expr.AndFunc, append(rest, always)...))
			})...))
		}
		parts = append(append(parts, common...), expr.Conjuncts(expr.And(part))...)
	}
	return parts
}

// rejectsNulls reports whether a condition is known not to hold where all these columns are null.
func rejectsNulls(condition *expr.Expr, columns nameSet) bool {
	rejects := func(e *expr.Expr) bool { return rejectsNulls(e, columns) }
	if value, ok := onNulls(condition, columns); ok {
		return !value.IsTrue() && !value.Failed()
	}
	switch fn, args := condition.AsCall(); fn {
	case expr.AndFunc:
		return slices.ContainsFunc(args, rejects)
	case expr.OrFunc:
		return len(keep(args, rejects)) == len(args)
	}
	c, ok := builtin.AsComparison(condition)
	return ok && c.Op != isDistinct && slices.ContainsFunc([]*expr.Expr{c.Left, c.Right}, func(side *expr.Expr) bool {
		value, ok := onNulls(side, columns)
		return ok && value.IsNull()
	})
}

// onNulls computes e, if it reads only these columns, where they are null.
func onNulls(e *expr.Expr, columns nameSet) (column.Value, bool) {
	if !readsOnly(e, columns.has) {
		return column.Value{}, false
	}
	folded, err := expr.Rewrite(e, func(part *expr.Expr) *expr.Expr {
		if _, ok := part.AsColumn(); ok {
			return null
		}
		return nil
	})
	if err != nil {
		return column.Value{}, false
	}
	return folded.AsLiteral()
}
