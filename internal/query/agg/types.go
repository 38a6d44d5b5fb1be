package agg

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
)

// Type is a kind of state. Several functions may finish the same type. Types with one name are the same.
type Type struct {
	Name  string // with its parameter; stored in summaries
	Args  int
	Timed bool // Update needs the rows' times
	// Slow says that one row or result may take long or make much text, so callers look at their limits between the Parts of a batch.
	Slow bool
	New  func() States
}

// Sequence is states of the numeric samples of one series, to which the sample before them also matters.
type Sequence interface {
	States
	// Last returns the latest sample, if there is one.
	Last(slot uint32) (Point, bool)
	// Prepend adds a sample that is earlier than all the others.
	Prepend(slot uint32, p Point)
}

// Ordered is states that merge only if their samples do not interleave in time. One that
// was given interleaved samples is broken, and must be cleared and given them again in order.
type Ordered interface {
	Sequence
	// EverBroken is false if no state needs a look.
	EverBroken() bool
	Broken(slot uint32) bool
	Clear(slot uint32)
}

// Listing is states that grow with the values they are given.
type Listing interface {
	States
	// Longest is the most values that any state has held.
	Longest() int
}

// Packer is states with a smaller form that is slower to add to.
type Packer interface {
	// Pack has them use that form from now on.
	Pack()
}

// The types of state that have no parameter.
var (
	Rows        = &Type{Name: "rows", New: func() States { return new(rowCounts) }}
	Totals      = &Type{Name: "totals", Args: 1, New: func() States { return new(totals) }}
	Extremes    = &Type{Name: "extremes", Args: 1, New: func() States { return new(extremes) }}
	Moments     = &Type{Name: "moments", Args: 1, New: func() States { return new(moments) }}
	Comoments   = &Type{Name: "comoments", Args: 2, New: func() States { return new(comoments) }}
	Earliest    = &Type{Name: "earliest", Args: 1, Timed: true, New: func() States { return new(samples) }}
	Latest      = &Type{Name: "latest", Args: 1, Timed: true, New: func() States { return &samples{latest: true} }}
	Quantiles   = &Type{Name: "quantiles", Args: 1, New: func() States { return new(quantiles) }}
	Distinct    = &Type{Name: "distinct", Args: 1, New: func() States { return new(distincts) }}
	Frequencies = &Type{Name: "frequencies", Args: 1, New: func() States { return new(tallies) }}
	Weights     = &Type{Name: "weights", Args: 2, New: func() States { return &tallies{weighted: true} }}

	Ends        = &Type{Name: "ends", Args: 1, Timed: true, New: func() States { return new(allEnds) }}
	Trend       = &Type{Name: "trend", Args: 1, Timed: true, New: func() States { return new(trends) }}
	Rises       = &Type{Name: "rises", Args: 1, Timed: true, New: func() States { return new(paths) }}
	CounterPath = &Type{Name: "counter", Args: 1, Timed: true, New: func() States { return &paths{restarts: true} }}
	Trace       = &Type{Name: "trace", Args: 1, Timed: true, New: func() States { return new(traces) }}

	ExactTotals    = RetractableCellType[ExactTotal]("exact_totals", 1)
	ExactMoments   = RetractableCellType[ExactMoment]("exact_moments", 1)
	ExactComoments = RetractableCellType[ExactComoment]("exact_comoments", 2)
	Bits           = RetractableCellType[bitCounts]("bits", 1)
	OnlyValue      = RetractableCellType[only]("only", 1)
	LeastValue     = CellType[least]("least", 1)
	GreatestValue  = CellType[greatest]("greatest", 1)
	Lists          = CellType[List]("list", 1)
	PairLists      = CellType[PairList]("pair_list", 2)
	HeadedLists    = CellType[HeadedList]("headed_list", 2)
)

var plainTypes = []*Type{
	Rows, Totals, Extremes, Moments, Comoments, Earliest, Latest, Quantiles, Distinct, Frequencies, Weights,
	Ends, Trend, Rises, CounterPath, Trace,
	ExactTotals, ExactMoments, ExactComoments, Bits, OnlyValue, LeastValue, GreatestValue, Lists, PairLists, HeadedLists,
}

// Register lets TypeNamed find types that another package defines. Call it only from init.
func Register(types ...*Type) { plainTypes = append(plainTypes, types...) }

// TypeNamed returns the type with this name, or nil.
func TypeNamed(name string) *Type {
	for _, t := range plainTypes {
		if t.Name == name {
			return t
		}
	}
	family, rest, _ := strings.Cut(name, "[")
	parameter, _ := strconv.ParseFloat(strings.TrimSuffix(rest, "]"), 64)
	var t *Type
	if order := rankings[family]; order != nil && parameter >= 1 && parameter <= Unlimited {
		t = order.limitedTo(int(parameter))
	} else if parameter > 0 && parameter <= 1 {
		t = decayType(parameter)
	}
	if t == nil || t.Name != name {
		return nil
	}
	return t
}

func withParameter(name string, parameter any) string { return fmt.Sprintf("%s[%v]", name, parameter) }

// finite returns f as a value, or null if it is NaN or infinite.
func finite(f float64) column.Value {
	if f-f != 0 {
		return column.Value{}
	}
	return column.FloatValue(f + 0) // Adding zero makes -0 and 0 one result.
}
