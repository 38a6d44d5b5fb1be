package expr

import "github.com/weirdb/weir/internal/query/column"

// TableFunction makes any number of rows from one row's arguments. It is shared by all workers.
type TableFunction struct {
	Name string
	// Grain, unless zero, says that the first argument is an integer of which only the quotient by this, rounded down, matters.
	Grain int64
	// Rows calls emit for each row, which need not outlive the call, and stops if that returns an error.
	// Equal arguments give equal rows. A *column.RowError is the fault of these arguments alone.
	Rows func(args []column.Value, emit func(row []column.Value) error) error
	// Volatile breaks that promise, so each copy of a row gets a call of its own. It is only for a query that runs once.
	Volatile bool
}
