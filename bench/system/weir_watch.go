package system

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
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

// StoreFiles counts the files of a store that may be in use.
func (w *Weir) StoreFiles() (files int, err error) {
	err = filepath.WalkDir(w.dataDir(), func(_ string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err == nil && !entry.IsDir() {
			files++
		}
		return err
	})
	return files, err
}
