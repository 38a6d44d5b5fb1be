package sql

import (
	"errors"
	"maps"
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// callee is a call, and what the catalog has under its name.
type callee struct {
	*pg.FuncCall
	name      Name
	overloads []*Function
}

func (s *scope) callee(n *pg.FuncCall) *callee {
	s.refuse(n.FuncVariadic, n.Location, "VARIADIC")
	name := s.qualified(n.Funcname, n.Location)
	return &callee{n, name, must(s.Catalog.Functions(name.Schema, name.Name))}
}

func (c *callee) mayBeBuiltIn() bool { return c.name.Schema == "" || c.name.Schema == "pg_catalog" }

func (c *callee) has(kind FunctionKind) bool {
	return slices.ContainsFunc(c.overloads, func(f *Function) bool { return f.Kind == kind })
}

func (c *callee) isAggregate() bool {
	return c.mayBeBuiltIn() && builtin.IsAggregate(c.name.Name) || c.has(AggregateFunction)
}

func (c *callee) isTable() bool {
	return c.mayBeBuiltIn() && builtin.IsTable(c.name.Name) || c.has(TableFunction)
}

func (s *scope) funcCall(n *pg.FuncCall) typed {
	c := s.callee(n)
	if n.Over != nil {
		return s.windowCall(c)
	} else if n.AggWithinGroup || c.isAggregate() {
		return s.aggregateCall(c)
	} else if _, ok := windowFunctions[c.name.Name]; ok && c.overloads == nil {
		s.fail(n.Location, types.WrongObjectType, "window function %s requires an OVER clause", c.name)
	}
	if s.checkPlain(c); c.isTable() {
		return s.setCall(c)
	}
	args := s.arguments(c)
	if value, ok := s.special(c, args); ok {
		return value
	}
	if slices.Contains(printingFunctions, c.name.Name) {
		args = s.spelled(args)
	}
	var value typed
	f, cast := s.resolve(c, ScalarFunction, args, func() (err error) {
		value, err = s.env.Call(c.name.Name, args)
		return err
	})
	if f != nil {
		return s.callScalar(f, cast, n.Location)
	}
	s.noteCall(c.name.Name, args, value)
	return value
}

// printingFunctions turn arguments of any type into text.
var printingFunctions = []string{"format", "concat", "concat_ws", "quote_literal", "quote_nullable", "text"}

// spelled replaces each oid that only the catalog can name by its name.
func (b *binder) spelled(args []typed) []typed {
	return mapList(args, func(arg typed) typed {
		if !arg.Type.NeedsCatalog() {
			return arg
		}
		return b.cast(arg, types.Text, builtin.Explicit, nowhere)
	})
}

// checkPlain refuses the syntax that is only for aggregates.
func (s *scope) checkPlain(c *callee) {
	if c.AggStar || c.AggDistinct || c.AggFilter != nil || len(c.AggOrder) > 0 {
		if c.overloads == nil && !slices.Contains(builtin.Names(), c.name.Name) {
			s.failOnCall(c, s.arguments(c))
		}
		s.fail(c.Location, types.WrongObjectType, "%s is not an aggregate function, so it takes no *, DISTINCT, ORDER BY or FILTER", c.name)
	}
}

// argumentNames has those of the built-in functions that PostgreSQL names.
var argumentNames = map[string][]string{
	"make_interval":    {"years", "months", "weeks", "days", "hours", "mins", "secs"},
	"make_date":        {"year", "month", "day"},
	"make_time":        {"hour", "min", "sec"},
	"make_timestamp":   {"year", "month", "mday", "hour", "min", "sec"},
	"make_timestamptz": {"year", "month", "mday", "hour", "min", "sec", "timezone"},
	"jsonb_set":        {"jsonb_in", "path", "replacement", "create_if_missing"},
	"jsonb_insert":     {"jsonb_in", "path", "replacement", "insert_after"},
}

// arguments binds those of a call, and puts the named ones in their places.
func (s *scope) arguments(c *callee) []typed {
	first := slices.IndexFunc(c.Args, func(n *pg.Node) bool { return n.GetNamedArgExpr() != nil })
	if first < 0 && takesRows(c.name.Name) && c.mayBeBuiltIn() {
		return mapList(c.Args, s.jsonArgument)
	} else if first < 0 {
		return s.exprs(c.Args)
	}
	args, names := s.exprs(c.Args[:first]), argumentNames[c.name.Name]
	if names == nil {
		at := slices.IndexFunc(c.overloads, func(f *Function) bool { return len(f.Args) == len(c.Args) })
		s.refuse(at < 0, c.Location, "naming the arguments of "+c.name.String())
		names = mapList(c.overloads[at].Args, func(arg types.Column) string { return arg.Name })
	} else if c.name.Name != "make_interval" { // whose arguments are all zero by default
		names = names[:min(len(names), len(c.Args))]
	}
	args = append(args, make([]typed, max(len(names)-first, 0))...)
	for _, node := range c.Args[first:] {
		named := node.GetNamedArgExpr()
		if named == nil {
			s.fail(locate(node), types.SyntaxError, "positional argument cannot follow named argument")
		}
		at := slices.Index(names, named.Name)
		if at < 0 || args[at].Expr != nil {
			s.fail(named.Location, types.UndefinedFunction, "function %s has no further argument named %q", c.name, named.Name)
		}
		args[at] = s.expr(named.Arg)
	}
	for i := range args {
		if args[i].Expr == nil {
			args[i] = integer(0, types.Int4)
		}
	}
	return args
}

// resolve tries the built-in function, and then the catalog's. For one of those it returns the arguments, cast.
// If none fits, it tries again after changing the text fields in args to numbers.
func (s *scope) resolve(c *callee, kind FunctionKind, args []typed, builtIn func() error) (*Function, []typed) {
	written := slices.Clone(args)
	f, cast, found := s.overload(c, kind, args, builtIn)
	if !found && copy(args, s.asNumbers(args)) > 0 {
		f, cast, found = s.overload(c, kind, args, builtIn)
	}
	if !found {
		s.failOnCall(c, written)
	}
	return f, cast
}

func (s *scope) overload(c *callee, kind FunctionKind, args []typed, builtIn func() error) (_ *Function, _ []typed, found bool) {
	if c.mayBeBuiltIn() {
		var cause *types.Error
		if err := builtIn(); !errors.As(err, &cause) || cause.Code != types.UndefinedFunction {
			s.check(err, c.Location)
			return nil, nil, true
		}
	}
	var best []*Function
	bestScore := 0
	for _, f := range c.overloads {
		if score := fit(f, args); f.Kind == kind && score > bestScore {
			best, bestScore = []*Function{f}, score
		} else if f.Kind == kind && score == bestScore && score > 0 {
			best = append(best, f)
		}
	}
	if len(best) == 0 {
		return nil, nil, false
	} else if len(best) > 1 {
		s.fail(c.Location, types.AmbiguousFunction, "function %s is not unique", spellCall(c.name.String(), typesOf(args)))
	}
	f, cast := best[0], slices.Clone(args)
	for i, arg := range args {
		if cast[i] = s.resolvedAs(arg, f.Args[i].Type, c.Location); f.Args[i].Type != types.Unknown {
			cast[i].Type = f.Args[i].Type.Base()
		}
	}
	s.depend(nil, f)
	return f, cast, true
}

func (s *scope) resolvedAs(arg typed, to types.Type, location int32) typed {
	if to == types.Unknown {
		return s.resolved(arg)
	}
	return s.cast(arg, to.Base(), builtin.Implicit, location)
}

// fit is zero if a function cannot take the arguments. It is higher the more match exactly, and then the more become a preferred type.
func fit(f *Function, args []typed) int {
	const exact, preferred = 1 << 10, 1
	if len(args) > len(f.Args) || len(args) < len(f.Args)-f.Optional {
		return 0
	}
	score := 1
	for i, arg := range args {
		switch to := f.Args[i].Type.Base(); {
		case to == types.Unknown:
		case arg.Type.Base() == to:
			score += exact
		case arg.Type != types.Unknown && !builtin.CanCast(arg.Type, to, builtin.Implicit):
			return 0
		case to == types.Text:
			score += 2 * preferred
		case to == types.Float8 || to == types.TimestampTZ || to == types.OID:
			score += preferred
		}
	}
	return score
}

func typesOf(args []typed) []types.Type {
	return mapList(args, func(arg typed) types.Type { return arg.Type })
}

func spellCall(name string, args []types.Type) string {
	return name + "(" + strings.Join(mapList(args, func(t types.Type) string { return t.Base().String() }), ", ") + ")"
}

func signature(f *Function) string {
	return spellCall(f.Name, mapList(f.Args, func(arg types.Column) types.Type { return arg.Type }))
}

func (s *scope) failOnCall(c *callee, args []typed) {
	err := s.errorAt(c.Location, types.UndefinedFunction, "function %s does not exist", spellCall(c.name.String(), typesOf(args)))
	names := slices.Concat(builtin.Names(), slices.Sorted(maps.Keys(windowFunctions)))
	err.Hint = "No function matches the given name and argument types. You might need to add explicit type casts."
	if c.overloads == nil && !slices.Contains(names, c.name.Name) {
		err = suggesting(err, c.name.Name, names)
	}
	raise(err)
}

// callScalar calls a function of the catalog.
func (s *scope) callScalar(f *Function, args []typed, location int32) (value typed) {
	switch {
	case f.Bind != nil:
		value, err := f.Bind(args)
		s.check(err, location)
		return value
	case f.Scalar != nil:
		exprs := exprsOf(args)
		if len(exprs) == 0 {
			exprs = append(exprs, null(types.Unknown).Expr)
		}
		e, err := expr.Call(f.Scalar, exprs...)
		s.check(err, location)
		value = typed{Expr: e, Type: f.Result}
	default:
		value = s.inlineScalar(f, args, location)
	}
	if f.Strict && len(args) > 0 {
		value.Expr = call(expr.CaseFunc, s.anyNull(args), null(f.Result).Expr, value.Expr)
	}
	return value
}

func (b *binder) anyNull(args []typed) *expr.Expr {
	return call(expr.OrFunc, mapList(args, func(arg typed) *expr.Expr { return b.builtin("is null", nowhere, arg).Expr })...)
}
