package table

import (
	"slices"
	"sort"

	"github.com/weirdb/weir/internal/query/column"
)

// Delete is a committed delete. It removed some rows of Table with numbers below Seq.
type Delete struct {
	Seq   uint64 `json:"seq"`
	Table ID     `json:"table"`
	// Times holds every row that it hid. It is empty if there was none.
	Times column.Range `json:"times"`
}

// floor is the time before which a table has no rows.
type floor struct {
	Table ID    `json:"table"`
	Time  int64 `json:"time"`
	// Setting names the limit that last raised it.
	Setting string `json:"setting"`
}

// removals is what a catalog knows of deletes and retention. Its slices never change.
type removals struct {
	Floors  []floor  `json:"floors,omitempty"`  // sorted by table
	Deletes []Delete `json:"deletes,omitempty"` // sorted by number
	// Forgotten is the number of the last delete that was dropped from Deletes.
	Forgotten uint64 `json:"forgotten,omitempty"`
}

func (r *removals) findFloor(id ID) (int, bool) {
	return slices.BinarySearchFunc(r.Floors, id, func(f floor, id ID) int { return compareIDs(f.Table, id) })
}

func (r *removals) floor(id ID) floor {
	if i, found := r.findFloor(id); found {
		return r.Floors[i]
	}
	return floor{Table: id, Time: column.MinTime}
}

// Floor is the table's retention floor: no row before it is visible in this
// snapshot. It only rises, also across restarts; column.MinTime if none.
func (s *Snapshot) Floor(id ID) int64 { return s.view.catalog.floor(id).Time }

// DeletesAfter returns the deletes with Seq > seq in this snapshot, in order.
// complete is false if some of them are no longer remembered.
func (s *Snapshot) DeletesAfter(seq uint64) (deletes []Delete, complete bool) {
	add := func(from []Delete) {
		deletes = append(deletes, from[sort.Search(len(from), func(i int) bool { return from[i].Seq > seq }):]...)
	}
	add(s.view.catalog.Deletes)
	if s.view.frozen != nil {
		add(s.view.frozen.deletes)
	}
	add(s.view.active.deletes)
	return deletes, seq >= s.view.catalog.Forgotten
}
