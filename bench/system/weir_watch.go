package system

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/weirdb/weir/bench/workload"
)

// Metrics returns the server's own metrics, by their names and labels as printed.
func (w *Weir) Metrics(ctx context.Context) (map[string]float64, error) {
	text, err := w.get(ctx, "/metrics")
	metrics := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		if at := strings.LastIndexByte(line, ' '); at > 0 && line[0] != '#' {
			metrics[line[:at]], _ = strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
		}
	}
	return metrics, err
}

// Explain asks a query, and returns the server's account of how it was answered.
func (w *Weir) Explain(ctx context.Context, query workload.Query, times workload.Range) (string, error) {
	var reply struct {
		Content [1]struct {
			Plan string `json:"raw_query"`
		}
	}
	form := url.Values{"q": {query.DQL}, "start": {fmt.Sprint(times.Start)}, "end": {fmt.Sprint(times.End)}, "explain": {"true"}}
	err := w.exchange(ctx, "/v1/query", "application/x-www-form-urlencoded", []byte(form.Encode()), &reply)
	return reply.Content[0].Plan, err
}

// StoreFiles counts the files of a store that may be in use: those of its logs, and the others.
func (w *Weir) StoreFiles() (logs, others int, err error) {
	err = filepath.WalkDir(w.dataDir(), func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil || entry.IsDir() {
			return err
		}
		if filepath.Base(filepath.Dir(path)) == "log" {
			logs++
		} else {
			others++
		}
		return nil
	})
	return logs, others, err
}
