package sql

import (
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// Statement is a pointer to one of the structs in this file or in connector.go.
type Statement interface{ statement() }

// Name is the name of something to create, change or drop. Schema is empty unless it was written.
type Name struct{ Schema, Name string }

// Options are settings by name. A value is as it was written, without quotes, or "true" if it was left out.
type Options map[string]string

// Query is a SELECT, VALUES or TABLE.
type Query struct {
	// Plan is optimized, and its columns correspond to Columns by place. If the rows have an order,
	// it is a Sort, or Projects over one.
	Plan    plan.Node
	Columns []types.Column
	// Direct is what the text names. All adds what views and functions name in turn.
	Direct, All Dependencies
}

// Write is what Insert, Update and Delete have in common. NOT NULL and CHECK are the caller's to enforce.
type Write struct {
	Table *Relation
	Plan  plan.Node
	// Returning is nil without a RETURNING clause.
	Returning []types.Column
	All       Dependencies
}

// Insert has a Plan that gives whole rows of the table.
type Insert struct {
	Write
	OnConflict *OnConflict
	// Returned computes Returning from the row that was stored, whose columns are named by RowColumn.
	Returned []*expr.Expr
}

// OnConflict says what to do with a row whose primary key is taken.
type OnConflict struct {
	// Set is nil for DO NOTHING, and otherwise gives the whole new row. It and Where, which may be nil,
	// read the stored row by RowColumn and the proposed one by ExcludedColumn.
	Set   []*expr.Expr
	Where *expr.Expr
}

// Update has a Plan that gives, once for each row to change, its plan.RowID, the whole new row and then Returning.
type Update struct{ Write }

// Delete has a Plan that gives, once for each row to delete, its plan.RowID and then Returning.
type Delete struct{ Write }

// Truncate empties tables.
type Truncate struct{ Tables []*Relation }

// CreateTable makes a table. The columns of its primary key are NotNull.
type CreateTable struct {
	Name        Name
	IfNotExists bool
	Columns     []Column
	PrimaryKey  []int
	Checks      []Check
	Options     Options
	// As, unless nil, gives the first rows.
	As *Query
	// Uses is what the defaults and checks name.
	Uses Dependencies
}

// Check is a condition that no row may make false. BindExpr binds its Text.
type Check struct{ Name, Text string }

// CreateView makes a plain view.
type CreateView struct {
	Name    Name
	Replace bool
	// Text is the query, for Relation.Query.
	Text string
	// Query has the view's names in its Columns.
	Query *Query
}

// CreateMaterializedView makes a view that is kept up to date.
type CreateMaterializedView struct {
	Name                 Name
	Replace, IfNotExists bool
	Options              Options
	// Text is the query. BindView gives Query again, but for the names of its Columns, which here are the view's.
	Text  string
	Query *Query
}

// AlterMaterializedView sets and resets options.
type AlterMaterializedView struct {
	Name     Name
	IfExists bool
	Set      Options
	Reset    []string
}

// Refresh is REFRESH MATERIALIZED VIEW.
type Refresh struct{ View *Relation }

// DropKind is what a Drop removes.
type DropKind int

// The kinds of thing to drop.
const (
	DropTable DropKind = iota
	DropView
	DropMaterializedView
	DropFunction
	DropAggregate
)

func (k DropKind) String() string {
	return [...]string{"table", "view", "materialized view", "function", "aggregate"}[k]
}

// Drop removes things, which have not been looked up.
type Drop struct {
	Kind              DropKind
	Objects           []Object
	IfExists, Cascade bool
}

// Object is one thing to drop.
type Object struct {
	Name Name
	// Args picks an overload. It is nil if no list was written, and empty for ().
	Args []types.Type
}

// CreateFunction makes a scalar or table function. A body in SQL has been checked.
type CreateFunction struct {
	Name    Name
	Replace bool
	// Language is in lower case.
	Language string
	// Function has the source in Body, whatever its language.
	Function Function
	// Uses is what a body in SQL names.
	Uses Dependencies
}

// CreateAggregate makes an aggregate function.
type CreateAggregate struct {
	Name    Name
	Replace bool
	Args    []types.Column
	// Definition has sfunc, stype, initcond and whatever else was given, unchecked. State is stype, or Unknown without one.
	Definition Options
	State      types.Type
}

// CreateSubscription follows tables of a PostgreSQL server.
type CreateSubscription struct {
	Name, Connection string
	Publications     []string
	Options          Options
}

// DropSubscription ends a subscription.
type DropSubscription struct {
	Name     string
	IfExists bool
}

// Explain shows a plan.
type Explain struct {
	Analyze bool
	// Of is a *Query, *Insert, *Update, *Delete, *CreateMaterializedView or a *CreateTable with As. Plan is its plan.
	Of   Statement
	Plan plan.Node
}

// CopyFrom is COPY FROM STDIN.
type CopyFrom struct {
	// Columns are those that the client sends.
	Columns []types.Column
	// Options has format, header, delimiter and the like, unchecked. A list of columns is joined by commas.
	Options Options
	// Input is the foot of Insert.Plan. The caller sets its Produce, to give Columns.
	Input  *plan.External
	Insert *Insert
}

// CopyTo is COPY TO STDOUT.
type CopyTo struct {
	Query   *Query
	Options Options
}

// Begin starts a transaction.
type Begin struct {
	ReadOnly bool
	// Isolation is such as "repeatable read", or empty.
	Isolation string
}

// Commit ends a transaction.
type Commit struct{}

// Rollback abandons a transaction.
type Rollback struct{}

// Savepoint makes, releases or returns to one.
type Savepoint struct{ Action, Name string }

// The actions of a Savepoint, which are also their command tags.
const (
	MakeSavepoint     = "SAVEPOINT"
	ReleaseSavepoint  = "RELEASE"
	ReturnToSavepoint = "ROLLBACK"
)

// Set changes settings. SET TIME ZONE sets "timezone". SET TRANSACTION sets "transaction_isolation",
// "transaction_read_only" and "transaction_deferrable", and SET SESSION CHARACTERISTICS the same after "default_".
type Set struct {
	// Settings has names in lower case, and lists joined by ", ".
	Settings Options
	Local    bool
}

// Reset is RESET, or SET to DEFAULT. Name is in lower case, and empty for all.
type Reset struct {
	Name  string
	Local bool
}

// Show reads a setting. Name is in lower case, and "all" for all.
type Show struct{ Name string }

// Prepare names a statement, which has been described.
type Prepare struct {
	Name      string
	Statement *Parsed
	Params    []types.Type
	Columns   []types.Column
}

// Execute runs a prepared statement.
type Execute struct {
	Name string
	// Args are as written. CastParams gives them the types that the statement takes.
	Args []Param
}

// Deallocate forgets a prepared statement, or all if Name is empty.
type Deallocate struct{ Name string }

// Discard resets a session. What is "all", "plans", "sequences" or "temp".
type Discard struct{ What string }

// Checkpoint is CHECKPOINT.
type Checkpoint struct{}

func (*Query) statement()                  {}
func (*Insert) statement()                 {}
func (*Update) statement()                 {}
func (*Delete) statement()                 {}
func (*Truncate) statement()               {}
func (*CreateTable) statement()            {}
func (*CreateView) statement()             {}
func (*CreateMaterializedView) statement() {}
func (*AlterMaterializedView) statement()  {}
func (*Refresh) statement()                {}
func (*Drop) statement()                   {}
func (*CreateFunction) statement()         {}
func (*CreateAggregate) statement()        {}
func (*CreateSubscription) statement()     {}
func (*DropSubscription) statement()       {}
func (*Explain) statement()                {}
func (*CopyFrom) statement()               {}
func (*CopyTo) statement()                 {}
func (*Begin) statement()                  {}
func (*Commit) statement()                 {}
func (*Rollback) statement()               {}
func (*Savepoint) statement()              {}
func (*Set) statement()                    {}
func (*Reset) statement()                  {}
func (*Show) statement()                   {}
func (*Prepare) statement()                {}
func (*Execute) statement()                {}
func (*Deallocate) statement()             {}
func (*Discard) statement()                {}
func (*Checkpoint) statement()             {}
