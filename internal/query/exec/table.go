package exec

import (
	"context"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
)

// Table is computed rows, held as named columns.
type Table struct {
	Rows    int
	Names   []string
	Vectors []*column.Vector

	// following estimates the rows in the batches that come after this one.
	following int
	// times, unless empty, holds the time of every row.
	times column.Range
}

func (t *Table) add(name string, v *column.Vector) {
	t.Names, t.Vectors = append(t.Names, name), append(t.Vectors, v)
}

// Len implements column.Columns.
func (t *Table) Len() int { return t.Rows }

// Column implements column.Columns.
func (t *Table) Column(_ context.Context, name string) (*column.Vector, error) {
	if i := slices.Index(t.Names, name); i >= 0 {
		return t.Vectors[i], nil
	}
	return column.Constant(column.Value{}, t.Rows), nil
}

// FieldNames implements column.Columns.
func (t *Table) FieldNames(context.Context) ([]string, error) {
	return slices.Sorted(slices.Values(t.Names)), nil
}
