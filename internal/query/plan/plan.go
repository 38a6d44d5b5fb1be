// Package plan is the one logical plan, and its optimizer. Query languages lower
// to it; nothing here knows any of them.
//
// Invariants:
//   - A plan is a tree, but for Shared, whose nodes pass rows with named columns upward.
//   - Optimize changes what a plan costs and never what it returns.
package plan

import (
	"fmt"
	"slices"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
)

// Node is one step of a plan.
type Node interface {
	// Inputs returns the nodes that feed this one.
	Inputs() []Node
	// String describes this node alone.
	String() string
}

// Table names an event table.
type Table struct{ Namespace, Index string }

// EveryIndex, as the Index of a Table, stands for all that its namespace has when the plan runs.
const EveryIndex = "\x00"

func (t Table) String() string {
	if t.Index == EveryIndex {
		return t.Namespace + "/*"
	}
	return t.Namespace + "/" + t.Index
}

// Direction is an order in time.
type Direction int

// The directions.
const (
	AnyOrder Direction = iota
	OldestFirst
	NewestFirst
)

// Scan reads stored rows, in no particular order. Everything but Tables and Times is set by Optimize.
type Scan struct {
	Tables  []Table
	Times   column.Range
	Sources *expr.Expr // a condition on the source's name alone
	Filter  *expr.Expr

	Columns   []string // all that this node and those above it read
	AllFields bool
	// Prefer says which blocks to visit first, so that a Sort above can stop early.
	Prefer Direction
}

// Given is rows that a front end computes, from the results of other plans, before it runs this one.
type Given struct {
	What string
	// From are those plans, each already optimized.
	From []Node
	// Estimable says that sampled results serve: a group or point that they lack changes no other group.
	Estimable bool
}

// Filter keeps the rows for which Condition is true.
type Filter struct {
	Input     Node
	Condition *expr.Expr
}

// Named is an expression and the name of the column it makes.
type Named struct {
	Name string
	Expr *expr.Expr
}

// Project computes columns. It keeps the order of its input.
type Project struct {
	Input   Node
	Columns []Named
	// AllFields also passes on every field of the input, under its name with this prefix.
	AllFields   bool
	FieldPrefix string
}

// Aggregate makes a row for each group and bucket, with the bucket's start, unshifted, as its
// time. The rows of a group come together, newest first. With neither keys nor
// buckets there is always exactly one row.
type Aggregate struct {
	Input   Node
	Buckets Buckets
	Keys    []Named
	// Calls has just one entry if its function gives samples, which then make the rows.
	Calls   []Call
	Windows *Windows
	// Feeds lets the rows come in any order, in batches that are not to be kept.
	Feeds bool

	// Fill gives each group every bucket that touches this range, with nulls where
	// it has no rows. An end at the limit of time stops where the data does, and
	// then filling is given up rather than exceed MaxBuckets.
	Fill       column.Range
	MaxBuckets int
}

// Call is one aggregate function.
type Call struct {
	Name string
	Func *agg.Function
	Args []*expr.Expr

	// The rest is not for an aggregate within Events.
	Filter *expr.Expr
	// Distinct, unless nil, takes one row for each of its values.
	Distinct []*expr.Expr
	// Order is that in which the state must be given the rows.
	Order []SortKey
}

// State is what a call accumulates. Calls with equal states share them.
type State struct {
	Type *agg.Type
	Args []*expr.Expr
}

// SortKey is one level of an order. Nulls come last in either direction, unless NullsFirst, which is not for a Sort on a Scan.
type SortKey struct {
	Expr             *expr.Expr
	Desc, NullsFirst bool
}

// NoLimit is the Limit of a Sort that keeps every row.
const NoLimit = -1

// Sort orders the rows of each partition and keeps a page of them. The rows of a partition come together.
type Sort struct {
	Input         Node
	Partition     []*expr.Expr
	Keys          []SortKey
	Offset, Limit int
	// Clustered promises that the input comes from one worker, a partition at a time, as an Aggregate's groups do.
	Clustered bool

	// Ranking is how Offset and Limit count: by RowNumber, Rank or DenseRank. RankName, if set, adds
	// that number as a column. Neither is for a Sort on a Scan, nor is a Sort without keys.
	Ranking  OverFunc
	RankName string
}

// Inputs implements Node.
func (*Scan) Inputs() []Node { return nil }

// Inputs implements Node.
func (g *Given) Inputs() []Node { return g.From }

// Inputs implements Node.
func (f *Filter) Inputs() []Node { return []Node{f.Input} }

// Inputs implements Node.
func (p *Project) Inputs() []Node { return []Node{p.Input} }

// Inputs implements Node.
func (a *Aggregate) Inputs() []Node { return []Node{a.Input} }

// Inputs implements Node.
func (s *Sort) Inputs() []Node { return []Node{s.Input} }

// Walk visits a node and all below it. It enters a Shared once, since the paths to one can be exponentially many.
func Walk(n Node, visit func(Node)) { walk(n, visit, map[*Shared]bool{}) }

func walk(n Node, visit func(Node), seen map[*Shared]bool) {
	if shared, ok := n.(*Shared); ok && seen[shared] {
		return
	} else if ok {
		seen[shared] = true
	}
	visit(n)
	for _, input := range n.Inputs() {
		walk(input, visit, seen)
	}
}

// Exprs returns the expressions of a list.
func Exprs(list []Named) []*expr.Expr {
	exprs := make([]*expr.Expr, len(list))
	for i, named := range list {
		exprs[i] = named.Expr
	}
	return exprs
}

// States returns the distinct states of the calls, and for each call which one it finishes.
func (a *Aggregate) States() (states []State, ofCall []int) {
	for _, call := range a.Calls {
		state := State{call.Func.State, call.Args}
		at := state.In(states)
		if at < 0 {
			at, states = len(states), append(states, state)
		}
		ofCall = append(ofCall, at)
	}
	return states, ofCall
}

// In returns the place of an equal state in the list, or -1.
func (s State) In(list []State) int {
	for i, other := range list {
		if s.Type.Name == other.Type.Name && slices.EqualFunc(s.Args, other.Args, expr.Same) {
			return i
		}
	}
	return -1
}

func (s State) String() string {
	if len(s.Args) == 0 {
		return s.Type.Name
	}
	return fmt.Sprintf("%s(%s)", s.Type.Name, expr.Join(s.Args))
}

// Types returns the type of each state.
func Types(states []State) []*agg.Type {
	types := make([]*agg.Type, len(states))
	for i, s := range states {
		types[i] = s.Type
	}
	return types
}
