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

// coverage divides the times of a use by what a body knows of them at a snapshot.
type coverage struct {
	// asked leaves out what has expired. The body has built some of that, and nothing was removed from the covered part.
	asked, built, covered column.Ranges
}

func (b *body) coverage(use *Use, snapshot *table.Snapshot) (c coverage) {
	lowestFloor, highestFloor := use.shape.floors(snapshot)
	c.asked = column.Ranges{}.Extend(use.times.Intersect(column.Range{Start: lowestFloor, End: column.MaxTime}))
	c.built = b.covered.Intersect(c.asked)
	removed := use.shape.deletedSince(snapshot, b.applied).Union(column.Ranges{}.Extend(column.Range{Start: lowestFloor, End: highestFloor}))
	c.covered = c.built.Subtract(removed)
	return c
}

func (c coverage) within(times column.Ranges) coverage {
	return coverage{c.asked.Intersect(times), c.built.Intersect(times), c.covered.Intersect(times)}
}

// estimate returns about how many states some times give at a step for a share of the groups, and their size.
func (b *body) estimate(times column.Ranges, step int64, share float64) (states int, bytes int64) {
	t := b.tiers[levelFor(step)]
	for _, r := range times {
		cells, most := t.cells.Within(r.RoundOut(t.width)), 0
		for _, c := range cells {
			most += len(c.Members)
		}
		if len(cells) > 0 {
			buckets := length(column.Range{Start: cells[0].Start, End: cells[len(cells)-1].Start})/float64(step) + 3
			states += int(share * min(float64(most), float64(most)/float64(len(cells))*buckets))
		}
	}
	return states, int64(states) * (t.cells.Bytes() / int64(max(1, t.cells.Slots())))
}

// levelFor returns the coarsest tier that fits a step.
func levelFor(step int64) int {
	level := len(tierWidths) - 1
	for level > 0 && step != 0 && tierWidths[level] > step {
		level--
	}
	return level
}

// answer fills in use and returns the states for an aggregate, with the scans that complete them.
func (s *summary) answer(ctx context.Context, use *Use, columns []int, times coverage, seq uint64, account *memory.Account) (_ *exec.HeadStart, err error) {
	b, share := s.body, 1.0
	c := cover{body: b, account: account, used: make([]TierUse, len(b.tiers))}
	c.result = exec.Grouping{Keys: use.shape.keys, States: use.states}.NewGrid()
	c.merger = grid.NewMerger(b.groups, c.result.Groups, columns)
	if s.id == use.id {
		c.merger.CopyGroups()
	} else if share, err = use.derivation.choose(ctx, c.merger, b.groups, c.result.Groups); err != nil {
		return nil, err
	}

	asked, built, covered, panes := times.asked, times.built, times.covered, use.node.Panes()
	if use.node.Feeds && panes.Step != 0 {
		states, bytes := b.estimate(covered, panes.Step, share)
		if bytes > account.Limit()/3 {
			// A scan can go a stretch at a time, and so needs less.
			use.Reason, use.Accelerated = "the states of so many series and points would take too much memory at once", use.StatesMerged > 0
			return &exec.HeadStart{}, nil
		}
		c.result.Reserve(states)
	}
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
	if seq > b.applied {
		scan("rows not yet applied", covered.Subtract(c.cut), b.applied)
	}
	for i, tierUse := range c.used {
		if tierUse.Cells > 0 {
			tierUse.Width = widthName(b.tiers[i].width)
			use.Tiers, use.StatesMerged = append(use.Tiers, tierUse), use.StatesMerged+tierUse.States
		}
	}
	// Knowing that nothing matches is an answer from states too.
	use.Accelerated = use.StatesMerged > 0 || c.cells > 0 || len(covered) > 0 && len(c.cut) == 0
	if data := b.extent(); use.Accelerated && !data.Intersect(use.times).Empty() {
		use.scanTime = time.Duration(float64(b.scanTime) * length(data.Intersect(use.times)) / length(data))
	}
	return start, nil
}

func length(r column.Range) float64 { return float64(r.End) - float64(r.Start) }

// fillBuckets covers each bucket of r, leaping over those in which nothing happened.
func (c *cover) fillBuckets(ctx context.Context, r column.Range, buckets *plan.Buckets) error {
	top := levelFor(buckets.Step)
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
		states := c.merger.Add(t.cells, cell, c.result, bucket)
		c.cells++
		c.used[level].Cells++
		c.used[level].States += states
		if c.unchecked += 1 + states; c.unchecked >= statesPerCheck {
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
	size := c.result.BytesWithGroups()
	if err := c.account.Grow(size - c.charged); err != nil {
		return err
	}
	c.charged, c.unchecked = size, 0
	return ctx.Err()
}
