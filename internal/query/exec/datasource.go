package exec

import (
	"context"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

// Datasource holds some of the rows of event tables: the embedded store, or a warehouse.
type Datasource interface {
	// Tables lists those of which it has rows.
	Tables() []plan.Table
	// Offer says how the selected rows of one of a scan's tables can be had. It reads none.
	Offer(ctx context.Context, scan *plan.Scan, table plan.Table, selection column.Selection) (Offer, error)
}

// Offer is a source's rows for a scan. Either part may be missing.
type Offer struct {
	// Blocks are at hand, and may hold other rows too.
	Blocks []column.Block
	Remote Remote
}

// Remote is selected rows that another server holds, and can filter and aggregate.
type Remote interface {
	// Times holds them all.
	Times() column.Ranges
	// Estimate tells roughly how they are spread, before the scan's filter.
	Estimate(ctx context.Context, visit func(Stretch)) error
	// Sampling reports whether a Fetch can be sampled, and whether each row then has just the chance asked for.
	Sampling() (possible, uniform bool)
	// WhyNotAggregate returns "" if Aggregate can take a grouping.
	WhyNotAggregate(by Grouping) string
	// Aggregate gives each row that passes the filter once: within groups, or else to f.Rows.
	Aggregate(ctx context.Context, f *Fetch, by Grouping, visit func(Groups) error) error
	// Scan gives f.Rows the rows that may pass the filter.
	Scan(ctx context.Context, f *Fetch) error
	// Nth returns the time of the nth row that Scan would give, from one end, unless there are fewer.
	Nth(ctx context.Context, f *Fetch, n int, from plan.Direction) (time int64, found bool, err error)
}

// Fetch is one request to a Remote.
type Fetch struct {
	// Times are within those of the Remote.
	Times column.Ranges
	// Sample, unless zero, is the share of the rows to read.
	Sample float64
	// Witnesses allows what Run.Witnesses does.
	Witnesses bool
	// Rows takes batches that have the scan's columns.
	Rows   func(*column.Batch) error
	Report *Pushdown
}

// Groups is a batch of rows, each of which stands for some that share their bucket and keys.
type Groups interface {
	// Rows has the time and the columns of the keys.
	Rows() expr.Rows
	// Count is how many stored rows they stand for.
	Count() int64
	// Fold adds each row's part of one of the grouping's states to the slot that slots gives it.
	Fold(ctx context.Context, state int, into agg.States, slots *agg.Input) error
}

// Stretch is about how many rows lie in a range.
type Stretch struct {
	Times column.Range
	Rows  int64
}

// side limits a piece to the rows that are at hand, or to the others.
type side int

const (
	bothSides side = iota
	nearSide
	remoteSide
)

func selectionOf(n *plan.Scan) column.Selection {
	selection := column.Selection{Tests: expr.FieldTests(n.Filter)}
	if n.Sources != nil {
		selection.Source = expr.Matcher(n.Sources)
	}
	return selection
}

// offers gathers what every source has for a piece of a scan.
func (r *Run) offers(ctx context.Context, n *plan.Scan, piece *Piece, selection column.Selection) (all []column.Block, remotes []remoteTask, _ error) {
	selection.Times, selection.AfterSeq = piece.Times, piece.AfterSeq
	for _, table := range r.tablesOf(n) {
		var index *column.Vector
		if slices.Contains(n.Columns, column.TableName) {
			index = column.Of(column.StringValue(table.Index))
		}
		for _, source := range r.Sources {
			offer, err := source.Offer(ctx, n, table, selection)
			if err != nil {
				return nil, nil, err
			}
			for i := 0; i < len(offer.Blocks) && index != nil; i++ {
				offer.Blocks[i] = &indexedBlock{offer.Blocks[i], index}
			}
			if piece.side != remoteSide {
				all = adopt(all, offer.Blocks)
			}
			if offer.Remote != nil && piece.side != nearSide {
				remotes = append(remotes, remoteTask{offer.Remote, table, piece})
			}
		}
	}
	return all, remotes, nil
}

func (r *Run) tablesOf(n *plan.Scan) (tables []plan.Table) {
	if len(n.Tables) != 1 || n.Tables[0].Index != plan.EveryIndex {
		return n.Tables
	}
	for _, source := range r.Sources {
		tables = append(tables, source.Tables()...)
	}
	for _, peer := range r.Peers {
		tables = append(tables, peer.Tables()...)
	}
	tables = slices.DeleteFunc(tables, func(t plan.Table) bool { return t.Namespace != n.Tables[0].Namespace })
	slices.SortFunc(tables, func(a, b plan.Table) int { return strings.Compare(a.Index, b.Index) })
	return slices.Compact(tables)
}

// adopt is append, except that it takes over the first list rather than copy it.
func adopt(all, more []column.Block) []column.Block {
	if all == nil {
		return more
	}
	return append(all, more...)
}

// Estimate visits the stretches of rows that a piece of a scan may need, before its filter is considered.
func (r *Run) Estimate(ctx context.Context, n *plan.Scan, piece *Piece, visit func(Stretch)) error {
	blocks, remotes, err := r.offers(ctx, n, piece, selectionOf(n))
	for _, block := range blocks {
		bounds := block.Bounds()
		visit(Stretch{bounds.Times(), int64(bounds.Rows)})
	}
	for i := 0; i < len(remotes) && err == nil; i++ {
		err = remotes[i].Estimate(ctx, visit)
	}
	for i := 0; i < len(r.Peers) && err == nil; i++ {
		ask, _ := r.newAsk(n, piece)
		err = r.Peers[i].Estimate(ctx, ask, visit)
	}
	return err
}

// Extent returns the smallest range that holds the rows that a scan may read at these times.
func (r *Run) Extent(ctx context.Context, n *plan.Scan, times column.Ranges) (column.Range, error) {
	var extent column.Range
	err := r.Estimate(ctx, n, &Piece{Times: times}, func(s Stretch) { extent = extent.Hull(s.Times) })
	if extent.Empty() {
		return column.Range{}, err
	}
	return extent.Intersect(column.Range{Start: times[0].Start, End: times[len(times)-1].End}), err
}
