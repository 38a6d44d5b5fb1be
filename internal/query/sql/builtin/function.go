package builtin

import (
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types/calendar"
)

const (
	namePrefix = "sql."
	// sureSuffix names the twin of a function for arguments with which it cannot fail.
	sureSuffix = ".sure"
)

type (
	rowFunc    = func(a []value, s *scratch) value
	unaryFunc  = func(v value, s *scratch) value
	vectorFunc = func(args []*column.Vector, out *column.Vector) *column.Vector
)

// body is how a function is computed.
type body struct {
	bind            func(args []*expr.Expr) (expr.Kernel, error)
	mayFail, costly bool
	zoned           bool                         // the name of the session's zone is added as a last argument
	sure            func(args []*expr.Expr) bool // whether these arguments rule failure out
}

// function is a body under a name.
type function struct {
	body
	plain, twin *expr.Function
}

// functions is by name, without namePrefix.
var functions = map[string]*function{}

// Lookup is an expr.Library of every function here.
func Lookup(name string) *expr.Function {
	name, ours := strings.CutPrefix(name, namePrefix)
	name, twin := strings.CutSuffix(name, sureSuffix)
	switch f := functions[name]; {
	case f == nil || !ours:
		return nil
	case twin:
		return f.twin
	default:
		return f.plain
	}
}

// register adds a function of this many arguments, not counting the zone. If arity is negative,
// it takes at least its complement.
func register(name string, arity int, b body) *function {
	if functions[name] != nil {
		panic("builtin: two functions are named " + name)
	}
	fn := expr.Function{Name: namePrefix + name, MinArgs: max(arity, ^arity), MaxArgs: arity, Costly: b.costly, MayFail: b.mayFail, Bind: b.bind}
	if b.zoned {
		fn.MinArgs, fn.MaxArgs = fn.MinArgs+1, fn.MaxArgs+1
	}
	f := &function{body: b, plain: &fn}
	if b.sure != nil {
		twin := fn
		twin.Name, twin.MayFail = fn.Name+sureSuffix, false
		f.twin = &twin
	}
	functions[name] = f
	return f
}

func (f *function) call(e Env, args ...*expr.Expr) (*expr.Expr, error) {
	if f.zoned {
		args = append(slices.Clip(args), expr.Literal(text(e.zoneName())))
	}
	if f.sure != nil && f.sure(args) {
		return call(f.twin, args...)
	}
	return call(f.plain, args...)
}

func (e Env) apply(name string, args ...*expr.Expr) (*expr.Expr, error) {
	return functions[name].call(e, args...)
}

func fixed(kernel expr.Kernel) body {
	return body{bind: func([]*expr.Expr) (expr.Kernel, error) { return kernel, nil }}
}

// strict makes f hand on a failure, and give null for a null.
func strict(f rowFunc) rowFunc {
	return func(a []value, s *scratch) value {
		for i := range a {
			if isAbsent(a[i]) {
				return firstFailure(a)
			}
		}
		return f(a, s)
	}
}

// firstFailure returns null if there is none.
func firstFailure(a []value) value {
	for _, v := range a {
		if v.Failed() {
			return v
		}
	}
	return null
}

// row is a function that is null if any argument is.
func row(f rowFunc) body { return fixed(expr.Kernel{Row: strict(f)}) }

// lenient is a function that sees nulls, though not failures.
func lenient(f rowFunc) body { return fixed(expr.Kernel{Row: unfailing(f)}) }

func unfailing(f rowFunc) rowFunc {
	return func(a []value, s *scratch) value {
		if v := firstFailure(a); v.Failed() {
			return v
		}
		return f(a, s)
	}
}

// unary is row for one argument.
func unary(f unaryFunc) body {
	return fixed(expr.Kernel{Unary: func(v value, s *scratch) value {
		if isAbsent(v) {
			return v
		}
		return f(v, s)
	}})
}

// prepared is row for a function that first makes something of the arguments at some places, such
// as a pattern. If those are literals, that is done once. Negative places count from the end.
func prepared[T any](prepare func(a []value) (T, error), f func(p T, a []value, s *scratch) value, places ...int) body {
	return body{mayFail: true, bind: func(args []*expr.Expr) (expr.Kernel, error) {
		known, ok := literalsAt(args, places)
		if !ok {
			return expr.Kernel{Row: strict(func(a []value, s *scratch) value {
				p, err := prepare(a)
				if err != nil {
					return failure(err)
				}
				return f(p, a, s)
			})}, nil
		}
		p, err := prepare(known)
		return expr.Kernel{Row: strict(func(a []value, s *scratch) value { return f(p, a, s) })}, err
	}}
}

// preparedSurely is prepared for a function in which only the preparation can fail.
func preparedSurely[T any](prepare func(a []value) (T, error), f func(p T, a []value, s *scratch) value, places ...int) body {
	return prepared(prepare, f, places...).failingUnless(func(args []*expr.Expr) bool {
		_, ok := literalsAt(args, places)
		return ok
	})
}

// literalsAt returns the arguments that are literals, and whether those at the places are, and are not null.
func literalsAt(args []*expr.Expr, places []int) ([]value, bool) {
	known := make([]value, len(args))
	for i, arg := range args {
		known[i], _ = arg.AsLiteral()
	}
	return known, !slices.ContainsFunc(places, func(at int) bool { return isAbsent(known[(at+len(args))%len(args)]) })
}

func lastZone(a []value) (*time.Location, error) { return calendar.Zone(a[len(a)-1].Text()) }

type zoneFunc = func(zone *time.Location, a []value, s *scratch) value

// zoned is row for a function that depends on the session's zone.
func zoned(f zoneFunc) body {
	b := prepared(lastZone, f, -1)
	b.mayFail = false
	return b.withZone()
}

// inUTC computes a zoneFunc for timestamps that have no zone.
func inUTC(f zoneFunc) body {
	return row(func(a []value, s *scratch) value { return f(nil, a, s) })
}

func (b body) withZone() body {
	b.zoned = true
	return b
}

func (b body) failing() body {
	b.mayFail = true
	return b
}

func (b body) failingUnless(sure func(args []*expr.Expr) bool) body {
	b.mayFail, b.sure = true, sure
	return b
}

func (b body) slow() body {
	b.costly = true
	return b
}

func (b body) vector(f vectorFunc) body {
	return b.vectorFor(func([]value) vectorFunc { return f })
}

// vectorFor adds a vector form for when the arguments at some places are literals. choose may return nil.
func (b body) vectorFor(choose func(known []value) vectorFunc, places ...int) body {
	bind := b.bind
	b.bind = func(args []*expr.Expr) (expr.Kernel, error) {
		kernel, err := bind(args)
		if known, ok := literalsAt(args, places); ok && err == nil {
			kernel.Vector = choose(known)
		}
		return kernel, err
	}
	return b
}

// literalThat is a condition for failingUnless, on the argument at a place.
func literalThat(place int, holds func(v value) bool) func(args []*expr.Expr) bool {
	return func(args []*expr.Expr) bool {
		v, ok := args[place].AsLiteral()
		return ok && !isAbsent(v) && holds(v)
	}
}
