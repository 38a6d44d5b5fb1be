package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSamplingSwitches(t *testing.T) {
	dir := t.TempDir()
	file, settings := filepath.Join(dir, "web.json"), filepath.Join(dir, "weir.yaml")
	var rows strings.Builder
	for i := range 60_000 {
		fmt.Fprintf(&rows, "{\"time\":%d}\n", 1740830400000+i)
	}
	must(t, os.WriteFile(file, []byte(rows.String()), 0o600))
	must(t, os.WriteFile(settings, []byte("disable_sampling: true\n"), 0o600))
	want := func(server *process, datasource string, flags ...string) {
		t.Helper()
		out := run(t, "weir", append([]string{"query", "--url", server.url, "--disable-streaming-aggregation", "L::web:(count(*))"}, flags...)...)
		if !strings.Contains(out, "datasource "+datasource) {
			t.Errorf("with %v, want %s:\n%s", flags, datasource, out)
		}
	}
	flags := []string{"--data", filepath.Join(dir, "data"), "--sample-rows", "20000"}
	server := serve(t, flags...)
	run(t, "weir", "import", "--url", server.url, file)
	want(server, "sampling")
	want(server, "raw", "--disable-sampling")
	must(t, server.stop())
	want(serve(t, append(flags, "--config", settings)...), "raw")
}
