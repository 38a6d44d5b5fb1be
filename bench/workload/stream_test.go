package workload

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func TestAStreamPassesThroughItsSpanOnceWithNewIDs(t *testing.T) {
	dataset, err := Prepare(t.TempDir(), 1000)
	if err != nil {
		t.Fatal(err)
	}
	stream, err := NewStream(dataset)
	if err != nil {
		t.Fatal(err)
	}
	const rows = 20_000
	stream = stream.Over(Month, rows)
	feed, ids := stream.Feed(Batch{0, rows}, 600_000), map[string]bool{}
	var row, late int64
	for {
		body, acknowledge, err := feed.Next(nil)
		if err != nil {
			t.Fatal(err)
		} else if body == nil {
			break
		}
		for line := range bytes.Lines(body) {
			var parsed struct {
				Time    time.Time
				TraceID string `json:"trace_id"`
			}
			err := json.Unmarshal(line, &parsed)
			lookup, times := stream.Lookup(row)
			delay := stream.Arrival(row) - parsed.Time.UnixMilli()
			if err != nil || delay < 0 || delay > maxLate.Milliseconds() || times.Start != parsed.Time.UnixMilli() || !strings.Contains(lookup.DQL, parsed.TraceID) {
				t.Fatalf("row %d is %s: %v", row, line, err)
			}
			ids[parsed.TraceID], row, late = true, row+1, late+min(delay, 1)
		}
		if row < rows {
			acknowledge()
		}
	}
	if len(ids) != rows || late < rows/200 || late > rows/50 || stream.Arrival(rows) != Month.End {
		t.Errorf("%d rows have %d ids, and %d are late", row, len(ids), late)
	}
	if pending := feed.Pending(); len(pending) != 1 || pending[0] != (Batch{feed.Acknowledged(), rows}) {
		t.Errorf("%d rows are acknowledged, and %v pending", feed.Acknowledged(), pending)
	}
}
