package system

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/weirdb/weir/bench/answer"
	"github.com/weirdb/weir/bench/workload"
)

// duckDBLoad keeps time as an integer, which DuckDB buckets over twice as fast as a TIMESTAMP.
const duckDBLoad = `CREATE TABLE access AS SELECT epoch_ms(time) AS ms, * EXCLUDE (time)
FROM read_json('%s', format = 'newline_delimited', columns = {
	time: 'TIMESTAMP', service: 'VARCHAR', host: 'VARCHAR', cluster: 'VARCHAR', status: 'SMALLINT', level: 'VARCHAR',
	method: 'VARCHAR', path: 'VARCHAR', user_id: 'INTEGER', duration_ms: 'DOUBLE', bytes: 'INTEGER',
	trace_id: 'VARCHAR', message: 'VARCHAR'})`

// duckDB is one long-lived shell, timed by its own timer.
type duckDB struct {
	shell
	lines *bufio.Scanner
}

// NewDuckDB drives a duckdb shell. The first form of each query is exact.
func NewDuckDB(setup Setup) System {
	return &duckDB{shell: shell{installation: installation{Setup: setup}}}
}

func (d *duckDB) Name() string { return DuckDBName }

func (d *duckDB) Version(ctx context.Context) (string, error) {
	printed, err := exec.CommandContext(ctx, d.Program, "-version").Output()
	return strings.TrimSpace(string(printed)), err
}

func (d *duckDB) Open(ctx context.Context) error {
	// With -bail an error ends the shell, and so the wait for its output.
	command := exec.CommandContext(ctx, d.Program, "-batch", "-bail", "-init", os.DevNull, "-storage-version", "latest",
		filepath.Join(d.dataDir(), "access.duckdb"))
	if err := d.start(command); err != nil {
		return err
	}
	d.lines = bufio.NewScanner(d.output)
	_, _, err := d.execute(".mode jsonlines\n.timer on\nSELECT 1")
	return err
}

func (d *duckDB) Load(ctx context.Context, dataset workload.Dataset) (time.Duration, error) {
	if err := d.erase(); err != nil {
		return 0, err
	}
	if err := d.Open(ctx); err != nil {
		return 0, err
	}
	started := time.Now()
	for _, statement := range []string{fmt.Sprintf(duckDBLoad, strings.ReplaceAll(dataset.Path, "'", "''")), "CHECKPOINT"} {
		if _, _, err := d.execute(statement); err != nil {
			return 0, err
		}
	}
	elapsed := time.Since(started)
	return elapsed, d.Close()
}

func (d *duckDB) Forms(query workload.Query) []Form {
	// The rest of the statement follows the time range in its WHERE.
	form := func(name, columns, rest string, tolerance answer.Tolerance) Form {
		return Form{Name: name, Tolerance: tolerance, Ask: func(_ context.Context, times workload.Range) (answer.Answer, time.Duration, error) {
			return d.ask(query, fmt.Sprintf("SELECT %s FROM access WHERE ms >= %d AND ms < %d %s", columns, times.Start, times.End, rest))
		}}
	}
	const hour, fiveMinutes = "ms // 3600000 * 3600000 AS time, ", "ms // 300000 * 300000 AS time, "
	exact := answer.Exact(query.Kind)
	only := func(columns, rest string) []Form { return []Form{form("", columns, rest, exact)} }
	switch query.ID {
	case "Q1":
		return only(hour+"count(*) AS value", "GROUP BY ALL")
	case "Q2":
		return only(hour+"avg(duration_ms) AS value", "AND cluster = 'us-east' GROUP BY ALL")
	case "Q3":
		return only(fiveMinutes+"service, count(*) AS value", "AND status >= 500 GROUP BY ALL")
	case "Q4":
		digest := answer.Tolerance{Error: 0.15, OfMedian: true}
		return []Form{
			form("quantile_cont", hour+"service, quantile_cont(duration_ms, 0.99) AS value", "GROUP BY ALL", exact),
			form("approx_quantile", hour+"service, approx_quantile(duration_ms, 0.99) AS value", "GROUP BY ALL", digest),
		}
	case "Q5":
		// Its sketch is small: single values are off by as much as 40%.
		sketch := answer.Tolerance{Error: 0.3, OfMedian: true}
		return []Form{
			form("count(DISTINCT)", hour+"count(DISTINCT user_id) AS value", "GROUP BY ALL", exact),
			form("approx_count_distinct", hour+"approx_count_distinct(user_id) AS value", "GROUP BY ALL", sketch),
		}
	case "Q6":
		return only("path, sum(bytes) AS value", "GROUP BY ALL ORDER BY value DESC LIMIT 10")
	case "Q7":
		// A case-sensitive substring finds the same rows here, and is the cheapest test.
		return only("count(*) AS value", "AND contains(message, 'deadlock')")
	case "Q8a", "Q8b":
		return only("ms AS time, * EXCLUDE (ms)", fmt.Sprintf("AND %s = '%s' ORDER BY ms DESC LIMIT 100", query.Field, query.Value))
	}
	return nil
}

func (d *duckDB) ask(query workload.Query, statement string) (answer.Answer, time.Duration, error) {
	lines, elapsed, err := d.execute(statement)
	if err != nil {
		return answer.Answer{}, 0, err
	}
	result, err := answer.FromLines(query, []byte(strings.Join(lines, "\n")))
	return result, elapsed, err
}

// execute runs one statement, and returns the lines that it printed and the timer's reading.
func (d *duckDB) execute(statement string) (lines []string, elapsed time.Duration, err error) {
	if _, err := io.WriteString(d.input, statement+";\n"); err != nil {
		return nil, 0, err
	}
	for d.lines.Scan() {
		line := d.lines.Text()
		if reading, found := strings.CutPrefix(line, "Run Time (s): real "); found {
			seconds, _, _ := strings.Cut(reading, " ")
			elapsed, err = time.ParseDuration(seconds + "s")
			// The timer rounds to milliseconds, and a zero would have no ratio.
			return lines, max(elapsed, time.Millisecond/2), err
		} else if line != "" {
			lines = append(lines, line)
		}
	}
	return nil, 0, errors.Join(errors.New("the shell stopped answering"), d.lines.Err())
}
