// Package agg holds the one set of aggregate states. The same states merge across
// workers, across time and across restarts.
//
// Invariants:
//   - States are columns: one States value holds the state of every group, by slot.
//   - A result depends only on which rows went in, not on their order or on how
//     they were split and merged. Integers and sketches are exact in this; float
//     sums and deviations agree to rounding. An Ordered state keeps this promise
//     by declaring itself broken when it cannot. A List keeps the order it is given.
//   - States skip nulls, except for lists and OnlyValue. Numeric states also skip
//     whatever is not a number and, unless they are exact, NaN. Coercion is the
//     caller's, as an expression.
package agg

import (
	"iter"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// States is a column of aggregate states of one type.
type States interface {
	// Grow adds empty states until there are n.
	Grow(n int)
	// Update folds row i of the input into slot in.Slot(i).
	Update(in *Input)
	// Merge folds each moved state of from, which has the same type and may have other readers.
	Merge(from States, moves []Move)
	// Append appends the encoding of one state.
	Append(dst []byte, slot int) []byte
	// Read decodes into an empty slot. The state is valid only if r.Err is nil.
	Read(r *codec.Reader, slot int)
	// Bytes estimates the memory held, in constant time.
	Bytes() int64
}

// Retractable is states from which rows can be taken out again, exactly.
type Retractable interface {
	States
	// Apply is Update for weights[i] copies of each row i. A negative weight takes out copies that went in.
	Apply(in *Input, weights []int64)
}

// Move names a state to read and the state to fold it into.
type Move struct{ From, To uint32 }

// Input is a batch of rows to aggregate.
type Input struct {
	Rows   int
	Slots  []uint32 // for each row, or nil if all go to Only
	Only   uint32
	Values *column.Vector   // flat; nil for a type without an argument
	Second *column.Vector   // flat; only for a type with two arguments
	Rest   []*column.Vector // flat; the arguments after the second
	Times  []int64          // only for a Timed type
}

// Slot returns where row i goes.
func (in *Input) Slot(i int) uint32 {
	if in.Slots == nil {
		return in.Only
	}
	return in.Slots[i]
}

// slowRows is how many rows a Slow type is given at a time.
const slowRows = 32

// Parts yields the input a few rows at a time, with the place of the first. Each is valid until the next.
func (in *Input) Parts() iter.Seq2[int, *Input] {
	return func(yield func(int, *Input) bool) {
		args := slices.DeleteFunc(append([]*column.Vector{in.Values, in.Second}, in.Rest...), func(v *column.Vector) bool { return v == nil })
		part, sliced, scratch := Input{Only: in.Only}, make([]*column.Vector, len(args)), make([]column.Scratch, len(args))
		for start := 0; start < in.Rows; start += slowRows {
			end := min(start+slowRows, in.Rows)
			for i, arg := range args {
				sliced[i] = scratch[i].Slice(arg, start, end)
			}
			if part.Rows = end - start; in.Slots != nil {
				part.Slots = in.Slots[start:end]
			}
			if in.Times != nil {
				part.Times = in.Times[start:end]
			}
			if part.SetArgs(sliced, scratch); !yield(start, &part) {
				return
			}
		}
	}
}

// number returns row i as a float, if it is a number other than NaN.
func (in *Input) number(i int) (float64, bool) { return numberAt(in.Values, i) }

func numberAt(v *column.Vector, i int) (float64, bool) {
	kind := v.KindAt(i)
	f := column.WordValue(kind, v.Words[i]).Float()
	return f, kind.IsNumber() && f == f
}

// Function turns a state into a result.
type Function struct {
	Name  string // with its parameters
	State *Type
	// Finish may reorder the state's contents, so it needs the states to itself.
	Finish func(states States, slot uint32) column.Value
	// Samples is set in place of Finish by a function whose result is several rows, newest first.
	Samples func(states States, slot uint32) []Sample
	// Mass, if set, allows estimating the function from a sample; see Estimable. It returns how
	// much of what the result rests on is in a batch. A sample must tell the total of that well.
	Mass func(in *Input) float64
	// Picks says that the result is the least or greatest argument that is not null, in the order of column.AppendKey.
	Picks Pick
}

// Pick is an end of an order.
type Pick int

// The picks. The zero Pick is neither.
const (
	PicksLeast Pick = iota + 1
	PicksGreatest
)

// SetArgs gives the input its arguments, flattened in the scratch space, which must have a place for each.
func (in *Input) SetArgs(args []*column.Vector, scratch []column.Scratch) {
	in.Values, in.Second, in.Rest = nil, nil, in.Rest[:0]
	for i, arg := range args {
		switch flat := scratch[i].Flatten(arg); i {
		case 0:
			in.Values = flat
		case 1:
			in.Second = flat
		default:
			in.Rest = append(in.Rest, flat)
		}
	}
}

// sharing marks a large state that others may point to, and that must be copied before it changes.
// Most of an answer's sketches are a summary's as they stand, and copying those was most of its cost.
type sharing struct{ shared uint32 }

// share may run beside other readers.
func (s *sharing) share() sharing {
	if atomic.LoadUint32(&s.shared) == 0 {
		atomic.StoreUint32(&s.shared, 1)
	}
	return sharing{1}
}

const smallColumn = 1 << 14

// slab is the storage common to all types: a slice of states and the bytes they point to.
type slab[State any] struct {
	states []State
	extra  int64
}

func (s *slab[State]) Grow(n int) {
	if n > len(s.states) {
		// Small columns double, since append's gentler growth would copy them many times in one query.
		if n > cap(s.states) && n <= smallColumn {
			s.states = slices.Grow(s.states, max(n, 2*cap(s.states))-len(s.states))
		}
		s.states = append(s.states, make([]State, n-len(s.states))...)
	}
}

func (s *slab[State]) Bytes() int64 {
	var state State
	return int64(cap(s.states))*int64(unsafe.Sizeof(state)) + s.extra
}
