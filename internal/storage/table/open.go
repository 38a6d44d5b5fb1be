package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/manifest"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/wal"
	"github.com/weirdb/weir/internal/wait"
)

// maxPreloadedIndexes bounds what loading them adds to a start, at under a millisecond each from a local disk.
const maxPreloadedIndexes = 64

// Open recovers the store under root, or creates one, and fences any earlier
// writer. On a full disk an existing store opens for reading, and starts to
// accept writes when there is space.
func Open(ctx context.Context, root objstore.Store, options Options) (*Store, error) {
	options = options.withDefaults()
	s := &Store{
		options:     options,
		objects:     objstore.WithPrefix(root, FolderOf(options.Shard)),
		cache:       options.Cache,
		series:      activeSeries{recovered: make(chan struct{})},
		working:     wait.NewWork(),
		wake:        wait.NewWakeup(),
		maintenance: make(chan struct{}, 1),
		collector:   collector{garbage: map[string]segmentReader{}},
		admission:   make(chan struct{}, 1),
		deleting:    make(chan struct{}, 1),
		activeKeys:  map[keyHash]keyEntry{},
		busyKeys:    map[keyHash]chan struct{}{},
		committed:   make(chan struct{}),
	}
	s.life, s.kill = context.WithCancel(context.WithoutCancel(ctx))
	if err := s.maintain(ctx, s.restore); err != nil {
		s.kill()
		return nil, fmt.Errorf("open the store: %w", err)
	}
	snapshot := s.Snapshot()
	if options.Manual {
		s.recoverSeries(ctx, snapshot)
		return s, nil
	}
	s.loadNewestIndexes(ctx)
	s.working.Go(func() { s.recoverSeries(s.life, snapshot) }) // Only writes of metrics wait for it.
	s.working.Go(s.runBackground)
	return s, nil
}

// loadNewestIndexes spares the first queries after a start, which are mostly for recent rows, from waiting for them.
func (s *Store) loadNewestIndexes(ctx context.Context) {
	newest := slices.SortedFunc(slices.Values(s.currentView().catalog.segments), func(a, b *segmentFile) int {
		return cmp.Compare(b.Info.MaxTime, a.Info.MaxTime)
	})
	for files := range slices.Chunk(newest[:min(len(newest), maxPreloadedIndexes)], max(1, objstore.PaceOf(s.objects).Requests)) {
		if s.cache.Stats().Bytes <= s.options.CacheBytes/8 {
			s.loadIndexes(ctx, files)
		}
	}
}

func (s *Store) restore(ctx context.Context) error {
	base, err := s.winEpoch(ctx)
	if err != nil {
		return err
	}
	loaded, err := s.loadCatalog(ctx, base.State)
	if err != nil {
		return err
	}
	s.id = base.StoreID
	s.mu.Lock()
	s.view = view{catalog: loaded, active: &head{progress: loaded.progress}}
	s.mu.Unlock()
	if s.collector.markers, err = listMarkers(ctx, s.objects); err != nil {
		return err
	}
	if next := loaded.withFloors(slices.Clone(s.collector.markers)); next != loaded {
		s.install(next)
	}
	if guest := s.options.Guest; guest != nil {
		if err := guest.Restore(ctx, s, *cmp.Or(loaded.guest, new(GuestState))); err != nil {
			return err
		}
	}
	s.log = wal.New(s.life, wal.Config{
		Store:   s.objects,
		After:   loaded.Log,
		Epoch:   s.manifests.Epoch(),
		Confirm: s.manifests.Confirm,
		Apply:   s.apply,
	})
	if err = s.claim(ctx); errors.Is(err, ErrFull) {
		s.options.Logger.Warn("storage is full; serving reads only until there is space")
		err = s.log.Replay(ctx)
	}
	if err != nil {
		return err
	}
	if err := s.raiseFloors(ctx, true); !errors.Is(err, ErrFull) {
		return err
	}
	return nil // The background tries again.
}

// winEpoch commits the highest manifest again under a new epoch, which stops the
// previous writer from truncating the log. A full disk leaves that to claim.
func (s *Store) winEpoch(ctx context.Context) (manifest.Manifest[state], error) {
	for attempt := 1; ; attempt++ {
		base, err := loadManifest(ctx, s.objects)
		if errors.Is(err, ErrNoStore) {
			base = manifest.New[state]()
			base.State.Seq, base.State.Unstored = column.SeqBefore(s.options.Shard), column.SeqBefore(s.options.Shard)
		} else if err != nil {
			return base, err
		}
		if err := s.adoptOffloading(&base.State); err != nil {
			return base, err
		}
		s.manifests = manifest.NewWriter(s.objects, base)
		err = s.manifests.Commit(ctx, base.State)
		s.hasEpoch = err == nil
		if errors.Is(err, ErrFull) && base.Number > 0 {
			return base, nil
		}
		if !errors.Is(err, ErrFenced) || attempt == manifest.MaxAttempts {
			return base, err
		}
	}
}

// loadManifest tells an empty place from a store that lost its manifest, whose
// segments a new store would delete as orphans.
func loadManifest(ctx context.Context, objects objstore.Store) (manifest.Manifest[state], error) {
	m, err := manifest.Load[state](ctx, objects)
	if !errors.Is(err, manifest.ErrNone) {
		return m, err
	}
	for _, folder := range []string{wal.Series.Prefix, segmentFolder, keyFolder, guestFolder} {
		found, err := objects.List(ctx, folder)
		if err != nil {
			return m, err
		}
		if len(found) == 0 {
			continue
		}
		// A rival may have created the store since the first look.
		if m, err = manifest.Load[state](ctx, objects); errors.Is(err, manifest.ErrNone) {
			err = objstore.Corrupt(manifest.Series.Prefix, "it holds no manifest, yet %s exists", found[0].Name)
		}
		return m, err
	}
	return m, ErrNoStore
}

// claim does what is left to do of becoming the writer.
func (s *Store) claim(ctx context.Context) error {
	if s.claimed.Load() {
		return nil
	}
	if !s.hasEpoch {
		if err := s.manifests.Commit(ctx, s.currentView().catalog.state()); err != nil {
			return err
		}
		s.hasEpoch = true
	}
	if err := s.log.Claim(ctx); err != nil {
		return err
	}
	s.claimed.Store(true)
	return nil
}

// sealDuringReplay bounds the memory of a recovery whose log was written with a
// larger head. Replay always runs under the maintenance lock.
func (s *Store) sealDuringReplay(ctx context.Context) {
	// A frozen head here means that an attempt failed, as the next would.
	if v := s.currentView(); !s.hasEpoch || v.frozen != nil || v.active.bytes < s.options.headBytes() {
		return
	}
	if err := s.sealNext(ctx); err != nil {
		s.options.Logger.Warn("cannot seal during recovery; keeping the rows in memory", "error", err)
	}
}
