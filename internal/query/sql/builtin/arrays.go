package builtin

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
)

func arrayOf(s *scratch, elements ...value) value { return collected(s, slices.Values(elements)) }

func collected(s *scratch, elements iter.Seq[value]) value {
	built := s.Text[:0]
	for v := range elements {
		built = column.AppendKey(built, v)
	}
	return kept(s, built)
}

func cardinality(array value) (n int) {
	for range types.EachElement(array) {
		n++
	}
	return n
}

// bound is a function of an array's length, which is null for no elements or another dimension.
func bound(f func(length int) value) body {
	return row(func(a []value, _ *scratch) value {
		if a[0].Text() == "" || len(a) > 1 && a[1].Int() != 1 {
			return null
		}
		return f(cardinality(a[0]))
	})
}

// onKeys applies a function to the keys of the first two arguments, and then to the arguments at some places.
func onKeys(name string, places ...int) builder {
	return func(e Env, args []Typed) (*expr.Expr, error) {
		list := []*expr.Expr{Key(args[0]), Key(args[1])}
		for _, at := range places {
			list = append(list, args[at].Expr)
		}
		return e.apply(name, list...)
	}
}

// positions visits the places, from 1, at which an array has a key.
func positions(keys, key value) iter.Seq[value] {
	return func(yield func(value) bool) {
		place := 0
		for v := range types.EachElement(keys) {
			if place++; v == key && !yield(integer(place)) {
				return
			}
		}
	}
}

// givenArray is lenient, but null for a null first argument.
func givenArray(f rowFunc) body {
	return lenient(func(a []value, s *scratch) value {
		if a[0].IsNull() {
			return null
		}
		return f(a, s)
	})
}

// holds reports whether any of the wanted keys is in an array, or else whether any is not.
func holds(keys, wanted value, present bool) bool {
	const worthHashing = 256
	var set map[value]bool
	if min(len(keys.Text()), len(wanted.Text())) > worthHashing {
		set = map[value]bool{}
		for key := range types.EachElement(keys) {
			set[key] = true
		}
	}
	for key := range types.EachElement(wanted) {
		has := set[key]
		if set == nil {
			for range positions(keys, key) {
				has = true
			}
		}
		if (has && !key.IsNull()) == present {
			return true
		}
	}
	return false
}

// substitute takes keys, a key, the array of those keys, and what if anything to put in the key's places.
func substitute(a []value, s *scratch) value {
	keys, built, at := types.Elements(a[0]), s.Text[:0], -1
	for v := range types.EachElement(a[2]) {
		if at++; at >= len(keys) || keys[at] != a[1] {
			built = column.AppendKey(built, v)
		} else if len(a) > 3 {
			if built = column.AppendKey(built, a[3]); len(built) > maxResultBytes {
				return tooLarge
			}
		}
	}
	return kept(s, built)
}

// split visits the parts of a[0] between each a[1], or its characters if that is null. A part equal to a[2] is null.
func split(a []value) iter.Seq[value] {
	return func(yield func(value) bool) {
		parts := strings.SplitSeq(a[0].Text(), a[1].Text())
		if a[0].Text() == "" {
			return
		} else if a[1] == text("") {
			parts = slices.Values([]string{a[0].Text()})
		}
		for part := range parts {
			v := text(part)
			if len(a) > 2 && v == a[2] {
				v = null
			}
			if !yield(v) {
				return
			}
		}
	}
}

func joinElements(zone *time.Location, a []value, s *scratch) value {
	if a[0].IsNull() || a[1].IsNull() {
		return null
	}
	element, _ := typeOf(a[3]).Element()
	built, first := s.Text[:0], true
	for v := range types.EachElement(a[0]) {
		if v.IsNull() && a[2].IsNull() {
			continue
		} else if !first {
			built = append(built, a[1].Text()...)
		}
		if first = false; v.IsNull() {
			built = append(built, a[2].Text()...)
		}
		if built = types.AppendText(built, element, v, zone); len(built) > maxResultBytes {
			return tooLarge
		}
	}
	return kept(s, built)
}

func init() {
	length := bound(func(n int) value { return integer(n) })
	define("array_length(array,int4) int4", length)
	define("array_upper(array,int4) int4", length)
	define("array_lower(array,int4) int4", bound(func(int) value { return integer(1) }))
	define("array_ndims(array) int4", bound(func(int) value { return integer(1) }))
	define("array_dims(array) text", bound(func(n int) value { return text(fmt.Sprintf("[1:%d]", n)) }))
	define("cardinality(array) int4", unary(func(v value, _ *scratch) value { return integer(cardinality(v)) }))
	define("array_append,||(compatibles,compatible) compatibles", lenient(func(a []value, s *scratch) value {
		return kept(s, column.AppendKey(append(s.Text[:0], a[0].Text()...), a[1]))
	}))
	define("array_prepend,||(compatible,compatibles) compatibles", lenient(func(a []value, s *scratch) value {
		return kept(s, append(column.AppendKey(s.Text[:0], a[0]), a[1].Text()...))
	}))
	define("array_cat,||(compatibles,compatibles) compatibles", lenient(func(a []value, s *scratch) value {
		if a[0].IsNull() {
			return a[1]
		}
		return joined(s, a[0].Text(), a[1].Text())
	}))
	define("array slice(array,int4,int4) array", row(func(a []value, s *scratch) value {
		elements := types.Elements(a[0])
		end := min(max(int(a[2].Int()), 0), len(elements))
		return arrayOf(s, elements[min(max(int(a[1].Int())-1, 0), end):end]...)
	}))

	register("contains", 2, row(func(a []value, _ *scratch) value { return boolean(!holds(a[0], a[1], false)) }))
	register("overlaps", 2, row(func(a []value, _ *scratch) value { return boolean(holds(a[0], a[1], true)) }))
	register("position", 3, givenArray(func(a []value, _ *scratch) value {
		if a[2].IsNull() && a[0].Text() != "" {
			return fail(types.NullValueNotAllowed, "initial position must not be null")
		}
		for place := range positions(a[0], a[1]) {
			if place.Int() >= a[2].Int() {
				return place
			}
		}
		return null
	}).failingUnless(literalThat(2, func(value) bool { return true })))
	register("positions", 2, givenArray(func(a []value, s *scratch) value { return collected(s, positions(a[0], a[1])) }))
	register("remove", 3, givenArray(substitute))
	register("replace", 4, givenArray(substitute).failing())
	lower("@>(array,array) bool", onKeys("contains"))
	lower("<@(array,array) bool", as("@>", 1, 0))
	lower("&&(array,array) bool", onKeys("overlaps"))
	lower("array_position(compatibles,compatible,int4=1) int4", onKeys("position", 2))
	lower("array_positions(compatibles,compatible) int4[]", onKeys("positions"))
	lower("array_remove(compatibles,compatible) compatibles", onKeys("remove", 0))
	lower("array_replace(compatibles,compatible,compatible) compatibles", onKeys("replace", 0, 2))

	register("array_to_string", 4, body{zoned: true, mayFail: true, bind: func(args []*expr.Expr) (expr.Kernel, error) {
		known, _ := literalsAt(args, nil)
		zone, err := lastZone(known)
		return expr.Kernel{Row: unfailing(func(a []value, s *scratch) value { return joinElements(zone, a, s) })}, err
	}})
	for _, params := range []string{"text,text", "text,text,text"} {
		define("string_to_array("+params+") text[]", givenArray(func(a []value, s *scratch) value { return collected(s, split(a)) }))
		lower("array_to_string(array"+params[len("text"):]+") text", func(e Env, args []Typed) (*expr.Expr, error) {
			args = append(args, literal(null, types.Text))
			return e.envFor(args[0].Type).apply("array_to_string", args[0].Expr, args[1].Expr, args[2].Expr, typeLiteral(args[0].Type))
		})
	}
}
