package sql

import (
	"context"
	"time"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/optimize"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// Scope is all that the meaning of a statement depends on, besides its text.
type Scope struct {
	Catalog Catalog
	Zone    *time.Location // nil is UTC
	// Now is the start of the transaction.
	Now    time.Time
	Params []Param
}

// Param is the value of $1, $2 and so on. One of type Unknown is a String or null, and is read as a string literal is.
type Param struct {
	Type  types.Type
	Value column.Value
}

// Catalog tells what names stand for. A schema is empty where the statement gives none.
// What it returns is never changed.
type Catalog interface {
	// Relation returns nil if there is none.
	Relation(schema, name string) (*Relation, error)
	// RelationNames is for suggestions.
	RelationNames() []string
	// Functions returns the overloads of a name. They are tried after the built-in ones, unless the schema is "public".
	// CURRENT_USER, SESSION_USER, CURRENT_SCHEMA and CURRENT_CATALOG call current_user(), session_user(),
	// current_schema() and current_database().
	Functions(schema, name string) ([]*Function, error)
	// Cast is offered each written cast to or from a type that NeedsCatalog, and each result column of such
	// a type, which becomes text. It returns false to leave the cast to package builtin.
	Cast(arg builtin.Typed, to types.Type) (builtin.Typed, bool, error)
}

// RelationKind is a kind of thing that has rows.
type RelationKind int

// The kinds of relation.
const (
	Table RelationKind = iota
	MaterializedView
	View
	EventTable
	SystemTable
)

func (k RelationKind) String() string {
	return [...]string{"table", "materialized view", "view", "event table", "system table"}[k]
}

// Relation is something that has rows.
type Relation struct {
	Kind         RelationKind
	Schema, Name string
	Columns      []Column

	// ID is the plan.Read.Relation of a table or materialized view.
	ID uint64
	// PrimaryKey holds places in Columns. Its constraint is named Name + "_pkey".
	PrimaryKey []int
	// Rows, if not zero, is about how many there are. It picks the side of a join that a one-off query holds in memory.
	Rows int64

	// Query is the text of a View, whose Columns need only their names. Catalog, if set, tells what the names in it stand for.
	Query   string
	Catalog Catalog

	// Tables are what an EventTable scans. Field, if set, gives a column for a name that nothing else in scope has.
	Tables []plan.Table
	Field  func(name string) (Column, error)
	// Complete says that no row has a field beyond Columns, so that Field serves only the definition of a view.
	Complete bool
	// Facts may be nil.
	Facts optimize.Facts

	// Produce gives all the columns of a SystemTable.
	Produce func(ctx context.Context, emit func(*column.Changes) error) error
}

// Column is a column of a Relation.
type Column struct {
	Name    string
	Type    types.Type
	NotNull bool
	// Default is the text of an expression, or empty.
	Default string
	// Expr computes a column of an EventTable from the stored ones.
	Expr *expr.Expr
	// AsNumber, if set, reads the text of a field as a number, for a call that would otherwise not exist.
	AsNumber func(text *expr.Expr) (builtin.Typed, error)
	// Mixed says that such a field has stored numbers, so that min and max read it that way too.
	Mixed bool
}

// FunctionKind is where a function may be called.
type FunctionKind int

// The kinds of function.
const (
	ScalarFunction FunctionKind = iota
	TableFunction
	AggregateFunction
)

// Function is one overload of a user's or system function.
type Function struct {
	Kind FunctionKind
	Name string
	// Args may lack names. One of type Unknown takes any type, uncast.
	Args []types.Column
	// Optional is how many of the last Args a call may leave out. It is only for Bind and BindTable.
	Optional int
	// Result is the type of a scalar or aggregate. A table function has Columns; a lone one without a name takes the function's, or its alias.
	Result  types.Type
	Columns []types.Column
	// Strict makes the result null, or no rows, if an argument is null. It applies to Body, Scalar and Table.
	Strict bool

	// Exactly one of the rest is set.

	// Body is SQL, which is inlined: a SELECT, or RETURN and an expression.
	Body string
	// Scalar is given one null if the function has no arguments.
	Scalar    *expr.Function
	Table     *expr.TableFunction
	Aggregate *agg.Function
	// Bind makes a scalar call from arguments that have been cast to Args.
	Bind func(args []builtin.Typed) (builtin.Typed, error)
	// BindTable makes a table from constant arguments, any of which may be Undescribed. The binder sets the External's Names.
	BindTable func(args []column.Value) ([]types.Column, *plan.External, error)
}

// Undescribed stands for an argument that depends on a parameter, while a statement is described.
var Undescribed = column.FailureValue(types.FeatureNotSupported, "a parameter has no value yet")

// Dependencies are what the Catalog returned for the names in a statement, in the order of their first use.
type Dependencies struct {
	Relations []*Relation
	Functions []*Function
}
