package upload

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestEveryLineArrivesOnceDespiteRefusals(t *testing.T) {
	var lines []string
	for i := range 50_000 {
		lines = append(lines, fmt.Sprintf("%0100d\n", i))
	}
	path := filepath.Join(t.TempDir(), "lines")
	if err := os.WriteFile(path, []byte(strings.Join(lines, "")), 0o644); err != nil {
		t.Fatal(err)
	}
	var mutex sync.Mutex
	var received []string
	requests := 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mutex.Lock()
		defer mutex.Unlock()
		if requests++; r.URL.Path != "/lines" {
			http.NotFound(w, r)
		} else if requests%2 == 0 {
			http.Error(w, "busy", http.StatusServiceUnavailable)
		} else {
			body, _ := io.ReadAll(r.Body)
			received = slices.AppendSeq(received, strings.Lines(string(body)))
		}
	}))
	defer server.Close()

	address, options := server.Listener.Addr().String(), Options{RequestBytes: 1 << 20, Connections: 3}
	if err := File(t.Context(), path, address, "/lines", options); err != nil {
		t.Fatal(err)
	}
	if slices.Sort(received); !slices.Equal(received, lines) {
		t.Errorf("%d lines arrived, which are not the %d sent", len(received), len(lines))
	}
	if err := File(t.Context(), path, address, "/other", options); err == nil || !strings.Contains(err.Error(), "404") {
		t.Errorf("got %v, want status 404", err)
	}
}
