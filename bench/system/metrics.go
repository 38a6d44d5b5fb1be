package system

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/weirdb/weir/bench/fleet"
	"github.com/weirdb/weir/bench/process"
	"github.com/weirdb/weir/bench/upload"
)

const (
	remoteWritePath    = "/api/v1/write"
	remoteWriteType    = "application/x-protobuf"
	remoteWriteHeaders = "Content-Type: " + remoteWriteType + "\r\nContent-Encoding: snappy\r\nX-Prometheus-Remote-Write-Version: 0.1.0\r\n"
	// quietPeriod is how long a settled server leaves its files alone.
	quietPeriod = 2 * time.Second
)

// Receiver is a server that takes Prometheus remote write.
type Receiver interface {
	// Erase removes the stored data.
	Erase() error
	Start(ctx context.Context) error
	// Receive sends the requests, and returns the time until the last was acknowledged.
	Receive(ctx context.Context, requests fleet.Requests) (time.Duration, error)
	// Settle returns once the server is idle and its files have stopped changing.
	Settle(ctx context.Context) error
	Close() error
	DiskBytes() (int64, error)
	PeakMemory() int64
}

func (s *server) Erase() error { return s.erase() }

func (s *server) Receive(ctx context.Context, requests fleet.Requests) (time.Duration, error) {
	started := time.Now()
	err := upload.Rounds(ctx, requests.Path, s.address, remoteWritePath, remoteWriteHeaders, requests.Rounds)
	return time.Since(started), err
}

func (s *server) Settle(ctx context.Context) error {
	return s.poll(ctx, "compaction to end", func() (bool, error) {
		if err := s.running.WaitIdle(ctx); err != nil {
			return false, err
		}
		// A file that vanishes during a walk only shows that work goes on.
		before, beforeErr := s.DiskBytes()
		err := process.Sleep(ctx, quietPeriod)
		after, afterErr := s.DiskBytes()
		return beforeErr == nil && afterErr == nil && before == after, err
	})
}

// WriteSamples stores one remote write request.
func (w *Weir) WriteSamples(ctx context.Context, request []byte) error {
	_, _, err := w.call(ctx, http.MethodPost, remoteWritePath, remoteWriteType, request)
	return err
}

// Copy returns a Weir in dir that has a copy of this stopped one's data.
func (w *Weir) Copy(dir string) (*Weir, error) {
	twin := NewWeir(Setup{Program: w.Program, Dir: dir, Upload: w.Upload}, w.memory)
	if err := twin.erase(); err != nil {
		return nil, err
	}
	if err := os.CopyFS(twin.dataDir(), os.DirFS(w.dataDir())); err != nil {
		return nil, fmt.Errorf("copying Weir's data: %w", err)
	}
	return twin, nil
}

// TableBytes returns the size of the segments alone.
func (w *Weir) TableBytes() (int64, error) {
	return treeBytes(filepath.Join(w.dataDir(), "shards", "0", "tables"))
}
