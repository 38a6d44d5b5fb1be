package answer

import (
	"math"
	"strings"
	"testing"

	"github.com/weirdb/weir/bench/workload"
)

func TestCompare(t *testing.T) {
	want := Answer{Cells: []Cell{{"a", 300}, {"b", 200}, {"c", 100}}}
	check := func(problem string, tolerance Tolerance, cells ...Cell) {
		t.Helper()
		_, err := Compare(Answer{Cells: cells}, want, tolerance)
		if (err == nil) != (problem == "") || err != nil && !strings.Contains(err.Error(), problem) {
			t.Errorf("%v: got %v, want %q", cells, err, problem)
		}
	}
	a, b, c := want.Cells[0], want.Cells[1], want.Cells[2]
	each, median := Tolerance{Error: 0.01}, Tolerance{Error: 0.01, OfMedian: true}

	check("", Tolerance{}, c, a, b)
	check("[c] = 101", Tolerance{}, a, b, Cell{"c", 101})
	check("", each, a, b, Cell{"c", 100.9})
	check("[c] = 98", each, a, b, Cell{"c", 98})
	check("", median, a, b, Cell{"c", 150})
	check("median", median, a, Cell{"b", 250}, Cell{"c", 150})
	check("NaN", median, a, b, Cell{"c", math.NaN()})
	check("missing [b]", median, a, c)
	check("missing [a]", each)
	check("repeated [a]", each, a, a, b, c)
	check("unexpected", each, a, b, c, Cell{"d", 0})

	want.Descending = true
	check("", each, a, b, c)
	check("out of order", each, a, c, b)
}

func TestNumbersCompareByValue(t *testing.T) {
	query := workload.Query{Kind: workload.Newest}
	row := func(duration any, trace string) Answer {
		a, err := New(query, []Record{{"time": 1798070400001.0, "duration_ms": duration, "trace_id": trace}})
		if err != nil {
			t.Fatal(err)
		}
		return a
	}
	if _, err := Compare(row("12.50", "1e2"), row(12.5, "1e2"), Tolerance{}); err != nil {
		t.Error(err)
	}
	if _, err := Compare(row(12.5, "1e2"), row(12.5, "100"), Tolerance{}); err == nil {
		t.Error("an id that looks like a number was compared as one")
	}
	if _, err := New(workload.Query{}, []Record{{"count": 1.0}}); err == nil {
		t.Error("a record with no value was accepted")
	}
}
