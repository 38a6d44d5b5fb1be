package system

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/bench/process"
	"github.com/weirdb/weir/bench/workload"
)

// FromSample is the Reply.Datasource of an estimate.
const FromSample = "sampling"

const (
	narrowRequestRows = 128 << 10
	overloadPause     = 20 * time.Millisecond
)

// Sample answers a query as if it were new: without summaries, and by sampling.
func (w *Weir) Sample(ctx context.Context, query workload.Query, times workload.Range) (Reply, error) {
	reply, err := w.query(ctx, query, times, true, false)
	if err == nil && reply.Datasource != FromSample {
		err = fmt.Errorf("expected a sample, but the datasource is %q", reply.Datasource)
	}
	return reply, err
}

// LoadNarrow sends so many narrow rows as CSV. They are made on the way, since a file of them would be huge.
func (w *Weir) LoadNarrow(ctx context.Context, rows int64) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var taken atomic.Int64
	var senders sync.WaitGroup
	for range w.Upload.Connections {
		senders.Go(func() {
			for ctx.Err() == nil {
				start := taken.Add(narrowRequestRows) - narrowRequestRows
				if start >= rows {
					return
				}
				body := workload.AppendNarrow(make([]byte, 0, 32*narrowRequestRows), start, min(start+narrowRequestRows, rows), rows)
				if err := w.sendCSV(ctx, body); err != nil {
					fail(err)
				}
			}
		})
	}
	senders.Wait()
	return context.Cause(ctx)
}

func (w *Weir) sendCSV(ctx context.Context, body []byte) error {
	for deadline := time.Now().Add(pollTimeout); ; {
		reply, _, err := w.call(ctx, http.MethodPost, "/v1/ingest/"+workload.NarrowSource+"?format=csv", "text/csv", body)
		if err == nil || !strings.Contains(string(reply), `"overloaded"`) || time.Now().After(deadline) {
			return err
		}
		if err := process.Sleep(ctx, overloadPause); err != nil {
			return err
		}
	}
}
