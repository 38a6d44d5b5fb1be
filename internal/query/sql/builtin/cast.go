package builtin

import (
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// Coercion is how plainly a cast was asked for.
type Coercion int

// Each allows the casts of those before it.
const (
	Implicit Coercion = iota
	Assignment
	Explicit
)

// conversion is a cast between two base types.
type conversion struct {
	how   Coercion
	build builder
}

var conversions = map[[2]uint32]conversion{}

func allowCast(from, to types.Type, how Coercion, build builder) {
	conversions[[2]uint32{from.OID, to.OID}] = conversion{how, build}
}

func defineCast(from, to types.Type, how Coercion, b body) {
	f := register(from.Name()+"_to_"+to.Name(), 1, b)
	allowCast(from, to, how, func(e Env, args []Typed) (*expr.Expr, error) { return f.call(e, args[0].Expr) })
}

func findConversion(from, to types.Type) (conversion, bool) {
	if c, ok := conversions[[2]uint32{from.OID, to.OID}]; ok {
		return c, true
	}
	fromElement, fromArray := from.Element()
	toElement, toArray := to.Element()
	parse := func(e Env, args []Typed) (*expr.Expr, error) { return e.parse(args[0].Expr, to) }
	switch {
	case from.OID == to.OID, from == types.Unknown && to.IsText() && to != types.Name:
		return conversion{Implicit, itself}, true
	case from == types.Unknown:
		return conversion{Implicit, parse}, true
	case fromArray && toArray:
		c, ok := findConversion(fromElement, toElement)
		return conversion{c.how, func(e Env, args []Typed) (*expr.Expr, error) { return e.castElements(args[0], toElement.Base()) }}, ok
	case to.IsText():
		return conversion{Assignment, func(e Env, args []Typed) (*expr.Expr, error) {
			printed, err := e.print(args[0])
			if err != nil || to != types.Name {
				return printed, err
			}
			return e.parse(printed, to)
		}}, true
	}
	return conversion{Explicit, parse}, from.IsText() && to != types.Unknown
}

// CanCast reports whether Cast would accept these types.
func CanCast(from, to types.Type, how Coercion) bool {
	c, ok := findConversion(from.Base(), to.Base())
	return ok && c.how <= how
}

// Cast converts arg to a type and fits it to the type's modifier. An Unknown literal that is not of the type is an error.
func (e Env) Cast(arg Typed, to types.Type, how Coercion) (Typed, error) {
	if arg.Type == to {
		return arg, nil
	} else if !CanCast(arg.Type, to, how) {
		return Typed{}, types.Errorf(types.CannotCoerce, "cannot cast type %s to %s", arg.Type.Base(), to.Base())
	}
	target := to.Base()
	if arg.Type == types.Unknown {
		if arg.Infer != nil {
			arg.Infer(target)
		}
		if v, ok := arg.Expr.AsLiteral(); ok && target.Category() == 'D' {
			if spelled, ok := e.absolute(v.Text()); ok {
				arg.Expr = expr.Transient(text(spelled))
			}
		}
		if to.OID == types.Interval.OID {
			target = to // Its fields say what a bare number means.
		}
	}
	c, _ := findConversion(arg.Type.Base(), target)
	result, err := c.build(e, []Typed{arg})
	if err != nil {
		return Typed{}, err
	} else if v, _ := result.AsLiteral(); v.Failed() && arg.Type == types.Unknown {
		return Typed{}, types.AsError(v.Err())
	}
	if target != to {
		result, err = e.apply("fit", result, typeLiteral(to), expr.Literal(boolean(how == Explicit)))
	}
	return Typed{Expr: result, Type: to}, err
}

// envFor is e if the text of a type depends on the zone. Otherwise expressions are the same in all sessions.
func (e Env) envFor(t types.Type) Env {
	if element, ok := t.Element(); t.OID == types.TimestampTZ.OID || ok && element.OID == types.TimestampTZ.OID {
		return e
	}
	return Env{}
}

func (e Env) parse(arg *expr.Expr, t types.Type) (*expr.Expr, error) {
	return e.envFor(t).apply("parse", arg, typeLiteral(t))
}

// print gives a value's text as a client would see it, which for a few types is not its cast to text.
func (e Env) print(arg Typed) (*expr.Expr, error) {
	if arg.Type.IsText() {
		return arg.Expr, nil
	}
	return e.envFor(arg.Type).apply("print", arg.Expr, typeLiteral(arg.Type.Base()))
}

func (e Env) castElements(array Typed, to types.Type) (*expr.Expr, error) {
	from, _ := array.Type.Base().Element()
	each, err := e.Cast(input(0, from), to, Explicit)
	if err != nil {
		return nil, err
	} else if _, unchanged := each.Expr.AsColumn(); unchanged {
		return array.Expr, nil
	}
	return e.apply("cast_elements", array.Expr, typeLiteral(from), typeLiteral(to))
}

// mapElements returns an array of what f makes of each element.
func mapElements(array value, s *scratch, f func(v value) value) value {
	built := s.Text[:0]
	for element := range types.EachElement(array) {
		if element = f(element); element.Failed() {
			return element
		} else if built = column.AppendKey(built, element); len(built) > maxResultBytes+len(array.Text()) {
			return tooLarge
		}
	}
	return kept(s, built)
}

func init() {
	register("parse", 2, zoned(func(zone *time.Location, a []value, _ *scratch) value {
		return orFailure(types.Parse(typeOf(a[1]), a[0].Text(), zone))
	}).failing())
	register("print", 2, zoned(func(zone *time.Location, a []value, s *scratch) value {
		return kept(s, types.AppendText(s.Text[:0], typeOf(a[1]), a[0], zone))
	}))
	register("fit", 3, row(func(a []value, s *scratch) value {
		return orFailure(types.Fit(&s.Text, typeOf(a[1]), a[0], a[2].IsTrue()))
	}).failingUnless(func(args []*expr.Expr) bool {
		known, _ := literalsAt(args, nil)
		t := typeOf(known[1])
		return t.IsText() && known[2].IsTrue() || t.Category() == 'D' || t.Category() == 'T'
	}))
	register("cast_elements", 3, prepared(func(a []value) (Typed, error) {
		zone, err := lastZone(a)
		if err != nil {
			return Typed{}, err
		}
		return Env{Zone: zone}.Cast(input(0, typeOf(a[1])), typeOf(a[2]), Explicit)
	}, func(each Typed, a []value, s *scratch) value {
		return mapElements(a[0], s, func(v value) value { return interpret(each.Expr, v) })
	}, 1, 2, 3).withZone())
}
