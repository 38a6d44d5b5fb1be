package sqltest

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/testenv"
)

// TestPublicSuite runs sqllogictest scripts from RisingWave's end-to-end tests: as they are, and
// then with four workers and a crash before each query.
func TestPublicSuite(t *testing.T) {
	root, scripts := testenv.Set(t, "sql"), 0
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, root+"/")
		if !strings.HasSuffix(name, ".slt") && (!strings.HasPrefix(name, "over_window") || filepath.Base(name) != "mod.slt.part") {
			return err
		}
		scripts++
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			(&logicTest{Rig: Open(t, db.Options{})}).runFile(path)
			(&logicTest{Rig: Open(t, db.Options{}), rough: true}).runFile(path)
		})
		return err
	})
	if err != nil || scripts == 0 {
		t.Fatalf("found %d scripts: %v", scripts, err)
	}
}

type logicTest struct {
	*Rig
	rough bool
	// changed says that a statement has run since the last crash.
	changed bool
}

var (
	foreignStatement = regexp.MustCompile(`(?i)^\s*(flush|set\s+rw_)`)
	viewName         = regexp.MustCompile(`(?is)^\s*create\s+materialized\s+view\s+(\w+)`)
	blankLines       = regexp.MustCompile(`\n[ \t]*\n`)
	finalOrder       = regexp.MustCompile(`(?is)order\s+by\s+([^()]*?)\s*(limit\s+\d+)?\s*;?\s*$`)
)

func (l *logicTest) runFile(path string) {
	text, err := os.ReadFile(path)
	l.Must(err)
	for _, record := range blankLines.Split(string(text), -1) {
		lines := strings.Split(strings.TrimSpace(record), "\n")
		for len(lines) > 0 && (lines[0] == "" || lines[0][0] == '#' || strings.HasPrefix(lines[0], "include")) {
			if included, found := strings.CutPrefix(lines[0], "include"); found {
				l.runFile(filepath.Join(filepath.Dir(path), strings.TrimSpace(included)))
			}
			lines = lines[1:]
		}
		if len(lines) == 0 {
			continue
		}
		statement, expected, _ := strings.Cut(strings.Join(lines[1:], "\n"), "\n----")
		if err := l.runRecord(strings.Fields(lines[0]), statement, expected); err != nil {
			l.T.Fatalf("%s:\n%s\n%v", filepath.Base(path), statement, err)
		}
	}
}

func (l *logicTest) runRecord(header []string, statement, expected string) error {
	if header[0] != "statement" && header[0] != "query" {
		return fmt.Errorf("unknown record %q", header)
	} else if foreignStatement.MatchString(statement) {
		return nil
	}
	if l.rough && l.changed && header[0] == "query" {
		l.Crash()
	}
	l.changed = header[0] == "statement"
	answer, err := l.Try(statement)
	switch {
	case len(header) > 1 && header[1] == "error" && err == nil:
		return fmt.Errorf("it should fail")
	case len(header) > 1 && header[1] == "error":
		return nil
	case err != nil:
		return err
	case header[0] == "query":
		return compareRows(answer, statement, expected, slices.Contains(header, "rowsort"))
	}
	if name := viewName.FindStringSubmatch(statement); name != nil && l.rough {
		l.Exec("ALTER MATERIALIZED VIEW " + name[1] + " SET (parallelism = 4)")
	}
	return nil
}

func compareRows(answer *Answer, query, expected string, unordered bool) error {
	var want [][]string
	for line := range strings.Lines(strings.TrimSpace(expected)) {
		want = append(want, strings.Fields(line))
	}
	runs := runsOf(answer, query, unordered)
	if len(want) != len(answer.Values) {
		return fmt.Errorf("got %d rows, want %d:\n%s", len(answer.Values), len(want), strings.Join(answer.Lines(), "\n"))
	}
	for i, values := range answer.Values {
		var got []string
		for _, value := range values {
			if value == "" {
				value = "(empty)"
			}
			got = append(got, strings.Fields(value)...)
		}
		found := false
		for j := range want {
			if found = want[j] != nil && runs[j] == runs[i] && slices.EqualFunc(got, want[j], sameWord); found {
				want[j] = nil
				break
			}
		}
		if !found {
			return fmt.Errorf("row %d is %q, which is not among those expected there:%s", i+1, got, expected)
		}
	}
	return nil
}

// runsOf numbers the stretches of rows whose order among themselves the query leaves open.
func runsOf(answer *Answer, query string, unordered bool) []int {
	runs, order := make([]int, len(answer.Values)), finalOrder.FindStringSubmatch(query)
	if unordered || order == nil {
		return runs
	}
	var keys []int
	for item := range strings.SplitSeq(order[1], ",") {
		name := strings.ToLower(strings.Trim(strings.Fields(item)[0], `"`))
		at, err := strconv.Atoi(name)
		for i, c := range answer.Columns {
			if err != nil && c.Name == name {
				at = i + 1
			}
		}
		keys = append(keys, at-1)
	}
	for i := 1; i < len(runs); i++ {
		differs := func(at int) bool { return at < 0 || answer.Values[i][at] != answer.Values[i-1][at] }
		if runs[i] = runs[i-1]; slices.ContainsFunc(keys, differs) {
			runs[i]++
		}
	}
	return runs
}

// sameWord compares numbers by value, as far as a double can tell. The seconds of a time are a number too.
func sameWord(got, want string) bool {
	if at := strings.LastIndexByte(got, ':') + 1; at > 0 && strings.HasPrefix(want, got[:at]) {
		got, want = got[at:], want[at:]
	}
	a, errA := strconv.ParseFloat(got, 64)
	b, errB := strconv.ParseFloat(want, 64)
	if errA == nil && errB == nil && strings.ContainsAny(got+want, ".eE") {
		return math.Abs(a-b) <= 1e-15*math.Abs(b)
	}
	return got == want
}
