package weir

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/weirdb/weir/internal/db/session"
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
