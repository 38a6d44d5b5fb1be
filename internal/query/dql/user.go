package dql

import (
	"fmt"
	"slices"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/expr"
)

// UserFunction is one overload of a function that is not built in. It gives plain values, or a column.Failure.
type UserFunction struct {
	// Convert has the function that each argument goes through.
	Convert []*expr.Function
	// One of these is set. A Scalar without arguments is given one null.
	Scalar    *expr.Function
	Aggregate *agg.Function
}

// IsBuiltIn reports whether DQL has a function of this name, which then hides any user's.
func IsBuiltIn(name string) bool {
	_, isAlong := alongs[name]
	return isAlong || isAggregate(name) || isSeriesFunction(name) || scalars[name] != nil || matchers[name] != nil ||
		slices.Contains(outerOnly, name) || slices.Contains([]string{"now", "exists", "fill"}, name)
}

// userFunction returns the overload that a call names, or nil if there is no user's function of that name.
func (c *compiler) userFunction(n *syntax.Call) *UserFunction {
	root, name := c.root(), n.Func.Text
	if root.request.Functions == nil || IsBuiltIn(name) {
		return nil
	}
	overloads, known := root.userFunctions[name]
	if !known {
		var err error
		if overloads, err = root.request.Functions(name); err != nil {
			c.fail(n.Func, name+"() cannot be used in DQL: "+err.Error(), "")
		}
		if root.userFunctions == nil {
			root.userFunctions = map[string][]UserFunction{}
		}
		root.userFunctions[name] = overloads
	}
	if len(overloads) == 0 {
		return nil
	}
	args := len(n.Args)
	if overloads[0].Aggregate != nil && isEveryRow(c.arguments(n)) {
		args = 0
	}
	fitting := slices.DeleteFunc(slices.Clone(overloads), func(f UserFunction) bool { return len(f.Convert) != args })
	if len(fitting) == 0 {
		c.fail(n, fmt.Sprintf("the number of arguments of %s is %d, not %d", name, len(overloads[0].Convert), args), "")
	} else if len(fitting) > 1 {
		c.fail(n.Func, "several functions named "+name+" take this many arguments, and fields have no types to choose by", "give one a name of its own")
	}
	return &fitting[0]
}

func (c *compiler) isUserAggregate(n *syntax.Call) bool {
	f := c.userFunction(n)
	return f != nil && f.Aggregate != nil
}

func (c *compiler) converted(n *syntax.Call, f *UserFunction, args []*expr.Expr) []*expr.Expr {
	for i, arg := range args {
		args[i] = c.call(n, f.Convert[i], arg)
	}
	return args
}

func (c *compiler) userScalar(n *syntax.Call, f *UserFunction, args []*expr.Expr) *expr.Expr {
	if args = c.converted(n, f, args); len(args) == 0 {
		args = append(args, c.lower(&syntax.Nil{}, scope{}))
	}
	return c.call(n, f.Scalar, args...)
}

func (c *compiler) userCall(n *syntax.Call, f *UserFunction, s scope) *expr.Expr {
	args := c.arguments(n)[:len(f.Convert)]
	if f.Scalar != nil {
		values := make([]*expr.Expr, len(args))
		for i, arg := range args {
			values[i] = c.lower(arg, s)
		}
		return c.userScalar(n, f, values)
	}
	c.needGroups(n, s)
	c.countTerms(n, 1)
	s.keepsText = true
	b, values := c.allAggregated(args, s)
	return s.groups.add(b.groups, f.Aggregate, c.converted(n, f, values)...)
}

// checkedCall is expr.Call with a result that holds no Failure. The check moves outward as an expression
// is built, so that a branch not taken does no harm. It stays within an AND, whose parts a filter tests in turn.
func checkedCall(fn *expr.Function, args []*expr.Expr) (e *expr.Expr, err error) {
	if slices.ContainsFunc(args, (*expr.Expr).Checks) {
		fn, args = expr.HandingOn(fn), slices.Clone(args)
		for i := 0; i < len(args) && err == nil; i++ {
			args[i], err = expr.Unchecked(args[i])
		}
	}
	if err == nil {
		e, err = expr.Call(fn, args...)
	}
	if err != nil || !e.MayFail() {
		return e, err
	}
	parts := expr.Conjuncts(e)
	for i := 0; i < len(parts) && err == nil; i++ {
		parts[i], err = expr.Checked(parts[i])
	}
	if err != nil || len(parts) == 1 {
		return parts[0], err
	}
	return expr.And(parts...), nil
}
