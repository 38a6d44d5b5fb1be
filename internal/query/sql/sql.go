// Package sql is the SQL front end. It parses PostgreSQL's dialect, resolves names and types, and
// lowers queries to optimized plans. It runs nothing and stores nothing.
//
// Invariants:
//   - The same text and Scope give the same plan, with the same column names.
//   - Every clause is honoured or refused.
//   - An error in a statement is a *types.Error, whose Position counts from the start of the text given to Parse.
//     Those of the Catalog are handed on.
//   - Within the package an error travels as a panic, which every exported function recovers.
package sql

import (
	"strconv"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// Parsed is one statement. It is immutable, and may be bound any number of times.
type Parsed struct {
	// Text has no final semicolon.
	Text string
	// Params is the highest n of any $n.
	Params int
}

var errPending = types.Errorf("0A000", "SQL is not available yet")

// Parse splits a text into its statements, of which there may be none.
func Parse(text string) ([]*Parsed, error) { return nil, errPending }

// Warm loads the parser, which otherwise delays the first Parse by seconds.
func Warm() {}

// Bind gives a statement its meaning.
func Bind(p *Parsed, scope Scope) (Statement, error) { return nil, errPending }

// Describe returns the types of a statement's parameters, of which any may be declared or Unknown, and its result
// columns. Those are nil if it gives no rows, and for SHOW and EXECUTE, which depend on the session.
func Describe(p *Parsed, scope Scope, declared []types.Type) (params []types.Type, columns []types.Column, err error) {
	return nil, nil, errPending
}

// BindView binds the query of a materialized view. It ignores the scope's Now and Params.
func BindView(text string, scope Scope) (*Query, error) { return nil, errPending }

// BindExpr binds an expression over columns, which it reads by RowColumn, and casts it as an assignment
// would, unless to Unknown. It refuses what needs a plan, such as a subquery or random().
func BindExpr(text string, scope Scope, columns []types.Column, to types.Type) (*expr.Expr, types.Type, error) {
	return nil, to, errPending
}

// BindFunction inlines a scalar function with a Body, over arguments that it reads by RowColumn.
func BindFunction(f *Function, scope Scope) (*expr.Expr, error) { return nil, errPending }

// CastParams casts the arguments of an Execute.
func CastParams(args []Param, to []types.Type, scope Scope) ([]Param, error) { return nil, errPending }

// RowColumn names the column at a place in a row.
func RowColumn(place int) string { return "row#" + strconv.Itoa(place) }

// ExcludedColumn names the column at a place in a row that could not be inserted.
func ExcludedColumn(place int) string { return "excluded#" + strconv.Itoa(place) }
