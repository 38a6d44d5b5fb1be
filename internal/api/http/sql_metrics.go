package httpapi

import (
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/db/session"
	"github.com/weirdb/weir/internal/stream/view"
)

// sqlCollector reads the figures of SQL's tables and views at each scrape.
type sqlCollector struct{ db *db.DB }

// Describe lists nothing, since views come and go.
func (sqlCollector) Describe(chan<- *prometheus.Desc) {}

func (c sqlCollector) Collect(out chan<- prometheus.Metric) {
	s, tables := sample{out: out}, c.db.Tables.Stats()
	send(s, "sql_tables", "SQL tables.", tables.Tables)
	send(s, "sql_table_rows", "Rows in SQL tables.", tables.Rows)
	send(s, "sql_table_bytes", "Size of SQL tables.", tables.Bytes)
	send(s, "sql_table_position", "Position of the last commit.", tables.Position)
	send(s, "sql_table_log_bytes", "Bytes of the tables' log that are kept.", tables.LogBytes)
	send(s, "sql_table_replay_bytes", "Bytes of the tables' log since their last checkpoint.", tables.ReplayBytes)
	send(s, "sql_table_commits_total", "Commits to SQL tables.", tables.Commits)
	send(s, "sql_table_syncs_total", "Log objects that held those commits.", tables.Syncs)
	send(s, "sql_table_commit_failures_total", "Failed writes to the tables' log.", tables.CommitFailures)
	send(s, "sql_table_checkpoints_total", "Checkpoints of SQL tables.", tables.Checkpoints)
	send(s, "sql_table_checkpoint_failures_total", "Failed checkpoints of SQL tables.", tables.CheckpointFailures)

	collectConnectors(s, c.db.SQL)

	saved := c.db.Views.Checkpoints()
	send(s, "view_checkpoints_total", "Checkpoints of views.", saved.Count)
	send(s, "view_checkpoint_failures_total", "Failed checkpoints of views.", saved.Failures)
	send(s, "view_checkpoint_bytes_total", "Bytes that checkpoints of views have stored.", saved.UploadedBytes)
	if !saved.At.IsZero() {
		send(s, "view_checkpoint_position", "Position of the last checkpoint of views.", saved.Position)
		send(s, "view_checkpoint_timestamp_seconds", "When the last checkpoint of views was made.", saved.At.Unix())
		send(s, "view_checkpoint_duration_seconds", "How long the last checkpoint of views took.", saved.Took.Seconds())
	}
	send(s, "view_cache_bytes", "Memory held by the cached state of all views.", c.db.Views.StateBytes())
	for _, stats := range c.db.Views.Stats() {
		// The id tells a view from the one that is being built to replace it.
		collectView(s.with("view", stats.Name).with("id", strconv.FormatUint(stats.ID, 10)), stats)
	}
}

func collectView(s sample, v view.Stats) {
	send(s.with("state", string(v.Phase)), "view_state", "1 for the state that a view is in.", 1)
	send(s, "view_rows", "Rows in a view.", v.Rows)
	send(s, "view_workers", "A view's parallelism.", v.Workers)
	send(s, "view_queue_commits", "Commits that a view has yet to apply.", v.Queued)
	send(s, "view_lag_seconds", "Age of the oldest commit that a view has yet to apply.", v.Lag.Seconds())
	send(s, "view_backfill_ratio", "Share of its input that a view's backfill has read.", v.Progress)
	send(s, "view_errors_total", "Expressions that failed on a row, and gave null.", v.Errors)
	send(s, "view_restarts_total", "Restarts of a view from its checkpoint.", v.Restarts)
	for place, operator := range v.Operators {
		kind, _, _ := strings.Cut(session.DescribeOperator(operator), " ")
		for worker, w := range operator.Workers {
			s := s.with("operator", strconv.Itoa(place)).with("kind", kind).with("worker", strconv.Itoa(worker))
			send(s, "operator_rows_in_total", "Rows that an operator was given.", w.RowsIn)
			send(s, "operator_rows_out_total", "Rows that an operator gave.", w.RowsOut)
			send(s, "operator_queue_rows", "Rows or groups that an operator holds back until its step ends.", w.Pending)
			send(s, "operator_cpu_seconds_total", "Time that an operator was busy.", w.Busy.Seconds())
			send(s.with("place", "memory"), "operator_state_bytes", "Size of an operator's state.", w.StateBytes)
			send(s.with("place", "disk"), "operator_state_bytes", "Size of an operator's state.", operator.DiskBytes[worker])
		}
	}
}
