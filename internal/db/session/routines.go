package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/udf"
	"github.com/weirdb/weir/internal/query/udf/script"
)

// cachedScripts bounds the compiled functions that are kept between statements.
const cachedScripts = 256

// routines turns the definitions of functions into what the binder calls.
type routines struct {
	once    sync.Once
	scripts *lru.Cache[*catalog.Object, *sql.Function]
}

func (c *routines) compile(r *resolver, o *catalog.Object) (*sql.Function, error) {
	if o.Kind == catalog.Aggregate {
		return r.engine.newParts(r.ctx, r.catalog, o).aggregate()
	}
	f := &sql.Function{Kind: sql.TableFunction, Name: o.Name, Args: catalog.Typed(o.Args), Columns: catalog.Typed(o.Columns), Strict: o.Strict, Body: o.Text}
	if o.Result != nil {
		f.Kind, f.Result, f.Columns = sql.ScalarFunction, o.Result.Type(), nil
	}
	if o.Language == "sql" {
		return f, nil
	}
	c.once.Do(func() { c.scripts, _ = lru.New[*catalog.Object, *sql.Function](cachedScripts) }) // The size is positive.
	if compiled, ok := c.scripts.Get(o); ok {
		return compiled, nil
	}
	f, err := script.Compile(f)
	if err == nil {
		c.scripts.Add(o, f)
	}
	return f, err
}

func (e *Engine) goFunctions(name string) []*sql.Function {
	return slices.DeleteFunc(slices.Clone(e.options.Functions), func(f *sql.Function) bool { return f.Name != name })
}

// Library finds the users' functions and states that summaries name, as they are now defined.
func (e *Engine) Library() udf.Library {
	return udf.Library{Scope: sql.Scope{Catalog: e.newResolver(context.Background(), e.Catalog(), nil)}}
}

// DQLFunctions returns the dql.Request.Functions of one query.
func (e *Engine) DQLFunctions(ctx context.Context) func(name string) ([]dql.UserFunction, error) {
	c := e.Catalog()
	return func(name string) (adapted []dql.UserFunction, _ error) {
		r := e.newResolver(ctx, c, nil)
		functions := e.goFunctions(name)
		for _, o := range c.Named(name, catalog.Kind.IsRoutine) {
			f, err := e.routines.compile(r, o)
			if err != nil {
				return nil, err
			}
			functions = append(functions, f)
		}
		for _, f := range functions {
			if f.Kind == sql.TableFunction {
				return nil, errors.New("it returns a table")
			}
			loose, err := udf.ForDQL(f, sql.Scope{Catalog: r})
			if err != nil {
				return nil, err
			}
			adapted = append(adapted, loose)
		}
		return adapted, nil
	}
}

func (x *execution) createFunction(s *sql.CreateFunction) error {
	if s.Language != "sql" && s.Language != "starlark" {
		return &types.Error{Code: types.UndefinedObject, Message: fmt.Sprintf("language %q does not exist", s.Language), Hint: "Use sql or starlark."}
	}
	f := &s.Function
	o := &catalog.Object{
		Kind: catalog.Function, Name: s.Name.Name, Language: s.Language, Text: f.Body, Strict: f.Strict,
		Args: catalog.ColumnsOf(f.Args), Columns: catalog.ColumnsOf(f.Columns), Uses: x.resolver.idsOf(s.Uses),
	}
	if f.Kind == sql.ScalarFunction {
		o.Result = &catalog.Column{OID: f.Result.OID, Mod: f.Result.Mod}
	}
	if _, err := x.engine.routines.compile(x.resolver, o); err != nil {
		return err
	}
	return x.installRoutine(s.Name, s.Replace, o)
}

func kindOf(o *catalog.Object) sql.FunctionKind {
	switch {
	case o.Kind == catalog.Aggregate:
		return sql.AggregateFunction
	case o.Result == nil:
		return sql.TableFunction
	}
	return sql.ScalarFunction
}

func typesOf(columns []types.Column) []types.Type {
	list := make([]types.Type, len(columns))
	for i, c := range columns {
		list[i] = c.Type
	}
	return list
}

func spellSignature(name string, args []types.Type) string {
	spelt := make([]string, len(args))
	for i, t := range args {
		spelt[i] = t.String()
	}
	return name + "(" + strings.Join(spelt, ", ") + ")"
}

func errOtherKind(name string) error {
	return &types.Error{
		Code: duplicateFunction, Message: fmt.Sprintf("a function of another kind is named %q", name),
		Hint: "Scalar, table and aggregate functions cannot share a name.",
	}
}

// checkCallable refuses a new function that calls would not reach, or that would take calls from another.
func (r *resolver) checkCallable(f *sql.Function, others []*sql.Function) error {
	args := typesOf(f.Args)
	for _, other := range others {
		if other.Name == f.Name && other.Kind != f.Kind {
			return errOtherKind(f.Name)
		} else if other.Name == f.Name && slices.Equal(typesOf(other.Args), args) {
			return types.Errorf(duplicateFunction, "function %s already exists: it is written in Go", spellSignature(f.Name, args))
		}
	}
	probe, err := sql.Parse("SELECT pg_catalog." + builtin.QuoteIdentifier(f.Name) + nullArguments(args))
	if err != nil {
		return err
	}
	if _, err = sql.Bind(probe[0], sql.Scope{Catalog: r}); err == nil || AsError(err).Code != types.UndefinedFunction ||
		r.changesFunctions(f.Name) != nil || r.eventFunctions(f.Name) != nil {
		return &types.Error{
			Code: duplicateFunction, Message: fmt.Sprintf("a built-in function already answers to %s", spellSignature(f.Name, args)),
			Hint: "Choose another name.",
		}
	}
	if slices.Contains(builtin.Names(), f.Name) &&
		(builtin.IsAggregate(f.Name) != (f.Kind == sql.AggregateFunction) || builtin.IsTable(f.Name) != (f.Kind == sql.TableFunction)) {
		return errOtherKind(f.Name)
	}
	return nil
}

// CheckFunctions refuses Options.Functions if calls would not reach them all.
func (e *Engine) CheckFunctions(ctx context.Context) error {
	r := e.newResolver(ctx, e.Catalog(), nil)
	for i, f := range e.options.Functions {
		for _, o := range r.catalog.Named(f.Name, catalog.Kind.IsRoutine) {
			if kindOf(o) != f.Kind || o.Takes(typesOf(f.Args)) {
				return types.Errorf(duplicateFunction, "the Go function %s clashes with the stored %s; open without it and drop that", f.Name, o)
			}
		}
		if err := r.checkCallable(f, e.options.Functions[:i]); err != nil {
			return err
		}
	}
	return nil
}

func (x *execution) installRoutine(name sql.Name, replace bool, o *catalog.Object) error {
	declared := &sql.Function{Kind: kindOf(o), Name: o.Name, Args: catalog.Typed(o.Args)}
	if err := checkSchema(name); err != nil {
		return err
	} else if err := x.resolver.checkCallable(declared, x.engine.options.Functions); err != nil {
		return err
	}
	var old *catalog.Object
	checkFree := func(c *catalog.Catalog) (err error) {
		for _, other := range c.Named(o.Name, catalog.Kind.IsRoutine) {
			if other.Takes(typesOf(declared.Args)) {
				old = other
				return types.Errorf(duplicateFunction, "function %q already exists with same argument types", o.Name)
			} else if kindOf(other) != declared.Kind {
				err = errOtherKind(o.Name)
			}
		}
		return err
	}
	switch err := checkFree(x.resolver.catalog); {
	case err == nil:
		o.ID = x.engine.newID()
		if err := x.checkTakesNoCalls(o); err != nil {
			return err
		} else if dql.IsBuiltIn(o.Name) && declared.Kind != sql.TableFunction {
			x.notice(successfulCompletion, "DQL has a built-in %s(), so only SQL can call this one", o.Name)
		}
		return x.install(o, checkFree)
	case old == nil || !replace:
		return err
	case old.Kind != o.Kind || !slices.Equal(old.Columns, o.Columns) || (old.Result == nil) != (o.Result == nil) || old.Result != nil && *old.Result != *o.Result:
		return &types.Error{Code: types.InvalidFunctionDefinition, Message: "cannot change the kind or return type of an existing function", Hint: "Drop it first."}
	}
	o.ID = old.ID
	// An aggregate that this would break must not wait for its next use to say so.
	draft := x.engine.newResolver(x.ctx, x.resolver.catalog.With([]*catalog.Object{o}, nil), nil)
	for _, dependent := range draft.catalog.Dependents(o.ID) {
		if dependent.Kind != catalog.Aggregate {
			continue
		} else if _, err := x.engine.routines.compile(draft, dependent); err != nil {
			return err
		}
	}
	return x.install(o, nil)
}
