package httpapi

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/table"
)

// databaseCollector reads the engine's own figures at each scrape.
type databaseCollector struct{ db *db.DB }

func (c databaseCollector) Describe(out chan<- *prometheus.Desc) {
	prometheus.DescribeByCollect(c, out)
}

func (c databaseCollector) Collect(out chan<- prometheus.Metric) {
	s := sample{out: out}

	store := c.db.Store.Stats()
	send(s, "store_head_rows", "Rows not yet sealed.", store.HeadRows)
	send(s, "store_head_bytes", "Memory held by rows not yet sealed.", store.HeadBytes)
	send(s, "store_series", "Metric series written in the last day, which --max-series bounds.", store.Series)
	send(s, "store_segments", "Sealed segments.", store.Segments)
	send(s, "store_segment_rows", "Rows in segments.", store.SegmentRows)
	send(s, "store_segment_bytes", "Stored size of the segments.", store.SegmentBytes)
	send(s, "store_log_objects", "Log objects that a restart would replay.", store.LogObjects)
	send(s, "store_log_bytes", "Bytes of log that a restart would replay.", store.LogBytes)
	send(s, "store_idempotency_keys", "Idempotency keys held.", store.Keys)
	send(s, "store_commits_total", "Group commits.", store.Commits)
	send(s, "store_seals_total", "Seals of the head.", store.Seals)
	send(s, "store_compactions_total", "Compactions.", store.Compactions)
	send(s, "store_write_failures_total", "Failed writes to the log.", store.WriteFailures)
	send(s, "store_seal_failures_total", "Failed seals.", store.SealFailures)
	send(s, "store_compaction_failures_total", "Failed compactions.", store.CompactionFailures)
	send(s, "store_collect_failures_total", "Failed deletions of unused objects.", store.CollectFailures)
	collectRemovals(s, store)

	send(s, "cache_bytes", "Memory held by the segment cache.", store.Cache.Bytes)
	send(s, "cache_limit_bytes", "Limit of the segment cache.", store.Cache.Limit)
	send(s, "cache_hits_total", "Reads served by the segment cache.", store.Cache.Hits)
	send(s, "cache_misses_total", "Reads that missed the segment cache.", store.Cache.Misses)
	send(s, "cache_evictions_total", "Entries evicted from the segment cache.", store.Cache.Evictions)

	summaries := c.db.Summaries.Report()
	var lag uint64
	for _, info := range summaries.Summaries {
		lag = max(lag, info.LagRows)
	}
	send(s, "summaries", "Summaries maintained.", summaries.Maintained)
	send(s, "summary_bytes", "Memory held by summaries.", summaries.Bytes)
	send(s, "summary_limit_bytes", "Limit of the summaries' memory.", summaries.BudgetBytes)
	send(s, "summary_lag_rows", "Rows that the summary furthest behind has yet to apply.", lag)
	send(s, "summary_hits_total", "Aggregates answered from a summary.", summaries.Hits)
	send(s, "summary_admissions_total", "Summaries admitted.", summaries.Admitted)
	send(s, "summary_evictions_total", "Summaries evicted for memory.", summaries.Evicted)
	send(s, "summary_retirements_total", "Summaries retired as unused.", summaries.Retired)

	if w := c.db.Warehouse; w != nil {
		stats, failing := w.Stats(), 0
		if w.Trouble() != nil {
			failing = 1
		}
		send(s, "warehouse_failing", "1 if the last attempt to load or remove rows failed.", failing)
		send(s, "warehouse_backlog_bytes", "Sealed rows that wait to be loaded.", stats.BacklogBytes)
		send(s, "warehouse_backlog_limit_bytes", "The backlog at which writes are refused.", w.Offloading().BacklogBytes)
		send(s, "warehouse_loaded_rows_total", "Rows loaded and verified.", stats.LoadedRows)
		send(s, "warehouse_failures_total", "Failed attempts to load or remove rows.", stats.Failures)
		send(s, "warehouse_statements_total", "Statements sent to read rows.", stats.Statements)
		send(s, "warehouse_returned_rows_total", "Rows and groups that those statements returned.", stats.ReturnedRows)
	}

	writes, queries := c.db.MemoryInUse()
	send(s, "memory_write_bytes", "Memory held by running writes.", writes)
	send(s, "memory_query_bytes", "Memory held by running queries and their answers.", queries)
}

// maxReportedTables bounds the only labels that clients choose. The largest tables are reported.
const maxReportedTables = 256

func collectRemovals(s sample, store table.Stats) {
	send(s, "store_pending_deletes", "Deletes whose rows are hidden but may still be stored.", store.PendingDeletes)
	send(s, "store_deletes_total", "Deletes committed.", store.Deletes)
	send(s, "store_deleted_rows_total", "Rows removed by deletes.", store.DeletedRows)
	send(s, "store_rewrites_total", "Segments rewritten without their deleted or expired rows.", store.Rewrites)
	send(s, "store_delete_failures_total", "Failed deletes.", store.DeleteFailures)
	send(s, "store_rewrite_failures_total", "Failed attempts to remove deleted or expired rows from a segment.", store.RewriteFailures)
	send(s, "store_retention_failures_total", "Failed attempts to raise the retention floors.", store.RetentionFailures)
	send(s, "store_future_overflows_total", "Checks that found a size limit passed because of rows dated in the future.", store.FutureOverflows)

	slices.SortStableFunc(store.Tables, func(a, b table.TableStats) int { return cmp.Compare(b.SegmentBytes, a.SegmentBytes) })
	for _, t := range store.Tables[:min(len(store.Tables), maxReportedTables)] {
		s := s.with("namespace", t.Table.Namespace).with("index", t.Table.Index)
		send(s, "table_segment_bytes", "Stored size of a table's segments, which size limits bound.", t.SegmentBytes)
		send(s, "table_segment_rows", "Rows in a table's segments, with dead ones not yet removed.", t.SegmentRows)
		if t.Floor > column.MinTime {
			send(s, "table_floor_timestamp_seconds", "The time before which retention has removed a table's rows.", float64(t.Floor)/1e9)
		}
	}
}
