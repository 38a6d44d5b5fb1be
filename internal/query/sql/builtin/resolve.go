package builtin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/sql/types"
)

// The types that stand for others in a signature. The elements of a call must all have one type,
// and its compatibles must have a common one.
var (
	anyType         = types.Type{OID: 2276, Mod: -1}
	anyElement      = types.Type{OID: 2283, Mod: -1}
	anyArray        = types.Type{OID: 2277, Mod: -1}
	anyNonArray     = types.Type{OID: 2776, Mod: -1}
	compatible      = types.Type{OID: 5077, Mod: -1}
	compatibleArray = types.Type{OID: 5078, Mod: -1}

	pseudoNames = map[types.Type]string{
		anyType: "any", anyElement: "element", anyArray: "array", anyNonArray: "nonarray", compatible: "compatible", compatibleArray: "compatibles",
	}
)

func paramName(t types.Type) string {
	if name, ok := pseudoNames[t]; ok {
		return name
	}
	return t.Name()
}

func paramNamed(name string) types.Type {
	for t, pseudo := range pseudoNames {
		if name == pseudo {
			return t
		}
	}
	t, err := types.Named(name, nil)
	if err != nil {
		panic(err)
	}
	return t
}

type signature[Impl any] struct {
	name     string
	params   []types.Type
	defaults []string // of the last parameters
	variadic bool     // the last parameter may repeat
	result   types.Type
	impl     Impl
}

// overloads holds the signatures of each name.
type overloads[Impl any] map[string][]*signature[Impl]

func isOperator(name string) bool { return name != "" && strings.Trim(name, "+-*/<>=~!@#%^&|`?") == "" }

// add reads a declaration such as "name,alias(text,int4=1,any...) text".
func (o overloads[Impl]) add(declaration string, impl Impl) *signature[Impl] {
	names, rest, _ := strings.Cut(declaration, "(")
	params, result, _ := strings.Cut(rest, ") ")
	s := &signature[Impl]{result: paramNamed(result), impl: impl}
	params, s.variadic = strings.CutSuffix(params, "...")
	for param := range strings.FieldsFuncSeq(params, func(r rune) bool { return r == ',' }) {
		name, preset, optional := strings.Cut(param, "=")
		if s.params = append(s.params, paramNamed(name)); optional {
			s.defaults = append(s.defaults, preset)
		}
	}
	s.name, _, _ = strings.Cut(names, ",")
	for name := range strings.SplitSeq(names, ",") {
		o[name] = append(o[name], s)
	}
	return s
}

func (s *signature[Impl]) param(i int) types.Type { return s.params[min(i, len(s.params)-1)] }

func (s *signature[Impl]) takes(args []types.Type) bool {
	if len(args) < len(s.params)-len(s.defaults) || len(args) > len(s.params) && !s.variadic {
		return false
	}
	for i, arg := range args {
		if _, pseudo := pseudoNames[s.param(i)]; !pseudo && !CanCast(arg, s.param(i), Implicit) {
			return false
		}
	}
	_, ok := s.element(args)
	return ok
}

// element returns the type that the polymorphic parameters are of, or are arrays of.
func (s *signature[Impl]) element(args []types.Type) (types.Type, bool) {
	var given []types.Type
	for i, arg := range args {
		element, isArray := arg.Element()
		switch param := s.param(i); {
		case arg == types.Unknown:
		case param == anyArray || param == compatibleArray:
			if given = append(given, element); !isArray {
				return arg, false
			}
		case param == anyElement || param == anyNonArray || param == compatible:
			if given = append(given, arg); isArray && param != anyElement {
				return arg, false
			}
		}
	}
	if !slices.Contains(s.params, compatibleArray) && len(slices.Compact(slices.Clone(given))) > 1 {
		return types.Unknown, false
	}
	common, err := commonType("", given)
	return common, err == nil
}

func instantiate(t, element types.Type) (types.Type, error) {
	switch t {
	case anyElement, anyNonArray, compatible:
		return element, nil
	case anyArray, compatibleArray:
		return types.ArrayOf(element)
	}
	return t, nil
}

func isPreferred(t types.Type) bool {
	return slices.Contains([]types.Type{types.Bool, types.Float8, types.OID, types.Text, types.TimestampTZ, types.Interval}, t)
}

func baseTypes(args []Typed) []types.Type {
	list := make([]types.Type, len(args))
	for i, arg := range args {
		list[i] = arg.Type.Base()
	}
	return list
}

// resolve chooses a signature, and coerces a copy of the arguments to it, adding any defaults.
func (o overloads[Impl]) resolve(e Env, name string, args []Typed) (impl Impl, coerced []Typed, result types.Type, err error) {
	given := baseTypes(args)
	s, err := o.choose(name, given)
	if err != nil {
		return impl, nil, result, err
	}
	element, _ := s.element(given)
	for i := range max(len(args), len(s.params)) {
		var arg Typed
		if i < len(args) {
			arg = args[i]
		} else {
			arg = literal(text(s.defaults[i-len(s.params)+len(s.defaults)]), types.Unknown)
		}
		to, err := instantiate(s.param(i), element)
		if to == anyType {
			to, _ = commonType("", given[i:i+1])
		}
		if err == nil {
			arg, err = e.Cast(arg, to, Implicit)
		}
		if err != nil {
			return impl, nil, result, err
		}
		coerced = append(coerced, arg)
	}
	result, err = instantiate(s.result, element)
	return s.impl, coerced, result, err
}

// choose follows the steps under "Type Conversion" in PostgreSQL's manual.
func (o overloads[Impl]) choose(name string, args []types.Type) (*signature[Impl], error) {
	assumed := slices.Clone(args)
	known := slices.Compact(slices.DeleteFunc(slices.Clone(args), func(t types.Type) bool { return t == types.Unknown }))
	if len(known) == 1 {
		assumed = slices.Repeat(known, len(args))
	}
	var left candidates[Impl]
	for _, s := range o[name] {
		if isOperator(name) && slices.Equal(s.params, assumed) {
			return s, nil
		} else if s.takes(args) {
			left = append(left, s)
		}
	}
	if len(left) == 0 {
		return nil, unresolved(types.UndefinedFunction, "does not exist", name, args)
	}
	left = left.most(args, func(arg, param types.Type) bool { return arg == param })
	left = left.most(args, func(arg, param types.Type) bool {
		return arg == param || isPreferred(param) && arg.Category() == param.Category()
	})
	if left = left.likeliestForUnknowns(args); len(left) > 1 && len(known) == 1 {
		left = slices.DeleteFunc(left, func(s *signature[Impl]) bool { return !s.takes(assumed) })
	}
	if len(left) != 1 {
		return nil, unresolved(types.AmbiguousFunction, "is not unique", name, args)
	}
	return left[0], nil
}

type candidates[Impl any] []*signature[Impl]

// most keeps the signatures with the most parameters that match their arguments.
func (c candidates[Impl]) most(args []types.Type, matches func(arg, param types.Type) bool) (best candidates[Impl]) {
	highest := 0
	for _, s := range c {
		score := 0
		for i, arg := range args {
			if matches(arg, s.param(i)) {
				score++
			}
		}
		if score > highest {
			best, highest = nil, score
		}
		if score == highest {
			best = append(best, s)
		}
	}
	return best
}

// likeliestForUnknowns takes an unknown to be text if it can, or else of the only category on offer.
func (c candidates[Impl]) likeliestForUnknowns(args []types.Type) candidates[Impl] {
	left := slices.Clone(c)
	for i, arg := range args {
		if arg != types.Unknown {
			continue
		}
		category := c[0].param(i).Category()
		if slices.ContainsFunc(c, func(s *signature[Impl]) bool { return s.param(i).IsText() }) {
			category = types.Text.Category()
		} else if slices.ContainsFunc(c, func(s *signature[Impl]) bool { return s.param(i).Category() != category }) {
			return c
		}
		preferred := slices.ContainsFunc(c, func(s *signature[Impl]) bool { return s.param(i).Category() == category && isPreferred(s.param(i)) })
		left = slices.DeleteFunc(left, func(s *signature[Impl]) bool {
			return s.param(i).Category() != category || preferred && !isPreferred(s.param(i))
		})
	}
	if len(left) == 0 {
		return c
	}
	return left
}

func unresolved(code, problem, name string, args []types.Type) error {
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = arg.String()
	}
	message := fmt.Sprintf("function %s(%s) %s", name, strings.Join(names, ", "), problem)
	if isOperator(name) && len(args) > 0 {
		message = fmt.Sprintf("operator %s: %s", problem, strings.Join(slices.Insert(names, len(names)-1, name), " "))
	}
	return &types.Error{Code: code, Message: message, Hint: "You might need to add explicit type casts."}
}

// commonType is the type of a CASE, UNION or the like whose parts have these base types.
func commonType(what string, list []types.Type) (types.Type, error) {
	common := types.Unknown
	for _, t := range list {
		switch {
		case t == types.Unknown || t == common:
		case common == types.Unknown:
			common = t
		case t.Category() != common.Category():
			return t, types.Errorf(types.DatatypeMismatch, "%s types %s and %s cannot be matched", what, common, t)
		case !isPreferred(common) && CanCast(common, t, Implicit) && !CanCast(t, common, Implicit):
			common = t
		}
	}
	if common == types.Unknown {
		return types.Text, nil
	}
	for _, t := range list {
		if !CanCast(t, common, Implicit) {
			return t, types.Errorf(types.CannotCoerce, "%s could not convert type %s to %s", what, t, common)
		}
	}
	return common, nil
}

// Unify coerces a copy of args to their common type. what names the construct, for errors.
func (e Env) Unify(what string, args []Typed) ([]Typed, error) {
	common, err := commonType(what, baseTypes(args))
	if err != nil {
		return nil, err
	} else if len(args) > 0 && args[0].Type.Mod >= 0 && !slices.ContainsFunc(args, func(arg Typed) bool { return arg.Type != args[0].Type }) {
		common = args[0].Type
	}
	unified := make([]Typed, len(args))
	for i, arg := range args {
		if unified[i], err = e.Cast(arg, common, Implicit); err != nil {
			return nil, err
		}
	}
	return unified, nil
}
