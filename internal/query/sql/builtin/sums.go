package builtin

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/calendar"
	"github.com/weirdb/weir/internal/query/sql/types/numeric"
)

var (
	numericTotals  = agg.RetractableCellType[numericTotal](namePrefix+"numeric_totals", 1)
	intervalTotals = agg.RetractableCellType[intervalTotal](namePrefix+"interval_totals", 1)
)

// ofIntegers finishes the integers in agg.Totals as a numeric: their sum, or their average.
func ofIntegers(name string, average bool) *agg.Function {
	return &agg.Function{Name: namePrefix + name, State: agg.Totals, Finish: func(s agg.States, slot uint32) value {
		count, high, low := agg.IntegerTotal(s, slot)
		if count == 0 {
			return null
		}
		sum := numeric.FromInt(low)
		if high != 0 {
			wide := big.NewInt(high)
			sum = numeric.FromBig(wide.Add(wide.Lsh(wide, 64), big.NewInt(low)), 0)
		}
		var buffer [32]byte
		if average {
			return agg.KeepText(s, appendAverage(buffer[:0], sum, numeric.FromInt(count)))
		}
		return agg.KeepText(s, sum.Append(buffer[:0]))
	}}
}

var bigintSum = &agg.Function{Name: namePrefix + "sum_int4", State: agg.Totals, Finish: func(s agg.States, slot uint32) value {
	count, high, low := agg.IntegerTotal(s, slot)
	if count == 0 {
		return null
	}
	return int8Width.checkedIf(low, high == 0)
}}

func floatSum(t *agg.ExactTotal) value {
	if t.Count == 0 {
		return null
	} else if special := t.Special(); special != 0 {
		return float(special)
	}
	return inRange(t.Sum.Float(), false, true)
}

// numericTotal is a sum, and how many of its terms have each scale, since it shows the greatest of those left.
type numericTotal struct {
	agg.Census
	sum    decimal
	scales []scaleCount // ascending, and none with a count of zero
}

type scaleCount struct{ scale, count int64 }

func (t *numericTotal) countScale(c scaleCount) {
	at, found := slices.BinarySearchFunc(t.scales, c.scale, func(s scaleCount, scale int64) int { return int(s.scale - scale) })
	if !found {
		t.scales = slices.Insert(t.scales, at, c)
	} else if t.scales[at].count += c.count; t.scales[at].count == 0 {
		t.scales = slices.Delete(t.scales, at, at+1)
	}
}

// take returns what it added to the sum for each copy of the row.
func (t *numericTotal) take(in *agg.Input, row int, weight int64) (n decimal) {
	if in.Values.KindAt(row) != column.String {
		return n
	} else if n = numeric.Decode(in.Values.TextAt(row)); !n.IsFinite() {
		special, _ := n.Float(64)
		t.Note(special, weight)
		return decimal{}
	}
	t.Count += weight
	t.countScale(scaleCount{int64(n.Scale()), weight})
	t.sum = t.sum.Add(n.Mul(numeric.FromInt(weight)))
	return n
}

func (t *numericTotal) scale() int {
	if len(t.scales) == 0 {
		return 0
	}
	return int(t.scales[len(t.scales)-1].scale)
}

func (t *numericTotal) total() decimal {
	if special := t.Special(); special != 0 {
		return numeric.FromFloat(special, 64)
	}
	return t.sum.Round(t.scale())
}

func (t *numericTotal) Add(in *agg.Input, row int, weight int64) { t.take(in, row, weight) }

func (t *numericTotal) Merge(o *numericTotal) {
	t.Census.Merge(&o.Census)
	t.sum = t.sum.Add(o.sum)
	for _, c := range o.scales {
		t.countScale(c)
	}
}

func appendDecimal(dst []byte, n decimal) []byte {
	var buffer [32]byte
	return codec.AppendString(dst, column.View(n.Append(buffer[:0])))
}

func readDecimal(r *codec.Reader) decimal {
	n := numeric.Decode(column.View(r.Bytes()))
	if !n.IsFinite() {
		r.Fail("a sum is not a finite number")
	}
	return n
}

func (t *numericTotal) Append(dst []byte) []byte {
	dst = codec.AppendCount(appendDecimal(t.Census.Append(dst), t.sum), len(t.scales))
	for _, c := range t.scales {
		dst = binary.AppendVarint(codec.AppendCount(dst, int(c.scale)), c.count)
	}
	return dst
}

func (t *numericTotal) Read(r *codec.Reader) {
	t.Census.Read(r)
	t.sum = readDecimal(r)
	for range r.Count() {
		t.countScale(scaleCount{int64(r.Index(numeric.MaxScale + 1)), r.Varint()})
	}
}

func (t *numericTotal) Bytes() int64 { return t.sum.Bytes() + 16*int64(cap(t.scales)) }

// intervalTotal keeps the microseconds in two halves, so that none of its fields overflows.
type intervalTotal [5]int64

func (t *intervalTotal) Add(in *agg.Input, row int, weight int64) {
	if in.Values.KindAt(row) == column.String {
		i := types.IntervalOf(in.Values.At(row))
		for at, n := range [...]int64{1, i.Months, i.Days, i.Micros >> 32, i.Micros & math.MaxUint32} {
			t[at] += weight * n
		}
		t.carry()
	}
}

func (t *intervalTotal) carry() { t[3], t[4] = t[3]+t[4]>>32, t[4]&math.MaxUint32 }

func (t *intervalTotal) Merge(o *intervalTotal) {
	for at, n := range o {
		t[at] += n
	}
	t.carry()
}

func (t *intervalTotal) Append(dst []byte) []byte {
	for _, n := range t {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

func (t *intervalTotal) Read(r *codec.Reader) {
	for at := range t {
		t[at] = r.Varint()
	}
}

func (t *intervalTotal) Bytes() int64 { return 0 }

func (t *intervalTotal) finish(average bool) value {
	if t[0] == 0 {
		return null
	}
	sum, err := span{Months: t[1], Days: t[2]}.Add(span{Micros: t[3]<<32 | t[4]})
	if t[3] != int64(int32(t[3])) {
		err = calendar.ErrIntervalRange
	} else if err == nil && average {
		sum, err = sum.Div(float64(t[0]))
	}
	return orFailure(types.IntervalValue(sum), err)
}

func appendAverage(dst []byte, sum, count decimal) []byte {
	dst, _ = numeric.AppendQuotient(dst, sum, count) // The count is positive, so this is no larger than the sum.
	return dst
}

func init() {
	average := ofIntegers("avg_int8", true)
	for _, w := range widths {
		aggregates.add(of(w.t, "avg(T) numeric"), using(average))
	}
	aggregates.add("sum(int2) int8", using(bigintSum))
	aggregates.add("sum(int4) int8", using(bigintSum))
	aggregates.add("sum(int8) numeric", using(ofIntegers("sum_int8", false)))

	aggregates.add("sum(float8) float8", using(finishing("sum_float8", agg.ExactTotals, floatSum)))
	aggregates.add("sum(float4) float4", using(finishing("sum_float4", agg.ExactTotals, func(t *agg.ExactTotal) value {
		sum := floatSum(t)
		if isAbsent(sum) {
			return sum
		}
		return narrowed(sum.Float())
	})))
	aggregates.add("avg(float8) float8", using(finishing("avg_float8", agg.ExactTotals, func(t *agg.ExactTotal) value {
		sum := floatSum(t)
		if isAbsent(sum) {
			return sum
		}
		return float(sum.Float() / float64(t.Count))
	})))

	for name, isAverage := range map[string]bool{"sum": false, "avg": true} {
		aggregates.add(name+"(numeric) numeric", using(finishing(name+"_numeric", numericTotals, func(t *numericTotal) value {
			sum := t.total()
			if err := sum.Check(); t.Count == 0 || err != nil {
				return orFailure(null, err)
			} else if isAverage {
				return text(column.View(appendAverage(make([]byte, 0, 16), sum, numeric.FromInt(t.Count))))
			}
			return types.NumericValue(sum)
		})))
		aggregates.add(name+"(interval) interval", using(finishing(name+"_interval", intervalTotals, func(t *intervalTotal) value { return t.finish(isAverage) })))
	}
}
