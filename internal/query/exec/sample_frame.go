package exec

import (
	"context"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

const (
	// probedBlocks are tested against the filter, to see whether testing all would repay its cost.
	probedBlocks = 128
	// sparseShare is the part of the rows below which fetching a page's neighbours is mostly waste.
	sparseShare        = 8
	frameBytesPerBlock = 48
)

// frame is the blocks from which a sample is drawn.
type frame struct {
	node *plan.Scan
	// blocks has nil for those that are ruled out or handed out. Each table's stop at one of ends.
	blocks []column.Block
	ends   []int

	// stratify sets these.
	rows    int64
	tickets []ticket // for each block in a stratum
	strata  []*stratum
	// crossing lists the blocks that cross the edge of a bucket or of the range. How
	// many of their rows lie on each side is not known without reading them.
	crossing []int

	zones []zone
}

// ticket is what drawing needs to know of a block.
type ticket struct{ rows, lot uint32 }

// stratum is the blocks of one source and table that lie within one bucket.
type stratum struct {
	bucket          column.Range
	runs            []stretch
	rows, drawnRows int64
	largestBlock    uint32
	// whole says that every block is to be read.
	whole bool
}

// stretch is the places in a list from start up to end.
type stretch struct{ start, end int }

// weight is how many rows each one that was read stands for.
func (s *stratum) weight() float64 {
	if s.whole {
		return 1
	}
	return float64(s.rows) / float64(s.drawnRows)
}

// rowsOf stops counting once it is past a limit.
func rowsOf(blocks []column.Block, limit int64) (rows int64) {
	for i := 0; i < len(blocks) && rows <= limit; i++ {
		if blocks[i] != nil {
			rows += int64(blocks[i].Len())
		}
	}
	return rows
}

func (r *Run) newFrame(ctx context.Context, n *plan.Scan) (_ *frame, remotes []remoteTask, _ error) {
	f, one, selection := &frame{node: n}, *n, selectionOf(n)
	for i := range n.Tables {
		one.Tables = n.Tables[i : i+1]
		blocks, away, err := r.offers(ctx, &one, wholeScan(n), selection)
		if err != nil {
			return nil, nil, err
		}
		f.blocks, remotes = adopt(f.blocks, blocks), append(remotes, away...)
		f.ends = append(f.ends, len(f.blocks))
	}
	return f, remotes, nil
}

// prune drops the blocks that the filter rules out, if they seem to be an eighth or more. To test
// every block takes about as long as to read a sample, and one that stays merely has no matches.
func (f *frame) prune(ctx context.Context, workers int, piece *Piece) error {
	if f.node.Filter == nil {
		return nil
	}
	ruledOut := 0
	for probe := range uint64(probedBlocks) {
		may, err := expr.MayMatch(ctx, f.node.Filter, f.blocks[scramble(probe)%uint64(len(f.blocks))])
		if err != nil {
			return err
		} else if !may {
			ruledOut++
		}
	}
	if ruledOut < probedBlocks/8 {
		return nil
	}
	return share(ctx, workers, len(f.blocks), evenly, func() turnTaker {
		return func(ctx context.Context, start, end int) error {
			skipped := 0
			for i := start; i < end; i++ {
				if may, err := expr.MayMatch(ctx, f.node.Filter, f.blocks[i]); err != nil {
					return err
				} else if !may {
					skipped, f.blocks[i] = skipped+f.blocks[i].Len(), nil
				}
			}
			piece.SkippedRows.Add(int64(skipped))
			return ctx.Err()
		}
	})
}

// stratify leaves blocks in the order of storage, where neighbours are close in time.
func (f *frame) stratify(buckets *plan.Buckets) {
	type identity struct {
		source string
		bucket int64
	}
	f.tickets = make([]ticket, len(f.blocks))
	at := 0
	for _, end := range f.ends {
		strata := map[identity]*stratum{}
		var s *stratum
		var source string
		var inside column.Range
		for ; at < end; at++ {
			if f.blocks[at] == nil {
				continue
			}
			b := f.blocks[at].Bounds()
			f.rows += int64(b.Rows)
			if b.MinTime < inside.Start || b.MaxTime >= inside.End || b.Source != source || s == nil {
				bucket := buckets.Of(b.MinTime)
				s, source, inside = nil, b.Source, bucket.Intersect(f.node.Times)
				if b.MinTime < inside.Start || b.MaxTime >= inside.End {
					f.crossing = append(f.crossing, at)
					continue
				}
				id := identity{source, bucket.Start}
				if s = strata[id]; s == nil {
					s = &stratum{bucket: bucket}
					strata[id], f.strata = s, append(f.strata, s)
				}
			}
			if last := len(s.runs) - 1; last >= 0 && s.runs[last].end == at {
				s.runs[last].end++
			} else {
				s.runs = append(s.runs, stretch{at, at + 1})
			}
			// A lot that belongs to the block makes a range that has moved a little draw mostly the same ones.
			f.tickets[at] = ticket{uint32(b.Rows), uint32(scramble(uint64(b.MinTime)+scramble(b.MinSeq)) >> 32)}
			s.rows, s.largestBlock = s.rows+int64(b.Rows), max(s.largestBlock, uint32(b.Rows))
		}
	}
}

// scramble is SplitMix64's output function. A library's hash of bytes would cost more than the rest of stratify.
func scramble(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (f *frame) rowsToRead() int64 {
	rows := f.rows
	for _, s := range f.strata {
		if !s.whole {
			rows -= s.rows - s.drawnRows
		}
	}
	return rows
}

// take hands out a block, unless it is gone.
func (f *frame) take(tasks []task, at int, piece *Piece) []task {
	block := f.blocks[at]
	if block == nil {
		return tasks
	}
	f.blocks[at] = nil
	return append(tasks, task{block, block.Bounds(), piece})
}

func (f *frame) takeAll(piece *Piece) []task {
	tasks := make([]task, 0, len(f.blocks))
	for at := range f.blocks {
		tasks = f.take(tasks, at, piece)
	}
	return tasks
}

// takeWhole hands out the blocks for which no sample stands.
func (f *frame) takeWhole(piece *Piece) (tasks []task) {
	places := f.crossing
	for _, s := range f.strata {
		if s.whole {
			places = s.appendPlaces(places)
		}
	}
	slices.Sort(places)
	for _, at := range places {
		tasks = f.take(tasks, at, piece)
	}
	return tasks
}

func (s *stratum) appendPlaces(places []int) []int {
	for _, run := range s.runs {
		places = slices.Grow(places, run.end-run.start)
		for at := run.start; at < run.end; at++ {
			places = append(places, at)
		}
	}
	return places
}

// hint tells storage if the rows about to be read, from all over the frame, are so few that their blocks lie far apart.
func (f *frame) hint(ctx context.Context, rows int64) context.Context {
	if rows < f.rows/sparseShare {
		return column.Sparsely(ctx)
	}
	return ctx
}
