package sql

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/optimize"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// Views, functions and grouping sets can make a plan far larger than its text.
const (
	maxParts     = 20_000 // queries, relations and inlined calls
	maxNames     = 500_000
	maxExpansion = 64 // views and functions within each other
	maxColumns   = 1664
)

// nowhere is the location of what is not in the text.
const nowhere = -1

type typed = builtin.Typed

// binder is the state of binding one statement.
type binder struct {
	Scope
	env     builtin.Env
	builder optimize.Builder
	source  *Parsed

	maintained bool // the plan is a materialized view's
	stored     bool // the text is a view's, which may be older than the fields that it names
	describing bool // parameters have no values, and the plan will not run
	paramTypes []types.Type

	// expanding lists the views and functions being inlined. An error within them is placed at the outermost use.
	expanding []string
	usedAt    int32

	direct, all Dependencies
	parts       int
	// rising holds the text of each expression of the clock that never falls.
	rising map[string]bool
	// textFields holds the columns of event tables that can be read as numbers, by their names in the plan.
	textFields map[string]*Column
}

func newBinder(source *Parsed, scope Scope) *binder {
	if scope.Zone == nil {
		scope.Zone = time.UTC
	}
	return &binder{Scope: scope, env: builtin.Env{Zone: scope.Zone, Now: scope.Now}, source: source, textFields: map[string]*Column{}}
}

// raised carries an error up to an exported function.
type raised struct{ error }

func raise(err error) { panic(raised{err}) }

func must[T any](result T, err error) T {
	if err != nil {
		raise(err)
	}
	return result
}

func recoverInto(err *error) {
	switch r := recover().(type) {
	case nil:
	case raised:
		*err = r.error
	default:
		*err = types.Errorf(types.InternalError, "internal error while planning: %v", r)
	}
}

func (b *binder) errorAt(location int32, code, format string, args ...any) *types.Error {
	err := types.Errorf(code, format, args...)
	if len(b.expanding) > 0 {
		location = b.usedAt
		if name := b.expanding[len(b.expanding)-1]; name != "" {
			err.Detail = "In " + name + "."
		}
	}
	if b.source != nil {
		err.Position = b.source.position(location)
	}
	return err
}

func (b *binder) fail(location int32, code, format string, args ...any) {
	raise(b.errorAt(location, code, format, args...))
}

// alternatives tells what to do about the things that are most often missed.
var alternatives = map[string]string{
	"CREATE INDEX":       "A primary key serves lookups, and a materialized view indexes what it joins and groups by. To keep a slow query's answer ready, make it one.",
	"UNIQUE":             "A table has one key. Make these columns its PRIMARY KEY, or leave the constraint out.",
	"a foreign key":      "Leave it out. Joins do not need one.",
	"ALTER TABLE":        "Create a table with the new columns, and fill it with INSERT ... SELECT.",
	"SELECT INTO":        "Use CREATE TABLE ... AS SELECT.",
	"a generated column": "Compute it in a view or a materialized view.",
	"a recursive query":  "Use generate_series for a sequence, or a join for each level of a tree.",
}

// refuse fails if a statement uses something that Weir lacks.
func (b *binder) refuse(used bool, location int32, what string) {
	if used {
		err := b.errorAt(location, types.FeatureNotSupported, "%s is not supported", what)
		err.Hint = alternatives[what]
		raise(err)
	}
}

// check raises an error from building an expression, at a place.
func (b *binder) check(err error, location int32) {
	if err == nil {
		return
	}
	cause := types.AsError(err)
	located := b.errorAt(location, cause.Code, "%s", cause.Message)
	if known := new(*types.Error); !errors.As(err, known) && cause.Code == types.InternalError {
		located.Code = types.StatementTooComplex
	}
	if located.Hint = cause.Hint; cause.Detail != "" {
		located.Detail = cause.Detail
	}
	raise(located)
}

// built is must for what can fail only by growing too large, or on a constant that it is given.
func built[T any](result T, err error) T {
	new(binder).check(err, nowhere)
	return result
}

// expand binds text that is not the statement's, such as that of `view "v"`.
func (b *binder) expand(what string, location int32, bind func()) {
	if what != "" && slices.Contains(b.expanding, what) {
		b.fail(location, types.InvalidObjectDefinition, "infinite recursion detected in %s", what)
	} else if len(b.expanding) == maxExpansion {
		b.fail(location, types.StatementTooComplex, "views and functions are nested more than %d deep", maxExpansion)
	} else if len(b.expanding) == 0 {
		b.usedAt = location
	}
	b.spend()
	b.expanding = append(b.expanding, what)
	defer b.keepsText()()
	bind()
	b.expanding = b.expanding[:len(b.expanding)-1]
}

// keepsText refuses 'today' and its like until undo is called. Text that is kept is bound again on other days.
func (b *binder) keepsText() (undo func()) {
	now := b.env.Now
	b.env.Now = time.Time{}
	return func() { b.env.Now = now }
}

// spend counts one more part of the plan.
func (b *binder) spend() {
	if b.parts++; b.parts > maxParts || b.builder.Named() > maxNames {
		b.fail(nowhere, types.StatementTooComplex, "the statement is too large once its views, functions and subqueries are expanded")
	}
}

func (b *binder) name(label string) string { return b.builder.Name(label) }

// depend notes a relation or function, whichever is not nil.
func (b *binder) depend(r *Relation, f *Function) {
	if b.all.add(r, f); len(b.expanding) == 0 {
		b.direct.add(r, f)
	}
}

func (d *Dependencies) add(r *Relation, f *Function) {
	if r != nil && !slices.ContainsFunc(d.Relations, func(o *Relation) bool { return o.Schema == r.Schema && o.Name == r.Name }) {
		d.Relations = append(d.Relations, r)
	}
	if f != nil && !slices.ContainsFunc(d.Functions, func(o *Function) bool { return signature(o) == signature(f) }) {
		d.Functions = append(d.Functions, f)
	}
}

func (b *binder) optimized(node plan.Node) plan.Node {
	if b.describing {
		return node
	}
	options := optimize.Options{Once: !b.maintained, Relations: map[uint64]optimize.Relation{}, Events: map[string]optimize.Facts{}}
	for _, r := range b.all.Relations {
		if r.Facts != nil && options.Once {
			options.Events[r.Tables[0].Namespace] = r.Facts
		} else if r.Kind == Table || r.Kind == MaterializedView {
			options.Relations[r.ID] = optimize.Relation{Rows: r.Rows, Key: mapList(r.PrimaryKey, func(place int) optimize.KeyColumn {
				return optimize.KeyColumn{Place: place, Type: r.Columns[place].Type}
			})}
		}
	}
	return built(optimize.Plan(node, options))
}

// constant returns the value of an expression that may not depend on rows. For a parameter being described it is 1.
func (b *binder) constant(value typed, what string, location int32) column.Value {
	v, ok := value.Expr.AsLiteral()
	if !ok && b.describing {
		return column.IntValue(1)
	} else if !ok {
		b.fail(location, types.FeatureNotSupported, "%s must be a constant", what)
	}
	b.check(v.Err(), nowhere)
	return v
}

func literal(v column.Value, t types.Type) typed { return typed{Expr: expr.Literal(v), Type: t} }

func integer(i int64, t types.Type) typed { return literal(column.IntValue(i), t) }

func text(s string, t types.Type) typed { return literal(column.StringValue(s), t) }

func null(t types.Type) typed { return literal(column.Value{}, t) }

func boolean(e *expr.Expr) typed { return typed{Expr: e, Type: types.Bool} }

func columnOf(name string, t types.Type) typed { return typed{Expr: expr.Column(name), Type: t} }

func exprsOf(values []typed) []*expr.Expr {
	return mapList(values, func(v typed) *expr.Expr { return v.Expr })
}

func call(fn *expr.Function, args ...*expr.Expr) *expr.Expr { return built(expr.Call(fn, args...)) }

func mapList[From, To any](list []From, f func(From) To) []To {
	if len(list) == 0 {
		return nil
	}
	mapped := make([]To, len(list))
	for i, item := range list {
		mapped[i] = f(item)
	}
	return mapped
}

// inner returns the message within a node.
func inner(n *pg.Node) any { return reflect.ValueOf(n.Node).Elem().Field(0).Interface() }

// locate returns where an expression starts.
func locate(n *pg.Node) int32 {
	if n.GetNode() == nil {
		return nowhere
	}
	switch m := inner(n).(type) {
	case *pg.A_Expr:
		if m.Lexpr != nil {
			return locate(m.Lexpr)
		}
		return m.Location
	case *pg.TypeCast:
		if m.Location < 0 {
			return m.TypeName.Location
		}
		return min(m.Location, locate(m.Arg))
	case interface{ GetLocation() int32 }:
		return m.GetLocation()
	}
	return nowhere
}

func stringsOf(nodes []*pg.Node) []string {
	return mapList(nodes, func(n *pg.Node) string { return n.GetString_().GetSval() })
}

// qualified splits a dotted name.
func (b *binder) qualified(nodes []*pg.Node, location int32) Name {
	parts := stringsOf(nodes)
	b.refuse(len(parts) > 2, location, "a reference to another database")
	if len(parts) == 2 {
		return Name{parts[0], parts[1]}
	}
	return Name{Name: parts[0]}
}

func (n Name) String() string {
	if n.Schema == "" {
		return n.Name
	}
	return fmt.Sprintf("%s.%s", n.Schema, n.Name)
}
