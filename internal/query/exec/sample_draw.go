package exec

import (
	"math"
	"slices"
)

const (
	// minZones gives a stratum a sample from both early and late in it, however small its share.
	minZones = 2
	// minZoneUnits keeps zones, whose sizes differ by one unit, nearly equal.
	minZoneUnits = 16
)

// zone is a stretch of a stratum, and two equal draws from it. How they differ tells the variance.
type zone struct {
	stratum int
	halves  [2]half
}

type half struct {
	places []int // of its blocks
	rows   float64
	// masses holds what was read, for each gauge.
	masses []float64
}

// draw chooses about this fraction of each stratum.
func (f *frame) draw(fraction float64) {
	d := drawer{frame: f}
	for number, s := range f.strata {
		d.findUnits(s)
		units := len(d.lots)
		wanted := max(2*minZones, fraction*float64(units))
		perHalf := int(min(math.Ceil(wanted/2/float64(units)*minZoneUnits), wanted/2/minZones))
		zones := max(minZones, int(math.Round(wanted/2/float64(perHalf))))
		if s.whole = 2*perHalf*zones >= units; s.whole {
			continue
		}
		// Which zones get the spare units is left to chance too.
		phase := int(scramble(uint64(d.lots[0])) % uint64(zones))
		for z := range zones {
			drawn := d.drawZone((z*units+phase)/zones, ((z+1)*units+phase)/zones, 2*perHalf)
			drawn.stratum, s.drawnRows = number, s.drawnRows+int64(drawn.halves[0].rows+drawn.halves[1].rows)
			f.zones = append(f.zones, drawn)
		}
	}
}

// drawer holds one stratum at a time, as units: blocks, with small ones joined to
// their neighbours so that no sample consists of crumbs.
type drawer struct {
	*frame
	places []int
	// Unit i has the blocks from places[starts[i]] up to places[starts[i+1]].
	starts  []int
	lots    []uint32
	winners []int
}

func (d *drawer) findUnits(s *stratum) {
	d.places = s.appendPlaces(d.places[:0])
	d.starts, d.lots = slices.Grow(d.starts[:0], len(d.places)+1), slices.Grow(d.lots[:0], len(d.places))
	rows, lot, start := uint32(0), uint32(0), 0
	for i, at := range d.places {
		if rows, lot = rows+d.tickets[at].rows, lot^d.tickets[at].lot; 2*rows > s.largestBlock {
			d.starts, d.lots = append(d.starts, start), append(d.lots, lot)
			rows, lot, start = 0, 0, i+1
		}
	}
	d.starts = append(d.starts, len(d.places))
}

// drawZone takes the units with the lowest lots, and deals them to the halves in turn.
func (d *drawer) drawZone(start, end, count int) (z zone) {
	winners := d.winners[:0]
	for unit := start; unit < end; unit++ {
		rank := len(winners)
		for rank > 0 && d.lots[unit] < d.lots[winners[rank-1]] {
			rank--
		}
		if rank < count {
			winners = slices.Insert(winners[:min(len(winners), count-1)], rank, unit)
		}
	}
	for rank, unit := range winners {
		h := &z.halves[rank%2]
		for _, at := range d.places[d.starts[unit]:d.starts[unit+1]] {
			h.places, h.rows = append(h.places, at), h.rows+float64(d.tickets[at].rows)
		}
	}
	d.winners = winners
	return z
}
