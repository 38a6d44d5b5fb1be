package column

import (
	"cmp"
	"slices"
	"sort"
)

// Row times are nanoseconds since 1970 in [MinTime, MaxTime): the years 1700 to
// 2249. Both are midnights, and leave room to round any time by ten years.
const (
	MinTime int64 = -8520336000e9
	MaxTime int64 = 8835955200e9
)

// Range is the times from Start up to, but not including, End.
type Range struct{ Start, End int64 }

// AllTime holds every time that a row can have.
var AllTime = Range{MinTime, MaxTime}

// Empty reports whether r holds no time.
func (r Range) Empty() bool { return r.Start >= r.End }

// Intersect returns the times in both ranges.
func (r Range) Intersect(o Range) Range { return Range{max(r.Start, o.Start), min(r.End, o.End)} }

// Hull returns the smallest range that holds the times of both.
func (r Range) Hull(o Range) Range {
	switch {
	case r.Empty():
		return o
	case o.Empty():
		return r
	}
	return Range{min(r.Start, o.Start), max(r.End, o.End)}
}

// RoundOut widens r to multiples of width.
func (r Range) RoundOut(width int64) Range {
	return Range{Floor(r.Start, width), Ceil(r.End, width)}
}

// Floor rounds t down to a multiple of width.
func Floor(t, width int64) int64 {
	rest := t % width
	if rest < 0 {
		rest += width
	}
	return t - rest
}

// Ceil rounds t up to a multiple of width.
func Ceil(t, width int64) int64 { return Floor(t+width-1, width) }

// Ranges is a set of times: sorted, non-empty ranges that do not touch.
type Ranges []Range

// Extend adds r, which must not start before the last range does. Like append, it may change s.
func (s Ranges) Extend(r Range) Ranges {
	switch last := len(s) - 1; {
	case r.Empty():
		return s
	case last >= 0 && r.Start <= s[last].End:
		s[last].End = max(s[last].End, r.End)
		return s
	}
	return append(s, r)
}

// Union returns the times in either set.
func (s Ranges) Union(o Ranges) Ranges {
	all := slices.Concat(s, o)
	slices.SortFunc(all, func(a, b Range) int { return cmp.Compare(a.Start, b.Start) })
	var union Ranges
	for _, r := range all {
		union = union.Extend(r)
	}
	return union
}

// Subtract returns the times in s that are not in o.
func (s Ranges) Subtract(o Ranges) Ranges {
	var rest Ranges
	for _, r := range s {
		for _, cut := range o.Overlapping(r) {
			rest = rest.Extend(Range{r.Start, cut.Start})
			r.Start = cut.End
		}
		rest = rest.Extend(r)
	}
	return rest
}

// Intersect returns the times in both sets.
func (s Ranges) Intersect(o Ranges) Ranges { return s.Subtract(s.Subtract(o)) }

// Contains reports whether t is in the set.
func (s Ranges) Contains(t int64) bool {
	if len(s) == 1 {
		return t >= s[0].Start && t < s[0].End
	}
	return len(s.Overlapping(Range{t, t + 1})) > 0
}

// Overlapping returns the part of the slice whose ranges share a time with r.
func (s Ranges) Overlapping(r Range) Ranges {
	s = s[sort.Search(len(s), func(i int) bool { return s[i].End > r.Start }):]
	return s[:sort.Search(len(s), func(i int) bool { return s[i].Start >= r.End })]
}
