package monitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirdb/weir/internal/config/strict"
	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/db/session"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/flow"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// maxSQLBytes bounds the text held of one answer.
const maxSQLBytes = 8 << 20

var errNotAQuery = errors.New("it must be one SELECT that ends, without parameters")

func parseSQL(text string) (*sql.Parsed, error) {
	parsed, err := sql.Parse(text)
	if err != nil {
		return nil, placed(text, err)
	} else if len(parsed) != 1 || !parsed[0].IsQuery() || parsed[0].Params > 0 {
		return nil, errNotAQuery
	}
	return parsed[0], nil
}

// placed gives a mistake in SQL the form of one in DQL.
func placed(text string, err error) error {
	if e, ok := errors.AsType[*types.Error](err); ok && e.Position > 0 {
		at := types.CharOffset(text, e.Position-1)
		return syntax.NewError(text, syntax.Span{Start: at, End: at}, e.Message, e.Hint)
	}
	return err
}

// withSession lends a session that cannot write, and whose now() is at.
func withSession(database *db.DB, text string, at time.Time, use func(*session.Session, *sql.Parsed) error) error {
	parsed, err := parseSQL(text)
	if err != nil {
		return err
	}
	s := database.SQL.NewSession()
	defer s.Close()
	s.Now = func() time.Time { return at }
	if err := s.Configure("default_transaction_read_only", "on"); err != nil {
		return err
	}
	return placed(text, use(s, parsed))
}

func askSQL(ctx context.Context, database *db.DB, d *Definition, at time.Time) (*answer, error) {
	c := &sqlClient{by: d.By}
	err := withSession(database, d.Query, at, func(s *session.Session, parsed *sql.Parsed) error {
		outcome, err := s.Execute(ctx, parsed, nil, c)
		c.accelerated, c.rowsScanned = outcome.Accelerated, outcome.RowsScanned
		return err
	})
	return &c.answer, err
}

// checkSQL finds the mistakes that show once the query's tables are known.
func checkSQL(ctx context.Context, database *db.DB, d *Definition) error {
	var columns []types.Column
	err := withSession(database, d.Query, database.Now(), func(s *session.Session, parsed *sql.Parsed) (err error) {
		_, columns, err = s.Describe(ctx, parsed, nil)
		return err
	})
	if err != nil {
		return inKey("query", err)
	}
	c := &sqlClient{by: d.By}
	if err := c.Begin(session.Result{Columns: columns}); err != nil {
		return err
	}
	_, err = compileCondition(d.Condition, c.keys, c.values, database.Now(), database.SQL.DQLFunctions(ctx))
	return err
}

// sqlClient is the session.Client that makes an answer.
type sqlClient struct {
	answer
	by      []string
	columns []types.Column
	// order lists the places of the keys, and then of the values.
	order []int
	bytes int
}

func (c *sqlClient) Begin(result session.Result) error {
	if result.Streams {
		return errNotAQuery
	}
	c.columns = result.Columns
	var others []int
	for place, each := range c.columns {
		if slices.Contains(c.by, each.Name) || c.by == nil && each.Type.IsText() {
			c.keys, c.order = append(c.keys, each.Name), append(c.order, place)
		} else {
			c.values, others = append(c.values, each.Name), append(others, place)
		}
	}
	c.order = append(c.order, others...)
	for _, name := range c.by {
		if !slices.Contains(c.keys, name) {
			return strict.Mistake("by", "the query has no column %.64q", name)
		}
	}
	return nil
}

func (c *sqlClient) Rows(rows *column.Changes) error {
	for row := range rows.Rows {
		cells := make([]column.Value, len(c.order))
		for i, place := range c.order {
			t, v := c.columns[place].Type, rows.Vectors[place].At(row)
			if i < len(c.keys) {
				cells[i] = column.StringValue(sqlText(t, v))
			} else {
				cells[i] = loosened(t, v)
			}
			if c.bytes += len(cells[i].Text()); c.bytes > maxSQLBytes {
				return fmt.Errorf("%w: the answer holds more than %d MiB of text", errLimit, maxSQLBytes>>20)
			}
		}
		if err := c.add(cells); err != nil {
			return err
		}
	}
	return nil
}

func sqlText(t types.Type, v column.Value) string {
	if v.IsNull() {
		return ""
	}
	return string(types.AppendText(nil, t, v, time.UTC))
}

// loosened converts a value to what DQL would have, in which times and durations are milliseconds.
func loosened(t types.Type, v column.Value) column.Value {
	switch native := types.ToGo(t, v).(type) {
	case nil, bool, int64, float64:
		return v
	case time.Time:
		return column.IntValue(native.UnixMilli())
	case time.Duration:
		return column.FloatValue(float64(native) / float64(time.Millisecond))
	}
	text := sqlText(t, v)
	if n := column.ParseNumber(text); !n.IsNull() && !t.IsText() {
		return n
	}
	return column.StringValue(text)
}

func (*sqlClient) CopyIn(context.Context, []types.Column, sql.Options, flow.Emit) error {
	return errNotAQuery
}

func (c *sqlClient) Notice(notice *types.Error) { c.warnings = append(c.warnings, notice.Message) }
