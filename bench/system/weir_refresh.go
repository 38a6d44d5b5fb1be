package system

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/bench/workload"
)

// browserConnections is how many requests a browser makes of one server at once.
const browserConnections = 6

// Refresh asks for a dashboard's panels as a browser does, each in a request of its own.
// The time ends when the last reply has been read, and before any is decoded.
func (w *Weir) Refresh(ctx context.Context, panels []workload.Query, times workload.Range) ([]Reply, time.Duration, error) {
	bodies, failures := make([][]byte, len(panels)), make([]error, len(panels))
	var taken atomic.Int64
	var connections sync.WaitGroup
	started := time.Now()
	for range browserConnections {
		connections.Go(func() {
			for i := int(taken.Add(1)) - 1; i < len(panels); i = int(taken.Add(1)) - 1 {
				bodies[i], _, failures[i] = w.post(ctx, panels[i:i+1], times, false, true)
			}
		})
	}
	connections.Wait()
	elapsed := time.Since(started)
	if err := errors.Join(failures...); err != nil {
		return nil, 0, err
	}
	var replies []Reply
	for i, body := range bodies {
		decoded, err := decodeReplies(body, panels[i:i+1])
		if replies = append(replies, decoded...); err != nil {
			return nil, 0, err
		}
	}
	return replies, elapsed, nil
}

// RefreshAtOnce is Refresh with every panel in one request.
func (w *Weir) RefreshAtOnce(ctx context.Context, panels []workload.Query, times workload.Range) ([]Reply, time.Duration, error) {
	body, elapsed, err := w.post(ctx, panels, times, false, true)
	if err != nil {
		return nil, 0, err
	}
	replies, err := decodeReplies(body, panels)
	return replies, elapsed, err
}
