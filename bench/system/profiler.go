package system

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
)

// profiler takes one-second CPU profiles back to back, since a profile's length
// is fixed when it is requested and a phase's is not. pprof merges the files.
type profiler struct {
	dir      string
	stopping atomic.Bool
	done     chan error
}

func (p *profiler) start(ctx context.Context, s *server) error {
	if p.dir == "" {
		return nil
	}
	if err := os.MkdirAll(p.dir, 0o755); err != nil {
		return err
	}
	dir, done := p.dir, make(chan error, 1)
	p.done = done
	p.stopping.Store(false)
	go func() { done <- p.record(ctx, s, dir) }()
	return nil
}

func (p *profiler) record(ctx context.Context, s *server, dir string) error {
	for !p.stopping.Load() {
		profile, err := s.get(ctx, "/debug/pprof/profile?seconds=1")
		if err != nil {
			return fmt.Errorf("profiling: %w", err)
		}
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("%d.pprof", time.Now().UnixMilli())), profile, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// finish waits for the profile being taken, if any.
func (p *profiler) finish() error {
	done := p.done
	if p.done = nil; done == nil {
		return nil
	}
	p.stopping.Store(true)
	return <-done
}
