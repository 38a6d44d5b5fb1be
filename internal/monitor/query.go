package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/config/strict"
	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

const (
	maxRows    = 10_000
	maxColumns = 64
	// valueName is what a condition may call the first column that is not a key.
	valueName = "value"
)

// errLimit marks an answer that could not be taken whole.
var errLimit = errors.New("a limit was reached")

type userFunctions = func(name string) ([]dql.UserFunction, error)

// answer is the rows to test, from either language. A row has a text for each key, and then the values.
type answer struct {
	keys, values []string
	rows         [][]column.Value
	warnings     []string
	accelerated  bool
	rowsScanned  int64
	// release, if set, ends the use of the rows.
	release func()
}

// add leaves out a row whose values are all missing.
func (a *answer) add(row []column.Value) error {
	if len(a.values) > 0 && !slices.ContainsFunc(row[len(a.keys):], isPresent) {
		return nil
	} else if len(a.rows) == maxRows {
		return fmt.Errorf("%w: the query gives more than %d rows to test; filter them in the query, as with HAVING", errLimit, maxRows)
	} else if len(row) > maxColumns {
		return fmt.Errorf("%w: the query has more than %d columns", errLimit, maxColumns)
	}
	a.rows = append(a.rows, row)
	return nil
}

func isPresent(v column.Value) bool { return !v.IsNull() }

// ask runs a monitor's query as if it were now that moment.
func ask(ctx context.Context, database *db.DB, d *Definition, at time.Time) (*answer, error) {
	if d.Language == SQL {
		return askSQL(ctx, database, d, at)
	}
	result, err := database.Query(ctx, db.Query{Request: dql.Request{Text: d.Query, Now: at}, DisableSampling: true})
	if err != nil {
		return nil, err
	}
	a := &answer{
		keys: result.GroupBy, values: result.Columns[1:], warnings: result.Warnings,
		accelerated: result.Datasource == db.FromStates, rowsScanned: result.RowsScanned, release: result.Release,
	}
	if err := a.addSeries(result.Result, result.Step, time.Duration(d.Interval)); err != nil {
		result.Release()
		return nil, err
	} else if limitsSeries(d.Query) {
		a.warnings = append(a.warnings, "a group that SLIMIT or SOFFSET leaves out is not tested, and resolves")
	}
	return a, nil
}

// addSeries takes every row. With a step it takes each series' newest point that has a value, and those that ended
// within an interval before it: the newest may be just begun, and each bucket must be tested once it is full.
func (a *answer) addSeries(result *dql.Result, step, interval time.Duration) error {
	if result.Truncated {
		return fmt.Errorf("%w: the answer was cut at %d rows; aggregate them, as with count(*)", errLimit, dql.DefaultRowLimit)
	}
	times, vectors := result.Vectors[0], result.Vectors[1:]
	for _, series := range result.Series {
		var rows []int
		for row := series.Start; row < series.End; row++ {
			if step == 0 || slices.ContainsFunc(vectors, func(v *column.Vector) bool { return isPresent(v.At(row)) }) {
				rows = append(rows, row)
			}
		}
		if step != 0 {
			slices.SortStableFunc(rows, func(a, b int) int { return cmp.Compare(times.At(b).Int(), times.At(a).Int()) })
		}
		for _, row := range rows {
			if step != 0 && times.At(rows[0]).Int()-times.At(row).Int() >= (step+interval).Milliseconds() {
				break
			}
			var cells []column.Value
			for _, tag := range series.Tags {
				cells = append(cells, column.StringValue(tag))
			}
			for _, v := range vectors {
				cells = append(cells, v.At(row))
			}
			if err := a.add(cells); err != nil {
				return err
			}
		}
	}
	return nil
}

// anyQuery reports whether a statement is or holds a query that passes a test.
func anyQuery(statement syntax.Statement, test func(*syntax.Query) bool) (found bool) {
	syntax.Inspect(statement, func(n syntax.Node) bool {
		q, ok := n.(*syntax.Query)
		found = found || ok && test(q)
		return !found
	})
	return found
}

func limitsSeries(text string) bool {
	statement, err := syntax.Parse(text)
	return err == nil && anyQuery(statement, func(q *syntax.Query) bool { return q.SLimit != nil || q.SOffset != nil })
}

func hasRange(q *syntax.Query) bool {
	return q.Time != nil && (q.Time.From != nil || q.Time.Preset != "")
}

// checkQuery finds the mistakes of the query and the condition that show without running them.
// Without functions, it stops at a call that may be of a user's.
func (d *Definition) checkQuery(functions userFunctions) error {
	if _, err := syntax.ParseConditions(d.Condition); err != nil {
		return &strict.Error{Key: "condition", Cause: err}
	} else if d.Language == SQL {
		_, err := parseSQL(d.Query)
		return inKey("query", err)
	}
	statement, err := syntax.Parse(d.Query)
	if err != nil {
		if word, _, _ := strings.Cut(strings.ToUpper(strings.Join(strings.Fields(d.Query), " ")), " "); word == "SELECT" || word == "WITH" {
			return strict.Mistake("query", "this looks like SQL; set language to sql")
		}
		return inKey("query", err)
	} else if _, plain := statement.(*syntax.Query); plain && !anyQuery(statement, hasRange) {
		return strict.Mistake("query", "it needs a range, such as [5m], or every evaluation would read all the data")
	}
	undecided := false
	if functions == nil {
		functions = func(string) ([]dql.UserFunction, error) {
			undecided = true
			return nil, nil
		}
	}
	now := time.Now()
	q, err := dql.Compile(dql.Request{Text: d.Query, Now: now, Functions: functions}, func(*plan.Scan) (column.Range, error) { return column.Range{}, nil })
	if err = inKey("query", err); err == nil {
		if keys, values, known := q.Names(); known {
			_, err = compileCondition(d.Condition, keys, values, now, functions)
		}
	}
	if undecided {
		return nil
	}
	return err
}

func inKey(key string, err error) error {
	if err == nil {
		return nil
	}
	return &strict.Error{Key: key, Cause: err}
}

// compileCondition returns an expression over the columns of an answer, named by their places.
func compileCondition(text string, keys, values []string, now time.Time, functions userFunctions) (*expr.Expr, error) {
	names := slices.Concat(keys, values)
	columns := make([]*expr.Expr, len(names))
	for i := range names {
		columns[i] = expr.Column(strconv.Itoa(i))
	}
	if len(values) > 0 && !slices.Contains(names, valueName) {
		names, columns = append(names, valueName), append(columns, columns[len(keys)])
	}
	condition, err := dql.CompileCondition(dql.Request{Text: text, Now: now, Functions: functions}, names, columns)
	for _, read := range condition.Columns() {
		if _, err := strconv.Atoi(read); err != nil {
			return nil, strict.Mistake("condition", "it must name the column to test, as in search(message, 'words')")
		}
	}
	return condition, inKey("condition", err)
}
