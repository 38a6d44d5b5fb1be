package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/testenv"
)

const agentToken = "s3cret"

// rows returns the lines of values in order of text.
func (p *process) rows(t *testing.T, query string) []string {
	t.Helper()
	return slices.Sorted(slices.Values(strings.FieldsFunc(p.values(t, query), func(r rune) bool { return r == '\n' })))
}

// await repeats a query until it gives these rows. The agent's output explains a failure.
func (p *process) await(t *testing.T, query string, want ...string) {
	t.Helper()
	slices.Sort(want)
	for giveUp := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if got := p.rows(t, query); slices.Equal(got, want) {
			return
		} else if time.Now().After(giveUp) {
			t.Fatalf("%s\n got %q\nwant %q", query, got, want)
		}
	}
}

// startAgent runs a program until the test ends, and shows its output if the test failed.
func startAgent(t *testing.T, program string, args ...string) {
	var log strings.Builder
	command := exec.Command(program, args...)
	command.Stdout, command.Stderr = &log, &log
	must(t, command.Start())
	t.Cleanup(func() {
		_ = command.Process.Kill()
		if _ = command.Wait(); t.Failed() {
			t.Log(log.String())
		}
	})
}

func writeFile(t *testing.T, path, text string) string {
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestTelemetrygen(t *testing.T) {
	program := testenv.Program(t, "telemetrygen")
	t.Setenv("WEIR_TOKEN", agentToken)
	server := serve(t, "--data", t.TempDir(), "--extract")
	for _, transport := range []string{"grpc", "http"} {
		generate := func(args ...string) {
			run(t, program, append(args, "--otlp-endpoint", strings.TrimPrefix(server.url, "http://"), "--otlp-insecure", "--rate", "0",
				fmt.Sprint("--otlp-http=", transport == "http"), "--otlp-header", `Authorization="Bearer `+agentToken+`"`,
				"--service", "via_"+transport, "--telemetry-attributes", "attempt=7")...)
		}
		generate("logs", "--logs", "250", "--body", "user=ann ms=2", "--severity-number", "17", "--severity-text", "Error")
		server.await(t, "L::via_"+transport+":(count(*), sum(ms), max(attempt)) BY status, user, message", "error,ann,user=ann ms=2,250,500,7")

		generate("traces", "--traces", "5", "--child-spans", "2", "--span-duration", "3ms", "--status-code", "Error")
		server.await(t, "T::via_"+transport+":(count(*), count_distinct(trace_id), max(duration)) {parent_id = '0'} BY resource, status", "lets-go,error,5,5,6000")
		server.await(t, "T::via_"+transport+":(count(*), max(duration), max(attempt)) {parent_id != '0'} BY span_kind", "server,10,3000,7")

		generate("metrics", "--metrics", "4", "--metric-type", "Sum", "--otlp-metric-name", "sum_"+transport, "--aggregation-temporality", "delta")
		server.await(t, "M::sum_"+transport+":(count(*), sum(value)) BY temporality, attempt, `service.name`", "delta,7,via_"+transport+",4,6")

		generate("metrics", "--metrics", "1", "--metric-type", "Histogram", "--otlp-metric-name", "sizes_"+transport)
		count := server.rows(t, "M::sizes_"+transport+"_count:(value) {value > 0}")
		if last := server.rows(t, "M::sizes_"+transport+"_bucket:(value) {le = '+Inf'}"); len(count) != 1 || !slices.Equal(last, count) {
			t.Errorf("the count is %v, and the last bucket %v", count, last)
		}
	}
}

func TestPrometheus(t *testing.T) {
	program, dir := testenv.Program(t, "prometheus"), t.TempDir()
	t.Setenv("WEIR_TOKEN", agentToken)
	server := serve(t, "--data", t.TempDir())
	var later atomic.Bool
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		fmt.Fprint(w, "# TYPE orders_total counter\n", `orders_total{shop="café \"é\""} 9007199254740992`, "\nratio NaN\n")
		if later.Load() {
			fmt.Fprint(w, "second 1\n")
		} else {
			fmt.Fprint(w, "first 0.30000000000000004\n")
		}
	}))
	defer target.Close()
	startAgent(t, program, "--storage.tsdb.path", dir, "--web.listen-address", "127.0.0.1:0", "--config.file", writeFile(t, filepath.Join(dir, "prometheus.yml"), `
global: {scrape_interval: 200ms, scrape_timeout: 200ms}
scrape_configs:
  - job_name: shop
    static_configs: [{targets: ["`+target.Listener.Addr().String()+`"]}]
remote_write:
  - url: `+server.url+`/api/v1/write
    basic_auth: {username: prometheus, password: `+agentToken+`}
    queue_config: {batch_send_deadline: 100ms}
    metadata_config: {send_interval: 200ms}
`))
	server.await(t, "M::orders_total:(max(value)) BY job, shop", `shop,"café ""é""",9007199254740992`)
	server.await(t, "M::ratio:(value) LIMIT 1", "NaN")

	// The series that ends is marked stale before the one that begins is sent.
	later.Store(true)
	server.await(t, "M::second:(value) LIMIT 2", "1", "1")
	if values := slices.Compact(server.rows(t, "M::first:(value)")); !slices.Equal(values, []string{"0.30000000000000004"}) {
		t.Errorf("got %v", values)
	}
	response, err := http.Get(server.url + "/metrics?token=" + agentToken)
	must(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	must(t, err)
	if text := string(metrics); !strings.Contains(text, `weir_rows_skipped_total{protocol="prometheus"}`) || strings.Contains(text, `write",status="4`) {
		t.Errorf("no marker was skipped, or a request was refused:\n%s", text)
	}
}

// syslogAddress reads the next line of the server's welcome.
func (p *process) syslogAddress(t *testing.T, scheme string) (host, port string) {
	line, err := p.out.ReadString('\n')
	must(t, err)
	host, port, err = net.SplitHostPort(strings.TrimPrefix(strings.TrimSpace(line), "Syslog is received at "+scheme+"://"))
	must(t, err)
	return host, port
}

func TestRsyslog(t *testing.T) {
	program, dir := testenv.Program(t, "rsyslogd"), t.TempDir()
	server := serve(t, "--data", t.TempDir(), "--extract", "--syslog-tcp", "127.0.0.1:0", "--syslog-udp", "127.0.0.1:0")
	host, tcp := server.syslogAddress(t, "tcp")
	_, udp := server.syslogAddress(t, "udp")
	config := fmt.Sprintf(`global(workDirectory=%q localHostname="web1")`+"\nmodule(load=\"imfile\")\n", dir)
	var want []string
	for app, options := range map[string]string{
		"counted5424": `protocol="tcp" port="` + tcp + `" TCP_Framing="octet-counted" template="RSYSLOG_SyslogProtocol23Format"`,
		"lines5424":   `protocol="tcp" port="` + tcp + `" template="RSYSLOG_SyslogProtocol23Format"`,
		"lines3164":   `protocol="tcp" port="` + tcp + `"`,
		"precise3164": `protocol="tcp" port="` + tcp + `" template="RSYSLOG_ForwardFormat"`,
		"udp5424":     `protocol="udp" port="` + udp + `" template="RSYSLOG_SyslogProtocol23Format"`,
		"udp3164":     `protocol="udp" port="` + udp + `"`,
	} {
		file := writeFile(t, filepath.Join(dir, app+".log"), strings.Repeat(`{"user": "zoë", "ms": 3}`+"\n", 20))
		config += fmt.Sprintf(`ruleset(name=%[1]q) { action(type="omfwd" target=%[2]q %[3]s) }
input(type="imfile" file=%[4]q tag="%[1]s:" facility="local3" severity="warning" ruleset=%[1]q)
`, app, host, options, file)
		want = append(want, strings.Join([]string{app, "web1", "local3", "warning", "zoë", "20", "60"}, ","))
	}
	startAgent(t, program, "-n", "-i", filepath.Join(dir, "pid"), "-f", writeFile(t, filepath.Join(dir, "rsyslog.conf"), config))
	server.await(t, "L::syslog:(count(*), sum(ms)) {parse_error = nil} BY app, host, facility, status, user", want...)
}

func TestSyslogIsDrainedAtShutdown(t *testing.T) {
	data := t.TempDir()
	server := serve(t, "--data", data, "--syslog-tcp", "127.0.0.1:0", "--syslog-index", "net", "--syslog-tz", "Asia/Tokyo")
	conn, err := net.Dial("tcp", net.JoinHostPort(server.syslogAddress(t, "tcp")))
	must(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, strings.Repeat("<14>2026-05-04T19:00:00 web1 app: last words\n", 1000))
	must(t, err)
	must(t, server.stop())
	serve(t, "--data", data).await(t, "L('net')::syslog:(count(*)) [1777888800000:1777888801000] BY message", "last words,1000")
}
