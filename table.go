package weir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/udf/native"
)

// Table is a query. It never changes: each method returns another, so a Table may be shared and built upon.
//
// Methods take pieces of SQL, in which $1, $2 and so on stand for that call's arguments. A mistake is
// reported by the call that runs the query.
type Table struct {
	db  *DB
	err error
	// stored is the name of the table or view, if this is all of one.
	stored string
	// name qualifies its columns. Those of a join have the names of its parts, until a Select.
	name   string
	joined bool

	// The clauses of one SELECT.
	list, from, group, order, limit string
	where                           []string
}

// Table returns a table, a view, or one of logs, metrics and traces. The name is exact, as if in double quotes.
func (d *DB) Table(name string) Table {
	return Table{db: d, stored: name, name: name, from: builtin.QuoteIdentifier(name)}
}

// From returns the rows of anything that may follow FROM, such as "generate_series(1, $1) AS n".
func (d *DB) From(source string, args ...any) Table {
	t := Table{db: d, name: "t", joined: true}
	t.from = t.piece(source, args)
	return t
}

// piece fills in a piece of SQL, and keeps the first error.
func (t *Table) piece(text string, args []any) string {
	literals := make([]string, len(args))
	for i, arg := range args {
		var err error
		if literals[i], err = native.Literal(arg); err != nil {
			t.err = cmp.Or(t.err, fmt.Errorf("weir: in %q: argument $%d: %w", text, i+1, err))
		}
	}
	text, err := sql.Fragment(text, literals)
	t.err = cmp.Or(t.err, asError(err))
	return text
}

// SQL returns the text of the query.
func (t Table) SQL() (string, error) {
	if t.db == nil {
		return "", errors.New("weir: the Table did not come from a DB")
	} else if t.err != nil {
		return "", t.err
	}
	return t.text(), nil
}

func (t Table) text() string {
	text := "SELECT " + cmp.Or(t.list, "*") + " FROM " + t.from
	if len(t.where) > 0 {
		text += " WHERE (" + strings.Join(t.where, ") AND (") + ")"
	}
	return text + t.group + t.order + t.limit
}

// nested returns the same rows as a subquery, with no clause of its own.
func (t Table) nested() Table {
	return Table{db: t.db, err: t.err, name: t.name, from: "(" + t.text() + ") AS " + builtin.QuoteIdentifier(t.name)}
}

// open returns the same rows in a form to which a filter or a select list can be added.
func (t Table) open() Table {
	if t.stored = ""; t.list != "" || t.limit != "" {
		return t.nested()
	}
	return t
}

// source returns the same rows as only a FROM clause.
func (t Table) source() Table {
	if t = t.open(); len(t.where) > 0 || t.order != "" {
		return t.nested()
	}
	return t
}

// As gives the name by which expressions qualify the columns.
func (t Table) As(name string) Table {
	if t.name = name; t.stored == "" {
		return t.nested()
	}
	t.from = builtin.QuoteIdentifier(t.stored) + " AS " + builtin.QuoteIdentifier(name)
	return t
}

// Where keeps the rows for which a condition is true.
func (t Table) Where(condition string, args ...any) Table {
	t = t.open()
	condition = t.piece(condition, args)
	t.where = append(slices.Clip(t.where), condition)
	return t
}

// Select computes columns, such as "name, price * $1 AS gross". Aggregates make one row of them all.
func (t Table) Select(columns string, args ...any) Table {
	if t = t.open(); t.order != "" && !t.joined {
		t = t.nested() // The order is by the columns before, which these may rename.
	}
	t.list = t.piece(columns, args)
	return t
}

// Groups is a table whose rows have been grouped.
type Groups struct{ table Table }

// GroupBy groups the rows by some expressions.
func (t Table) GroupBy(keys string, args ...any) Groups {
	t = t.open()
	keys = t.piece(keys, args)
	t.group, t.order = " GROUP BY "+keys, ""
	return Groups{t}
}

// Select computes a row for each group, from its keys and from aggregates. A Where may then test those.
func (g Groups) Select(columns string, args ...any) Table { return g.table.Select(columns, args...) }

// OrderBy sorts the rows for Collect and Limit, by keys such as "n DESC, word".
func (t Table) OrderBy(keys string, args ...any) Table {
	if t.stored = ""; t.limit != "" {
		t = t.nested()
	}
	keys = t.piece(keys, args)
	t.order = " ORDER BY " + keys
	return t
}

// Limit keeps the first n rows.
func (t Table) Limit(n int) Table {
	if t.stored = ""; t.limit != "" {
		t = t.nested()
	}
	t.limit = " LIMIT " + strconv.Itoa(n)
	return t
}

// Join pairs each row with those of another table for which a condition is true.
func (t Table) Join(other Table, on string, args ...any) Table {
	return t.join("JOIN", other, on, args)
}

// LeftJoin is Join, and also keeps the rows of t that have no match.
func (t Table) LeftJoin(other Table, on string, args ...any) Table {
	return t.join("LEFT JOIN", other, on, args)
}

// FullJoin is Join, and also keeps the rows of both that have no match.
func (t Table) FullJoin(other Table, on string, args ...any) Table {
	return t.source().join("FULL JOIN", other, on, args)
}

// SemiJoin keeps the rows of t that have a match, once each.
func (t Table) SemiJoin(other Table, on string, args ...any) Table {
	return t.exists("EXISTS", other, on, args)
}

// AntiJoin keeps the rows of t that have no match.
func (t Table) AntiJoin(other Table, on string, args ...any) Table {
	return t.exists("NOT EXISTS", other, on, args)
}

// leftSide returns t in a form that can be joined. A join keeps its filters outside, and so the names of its parts.
func (t Table) leftSide() Table {
	if t = t.open(); !t.joined {
		t = t.source()
	}
	t.joined = true
	return t
}

// rightSide returns the FROM clause of another table, whose error it takes on.
func (t *Table) rightSide(other Table) string {
	if other.db != t.db {
		t.err = cmp.Or(t.err, errors.New("weir: only tables of one DB can be joined"))
	}
	t.err = cmp.Or(t.err, other.err)
	return other.source().from
}

func (t Table) join(how string, other Table, on string, args []any) Table {
	t = t.leftSide()
	right, on := t.rightSide(other), t.piece(on, args)
	t.from += " " + how + " " + right + " ON (" + on + ")" // A join on the right needs no parentheses: its ON comes first.
	return t
}

func (t Table) exists(test string, other Table, on string, args []any) Table {
	t = t.open()
	right, on := t.rightSide(other), t.piece(on, args)
	t.where = append(slices.Clip(t.where), test+" (SELECT 1 FROM "+right+" WHERE ("+on+"))")
	return t
}

// Expand pairs each row with those that a table function makes of it, as in "words(line) AS word".
func (t Table) Expand(call string, args ...any) Table {
	t = t.leftSide()
	call = t.piece(call, args)
	t.from += " JOIN LATERAL " + call + " ON true"
	return t
}

// Window is a way to put rows into windows, by an expression for their time.
type Window struct {
	function, time string
	lengths        []any
	keys           []string
}

// Tumble puts each row into one window of a fixed size.
func Tumble(time string, size time.Duration) Window { return Window{"tumble", time, []any{size}, nil} }

// Hop puts each row into every window that holds it, of a size and starting at each multiple of slide.
func Hop(time string, slide, size time.Duration) Window {
	return Window{"hop", time, []any{slide, size}, nil}
}

// Session puts rows with the same keys into one window until a gap passes without any.
func Session(time string, gap time.Duration, keys ...string) Window {
	return Window{"session", time, []any{gap}, slices.Clone(keys)}
}

// Count puts rows with the same keys into windows of n, in order of time. It adds window_index too.
func Count(time string, n int, keys ...string) Window {
	return Window{"count_window", time, []any{n}, slices.Clone(keys)}
}

// Window adds the columns window_start and window_end, to be grouped by. A late row corrects its windows.
func (t Table) Window(w Window) Table {
	out := Table{db: t.db, err: t.err, name: t.name}
	args := []string{"(" + t.text() + ")", out.piece(w.time, nil)}
	if t.stored != "" {
		args[0] = builtin.QuoteIdentifier(t.stored)
	}
	for _, length := range w.lengths {
		args = append(args, out.piece("$1", []any{length}))
	}
	for _, key := range w.keys {
		args = append(args, out.piece(key, nil))
	}
	out.from = w.function + "(" + strings.Join(args, ", ") + ") AS " + builtin.QuoteIdentifier(t.name)
	return out
}

// Collect runs the query once.
func (t Table) Collect(ctx context.Context) (Rows, error) {
	text, err := t.SQL()
	if err != nil {
		return Rows{}, err
	}
	return t.db.Query(ctx, text)
}
