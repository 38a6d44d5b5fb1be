package table

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirdb/weir/internal/storage/objstore"
)

func TestBackgroundSeals(t *testing.T) {
	for name, c := range map[string]struct {
		options Options
		wait    time.Duration
	}{
		"by size":       {options: Options{HeadBytes: 3 * 5 * totalBytes(rows(0, 100).Batches) / 2}},
		"by log length": {options: Options{SealLogObjects: 3}},
		"by age":        {wait: 6 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				objects := objstore.NewMemory()
				s := open(t, objects, c.options)
				add(t, s, rows(0, 100))
				add(t, s, rows(100, 100))
				time.Sleep(time.Minute)
				early := s.Stats().Seals
				add(t, s, rows(200, 100))
				time.Sleep(c.wait)
				synctest.Wait()
				if stats := s.Stats(); early != 0 || stats.SegmentRows != 300 || stats.HeadBytes != 0 || stats.LogObjects != 0 {
					t.Fatalf("%d early seals, then %+v", early, stats)
				}
				wantTidy(t, objects)
			})
		})
	}
}

func TestWritesGoOnDuringASealUntilTheHeadIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		objects := gated{objstore.NewMemory(), make(chan struct{})}
		s := open(t, objects, Options{HeadBytes: 5 * totalBytes(rows(0, 100).Batches) / 2})
		add(t, s, rows(0, 100))
		synctest.Wait()
		add(t, s, rows(100, 100))
		_, err := s.Append(t.Context(), rows(200, 100))
		wantError(t, err, ErrOverloaded)
		wantRows(t, s, 200)

		time.AfterFunc(time.Second, func() { close(objects.gate) })
		add(t, s, rows(200, 2000)) // larger than the whole head
		wantRows(t, s, 2200)
	})
}

func TestRecoverySealsALogLargerThanTheHead(t *testing.T) {
	objects := objstore.NewMemory()
	s := open(t, objects, manual)
	for i := range 20 {
		add(t, s, keyed(string(rune('a'+i)), rows(i*100, 100)))
	}
	s.Abandon()
	limit := s.Stats().HeadBytes / 6
	s = open(t, objects, Options{Manual: true, HeadBytes: limit})
	if stats := s.Stats(); stats.HeadBytes > limit || stats.Keys != 20 {
		t.Fatalf("%+v", stats)
	}
	wantRows(t, s, 2000)
}

func TestSegmentsArePartitionedByDay(t *testing.T) {
	objects := objstore.NewMemory()
	s := open(t, objects, manual)
	add(t, s, spread("web", 0, 2000, noon, day/2000))
	add(t, s, spread("web", 2000, 3000, noon-2000*day, day))
	must(t, s.Seal(t.Context()))
	var got []string
	for _, name := range names(t, objects, segmentFolder) {
		got = append(got, strings.TrimPrefix(name[:strings.LastIndexByte(name, '_')], "shards/0/tables/L/default/"))
	}
	if want := []string{"2025-03-01", "2025-03-02", "sparse"}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	wantRows(t, s, 5000)
	wantTidy(t, objects)
}

func TestCompactionLeavesFullSegmentsAlone(t *testing.T) {
	const bulk = 10000
	objects := objstore.NewMemory()
	s := open(t, objects, Options{Manual: true, SegmentBytes: totalBytes(rows(0, bulk).Batches)})
	add(t, s, rows(0, 5*bulk))
	must(t, s.Seal(t.Context()))
	add(t, s, rows(5*bulk, bulk))
	must(t, s.Seal(t.Context()))
	full := names(t, objects, segmentFolder)
	for i := range 6 {
		add(t, s, spread("web", 6*bulk+i, 1, noon-int64(i%2)*day, 0))
		must(t, s.Seal(t.Context()))
	}
	must(t, s.Compact(t.Context()))
	after := names(t, objects, segmentFolder)
	kept := slices.DeleteFunc(slices.Clone(after), func(name string) bool { return !slices.Contains(full, name) })
	if len(full) != 4 || len(kept) != 4 || len(after) != 4+2 {
		t.Fatalf("%v became %v", full, after)
	}
	wantRows(t, s, 6*bulk+6)
}

func TestBackgroundCompactionBoundsSmallSegments(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, objstore.NewMemory(), Options{SealLogObjects: 1})
		for i := range 20 {
			add(t, s, rows(i, 1))
			synctest.Wait()
		}
		if stats := s.Stats(); stats.Seals != 20 || stats.Segments >= fanIn || stats.Compactions > 20/(fanIn-1) {
			t.Fatalf("%+v", stats)
		}
		wantRows(t, s, 20)
	})
}

func TestSnapshotKeepsItsFiles(t *testing.T) {
	objects := objstore.NewMemory()
	s := open(t, objects, manual)
	must(t, s.Objects().Put(t.Context(), "summaries/a", nil))
	add(t, s, rows(0, 5))
	must(t, s.Seal(t.Context()))
	snapshot := s.Snapshot()
	add(t, s, rows(5, 5))
	must(t, s.Seal(t.Context()))
	must(t, s.Compact(t.Context()))
	if found, err := scanAll(t.Context(), snapshot); err != nil || len(found) != 5 {
		t.Fatalf("got %v, %v", found, err)
	}
	snapshot.Release()
	snapshot.Release()
	must(t, s.Compact(t.Context()))
	if left := names(t, objects, segmentFolder); len(left) != 1 || len(names(t, objects, "summaries/")) != 1 {
		t.Fatalf("left %v", names(t, objects, ""))
	}
}
