package pgcatalog

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// body returns a result as types.FromGo takes it, or an error. Its first argument is not null.
type body func(c *Catalog, args []column.Value) any

// function is a system function.
type function struct {
	sql.Function
	body body
}

var functions = map[string][]function{}

// define adds functions, such as "one,other(oid,bool?) text", which has two names and an optional argument.
func define(declaration string, b body) {
	names, rest, _ := strings.Cut(declaration, "(")
	args, result, _ := strings.Cut(rest, ") ")
	f := function{sql.Function{Result: must(types.Named(result, nil)), Optional: strings.Count(args, "?")}, b}
	for _, arg := range strings.FieldsFunc(args, func(r rune) bool { return r == ',' || r == '?' }) {
		f.Args = append(f.Args, types.Column{Type: must(types.Named(arg, nil))})
	}
	for f.Name = range strings.SplitSeq(names, ",") {
		functions[f.Name] = append(functions[f.Name], f)
	}
}

// IsFunction reports whether there are system functions of a name.
func IsFunction(name string) bool { return functions[name] != nil }

// Functions returns the overloads of a system function.
func (c *Catalog) Functions(name string) (overloads []*sql.Function) {
	for _, f := range functions[name] {
		f.Bind = func(args []builtin.Typed) (builtin.Typed, error) { return c.call(name, f.Result, f.body, args...) }
		overloads = append(overloads, &f.Function)
	}
	return overloads
}

func (c *Catalog) call(name string, result types.Type, b body, args ...builtin.Typed) (builtin.Typed, error) {
	fn := expr.Custom("pg_catalog."+name, expr.Kernel{Row: func(values []column.Value, _ *expr.Scratch) column.Value {
		values = values[:len(args)]
		if at := slices.IndexFunc(values, column.Value.Failed); at >= 0 {
			return values[at]
		} else if len(values) > 0 && values[0].IsNull() {
			return column.Value{}
		}
		x := b(c, values)
		err, failed := x.(error)
		var v column.Value
		if !failed {
			v, err = types.FromGo(result, x)
		}
		if err != nil {
			return column.FailureValue(types.AsError(err).Code, err.Error())
		}
		return v
	}})
	fn.MayFail = true
	var exprs []*expr.Expr
	for _, arg := range args {
		exprs = append(exprs, arg.Expr)
	}
	// The last argument keeps the call out of summaries, which outlive the catalog that it reads.
	e, err := expr.Call(fn, append(exprs, expr.Transient(column.Value{}))...)
	return builtin.Typed{Expr: e, Type: result}, err
}

func always(value any) body { return func(*Catalog, []column.Value) any { return value } }

// ofRelation and ofRoutine give null for an oid that stands for none.
func ofRelation(describe func(c *Catalog, r *relation, args []column.Value) any) body {
	return func(c *Catalog, args []column.Value) any {
		if r := c.model().byOID[args[0].Int()]; r != nil {
			return describe(c, r, args)
		}
		return nil
	}
}

func ofRoutine(describe func(*catalog.Object) string) body {
	return func(c *Catalog, args []column.Value) any {
		if o := c.routine(args[0].Int()); o != nil {
			return describe(o)
		}
		return nil
	}
}

func init() {
	define("version() text", func(c *Catalog, _ []column.Value) any {
		version, _ := c.Setting("server_version")
		return fmt.Sprintf("PostgreSQL %s (Weir) on %s-%s", version, runtime.GOARCH, runtime.GOOS)
	})
	define("current_setting(text,bool?) text", func(c *Catalog, args []column.Value) any {
		value, err := c.Setting(args[0].Text())
		if err != nil {
			return when(len(args) == 1 || !args[1].IsTrue(), err)
		}
		return value
	})
	define("current_user,session_user,current_database() name", always(weir))
	define("current_schema() name", always(public))
	define("current_schemas(bool) name[]", func(_ *Catalog, args []column.Value) any {
		return either(args[0].IsTrue(), []string{system, public}, []string{public})
	})
	define("pg_client_encoding,getdatabaseencoding() name", always("UTF8"))
	define("pg_encoding_to_char(int4) name", func(_ *Catalog, args []column.Value) any { return either(args[0].Int() == 6, "UTF8", "") })
	define("pg_get_userbyid(oid) name", func(_ *Catalog, args []column.Value) any {
		return either(args[0].Int() == userOID, weir, fmt.Sprintf("unknown (OID=%d)", args[0].Int()))
	})
	define("pg_is_in_recovery() bool", always(false))

	// The one user may do anything, and there are no comments, rules or sequences.
	define("has_database_privilege,has_schema_privilege,has_table_privilege,has_any_column_privilege,has_column_privilege,"+
		"has_function_privilege,pg_has_role(unknown,unknown,unknown?,unknown?) bool", always(true))
	define("obj_description,shobj_description(oid,name?) text", always(nil))
	define("col_description(oid,int4) text", always(nil))
	define("pg_get_ruledef,pg_get_triggerdef,pg_get_statisticsobjdef_columns,pg_get_function_sqlbody,pg_get_partkeydef(oid,bool?) text", always(nil))
	define("pg_get_serial_sequence(text,text) text", always(nil))
	define("pg_relation_is_publishable(regclass) bool", always(false))
	define("pg_type_is_visible,pg_function_is_visible,pg_collation_is_visible(oid) bool", always(true))
	define("pg_table_is_visible(oid) bool", ofRelation(func(_ *Catalog, r *relation, _ []column.Value) any { return r.schema != information }))

	define("format_type(oid,int4) text", formatType)
	define("pg_get_expr(text,oid,bool?) text", func(_ *Catalog, args []column.Value) any { return args[0].Text() })
	define("pg_get_viewdef(regclass,bool?) text", ofRelation(func(_ *Catalog, r *relation, _ []column.Value) any { return r.query() }))
	define("pg_get_indexdef(oid,int4?,bool?) text", ofRelation(func(_ *Catalog, r *relation, args []column.Value) any {
		if r.kind != indexKind || len(args) == 1 || args[1].Int() == 0 {
			return when(r.kind == indexKind, r.indexDefinition())
		} else if number := args[1].Int(); number > 0 && number <= int64(len(r.columns)) {
			return builtin.QuoteIdentifier(r.columns[number-1].Name)
		}
		return ""
	}))
	define("pg_get_constraintdef(oid,bool?) text", func(c *Catalog, args []column.Value) any {
		for _, each := range c.model().constraints {
			if each.oid == args[0].Int() {
				return each.definition
			}
		}
		return nil
	})
	define("pg_get_function_arguments,pg_get_function_identity_arguments(oid) text", ofRoutine(func(o *catalog.Object) string { return spellColumns(o.Args) }))
	define("pg_get_function_result(oid) text", ofRoutine(spellResult))
	define("pg_get_functiondef(oid) text", func(c *Catalog, args []column.Value) any {
		o := c.routine(args[0].Int())
		if o == nil {
			return nil
		} else if o.Kind == catalog.Aggregate {
			return types.Errorf(types.WrongObjectType, "%q is an aggregate function", o.Name)
		}
		return spellFunction(o)
	})

	define("pg_table_size,pg_relation_size,pg_total_relation_size(regclass) int8", ofRelation(func(c *Catalog, r *relation, _ []column.Value) any {
		_, bytes := c.size(r)
		return when(!r.isEventTable(), bytes)
	}))
	define("pg_database_size(unknown) int8", always(nil))
}

func formatType(_ *Catalog, args []column.Value) any {
	t, known := types.ByOID(uint32(args[0].Int()))
	if !known {
		return either(args[0].Int() == recordOID, "record", "???")
	} else if !args[1].IsNull() {
		t.Mod = int32(args[1].Int())
	}
	return t.String()
}

func spellColumns(columns []catalog.Column) string {
	var parts []string
	for _, c := range columns {
		parts = append(parts, either(c.Name == "", "", builtin.QuoteIdentifier(c.Name)+" ")+c.Type().Base().String())
	}
	return strings.Join(parts, ", ")
}

func spellFunction(o *catalog.Object) string {
	body := o.Text
	if words := strings.Fields(body); o.Language != "sql" || len(words) == 0 || !strings.EqualFold(words[0], "return") {
		quote := "$function$"
		for strings.Contains(body+"$", quote) {
			quote = quote[:len(quote)-1] + "_$"
		}
		body = "AS " + quote + body + quote
	}
	return fmt.Sprintf("CREATE OR REPLACE FUNCTION public.%s(%s)\n RETURNS %s\n LANGUAGE %s%s\n%s\n",
		builtin.QuoteIdentifier(o.Name), spellColumns(o.Args), spellResult(o), o.Language, either(o.Strict, " STRICT", ""), body)
}

func spellResult(o *catalog.Object) string {
	if o.Result != nil {
		return o.Result.Type().Base().String()
	} else if len(o.Columns) == 1 && o.Columns[0].Name == "" {
		return "SETOF " + spellColumns(o.Columns)
	}
	return "TABLE(" + spellColumns(o.Columns) + ")"
}
