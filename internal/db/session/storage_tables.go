package session

import (
	"context"
	"time"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
)

var sourcesTable = statusTable{gather: sourceRows, columns: []sql.Column{
	{Name: "namespace", Type: types.Text}, {Name: "index", Type: types.Text}, {Name: "source", Type: types.Text},
	{Name: "rows", Type: types.Int8}, {Name: "unsealed_rows", Type: types.Int8}, {Name: "unsealed_bytes", Type: types.Int8}, {Name: "bytes", Type: types.Int8},
	{Name: "oldest", Type: types.TimestampTZ}, {Name: "newest", Type: types.TimestampTZ}, {Name: "warehouse_rows", Type: types.Int8},
}}

var tablesTable = statusTable{rows: tableRows, columns: []sql.Column{
	{Name: "name", Type: types.Text}, {Name: "kind", Type: types.Text}, {Name: "rows", Type: types.Int8}, {Name: "bytes", Type: types.Int8},
}}

var checkpointsTable = statusTable{rows: checkpointRows, columns: []sql.Column{
	{Name: "count", Type: types.Int8}, {Name: "failures", Type: types.Int8}, {Name: "uploaded_bytes", Type: types.Int8},
	{Name: "position", Type: types.Int8}, {Name: "taken_at", Type: types.TimestampTZ}, {Name: "took_ms", Type: types.Float8},
}}

func sourceRows(ctx context.Context, e *Engine) (rows [][]column.Value, _ error) {
	sources, err := e.Sources(ctx)
	for _, s := range sources {
		var name column.Value
		if !s.Unlisted {
			name = sqlText(s.Source)
		}
		rows = append(rows, []column.Value{
			column.StringValue(s.Table.Namespace), column.StringValue(s.Table.Index), name,
			column.IntValue(int64(s.Rows)), column.IntValue(s.HeadRows), column.IntValue(s.HeadBytes), column.IntValue(s.SegmentBytes),
			optionalTime(time.Unix(0, s.MinTime)), optionalTime(time.Unix(0, s.MaxTime)), column.IntValue(s.WarehouseRows),
		})
	}
	return rows, err
}

func tableRows(e *Engine) (rows [][]column.Value) {
	for _, o := range e.Catalog().All() {
		if o.Kind == catalog.Table || o.Kind == catalog.MaterializedView {
			count, bytes := e.sizeOf(o)
			rows = append(rows, []column.Value{column.StringValue(o.Name), column.StringValue(string(o.Kind)), column.IntValue(count), column.IntValue(bytes)})
		}
	}
	return rows
}

func checkpointRows(e *Engine) [][]column.Value {
	s := e.options.Views.Checkpoints()
	return [][]column.Value{{
		column.IntValue(s.Count), column.IntValue(s.Failures), column.IntValue(s.UploadedBytes), column.UintValue(s.Position), optionalTime(s.At), millis(s.Took),
	}}
}
