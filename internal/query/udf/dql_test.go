package udf_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/db/sqltest"
	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/udf/native"
)

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func openLogs(t *testing.T, functions ...*sql.Function) *sqltest.Rig {
	r := sqltest.Open(t, db.Options{Manual: true, Now: func() time.Time { return now }, Functions: functions})
	r.Log("app", `{"time": "2026-03-01T10:00:00Z", "host": "a", "n": 2, "tags": ["x", "y"]}
		{"time": "2026-03-01T10:20:00Z", "host": "a", "n": "5"}
		{"time": "2026-03-01T11:00:00Z", "host": "b", "n": 0}
		{"time": "2026-03-01T11:30:00Z", "host": "b", "n": "many"}`)
	r.Exec(`CREATE FUNCTION twice(x bigint) RETURNS numeric RETURN 2 * x;
		CREATE FUNCTION part(x int) RETURNS int STRICT LANGUAGE starlark AS 'return 10 // x';
		CREATE FUNCTION add_square(s bigint, x bigint) RETURNS bigint STRICT LANGUAGE starlark AS 'return s + x * x';
		CREATE AGGREGATE squares(bigint) (sfunc = add_square, stype = bigint, initcond = 0, combinefunc = int8pl, finalfunc = twice)`)
	return r
}

// ask returns the rows of an answer, sorted and without their times, and what it was made from.
func ask(r *sqltest.Rig, text string) (rows, from string, _ error) {
	answer, err := r.DB.Query(r.T.Context(), db.Query{Request: dql.Request{Text: text, Start: now.Add(-6 * time.Hour), End: now}})
	if err != nil {
		return "", "", err
	}
	defer answer.Release()
	var lines []string
	for _, series := range answer.Series {
		for row := series.Start; row < series.End; row++ {
			var values []string
			for _, v := range answer.Vectors[1:] {
				values = append(values, string(v.At(row).AppendJSON(nil)))
			}
			lines = append(lines, strings.Join(values, "|"))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, " "), answer.Datasource, nil
}

func expectDQL(r *sqltest.Rig, text, want, wantFrom string) {
	r.T.Helper()
	if got, from, err := ask(r, text); err != nil || got != want || from != wantFrom {
		r.T.Errorf("%s\ngot %s from %s (%v), want %s from %s", text, got, from, err, want, wantFrom)
	}
}

func settle(r *sqltest.Rig) {
	for r.DB.Summaries.Step(r.T.Context()) {
	}
}

func admit(r *sqltest.Rig, texts ...string) {
	for _, text := range slices.Concat(texts, texts) {
		_, _, err := ask(r, text)
		r.Must(err)
	}
	settle(r)
}

func TestInDQL(t *testing.T) {
	r := openLogs(t)
	r.Exec(`CREATE FUNCTION later(t timestamptz, d interval) RETURNS timestamptz RETURN t + d;
		CREATE FUNCTION more(l text[]) RETURNS text[] STRICT RETURN l || 'z'::text;
		CREATE FUNCTION answer() RETURNS jsonb RETURN '"yes"';
		CREATE FUNCTION add_part(s int, x int) RETURNS int STRICT RETURN s + part(x);
		CREATE AGGREGATE parts(int) (sfunc = add_part, stype = int, initcond = 0, combinefunc = int4pl);
		CREATE FUNCTION add_three(s text, a text, b int, c int) RETURNS text STRICT RETURN greatest(s, a || b + c);
		CREATE AGGREGATE three(text, int, int) (sfunc = add_three, stype = text, initcond = '', combinefunc = text_larger);
		CREATE TABLE t (x int); CREATE FUNCTION reads() RETURNS int RETURN (SELECT x FROM t);
		CREATE FUNCTION rows_of(x int) RETURNS SETOF int LANGUAGE sql AS 'SELECT x'`)
	for text, want := range map[string]string{
		"L::app:(twice(n))":                                     "0 10 4 null",
		"L::app:(more(tags), answer()) {n = 2}":                 `["x","y","z"]|"yes"`,
		"L::app:(later(time, 1m) - time) {n = 2}":               "60000",
		"L::app:(CASE WHEN n != 0 THEN part(n) + 1 ELSE 9 END)": "3 6 9 null",
		"L::app:(count(*)) {n != 0 AND part(n) > 2}":            "1",
		"L::app:(count(*)) {n != 0, part(n) > 2}":               "1",
		"L::app:(count(*)) {n = 0 OR part(n) > 2}":              "2",
		"L::app:(squares(n), twice(sum(n))) BY host":            "0|0 58|14",
		"L::app:(three(host, n, 1))":                            `"b1"`,
		"L::app:(count(*)) BY twice(n) HAVING squares(n) > 10":  "1",
		"L::(L::app:(sum(n) AS s) BY host):(squares(s))":        "98",
	} {
		expectDQL(r, text, want, db.FromRows)
	}
	const zero = "function part, line 1: floored division by zero"
	for text, want := range map[string]string{
		"L::app:(part(n))": zero, "L::app:(string(part(n)))": zero, "L::app:(count(*)) {part(n) > 100}": zero, "L::app:(part(0))": zero,
		"L::app:(sum(part(n)))": zero, "L::app:(count(*)) BY part(n)": zero, "L::app:(parts(n)) [::1h]": zero, "L::app:(part(min(n)))": zero,
		"L::app:(count(*)) {part(length(source) - 3) > 1}": zero,
		"L::app:(part(n, 1))":                              "number of arguments", "L::app {squares(n) > 1}": "cannot stand in", "squares(L::app:(sum(n)))": "select list",
		"L::app:(reads())": "cannot be used in DQL", "L::app:(rows_of(n))": "returns a table",
	} {
		if got, _, err := ask(r, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %s (%v), want an error with %q", text, got, err, want)
		}
	}
	r.Expect("SELECT a FROM dql('L::app:(squares(n) AS a)')", "58")
}

func expectSound(r *sqltest.Rig, summaries int) {
	r.T.Helper()
	if report, err := db.Check(r.T.Context(), r.Objects); err != nil || len(report.Problems) > 0 || report.Summaries != summaries {
		r.T.Errorf("the check found %d summaries and %v (%v)", report.Summaries, report.Problems, err)
	}
}

func TestInSummaries(t *testing.T) {
	const folded, filtered = "L::app:(squares(n), sum(twice(n) + 1))", "L::app:(count(*)) {n > 0 AND part(n) < 3}"
	const inSQL = "SELECT squares(length(host)) FROM logs WHERE part(length(host)) = 10 GROUP BY date_trunc('day', time)"
	r := openLogs(t)
	r.Exec(inSQL + ";" + inSQL)
	admit(r, folded, filtered)
	expectDQL(r, folded, "58|17", db.FromStates)
	r.Log("app", `{"time": "2026-03-01T10:00:01Z", "n": 10}`)
	settle(r)
	r.Restart()
	expectSound(r, 3)
	expectDQL(r, folded, "258|38", db.FromStates)
	expectDQL(r, filtered, "2", db.FromStates)
	if answer := r.Exec(inSQL); !answer.Accelerated || fmt.Sprint(answer.Lines()) != "[8]" {
		t.Errorf("SQL gave %v, accelerated: %v", answer.Lines(), answer.Accelerated)
	}

	r.Exec(`CREATE OR REPLACE FUNCTION add_square(s bigint, x bigint) RETURNS bigint STRICT RETURN s + x;
		CREATE OR REPLACE FUNCTION part(x int) RETURNS int RETURN 0`)
	expectDQL(r, folded, "34|38", db.FromRows)
	expectDQL(r, filtered, "3", db.FromRows)
	admit(r, folded)
	expectDQL(r, folded, "34|38", db.FromStates)
	r.Restart()
	expectDQL(r, folded, "34|38", db.FromStates)
	r.Exec("DROP FUNCTION twice CASCADE")
	if settle(r); len(r.DB.Summaries.Report().Summaries) != 0 {
		t.Errorf("summaries of dropped functions remain: %+v", r.DB.Summaries.Report().Summaries)
	}
}

func TestFailureAfterAdmission(t *testing.T) {
	const scalar, folded = "L::app:(sum(part(n))) {host = 'a'}", "L::app:(parts(n)) {host != 'b'}"
	r := openLogs(t)
	r.Exec(`CREATE FUNCTION add_part(s int, x int) RETURNS int STRICT RETURN s + part(x);
		CREATE AGGREGATE parts(int) (sfunc = add_part, stype = int, initcond = 0, combinefunc = int4pl)`)
	admit(r, scalar, folded)
	expectDQL(r, folded, "7", db.FromStates)
	r.Log("app", `{"time": "2026-03-01T11:00:01Z", "host": "a", "n": 0}`)
	for _, then := range []func(){func() {}, func() { settle(r) }, r.Restart} {
		then()
		for _, text := range []string{scalar, folded} {
			if got, _, err := ask(r, text); err == nil || !strings.Contains(err.Error(), "division by zero") {
				t.Errorf("%s gave %s (%v)", text, got, err)
			}
		}
	}
	expectSound(r, 1)
}

func TestGoFunctionsInSummaries(t *testing.T) {
	const text = "L::app:(sum(scaled(n)))"
	scaled := func(version string, by int) *sql.Function {
		f, err := native.Scalar("scaled", version, func(n int) int { return n * by })
		if err != nil {
			t.Fatal(err)
		}
		return f
	}
	r := openLogs(t, scaled("1", 10))
	admit(r, text)
	r.Options.Functions[0] = scaled("1", 10)
	r.Restart()
	expectSound(r, 1)
	expectDQL(r, text, "70", db.FromStates)
	r.Options.Functions = []*sql.Function{scaled("2", 100)}
	r.Restart()
	expectDQL(r, text, "700", db.FromRows)
}
