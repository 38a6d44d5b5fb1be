package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql"
)

const noon = 1740830400000 // 2025-03-01T12:00:00Z

// answerOf makes a series of one-minute buckets, newest first, from each list of values.
func answerOf(tags []string, series ...[]column.Value) *db.Answer {
	result := &dql.Result{Name: "web", Columns: []string{"time", "v"}}
	var times, values column.Vector
	for i, points := range series {
		s := dql.Series{Start: times.Len(), End: times.Len() + len(points)}
		if tags != nil {
			result.GroupBy, s.Tags = []string{"host"}, tags[i:i+1]
		}
		for age, point := range points {
			times.Append(column.IntValue(noon - int64(age)*60_000))
			values.Append(point)
		}
		result.Series = append(result.Series, s)
	}
	result.Vectors = []*column.Vector{&times, &values}
	return &db.Answer{Result: result, Times: column.AllTime, Step: time.Minute, Datasource: db.FromRows, RowsScanned: 1200, Cost: 1234567}
}

func grid(series, points int) *db.Answer {
	tags, values := make([]string, series), make([][]column.Value, series)
	for i := range series {
		tags[i] = "host" + strconv.Itoa(i)
		for j := range points {
			values[i] = append(values[i], column.IntValue(int64(i*j%1000)))
		}
	}
	return answerOf(tags, values...)
}

func expect(t *testing.T, format func(io.Writer, *db.Answer, *time.Location) error, a *db.Answer, want string) {
	t.Helper()
	var out strings.Builder
	if err := format(&out, a, time.UTC); err != nil || out.String() != strings.TrimPrefix(want, "\n") {
		t.Errorf("error %v, output:\n%s\nwant:%s", err, &out, want)
	}
}

func TestTableAlignsCollapsesAndCharts(t *testing.T) {
	f, null := column.FloatValue, column.Value{}
	expect(t, Table, answerOf([]string{"東京", "b"},
		[]column.Value{f(8), null, null, null, null, f(1.0 / 3), f(4.5)},
		[]column.Value{null, null, null, null, null, null, null},
	), `
time (UTC)           host       v
───────────────────  ────  ──────
2025-03-01 12:00:00  東京   8.000
⋮ 4 empty buckets
2025-03-01 11:55:00  東京  0.3333
2025-03-01 11:54:00  東京   4.500
2025-03-01 12:00:00  b
⋮ 6 empty buckets

v, 2025-03-01 11:54:00 to 2025-03-01 12:00:00
東京 │▅▅▅▅▁▁▁▁                ████│ 0.3333 to 8
b    │                            │

14 rows · datasource raw · 1,200 rows scanned · 1.23ms
`)
}

func TestChartKeepsASpikeAndSurvivesExtremes(t *testing.T) {
	points := make([]column.Value, 1000)
	for i := range points {
		points[i] = column.FloatValue(-math.MaxFloat64)
	}
	points[500], points[7] = column.FloatValue(math.MaxFloat64), column.FloatValue(math.Inf(1))
	var out strings.Builder
	if err := Table(&out, answerOf(nil, points), time.UTC); err != nil || strings.Count(out.String(), "█") != loneHeight {
		t.Errorf("want one full bar; error %v, output ends:\n%s", err, out.String()[out.Len()-1500:])
	}
}

func TestTableNeutralisesText(t *testing.T) {
	a := answerOf([]string{"a\x1b[2J"}, []column.Value{column.StringValue("x\ny\u009b\u202e"), column.StringValue(strings.Repeat("é", 500))})
	var out strings.Builder
	if err := Table(&out, a, time.UTC); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"a\ufffd[2J", `x\ny` + "\ufffd\ufffd\n", " " + strings.Repeat("é", maxCellRunes) + "…\n", "long values are cut"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("missing %q in:\n%s", want, &out)
		}
	}
}

func TestCSVKeepsTextAsText(t *testing.T) {
	s := column.StringValue
	expect(t, CSV, answerOf([]string{"@h"}, []column.Value{
		s("=1+1"), s(" +cmd"), s("-5"), s("-"), s(`a,"b"`), column.IntValue(math.MinInt64), column.UintValue(math.MaxUint64), {},
	}), `
time,host,v
2025-03-01T12:00:00Z,'@h,'=1+1
2025-03-01T11:59:00Z,'@h,' +cmd
2025-03-01T11:58:00Z,'@h,-5
2025-03-01T11:57:00Z,'@h,-
2025-03-01T11:56:00Z,'@h,"a,""b"""
2025-03-01T11:55:00Z,'@h,-9223372036854775808
2025-03-01T11:54:00Z,'@h,18446744073709551615
2025-03-01T11:53:00Z,'@h,
`)
}

func TestJSONIsTheSameWholeOrStreamed(t *testing.T) {
	for _, points := range []int{3, 5 * maxStamps} {
		var out bytes.Buffer
		announced := 0
		if err := JSON(&out, []*db.Answer{grid(3, points)}, func(length int) { announced = length }); err != nil {
			t.Fatal(err)
		}
		if whole := out.Len() < flushBytes; whole && announced != out.Len() || !whole && announced != 0 {
			t.Errorf("announced %d of %d bytes", announced, out.Len())
		}
		var reply struct {
			Content []struct {
				Series []struct{ Values [][2]int64 }
			}
		}
		if err := json.Unmarshal(out.Bytes(), &reply); err != nil || len(reply.Content[0].Series) != 3 {
			t.Fatalf("%d points: %v", points, err)
		}
		for i, series := range reply.Content[0].Series {
			for j := range points {
				if want := [2]int64{noon - int64(j)*60_000, int64(i * j % 1000)}; series.Values[j] != want {
					t.Fatalf("series %d, row %d: got %v, want %v", i, j, series.Values[j], want)
				}
			}
		}
	}
}

func TestJSONStopsWhenTheReaderLeaves(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	if err := JSON(writer, []*db.Answer{grid(3, 5*maxStamps)}, func(int) {}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

// BenchmarkJSON encodes a day of five-minute buckets for twenty groups.
func BenchmarkJSON(b *testing.B) {
	answers := []*db.Answer{grid(20, 288)}
	b.ReportAllocs()
	for b.Loop() {
		if err := JSON(io.Discard, answers, func(int) {}); err != nil {
			b.Fatal(err)
		}
	}
}
