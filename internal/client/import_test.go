package client

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	httpapi "github.com/weirdb/weir/internal/api/http"
	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/table"
)

// fault may answer the nth write, counted from 1, in place of the real handler.
type fault func(n int64, w http.ResponseWriter, store func()) (handled bool)

func connect(t *testing.T, interfere fault, retention ...table.Limit) *Client {
	database, err := db.Open(t.Context(), objstore.NewMemory(), db.Options{Memory: db.MinMemory, Retention: retention})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(database.Abandon)
	handler := httpapi.New(httpapi.Options{})
	handler.SetReady(database)
	var writes atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		store := func() { handler.ServeHTTP(httptest.NewRecorder(), r) }
		if interfere == nil || r.URL.Path == "/v1/query" || !interfere(writes.Add(1), w, store) {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	c, err := New(server.URL, "", nil)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func numbered(rows, width int) string {
	var text strings.Builder
	for i := range rows {
		fmt.Fprintf(&text, `{"id":"%0*d"}`+"\n", width, i)
	}
	return text.String()
}

func importText(t *testing.T, c *Client, text string) (notes string, err error) {
	name := filepath.Join(t.TempDir(), "s.log")
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	err = c.Import(t.Context(), []string{name}, ImportOptions{Namespace: "L", Index: "default"}, io.Discard, &out)
	return out.String(), err
}

func wantRows(t *testing.T, c *Client, rows int) {
	t.Helper()
	var out strings.Builder
	err := c.Query(t.Context(), "L::s:(count(*))", QueryOptions{Format: "csv"}, &out, io.Discard)
	if err != nil || !strings.HasSuffix(out.String(), fmt.Sprintf(",%d\n", rows)) {
		t.Errorf("want %d rows; error %v, answer %s", rows, err, &out)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want %q", err, part)
		}
	}
}

func TestRefusedRowsAreReportedAndTheOthersStored(t *testing.T) {
	c := connect(t, nil, table.Limit{Age: time.Hour, Setting: "--retention 1h"})
	c.requestBytes = 1
	notes, err := importText(t, c, strings.Repeat(`{"time":"2020-01-01"}`+"\n{}\n", 5000))
	wantError(t, err, "refused 5,000 rows")
	if !strings.Contains(notes, "5000 refused (retention)") || !strings.Contains(notes, "--retention 1h") {
		t.Errorf("notes %s", notes)
	}
	wantRows(t, c, 5000)
}

func TestRetriesStoreEachRowOnce(t *testing.T) {
	c := connect(t, func(n int64, w http.ResponseWriter, store func()) bool {
		switch n % 3 {
		case 1:
			store()
			panic(http.ErrAbortHandler)
		case 2:
			http.Error(w, `{"error_code": "overloaded", "message": "busy"}`, http.StatusServiceUnavailable)
			return true
		}
		return false
	})
	c.requestBytes = 1
	text := numbered(9000, 8) + "{broken\n"
	for run := 1; run <= 2; run++ {
		if notes, err := importText(t, c, text); err != nil || !strings.Contains(notes, "s.log:9001: ") {
			t.Fatalf("error %v, notes %s", err, notes)
		}
		wantRows(t, c, run*9001)
	}
}

func TestRequestsShrinkToFitASmallServer(t *testing.T) {
	c := connect(t, nil)
	if _, err := importText(t, c, numbered(60_000, 300)); err != nil {
		t.Fatal(err)
	}
	wantRows(t, c, 60_000)
}

func TestAFailureSaysWhatWasStored(t *testing.T) {
	text := numbered(9000, 8) + strings.Repeat("x", 5<<20)
	c := connect(t, nil)
	_, err := importText(t, c, text)
	wantError(t, err, "line 9001", "row size", "nothing from it was stored")
	wantRows(t, c, 0)

	c.requestBytes = 1
	_, err = importText(t, c, text)
	wantError(t, err, "stored: its first 4,096 rows, and no others")
	wantRows(t, c, column.MaxRows)
}

func TestALostReplyIsReportedAsDoubt(t *testing.T) {
	c := connect(t, func(n int64, _ http.ResponseWriter, _ func()) bool {
		if n > 1 {
			panic(http.ErrAbortHandler)
		}
		return false
	})
	c.requestBytes, c.retryFor = 1, 0
	_, err := importText(t, c, numbered(5000, 8))
	wantError(t, err, "stored: its first 4,096 rows; in doubt: the next 904 rows")
}

func TestAStrangersSuccessIsNoAcknowledgement(t *testing.T) {
	c := connect(t, func(int64, http.ResponseWriter, func()) bool { return true })
	_, err := importText(t, c, "row\n")
	wantError(t, err, "did not acknowledge")
}

func TestSourceOf(t *testing.T) {
	for name, want := range map[string]string{"logs/access.log": "access", "a.b/error.log.2.gz": "error", ".history": "history", "-": "stdin"} {
		if got := SourceOf(name); got != want {
			t.Errorf("%s gives %q, want %q", name, got, want)
		}
	}
}
