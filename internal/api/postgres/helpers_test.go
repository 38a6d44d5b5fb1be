package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/storage/objstore"
)

// fixture is a server over a real database, on loopback.
type fixture struct {
	testing.TB
	*Server
	address, url string
	stop         func()
}

func start(t testing.TB, options Options) *fixture {
	database, err := db.Open(t.Context(), objstore.NewMemory(), db.Options{})
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	f := &fixture{TB: t, Server: New(database, options), address: listener.Addr().String()}
	f.url = "postgres://weir@" + f.address + "/weir"
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { f.Serve(ctx, listener) })
	f.stop = func() { cancel(); serving.Wait() }
	t.Cleanup(func() {
		f.stop()
		if writes, queries := database.MemoryInUse(); writes+queries+f.held.Used() != 0 {
			t.Errorf("memory is still held: %d by writes, %d by queries, %d by connections", writes, queries, f.held.Used())
		}
		database.Abandon()
	})
	return f
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect runs some statements first.
func (f *fixture) connect(statements ...string) *pgx.Conn {
	f.Helper()
	conn, err := pgx.Connect(f.Context(), f.url)
	must(f, err)
	f.Cleanup(func() { _ = conn.Close(context.Background()) })
	for _, statement := range statements {
		_, err := conn.Exec(f.Context(), statement)
		must(f, err)
	}
	return conn
}

func (f *fixture) awaitSessions(want int) {
	for count := -1; count != want; time.Sleep(5 * time.Millisecond) {
		f.mu.Lock()
		count = len(f.sessions)
		f.mu.Unlock()
	}
}

func wantCode(t testing.TB, err error, code string) *pgconn.PgError {
	t.Helper()
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || refusal.Code != code {
		t.Fatalf("got %v, want SQLSTATE %s", err, code)
	}
	return refusal
}

func wantRows(t testing.TB, conn *pgx.Conn, query, want string, args ...any) {
	t.Helper()
	rows, _ := conn.Query(t.Context(), query, args...)
	values, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) ([]any, error) { return row.Values() })
	if got := fmt.Sprint(values); err != nil || got != want {
		t.Fatalf("%s\n got %s, %v\nwant %s", query, got, err, want)
	}
}

// raw is a client that sends whatever it is told to.
type raw struct {
	testing.TB
	*pgproto3.Frontend
	socket net.Conn
	key    pgproto3.BackendKeyData
}

func (f *fixture) dial() *raw {
	socket, err := net.Dial("tcp", f.address)
	must(f, err)
	f.Cleanup(func() { _ = socket.Close() })
	return &raw{TB: f.TB, Frontend: pgproto3.NewFrontend(socket, socket), socket: socket}
}

func (f *fixture) raw() *raw {
	f.Helper()
	r := f.dial()
	r.exchange("AuthenticationOk ready:I", &pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "weir"}})
	return r
}

// exchange sends messages, and expects the words for as many replies.
func (r *raw) exchange(want string, messages ...pgproto3.FrontendMessage) {
	r.Helper()
	for _, message := range messages {
		r.Send(message)
	}
	must(r, r.Flush())
	var got []string
	for _, word := range strings.Fields(want) {
		if got = append(got, r.receive()); got[len(got)-1] != word {
			r.Fatalf("\n got %s\nwant %s", strings.Join(got, " "), want)
		}
	}
}

func (r *raw) receive() string {
	message, err := r.Receive()
	switch m := message.(type) {
	case nil:
		if err != nil {
			return "closed"
		}
	case *pgproto3.BackendKeyData:
		r.key = *m
		return r.receive()
	case *pgproto3.ParameterStatus:
		if r.key.ProcessID == 0 {
			return r.receive()
		}
		return m.Name + "=" + m.Value
	case *pgproto3.ReadyForQuery:
		return "ready:" + string(m.TxStatus)
	case *pgproto3.ErrorResponse:
		return m.Severity + ":" + m.Code
	case *pgproto3.NoticeResponse:
		return m.Severity + ":" + m.Code
	case *pgproto3.CommandComplete:
		return strings.ReplaceAll(string(m.CommandTag), " ", "_")
	case *pgproto3.DataRow:
		return strings.ReplaceAll(fmt.Sprintf("%s", m.Values), " ", ",")
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", message), "*pgproto3.")
}

func query(text string) *pgproto3.Query { return &pgproto3.Query{String: text} }
func parse(text string) *pgproto3.Parse { return &pgproto3.Parse{Query: text} }
func data(text string) *pgproto3.CopyData {
	return &pgproto3.CopyData{Data: []byte(text)}
}

var (
	bind     = &pgproto3.Bind{}
	execute  = &pgproto3.Execute{}
	flush    = &pgproto3.Flush{}
	sendSync = &pgproto3.Sync{}
	copyDone = &pgproto3.CopyDone{}
)
