package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/testenv"
)

// TestFirstUse follows a new user from the demo to an accelerated answer that includes a late row.
func TestFirstUse(t *testing.T) {
	temporary := t.TempDir()
	command := exec.Command("weir", "serve", "--demo")
	command.Env = append(os.Environ(), "TMPDIR="+temporary)
	server := launch(t, command)

	suggestion := regexp.MustCompile(`^  weir query --url (\S+) '(.*)'`)
	var suggested []string
	for suggested == nil {
		line, err := server.out.ReadString('\n')
		must(t, err)
		suggested = suggestion.FindStringSubmatch(line)
	}
	if out := run(t, "weir", "query", "--url", suggested[1], suggested[2]); !strings.Contains(out, "█") || !strings.Contains(out, "25 rows") {
		t.Errorf("the suggested query gave:\n%s", out)
	}

	line := func(at time.Time, status, bytes int) string {
		return fmt.Sprintf("192.0.2.1 - - [%s] \"GET / HTTP/1.1\" %d %d \"-\" \"curl\"\n", at.Format("02/Jan/2006:15:04:05 -0700"), status, bytes)
	}
	var log strings.Builder
	now := time.Now()
	for i := range 5000 {
		log.WriteString(line(now.Add(-time.Duration(i)*7*time.Second), []int{200, 200, 404, 500}[i%4], i*37%9000))
	}
	file := filepath.Join(t.TempDir(), "access.log")
	must(t, os.WriteFile(file, []byte(log.String()), 0o600))
	run(t, "weir", "import", "--url", server.url, file)

	type result struct {
		Series     any
		Datasource string
	}
	ask := func(flags ...string) result {
		var reply struct{ Content []result }
		args := append([]string{"query", "--url", server.url, "--format", "json", "L::access:(count(*), p99(bytes)) [::1h] BY status"}, flags...)
		must(t, json.Unmarshal([]byte(run(t, "weir", args...)), &reply))
		return reply.Content[0]
	}
	first, second, third := ask(), ask(), ask()
	if !reflect.DeepEqual(first.Series, second.Series) || !reflect.DeepEqual(first.Series, third.Series) || third.Datasource != "streaming_aggregation" {
		t.Errorf("three answers:\n%v\n%v\n%v", first, second, third)
	}

	wantPost(t, server.url+"/v1/ingest/access", line(now.AddDate(0, -1, 0), 418, 7), 200)
	late, scanned := ask(), ask("--disable-streaming-aggregation")
	if !strings.Contains(fmt.Sprint(late.Series), "status:418") || !reflect.DeepEqual(late.Series, scanned.Series) || late.Datasource != "streaming_aggregation" {
		t.Errorf("after a late row:\n%.500v\n%.500v", fmt.Sprint(late), fmt.Sprint(scanned))
	}

	must(t, server.stop())
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("the temporary store was left behind: %v %v", left, err)
	}
}

func TestPublicLogsAgreeWithDuckDB(t *testing.T) {
	data := t.TempDir()
	server := serve(t, "--data", data)
	out := run(t, "weir", "import", "--url", server.url, testenv.Set(t, "logs/apache_access.log"), testenv.Set(t, "logs/nginx_status.ndjson"))
	if got := server.values(t, "L::*:(count(*), count(parse_error)) BY source"); got != "apache_access,10000,1\nnginx_status,100,0\n" {
		t.Fatalf("counts:\n%s%s", got, out)
	}
	must(t, server.stop())

	server = serve(t, "--data", data)
	duckdb := testenv.Program(t, "duckdb")
	rows := "read_parquet('" + filepath.Join(data, "shards/0/tables/L/default/*.parquet") + "', union_by_name = true)"
	for dql, sql := range map[string]string{
		"L::*:(count(*)) BY source": "SELECT source, count(*) FROM %s GROUP BY 1 ORDER BY 1",
		"L::apache_access:(count(*), sum(bytes), max(bytes)) {status > 0} BY status": "SELECT status, count(*), sum(bytes), max(bytes) FROM %s " +
			"WHERE source = 'apache_access' AND status > 0 GROUP BY 1 ORDER BY 1",
		"L::apache_access:(count(*)) {method = 'GET'} [2015-05-17:2015-05-21:1d]": "SELECT count(*) FROM %s " +
			"WHERE method = 'GET' AND year(time) = 2015 GROUP BY epoch_ms(time) // 86400000 ORDER BY min(time) DESC",
		"L::nginx_status:(sum(`server_zones.hg.nginx.org.sent`), min(`connections.idle`))": `SELECT sum("server_zones.hg.nginx.org.sent"), min("connections.idle") FROM %s`,
	} {
		want := run(t, duckdb, "-csv", "-noheader", "-nullvalue", "", "-c", fmt.Sprintf(sql, rows))
		if got := server.values(t, dql); got == "" || got != strings.ReplaceAll(want, "\r", "") {
			t.Errorf("%s\nWeir:\n%sDuckDB:\n%s", dql, got, want)
		}
	}
}
