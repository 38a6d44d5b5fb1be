package pgcatalog

import (
	"slices"
	"strconv"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
)

func init() {
	for _, t := range []types.Type{types.RegClass, types.RegNamespace, types.RegProc, types.RegType} {
		define("to_"+t.Name()+"(text) "+t.Name(), func(c *Catalog, args []column.Value) any {
			oid, err := c.oidNamed(t, args[0].Text())
			return when(err == nil, oid)
		})
	}
}

// Cast turns names into oids and back. It returns false for any other cast.
func (c *Catalog) Cast(arg builtin.Typed, to types.Type) (builtin.Typed, bool, error) {
	var convert body
	switch _, isLiteral := arg.Expr.AsLiteral(); {
	case to.NeedsCatalog() && (arg.Type.IsText() || arg.Type == types.Unknown && isLiteral):
		convert = func(c *Catalog, args []column.Value) any {
			oid, err := c.oidNamed(to, args[0].Text())
			return either[any](err != nil, err, oid)
		}
	case arg.Type.NeedsCatalog() && to.IsText():
		convert = func(c *Catalog, args []column.Value) any { return c.nameOf(arg.Type, args[0].Int()) }
	default:
		return arg, false, nil
	}
	cast, err := c.call(arg.Type.Name()+"_to_"+to.Name(), to, convert, arg)
	return cast, true, err
}

func (c *Catalog) oidNamed(t types.Type, text string) (int64, error) {
	if _, err := strconv.ParseUint(text, 10, 32); err == nil || t == types.RegType {
		v, err := types.Parse(t, text, nil)
		return v.Int(), err
	}
	parts, err := builtin.SplitIdentifier(text)
	if err != nil {
		return 0, types.Errorf(types.InvalidName, "invalid name syntax: %q", text)
	}
	name, path := parts[len(parts)-1], parts[:len(parts)-1]
	within := func(schema string) bool {
		return len(path) == 0 && schema != information || slices.Equal(path, []string{schema}) || slices.Equal(path, []string{weir, schema})
	}
	switch t {
	case types.RegNamespace:
		if oid := schemaOIDs[name]; oid != 0 && len(path) == 0 {
			return oid, nil
		}
		return 0, types.Errorf(types.InvalidSchemaName, "schema %q does not exist", text)
	case types.RegProc:
		var found []int64
		if at := slices.Index(builtinNames(), name); at >= 0 && within(system) {
			found = append(found, int64(firstBuiltinOID+at))
		}
		for _, o := range c.model().routines {
			if o.Name == name && within(public) {
				found = append(found, oidOf(o))
			}
		}
		if len(found) == 1 {
			return found[0], nil
		} else if len(found) > 1 {
			return 0, types.Errorf(types.AmbiguousFunction, "more than one function named %q", text)
		}
		return 0, types.Errorf(types.UndefinedFunction, "function %q does not exist", text)
	}
	// A user's relation, which comes later, hides a system table.
	for _, r := range slices.Backward(c.model().relations) {
		if r.name == name && within(r.schema) {
			return r.oid, nil
		}
	}
	return 0, types.Errorf(types.UndefinedTable, "relation %q does not exist", text)
}

func (c *Catalog) nameOf(t types.Type, oid int64) string {
	switch t {
	case types.RegClass:
		if r := c.model().byOID[oid]; r != nil {
			return either(r.schema == information, information+".", "") + builtin.QuoteIdentifier(r.name)
		}
	case types.RegNamespace:
		for name, known := range schemaOIDs {
			if known == oid {
				return name
			}
		}
	case types.RegProc:
		if o := c.routine(oid); o != nil {
			return builtin.QuoteIdentifier(o.Name)
		} else if at := oid - firstBuiltinOID; at >= 0 && at < int64(len(builtinNames())) {
			return builtinNames()[at]
		}
	}
	return either(oid == 0, "-", strconv.FormatInt(oid, 10))
}
