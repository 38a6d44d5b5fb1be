package table

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// Seal moves every row acknowledged so far into segments and truncates the log.
// Writes go on meanwhile.
func (s *Store) Seal(ctx context.Context) error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.working.Done()
	return s.maintain(ctx, s.sealAll)
}

func (s *Store) sealAll(ctx context.Context) error {
	if err := s.Fenced(); err != nil {
		return err
	}
	for _, h := range s.currentView().heads() {
		if h.logObjects == 0 {
			continue
		}
		// Claiming may replay, and so seal, which leaves sealNext nothing to do.
		if err := s.claim(ctx); err != nil {
			return err
		}
		if err := s.sealNext(ctx); err != nil {
			return err
		}
	}
	return s.collect(ctx)
}

// headIsLarge reports whether a head should be sealed whatever its age.
func (s *Store) headIsLarge(h *head) bool {
	return h.bytes >= s.options.sealBytes() || h.logObjects >= s.options.SealLogObjects
}

func (s *Store) sealIsDue() bool {
	now, freesSpace := s.options.Now(), s.sealFreesSpace()
	s.mu.Lock()
	defer s.mu.Unlock()
	active, writeIsWaiting := s.view.active, s.roomChanged != nil
	return s.view.frozen != nil || freesSpace ||
		active.logObjects > 0 && (writeIsWaiting || s.headIsLarge(active) || now.Sub(active.started) >= s.options.SealAge)
}

// sealNext seals the head that an earlier attempt left frozen, or else the active one.
func (s *Store) sealNext(ctx context.Context) error {
	v, keys := s.freeze()
	if v.frozen == nil {
		return nil
	}
	err := s.sealFrozen(ctx, v, keys)
	if err != nil {
		err = fmt.Errorf("seal the rows up to %d: %w", v.frozen.Seq, err)
		s.noteFailure(&s.counters.SealFailures, err)
		s.discardUnpublished(ctx)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sealFailure = err; err == nil {
		s.counters.Seals++
		s.pins.sealed(v)
	}
	// A waiting write that this satisfies must not prompt another seal.
	s.roomChanged.Signal()
	s.roomChanged = nil
	return err
}

func (s *Store) freeze() (view, map[keyHash]keyEntry) {
	s.headMu.Lock()
	defer s.headMu.Unlock()
	froze := false
	defer func() {
		if froze && s.options.Guest != nil {
			s.options.Guest.Freeze()
		}
	}()
	s.mu.Lock()
	defer s.mu.Unlock()
	if active := s.view.active; s.view.frozen == nil && active.logObjects > 0 {
		s.view.frozen, s.view.active = active, &head{progress: active.progress}
		s.frozenKeys, s.activeKeys = s.activeKeys, map[keyHash]keyEntry{}
		froze = true
	}
	return s.view, s.frozenKeys
}

func (s *Store) sealFrozen(ctx context.Context, v view, keys map[keyHash]keyEntry) error {
	var next *catalog
	var guest *GuestState
	err := s.withUploads(func() (err error) {
		if next, err = s.writeFrozen(ctx, v, keys); err == nil && s.options.Guest != nil {
			guest, err = s.options.Guest.Seal(ctx, s.putGuestFile)
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.publishWith(ctx, next, guest)
}

// writeFrozen stores the frozen head, and returns the catalog that holds it.
func (s *Store) writeFrozen(ctx context.Context, v view, keys map[keyHash]keyEntry) (*catalog, error) {
	segments, removed := slices.Clone(v.catalog.segments), v.catalog.removals
	removed.hold = s.holdOver(v)
	removed.Deletes = slices.Concat(removed.Deletes, v.frozen.deletes)
	removed.Unstored += uint64(len(v.frozen.deletes))
	for _, id := range slices.SortedFunc(maps.Keys(v.frozen.tables), compareIDs) {
		batches := slices.Concat(v.frozen.tables[id].large, v.frozen.tables[id].small)
		written, dead, err := s.writeLive(ctx, id, batches, totalBytes(batches), s.reclaimMask(removed, id, v.frozen.deletes), min(v.frozen.Seq, removed.Released))
		if err != nil {
			return nil, err
		}
		for _, file := range written {
			file.sealed = s.options.Now()
		}
		segments, removed.Unstored = append(segments, written...), removed.Unstored+dead
	}
	keyFiles, err := s.sealKeys(ctx, v.catalog.keyFiles, keys)
	if err != nil {
		return nil, err
	}
	return newCatalog(v.frozen.progress, removed, segments, keyFiles), nil
}
