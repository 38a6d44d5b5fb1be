// Package system drives Weir and its peers, each as a separate program.
//
// To add a peer, implement System and list it in the command's peers.
package system

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/weirdb/weir/bench/answer"
	"github.com/weirdb/weir/bench/upload"
	"github.com/weirdb/weir/bench/workload"
)

// The systems' names.
const (
	WeirName         = "Weir"
	DuckDBName       = "DuckDB"
	VictoriaLogsName = "VictoriaLogs"
	PrometheusName   = "Prometheus"
	// ClickHouseViewsName is the one peer that does not scan.
	ClickHouseViewsName = "ClickHouse with hand-made 10 s views"
)

// The names of that peer's forms, which differ in what they do with a slice that the range cuts.
const (
	ExactEdges   = "exact"
	RoundedEdges = "rounded"
)

// System is a database under test. It runs only during Load and between Open and Close.
type System interface {
	Name() string
	Version(ctx context.Context) (string, error)
	// Load replaces the stored data by a dataset, and returns how long storing it took.
	Load(ctx context.Context, dataset workload.Dataset) (time.Duration, error)
	// Open starts the system on the stored data, and waits until it is at rest.
	Open(ctx context.Context) error
	// Forms returns the ways of scanning for a query's answer, of which the fastest counts.
	Forms(query workload.Query) []Form
	// Close ends the system if it is running.
	Close() error

	// RecordPath names a file for notes on the stored data, which Load removes.
	RecordPath() string
	DiskBytes() (int64, error)
	// PeakMemory returns the most bytes resident in any ended process since the last Load began.
	PeakMemory() int64
}

// Form is one way of asking a query.
type Form struct {
	// Name tells a query's forms apart.
	Name      string
	Tolerance answer.Tolerance
	// Grain is set for a form that answers for the range rounded to it.
	Grain time.Duration
	Ask   func(ctx context.Context, times workload.Range) (answer.Answer, time.Duration, error)
}

// Setup is what every system is given.
type Setup struct {
	Program string
	// Dir is the system's own directory, for its data and its log.
	Dir    string
	Upload upload.Options
}

// installation keeps a system's files and its use of memory.
type installation struct {
	Setup
	peakMemory int64
}

func (i *installation) dataDir() string { return filepath.Join(i.Dir, "data") }
func (i *installation) logPath() string { return filepath.Join(i.Dir, "log.txt") }

func (i *installation) RecordPath() string { return filepath.Join(i.Dir, "loaded.json") }

func (i *installation) erase() error {
	i.peakMemory = 0
	for _, path := range []string{i.RecordPath(), i.dataDir(), i.logPath()} {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	syscall.Sync() // Otherwise the disk would free that space while the clock runs.
	return os.MkdirAll(i.dataDir(), 0o755)
}

func (i *installation) PeakMemory() int64 { return i.peakMemory }

func (i *installation) DiskBytes() (int64, error) { return treeBytes(i.dataDir()) }

func treeBytes(root string) (total int64, err error) {
	err = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += info.Size()
		}
		return err
	})
	return total, err
}
