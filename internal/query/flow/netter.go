package flow

import (
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/flow/state"
	"github.com/weirdb/weir/internal/query/plan"
)

// netter joins the rows of a batch that an aggregate over hopping windows could not tell apart: those
// in one pane that agree in all that it reads. One of them then stands for all, with the sum of their weights.
type netter struct {
	grain int64
	// read holds the places of the input's columns that the aggregate reads.
	read []int

	seen         keySet
	key          []byte
	firsts       []uint16
	weights      []int64
	rows, picked picker
}

// newNetter returns nil unless the function has a grain and feeds an aggregate.
func newNetter(p *plan.Expand, consumer plan.Node) *netter {
	above, aggregates := consumer.(*plan.Aggregate)
	if !aggregates || p.Func.Grain == 0 {
		return nil
	}
	exprs := plan.Exprs(above.Keys)
	for _, call := range above.Calls {
		exprs = slices.Concat(exprs, call.Args, call.Distinct, orderExprs(call.Order), []*expr.Expr{call.Filter})
	}
	n := &netter{grain: p.Func.Grain}
	for at, name := range plan.Columns(p.Input) {
		if slices.ContainsFunc(exprs, func(e *expr.Expr) bool { return slices.Contains(e.Columns(), name) }) {
			n.read = append(n.read, at)
		}
	}
	return n
}

// net returns the rows that are left, and their arguments.
func (n *netter) net(b *batch, args []*column.Vector) (*batch, []*column.Vector) {
	n.seen.reset()
	n.firsts, n.weights = n.firsts[:0], n.weights[:0]
	telling := append(b.Pick(n.read).Vectors, slices.DeleteFunc(slices.Clone(args[1:]), (*column.Vector).IsConstant)...)
	for row := range b.Rows {
		pane := args[0].At(row)
		if t := pane.Int(); pane.Kind() == column.Int && t > -1<<62 && t < 1<<62 { // Infinite times have no pane.
			pane = column.IntValue(column.Floor(t, n.grain))
		}
		n.key = column.AppendRow(column.AppendKey(n.key[:0], pane), telling, row)
		at := int(n.seen.add(state.KeyOf(n.key)))
		if at == len(n.firsts) {
			n.firsts, n.weights = append(n.firsts, uint16(row)), append(n.weights, 0)
		}
		n.weights[at] += b.Weight(row)
	}
	kept := 0
	for i, weight := range n.weights {
		if n.firsts[kept], n.weights[kept] = n.firsts[i], weight; weight != 0 {
			kept++
		}
	}
	left := n.rows.pick(b, n.firsts[:kept])
	left.Weights = unlessOnes(n.weights[:kept])
	return left, n.picked.pick(&batch{Changes: column.Changes{Vectors: args}}, n.firsts[:kept]).Vectors
}
