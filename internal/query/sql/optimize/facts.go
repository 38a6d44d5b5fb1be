package optimize

import (
	"math"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/scalar"
)

// Facts tell what the rows of an event table are like, so that a query that runs once can use DQL's
// functions wherever they mean the same on those rows. Whoever gives them must not run the plan on
// a snapshot of which an answer is no longer true.
type Facts interface {
	// Kinds returns those that a field has, without Null.
	Kinds(field string) column.KindSet
	// Lacks reports whether no row of a scan's sources and times has a value with this trait.
	Lacks(scan *plan.Scan, field string, trait *Trait) bool
	// Span holds the time of every row.
	Span() column.Range
}

// Trait is a property of a stored value that its kind does not tell.
type Trait struct {
	// Kinds are those that can have it.
	Kinds column.KindSet
	// Only, unless null, is the one value that has it, for which an index can look.
	Only column.Value
	Has  func(column.Value) bool
}

// The traits.
var (
	// Missing and Empty are one to DQL.
	Missing = &Trait{Kinds: KindsOf(column.Null), Has: column.Value.IsNull}
	Empty   = &Trait{Kinds: KindsOf(column.String), Only: column.StringValue(""), Has: func(v column.Value) bool { return v == column.StringValue("") }}
	// Wordy is text that would not be spelled the same if it were held as a bigint or a float.
	Wordy = &Trait{Kinds: KindsOf(column.String), Has: func(v column.Value) bool {
		if v.Kind() != column.String {
			return false
		}
		kind := scalar.KeyOf(v.Text()).Kind()
		return kind != column.Int && kind != column.Float
	}}
	// Unreadable is what does not read as a number at all.
	Unreadable = &Trait{Kinds: KindsOf(column.Bool, column.String, column.JSON), Has: func(v column.Value) bool {
		return !v.IsNull() && !numberIn(v).Kind().IsNumber()
	}}
	// Fractional is a number, or text that reads as one, that is not written as a bigint.
	Fractional = &Trait{Kinds: KindsOf(column.Uint, column.Float, column.String), Has: func(v column.Value) bool {
		kind := numberIn(v).Kind()
		return kind == column.Float || kind == column.Uint
	}}
	// Extreme is NaN, which DQL skips and SQL does not, or a number so large that floats run it together with others.
	Extreme = &Trait{Kinds: KindsOf(column.Int, column.Uint, column.Float, column.String), Has: func(v column.Value) bool {
		v = numberIn(v)
		return v.Kind().IsNumber() && !(math.Abs(v.Float()) < exactFloats)
	}}
)

// exactFloats is where floats stop holding every integer.
const exactFloats = 1 << 53

func numberIn(v column.Value) column.Value {
	if v.Kind() == column.String {
		return column.ParseNumber(v.Text())
	}
	return v
}

// KindsOf returns the set of some kinds.
func KindsOf(kinds ...column.Kind) (set column.KindSet) {
	for _, kind := range kinds {
		set = set.With(kind)
	}
	return set
}
