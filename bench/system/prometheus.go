package system

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/bench/answer"
	"github.com/weirdb/weir/bench/fleet"
	"github.com/weirdb/weir/bench/workload"
)

// Prometheus is the peer for metrics. It scrapes nothing, and has its default storage settings.
type Prometheus struct{ server }

// NewPrometheus drives a prometheus program.
func NewPrometheus(setup Setup) *Prometheus {
	return &Prometheus{server{installation: installation{Setup: setup}}}
}

// Version returns the release.
func (p *Prometheus) Version(ctx context.Context) (string, error) {
	printed, err := exec.CommandContext(ctx, p.Program, "--version").CombinedOutput()
	version, _, _ := strings.Cut(strings.TrimPrefix(string(printed), "prometheus, version "), " ")
	return version, err
}

// Start returns as soon as the server is ready.
func (p *Prometheus) Start(ctx context.Context) error {
	return p.start(ctx, "/-/ready", "--web.listen-address",
		"--config.file="+os.DevNull, "--storage.tsdb.path="+p.dataDir(), "--web.enable-remote-write-receiver")
}

// Block is a persisted block.
type Block struct {
	Times   workload.Range `json:"times"`
	Samples int64          `json:"samples"`
	// Chunks and Index are in bytes.
	Chunks int64 `json:"chunks_bytes"`
	Index  int64 `json:"index_bytes"`
}

// Blocks lists a stopped server's blocks, oldest first.
func (p *Prometheus) Blocks() (blocks []Block, err error) {
	metas, _ := filepath.Glob(filepath.Join(p.dataDir(), "*", "meta.json"))
	for _, path := range metas {
		var meta struct {
			MinTime, MaxTime int64
			Stats            struct{ NumSamples int64 }
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		chunks, chunksErr := treeBytes(filepath.Join(filepath.Dir(path), "chunks"))
		index, indexErr := treeBytes(filepath.Join(filepath.Dir(path), "index"))
		if err := errors.Join(json.Unmarshal(content, &meta), chunksErr, indexErr); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		blocks = append(blocks, Block{workload.Range{Start: meta.MinTime, End: meta.MaxTime}, meta.Stats.NumSamples, chunks, index})
	}
	slices.SortFunc(blocks, func(a, b Block) int { return cmp.Compare(a.Times.Start, b.Times.Start) })
	return blocks, nil
}

// Ask evaluates PromQL at every fleet.Step from first to last. It labels each point
// as Weir would, by the multiple of the step that begins the bucket which it ends.
func (p *Prometheus) Ask(ctx context.Context, promQL string, first, last int64) (answer.Answer, time.Duration, error) {
	form := url.Values{"query": {promQL}, "start": {workload.Timestamp(first)}, "end": {workload.Timestamp(last)}, "step": {fmt.Sprint(fleet.Step / 1000)}}
	body, elapsed, err := p.call(ctx, http.MethodPost, "/api/v1/query_range", "application/x-www-form-urlencoded", []byte(form.Encode()))
	if err != nil {
		return answer.Answer{}, 0, err
	}
	var reply struct {
		Data struct {
			Result []struct {
				Metric map[string]string
				Values [][2]json.Number
			}
		}
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return answer.Answer{}, 0, err
	}
	var records []answer.Record
	for _, series := range reply.Data.Result {
		for _, point := range series.Values {
			at, err := point[0].Float64()
			if err != nil {
				return answer.Answer{}, 0, err
			}
			bucket := (int64(math.Round(1000*at)) - 1) / fleet.Step * fleet.Step
			records = append(records, answer.Record{"time": bucket, "host": series.Metric["host"], "value": point[1]})
		}
	}
	result, err := answer.New(fleet.Panel(), records)
	return result, elapsed, err
}
