package suite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/bench/process"
	"github.com/weirdb/weir/bench/system"
	"github.com/weirdb/weir/bench/workload"
)

const (
	// overloadRepeats is more than it takes to have a shape admitted.
	overloadRepeats = 4
	// tooManyGroups is the number from which a summary cannot be meant to stay.
	tooManyGroups = 1_000_000
)

// Overload is what became of the queries that are too large, and of the fixed panels meanwhile.
type Overload struct {
	// Huge is the refusal of the huge query, and Groups the last outcome for the shape with a group for each row.
	Huge   string `json:"huge"`
	Groups string `json:"groups"`

	Refresh Timing `json:"refresh"`
	Panels  Served `json:"panels"`
	// Scanned counts the panels' answers for which no summary was used.
	Scanned int `json:"scanned"`
	// Explanation is the server's, for the first of those when it was asked again.
	Explanation string `json:"explanation,omitempty"`
}

// overload waits for the middle of the soak. The dashboard is watched from then until a little after the last query.
func (r *soakRun) overload(ctx context.Context) error {
	if err := process.Sleep(ctx, r.Duration/2); err != nil {
		return err
	}
	r.overloaded.Store(true)
	defer r.overloaded.Store(false)
	_, err := r.weir.Exact(ctx, workload.Huge(r.Retention), r.window())
	if r.Overload.Huge = clearRefusal(err); r.Overload.Huge == "" {
		return errors.Join(errors.New("the huge query was not refused for its size"), err)
	}
	for range overloadRepeats {
		reply, err := r.weir.Exact(ctx, workload.GroupForEachRow(), r.window())
		if err == nil {
			r.Overload.Groups = "answered from " + reply.Datasource
		} else if r.Overload.Groups = clearRefusal(err); r.Overload.Groups == "" {
			return fmt.Errorf("%s: %w", workload.GroupForEachRow().ID, err)
		}
		if err := process.Sleep(ctx, r.Duration/600); err != nil {
			return err
		}
	}
	if err := process.Sleep(ctx, max(r.Duration/60, 2*dashboardPause)); err != nil {
		return err
	}
	summaries, err := r.weir.Summaries(ctx)
	if kept := slices.ContainsFunc(summaries, func(s system.Summary) bool { return strings.Contains(s.Query, "trace_id") }); !kept {
		r.Overload.Groups += "; no summary of it is kept"
	} else if r.stream.Rows >= tooManyGroups {
		return fmt.Errorf("a summary of some %d groups was neither refused nor evicted", r.stream.Rows)
	}
	return err
}

// clearRefusal returns the message of an error that blames the query's size, and otherwise nothing.
func clearRefusal(err error) string {
	if refusal, ok := errors.AsType[*system.Refusal](err); ok && (refusal.Code == "memory_limit" || refusal.Code == "limit_exceeded") {
		return refusal.Message
	}
	return ""
}

func (r *soakRun) watchOverload(ctx context.Context, panels []workload.Query, replies []system.Reply, elapsed time.Duration) (err error) {
	o := &r.Overload
	o.Refresh.add(elapsed, 0)
	for i, panel := range panels {
		if o.Panels.add(replies[i], r.stream.Rows); replies[i].Datasource == system.FromSummaries {
			continue
		}
		if o.Scanned++; o.Scanned == 1 {
			o.Explanation, err = r.weir.Explain(ctx, panel, r.window())
		}
	}
	return err
}

// Harmless reports whether every panel kept its summary. It lets some answers scan much besides, as those just after a delete must.
func (o *Overload) Harmless() bool {
	return o.Scanned == 0 && 2*o.Panels.Accelerated > o.Panels.Answers
}
