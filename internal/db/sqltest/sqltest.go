// Package sqltest drives a database through SQL, for tests. Its own tests are those of SQL as a whole.
package sqltest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/db/session"
	"github.com/weirdb/weir/internal/ingest"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/flow"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/table"
)

// Null is how Answer spells a null.
const Null = "NULL"

// patience is how long a test waits for a statement or a condition before it fails.
const patience = 2 * time.Minute

// Rig is a database in memory, with one session. It is closed when the test ends.
type Rig struct {
	T       testing.TB
	Objects *objstore.Memory
	Options db.Options
	DB      *db.DB
	Session *session.Session
}

// Open starts an empty database.
func Open(t testing.TB, options db.Options) *Rig {
	r := &Rig{T: t, Objects: objstore.NewMemory(), Options: options}
	r.open()
	t.Cleanup(func() {
		r.Session.Close()
		r.DB.Abandon()
	})
	return r
}

func (r *Rig) open() {
	r.T.Helper()
	opened, err := db.Open(context.Background(), r.Objects, r.Options)
	r.Must(err)
	r.DB, r.Session = opened, opened.SQL.NewSession()
}

// Must fails the test at an error.
func (r *Rig) Must(err error) {
	r.T.Helper()
	if err != nil {
		r.T.Fatal(err)
	}
}

// Restart closes the database in good order, and opens it again.
func (r *Rig) Restart() {
	r.T.Helper()
	r.Session.Close()
	r.Must(r.DB.Close(context.Background()))
	r.open()
}

// Crash stops the database at once, and opens it again.
func (r *Rig) Crash() {
	r.T.Helper()
	r.Session.Close()
	r.DB.Abandon()
	r.open()
}

// Another returns a rig with a session of its own on the same database, until that is restarted.
func (r *Rig) Another() *Rig {
	other := *r
	other.Session = r.DB.SQL.NewSession()
	return &other
}

// Answer is what the last statement of a text gave.
type Answer struct {
	session.Outcome
	Columns []types.Column
	Values  [][]string
	Notices []string

	zone *time.Location
	// Each, if set, is called after each batch of rows.
	Each func(*Answer) error
}

// Begin implements session.Client.
func (a *Answer) Begin(result session.Result) error {
	a.Columns, a.Values = result.Columns, nil
	return nil
}

// Rows implements session.Client.
func (a *Answer) Rows(changes *column.Changes) error {
	for row := range changes.Rows {
		values := slices.Repeat([]string{Null}, len(a.Columns))
		for i, c := range a.Columns {
			if v := changes.Vectors[i].At(row); !v.IsNull() {
				values[i] = string(types.AppendText(nil, c.Type, v, a.zone))
			}
		}
		a.Values = append(a.Values, values)
	}
	if a.Each == nil {
		return nil
	}
	return a.Each(a)
}

// CopyIn implements session.Client.
func (*Answer) CopyIn(context.Context, []types.Column, sql.Options, flow.Emit) error {
	return errors.New("this client has nothing to copy")
}

// Notice implements session.Client.
func (a *Answer) Notice(notice *types.Error) { a.Notices = append(a.Notices, notice.Message) }

// Lines returns each row with its values joined by "|".
func (a *Answer) Lines() []string {
	lines := make([]string, len(a.Values))
	for i, values := range a.Values {
		lines[i] = strings.Join(values, "|")
	}
	return lines
}

// Into runs a text, and gives its results to an answer.
func (r *Rig) Into(ctx context.Context, answer *Answer, text string) error {
	answer.zone = r.Session.Zone()
	return r.Session.Script(ctx, text, answer, func(outcome session.Outcome) error {
		answer.Outcome, answer.zone = outcome, r.Session.Zone()
		return nil
	})
}

// Try runs a text that may fail.
func (r *Rig) Try(text string) (*Answer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	answer := new(Answer)
	return answer, r.Into(ctx, answer, text)
}

// Exec runs a text that must succeed.
func (r *Rig) Exec(text string) *Answer {
	r.T.Helper()
	answer, err := r.Try(text)
	if err != nil {
		r.T.Fatalf("%.2000s\n%v", text, err)
	}
	return answer
}

// Sorted returns the lines of a query's answer, sorted.
func (r *Rig) Sorted(query string) []string {
	r.T.Helper()
	return slices.Sorted(slices.Values(r.Exec(query).Lines()))
}

// Expect fails unless a query gives these lines, in any order.
func (r *Rig) Expect(query string, want ...string) {
	r.T.Helper()
	if got := r.Sorted(query); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		r.T.Fatalf("%s\ngot  %.2000q\nwant %.2000q", query, got, want)
	}
}

// ExpectError fails unless a text fails with an SQLSTATE.
func (r *Rig) ExpectError(text, code string) {
	r.T.Helper()
	if _, err := r.Try(text); err == nil || session.AsError(err).Code != code {
		r.T.Fatalf("%s\ngot %v, want SQLSTATE %s", text, err, code)
	}
}

// Await returns once a query gives these lines, in any order.
func (r *Rig) Await(query string, want ...string) {
	r.T.Helper()
	for started := time.Now(); time.Since(started) < patience; {
		if slices.Equal(r.Sorted(query), slices.Sorted(slices.Values(want))) {
			return
		}
		// A long wait asks less often, so that it does not slow what it waits for.
		time.Sleep(min(time.Millisecond+time.Since(started)/8, 25*time.Millisecond))
	}
	r.Expect(query, want...)
}

// Log stores JSON lines in the default index of the logs.
func (r *Rig) Log(source, lines string) {
	r.T.Helper()
	_, err := r.DB.Write(context.Background(), table.ID{Namespace: "L", Index: "default"}, "", func(emit func(*column.Batch) error) ([]byte, error) {
		_, err := ingest.Read(strings.NewReader(lines), ingest.Options{Source: source, Now: r.DB.Now()}, emit)
		return nil, err
	})
	r.Must(err)
}
