package weir

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/db/session"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/flow"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/udf/native"
)

// Rows is the whole result of a query.
type Rows struct {
	Columns []string
	// Values has a slice for each row. A value is nil, a bool, int64, float64, string, []byte, time.Time,
	// time.Duration, json.RawMessage or []any. A numeric is its text.
	Values [][]any
}

// Scan replaces a slice, to which dst points, by the rows. An element is a struct with a field for each column,
// or else the value of the only column. A null needs a pointer, a slice, a map or an interface.
func (r Rows) Scan(dst any) error {
	list := reflect.ValueOf(dst)
	if list.Kind() != reflect.Pointer || list.Elem().Kind() != reflect.Slice {
		return fmt.Errorf("weir: Scan needs a pointer to a slice, not %T", dst)
	}
	scanned := reflect.MakeSlice(list.Type().Elem(), len(r.Values), len(r.Values))
	scan, err := native.Scanner(scanned.Type().Elem(), r.Columns)
	for i := 0; i < len(r.Values) && err == nil; i++ {
		err = scan(scanned.Index(i), r.Values[i])
	}
	if err != nil {
		return fmt.Errorf("weir: %w", err)
	}
	list.Elem().Set(scanned)
	return nil
}

// Exec runs SQL, and returns how many rows its last statement changed or gave. Several statements
// are one transaction unless they change definitions. Only a single statement may have arguments: $1, $2 and so on.
func (d *DB) Exec(ctx context.Context, text string, args ...any) (int64, error) {
	return d.run(ctx, &client{}, text, args)
}

// Query is Exec for the rows of the last statement that gives any.
func (d *DB) Query(ctx context.Context, text string, args ...any) (Rows, error) {
	c := &client{account: d.inner.OpenQueryAccount()}
	defer c.account.Close()
	if _, err := d.run(ctx, c, text, args); err != nil {
		return Rows{}, err
	}
	return c.rows, nil
}

func (d *DB) run(ctx context.Context, c *client, text string, args []any) (int64, error) {
	var last session.Outcome
	err := d.use(ctx, func(ctx context.Context) (err error) {
		s := d.inner.SQL.NewSession()
		defer s.Close()
		if len(args) > 0 {
			last, err = execute(ctx, s, c, text, args)
		} else {
			err = s.Script(ctx, text, c, func(outcome session.Outcome) error {
				last = outcome
				return nil
			})
		}
		if err == nil && s.Status() != 'I' {
			return types.Errorf(types.ActiveTransaction, "the transaction was rolled back: it must begin and end in one call")
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return last.Rows, nil
}

func execute(ctx context.Context, s *session.Session, c *client, text string, args []any) (none session.Outcome, _ error) {
	statements, err := sql.Parse(text)
	if err != nil {
		return none, err
	} else if len(statements) != 1 || statements[0].Params != len(args) {
		return none, types.Errorf(types.SyntaxError, "%d arguments need one statement, whose highest parameter is $%[1]d", len(args))
	}
	params := make([]sql.Param, len(args))
	for i, arg := range args {
		if params[i], err = native.Param(arg); err != nil {
			return none, types.Errorf(types.AsError(err).Code, "argument $%d: %v", i+1, err)
		}
	}
	return s.Execute(ctx, statements[0], params, c)
}

// Insert adds all the rows of a slice to a table, or none. A row is a struct, whose fields name the columns
// that it gives, or a []any with a value for each of the table's columns.
//
// A field's column is its name in snake_case, or what a tag such as `weir:"id"` says. `weir:"-"` leaves it out.
func (d *DB) Insert(ctx context.Context, table string, rows any) error {
	list := reflect.ValueOf(rows)
	if list.Kind() != reflect.Slice || list.Type().Elem().Kind() != reflect.Struct && list.Type().Elem() != reflect.TypeFor[[]any]() {
		return fmt.Errorf("weir: Insert needs a slice of structs or of []any, not %T", rows)
	}
	c := &client{source: list}
	text := "COPY " + builtin.QuoteIdentifier(table)
	if list.Type().Elem().Kind() == reflect.Struct {
		var names []string
		c.fields = native.Fields(list.Type().Elem())
		for _, field := range c.fields {
			names = append(names, builtin.QuoteIdentifier(field.Column))
		}
		if names == nil {
			return fmt.Errorf("weir: %s has no exported fields", list.Type().Elem())
		}
		text += " (" + strings.Join(names, ", ") + ")"
	}
	_, err := d.run(ctx, c, text+" FROM STDIN", nil)
	return err
}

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
	batch, size := &column.Changes{}, 0
	for range columns {
		batch.Vectors = append(batch.Vectors, new(column.Vector))
	}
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
		batch.Rows, size = 0, 0
		for _, v := range batch.Vectors {
			v.Reset()
		}
	}
	return nil
}

func (c *client) cell(row reflect.Value, i int) reflect.Value {
	if c.fields == nil {
		return row.Index(i)
	}
	return row.FieldByIndex(c.fields[i].Index)
}
