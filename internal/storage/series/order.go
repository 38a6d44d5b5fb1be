package series

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
)

// leadingTag orders the series of a source: by their values for it, and then by
// all their tags. It is the tag that tells scrapes apart, such as the host, so that
// series that share their times share a tile. Empty means that there is none.
type leadingTag string

func tagOf(series, wanted string) string {
	for name, value := range column.Tags(series) {
		if name == wanted {
			return value
		}
	}
	return ""
}

func (l leadingTag) of(series string) string {
	if l == "" {
		return ""
	}
	return tagOf(series, string(l))
}

func (l leadingTag) compare(a, b string) int {
	return cmp.Or(strings.Compare(l.of(a), l.of(b)), strings.Compare(a, b))
}

// sort returns the keys in order, and the rank of each number.
func (l leadingTag) sort(keys *column.Interner) (sorted []string, ranks []uint32) {
	type numbered struct {
		lead, key string
		number    int
	}
	order := make([]numbered, keys.Len())
	for i := range order {
		order[i] = numbered{l.of(keys.Values.TextAt(i)), keys.Values.TextAt(i), i}
	}
	slices.SortFunc(order, func(a, b numbered) int {
		if a.lead != b.lead {
			return strings.Compare(a.lead, b.lead)
		}
		return strings.Compare(a.key, b.key)
	})
	sorted, ranks = make([]string, len(order)), make([]uint32, len(order))
	for rank, n := range order {
		sorted[rank], ranks[n.number] = n.key, uint32(rank)
	}
	return sorted, ranks
}

// chooseLeadingTag returns the tag that puts most series beside one that starts at
// the same time, if that is clearly more than with none. The series of rows are numbers in keys.
func chooseLeadingTag(rows *rowSet, keys *column.Interner) leadingTag {
	starts := slices.Repeat([]int64{column.MaxTime}, keys.Len())
	for row, series := range rows.series {
		starts[series] = min(starts[series], rows.times[row])
	}
	sorted, ranks := leadingTag("").sort(keys)
	ranked := make([]int64, len(starts))
	for number, rank := range ranks {
		ranked[rank] = starts[number]
	}
	lastStarts, alike := map[[2]string]int64{}, map[leadingTag]int{}
	unlike := 1
	for i, key := range sorted {
		if i > 0 && ranked[i] != ranked[i-1] {
			unlike++
		}
		for name, value := range column.Tags(key) {
			if last, seen := lastStarts[[2]string{name, value}]; seen && last == ranked[i] {
				alike[leadingTag(name)]++
			} else {
				lastStarts[[2]string{name, value}] = ranked[i]
			}
		}
	}
	if best := commonest(alike); 3*(len(sorted)-alike[best]) <= 2*unlike {
		return leadingTag(strings.Clone(string(best)))
	}
	return ""
}

func commonest(counts map[leadingTag]int) (best leadingTag) {
	for _, tag := range slices.Sorted(maps.Keys(counts)) {
		if counts[tag] > counts[best] {
			best = tag
		}
	}
	return best
}
