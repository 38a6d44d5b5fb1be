package agg

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// Unlimited, as the number of values to keep, keeps them all.
const Unlimited = math.MaxInt32

// Top gives the n largest numbers, each at its own time. Of equal ones the latest win.
func Top(n int) *Function { return samplesOf("top", largest.limitedTo(n)) }

// Bottom is Top for the smallest.
func Bottom(n int) *Function { return samplesOf("bottom", smallest.limitedTo(n)) }

func samplesOf(name string, t *Type) *Function {
	return &Function{Name: name + ":" + t.Name, State: t, Samples: func(s States, slot uint32) []Sample {
		kept := slices.Clone(s.(*ranked).best(slot))
		slices.SortStableFunc(kept, func(a, b Sample) int { return cmp.Compare(b.Time, a.Time) })
		return kept
	}}
}

// Collect gives an array of the n earliest values, in order of time.
func Collect(n int) *Function { return arrayOf("collect", oldest.limitedTo(n)) }

// CollectDistinct gives an array of the n smallest different values, in order.
func CollectDistinct(n int) *Function {
	if n == Unlimited {
		return allDistinct
	}
	return arrayOf("collect_distinct", leastDistinct.limitedTo(n))
}

func arrayOf(name string, t *Type) *Function {
	return &Function{Name: name + ":" + t.Name, State: t, Finish: func(s States, slot uint32) column.Value {
		return array(s.(*ranked).best(slot), func(s Sample) column.Value { return s.Value })
	}}
}

// array returns the JSON array of a value from each item, or null if there are none.
func array[Item any](items []Item, value func(Item) column.Value) column.Value {
	if len(items) == 0 {
		return column.Value{}
	}
	var text []byte
	for _, item := range items {
		text = value(item).AppendJSON(append(text, ','))
	}
	text[0] = '['
	return column.JSONValue(column.View(append(text, ']')))
}

// MovingAverage is the mean of the latest n samples, if there are that many.
func MovingAverage(n int) *Function {
	return &Function{Name: withParameter("moving_average", n), State: newest.limitedTo(n), Finish: func(s States, slot uint32) column.Value {
		var total compensated
		kept := s.(recent).best(slot)
		for _, sample := range kept {
			total = total.plus(sample.Value.Float())
		}
		if len(kept) < n {
			return column.Value{}
		}
		return finite((total.sum + total.lost) / float64(n))
	}}
}

// ranking is a total order of samples, of which a state keeps the first few.
type ranking struct {
	name            string
	compare         func(a, b Sample) int
	numbers, unique bool // only numbers count; only one of each value does
}

func byValue(a, b Sample) int { return column.CompareExact(a.Value, b.Value) }
func byTime(a, b Sample) int  { return cmp.Or(cmp.Compare(a.Time, b.Time), byValue(a, b)) }

var (
	largest       = &ranking{"largest", func(a, b Sample) int { return cmp.Or(byValue(b, a), byTime(b, a)) }, true, false}
	smallest      = &ranking{"smallest", func(a, b Sample) int { return cmp.Or(byValue(a, b), byTime(b, a)) }, true, false}
	oldest        = &ranking{"oldest", byTime, false, false}
	newest        = &ranking{"newest", func(a, b Sample) int { return byTime(b, a) }, true, false}
	leastDistinct = &ranking{"least_distinct", byValue, false, true}

	rankings = map[string]*ranking{
		largest.name: largest, smallest.name: smallest, oldest.name: oldest, newest.name: newest, leastDistinct.name: leastDistinct,
	}
)

func (r *ranking) limitedTo(n int) *Type {
	return &Type{Name: withParameter(r.name, n), Args: 1, Timed: true, New: func() States {
		states := &ranked{ranking: r, limit: n}
		if r == newest {
			return recent{states}
		}
		return states
	}}
}

// shortlist holds up to twice the limit, so that sorting is rare.
type shortlist struct {
	samples []Sample
	sorted  int // how many at the front are in order and without repeats
}

type ranked struct {
	slab[shortlist]
	*ranking
	limit, longest int
}

const sampleBytes = int64(unsafe.Sizeof(Sample{}))

// best returns the samples that count, in order.
func (s *ranked) best(slot uint32) []Sample {
	list := &s.states[slot]
	if list.sorted == len(list.samples) {
		return list.samples
	}
	s.extra -= textBytes(list.samples)
	slices.SortFunc(list.samples, s.compare)
	if s.unique {
		list.samples = slices.CompactFunc(list.samples, func(a, b Sample) bool { return a.Value == b.Value })
	}
	list.sorted = min(len(list.samples), s.limit)
	list.samples = slices.Delete(list.samples, list.sorted, len(list.samples))
	s.extra += textBytes(list.samples)
	return list.samples
}

func textBytes(samples []Sample) (size int64) {
	for _, s := range samples {
		size += int64(len(s.Value.Text()))
	}
	return size
}

// add keeps a sample that may count. It copies text that is only lent.
func (s *ranked) add(slot uint32, sample Sample, lent bool) {
	list := &s.states[slot]
	if list.sorted == s.limit && s.compare(sample, list.samples[s.limit-1]) >= 0 {
		return
	} else if s.unique {
		if _, held := slices.BinarySearchFunc(list.samples[:list.sorted], sample, s.compare); held {
			return
		}
	}
	if lent {
		sample.Value = sample.Value.Clone()
	}
	before := cap(list.samples)
	list.samples = append(list.samples, sample)
	s.extra += sampleBytes*int64(cap(list.samples)-before) + int64(len(sample.Value.Text()))
	if len(list.samples)/2 >= s.limit || s.unique && len(list.samples) > 2*list.sorted {
		s.best(slot)
	}
	s.longest = max(s.longest, min(len(list.samples), s.limit))
}

func (s *ranked) Update(in *Input) {
	for i, time := range in.Times {
		v := in.Values.At(i)
		if _, isNumber := in.number(i); isNumber || !s.numbers && !v.IsNull() {
			s.add(in.Slot(i), Sample{time, v}, true)
		}
	}
}

func (s *ranked) Merge(from States, moves []Move) {
	other := from.(interface{ lists() []shortlist }).lists()
	for _, m := range moves {
		for _, sample := range other[m.From].samples {
			s.add(m.To, sample, false)
		}
	}
}

func (s *ranked) lists() []shortlist { return s.states }
func (s *ranked) Longest() int       { return s.longest }

func (s *ranked) Append(dst []byte, slot int) []byte {
	dst = codec.AppendCount(dst, len(s.states[slot].samples))
	for _, sample := range s.states[slot].samples {
		dst = column.AppendValue(binary.AppendVarint(dst, sample.Time), sample.Value)
	}
	return dst
}

func (s *ranked) Read(r *codec.Reader, slot int) {
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		s.add(uint32(slot), Sample{r.Varint(), column.ReadValue(r)}, true)
	}
}

// recent is the latest samples of a series.
type recent struct{ *ranked }

func (s recent) Prepend(slot uint32, p Point) {
	s.add(slot, Sample{p.Time, column.FloatValue(p.Value)}, false)
}

func (s recent) Last(slot uint32) (Point, bool) {
	if kept := s.best(slot); len(kept) > 0 {
		return Point{kept[0].Time, kept[0].Value.Float()}, true
	}
	return Point{}, false
}
