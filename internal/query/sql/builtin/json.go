package builtin

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/jsonb"
)

// document is kept for jsonb.
func document(s *scratch, built []byte) value { return column.JSONValue(kept(s, built).Text()) }

// found returns a part of a document, which is "" if there is none.
func found(part string) value {
	if part == "" {
		return null
	}
	return column.JSONValue(part)
}

func foundText(part string) value {
	if jsonb.KindOf(part) == jsonb.Null {
		return null
	}
	return text(jsonb.Text(part))
}

func documentOr(doc string, err error) value { return orFailure(column.JSONValue(doc), err) }

func follow(doc string, path iter.Seq[value]) string {
	for step := range path {
		if doc = jsonb.Step(doc, step.Text()); doc == "" || step.IsNull() {
			return ""
		}
	}
	return doc
}

// textsOf returns the elements that are not null, and whether that is all of them.
func textsOf(array value) (texts []string, complete bool) {
	complete = true
	for v := range types.EachElement(array) {
		if complete = complete && !v.IsNull(); !v.IsNull() {
			texts = append(texts, v.Text())
		}
	}
	return texts, complete
}

func changeAt(a []value, action jsonb.Action, to string) value {
	path, complete := textsOf(a[1])
	if !complete && jsonb.KindOf(a[0].Text()) >= jsonb.Array {
		return fail(types.NullValueNotAllowed, "a path element is null")
	}
	return documentOr(jsonb.Change(a[0].Text(), path, action, to))
}

func (e Env) toJSON(arg Typed) (*expr.Expr, error) {
	if arg.Type == types.JSONB {
		return arg.Expr, nil
	}
	return e.envFor(arg.Type).apply("to_jsonb", arg.Expr, typeLiteral(arg.Type.Base()))
}

// spellFloatKeys makes text of the floats among the keys of some pairs, which as JSON would lose their exponents.
func (e Env) spellFloatKeys(pairs []Typed) (_ []Typed, err error) {
	pairs = slices.Clone(pairs)
	for i := 0; i < len(pairs) && err == nil; i += 2 {
		if t := pairs[i].Type; t == types.Float4 || t == types.Float8 {
			pairs[i], err = e.Cast(pairs[i], types.Text, Explicit)
		}
	}
	return pairs, err
}

func orJSONNull(v value) string {
	if v.IsNull() {
		return "null"
	}
	return v.Text()
}

func buildArray(elements []value, s *scratch) value {
	items := make([]jsonb.Item, len(elements))
	for i, v := range elements {
		items[i].Value = orJSONNull(v)
	}
	return document(s, jsonb.Append(s.Text[:0], jsonb.Array, items))
}

func buildObject(pairs []value, s *scratch) value {
	if len(pairs)%2 != 0 {
		return fail(types.InvalidParameterValue, "argument list must have even number of elements")
	}
	items := make([]jsonb.Item, len(pairs)/2)
	for i := range items {
		key := pairs[2*i].Text()
		if kind := jsonb.KindOf(key); kind == jsonb.Null || kind >= jsonb.Array {
			return fail(types.InvalidParameterValue, "a key must be a scalar, and not null")
		} else if kind != jsonb.String {
			key = `"` + key + `"`
		}
		items[i] = jsonb.Item{Key: key, Value: orJSONNull(pairs[2*i+1])}
	}
	return document(s, jsonb.Append(s.Text[:0], jsonb.Object, items))
}

func hasLiteralKeys(args []*expr.Expr) bool {
	for i := 0; i < len(args); i += 2 {
		if key, _ := args[i].AsLiteral(); key.Failed() || jsonb.KindOf(key.Text()) != jsonb.String {
			return false
		}
	}
	return len(args)%2 == 0
}

// json names a function for both jsonb and json, which is the same type here.
func json(declaration string) string {
	name, _, _ := strings.Cut(declaration, "(")
	return "jsonb_" + name + ",json_" + declaration
}

func init() {
	for _, form := range []struct {
		arrow, suffix, result string
		show                  func(string) value
	}{{">", "", "jsonb", found}, {">>", "_text", "text", foundText}} {
		define("-"+form.arrow+"(jsonb,text) "+form.result, row(func(a []value, _ *scratch) value { return form.show(jsonb.Field(a[0].Text(), a[1].Text())) }))
		define("-"+form.arrow+"(jsonb,int4) "+form.result, row(func(a []value, _ *scratch) value {
			if doc, index := a[0].Text(), int(a[1].Int()); jsonb.KindOf(doc) >= jsonb.Array || index > 0 || index < -1 {
				return form.show(jsonb.Element(doc, index))
			}
			return form.show(a[0].Text()) // PostgreSQL takes a scalar for an array of one.
		}))
		define("#"+form.arrow+"(jsonb,text[]) "+form.result, row(func(a []value, _ *scratch) value { return form.show(follow(a[0].Text(), types.EachElement(a[1]))) }))
		define(json("extract_path"+form.suffix+"(jsonb,text...) "+form.result), row(func(a []value, _ *scratch) value {
			return form.show(follow(a[0].Text(), slices.Values(a[1:])))
		}))
	}
	define("@>,jsonb_contains(jsonb,jsonb) bool", row(func(a []value, _ *scratch) value { return boolean(jsonb.Contains(a[0].Text(), a[1].Text())) }).slow())
	lower("<@,jsonb_contained(jsonb,jsonb) bool", as("@>", 1, 0))
	define("?,jsonb_exists(jsonb,text) bool", row(func(a []value, _ *scratch) value { return boolean(jsonb.Has(a[0].Text(), a[1].Text())) }))
	for op, decisive := range map[string]bool{"?|,jsonb_exists_any": true, "?&,jsonb_exists_all": false} {
		define(op+"(jsonb,text[]) bool", row(func(a []value, _ *scratch) value {
			for name := range types.EachElement(a[1]) {
				if !name.IsNull() && jsonb.Has(a[0].Text(), name.Text()) == decisive {
					return boolean(decisive)
				}
			}
			return boolean(!decisive)
		}))
	}
	define("||(jsonb,jsonb) jsonb", row(func(a []value, s *scratch) value {
		return document(s, jsonb.AppendConcatenated(s.Text[:0], a[0].Text(), a[1].Text()))
	}))
	define("-(jsonb,text) jsonb", row(func(a []value, _ *scratch) value {
		return documentOr(jsonb.Without(a[0].Text(), []string{a[1].Text()}))
	}).failing())
	define("-(jsonb,int4) jsonb", row(func(a []value, _ *scratch) value {
		return documentOr(jsonb.WithoutElement(a[0].Text(), int(a[1].Int())))
	}).failing())
	define("-(jsonb,text[]) jsonb", row(func(a []value, _ *scratch) value {
		names, _ := textsOf(a[1])
		return documentOr(jsonb.Without(a[0].Text(), names))
	}).failing())
	define("#-(jsonb,text[]) jsonb", row(func(a []value, _ *scratch) value { return changeAt(a, jsonb.Delete, "") }).failing())
	for declaration, action := range map[string]jsonb.Action{
		"jsonb_set(jsonb,text[],jsonb,bool=true) jsonb": jsonb.Replace, "jsonb_insert(jsonb,text[],jsonb,bool=false) jsonb": jsonb.InsertBefore,
	} {
		// The last argument chooses the action after this one.
		define(declaration, row(func(a []value, _ *scratch) value { return changeAt(a, action+jsonb.Action(a[3].Int()), a[2].Text()) }).failing())
	}
	define(json("typeof(jsonb) text"), unary(func(v value, _ *scratch) value { return text(jsonb.KindOf(v.Text()).String()) }))
	define(json("array_length(jsonb) int4"), unary(func(v value, _ *scratch) value {
		if kind := jsonb.KindOf(v.Text()); kind != jsonb.Array {
			return fail(types.InvalidParameterValue, "cannot get array length of a JSON %s", kind)
		}
		return integer(jsonb.Len(v.Text()))
	}).failing())
	define(json("strip_nulls(jsonb) jsonb"), unary(func(v value, _ *scratch) value { return found(jsonb.WithoutNulls(v.Text())) }))
	define("jsonb_pretty(jsonb) text", unary(func(v value, s *scratch) value {
		if pretty := kept(s, jsonb.AppendPretty(s.Text[:0], v.Text(), 0, maxResultBytes)); len(pretty.Text()) <= maxResultBytes {
			return pretty
		}
		return tooLarge
	}).failing())

	register("to_jsonb", 2, zoned(func(zone *time.Location, a []value, s *scratch) value {
		return document(s, types.AppendJSON(s.Text[:0], typeOf(a[1]), a[0], zone))
	}))
	toJSON := func(e Env, args []Typed) (*expr.Expr, error) { return e.toJSON(args[0]) }
	lower("to_jsonb,to_json(element) jsonb", toJSON)
	define("json record(jsonb) jsonb", unary(func(v value, _ *scratch) value {
		if jsonb.KindOf(v.Text()) != jsonb.Object {
			return fail(types.InvalidParameterValue, "only a JSON object can be read as a record")
		}
		return v
	}).failing())
	lower("array_to_json(array) jsonb", toJSON)
	register("build_array", ^0, lenient(buildArray))
	register("build_object", ^0, lenient(buildObject).failingUnless(hasLiteralKeys))
	for _, name := range []string{"build_array", "build_object"} {
		lower(json(name+"() jsonb"), converting(Env.toJSON, name))
	}
	lower(json("build_array(any...) jsonb"), converting(Env.toJSON, "build_array"))
	lower(json("build_object(any...) jsonb"), func(e Env, args []Typed) (*expr.Expr, error) {
		args, err := e.spellFloatKeys(args)
		if err != nil {
			return nil, err
		}
		return converting(Env.toJSON, "build_object")(e, args)
	})
}
