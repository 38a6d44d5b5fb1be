package session

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/udf"
)

// aggregateOptions are those that are stored. The type of the state is the object's one column.
var aggregateOptions = []string{"sfunc", "combinefunc", "finalfunc", "invfunc", "initcond"}

// plainOptions gives the option that each of a moving aggregate must repeat, since there is only one state.
var plainOptions = map[string]string{"msfunc": "sfunc", "mstype": "stype", "minitcond": "initcond", "mfinalfunc": "finalfunc"}

// aggregateHints change no result.
var aggregateHints = []string{"parallel", "sspace", "msspace", "finalfunc_modify", "mfinalfunc_modify"}

func (x *execution) createAggregate(s *sql.CreateAggregate) error {
	given := s.Definition
	o := &catalog.Object{
		Kind: catalog.Aggregate, Name: s.Name.Name, Args: catalog.ColumnsOf(s.Args), Options: sql.Options{},
		Columns: catalog.ColumnsOf([]types.Column{{Type: s.State.Base()}}),
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		switch plain, moving := plainOptions[name]; {
		case slices.Contains(aggregateOptions, name):
			o.Options[name] = given[name]
		case name == "minvfunc" && given["invfunc"] == "":
			o.Options["invfunc"] = given[name]
		case moving && given[name] != given[plain]:
			return types.Errorf(types.FeatureNotSupported, "an aggregate has one state, so its %s must be left out or be the same as its %s", name, plain)
		case !moving && name != "stype" && !slices.Contains(aggregateHints, name):
			return types.Errorf(types.FeatureNotSupported, "the option %s of an aggregate is not supported here", name)
		}
	}
	for _, name := range []string{"sfunc", "stype", "combinefunc"} {
		if given[name] == "" {
			return &types.Error{
				Code: types.InvalidFunctionDefinition, Message: "aggregate " + name + " must be specified",
				Hint: "An aggregate needs an stype, an sfunc that adds a row to a state, and a combinefunc that merges two states.",
			}
		}
	}
	p := x.engine.newParts(x.ctx, x.resolver.catalog, o)
	f, err := p.aggregate()
	if err != nil {
		return err
	}
	o.Uses, o.Result = p.used, &catalog.Column{OID: f.Result.OID, Mod: f.Result.Mod}
	return x.installRoutine(s.Name, s.Replace, o)
}

// parts finds the functions that one aggregate is made of. It is the sql.Catalog of their bodies.
type parts struct {
	*resolver
	of   *catalog.Object
	used []uint64
}

func (e *Engine) newParts(ctx context.Context, c *catalog.Catalog, o *catalog.Object) *parts {
	return &parts{resolver: e.newResolver(ctx, c, nil), of: o}
}

// Functions refuses aggregates, which a part cannot call, and compiling which could lead back here.
func (p *parts) Functions(schema, name string) ([]*sql.Function, error) {
	if len(p.catalog.Named(name, func(k catalog.Kind) bool { return k == catalog.Aggregate })) > 0 {
		return nil, types.Errorf(types.FeatureNotSupported, "a part of an aggregate cannot call the aggregate %s", name)
	}
	return p.resolver.Functions(schema, name)
}

// Relation refuses them all, for the same reasons.
func (p *parts) Relation(_, name string) (*sql.Relation, error) {
	return nil, types.Errorf(types.FeatureNotSupported, "a part of an aggregate cannot read %s", name)
}

func (p *parts) aggregate() (_ *sql.Function, err error) {
	o := p.of
	if len(o.Columns) != 1 {
		return nil, types.Errorf(types.DataCorrupted, "%s has no type of state", o)
	}
	f, state := sql.Function{Name: o.Name, Args: catalog.Typed(o.Args)}, o.Columns[0].Type()
	part := func(option string, args ...types.Type) (found *udf.Part) {
		if err != nil || o.Options[option] == "" {
			return nil
		} else if found, err = p.find(strings.TrimPrefix(o.Options[option], publicSchema+"."), args); err != nil {
			cause := *AsError(err)
			cause.Message, cause.Position = fmt.Sprintf("the %s of %s: %s", option, o, cause.Message), 0
			err = &cause
		} else if option != "finalfunc" && found.Result != state {
			err = types.Errorf(types.DatatypeMismatch, "the %s of %s returns %s, not %s", option, o, found.Result, state)
		}
		return found
	}
	row := append([]types.Type{state}, typesOf(f.Args)...)
	fold := udf.Fold{Step: part("sfunc", row...), Inverse: part("invfunc", row...), Combine: part("combinefunc", state, state), Final: part("finalfunc", state)}
	initial, hasInitial := o.Options["initcond"]
	if hasInitial && err == nil {
		fold.Initial, err = types.Parse(state, initial, nil)
	}
	switch {
	case err != nil:
		return nil, err
	case fold.Step.Strict && !hasInitial && (len(row) < 2 || row[1] != state):
		return nil, types.Errorf(types.InvalidFunctionDefinition, "%s needs an initcond, since its sfunc is strict and its first argument is not of its stype", o)
	case fold.Inverse != nil && fold.Inverse.Strict != fold.Step.Strict:
		return nil, types.Errorf(types.InvalidFunctionDefinition, "the sfunc and the inverse of %s must both be strict, or neither", o)
	}
	if f.Result = state; fold.Final != nil {
		f.Result = fold.Final.Result
	}
	return udf.Aggregate(f, fold), nil
}

// find returns the scalar function that takes exactly these types, or else a built-in one that can.
func (p *parts) find(name string, args []types.Type) (*udf.Part, error) {
	scope := sql.Scope{Catalog: p}
	for _, o := range p.catalog.Named(name, catalog.Kind.IsRoutine) {
		// A function that is created later does not change what the aggregate means.
		if kindOf(o) != sql.ScalarFunction || !o.Takes(args) || p.of.Result != nil && !slices.Contains(p.of.Uses, o.ID) {
			continue
		} else if !slices.Contains(p.used, o.ID) {
			p.used = append(p.used, o.ID)
		}
		f, err := p.engine.routines.compile(p.resolver, o)
		if err != nil {
			return nil, err
		}
		return udf.PartOf(f, scope)
	}
	for _, f := range p.engine.goFunctions(name) {
		if f.Kind == sql.ScalarFunction && slices.Equal(typesOf(f.Args), args) {
			return udf.PartOf(f, scope)
		}
	}
	return builtInPart(name, args)
}

// operatorName matches what PostgreSQL calls the functions behind its operators, such as int8pl and numeric_add.
var operatorName = regexp.MustCompile(`^(?:int[248]{1,2}|float[48]{1,2}|text|(?:numeric|text|interval|date|timestamp|timestamptz|jsonb)_)(pl|add|mi|sub|mul|cat|concat|larger|smaller)$`)

var operators = map[string]string{
	"pl": "+", "add": "+", "mi": "-", "sub": "-", "mul": "*", "cat": "||", "concat": "||", "larger": "greatest", "smaller": "least",
}

// lenientBuiltIns see nulls. The rest are strict.
var lenientBuiltIns = []string{"array_append", "array_prepend", "array_cat", "array_remove", "concat", "coalesce"}

func builtInPart(name string, args []types.Type) (*udf.Part, error) {
	f := &sql.Function{Name: name, Strict: !slices.Contains(lenientBuiltIns, name)}
	var typed []builtin.Typed
	for i, t := range args {
		f.Args, typed = append(f.Args, types.Column{Type: t}), append(typed, builtin.Typed{Expr: expr.Column(sql.RowColumn(i)), Type: t})
	}
	var operator string
	if match := operatorName.FindStringSubmatch(name); match != nil && len(args) == 2 {
		operator = operators[match[1]]
	}
	body, err := builtin.Env{}.Call(cmp.Or(operator, name), typed)
	if err != nil {
		return nil, types.Errorf(types.UndefinedFunction, "function %s does not exist", spellSignature(name, args))
	}
	f.Result = body.Type.Base()
	return udf.Computing(f, body.Expr), nil
}
