package session

import (
	"slices"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// routines turns the definitions of functions into what the binder calls.
type routines struct{}

func (*routines) compile(_ *resolver, o *catalog.Object) (*sql.Function, error) {
	f := &sql.Function{Kind: sql.TableFunction, Name: o.Name, Args: catalog.Typed(o.Args), Columns: catalog.Typed(o.Columns), Strict: o.Strict, Body: o.Text}
	if o.Result != nil {
		f.Kind, f.Result, f.Columns = sql.ScalarFunction, o.Result.Type(), nil
	}
	return f, nil
}

func (e *Engine) goFunctions(name string) []*sql.Function {
	return slices.DeleteFunc(slices.Clone(e.options.Functions), func(f *sql.Function) bool { return f.Name != name })
}

func (x *execution) createFunction(s *sql.CreateFunction) error {
	if s.Language != "sql" {
		return types.Errorf(types.UndefinedObject, "language %q does not exist", s.Language)
	}
	f := &s.Function
	o := &catalog.Object{
		Kind: catalog.Function, Language: s.Language, Text: f.Body, Strict: f.Strict,
		Args: catalog.ColumnsOf(f.Args), Columns: catalog.ColumnsOf(f.Columns), Uses: x.resolver.idsOf(s.Uses),
	}
	if f.Kind == sql.ScalarFunction {
		o.Result = &catalog.Column{OID: f.Result.OID, Mod: f.Result.Mod}
	}
	return x.installRoutine(s.Name, s.Replace, o)
}

func (x *execution) installRoutine(name sql.Name, replace bool, o *catalog.Object) error {
	o.Name = name.Name
	var args []types.Type
	for _, arg := range o.Args {
		args = append(args, arg.Type())
	}
	find := func(c *catalog.Catalog) *catalog.Object {
		for _, other := range c.Named(o.Name, catalog.Kind.IsRoutine) {
			if other.Takes(args) {
				return other
			}
		}
		return nil
	}
	switch old, err := find(x.resolver.catalog), checkSchema(name); {
	case err != nil:
		return err
	case old == nil || !replace:
		o.ID = x.engine.newID()
		return x.install(o, func(c *catalog.Catalog) error {
			if find(c) != nil {
				return types.Errorf(duplicateFunction, "function %q already exists with same argument types", o.Name)
			}
			return nil
		})
	case old.Kind != o.Kind || !slices.Equal(old.Columns, o.Columns) || (old.Result == nil) != (o.Result == nil) || old.Result != nil && *old.Result != *o.Result:
		return &types.Error{Code: "42P13", Message: "cannot change the kind or return type of an existing function", Hint: "Drop it first."}
	default:
		o.ID = old.ID
		return x.install(o, nil)
	}
}

func (x *execution) createAggregate(*sql.CreateAggregate) error {
	return types.Errorf(types.FeatureNotSupported, "CREATE AGGREGATE is not supported yet")
}
