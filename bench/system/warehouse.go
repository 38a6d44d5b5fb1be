package system

import (
	"context"
	"fmt"

	"github.com/weirdb/weir/bench/process"
	"github.com/weirdb/weir/bench/workload"
)

// Exact answers a query without sampling, from summaries if it can.
func (w *Weir) Exact(ctx context.Context, query workload.Query, times workload.Range) (Reply, error) {
	return w.query(ctx, query, times, false, true)
}

// WaitForWarehouse returns once this process has loaded so many rows into its warehouse.
func (w *Weir) WaitForWarehouse(ctx context.Context, rows int64) error {
	return w.poll(ctx, "the rows to be loaded into the warehouse", func() (bool, error) {
		metrics, err := w.Metrics(ctx)
		if err != nil {
			return false, err
		}
		loaded, found := metrics["weir_warehouse_loaded_rows_total"]
		if !found || loaded > float64(rows) {
			return false, fmt.Errorf("%d rows were written, but the metrics count %.0f as loaded", rows, loaded)
		}
		if loaded == float64(rows) {
			return true, nil
		}
		return false, process.Sleep(ctx, 10*pollInterval) // A scrape is too much work to repeat sooner.
	})
}
