package sqltest

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/db/session"
	"github.com/weirdb/weir/internal/query/dql"
)

// clock starts at 2026-10-28 12:00 UTC, and moves only when it is told to.
type clock struct{ passed atomic.Int64 }

func (c *clock) now() time.Time {
	return time.Date(2026, 10, 28, 12, 0, 0, 0, time.UTC).Add(time.Duration(c.passed.Load()))
}

// TestScripts runs testdata.
//
//	sql [other]    runs each line, in a second session if asked, and shows its rows or its tag
//	log source=S    stores JSON lines in the logs
//	delete    deletes the rows of a DQL selector
//	wait for=D    moves the clock
//	restart, crash
//	produce topic=T [partition=P] [time=MS]    stores each line, as [KEY =>] VALUE, and waits for the feeds
//	consume topic=T until=N [from=OFFSET]    waits for N records, and shows them
//	grow topic=T partitions=N, recreate topic=T
//	await    waits for a condition to be true
func TestScripts(t *testing.T) {
	t.Parallel()
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		t.Parallel()
		var clock clock
		r := Open(t, db.Options{Manual: true, Now: clock.now})
		other := r.Another()
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var out strings.Builder
			switch d.Cmd {
			case "sql":
				on := r
				if d.HasArg("other") {
					on = other
				}
				for line := range strings.Lines(strings.ReplaceAll(d.Input, "\n ", " ")) {
					out.WriteString(show(on, line))
				}
			case "log":
				r.Log(d.CmdArgs[0].Vals[0], d.Input)
			case "delete":
				deleted, err := r.DB.Delete(t.Context(), db.Deletion{Request: dql.Request{Text: d.Input}})
				r.Must(err)
				fmt.Fprintln(&out, deleted.Rows, "deleted")
			case "produce", "consume", "grow", "recreate":
				return topicCommand(r, d)
			case "await":
				r.Await(d.Input, "t")
			case "wait":
				passed, err := time.ParseDuration(d.CmdArgs[0].Vals[0])
				r.Must(err)
				clock.passed.Add(int64(passed))
			case "restart", "crash":
				other.Session.Close()
				map[string]func(){"restart": r.Restart, "crash": r.Crash}[d.Cmd]()
				other = r.Another()
			default:
				t.Fatalf("unknown command %s", d.Cmd)
			}
			return out.String()
		})
	})
}

func show(r *Rig, text string) string {
	answer, err := r.Try(text)
	var lines []string
	for _, notice := range answer.Notices {
		lines = append(lines, "notice: "+notice)
	}
	switch rows := answer.Lines(); {
	case err != nil:
		e := session.AsError(err)
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("error %s: %s  %s", e.Code, e.Message, e.Detail)))
	case answer.Columns == nil:
		lines = append(lines, answer.Tag())
	case answer.Command == "EXPLAIN":
		lines = append(lines, slices.DeleteFunc(rows, func(row string) bool { return row == "" })...)
	default:
		if !strings.Contains(text, "ORDER BY") {
			slices.Sort(rows)
		}
		lines = append(lines, "["+strings.Join(rows, "; ")+"]")
	}
	return strings.Join(lines, "\n") + "\n"
}
