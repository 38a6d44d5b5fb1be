package plan

import (
	"context"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
)

// The nodes of this file, and Over, have a fixed list of columns; see Columns. They compare values by
// column.AppendKey, so a front end gives them keys in which equal values have one form.

// RowID stands in Read.Columns for the value by which a table knows a row.
const RowID = -1

// Read is the rows of a table or materialized view.
type Read struct {
	Relation uint64
	Label    string
	// AppendOnly promises that no row is ever retracted.
	AppendOnly bool
	// Columns holds the place in the relation of each of Names.
	Columns []int
	Names   []string
	// Keys, unless nil, promises that only rows with one of these primary keys are wanted above. Reading others too is no fault.
	Keys [][]column.Value
}

// Values is constant rows.
type Values struct {
	Names   []string
	Batches []*column.Changes
}

// External is rows that are computed when the query runs, and whose changes cannot be followed.
type External struct {
	Label   string
	Names   []string
	Produce func(ctx context.Context, emit func(*column.Changes) error) error
}

// Events is rows made from event tables, by a plan of the other nodes with a Scan at its foot.
type Events struct{ Rows *Project }

// Clock is one row, which holds the time in microseconds and changes as that passes.
type Clock struct{ Name string }

// Shared is the only node that may feed several others. It is known by its address.
type Shared struct{ Input Node }

// JoinKind says which rows a Join makes.
type JoinKind int

// The kinds of join. The last three give each left row at most once, without the right's columns.
const (
	InnerJoin JoinKind = iota
	LeftJoin
	RightJoin
	FullJoin
	SemiJoin
	AntiJoin
	MarkJoin // adds the column Mark, which says whether the row has a match
)

// JoinKey is a pair of values that are equal in matching rows.
type JoinKey struct {
	Left, Right *expr.Expr
	NullsMatch  bool
}

// Join pairs the rows that have equal Keys and satisfy Condition. No name is in both inputs.
// A query that runs once holds the right input in memory.
type Join struct {
	Kind        JoinKind
	Left, Right Node
	Keys        []JoinKey
	Condition   *expr.Expr
	Mark        string
	// Keep lists the columns that it makes, of either input or Mark.
	Keep []string
}

// Threshold keeps the rows whose Value is above, or else below, a bound. It is a join that need
// look only at the rows between the old bound and the new.
type Threshold struct {
	Input Node
	Value *expr.Expr
	// Limit has at most one row, on which Bound is evaluated. Without a row, or with null, nothing passes.
	Limit          Node
	Bound          *expr.Expr
	Above, OrEqual bool
	// Rising promises that the bound never falls, so that what lies below it can be forgotten.
	Rising bool
}

// Expire passes rows on, and retracts each this many microseconds after it came, by its Clock.
type Expire struct {
	Input Node
	Clock *Clock
	After int64
	// Keep lists the columns that it makes. The others only tell rows apart.
	Keep []string
}

// Union is all the rows of its inputs, whose columns correspond by place.
type Union struct {
	Of    []Node
	Names []string
}

// Expand joins each row to those that a function makes from it.
type Expand struct {
	Input Node
	Func  *expr.TableFunction
	Args  []*expr.Expr
	// Names follow the input's columns, and then Ordinal, if set, which counts from 1.
	Names   []string
	Ordinal string
	// Outer keeps a row from which none are made, with nulls.
	Outer bool
}

// Inputs implements Node.
func (*Read) Inputs() []Node { return nil }

// Inputs implements Node.
func (*Values) Inputs() []Node { return nil }

// Inputs implements Node.
func (*External) Inputs() []Node { return nil }

// Inputs implements Node.
func (e *Events) Inputs() []Node { return []Node{e.Rows} }

// Inputs implements Node.
func (*Clock) Inputs() []Node { return nil }

// Inputs implements Node.
func (s *Shared) Inputs() []Node { return []Node{s.Input} }

// Inputs implements Node.
func (j *Join) Inputs() []Node { return []Node{j.Left, j.Right} }

// Inputs implements Node.
func (t *Threshold) Inputs() []Node { return []Node{t.Input, t.Limit} }

// Inputs implements Node.
func (e *Expire) Inputs() []Node { return []Node{e.Input, e.Clock} }

// Inputs implements Node.
func (u *Union) Inputs() []Node { return u.Of }

// Inputs implements Node.
func (e *Expand) Inputs() []Node { return []Node{e.Input} }

// Columns returns, in a new slice, the names of the columns that a node makes.
// It is for plans in which any Scan lies within an Events.
func Columns(node Node) (names []string) {
	switch n := node.(type) {
	case *Read:
		return append(names, n.Names...)
	case *Values:
		return append(names, n.Names...)
	case *External:
		return append(names, n.Names...)
	case *Union:
		return append(names, n.Names...)
	case *Join:
		return append(names, n.Keep...)
	case *Expire:
		return append(names, n.Keep...)
	case *Clock:
		return []string{n.Name}
	case *Project:
		return namesOf(n.Columns)
	case *Aggregate:
		names = namesOf(n.Keys)
		for _, call := range n.Calls {
			names = append(names, call.Name)
		}
		return names
	case *Sort:
		return withName(Columns(n.Input), n.RankName)
	case *Expand:
		return withName(append(Columns(n.Input), n.Names...), n.Ordinal)
	case *Over:
		names = Columns(n.Input)
		for _, call := range n.Calls {
			names = append(names, call.Name)
		}
		return names
	case *Events, *Shared, *Filter, *Threshold:
		return Columns(n.Inputs()[0])
	}
	return nil
}

func namesOf(list []Named) []string {
	names := make([]string, len(list))
	for i, named := range list {
		names[i] = named.Name
	}
	return names
}

func withName(names []string, optional string) []string {
	if optional == "" {
		return names
	}
	return append(names, optional)
}
