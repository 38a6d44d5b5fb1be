package dql

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
)

var errRepeatedTime = errors.New("a series has several rows at one time, so it cannot be joined on time")

// groupIndex numbers the distinct lists of tags, in order of first sight.
type groupIndex struct {
	tags   [][]string
	places map[string]int
}

// of returns the group of the tags that a series has for these keys.
func (g *groupIndex) of(r *Result, s Series, keys []string) int {
	var id []byte
	tags := make([]string, len(keys))
	for k, key := range keys {
		tags[k] = s.Tags[slices.Index(r.GroupBy, key)]
		id = codec.AppendString(id, tags[k])
	}
	group, found := g.places[string(id)]
	if !found {
		if g.places == nil {
			g.places = map[string]int{}
		}
		group, g.places[string(id)], g.tags = len(g.tags), len(g.tags), append(g.tags, tags)
	}
	return group
}

// join is the full outer join of results on time and keys, newest first. Each has all the keys or none.
// One without keys applies to every group, and one without a step to every time.
func join(ctx context.Context, account *memory.Account, keys []string, inputs []*Result) (*Result, error) {
	columns, name, single := []string{column.TimeName}, inputs[0].Name, true
	var groups groupIndex
	uses := map[string]int{column.TimeName: 1}
	members := make([]map[int]Series, len(inputs))
	for i, r := range inputs {
		for _, wanted := range r.Columns[1:] {
			unique := wanted
			for uses[unique] > 0 {
				uses[wanted]++
				unique = wanted + "_" + strconv.Itoa(uses[wanted])
			}
			columns, uses[unique] = append(columns, unique), 1
		}
		if single = single && r.single; r.Name != name {
			name = ""
		}
		members[i] = map[int]Series{}
		for _, s := range r.Series {
			if len(r.GroupBy) == len(keys) {
				members[i][groups.of(r, s, keys)] = s
			}
		}
	}
	out := inputs[0].like(ctx, account, keys, columns)
	out.Name, out.single = name, single
	rows := make([][]int, len(inputs))
	for group, tags := range groups.tags {
		for i, r := range inputs {
			s := members[i][group]
			if len(r.GroupBy) < len(keys) && len(r.Series) > 0 {
				s = r.Series[0]
			}
			rows[i] = r.ascending(rows[i][:0], s)
		}
		if joinRows(out, inputs, rows); out.err != nil {
			break
		}
		out.endSeries(tags)
	}
	return out.finish()
}

// joinRows merges the ascending rows that each input has for one group.
func joinRows(out *builder, inputs []*Result, rows [][]int) {
	newest := func(i int) int64 { return inputs[i].Vectors[0].Ints()[rows[i][len(rows[i])-1]] }
	for previous, first := int64(0), true; out.err == nil; first = false {
		t, found := int64(0), false
		for i, r := range inputs {
			if len(rows[i]) > 0 && r.single == out.single && (!found || newest(i) > t) {
				t, found = newest(i), true
			}
		}
		if !found || out.single && !first {
			return
		} else if !first && t == previous {
			out.err = errRepeatedTime
		}
		previous = t
		out.add(0, column.IntValue(t))
		into := 1
		for i, r := range inputs {
			last := len(rows[i]) - 1
			matches := last >= 0 && (r.single || newest(i) == t)
			for k, v := range r.Vectors[1:] {
				if matches {
					out.add(into+k, v.At(rows[i][last]))
				} else {
					out.add(into+k, column.Value{})
				}
			}
			if into += len(r.Vectors) - 1; matches && !r.single {
				rows[i] = rows[i][:last]
			}
		}
	}
}
