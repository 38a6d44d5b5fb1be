package summary

import (
	"context"
	"time"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/grid"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/storage/table"
)

// statesPerCheck is how many states are merged between looks at the memory budget and the deadline.
const statesPerCheck = 8192

// cover builds the part of an answer that a body's states can give.
type cover struct {
	body   *body
	result *grid.Grid
	merger *grid.Merger
	used   []TierUse // for each tier
	cells  int       // in all tiers
	// cut holds the covered times that no whole cell fits.
	cut column.Ranges

	account   *memory.Account
	charged   int64
	unchecked int
}

// answer fills in use and returns the states for an aggregate, with the scans that complete them.
func (b *body) answer(ctx context.Context, use *Use, columns []int, snapshot *table.Snapshot, account *memory.Account) (*exec.HeadStart, error) {
	c := cover{body: b, account: account, used: make([]TierUse, len(b.tiers))}
	c.result = exec.Grouping{Keys: use.shape.keys, States: use.states}.NewGrid()
	c.merger = grid.NewMerger(b.groups, c.result.Groups, columns)
	c.merger.CopyGroups()

	lowestFloor, highestFloor := use.shape.floors(snapshot)
	asked := column.Ranges{}.Extend(use.times.Intersect(column.Range{Start: lowestFloor, End: column.MaxTime}))
	built := b.covered.Intersect(asked)
	removed := use.shape.deletedSince(snapshot, b.applied).Union(column.Ranges{}.Extend(column.Range{Start: lowestFloor, End: highestFloor}))
	covered, panes := built.Subtract(removed), use.node.Panes()
	for _, r := range covered {
		if err := c.fillBuckets(ctx, r, &panes); err != nil {
			return nil, err
		}
	}
	if err := c.check(ctx); err != nil {
		return nil, err
	}

	start := &exec.HeadStart{States: c.result}
	scan := func(reason string, times column.Ranges, afterSeq uint64) {
		if len(times) > 0 {
			start.Missing = append(start.Missing, &exec.Piece{Reason: reason, Times: times, AfterSeq: afterSeq})
		}
	}
	scan("cut slices", c.cut, 0)
	scan("history not yet built", asked.Subtract(built), 0)
	scan("rows were removed", built.Subtract(covered), 0)
	if snapshot.Seq() > b.applied {
		scan("rows not yet applied", covered.Subtract(c.cut), b.applied)
	}
	for i, tierUse := range c.used {
		if tierUse.Cells > 0 {
			tierUse.Width = widthName(b.tiers[i].width)
			use.Tiers, use.StatesMerged = append(use.Tiers, tierUse), use.StatesMerged+tierUse.States
		}
	}
	// Knowing that nothing matches is an answer from states too.
	use.Accelerated = use.StatesMerged > 0 || len(covered) > 0 && len(c.cut) == 0
	if data := b.extent(); use.Accelerated && !data.Intersect(use.times).Empty() {
		use.scanTime = time.Duration(float64(b.scanTime) * length(data.Intersect(use.times)) / length(data))
	}
	return start, nil
}

func length(r column.Range) float64 { return float64(r.End) - float64(r.Start) }

// fillBuckets covers each bucket of r, leaping over those in which nothing happened.
func (c *cover) fillBuckets(ctx context.Context, r column.Range, buckets *plan.Buckets) error {
	top := len(c.body.tiers) - 1
	for top > 0 && buckets.Step != 0 && c.body.tiers[top].width > buckets.Step {
		top--
	}
	// Before the coarsest tier that fits a bucket begins, nothing does.
	early := r.Intersect(column.Range{Start: column.MinTime, End: c.body.tiers[top].since})
	c.scanIfOccupied(early)
	r.Start = max(r.Start, early.End)
	for next, occupied := r.Start, false; !r.Empty(); next = r.Start {
		if !occupied {
			finest := c.body.finestAt(r.Start)
			ahead := finest.cells.Within(column.Range{Start: column.Floor(r.Start, finest.width), End: r.End})
			if len(ahead) == 0 {
				break
			}
			next = max(r.Start, ahead[0].Start)
		}
		bucket, before := buckets.Of(next), c.cells
		if err := c.fill(ctx, bucket.Intersect(r), bucket.Start, top); err != nil {
			return err
		}
		r.Start, occupied = bucket.End, c.cells > before
	}
	return nil
}

// fill covers r, which lies in one bucket, with the cells of a tier that fit, and the rest with finer ones.
func (c *cover) fill(ctx context.Context, r column.Range, bucket int64, level int) error {
	if r.Empty() {
		return nil
	}
	if level < 0 {
		c.scanIfOccupied(r)
		return nil
	}
	t := c.body.tiers[level]
	whole := column.Range{Start: max(column.Ceil(r.Start, t.width), t.since), End: column.Floor(r.End, t.width)}
	if whole.Empty() {
		return c.fill(ctx, r, bucket, level-1)
	}
	if err := c.fill(ctx, column.Range{Start: r.Start, End: whole.Start}, bucket, level-1); err != nil {
		return err
	}
	for _, cell := range t.cells.Within(whole) {
		c.merger.Add(t.cells, cell, c.result, bucket)
		c.cells++
		c.used[level].Cells++
		c.used[level].States += len(cell.Members)
		if c.unchecked += len(cell.Members); c.unchecked >= statesPerCheck {
			if err := c.check(ctx); err != nil {
				return err
			}
		}
	}
	return c.fill(ctx, column.Range{Start: whole.End, End: r.End}, bucket, level-1)
}

func (c *cover) scanIfOccupied(r column.Range) {
	if finest := c.body.finestAt(r.Start); !r.Empty() && len(finest.cells.Within(r.RoundOut(finest.width))) > 0 {
		c.cut = c.cut.Extend(r)
	}
}

func (c *cover) check(ctx context.Context) error {
	c.merger.Flush()
	size := c.result.Bytes() + c.result.Groups.Bytes()
	if err := c.account.Grow(size - c.charged); err != nil {
		return err
	}
	c.charged, c.unchecked = size, 0
	return ctx.Err()
}
