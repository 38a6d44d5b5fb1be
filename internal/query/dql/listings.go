package dql

import (
	"iter"
	"maps"
	"slices"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/scalar"
)

// listing is one SHOW function.
type listing struct {
	columns []string
	needs   needs
	rows    func(found *survey, r *showRequest, out *lines)
	// byField, if set, gives the form that tells fields apart, and shows them if asked.
	byField func(shown bool) listing

	ofMetrics, needsKeys, labels, indexes bool
}

var (
	ofSeries = needs{series: true}
	ofFields = needs{fields: true}
	ofBoth   = needs{series: true, fields: true}
)

var typeNames = [column.NumKinds]string{column.Bool: "bool", column.Int: "int", column.Uint: "int", column.Float: "float", column.String: "string", column.JSON: "array"}

var listings = map[string]listing{
	"show_measurement": forMetrics(sourceNames("name")),
	"show_source":      sourceNames("source"), "show_class": sourceNames("source"), "show_type": sourceNames("source"),
	"show_tag_key":   tagListing("tagKey"),
	"show_tag_value": tagListing("key", "value"),
	"show_field_key": forMetrics(listing{columns: []string{"fieldKey", "fieldType"}, needs: ofFields, rows: func(found *survey, _ *showRequest, out *lines) {
		for f, kinds := range found.values() {
			for name := range typesIn(kinds) {
				out.addTexts(f.field, name)
			}
		}
	}}),
	"show_field": {columns: []string{"fieldKey", "fieldType", "fieldIndices", "isVariantField"}, needs: ofFields, rows: describeFields},
	"show_index": {columns: []string{"indexName"}, indexes: true, rows: func(found *survey, _ *showRequest, out *lines) {
		for f := range found.facts {
			out.addTexts(f.index)
		}
	}},
	"show_label": {columns: []string{"label"}, labels: true, needs: needs{labels: true}, rows: func(found *survey, _ *showRequest, out *lines) {
		for f := range found.facts {
			out.addTexts(f.field)
		}
	}},

	"show_measurement_cardinality": cardinality(sourceNames("")),
	"show_tag_value_cardinality":   cardinality(tagListing("key", "value")),
	"show_series_cardinality": cardinality(listing{needs: ofSeries, rows: func(found *survey, _ *showRequest, out *lines) {
		for f := range found.facts {
			out.addTexts(f.source, f.series)
		}
	}}),
	"show_field_key_cardinality": cardinality(listing{needs: ofFields, rows: func(found *survey, _ *showRequest, out *lines) {
		for f := range found.values() {
			out.addTexts(f.field)
		}
	}}),

	"show_series_count_by_field_key": forMetrics(listing{columns: []string{"name", "count"}, needs: ofBoth, rows: func(found *survey, _ *showRequest, out *lines) {
		counts := map[string]int64{}
		for f := range found.values() {
			counts[f.field]++
		}
		out.addCounts(counts)
	}}),
	"show_series_count_by_tag_value": {columns: []string{"name", "count"}, needs: ofSeries, ofMetrics: true, needsKeys: true, rows: func(found *survey, r *showRequest, out *lines) {
		counts := map[string]int64{}
		for t := range found.tags(r) {
			counts[t.value]++
		}
		out.addCounts(counts)
	}},
	"show_series_count_by_tag_key": forMetrics(listing{columns: []string{"name", "count", "value_count"}, needs: ofSeries, rows: func(found *survey, r *showRequest, out *lines) {
		series, values, seen := map[string]int64{}, map[string]int64{}, map[[2]string]bool{}
		for t := range found.tags(r) {
			if series[t.key]++; !seen[[2]string{t.key, t.value}] {
				seen[[2]string{t.key, t.value}] = true
				values[t.key]++
			}
		}
		out.addCounts(series, values)
	}}),
}

func forMetrics(l listing) listing {
	l.ofMetrics = true
	return l
}

func sourceNames(heading string) listing {
	return listing{columns: []string{heading}, rows: func(found *survey, _ *showRequest, out *lines) {
		for f := range found.facts {
			out.addTexts(f.source)
		}
	}}
}

// tagListing lists keys or, given a second heading, keys and values.
func tagListing(headings ...string) listing {
	form := func(needs needs, lead ...string) listing {
		return listing{columns: append(lead, headings...), needs: needs, ofMetrics: true, needsKeys: len(headings) > 1, rows: func(found *survey, r *showRequest, out *lines) {
			for t := range found.tags(r) {
				out.addTexts([]string{t.source, t.field, t.key, t.value}[2-len(lead) : 2+len(headings)]...)
			}
		}}
	}
	plain := form(ofSeries)
	plain.byField = func(shown bool) listing {
		if shown {
			return form(ofBoth, "name", "field")
		}
		return form(ofBoth)
	}
	return plain
}

// cardinality counts the lines of a listing.
func cardinality(of listing) listing {
	counted := forMetrics(of)
	counted.columns, counted.byField = []string{"count"}, nil
	counted.rows = func(found *survey, r *showRequest, out *lines) {
		of.rows(found, r, out)
		out.rows = [][]column.Value{{column.IntValue(int64(len(out.rows)))}}
	}
	return counted
}

func typesIn(kinds column.KindSet) iter.Seq[string] {
	return func(yield func(string) bool) {
		for kind, name := range typeNames {
			if name != "" && kinds.Has(column.Kind(kind)) && !yield(name) {
				return
			}
		}
	}
}

func describeFields(found *survey, _ *showRequest, out *lines) {
	types, indexes := map[string][]string{}, map[string][]string{}
	for f, kinds := range found.facts {
		name := found.namespace.visibleName(f.field)
		types[name], indexes[name] = slices.AppendSeq(types[name], typesIn(kinds)), append(indexes[name], f.index)
	}
	for name, own := range types {
		own = slices.Compact(slices.Sorted(slices.Values(own)))
		var listed []column.Value
		for _, index := range slices.Compact(slices.Sorted(slices.Values(indexes[name]))) {
			listed = append(listed, column.StringValue(index))
		}
		for _, kind := range own {
			out.add(column.StringValue(name), column.StringValue(kind), scalar.Array(listed), column.BoolValue(len(own) > 1))
		}
	}
}

// values yields the fields that are not tags, under the names that queries use.
func (s *survey) values() iter.Seq2[fact, column.KindSet] {
	return func(yield func(fact, column.KindSet) bool) {
		for f, kinds := range s.facts {
			if f.field = s.namespace.visibleName(f.field); !f.tag && !yield(f, kinds) {
				return
			}
		}
	}
}

// tag is one tag of a series, or of one field of a series.
type tag struct{ source, field, key, value string }

func (s *survey) tags(r *showRequest) iter.Seq[tag] {
	return func(yield func(tag) bool) {
		for f := range s.values() {
			if r.fields != nil && !r.fields(f.field) {
				continue
			}
			for key, value := range column.Tags(f.series) {
				if key = s.namespace.visibleName(key); (r.keys == nil || r.keys(key)) && !yield(tag{f.source, f.field, key, value}) {
					return
				}
			}
		}
	}
}

// lines gathers the different rows of a listing. It keeps its first error.
type lines struct {
	account *memory.Account
	seen    map[string]bool
	rows    [][]column.Value
	id      []byte
	err     error
}

func (l *lines) add(row ...column.Value) {
	l.id = l.id[:0]
	for _, v := range row {
		l.id = column.AppendValue(l.id, v)
	}
	if l.err == nil && !l.seen[string(l.id)] {
		l.seen[string(l.id)], l.rows = true, append(l.rows, row)
		l.err = l.account.Grow(int64(factBytes + 2*len(l.id)))
	}
}

func (l *lines) addTexts(texts ...string) {
	row := make([]column.Value, len(texts))
	for i, text := range texts {
		row[i] = column.StringValue(text)
	}
	l.add(row...)
}

// addCounts adds a row for each name in the first of the counts.
func (l *lines) addCounts(counts ...map[string]int64) {
	for name := range maps.Keys(counts[0]) {
		row := []column.Value{column.StringValue(name)}
		for _, count := range counts {
			row = append(row, column.IntValue(count[name]))
		}
		l.add(row...)
	}
}

func (l *lines) result(columns []string, offset, limit int) *Result {
	slices.SortFunc(l.rows, func(a, b []column.Value) int { return slices.CompareFunc(a, b, column.Compare) })
	rows := l.rows[min(offset, len(l.rows)):]
	if limit >= 0 {
		rows = rows[:min(limit, len(rows))]
	}
	r := &Result{Timeless: true, Columns: append([]string{column.TimeName}, columns...), Vectors: []*column.Vector{column.FromInts(make([]int64, len(rows)))}}
	for i := range columns {
		values := new(column.Vector)
		for _, row := range rows {
			values.Append(row[i])
		}
		r.Vectors = append(r.Vectors, values)
	}
	if len(rows) > 0 {
		r.Series = []Series{{End: len(rows)}}
	}
	return r
}
