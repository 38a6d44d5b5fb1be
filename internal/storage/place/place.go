// Package place opens where a database is kept: a directory, or a bucket with a disk cache in front.
//
// Invariants:
//   - Nothing in the working folder is needed after a stop.
//   - A working folder has one process at a time, and only one that Weir marked as its own is ever erased.
package place

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/objstore/diskcache"
	"github.com/weirdb/weir/internal/storage/objstore/s3"
	"github.com/weirdb/weir/internal/wait"
)

const (
	// DefaultDiskCache is the usual value of Options.DiskCache.
	DefaultDiskCache = 10 << 30
	// sweepEvery is also the age at which an unfinished upload is taken for abandoned.
	sweepEvery = time.Hour
	// ownFolder holds all of a database's objects. Uploads elsewhere may be another program's.
	ownFolder = "shards/"
)

// Options configures Open.
type Options struct {
	// WorkDir is where the working folder goes. By default it is in a data directory, and temporary for a bucket.
	WorkDir string
	// Shared lets the nodes of a cluster use one directory. The working folder is then as for a bucket.
	Shared bool
	// DiskCache bounds the copies of a bucket's objects. Zero keeps none.
	DiskCache int64
	// Logger may be nil.
	Logger *slog.Logger
}

// Place is an open store.
type Place struct {
	Objects objstore.Store
	// WorkDir is the working folder, unless the store brings its own.
	WorkDir string
	Metrics []prometheus.Collector

	closers []func() error
}

// IsBucket reports whether data names a bucket, which no lock keeps a second writer from.
func IsBucket(data string) bool { return strings.HasPrefix(data, s3.Scheme) }

// Check refuses what is neither a directory nor a bucket's address.
func Check(data string) error {
	if IsBucket(data) {
		_, _, err := s3.ParseAddress(data)
		return err
	} else if scheme, _, found := strings.Cut(data, "://"); found {
		return fmt.Errorf("%s:// is not supported; give a directory or s3://BUCKET/PREFIX", scheme)
	}
	return nil
}

// Open opens a directory or a bucket for writing.
func Open(ctx context.Context, data string, options Options) (*Place, error) {
	p := new(Place)
	err := Check(data)
	if err == nil && (options.WorkDir != "" || IsBucket(data) || options.Shared) {
		err = p.claimWorkDir(options.WorkDir)
	}
	if err == nil && IsBucket(data) {
		err = p.openBucket(ctx, data, options)
	} else if err == nil && options.Shared {
		err = p.useDir(objstore.OpenSharedDir(data))
	} else if err == nil {
		err = p.useDir(objstore.OpenDir(data))
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// OpenReadOnly opens a directory or a bucket without locking or changing it.
func OpenReadOnly(ctx context.Context, data string) (*Place, error) {
	p := new(Place)
	if !IsBucket(data) {
		return p, p.useDir(objstore.OpenDirReadOnly(data))
	}
	bucket, err := s3.Open(ctx, data, s3.Options{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	p.useBucket(bucket)
	return p, nil
}

func (p *Place) useDir(dir *objstore.Dir, err error) error {
	if err == nil {
		p.Objects, p.closers = dir, append(p.closers, dir.Close)
	}
	return err
}

func (p *Place) useBucket(bucket *s3.Store) {
	p.Objects, p.Metrics = bucket, bucket.Metrics()
	p.closers = append(p.closers, func() error {
		bucket.Close()
		return nil
	})
}

func (p *Place) openBucket(ctx context.Context, address string, options Options) error {
	bucket, err := s3.Open(ctx, address, s3.Options{})
	if err != nil {
		return err
	}
	p.useBucket(bucket)
	logger := options.Logger
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	p.startSweeping(bucket, logger)
	if options.DiskCache == 0 {
		return nil
	}
	file, err := diskcache.CreateFile(p.WorkDir)
	if err != nil {
		logger.Warn("going on without a disk cache", "error", err)
		return nil
	}
	// SQL tables and views cannot do without their share of the disk.
	limit := options.DiskCache
	if usage, err := vfs.Default.GetDiskUsage(p.WorkDir); err == nil && int64(usage.AvailBytes/2) < limit {
		limit = int64(usage.AvailBytes / 2)
		logger.Info("the disk cache is limited to half of the free space", "bytes", limit)
	}
	cache := diskcache.New(bucket, file, limit)
	p.Objects, p.Metrics, p.closers = cache, append(p.Metrics, cache.Metrics()...), append(p.closers, cache.Close)
	return nil
}

func (p *Place) startSweeping(bucket *s3.Store, logger *slog.Logger) {
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	p.closers = append(p.closers, func() error {
		stop()
		<-stopped
		return nil
	})
	go func() {
		defer close(stopped)
		for ctx.Err() == nil {
			if err := bucket.SweepUploads(ctx, ownFolder, time.Now().Add(-sweepEvery)); err != nil && ctx.Err() == nil {
				logger.Warn("cannot look for unfinished uploads", "error", err)
			}
			wait.For(ctx, sweepEvery)
		}
	}()
}

// Close releases the store, and empties the working folder.
func (p *Place) Close() (err error) {
	for _, closeOne := range slices.Backward(p.closers) {
		err = errors.Join(err, closeOne())
	}
	p.closers = nil
	return err
}
