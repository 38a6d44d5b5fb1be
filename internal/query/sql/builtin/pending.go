// Package builtin is SQL's casts, operators and functions.
package builtin

import (
	"time"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
)

var errPending = types.Errorf(types.FeatureNotSupported, "not implemented yet")

type Typed struct {
	Expr  *expr.Expr
	Type  types.Type
	Infer func(types.Type)
}
type Env struct{ Zone *time.Location }
type Coercion int

const (
	Implicit Coercion = iota
	Assignment
	Explicit
)

func (Env) Cast(arg Typed, to types.Type, how Coercion) (Typed, error) { return Typed{}, errPending }
func CanCast(from, to types.Type, how Coercion) bool                   { return false }
func (Env) Unify(what string, args []Typed) ([]Typed, error)           { return nil, errPending }
func (Env) Operator(op string, args ...Typed) (Typed, error)           { return Typed{}, errPending }
func (Env) Quantified(op string, all bool, left, array Typed) (Typed, error) {
	return Typed{}, errPending
}
func (Env) In(left Typed, list []Typed) (Typed, error)        { return Typed{}, errPending }
func (Env) Call(name string, args []Typed) (Typed, error)     { return Typed{}, errPending }
func Key(arg Typed) *expr.Expr                                { return arg.Expr }
func Restore(key *expr.Expr, t types.Type) (*expr.Expr, bool) { return key, false }

type Comparison struct {
	Op          string
	Left, Right *expr.Expr
}

func AsComparison(e *expr.Expr) (Comparison, bool)                  { return Comparison{}, false }
func Compare(op string, left, right *expr.Expr) (*expr.Expr, error) { return nil, errPending }

type Aggregation struct {
	Func         *agg.Function
	Args         []*expr.Expr
	Type         types.Type
	Coerced      []Typed
	OrderMatters bool
}

func IsAggregate(name string) bool { return false }
func (Env) Aggregate(name string, args []Typed) (Aggregation, error) {
	return Aggregation{}, errPending
}
func (Env) OrderedSet(name string, direct []Typed, sorted Typed, descending bool) (Aggregation, error) {
	return Aggregation{}, errPending
}

type TableCall struct {
	Func    *expr.TableFunction
	Args    []*expr.Expr
	Columns []types.Column
}

func IsTable(name string) bool                                 { return false }
func (Env) Table(name string, args []Typed) (TableCall, error) { return TableCall{}, errPending }
func Names() []string                                          { return nil }
func Lookup(name string) *expr.Function                        { return nil }
func StateNamed(name string) *agg.Type                         { return agg.TypeNamed(name) }
