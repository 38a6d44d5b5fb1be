package db

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The model keeps rows as maps and answers by looping over all of them. It shares no code with the engine.
type modelRow struct {
	time   time.Time
	source string
	fields map[string]any // int64, float64, string or bool
}

func modelNumber(v any) (float64, bool) {
	switch v := v.(type) {
	case int64:
		return float64(v), true
	case float64:
		return v, true
	case bool:
		if v {
			return 1, true
		}
		return 0, true
	case string:
		f, err := strconv.ParseFloat(v, 64)
		return f, err == nil
	}
	return 0, false
}

func modelText(v any) string {
	switch v := v.(type) {
	case nil:
		return ""
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return fmt.Sprint(v)
}

type modelFilter struct {
	text string
	test func(modelRow) bool
}

var modelFilters = []modelFilter{
	{"", func(modelRow) bool { return true }},
	{"status >= 500", func(r modelRow) bool { n, ok := modelNumber(r.fields["status"]); return ok && n >= 500 }},
	{"host != 'h1', v != nil", func(r modelRow) bool { return r.fields["host"] != "h1" && r.fields["v"] != nil }},
	{"search(message, 'RARE') OR user = 17", func(r modelRow) bool {
		n, ok := modelNumber(r.fields["user"])
		return ok && n == 17 || slices.Contains(strings.Fields(modelText(r.fields["message"])), "rare")
	}},
	{"status IN [200, 404], NOT v < -20", func(r modelRow) bool {
		status, _ := modelNumber(r.fields["status"])
		v, ok := modelNumber(r.fields["v"])
		return (status == 200 || status == 404) && (!ok || v >= -20)
	}},
}

// modelVariables are added to a panel's filter, as a dashboard's variables are.
var modelVariables = []modelFilter{
	{"host = 'h2'", func(r modelRow) bool { return r.fields["host"] == "h2" }},
	{"host = 'h3'", func(r modelRow) bool { return r.fields["host"] == "h3" }},
	{"host = ''", func(r modelRow) bool { return modelText(r.fields["host"]) == "" }},
	{"host =~ 'h[13]'", func(r modelRow) bool { return r.fields["host"] == "h1" || r.fields["host"] == "h3" }},
	{"status = 503", func(r modelRow) bool { n, _ := modelNumber(r.fields["status"]); return n == 503 }},
	{"status IN [404, 'n/a']", func(r modelRow) bool { return r.fields["status"] == int64(404) || r.fields["status"] == "n/a" }},
}

func (f modelFilter) and(other modelFilter) modelFilter {
	return modelFilter{strings.TrimPrefix(f.text+", "+other.text, ", "), func(r modelRow) bool { return f.test(r) && other.test(r) }}
}

// estimate is an expected value and how far an answer may be from it. NaN stands for nil.
type estimate struct{ value, slack float64 }

var nothing = estimate{value: math.NaN()}

func numbersOf(rows []modelRow) (numbers []float64) {
	for _, r := range rows {
		if n, ok := modelNumber(r.fields["v"]); ok {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers
}

func exactSum(numbers []float64) float64 {
	sum := new(big.Float).SetPrec(256)
	for _, n := range numbers {
		sum.Add(sum, big.NewFloat(n))
	}
	f, _ := sum.Float64()
	return f
}

func ofNumbers(compute func(sorted []float64) estimate) func([]modelRow) estimate {
	return func(rows []modelRow) estimate {
		if numbers := numbersOf(rows); len(numbers) > 0 {
			return compute(numbers)
		}
		return nothing
	}
}

func rounded(f float64) estimate { return estimate{f, 1e-9 * (1 + math.Abs(f))} }

func modelPercentile(p float64) func([]modelRow) estimate {
	return ofNumbers(func(n []float64) estimate {
		rank := p / 100 * float64(len(n)-1)
		low, high := n[int(math.Floor(rank))], n[int(math.Ceil(rank))]
		return estimate{low + (high-low)*(rank-math.Floor(rank)), 1e-9 + 0.01*max(math.Abs(low), math.Abs(high))}
	})
}

func modelEnd(sign int) func([]modelRow) estimate {
	return func(rows []modelRow) estimate {
		best, at := nothing, time.Time{}
		for _, r := range rows {
			n, ok := modelNumber(r.fields["n"])
			if ok && (at.IsZero() || r.time.Compare(at) == sign || r.time.Equal(at) && n > best.value) {
				best, at = estimate{value: n}, r.time
			}
		}
		return best
	}
}

var modelAggregates = map[string]func([]modelRow) estimate{
	"count(*)": func(rows []modelRow) estimate { return estimate{value: float64(len(rows))} },
	"count(v)": func(rows []modelRow) (e estimate) {
		for _, r := range rows {
			if r.fields["v"] != nil {
				e.value++
			}
		}
		return e
	},
	"sum(v)":    ofNumbers(func(n []float64) estimate { return rounded(exactSum(n)) }),
	"avg(v)":    ofNumbers(func(n []float64) estimate { return rounded(exactSum(n) / float64(len(n))) }),
	"min(v)":    ofNumbers(func(n []float64) estimate { return estimate{value: n[0]} }),
	"max(v)":    ofNumbers(func(n []float64) estimate { return estimate{value: n[len(n)-1]} }),
	"spread(v)": ofNumbers(func(n []float64) estimate { return rounded(n[len(n)-1] - n[0]) }),
	"stddev(v)": ofNumbers(func(n []float64) estimate {
		mean, squares := exactSum(n)/float64(len(n)), 0.0
		for _, x := range n {
			squares += (x - mean) * (x - mean)
		}
		return rounded(math.Sqrt(squares / float64(len(n))))
	}),
	"median(v)": modelPercentile(50),
	"p95(v)":    modelPercentile(95),
	"first(n)":  modelEnd(-1),
	"last(n)":   modelEnd(1),
	"count_distinct(user)": func(rows []modelRow) estimate {
		seen := map[string]bool{}
		for _, r := range rows {
			if r.fields["user"] != nil {
				seen[modelText(r.fields["user"])] = true
			}
		}
		if len(seen) <= 1000 {
			return estimate{value: float64(len(seen))}
		}
		return estimate{float64(len(seen)), 0.04 * float64(len(seen))}
	},
}

type modelQuery struct {
	varies     bool
	sources    []string
	filter     modelFilter
	by         []string
	aggregates []string
	start, end time.Time
	step       time.Duration
	zone       *time.Location
}

func (q modelQuery) String() string {
	text := fmt.Sprintf("L::%s:(%s) {%s}", strings.Join(q.sources, ", "), strings.Join(q.aggregates, ", "), q.filter.text)
	if q.step > 0 {
		text += fmt.Sprintf(" [::%dms]", q.step.Milliseconds())
	}
	if len(q.by) > 0 {
		text += " BY " + strings.Join(q.by, ", ")
	}
	return text
}

// bucket returns the label, in milliseconds, of the point that holds t.
func (q modelQuery) bucket(t time.Time) int64 {
	const day = 24 * time.Hour
	switch local := t.In(q.zone); q.step {
	case 0:
		return q.end.UnixMilli()
	case day:
		return time.Date(local.Year(), local.Month(), local.Day(), 0, 0, 0, 0, q.zone).UnixMilli()
	case 7 * day:
		return time.Date(local.Year(), local.Month(), local.Day()-(int(local.Weekday())+6)%7, 0, 0, 0, 0, q.zone).UnixMilli()
	}
	_, seconds := q.end.In(q.zone).Zone()
	offset, step := int64(seconds)*1000, q.step.Milliseconds()
	return (t.UnixMilli()+offset)/step*step - offset
}

// answer returns the rows of each bucket of each group, and every bucket that a series must have.
func (q modelQuery) answer(rows []modelRow) (groups map[string]map[int64][]modelRow, buckets []int64) {
	groups = map[string]map[int64][]modelRow{}
	if q.step == 0 && len(q.by) == 0 {
		groups["[]"] = map[int64][]modelRow{q.end.UnixMilli(): nil}
	}
	for _, r := range rows {
		if r.time.Before(q.start) || !r.time.Before(q.end) || !slices.Contains(q.sources, r.source) || !q.filter.test(r) {
			continue
		}
		var tags []string
		for _, key := range q.by {
			tags = append(tags, modelText(r.fields[key]))
		}
		group := fmt.Sprintf("%q", tags)
		if groups[group] == nil {
			groups[group] = map[int64][]modelRow{}
		}
		groups[group][q.bucket(r.time)] = append(groups[group][q.bucket(r.time)], r)
	}
	if q.step == 0 {
		return groups, []int64{q.end.UnixMilli()}
	}
	for t := q.end; t.After(q.start); t = time.UnixMilli(buckets[len(buckets)-1]) {
		buckets = append(buckets, q.bucket(t.Add(-1)))
	}
	return groups, buckets
}
