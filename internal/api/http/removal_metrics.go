package httpapi

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/table"
)

// maxReportedTables bounds the only labels that clients choose. The largest tables are reported.
const maxReportedTables = 256

var (
	tableLabels = []string{"namespace", "index"}
	tableBytes  = prometheus.NewDesc("weir_table_segment_bytes", "Stored size of a table's segments, which size limits bound.", tableLabels, nil)
	tableRows   = prometheus.NewDesc("weir_table_segment_rows", "Rows in a table's segments, with dead ones not yet removed.", tableLabels, nil)
	tableFloor  = prometheus.NewDesc("weir_table_floor_timestamp_seconds", "The time before which retention has removed a table's rows.", tableLabels, nil)
)

func collectRemovals(out chan<- prometheus.Metric, store table.Stats, gauge, counter func(name, help string, value int64)) {
	gauge("store_pending_deletes", "Deletes whose rows are hidden but may still be stored.", store.PendingDeletes)
	counter("store_deletes_total", "Deletes committed.", store.Deletes)
	counter("store_deleted_rows_total", "Rows removed by deletes.", store.DeletedRows)
	counter("store_rewrites_total", "Segments rewritten without their deleted or expired rows.", store.Rewrites)
	counter("store_delete_failures_total", "Failed deletes.", store.DeleteFailures)
	counter("store_rewrite_failures_total", "Failed attempts to remove deleted or expired rows from a segment.", store.RewriteFailures)
	counter("store_retention_failures_total", "Failed attempts to raise the retention floors.", store.RetentionFailures)
	counter("store_future_overflows_total", "Checks that found a size limit passed because of rows dated in the future.", store.FutureOverflows)

	slices.SortStableFunc(store.Tables, func(a, b table.TableStats) int { return cmp.Compare(b.SegmentBytes, a.SegmentBytes) })
	for _, t := range store.Tables[:min(len(store.Tables), maxReportedTables)] {
		send := func(desc *prometheus.Desc, value float64) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, t.Table.Namespace, t.Table.Index)
		}
		send(tableBytes, float64(t.SegmentBytes))
		send(tableRows, float64(t.SegmentRows))
		if t.Floor > column.MinTime {
			send(tableFloor, float64(t.Floor)/1e9)
		}
	}
}
