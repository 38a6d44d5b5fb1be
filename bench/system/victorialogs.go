package system

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"time"

	"github.com/weirdb/weir/bench/answer"
	"github.com/weirdb/weir/bench/upload"
	"github.com/weirdb/weir/bench/workload"
)

// victoriaLogs has no schema and is fed over HTTP, like Weir.
type victoriaLogs struct{ server }

// NewVictoriaLogs drives a victoria-logs program.
func NewVictoriaLogs(setup Setup) System {
	return &victoriaLogs{server{installation: installation{Setup: setup}}}
}

func (v *victoriaLogs) Name() string { return VictoriaLogsName }

func (v *victoriaLogs) Version(ctx context.Context) (string, error) {
	// A release prints its version. One from "go install" has it only in its build information.
	printed, err := exec.CommandContext(ctx, v.Program, "-version").CombinedOutput()
	if version := strings.TrimSpace(string(printed)); version != "" || err != nil {
		return version, err
	}
	info, err := buildinfo.ReadFile(v.Program)
	if err != nil {
		return "", err
	}
	return info.Main.Version, nil
}

func (v *victoriaLogs) start(ctx context.Context) error {
	return v.server.start(ctx, "/health", "-httpListenAddr", "-storageDataPath="+v.dataDir(),
		"-retentionPeriod=100y", "-futureRetention=100y", "-search.maxQueryDuration=10m")
}

func (v *victoriaLogs) Open(ctx context.Context) error {
	if err := v.start(ctx); err != nil {
		return err
	}
	return v.running.WaitIdle(ctx)
}

// Load stops the clock when every row is searchable, though the newest may be only in memory.
func (v *victoriaLogs) Load(ctx context.Context, dataset workload.Dataset) (time.Duration, error) {
	if err := v.erase(); err != nil {
		return 0, err
	}
	if err := v.start(ctx); err != nil {
		return 0, err
	}
	started := time.Now()
	const target = "/insert/jsonline?_stream_fields=cluster,service&_time_field=time&_msg_field=message"
	if err := upload.File(ctx, dataset.Path, v.address, target, v.Upload); err != nil {
		return 0, err
	}
	err := v.poll(ctx, "every row to be counted", func() (bool, error) {
		if _, err := v.get(ctx, "/internal/force_flush"); err != nil {
			return false, err
		}
		count, _, err := v.ask(ctx, workload.Query{}, "| stats count() value", workload.Day)
		return count.Sum() >= float64(dataset.Rows), err
	})
	if err != nil {
		return 0, err
	}
	elapsed := time.Since(started)
	// Its merges finish off the clock, so that its size is the settled one.
	if err := v.running.WaitIdle(ctx); err != nil {
		return 0, err
	}
	return elapsed, v.Close()
}

func (v *victoriaLogs) Forms(query workload.Query) []Form {
	form := func(name, logsQL string, tolerance answer.Tolerance) Form {
		return Form{Name: name, Tolerance: tolerance, Ask: func(ctx context.Context, times workload.Range) (answer.Answer, time.Duration, error) {
			return v.ask(ctx, query, logsQL, times)
		}}
	}
	exact := answer.Exact(query.Kind)
	only := func(logsQL string) []Form { return []Form{form("", logsQL, exact)} }
	switch query.ID {
	case "Q1":
		return only(`| stats by (_time:1h) count() value`)
	case "Q2":
		return only(`{cluster="us-east"} | stats by (_time:1h) avg(duration_ms) value`)
	case "Q3":
		return only(`status:>=500 | stats by (_time:5m, service) count() value`)
	case "Q4":
		// It takes the nearest rank in a random sample, which in a long tail can be far from the exact value.
		sampled := answer.Tolerance{Error: 0.15, OfMedian: true}
		return []Form{form("", `| stats by (_time:1h, service) quantile(0.99, duration_ms) value`, sampled)}
	case "Q5":
		return []Form{
			form("count_uniq", `| stats by (_time:1h) count_uniq(user_id) value`, exact),
			form("count_uniq_hash", `| stats by (_time:1h) count_uniq_hash(user_id) value`, answer.Tolerance{Error: 0.01}),
		}
	case "Q6":
		return only(`| stats by (path) sum(bytes) value | sort by (value desc) limit 10`)
	case "Q7":
		// The case-sensitive filter finds the same rows here, and can use the Bloom filters.
		return only(`deadlock | stats count() value`)
	case "Q8a", "Q8b":
		// Sorting by time alone makes it search ever narrower ranges. A second key makes it scan once.
		filter := fmt.Sprintf("%s:=%q", query.Field, query.Value)
		return []Form{
			form("narrowing", filter+` | sort by (_time desc) limit 100`, exact),
			form("one pass", filter+` | sort by (_time desc, `+query.Field+`) limit 100`, exact),
		}
	}
	return nil
}

func (v *victoriaLogs) ask(ctx context.Context, query workload.Query, logsQL string, times workload.Range) (answer.Answer, time.Duration, error) {
	logsQL = fmt.Sprintf("_time:[%s, %s) %s", workload.Timestamp(times.Start), workload.Timestamp(times.End), logsQL)
	body := []byte(url.Values{"query": {logsQL}}.Encode())
	reply, elapsed, err := v.call(ctx, http.MethodPost, "/select/logsql/query", "application/x-www-form-urlencoded", body)
	if err != nil {
		return answer.Answer{}, 0, err
	}
	var records []answer.Record
	for line := range bytes.Lines(reply) {
		var record answer.Record
		if err := json.Unmarshal(line, &record); err != nil {
			return answer.Answer{}, 0, fmt.Errorf("%w in %q", err, line)
		}
		if at, err := time.Parse(time.RFC3339, fmt.Sprint(record["_time"])); err == nil {
			record["time"] = at.UnixMilli()
		}
		record["message"] = record["_msg"]
		records = append(records, record)
	}
	result, err := answer.New(query, records)
	return result, elapsed, err
}
