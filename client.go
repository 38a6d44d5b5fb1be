package weir

import (
	"context"
	"reflect"
	"slices"

	"github.com/weirdb/weir/internal/db/session"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/flow"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/udf/native"
)

// client is a session.Client. It keeps rows if it has an account, and gives those of its source, if that is valid.
type client struct {
	account *memory.Account
	columns []types.Column
	rows    Rows

	source reflect.Value
	fields []native.Field
}

func namesOf(columns []types.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

func valuesAt(columns []types.Column, changes *column.Changes, row int) []any {
	values := make([]any, len(columns))
	for i, c := range columns {
		values[i] = types.ToGo(c.Type, changes.Vectors[i].At(row))
	}
	return values
}

func (c *client) Begin(result session.Result) error {
	if result.Streams {
		return types.Errorf(types.FeatureNotSupported, "changes() never ends; use Table.Subscribe")
	}
	c.columns, c.rows = result.Columns, Rows{Columns: namesOf(result.Columns)}
	return nil
}

func (c *client) Rows(changes *column.Changes) error {
	const valueBytes = 32
	if c.account == nil {
		return nil
	}
	size := changes.Rows * (1 + len(c.columns)) * valueBytes
	for row := range changes.Rows {
		for i := range c.columns {
			size += len(changes.Vectors[i].At(row).Text())
		}
	}
	if err := c.account.Grow(int64(size)); err != nil {
		return err
	}
	for row := range changes.Rows {
		c.rows.Values = append(c.rows.Values, valuesAt(c.columns, changes, row))
	}
	return nil
}

func (c *client) Notice(*types.Error) {}

func (c *client) CopyIn(_ context.Context, columns []types.Column, _ sql.Options, emit flow.Emit) error {
	// maxBatchBytes keeps a batch of long texts within what a vector holds.
	const maxBatchBytes = 4 << 20
	if !c.source.IsValid() {
		return types.Errorf(types.FeatureNotSupported, "there is no standard input to copy from; use Insert")
	}
	batch, size := column.NewChanges(len(columns)), 0
	for at := range c.source.Len() {
		row := c.source.Index(at)
		if c.fields == nil && row.Len() != len(columns) {
			return types.Errorf(types.BadCopyFileFormat, "row %d has %d values for %d columns", at, row.Len(), len(columns))
		}
		for i, target := range columns {
			v, err := native.Encode(target.Type, c.cell(row, i))
			if err != nil {
				return types.Errorf(types.AsError(err).Code, "row %d, column %s: %v", at, target.Name, err)
			}
			batch.Vectors[i].Append(v)
			size += len(v.Text())
		}
		if batch.Rows++; batch.Rows < column.MaxRows && size < maxBatchBytes && at+1 < c.source.Len() {
			continue
		} else if err := emit(&column.Changes{Rows: batch.Rows, Vectors: slices.Clone(batch.Vectors)}); err != nil {
			return err
		}
		batch.Reset()
		size = 0
	}
	return nil
}

func (c *client) cell(row reflect.Value, i int) reflect.Value {
	if c.fields == nil {
		return row.Index(i)
	}
	return row.FieldByIndex(c.fields[i].Index)
}
