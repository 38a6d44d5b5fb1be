package db

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/storage/table"
	"github.com/weirdb/weir/internal/timezone"
	"github.com/weirdb/weir/internal/warehouse/warehousetest"
)

// TestScripts runs testdata. The clock stands at 2026-10-28 12:00 UTC, a Wednesday.
//
//	write source=S [namespace=N] [index=I]    stores its input, in any format
//	points [namespace=N]    stores line protocol, whose times are seconds after 08:00 that day
//	series source=S from=T every=D count=N [cycle=N]    stores rows with the fields in its input
//	query [options] [head=N] [stats]    runs each line of its input in every way, which must all agree
//	values    runs each line as the only select item, over source "one"
//	where source=S    lists the ids of the rows that pass each line
//	plan    explains a query
func TestScripts(t *testing.T) { runScripts(t, newFixture) }

func TestAWarehouseRunsTheScripts(t *testing.T) {
	warehousetest.Each(t, func(t *testing.T, open warehousetest.Open) { runScripts(t, inWarehouse(open)) })
}

// Were the rows on several shards, those of one time would come in another order.
func TestAnotherShardRunsTheScripts(t *testing.T) { runScripts(t, inCluster(1)) }

func runScripts(t *testing.T, open setup) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		f := open(t, Options{Manual: true})
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			s := script{f, map[string]string{}}
			for _, arg := range d.CmdArgs {
				s.args[arg.Key] = strings.Join(arg.Vals, ",")
			}
			switch d.Cmd {
			case "write":
				f.ingest(table.ID{Namespace: s.or("namespace", "L"), Index: s.or("index", "default")}, s.args["source"], d.Input)
				return ""
			case "points":
				f.points(table.ID{Namespace: s.or("namespace", "M"), Index: "default"}, testTime.Add(-4*time.Hour), d.Input)
				return ""
			case "series":
				f.series(s.args["source"], s.instant("from"), s.duration("every"), s.number("count"), max(1, s.number("cycle")), d.Input)
				return ""
			}
			f.offload()
			var out strings.Builder
			for line := range strings.Lines(d.Input) {
				out.WriteString(s.run(d.Cmd, strings.TrimSpace(line)))
			}
			return out.String()
		})
	})
}

type script struct {
	*fixture
	args map[string]string
}

func (s script) or(key, fallback string) string {
	if value, ok := s.args[key]; ok {
		return value
	}
	return fallback
}

func (s script) number(key string) int {
	n, err := strconv.Atoi(s.or(key, "0"))
	s.must(err)
	return n
}

func (s script) duration(key string) time.Duration {
	d, err := time.ParseDuration(s.or(key, "0"))
	s.must(err)
	return d
}

func (s script) instant(key string) time.Time {
	t, ok := dql.ParseInstant(s.args[key], time.UTC)
	if !ok && s.args[key] != "" {
		s.t.Fatalf("bad time %q", s.args[key])
	}
	return t
}

func (s script) orderings(key string) (list []dql.Ordering) {
	if name, ok := s.args[key]; ok {
		name, desc := strings.CutPrefix(name, "-")
		list = append(list, dql.Ordering{Column: name, Desc: desc})
	}
	return list
}

func (s script) request(query string) Query {
	zone, err := timezone.Parse(s.args["tz"])
	s.must(err)
	_, align := s.args["align"]
	return Query{Request: dql.Request{
		Text: query, Conditions: s.args["conditions"], Start: s.instant("start"), End: s.instant("end"), Zone: zone,
		Interval: s.duration("interval"), MaxPoints: s.number("points"), AlignTime: align, MaxDuration: s.duration("max-duration"),
		Limit: s.number("limit"), SLimit: s.number("slimit"), OrderBy: s.orderings("order"), SOrderBy: s.orderings("sorder"),
	}}
}

func (s script) run(command, line string) string {
	query := map[string]string{
		"values": "L::one:(" + line + ")",
		"where":  s.or("namespace", "L") + "::" + s.args["source"] + ":(id) {" + line + "} ORDER BY id",
		"query":  line, "plan": line,
	}[command]
	q := s.request(query)
	q.Explain = true
	first, err := s.Query(s.t.Context(), q)
	if mistake, ok := errors.AsType[*syntax.Error](err); ok {
		return fmt.Sprintf("error: %v\n%s\n", err, strings.TrimRight(mistake.Excerpt(), "\n"))
	} else if err != nil {
		return fmt.Sprintf("error: %v\n", err)
	}
	first.Release()
	warm := s.everyWay(q, first)
	switch command {
	case "plan":
		return strings.Join(first.Explanation.Plan, "\n") + "\n"
	case "values", "where":
		out := line + " =>"
		for row := range first.Vectors[1].Len() {
			out += " " + first.Vectors[1].At(row).String()
		}
		return out + "\n"
	}
	out := render(first)
	if lines, head := strings.SplitAfter(out, "\n"), s.number("head"); head > 0 && len(lines) > head+2 {
		out = fmt.Sprintf("%s... %d lines in all, the last:\n%s", strings.Join(lines[:head], ""), len(lines)-1, lines[len(lines)-2])
	}
	if _, ok := s.args["stats"]; ok {
		out += fmt.Sprintf("first: %s, %d rows scanned\nwarm: %s, %d rows scanned, %d states merged\n",
			first.Datasource, first.RowsScanned, warm.Datasource, warm.RowsScanned, warm.StatesMerged)
	}
	return out
}

// everyWay repeats a query bypassed, warm, after a crash, after a restart and after compaction.
func (s script) everyWay(q Query, first *Answer) (warm *Answer) {
	check := func(way string, q Query) *Answer {
		answer := s.ask(q)
		if got, want := render(answer), render(first); got != want {
			s.t.Fatalf("%s, %s gives\n%s\nbut at first it gave\n%s", way, q.Text, got, want)
		}
		return answer
	}
	bypassed := q
	bypassed.DisableSummaries = true
	check("bypassed", bypassed)
	check("the second time", q)
	s.settle()
	warm = check("warm", q)
	if s.Warehouse != nil { // Its own tests restart it, which would make this one take minutes.
		return warm
	}
	s.crash()
	check("after a crash", q)
	s.warm(q)
	s.restart()
	if restored := check("after a restart", q); restored.Datasource != warm.Datasource {
		s.t.Fatalf("after a restart %s came from %s", q.Text, restored.Datasource)
	}
	s.must(s.some().Store.Compact(s.t.Context()))
	check("after compaction", bypassed)
	return warm
}
