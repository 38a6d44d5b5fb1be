package session

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/stream/view"
)

var viewsTable = statusTable{rows: viewRows, columns: []sql.Column{
	{Name: "name", Type: types.Text}, {Name: "id", Type: types.Int8}, {Name: "state", Type: types.Text},
	{Name: "progress", Type: types.Float8}, {Name: "parallelism", Type: types.Int4}, {Name: "rows", Type: types.Int8},
	{Name: "position", Type: types.Int8}, {Name: "checkpoint_position", Type: types.Int8},
	{Name: "queue", Type: types.Int8}, {Name: "lag_ms", Type: types.Float8}, {Name: "cpu_ms", Type: types.Float8},
	{Name: "memory_bytes", Type: types.Int8}, {Name: "disk_bytes", Type: types.Int8},
	{Name: "errors", Type: types.Int8}, {Name: "last_error", Type: types.Text},
	{Name: "restarts", Type: types.Int8}, {Name: "failure", Type: types.Text},
}}

var operatorsTable = statusTable{rows: operatorRows, columns: []sql.Column{
	{Name: "view", Type: types.Text}, {Name: "view_id", Type: types.Int8}, {Name: "operator", Type: types.Int4},
	{Name: "worker", Type: types.Int4}, {Name: "rows_in", Type: types.Int8}, {Name: "rows_out", Type: types.Int8},
	{Name: "queue", Type: types.Int8}, {Name: "lag_ms", Type: types.Float8}, {Name: "cpu_ms", Type: types.Float8},
	{Name: "memory_bytes", Type: types.Int8}, {Name: "disk_bytes", Type: types.Int8}, {Name: "description", Type: types.Text},
	{Name: "inputs", Type: types.JSONB},
}}

func viewRows(e *Engine) (rows [][]column.Value) {
	for _, s := range e.options.Views.Stats() {
		var busy time.Duration
		var inMemory, onDisk int64
		for _, operator := range s.Operators {
			for worker, w := range operator.Workers {
				busy, inMemory, onDisk = busy+w.Busy, inMemory+w.StateBytes, onDisk+operator.DiskBytes[worker]
			}
		}
		rows = append(rows, []column.Value{
			column.StringValue(s.Name), column.UintValue(s.ID), column.StringValue(string(s.Phase)),
			column.FloatValue(s.Progress), column.IntValue(int64(s.Workers)), column.IntValue(s.Rows),
			column.UintValue(s.Position), column.UintValue(s.CheckpointPosition),
			column.IntValue(s.Queued), millis(s.Lag), millis(busy), column.IntValue(inMemory), column.IntValue(onDisk),
			column.IntValue(s.Errors), errorText(s.LastError), column.IntValue(s.Restarts), errorText(s.Cause),
		})
	}
	return rows
}

// DescribeOperator returns an operator's line of the plan.
func DescribeOperator(operator view.OperatorStats) string {
	if operator.Node == nil {
		return storeOperator
	}
	return operator.Node.String()
}

// inputsOf lists the numbers of the operators that feed one.
func inputsOf(s view.Stats, operator view.OperatorStats) column.Value {
	nodes := []plan.Node{s.Plan}
	if operator.Node != nil {
		nodes = operator.Node.Inputs()
	}
	var numbers []string
	for _, node := range nodes {
		if at := slices.IndexFunc(s.Operators, func(other view.OperatorStats) bool { return other.Node == node }); at >= 0 {
			numbers = append(numbers, strconv.Itoa(at))
		}
	}
	list, _ := types.Parse(types.JSONB, "["+strings.Join(numbers, ",")+"]", nil) // It holds only numbers.
	return list
}

func operatorRows(e *Engine) (rows [][]column.Value) {
	for _, s := range e.options.Views.Stats() {
		for at, operator := range s.Operators {
			inputs := inputsOf(s, operator)
			for worker, w := range operator.Workers {
				rows = append(rows, []column.Value{
					column.StringValue(s.Name), column.UintValue(s.ID), column.IntValue(int64(at)),
					column.IntValue(int64(worker)), column.IntValue(w.RowsIn), column.IntValue(w.RowsOut),
					column.IntValue(w.Pending), millis(s.Lag), millis(w.Busy),
					column.IntValue(w.StateBytes), column.IntValue(operator.DiskBytes[worker]), column.StringValue(DescribeOperator(operator)), inputs,
				})
			}
		}
	}
	return rows
}
