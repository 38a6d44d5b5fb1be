package db

import (
	"bufio"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/storage/table"
	"github.com/weirdb/weir/internal/testenv"
)

func dashboardQueries(t *testing.T) (queries []string) {
	file, err := os.Open(testenv.Set(t, "dql/corpus.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		var entry struct{ Q string }
		if err := json.Unmarshal(lines.Bytes(), &entry); err != nil {
			t.Fatal(err)
		}
		queries = append(queries, entry.Q)
	}
	return queries
}

// asPanel asks as a dashboard does, with bounds that cut slices.
func asPanel(query string, step time.Duration) Query {
	return Query{Request: dql.Request{Text: query, Start: testTime.Add(-47*time.Minute - 1234*time.Millisecond), End: testTime.Add(-777 * time.Millisecond), Interval: step}}
}

func TestEveryDashboardQueryRuns(t *testing.T) {
	f := newFixture(t, Options{Manual: true})
	for _, query := range dashboardQueries(t) {
		for _, q := range []Query{text(query), asPanel(query, time.Minute)} {
			q.DisableSummaries = true
			if answer, err := f.Query(t.Context(), q); err != nil {
				t.Errorf("%s: %v", query, err)
			} else {
				answer.Release()
			}
		}
	}
}

// TestDashboardQueriesAgreeAcceleratedAndRaw takes a query for each combination of features, and makes up rows that it matches.
func TestDashboardQueriesAgreeAcceleratedAndRaw(t *testing.T) {
	examples := map[string]*study{}
	for _, query := range dashboardQueries(t) {
		s := studyQuery(t, query)
		if features := strings.Join(slices.Sorted(maps.Keys(s.features)), " "); examples[features] == nil {
			examples[features] = s
		}
	}
	t.Logf("%d combinations of features", len(examples))
	for _, features := range slices.Sorted(maps.Keys(examples)) {
		s := examples[features]
		t.Run("", func(t *testing.T) {
			f, r := newFixture(t, Options{Manual: true}), rand.New(rand.NewPCG(1, 2))
			s.write(f, r, 0)
			f.must(f.Store.Seal(t.Context()))
			panels := []Query{asPanel(s.text, time.Minute), asPanel(s.text, 108*time.Second)}
			for _, q := range panels {
				f.warm(q)
			}
			// The late rows are first read beside the states, and then from them.
			s.write(f, r, 7*time.Second)
			for range 2 {
				for _, q := range panels {
					s.check(f, q)
				}
				f.settle()
			}
		})
	}
}

func (s *study) check(f *fixture, q Query) {
	fast := f.ask(q)
	q.DisableSummaries = true
	if problem := differenceBetween(fast, f.ask(q)); problem != "" {
		f.t.Fatalf("%s: %s", s.text, problem)
	}
	hasValue := false
	for _, series := range fast.Series {
		for row := series.Start; row < series.End; row++ {
			hasValue = hasValue || !fast.Vectors[len(fast.Vectors)-1].At(row).IsNull()
		}
	}
	if !hasValue {
		f.t.Fatalf("%s matches none of the rows made for it", s.text)
	}
	for _, use := range fast.Explanation.Summaries {
		if !use.Accelerated && !s.features["namespace O"] && !s.features["namespace CO"] && !strings.Contains(use.Reason, "shorter than a 10s slice") {
			f.t.Fatalf("%s was not accelerated: %s", s.text, use.Reason)
		}
	}
	if len(fast.Explanation.Summaries) == 0 && !fast.Timeless && fast.Step != 0 {
		f.t.Fatalf("%s has a step but no summary", s.text)
	}
}

// study is what a query uses, and what rows it needs.
type study struct {
	t        *testing.T
	text     string
	features map[string]bool
	wants    []*wanted
	numbers  []string
}

// wanted describes the rows that one query within the statement reads.
type wanted struct {
	table  table.ID
	source string
	fixed  map[string]string // the values that conditions ask for
	keys   []string
}

func studyQuery(t *testing.T, query string) *study {
	s := &study{t: t, text: query, features: map[string]bool{}}
	s.read(query)
	return s
}

func (s *study) read(text string) {
	statement, err := syntax.Parse(text)
	if err != nil {
		s.t.Fatalf("%s: %v", text, err)
	}
	_, isOuter := statement.(*syntax.Outer)
	syntax.Inspect(statement, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Query:
			s.want(n)
		case *syntax.Show:
			s.wantShown(n)
		case *syntax.String:
			if isOuter && strings.Contains(n.Value, "::") {
				s.read(n.Value)
			}
		case *syntax.Call:
			s.features[fmt.Sprintf("%s() outer=%t", n.Func.Text, isOuter)] = true
		case *syntax.Binary:
			s.features[string(n.Op)] = true
		case *syntax.Logical:
			s.features[string(n.Op)] = true
		case *syntax.Time:
			s.features[fmt.Sprint("time", n.From != nil, n.Step != nil, n.AutoStep, n.Rollup != nil)] = true
		default:
			s.features[fmt.Sprintf("%T", n)] = true
		}
		return true
	})
}

func literalText(node syntax.Expr) string {
	switch n := node.(type) {
	case *syntax.String:
		return n.Value
	case *syntax.Name:
		return n.Text
	case *syntax.Regex:
		return example(n.Pattern)
	case *syntax.List:
		return literalText(n.Items[0])
	case *syntax.Call:
		if len(n.Args) > 0 {
			return example(literalText(n.Args[0].Value))
		}
	}
	return syntax.Format(node)
}

// example returns text that a simple pattern matches.
func example(pattern string) string {
	first, _, _ := strings.Cut(pattern, "|")
	return strings.NewReplacer(".*", "0", ".+", "0", "*", "0", `\d+`, "0", `\d`, "0", "^", "", "$", "", "(", "", ")", "", `\`, "").Replace(first)
}

func (s *study) want(q *syntax.Query) {
	name := "M"
	if q.Namespace != nil {
		name = q.Namespace.Text
	}
	namespace, err := dql.FindNamespace(name)
	if err != nil {
		s.t.Fatal(err)
	}
	w := &wanted{table: table.ID{Namespace: namespace.Table, Index: "default"}, source: "any", fixed: map[string]string{}}
	s.wants, s.features["namespace "+namespace.Name] = append(s.wants, w), true
	s.features[fmt.Sprint("clauses", len(q.By) > 0, len(q.Having) > 0, len(q.OrderBy) > 0, len(q.SOrderBy) > 0, q.Limit != nil, q.SLimit != nil, len(q.Indexes) > 0)] = true
	if len(q.Sources) > 0 {
		w.source = literalText(q.Sources[0])
	}
	w.satisfy(q.Where)
	if source, named := w.fixed[namespace.SourceField]; named {
		w.source = source
	}
	for _, item := range q.By {
		w.keys = append(w.keys, literalText(item.Expr))
	}
	for _, item := range q.Select {
		syntax.Inspect(item, func(node syntax.Node) bool {
			switch node.(type) {
			case *syntax.Name, *syntax.String:
				s.numbers = append(s.numbers, literalText(node.(syntax.Expr)))
			}
			return true
		})
	}
}

func (s *study) wantShown(show *syntax.Show) {
	w := &wanted{table: metrics, source: "any", fixed: map[string]string{}}
	for _, arg := range show.Call.Args {
		if arg.Name.Text == "from" {
			w.source = literalText(arg.Value)
		} else {
			w.keys = append(w.keys, literalText(arg.Value))
		}
	}
	w.satisfy(show.Where)
	s.wants = append(s.wants, w)
}

func (w *wanted) satisfy(conditions []syntax.Expr) {
	for _, condition := range conditions {
		syntax.Inspect(condition, func(node syntax.Node) bool {
			test, ok := node.(*syntax.Binary)
			if !ok {
				return true
			}
			field, value := literalText(test.Left), literalText(test.Right)
			switch _, known := w.fixed[field]; {
			case test.Op == syntax.OpNe || test.Op == syntax.OpNotIn || test.Op == syntax.OpNotMatch || test.Op == syntax.OpGt:
				value = "99999999"
				fallthrough
			case test.Op != syntax.OpLt:
				if !known || w.fixed[field] == "99999999" {
					w.fixed[field] = value
				}
			case !known:
				w.fixed[field] = "0"
			}
			return false
		})
	}
}

// write stores an hour of a few series, as counters that now and then restart.
func (s *study) write(f *fixture, r *rand.Rand, offset time.Duration) {
	for i, w := range s.wants {
		_, err := f.Write(f.t.Context(), w.table, "", func(emit func(*column.Batch) error) ([]byte, error) {
			b := column.NewBuilder(w.source, emit)
			for series := range 4 {
				tags := map[string]string{"name": fmt.Sprint("object", series)}
				for _, key := range w.keys {
					tags[key] = fmt.Sprint("k", series/2)
				}
				// One series fails the conditions.
				for field, value := range w.fixed {
					if tags[field] = value; series == 3 {
						tags[field] = "other"
					}
				}
				for at := time.Hour - offset - time.Duration(i)*3*time.Second; at > 0; at -= 40*time.Second + 9*offset {
					for _, key := range slices.Sorted(maps.Keys(tags)) {
						b.SetTag(b.Slot(key), tags[key])
					}
					for _, field := range slices.Compact(slices.Sorted(slices.Values(append(s.numbers, "value")))) {
						if _, isTag := tags[field]; !isTag {
							b.Set(b.Slot(field), column.FloatValue(float64((time.Hour-at)%(25*time.Minute)/time.Second)+float64(r.IntN(8))/4))
						}
					}
					f.must(b.EndRow(testTime.Add(-at + time.Duration(series)).UnixNano()))
				}
			}
			return nil, b.Flush()
		})
		f.must(err)
	}
}
