package table

import (
	"context"
	"math"
	"slices"
)

// hold is what storage keeps, although it is dead, so that differences can be read from an earlier number.
type hold struct {
	// Released is the highest Options.Hold that has been acted on. Only rows and deletes up to it are reclaimed.
	Released uint64 `json:"released,omitempty"`
	// Pinned has, by table, the floor that the first delete above Released met. The rows that
	// it removed lie above that, and stay however far the floor has risen since.
	Pinned []floor `json:"pinned,omitempty"`
}

// HoldMoved says that Options.Hold has risen. Without it the background notices within a second.
func (s *Store) HoldMoved() { s.wake.Signal() }

// holdOver returns the hold for the successor of v's catalog. Asking Options.Hold after v was taken
// means that a reader who lowers it and then takes a snapshot is never passed.
func (s *Store) holdOver(v view) hold {
	wanted := uint64(math.MaxUint64)
	if s.options.Hold != nil {
		wanted = s.options.Hold()
	}
	h := hold{Released: max(v.catalog.Released, min(wanted, v.active.Seq))}
	for _, d := range v.pendingDeletes() {
		if _, pinned := h.pin(d.Table); d.Seq > h.Released && !pinned {
			h.Pinned = append(h.Pinned, floor{Table: d.Table, Time: d.Floor})
		}
	}
	return h
}

func (h hold) pin(id ID) (time int64, pinned bool) {
	if i := slices.IndexFunc(h.Pinned, func(f floor) bool { return f.Table == id }); i >= 0 {
		return h.Pinned[i].Time, true
	}
	return math.MaxInt64, false
}

// reclaimFloor is the time before which a table's released rows may leave storage.
func (r removals) reclaimFloor(id ID) int64 {
	pin, _ := r.pin(id)
	return min(r.floor(id).Time, pin)
}

// mayDrop reports whether every row of a segment is expired and released.
func (r removals) mayDrop(e *segmentEntry) bool {
	return e.Info.MaxSeq <= r.Released && e.Info.MaxTime < r.reclaimFloor(e.Table)
}

// reclaimMask tells the rows that may leave storage from those that must stay.
func (s *Store) reclaimMask(r removals, id ID, pending []Delete) mask {
	m := s.maskOf(id, pending, 0, r.Released)
	m.floor, m.heldFrom = r.reclaimFloor(id), r.Released+1
	return m
}

// clearedThrough is the number up to which a reclaimMask of c has every delete.
func (c *catalog) clearedThrough() uint64 { return min(c.Seq, c.Released) }

func (c *catalog) withHold(h hold) *catalog {
	removed := c.removals
	removed.hold = h
	return newCatalog(c.progress, removed, c.segments, c.keyFiles)
}

// followHold commits a hold that has risen, if that lets anything be reclaimed.
func (s *Store) followHold(ctx context.Context) error {
	v := s.currentView()
	c, h := v.catalog, s.holdOver(v)
	passed := func(seq uint64) bool { return c.Released < seq && seq <= h.Released }
	frees := slices.ContainsFunc(c.pending, func(d Delete) bool { return passed(d.Seq) }) ||
		slices.ContainsFunc(c.segments, func(file *segmentFile) bool {
			return passed(file.Info.MaxSeq) && file.Info.MinTime < c.floor(file.Table).Time
		})
	if !frees {
		return nil
	}
	return s.publish(ctx, c.withHold(h))
}

// floorForDelete returns the floor that a delete meets, once no manifest in doubt can hold a higher one.
// It needs the maintenance lock.
func (s *Store) floorForDelete(ctx context.Context, id ID) (int64, error) {
	current := s.currentView().catalog
	if s.options.Hold != nil && s.manifests.InDoubt() {
		if err := s.manifests.Commit(ctx, current.state()); err != nil {
			return 0, err
		}
	}
	return current.floor(id).Time, nil
}
