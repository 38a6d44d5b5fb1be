package plan

import (
	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/expr"
)

// Over adds to each row values that depend on the other rows of its partition.
// Rows with equal Order are peers, and stand in the order of their columns.
type Over struct {
	Input     Node
	Partition []*expr.Expr
	Order     []SortKey
	Calls     []OverCall
}

// Inputs implements Node.
func (o *Over) Inputs() []Node { return []Node{o.Input} }

// OverFunc is a window function.
type OverFunc int

// The window functions, and their arguments.
const (
	RowNumber OverFunc = iota
	Rank
	DenseRank
	PercentRank
	CumeDist
	Ntile      // buckets
	Lag        // value, offset, default
	Lead       // value, offset, default
	FirstValue // value
	LastValue  // value
	NthValue   // value, n
	// SessionStart and SessionEnd take a row's time, by which Order must ascend, and the time at which its
	// session ends unless another row comes before then.
	SessionStart
	SessionEnd
	Aggregated // those of OverCall.Agg
)

// OverCall is one window function. Only the three that pick a value, and Aggregated, use Frame.
type OverCall struct {
	Name   string
	Func   OverFunc
	Agg    *agg.Function
	Args   []*expr.Expr
	Filter *expr.Expr
	Frame  Frame
}

// Frame is the rows around one row.
type Frame struct {
	Unit       FrameUnit
	Start, End FrameBound
	Exclude    Exclusion
}

// FrameUnit is what the bounds of a frame count.
type FrameUnit int

// The units.
const (
	ByRange FrameUnit = iota
	ByRows
	ByGroups
)

// FrameBound is one end of a frame. The zero value is the current row, or by range or groups, its peers.
type FrameBound struct {
	Unbounded bool
	// Offset is for rows and groups, and is negative for those that precede.
	Offset int64
	// Reach is for a range: the value of the only sort key at which the frame ends, inclusive.
	Reach *expr.Expr
}

// Exclusion is what a frame leaves out.
type Exclusion int

// The exclusions.
const (
	ExcludeNothing Exclusion = iota
	ExcludeCurrent
	ExcludeGroup
	ExcludeTies
)
