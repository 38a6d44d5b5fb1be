package table

import (
	"testing"
	"testing/synctest"

	"github.com/weirdb/weir/internal/storage/objstore"
)

func TestSealedHeadsThatSnapshotsHoldCountAgainstRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, objstore.NewMemory(), Options{Manual: true, HeadBytes: 5 * totalBytes(rows(0, 100).Batches) / 2})
		var held []*Snapshot
		for i := range 3 {
			add(t, s, rows(100*i, 100))
			held = append(held, s.Snapshot())
			must(t, s.Seal(t.Context()))
		}
		_, err := s.Append(t.Context(), rows(300, 100))
		wantError(t, err, ErrOverloaded)

		go func() {
			synctest.Wait()
			for _, snapshot := range held {
				snapshot.Release()
			}
		}()
		add(t, s, rows(300, 100))
		synctest.Wait()
		wantRows(t, s, 400)
		if s.pins.bytes != 0 || len(s.pins.heads) != 0 {
			t.Fatalf("still pinned: %+v", s.pins)
		}
	})
}
