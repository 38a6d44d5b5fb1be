package session

import (
	"context"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/access"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql"
)

// statusTable is a system table about running things.
type statusTable struct {
	columns []sql.Column
	rows    func(*Engine) [][]column.Value
	// gather is in place of rows, for a table that asks other shards.
	gather func(context.Context, *Engine) ([][]column.Value, error)
}

// statusTables are in the schema pg_catalog, so that they need no prefix.
var statusTables = map[string]statusTable{
	"weir_views": viewsTable, "weir_operators": operatorsTable, "weir_subscriptions": subscriptionsTable,
	"weir_feeds": feedsTable, "weir_sinks": sinksTable, "weir_topics": topicsTable, "weir_consumers": consumersTable,
	"weir_sources": sourcesTable, "weir_tables": tablesTable, "weir_checkpoints": checkpointsTable,
}

func (e *Engine) statusRelation(name string) *sql.Relation {
	table, found := statusTables[name]
	if !found {
		return nil
	}
	return &sql.Relation{
		Kind: sql.SystemTable, Schema: systemSchema, Name: name, Columns: table.columns,
		Produce: func(ctx context.Context, emit func(*column.Changes) error) error {
			if err := access.From(ctx).Need(access.Inspect); err != nil {
				return err
			}
			if table.gather == nil {
				return emitRows(table.rows(e), emit)
			}
			rows, err := table.gather(ctx, e)
			if err != nil {
				return err
			}
			return emitRows(rows, emit)
		},
	}
}

func millis(d time.Duration) column.Value { return column.FloatValue(float64(d.Microseconds()) / 1000) }

func errorText(err error) column.Value {
	if err == nil {
		return column.Value{}
	}
	return sqlText(AsError(err).Message)
}

// sqlText replaces what SQL's text cannot hold.
func sqlText(text string) column.Value {
	return column.StringValue(strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "?"), "?"))
}

func optionalText(text string) column.Value {
	if text == "" {
		return column.Value{}
	}
	return sqlText(text)
}

func optionalTime(at time.Time) column.Value {
	if at.IsZero() {
		return column.Value{}
	}
	return column.IntValue(at.UnixMicro())
}
