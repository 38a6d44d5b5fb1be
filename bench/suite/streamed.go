package suite

import (
	"context"
	"time"

	"github.com/weirdb/weir/bench/system"
	"github.com/weirdb/weir/bench/workload"
)

// StreamedLoads has an entry in each list for each load of rows that were made on the way.
type StreamedLoads struct {
	// Wall and CPU are nanoseconds a row. CPU is the server's.
	Wall        []float64 `json:"wall_nanoseconds"`
	CPU         []float64 `json:"cpu_nanoseconds"`
	BytesPerRow []float64 `json:"bytes_per_row"`
	PeakMemory  int64     `json:"peak_memory_bytes"`
}

// load sends a running server the stream's span from one row on. The clocks
// stop when its summaries have caught up and it has sealed, saved and exited.
func (l *StreamedLoads) load(ctx context.Context, weir *system.Weir, stream workload.Stream, first int64) error {
	started, usedBefore := time.Now(), weir.CPU()
	if err := weir.Send(ctx, stream.Feed(workload.Batch{First: first, End: stream.Rows}, weir.Upload.RequestBytes)); err != nil {
		return err
	}
	if _, err := weir.WaitForSummaries(ctx); err != nil {
		return err
	}
	if err := weir.Close(); err != nil {
		return err
	}
	rows := float64(stream.Rows - first)
	l.Wall, l.CPU = append(l.Wall, float64(time.Since(started))/rows), append(l.CPU, float64(weir.CPU()-usedBefore)/rows)
	size, err := weir.DiskBytes()
	l.BytesPerRow, l.PeakMemory = append(l.BytesPerRow, float64(size)/float64(stream.Rows)), max(l.PeakMemory, weir.PeakMemory())
	return err
}

// withFuture extends a range by the days that a phase may go on into. Summaries admitted with it follow new rows, as they do for a range that ends now.
func withFuture(times workload.Range) workload.Range {
	return workload.Range{Start: times.Start, End: times.End + (48 * time.Hour).Milliseconds()}
}

// sendMeanwhile sends a feed in the background. The channel gets the outcome.
func sendMeanwhile(ctx context.Context, weir *system.Weir, feed *workload.Feed) <-chan error {
	sent := make(chan error, 1)
	go func() { sent <- weir.Send(ctx, feed) }()
	return sent
}
