package flow

import (
	"context"
	"math"

	"github.com/weirdb/weir/internal/query/plan"
)

func newSort(n *node, p *plan.Sort) operator {
	plain := p.Ranking == plan.RowNumber && p.RankName == ""
	switch {
	case plain && !n.once() && p.Limit == plan.NoLimit && p.Offset == 0:
		return relay{node: n} // A view's rows have no order.
	case plain && n.once() && len(p.Keys) == 0 && len(p.Partition) == 0:
		return &limit{node: n, skip: int64(p.Offset), left: lastRank(p) - int64(p.Offset)}
	}
	r := &rank{node: n, plan: p, last: lastRank(p), onlyBest: lastRank(p) == 1 && !n.repairs(), router: n.newRouter(p.Partition)}
	if r.hire = r.newRanker; !n.once() {
		r.leaders = n.newTable()
	}
	if n.repairs() {
		r.others = n.newTable()
	}
	return r
}

func lastRank(p *plan.Sort) int64 {
	const far = math.MaxInt64 / 4
	if p.Limit == plan.NoLimit {
		return 2 * far
	}
	return min(int64(p.Offset), far) + min(int64(p.Limit), far)
}

// limit takes the first rows of a query that runs once, and then stops its input.
type limit struct {
	eager
	node       *node
	skip, left int64
	rows       []uint16
	weights    []int64
	picker     picker
}

// Error lets a limit stand for the wish to be given no more.
func (*limit) Error() string { return "the limit is reached" }

func (l *limit) push(ctx context.Context, _ int, b *batch) error {
	l.rows, l.weights = l.rows[:0], l.weights[:0]
	for row := 0; row < b.Rows && l.left > 0; row++ {
		skipped := min(l.skip, b.Weight(row))
		taken := min(l.left, b.Weight(row)-skipped)
		if l.skip, l.left = l.skip-skipped, l.left-taken; taken > 0 {
			l.rows, l.weights = append(l.rows, uint16(row)), append(l.weights, taken)
		}
	}
	out := l.picker.pick(b, l.rows)
	out.Weights = unlessOnes(l.weights)
	if err := l.node.send(ctx, 0, out); err != nil || l.left > 0 {
		return err
	}
	return l
}
