package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/storage/table"
)

func TestRetentionSettings(t *testing.T) {
	const day = 24 * time.Hour
	got, err := retentionFlags{"30d", "2GB", []string{"logging/debug=1w, 10 GiB;M=forever", "OH=1y"}}.limits()
	want := []table.Limit{
		{Age: 30 * day, Setting: "--retention 30d"},
		{Bytes: 2e9, Setting: "--retention-size 2GB"},
		{Namespace: "L", Index: "debug", Age: 7 * day, Setting: "--index-retention logging/debug=1w"},
		{Namespace: "L", Index: "debug", Bytes: 10 << 30, Setting: "--index-retention logging/debug=10 GiB"},
		{Namespace: "M", Age: table.Forever, Setting: "--index-retention M=forever"},
		{Namespace: "O", Age: 365 * day, Setting: "--index-retention OH=1y"},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, bad := range []retentionFlags{
		{Age: "30"}, {Age: "-1d"}, {Age: "6M"}, {Age: "5ms"}, {Age: "9999y"}, {Age: "10GiB"}, {Size: "500"}, {Size: "30d"},
		{Indexes: []string{"3d"}}, {Indexes: []string{"audit=3d"}}, {Indexes: []string{"L/=3d"}}, {Indexes: []string{"L/a/b=3d"}},
		{Indexes: []string{"L/a="}}, {Indexes: []string{"L/a=10G"}}, {Indexes: []string{"L/a=3d,4d"}},
	} {
		value := bad.Age + bad.Size + strings.Join(bad.Indexes, "")
		if _, err := bad.limits(); err == nil || !strings.Contains(err.Error(), `"`+value+`"`) {
			t.Errorf("%s: got %v", value, err)
		}
	}
}

// eventually waits for background work of the server.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// anyFileHolds counts a file that vanishes as one that does, since its successor may not have been listed.
func anyFileHolds(dir, text string) bool {
	return nil != filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if bytes.Contains(data, []byte(text)) {
			return fs.ErrExist
		}
		return err
	})
}

func TestDeleteSurvivesAKillAndLeavesNoTrace(t *testing.T) {
	// Pages are compressed, but a Parquet footer spells out the names of fields.
	const secret = "ann_private_note"
	data, rows := t.TempDir(), requestRows("kept")+`{"request":"gone","`+secret+`":1}`
	server := serve(t, "--data", data)
	wantPost(t, server.url+"/v1/ingest/s", rows, http.StatusOK)
	must(t, server.stop())
	server = serve(t, "--data", data)
	wantPost(t, server.url+"/v1/ingest/s", rows, http.StatusOK)
	if !anyFileHolds(filepath.Join(data, "shards/0/tables"), secret) || !anyFileHolds(filepath.Join(data, "shards/0/log"), secret) {
		t.Fatal("the secret should be in a segment and in the log")
	}
	if out := run(t, "weir", "delete", "--url", server.url, "L::s { "+secret+" = 1 }"); out != "deleted 2 rows\n" {
		t.Fatal(out)
	}
	server.kill()
	run(t, "weir", "check", "--data", data)

	server = serve(t, "--data", data)
	if got := server.values(t, "L::s:(count(*)) BY request"); got != fmt.Sprintf("kept,%d\n", 2*rowsPerRequest) {
		t.Errorf("got %q", got)
	}
	eventually(t, "no file holds the deleted rows", func() bool { return !anyFileHolds(data, secret) })
	run(t, "weir", "check", "--data", data)
}

// The disk is a small tmpfs in a mount namespace of the server's own, so it vanishes with the process.
func TestRetentionFreesAFullDisk(t *testing.T) {
	data, disk := t.TempDir(), t.TempDir()
	server := serve(t, "--data", data)
	old := strings.ReplaceAll(requestRows("old"), "{", `{"time":"2020-01-01T00:00:00Z",`)
	for source := range 20 {
		wantPost(t, fmt.Sprint(server.url, "/v1/ingest/s", source), old, http.StatusOK)
	}
	wantPost(t, server.url+"/v1/ingest/s", "before", http.StatusOK)
	must(t, server.stop())

	const fill = `mount -t tmpfs -o size=4m weir "$0" && cp -r "$1" "$0/data" && shift && ! cat /dev/zero > "$0/filler" && exec "$@"`
	onFullDisk := func(args ...string) *exec.Cmd {
		return exec.Command("unshare", append([]string{"--mount", "sh", "-c", fill, disk, data}, args...)...)
	}
	if out, err := onFullDisk("true").CombinedOutput(); err != nil {
		t.Skipf("mounting a tmpfs needs root on Linux: %v: %s", err, out)
	}
	server = launch(t, onFullDisk("weir", "serve", "--data", filepath.Join(disk, "data"), "--retention", "30d"))
	wantPost(t, server.url+"/v1/ingest/s", "after", http.StatusOK)
	if got := server.values(t, "L::*:(count(*))"); got != "2\n" {
		t.Errorf("got %q rows", got)
	}
	run(t, "weir", "check", "--data", fmt.Sprintf("/proc/%d/root%s/data", server.command.Process.Pid, disk))
}
