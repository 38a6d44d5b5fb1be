package series

import (
	"math"
	"slices"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// A run of floats is stored as whole numbers to be divided by a power of ten.
// Wherever that is not exact, a correction is added to the bits of the quotient: a
// small one for the rounding errors of sums, a large one for a NaN. A run that has
// no such scale is stored as its bits, which for near values differ little.

const (
	// A run's scale is its number of decimals or asBits, and perhaps the flag isCorrected.
	asBits      = len(powersOfTen)
	isCorrected = 0x20
	// maxRounding is the largest correction with which a float still counts as a decimal.
	maxRounding = 64
)

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

func unscaled(n int64, decimals int) int64 {
	return int64(math.Float64bits(float64(n) / powersOfTen[decimals]))
}

// scaledBy returns the float with these bits as a whole number, and whether that is near enough.
func scaledBy(word int64, decimals int) (n int64, near bool) {
	f := math.RoundToEven(math.Float64frombits(uint64(word)) * powersOfTen[decimals])
	size := math.Abs(f)
	if !(size < 0x1p63) {
		return 0, false
	}
	// With many digits, any float is near some decimal, and scaling gains nothing.
	off := word - unscaled(int64(f), decimals)
	return int64(f), off == 0 && (decimals == 0 || size < 0x1p50) || size < 0x1p40 && -maxRounding <= off && off <= maxRounding
}

// chooseScale returns the fewest decimals that suit nearly all of a run, or asBits.
func chooseScale(run []int64) int {
	decimals, unsuited := 0, 0
	for i, word := range run {
		if i > 0 && word == run[i-1] {
			continue
		}
		needed := decimals
		for ; needed < asBits; needed++ {
			if _, near := scaledBy(word, needed); near {
				break
			}
		}
		if needed < asBits {
			decimals = needed
		} else if unsuited++; unsuited > len(run)/8+1 {
			return asBits
		}
	}
	return decimals
}

// appendFloats is appendInts for the bits of floats.
func (e *encoder) appendFloats(dst []byte, words []int64, runs []int) []byte {
	e.whole, e.corrections, e.correctedRuns, e.scales = e.whole[:0], e.corrections[:0], e.correctedRuns[:0], e.scales[:0]
	for _, length := range runs {
		run := words[:length]
		words = words[length:]
		scale := chooseScale(run)
		if scale == asBits {
			e.whole, e.scales = append(e.whole, run...), append(e.scales, byte(scale))
			continue
		}
		before, last := len(e.corrections), int64(0)
		for _, word := range run {
			if f := math.RoundToEven(math.Float64frombits(uint64(word)) * powersOfTen[scale]); math.Abs(f) < 0x1p63 {
				last = int64(f)
			}
			e.whole, e.corrections = append(e.whole, last), append(e.corrections, word-unscaled(last, scale))
		}
		if slices.ContainsFunc(e.corrections[before:], func(c int64) bool { return c != 0 }) {
			scale, e.correctedRuns = scale|isCorrected, append(e.correctedRuns, length)
		} else {
			e.corrections = e.corrections[:before]
		}
		e.scales = append(e.scales, byte(scale))
	}
	dst = e.appendInts(e.pack(dst, e.scales, true), e.whole, runs)
	if len(e.corrections) > 0 {
		dst = e.appendInts(dst, e.corrections, e.correctedRuns)
	}
	return dst
}

func (d *decoder) readFloats(r *codec.Reader, out []int64, runs []int) {
	scales := d.unpack(r, new([]byte), len(runs))
	if len(scales) != len(runs) || slices.ContainsFunc(scales, func(s byte) bool { return int(s&^isCorrected) > asBits }) {
		r.Fail("the scales of floats are invalid")
		return
	}
	d.readInts(r, out, runs)
	d.runs = d.runs[:0]
	corrected := 0
	for i, length := range runs {
		if scales[i]&isCorrected != 0 {
			d.runs, corrected = append(d.runs, length), corrected+length
		}
	}
	if d.corrections = column.Resize(d.corrections, corrected); corrected > 0 {
		d.readInts(r, d.corrections, d.runs)
	}
	corrections := d.corrections
	for i, length := range runs {
		run := out[:length]
		out = out[length:]
		switch decimals := int(scales[i] &^ isCorrected); decimals {
		case asBits:
		case 0: // spares a division
			for j, n := range run {
				run[j] = int64(math.Float64bits(float64(n)))
			}
		default:
			divideAll(run, powersOfTen[decimals])
		}
		if scales[i]&isCorrected != 0 {
			for j := range run {
				run[j] += corrections[j]
			}
			corrections = corrections[length:]
		}
	}
}

func divideAll(run []int64, divisor float64) {
	for i, n := range run {
		run[i] = int64(math.Float64bits(float64(n) / divisor))
	}
}
