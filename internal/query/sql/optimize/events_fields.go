package optimize

import (
	"math"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/scalar"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// DQL's functions read stored values directly. Using them lets a scan skip blocks, and gives a query
// the same shape and states as its DQL twin. This file knows when they mean what SQL's do.

var (
	numberKinds = KindsOf(column.Int, column.Uint, column.Float)
	// DQL reads a bool as a number, and looks within an array.
	oddKinds = KindsOf(column.Bool, column.JSON)

	orderings = map[string]*expr.Function{"<": scalar.Less, "<=": scalar.LessOrEqual, ">": scalar.Greater, ">=": scalar.GreaterOrEqual}
)

// field is a stored column that an expression reads as a type.
type field struct {
	stored *expr.Expr
	name   string
	t      types.Type
	// partial says that it reads text as a number, and so is null for some stored values.
	partial bool
}

func isCall(e *expr.Expr, name string) bool {
	fn, _ := e.AsCall()
	return fn != nil && fn == builtin.Lookup(name)
}

func argument(e *expr.Expr) *expr.Expr {
	_, args := e.AsCall()
	return args[0]
}

// alwaysText reports whether every row has text in a column.
func alwaysText(name string) bool { return name == column.SourceName || name == column.TableName }

// fieldOf recognises a field, its key, and an integer field as a float.
func fieldOf(e *expr.Expr) (f field, ok bool) {
	if name, ok := e.AsColumn(); ok {
		return field{stored: e, name: name, t: types.Text}, alwaysText(name)
	} else if isCall(e, "sql.key_float8") || isCall(e, "sql.int8_to_float8") {
		f, ok = fieldOf(argument(e))
		f.t = types.Float8
		return f, ok
	} else if f.stored, f.t, ok = builtin.AsReadField(e); !ok {
		return f, false
	}
	if stored, t, ok := builtin.AsReadField(f.stored); ok && t == types.Text {
		f.stored, f.partial = stored, true
	}
	f.name, ok = f.stored.AsColumn()
	return f, ok
}

func (s *scanning) kinds(f field) column.KindSet {
	if alwaysText(f.name) {
		return KindsOf(column.String)
	} else if s.facts == nil {
		return column.AllKinds
	}
	return s.facts.Kinds(f.name)
}

func (s *scanning) lacks(f field, trait *Trait) bool {
	return trait == Missing && alwaysText(f.name) || s.facts != nil && s.facts.Lacks(s.scan, f.name, trait)
}

// isNumber reports whether DQL reads the same numbers from a field as SQL does, but for NaN and rounding.
func (s *scanning) isNumber(f field) bool {
	return (f.t == types.Int8 || f.t == types.Float8) && s.kinds(f)&oddKinds == 0
}

// isSameNumber is isNumber without those exceptions.
func (s *scanning) isSameNumber(f field) bool {
	return s.isNumber(f) && (f.t == types.Int8 || s.lacks(f, Extreme))
}

// isSameKey reports whether two rows have equal values in SQL exactly when their canonical forms are equal.
func (s *scanning) isSameKey(f field) bool {
	return !f.partial && (f.t == types.Text || f.t == types.Bool || s.isSameNumber(f))
}

// loosened returns a condition that is true for the same rows, though it may be false where the other is null.
func (s *scanning) loosened(condition *expr.Expr) *expr.Expr {
	switch fn, args := condition.AsCall(); fn {
	case expr.AndFunc:
		return must(expr.Call(fn, mapList(args, s.loosened)...))
	case expr.OrFunc:
		return must(expr.Call(fn, mergeLists(mapList(args, s.loosened))...))
	case expr.NotFunc:
		if f, list, ok := asMembership(args[0]); ok {
			return s.exclusion(condition, f, list)
		}
		return condition
	}
	if f, list, ok := asMembership(condition); ok {
		return s.membership(condition, f, list)
	}
	if c, ok := builtin.AsComparison(condition); ok && c.Op == "<>" {
		if f, list, ok := asMembership(must(builtin.Compare("=", c.Left, c.Right))); ok {
			return s.exclusion(condition, f, list)
		}
	}
	c, ok := Compared(condition, func(string) bool { return true })
	if !ok || orderings[c.Op] == nil {
		return condition
	}
	f, ok := fieldOf(c.Left)
	limit, plain := plainLiteral(c.Right)
	if ok && plain && (f.t == types.Text && s.kinds(f) == KindsOf(column.String) || s.isSameNumber(f)) {
		return must(expr.Call(orderings[c.Op], f.stored, expr.Literal(limit)))
	}
	return condition
}

// plainLiteral returns a constant as DQL would write it, unless it is one to which DQL gives another meaning.
func plainLiteral(e *expr.Expr) (column.Value, bool) {
	v, ok := e.AsLiteral()
	if v.Kind() == column.Float {
		ok = ok && math.Abs(v.Float()) < exactFloats
		if whole, isWhole := column.WholeNumber(v.Float()); isWhole {
			v = whole
		}
	}
	return v, ok && isPresent(v) && v != column.StringValue("") && !e.IsTransient()
}

// asMembership recognises a test that a field has one of some values.
func asMembership(condition *expr.Expr) (f field, list []column.Value, ok bool) {
	subject, items := condition, []*expr.Expr{always}
	if c, compared := Compared(condition, func(string) bool { return true }); compared && c.Op == "=" {
		subject, items = c.Left, []*expr.Expr{c.Right}
	} else if _, args := condition.AsCall(); isCall(condition, "sql.in") {
		subject, items = args[0], args[1:]
	}
	f, ok = fieldOf(subject)
	for _, item := range items {
		v, plain := plainLiteral(item)
		list, ok = append(list, v), ok && plain
	}
	return f, list, ok
}

// mayBeOtherKind reports whether DQL could match a text with a stored number or array in a way that SQL does not.
func mayBeOtherKind(v column.Value) bool {
	text := v.Text()
	return !column.ParseNumber(text).IsNull() || text == "NaN" || strings.HasSuffix(text, "Inf") || strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{")
}

func (s *scanning) isSameMembership(f field, list []column.Value) bool {
	switch kinds := s.kinds(f); f.t {
	case types.Text:
		return !kinds.Has(column.JSON) && (kinds&numberKinds == 0 || !slices.ContainsFunc(list, mayBeOtherKind))
	case types.Bool:
		return kinds&^KindsOf(column.Bool) == 0
	}
	return s.isSameNumber(f)
}

func (s *scanning) membership(condition *expr.Expr, f field, list []column.Value) *expr.Expr {
	switch {
	case s.isSameMembership(f, list):
		return among(f.stored, mapList(list, expr.Literal))
	case f.t == types.Text && !slices.ContainsFunc(list, mayBeOtherKind):
		// DQL's test passes more rows, but can still skip blocks.
		return expr.And(among(f.stored, mapList(list, expr.Literal)), condition)
	}
	return condition
}

// exclusion is for the negation of a membership, which DQL takes to hold for a row that lacks the field.
func (s *scanning) exclusion(condition *expr.Expr, f field, list []column.Value) *expr.Expr {
	if f.partial || !s.isSameMembership(f, list) || !s.lacks(f, Missing) {
		return condition
	}
	return must(expr.Call(expr.NotFunc, among(f.stored, mapList(list, expr.Literal))))
}

// among lists its literals as DQL does.
func among(subject *expr.Expr, literals []*expr.Expr) *expr.Expr {
	slices.SortFunc(literals, func(a, b *expr.Expr) int { return strings.Compare(a.String(), b.String()) })
	return must(expr.Call(scalar.In, append([]*expr.Expr{subject}, slices.CompactFunc(literals, expr.Same)...)...))
}

// mergeLists joins those alternatives that test the same field, as DQL does.
func mergeLists(options []*expr.Expr) (merged []*expr.Expr) {
	var subjects []*expr.Expr
	lists := map[string][]*expr.Expr{}
	for _, option := range options {
		fn, args := option.AsCall()
		if fn != scalar.In {
			merged = append(merged, option)
			continue
		} else if lists[args[0].String()] == nil {
			subjects = append(subjects, args[0])
		}
		lists[args[0].String()] = append(lists[args[0].String()], args[1:]...)
	}
	for _, subject := range subjects {
		merged = append(merged, among(subject, lists[subject.String()]))
	}
	return merged
}
