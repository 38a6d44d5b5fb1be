package httpapi

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/access/accesstest"
	"github.com/weirdb/weir/internal/storage/objstore"
)

func TestReadinessAndRouting(t *testing.T) {
	a := listen(t, Options{})
	for _, line := range []string{"GET /ready", "GET /metrics", "GET /v1/summaries", "POST /v1/ingest/s", "POST /v1/query/raw"} {
		a.call(line, "").want(503, "not_ready").wantHeader("Retry-After", "1")
	}
	a.open(objstore.NewMemory())
	a.call("GET /ready", "").want(200)
	a.call("GET /v1", "").want(200, "/v1/ingest/{source}")
	a.call("GET /nothing", "").want(404, "not_found")
	a.call("GET /debug/pprof/", "").want(404)
	a.call("GET /v1/ingest/s", "").want(405, "method_not_allowed").wantHeader("Allow", "POST")
	a.call("POST /v1/ingest/s", "row", "Sec-Fetch-Site", "cross-site").want(403, "cross_origin")
	a.wantRows("L", "0")
}

func TestToken(t *testing.T) {
	a := start(t, Options{Tokens: accesstest.AdminToken("s3cret"), Profiling: true})
	const queries = `"queries": [{"query": "L::*:(count(*))"}]}`
	for line, body := range map[string]string{
		"POST /v1/ingest/s?": "row", "POST /v1/write/metric?": "m v=1", "POST /v1/query/raw?": "{" + queries, "GET /v1/query?q=L::s:(v)&": "",
		"GET /v1/summaries?": "", "GET /metrics?": "", "GET /debug/pprof/heap?": "",
	} {
		a.call(line, body).want(401, "unauthorized").wantHeader("WWW-Authenticate", "Bearer")
		a.call(line+"token=s3cre", body, "Authorization", "Basic s3cret").want(401)
		a.call(line+"token=s3cret", body).want(200)
		a.call(line, body, "Authorization", "bearer s3cret").want(200)
	}
	a.call("DELETE /v1/summaries/x", "").want(401)
	a.call("POST /v1/query/raw", "not JSON").want(401)
	a.call("POST /v1/query/raw", `{"token": "s3cret", `+queries).want(200, ",2]]")
	a.call("POST /v1/query", "token=s3cret&q=L::s:(v)").want(200)
	a.call("GET /ready", "").want(200)
}

func TestABugIsLoggedAndNotSent(t *testing.T) {
	var log strings.Builder
	a := start(t, Options{Tokens: accesstest.AdminToken("s3cret"), Logger: slog.New(slog.NewTextHandler(&log, nil))})
	a.handler.add(nativeError, route{"/bug", nil, needs(0), func(*exchange) error { panic("private detail") }})
	r := a.call("GET /bug?token=s3cret", "").want(500, `"internal"`)
	a.Close()
	if strings.Contains(r.body, "private") || !strings.Contains(log.String(), "handler_test.go") || strings.Contains(log.String(), "s3cret") {
		t.Errorf("reply %s\nlog %s", r.body, &log)
	}
}

// send writes a request by hand, as clients do that read nothing until they have sent everything.
func (a *api) send(path string, claimedLength int, body string) net.Conn {
	conn, err := net.Dial("tcp", a.Listener.Addr().String())
	if err != nil {
		a.Fatal(err)
	}
	a.Cleanup(func() { conn.Close() })
	if _, err := fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: weir\r\nContent-Length: %d\r\n\r\n%s", path, claimedLength, body); err != nil {
		a.Fatal(err)
	}
	return conn
}

func (a *api) receive(conn net.Conn) reply {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		a.Fatal(err)
	}
	defer response.Body.Close()
	return a.read(response)
}

func TestAClientStillUploadingReadsItsRefusal(t *testing.T) {
	a := start(t, Options{})
	a.receive(a.send("/v1/ingest/s", 300<<20, "")).want(413, "request size limit of 256 MiB")
	body := strings.Repeat("x", 40<<20)
	a.receive(a.send("/v1/ingest/s?format=xml", len(body), body)).want(400, "format")
}

func TestAnUnfinishedUploadStoresNothing(t *testing.T) {
	a := start(t, Options{Patience: 100 * time.Millisecond})
	rows := strings.Repeat("row\n", 100_000)
	a.receive(a.send("/v1/ingest/s", len(rows)+1, rows)).want(408, "slow_client")
	a.receive(a.send("/v1/ingest/s", 10, "row\n")).want(408)
	a.receive(a.send("/v1/query/raw", 10, "{")).want(408)

	conn := a.send("/v1/ingest/s", 10, "row\n")
	if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
		t.Fatal(err)
	}
	if r := a.receive(conn); r.status == http.StatusOK {
		t.Error("half a body was accepted")
	}
	a.wantRows("L", "0")
}

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	a := start(t, Options{Patience: 100 * time.Millisecond})
	a.call("POST /v1/ingest/s", strings.Repeat(strings.Repeat("\x01", 1000)+"\n", 4000)).want(200)
	const form = "q=L::s:(message)&limit=4000"
	conn := a.send("/v1/query", len(form), form)
	if _, err := io.ReadFull(conn, make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	for _, held := a.db.MemoryInUse(); held > 0; _, held = a.db.MemoryInUse() {
		time.Sleep(5 * time.Millisecond)
	}
	if rest, _ := io.ReadAll(conn); strings.Contains(string(rest), "group_by") {
		t.Error("the whole answer was sent")
	}
}
