package system

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/bench/bucket"
	"github.com/weirdb/weir/bench/process"
	"github.com/weirdb/weir/bench/upload"
	"github.com/weirdb/weir/bench/workload"
)

const weirIngestPath = "/v1/ingest/access"

// Weir is a System that can also maintain summaries, take late rows and be profiled.
type Weir struct {
	server
	// Revision is the commit that the program was built from, if known.
	Revision string
	// Flags are further ones for the server.
	Flags []string
	// Bucket, if set, keeps the data. Each server then starts with an empty disk.
	Bucket   *bucket.Server
	kafka    string
	memory   string
	postgres string
	profiler profiler
}

// BuildWeir compiles the checkout at root into program, and returns its revision if git knows it.
func BuildWeir(ctx context.Context, root, program string) (revision string, err error) {
	build := exec.CommandContext(ctx, "go", "build", "-o", program, "./cmd/weir")
	build.Dir, build.Env = root, append(build.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building Weir: %w\n%s", err, output)
	}
	described, _ := exec.CommandContext(ctx, "git", "-C", root, "describe", "--always", "--dirty").Output()
	return strings.TrimSpace(string(described)), nil
}

// NewWeir drives a weir program with this --memory.
func NewWeir(setup Setup, memory string) *Weir {
	return &Weir{server: server{installation: installation{Setup: setup}}, memory: memory}
}

// Name implements System.
func (w *Weir) Name() string { return WeirName }

// Version implements System.
func (w *Weir) Version(context.Context) (string, error) {
	info, err := buildinfo.ReadFile(w.Program)
	if err != nil {
		return "", err
	}
	return cmp.Or(w.Revision, info.Main.Version) + ", " + info.GoVersion, nil
}

// Start returns as soon as the server is ready, without waiting for it to be at rest.
func (w *Weir) Start(ctx context.Context) error {
	arguments := []string{"serve", "--pprof", "--memory=" + w.memory, "--postgres=" + cmp.Or(w.postgres, "off"), "--kafka=" + cmp.Or(w.kafka, "off")}
	if arguments = append(arguments, w.Flags...); w.Bucket == nil {
		arguments = append(arguments, "--data="+w.dataDir())
	} else if err := os.RemoveAll(w.dataDir()); err != nil {
		return err
	} else {
		arguments, w.environment = append(arguments, "--data="+bucket.URL, "--work-dir="+w.dataDir()), w.Bucket.Environment()
	}
	if err := w.start(ctx, "/ready", "--http", arguments...); err != nil {
		return err
	}
	return w.profiler.start(ctx, &w.server)
}

// StartEmpty erases the store, and starts a server that speaks PostgreSQL at an address.
func (w *Weir) StartEmpty(ctx context.Context, postgres string) error {
	if err := w.erase(); err != nil {
		return err
	}
	w.postgres = postgres
	return w.Start(ctx)
}

// StartBroker erases the store, and starts a server that speaks Kafka at the address that it returns.
func (w *Weir) StartBroker(ctx context.Context) (_ string, err error) {
	if w.kafka, err = process.FreeAddress(); err != nil {
		return "", err
	}
	return w.kafka, w.StartEmpty(ctx, "")
}

func (w *Weir) erase() error {
	if w.Bucket != nil {
		w.Bucket.Erase()
	}
	return w.server.erase()
}

// Open implements System.
func (w *Weir) Open(ctx context.Context) error {
	if err := w.Start(ctx); err != nil {
		return err
	}
	return w.WaitIdle(ctx)
}

// Close implements System.
func (w *Weir) Close() error {
	profileErr := w.profiler.finish()
	if err := w.server.Close(); err != nil {
		return err
	}
	return profileErr
}

// Profile makes servers started from now on write CPU profiles into dir, or none if it is empty.
func (w *Weir) Profile(dir string) { w.profiler.dir = dir }

// ProfileFromNow is Profile for a running server that is not being profiled.
func (w *Weir) ProfileFromNow(ctx context.Context, dir string) error {
	w.Profile(dir)
	return w.profiler.start(ctx, &w.server)
}

// Load implements System. It stops the clock when the server has sealed every row and exited.
func (w *Weir) Load(ctx context.Context, dataset workload.Dataset) (time.Duration, error) {
	return w.LoadMaintaining(ctx, dataset, nil)
}

// LoadMaintaining is Load with summaries of some queries admitted beforehand.
// The time includes their catching up and being saved.
func (w *Weir) LoadMaintaining(ctx context.Context, dataset workload.Dataset, queries []workload.Query) (time.Duration, error) {
	started, err := w.Fill(ctx, dataset, queries)
	if err == nil {
		err = w.Close()
	}
	return time.Since(started), err
}

// Fill is LoadMaintaining without the stop. It returns when the first row was sent.
func (w *Weir) Fill(ctx context.Context, dataset workload.Dataset, queries []workload.Query) (started time.Time, _ error) {
	if err := w.StartEmpty(ctx, ""); err != nil {
		return started, err
	}
	admitted, err := w.Admit(ctx, queries, workload.Day)
	if err != nil {
		return started, err
	}
	started = time.Now()
	if err := upload.File(ctx, dataset.Path, w.address, weirIngestPath, w.Upload); err != nil {
		return started, err
	}
	resident, err := w.WaitForSummaries(ctx)
	// Nothing has been asked meanwhile, so an evicted summary cannot have come back.
	if err == nil && len(resident) != len(admitted) {
		err = fmt.Errorf("summaries were evicted: %d were admitted, and %d are left: %v", len(admitted), len(resident), resident)
	}
	return started, err
}

// Admit asks each query twice, which has it maintained, and returns the summaries once they are ready.
func (w *Weir) Admit(ctx context.Context, queries []workload.Query, times workload.Range) ([]Summary, error) {
	for _, query := range slices.Concat(queries, queries) {
		if _, _, err := w.post(ctx, []workload.Query{query}, times, false, true); err != nil {
			return nil, fmt.Errorf("admitting %s: %w", query.ID, err)
		}
	}
	return w.WaitForSummaries(ctx)
}

// Send stores rows that are made on the way.
func (w *Weir) Send(ctx context.Context, rows upload.Source) error {
	return upload.Bodies(ctx, rows, w.address, weirIngestPath, w.Upload.Connections)
}

// Summary is an entry of /v1/summaries. Queries that differ only in their aggregates share one.
type Summary struct {
	Query   string `json:"query"`
	Status  string `json:"status"`
	LagRows int64  `json:"lag_rows"`
	Bytes   int64  `json:"bytes"`
	Tiers   []struct {
		Width string `json:"width"`
		// Since is set for a tier that holds only the newest times.
		Since string `json:"since,omitempty"`
	} `json:"tiers"`
}

// Summaries lists them as they are.
func (w *Weir) Summaries(ctx context.Context) ([]Summary, error) {
	reply, err := w.get(ctx, "/v1/summaries")
	if err != nil {
		return nil, err
	}
	var report struct{ Summaries []Summary }
	err = json.Unmarshal(reply, &report)
	return report.Summaries, err
}

// WaitForSummaries returns the summaries once all are ready and have no lag.
func (w *Weir) WaitForSummaries(ctx context.Context) (summaries []Summary, err error) {
	err = w.poll(ctx, "the summaries to catch up", func() (bool, error) {
		summaries, err = w.Summaries(ctx)
		return !slices.ContainsFunc(summaries, func(s Summary) bool { return s.Status != "ready" || s.LagRows > 0 }), err
	})
	return summaries, err
}

// Write stores JSON lines.
func (w *Weir) Write(ctx context.Context, lines []byte) error {
	_, _, err := w.call(ctx, http.MethodPost, weirIngestPath, "application/x-ndjson", lines)
	return err
}
