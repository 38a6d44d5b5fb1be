package exec

import (
	"context"
	"slices"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/grid"
	"github.com/weirdb/weir/internal/query/plan"
)

// gauge measures, in each draw, what one function's result rests on. The first counts the matching rows.
type gauge struct {
	fn    *agg.Function
	state int
}

func (s *sampler) chooseGauges(n *plan.Aggregate) {
	counter := plan.State{Type: agg.Rows}
	if s.counter = counter.In(s.by.States); s.counter < 0 {
		s.counter, s.by.States = len(s.by.States), append(slices.Clip(s.by.States), counter)
	}
	s.gauges = []gauge{{agg.CountRows, s.counter}}
	_, stateOfCall := n.States()
	for i, call := range n.Calls {
		if stateOfCall[i] != s.counter {
			s.gauges = append(s.gauges, gauge{call.Func, stateOfCall[i]})
		}
	}
}

// readZones fills s.drawn. Its last column adds up the squared differences between the halves of zones.
func (s *sampler) readZones(ctx context.Context, piece *Piece) error {
	if err := s.Account.Grow(int64(16 * len(s.zones) * len(s.gauges))); err != nil {
		return err
	}
	var rows int64
	for _, stratum := range s.strata {
		rows += stratum.drawnRows
	}
	var readers []*accumulator
	workers := min(s.workers(), 1+int(rows/rowsPerWorker))
	err := share(s.hint(ctx, rows), workers, len(s.zones), evenly, func() turnTaker {
		reader := s.newZoneReader(piece)
		readers = append(readers, reader.folder)
		return reader.readZones
	})
	if err != nil {
		return err
	}
	err = absorb(ctx, readers)
	s.drawn, s.drawnHeld = readers[0].grid, readers[0].meter
	return err
}

// zoneReader is one worker's share of a sample.
type zoneReader struct {
	*sampler
	piece   *Piece
	folder  *accumulator
	scanner scanner
	tasks   []task

	half *half
	// worth is what one row of the half adds to a difference.
	worth float64
	// These are by slot: its rows so far, and how the halves of this zone differ in them.
	counted     []int64
	differences []float64
	touched     []uint32
	squares     column.Vector
	// summed is by gauge: the only slot that it last saw, and the sum there.
	summed []slotSum
}

type slotSum struct {
	slot uint32
	sum  float64
}

func (s *sampler) newZoneReader(piece *Piece) *zoneReader {
	states := grid.New(grid.NewGroups(len(s.by.Keys)), append(plan.Types(s.by.States), agg.Totals))
	z := &zoneReader{sampler: s, piece: piece, folder: newAccumulator(Grouping{Keys: s.by.Keys, States: s.by.States}, states, meter{account: s.Account}, expr.Compile)}
	z.summed = make([]slotSum, len(s.gauges))
	// Within one endless bucket, rows go to whichever cell is set.
	z.folder.bucket, z.folder.observe = column.AllTime, z.observe
	to := filtered(s.node.Filter, sink{open: func() consumer { return z.folder.consume }})
	z.scanner = scanner{filter: s.node.Filter, next: to.open()}
	return z
}

func (z *zoneReader) readZones(ctx context.Context, start, end int) error {
	for i := start; i < end; i++ {
		zone := &z.zones[i]
		z.folder.cell = z.folder.grid.Cell(int64(zone.stratum))
		size := (zone.halves[0].rows + zone.halves[1].rows) / 2
		for side, sign := range [...]float64{1, -1} {
			z.half, z.tasks = &zone.halves[side], z.tasks[:0]
			z.half.masses, z.worth = make([]float64, len(z.gauges)), sign*size/z.half.rows
			for _, at := range z.half.places {
				z.tasks = z.take(z.tasks, at, z.piece)
			}
			if err := z.scanner.readAll(ctx, z.tasks); err != nil {
				return err
			}
		}
		z.endZone()
	}
	return nil
}

func (z *zoneReader) observe(state int, in *agg.Input) {
	for i, g := range z.gauges {
		if g.state == state {
			z.half.masses[i] += z.massOf(i, in)
		}
	}
	if state != z.counter {
		return
	}
	more := z.folder.grid.Slots() - len(z.counted)
	z.counted, z.differences = append(z.counted, make([]int64, more)...), append(z.differences, make([]float64, more)...)
	// Either list names every slot that has changed.
	if members := z.folder.cell.Members; len(members) <= in.Rows {
		for _, m := range members {
			z.recount(m.Slot)
		}
		return
	}
	for _, slot := range in.Slots {
		z.recount(slot)
	}
}

// massOf measures rows that were just folded. Without keys a sum's state has the answer, which spares adding them up twice.
// A worker takes zones in order, so it never comes back to a slot that it has left.
func (z *zoneReader) massOf(gauge int, in *agg.Input) float64 {
	g, last := z.gauges[gauge], &z.summed[gauge]
	if len(z.by.Keys) > 0 || g.fn != agg.Sum && g.fn != agg.Avg || in.Slots != nil {
		return g.fn.Mass(in)
	} else if last.slot != in.Only {
		*last = slotSum{slot: in.Only}
	}
	before := last.sum
	last.sum = agg.Sum.Finish(z.folder.grid.States[g.state], in.Only).Float()
	return last.sum - before
}

func (z *zoneReader) recount(slot uint32) {
	count := agg.CountRows.Finish(z.folder.grid.States[z.counter], slot).Int()
	if added := count - z.counted[slot]; added != 0 {
		if z.differences[slot] == 0 {
			z.touched = append(z.touched, slot)
		}
		z.counted[slot], z.differences[slot] = count, z.differences[slot]+float64(added)*z.worth
	}
}

func (z *zoneReader) endZone() {
	z.squares = column.Vector{Kind: column.Float, Words: column.Resize(z.squares.Words, len(z.touched))}
	squares, states := z.squares.Floats(), z.folder.grid.States
	for i, slot := range z.touched {
		squares[i], z.differences[slot] = z.differences[slot]*z.differences[slot], 0
	}
	if len(z.touched) > 0 {
		states[len(states)-1].Update(&agg.Input{Rows: len(z.touched), Slots: z.touched, Values: &z.squares})
	}
	z.touched = z.touched[:0]
}
