package suite

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/weirdb/weir/bench/streams"
	"github.com/weirdb/weir/bench/system"
)

// Results holds every measurement of a run. What was not measured is absent.
type Results struct {
	Started time.Time `json:"started"`
	Machine string    `json:"machine"`
	Options Options   `json:"options"`
	// Checked says that DuckDB ran, so that scans were compared with its exact answers.
	Checked bool `json:"checked"`
	// Weir is nil if it did not run.
	Weir    *WeirResults     `json:"weir,omitempty"`
	Peers   []*SystemResults `json:"peers"`
	Metrics *MetricsResults  `json:"metrics,omitempty"`

	// WeirVersion is that of the three phases that follow.
	WeirVersion string             `json:"weir_version,omitempty"`
	Standing    []*StandingResults `json:"standing,omitempty"`
	Scale       *ScaleResults      `json:"scale,omitempty"`
	Soak        *SoakResults       `json:"soak,omitempty"`

	Sampling *SamplingResults `json:"sampling,omitempty"`
	Views    *streams.Results `json:"views,omitempty"`
	Bucket   *BucketResults   `json:"bucket,omitempty"`

	Warehouse *WarehouseResults `json:"warehouse,omitempty"`
	Cluster   *ClusterResults   `json:"cluster,omitempty"`
}

// NewResults returns the results of a run that starts now, before anything is measured.
func NewResults(options Options) *Results {
	return &Results{Started: time.Now().UTC(), Machine: describeMachine(), Options: options}
}

// SystemResults holds what is measured of every system. Maps are by query ID.
type SystemResults struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Loads   Loads  `json:"loads"`
	// Reused says that Loads are an earlier run's.
	Reused bool `json:"reused,omitempty"`
	// PeakMemory covers the loads and every query phase.
	PeakMemory int64 `json:"peak_memory_bytes"`
	// WholeDay and Moving hold each form of a query, scanning the day and moving ranges.
	WholeDay map[string][]Timing `json:"whole_day"`
	Moving   map[string][]Timing `json:"moving"`
}

// WeirResults adds what only Weir is asked to do.
type WeirResults struct {
	SystemResults
	MaintainedLoads Loads             `json:"maintained_loads"`
	Restarted       map[string]Timing `json:"restarted"`
	Repeated        map[string]Timing `json:"repeated"`
	// Summaries are as the repeated phase left them.
	Summaries []system.Summary `json:"summaries,omitempty"`
	LateRows  int              `json:"late_rows"`
	// Verified counts the accelerated answers that were compared with a scan.
	Verified int `json:"verified"`
}

// Loads has an entry in each list for each time that the dataset was loaded.
type Loads struct {
	RowsPerSecond []float64 `json:"rows_per_second"`
	BytesPerRow   []float64 `json:"bytes_per_row"`
	PeakMemory    []float64 `json:"peak_memory_bytes"`
}

// Timing holds the runs of one form of a query.
type Timing struct {
	Form         string    `json:"form,omitempty"`
	Milliseconds []float64 `json:"milliseconds"`
	// LargestError is relative to the exact answer.
	LargestError float64 `json:"largest_error"`
}

func (t *Timing) add(elapsed time.Duration, relativeError float64) {
	t.Milliseconds = append(t.Milliseconds, float64(elapsed)/float64(time.Millisecond))
	t.LargestError = max(t.LargestError, relativeError)
}

func describeMachine() string {
	description := fmt.Sprintf("%s/%s, %d cores", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	if model := procValue("/proc/cpuinfo", "model name"); model != "" {
		description += " of " + model
	}
	var kibibytes float64
	if _, err := fmt.Sscan(procValue("/proc/meminfo", "MemTotal"), &kibibytes); err == nil {
		description += fmt.Sprintf(", %.0f GiB of memory", kibibytes/(1<<20))
	}
	return description
}

func procValue(path, key string) string {
	content, _ := os.ReadFile(path)
	for line := range strings.Lines(string(content)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
