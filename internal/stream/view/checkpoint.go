package view

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/weirdb/weir/internal/query/flow/state"
	"github.com/weirdb/weir/internal/storage/kv"
	"github.com/weirdb/weir/internal/storage/objstore"
)

// noteVersion covers the note, the keys and records of operators, and the changelog.
const noteVersion = 1

// deletePause lets deletes that come together share a checkpoint.
const deletePause = 50 * time.Millisecond

// note is what a checkpoint says of itself.
type note struct {
	Version int         `json:"version"`
	Mark    mark        `json:"mark"`
	Views   []savedView `json:"views"`
}

type savedView struct {
	ID          uint64 `json:"id"`
	Fingerprint string `json:"fingerprint"`
	ReadsEvents bool   `json:"reads_events,omitempty"`
	Errors      int64  `json:"errors,omitempty"`
	Rows        int64  `json:"rows"`
	// LogStart is the position after which the changelog is whole.
	LogStart uint64    `json:"log_start"`
	LogSizes []logSize `json:"log_sizes,omitempty"`
}

func readNote(encoded []byte) (*note, error) {
	const name = "the checkpoint of views"
	n := new(note)
	if encoded == nil {
		return n, nil
	}
	err := json.Unmarshal(encoded, n)
	if n.Version > noteVersion {
		return nil, fmt.Errorf("%s has version %d: %w", name, n.Version, objstore.ErrNewerFormat)
	} else if err != nil {
		return nil, objstore.Corrupt(name, "%w", err)
	}
	return n, nil
}

// Check verifies the last checkpoint of views, and changes nothing.
func Check(ctx context.Context, objects objstore.Store, report func(object string, err error)) error {
	encoded, err := kv.CheckNote(ctx, objects, report)
	if _, noteErr := readNote(encoded); err == nil && noteErr != nil {
		report("manifest", noteErr)
	}
	return err
}

func (n *note) find(v *view) *savedView {
	at := slices.IndexFunc(n.Views, func(saved savedView) bool { return saved.ID == v.ID && saved.Fingerprint == v.fingerprint })
	if at < 0 {
		return nil
	}
	return &n.Views[at]
}

// CheckpointStats describes the checkpoints since the start.
type CheckpointStats struct {
	Count, Failures, UploadedBytes int64
	// These are of the last one that succeeded.
	Position uint64
	At       time.Time
	Took     time.Duration

	// These are of the last one that is stored, which may be from before the start.
	mark  mark
	views []uint64
}

// Checkpoint makes the state of the live views durable, with every acknowledged write. Steps stop only while it is frozen.
func (r *Runtime) Checkpoint(ctx context.Context) error {
	select {
	case r.uploading <- struct{}{}:
		defer func() { <-r.uploading }()
	case <-ctx.Done():
		return ctx.Err()
	}
	started := time.Now()
	var views []*view
	var save *state.Save
	n := note{Version: noteVersion}
	err := r.barrier(ctx, func() {
		if views, n.Mark = slices.Clone(r.live), r.at; r.isSaved(views) {
			return
		}
		r.pool.Turn.Lock()
		for _, v := range views {
			n.Views = append(n.Views, v.describe())
		}
		save = state.Freeze(storesOf(views)...)
	})
	if err != nil || save == nil {
		return err
	}
	b, uploaded, err := r.upload(ctx, save, &n)
	defer b.release()
	r.mu.Lock()
	if r.saved.UploadedBytes += uploaded; err != nil {
		r.saved.Failures++
		r.mu.Unlock()
		return fmt.Errorf("checkpoint the views: %w", err)
	}
	r.saved.Count++
	r.saved.Position, r.saved.At, r.saved.Took = n.Mark.Position, r.options.Now(), time.Since(started)
	r.saved.mark, r.saved.views = n.Mark, idsOf(views)
	r.mu.Unlock()
	for i, v := range views {
		v.adopt(b, n.Mark, n.Views[i])
	}
	r.updateHolds()
	return r.trimChangelogs(views, n.Mark.Position)
}

// isSaved reports whether the last checkpoint has just these views as they are.
func (r *Runtime) isSaved(views []*view) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Equal(idsOf(views), r.saved.views) && (len(views) == 0 || r.saved.Position == r.at.Position)
}

func idsOf(views []*view) (ids []uint64) {
	for _, v := range views {
		ids = append(ids, v.ID)
	}
	return ids
}

func storesOf(views []*view) (stores []*state.Store) {
	for _, v := range views {
		stores = append(stores, v.store)
	}
	return stores
}

func (v *view) describe() savedView {
	graph := v.graph.Load()
	failures, _ := graph.Failures()
	saved := savedView{ID: v.ID, Fingerprint: v.fingerprint, ReadsEvents: v.readsEvents, Errors: v.earlierErrs.Load() + failures, Rows: graph.Rows()}
	saved.LogStart, saved.LogSizes = v.log.describe(v.at.Position)
	return saved
}

// upload gives up the pool's turn as soon as the contents of the checkpoint are fixed.
func (r *Runtime) upload(ctx context.Context, save *state.Save, n *note) (*base, int64, error) {
	encoded, _ := json.Marshal(n) // It holds only numbers and text.
	var captured *kv.Checkpoint
	var b *base
	err := save.Write(r.pool.Disk)
	if err == nil {
		captured, err = r.disk.Capture(encoded)
	}
	if err == nil {
		b = newBase(r.disk.Snapshot())
	}
	r.relief.saves.Add(1)
	if r.pool.Turn.Unlock(); err != nil {
		return nil, 0, err
	}
	uploaded, err := captured.Upload(ctx)
	return b, uploaded, err
}

func (r *Runtime) trimChangelogs(views []*view, position uint64) error {
	for _, v := range views {
		needed := position
		r.mu.Lock()
		for _, other := range r.views {
			if other.phase != Failed && slices.Contains(other.upstream, v) {
				needed = min(needed, other.needs.Position)
			}
		}
		r.mu.Unlock()
		if err := v.log.trim(needed, r.options.ChangelogBytes); err != nil {
			return err
		}
	}
	return nil
}

// runUpkeep takes checkpoints, and keeps the cache within its memory while no step does.
func (r *Runtime) runUpkeep() {
	every := time.NewTicker(min(time.Second, r.options.CheckpointEvery))
	defer every.Stop()
	r.working.Go(func() {
		for failing := false; r.life.Err() == nil; {
			select {
			case <-time.After(r.options.CheckpointEvery):
			case <-r.deleted:
				time.Sleep(deletePause)
			case <-r.life.Done():
				return
			}
			err := r.Checkpoint(r.life)
			if err != nil && !failing && r.life.Err() == nil {
				r.options.Logger.Warn("views go on from their last checkpoint, and the log grows", "error", err)
			}
			failing = err != nil
		}
	})
	for r.barrier(r.life, r.relieveLive) == nil {
		r.pool.SetLimit(r.options.StateBytes())
		r.updateHolds()
		select {
		case <-every.C:
		case <-r.life.Done():
		}
	}
}
