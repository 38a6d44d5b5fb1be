package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/testenv"
)

// examples returns the lines of the documentation's code blocks in one language.
func examples(t *testing.T, language string) (lines []string) {
	pages, err := filepath.Glob("../../docs/*.md")
	must(t, err)
	block := regexp.MustCompile("(?s)```" + language + "\n(.*?)\n```")
	for _, page := range append([]string{"../../README.md"}, pages...) {
		text, err := os.ReadFile(page)
		must(t, err)
		for _, match := range block.FindAllStringSubmatch(string(text), -1) {
			lines = append(lines, strings.Split(match[1], "\n")...)
		}
	}
	if len(lines) == 0 {
		t.Fatalf("the documentation has no %s examples", language)
	}
	return lines
}

func TestDocumentedQueriesFindRowsInTheDemo(t *testing.T) {
	server := serve(t, "--demo")
	for _, query := range examples(t, "dql") {
		if values := strings.TrimSpace(server.values(t, query)); values == "" || values == "0" {
			t.Errorf("%s found nothing", query)
		}
	}
}

func TestDocumentedCommandsSucceed(t *testing.T) {
	testenv.Program(t, "curl")
	server, dir := serve(t, "--data", t.TempDir()), t.TempDir()
	const setUp = `
		echo '192.0.2.1 - - [04/May/2026:10:00:05 +0000] "GET / HTTP/1.1" 200 17 "-" "curl"' > access.log
		mkdir -p logs && echo '{"level": "info"}' | gzip > logs/app.json.gz
		journalctl() { echo '2026-05-04T10:00:05+0000 host sshd[1]: started'; }
		curl() { command curl --silent --show-error --fail-with-body --noproxy '*' "$@"; }
	`
	for _, line := range examples(t, "sh") {
		// The Go commands start the demo, these tests and the benchmark, which have tests of their own.
		if strings.HasPrefix(line, "go ") || strings.HasPrefix(line, "micromamba ") {
			continue
		}
		command := exec.Command("bash", "-e", "-o", "pipefail", "-c", setUp+strings.ReplaceAll(line, "127.0.0.1:9470", strings.TrimPrefix(server.url, "http://")))
		command.Dir, command.Env = dir, append(os.Environ(), "WEIR_URL="+server.url)
		if out, err := command.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", line, err, out)
		}
	}
}
