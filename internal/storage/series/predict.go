package series

import (
	"math"
	"math/bits"

	"github.com/weirdb/weir/internal/query/column"
)

// runPlan is how to store a run.
type runPlan struct {
	predictor, reference          int
	first, divisor, slope, offset int64
	lowBits                       uint
	misses                        []uint64 // of all but the first number, zigzagged
}

// follows reports whether subtracting reference would make run smoother, judging by their starts.
func follows(run, reference []int64) bool {
	const judged = 24
	alone, less := 0, 0
	for i := 2; i < min(len(run), judged); i++ {
		bend := run[i] - 2*run[i-1] + run[i-2]
		alone += bits.Len64(zigzag(bend))
		less += bits.Len64(zigzag(bend - (reference[i] - 2*reference[i-1] + reference[i-2])))
	}
	return less <= alone-alone/8
}

// plan finds the best predictor for run less reference, which may be nil.
func (e *encoder) plan(run []int64, back int, reference []int64, base int64) {
	e.steps = column.Resize(e.steps, len(run))
	x, first := e.steps, run[0]
	if reference == nil {
		for i, v := range run {
			x[i] = v - first
		}
	} else {
		first -= reference[0]
		for i, v := range run {
			x[i] = v - reference[i] - first
		}
	}
	p := &e.run
	*p = runPlan{reference: back, first: first - base, divisor: 1, misses: column.Resize(p.misses, len(x)-1)}
	if isLine(x) {
		p.predictor, p.slope = exactLine, x[min(1, len(x)-1)]
		return
	}
	p.divisor = divideOut(x)
	p.choosePredictor(x)
	p.predict(x)
	p.chooseLowBits()
}

func isLine(x []int64) bool {
	for i := 2; i < len(x); i++ {
		if x[i]-x[i-1] != x[1] {
			return false
		}
	}
	return true
}

// choosePredictor takes the one whose misses have the fewest bits. x starts at zero, and has three numbers or more.
func (p *runPlan) choosePredictor(x []int64) {
	half := len(x) / 2
	var rise int64
	for i, v := range x[len(x)-half:] {
		rise += v - x[i]
	}
	slope := int64(math.Round(float64(rise) / float64(half*(len(x)-half))))
	offset := middleOf(len(x)-1, func(i int) int64 { return x[i+1] - slope*int64(i+1) })
	usualStep := middleOf(len(x)-1, func(i int) int64 { return x[i+1] - x[i] })
	byLine, byValue, byStep := bits.Len64(zigzag(offset)), 0, 0
	line, before := offset, x[1]
	for i, v := range x[1:] {
		step := v - x[i]
		line += slope
		byLine += bits.Len64(zigzag(v - line))
		byValue += bits.Len64(zigzag(step - usualStep))
		byStep += bits.Len64(zigzag(step - before))
		before = step
	}
	switch min(byLine, byValue, byStep) {
	case byValue:
		p.predictor, p.slope = lastValue, usualStep
	case byLine:
		p.predictor, p.slope, p.offset = nearLine, slope, offset
	default:
		p.predictor, p.slope = lastStep, x[1]
	}
}

// middleOf returns the median of a few evenly spread values out of n.
func middleOf(n int, at func(i int) int64) int64 {
	var sample [11]int64
	size := min(n, len(sample))
	for i := range size {
		v, j := at(i*n/size), i
		for ; j > 0 && sample[j-1] > v; j-- {
			sample[j] = sample[j-1]
		}
		sample[j] = v
	}
	return sample[size/2]
}

// predict fills in the misses.
func (p *runPlan) predict(x []int64) {
	switch misses, step := p.misses, p.slope; p.predictor {
	case lastValue:
		for i := range misses {
			misses[i] = zigzag(x[i+1] - x[i] - step)
		}
	case nearLine:
		for i := range misses {
			misses[i] = zigzag(x[i+1] - p.offset - step*int64(i+1))
		}
	case lastStep:
		for i := range misses {
			misses[i], step = zigzag(x[i+1]-x[i]-step), x[i+1]-x[i]
		}
	}
}

// symbolCosts estimates, in half bits, the code of a symbol of each bit length.
var symbolCosts = [...]int{5, 5, 5, 7, 11, 15, 19, 23, 27}

// chooseLowBits tries none, which suits rare misses, and a few near the usual size of a miss.
func (p *runPlan) chooseLowBits() {
	const escapeCost, zeroSaving = 32, 3
	var counts [65]int32
	longest, total := 0, 0
	for _, miss := range p.misses {
		length := bits.Len64(miss)
		counts[length]++
		longest, total = max(longest, length), total+length
	}
	cost := func(low int) int {
		cost := 2 * low * len(p.misses)
		for length, count := range counts[:longest+1] {
			if high := max(length-low, 0); high < len(symbolCosts) {
				cost += int(count) * symbolCosts[high]
			} else {
				cost += int(count) * (escapeCost + 2*high)
			}
		}
		return cost
	}
	least, usual := cost(0)-zeroSaving*int(counts[0]), min(total/len(p.misses), maxLowBits)
	for low := max(usual-2, 1); low <= usual; low++ {
		if c := cost(low); c < least {
			least, p.lowBits = c, uint(low)
		}
	}
}
