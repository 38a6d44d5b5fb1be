package table

import (
	"context"
	"log/slog"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
)

const month = 30 * 24 * time.Hour

func floorOf(s *Store, id ID) int64 { return s.currentView().catalog.floor(id).Time }

func into(id ID, w Write) Write {
	w.Table = id
	return w
}

// fillDays seals 2,000 rows for each of the ten days before end.
func fillDays(t *testing.T, s *Store, id ID, first int, end int64) {
	t.Helper()
	for i := range 10 {
		add(t, s, into(id, spread("web", first+i*2000, 2000, end-int64(10-i)*day, day/2000)))
		must(t, s.Seal(t.Context()))
	}
}

func TestRowsBelowTheFloorAreRefused(t *testing.T) {
	objects, now := objstore.NewMemory(), noon
	options := clocked(&now, Limit{Age: month, Setting: "--retention 30d"})
	s := open(t, objects, options)
	for i, age := range []int64{0, 6 * hour, 20 * day} {
		if ack := add(t, s, spread("web", i, 1, now-age, 0)); ack.Refused != nil {
			t.Fatalf("%+v", ack)
		}
	}
	w := keyed("k", spread("web", 10, 5, now-32*day, day))
	w.KeyLifetime = month
	want := []Refusal{{"retention", "L/default keeps no rows before 2025-01-30T12:00:00Z, the floor set by --retention 30d", 2}}
	for _, stop := range []func(){func() { s.Abandon() }, func() { must(t, s.Close(t.Context())) }, func() { s.Abandon() }} {
		if ack := add(t, s, w); !reflect.DeepEqual(ack.Refused, want) || len(live(t, s)) != 6 {
			t.Fatalf("%+v", ack)
		}
		stop()
		s = open(t, objects, options)
	}

	// A wider setting, or none, brings nothing back.
	now += 15 * day
	must(t, s.RaiseFloors(t.Context()))
	s = open(t, objects, clocked(&now))
	if ack := add(t, s, w); !reflect.DeepEqual(ack.Refused, want) || !ack.Repeated {
		t.Fatalf("%+v", ack)
	}
	if ack := add(t, s, spread("web", 20, 1, noon-16*day, 0)); len(ack.Refused) != 1 || len(live(t, s)) != 2 {
		t.Fatalf("%+v", ack)
	}
}

func TestNarrowestAgeDecides(t *testing.T) {
	options := Options{Retention: []Limit{
		{Namespace: "L", Index: "audit", Age: Forever}, {Namespace: "L", Index: "big", Bytes: 1},
		{Namespace: "L", Age: 2 * time.Hour}, {Age: time.Hour},
	}}
	for id, want := range map[ID]int64{{"L", "audit"}: column.MinTime, {"L", "big"}: noon - 2*hour, {"M", "audit"}: noon - hour} {
		if got := options.floorByAge(id, time.Unix(0, noon)).Time; got != want {
			t.Errorf("%s: got %d, want %d", id, got, want)
		}
	}
}

// watched counts the reads of segments.
type watched struct {
	objstore.Store
	reads *atomic.Int64
}

func (w watched) Get(ctx context.Context, name string) ([]byte, error) {
	if strings.HasSuffix(name, ".parquet") {
		w.reads.Add(1)
	}
	return w.Store.Get(ctx, name)
}

func (w watched) GetRange(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	w.reads.Add(1)
	return w.Store.GetRange(ctx, name, offset, length)
}

func TestExpiredSegmentsGoUnreadOrAreRewrittenWhenHalfDead(t *testing.T) {
	objects, now := watched{objstore.NewMemory(), new(atomic.Int64)}, column.Floor(noon, day)
	s := open(t, objects, clocked(&now, Limit{Age: 10 * 24 * time.Hour}))
	fillDays(t, s, logs, 0, now)
	for _, step := range []struct {
		passes, stored, live int64
		unread               bool
	}{{3 * day, 14000, 14000, true}, {day / 4, 14000, 13500, false}, {day / 2, 12500, 12500, false}} {
		now += step.passes
		must(t, s.Reclaim(t.Context()))
		reads := objects.reads.Load()
		if stats := s.Stats(); stats.SegmentRows != step.stored || int64(len(live(t, s))) != step.live || step.unread && reads > 0 {
			t.Fatalf("%+v: %d reads, %+v", step, reads, stats)
		}
	}
	wantTidy(t, objects)
}

func TestBackgroundRaisesTheFloorEachMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		objects := objstore.NewMemory()
		s := open(t, objects, Options{Retention: []Limit{{Age: time.Hour}}})
		add(t, s, spread("web", 0, 30, time.Now().UnixNano()-hour/2, int64(time.Minute)))
		time.Sleep(time.Minute)
		for range 200 {
			if lag := time.Since(time.Unix(0, floorOf(s, logs))); lag < time.Hour || lag > 61*time.Minute {
				t.Fatalf("the floor is %s ago", lag)
			}
			time.Sleep(19 * time.Second)
		}
		if left := names(t, objects, segmentFolder); len(left) > 0 || s.Stats().LogBytes > 0 {
			t.Fatalf("left %v", left)
		}
	})
}

func TestSizeLimitsKeepTheNewestRows(t *testing.T) {
	sound, audit, now := objstore.NewMemory(), ID{"L", "audit"}, noon
	s := open(t, sound, manual)
	fillDays(t, s, logs, 0, now)
	fillDays(t, s, audit, 100000, now-2*day)
	add(t, s, spread("web", 50000, 2, now-9*day, 36500*day)) // One row is a century ahead.
	must(t, s.Close(t.Context()))
	total := s.Stats().SegmentBytes

	for _, limit := range []Limit{{Bytes: total / 2}, {Bytes: total / 7}, {Namespace: "L", Index: "default", Bytes: total / 4}} {
		objects := sound.Clone()
		s = open(t, objects, clocked(&now, limit))
		must(t, s.Reclaim(t.Context()))
		if spare := -s.currentView().catalog.excess(limit); spare < 0 || spare > limit.Bytes/5 {
			t.Errorf("%+v leaves %d bytes spare", limit, spare)
		}
		if floor := floorOf(s, audit); limit.holds(audit) == (floor == column.MinTime) || floor > floorOf(s, logs) {
			t.Errorf("%+v gives %+v", limit, s.Stats().Tables)
		}
		wantTidy(t, objects)
	}

	s = open(t, sound, clocked(&now, Limit{Bytes: 1}))
	must(t, s.Reclaim(t.Context()))
	if left := live(t, s); floorOf(s, logs) > now || len(left) != 1 || add(t, s, spread("web", 0, 1, now, 0)).Refused != nil {
		t.Fatalf("%d rows are left, with %+v", len(left), s.Stats().Tables)
	}
}

func TestBackgroundKeepsTheLogWithinASizeLimitToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 200 << 10
		objects := objstore.NewMemory()
		s := open(t, objects, Options{Retention: []Limit{{Bytes: limit}}})
		for i := range 100 {
			add(t, s, spread("web", i*1000, 1000, time.Now().UnixNano(), 1e6))
			if time.Sleep(3 * time.Second); objects.Used() > limit*5/4 {
				t.Fatalf("%d bytes are used, with %+v", objects.Used(), s.Stats())
			}
		}
		if stats := s.Stats(); stats.SegmentBytes < limit/2 || floorOf(s, logs) == column.MinTime {
			t.Fatalf("%+v", stats)
		}
	})
}

func TestRetentionFreesAFullDisk(t *testing.T) {
	for name, limit := range map[string]Limit{"age": {Age: 5 * 24 * time.Hour}, "size": {Bytes: 40 << 10}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				objects, now := objstore.NewMemory(), time.Now().UnixNano()
				s := open(t, objects, manual)
				fillDays(t, s, logs, 0, now)
				add(t, s, spread("web", 50000, 1, now, 0))
				s.Abandon()
				full := objects.Used()
				objects.SetCapacity(full)

				s = open(t, objects, Options{Retention: []Limit{limit}})
				time.Sleep(time.Minute)
				add(t, s, spread("web", 50001, 1, now, 0))
				if rows := live(t, s); objects.Used() > full*2/3 || rows[50000].time != now || len(names(t, objects, markerPrefix)) > 0 {
					t.Fatalf("%d of %d bytes are used by %v", objects.Used(), full, names(t, objects, ""))
				}
				wantTidy(t, objects)
			})
		})
	}
}

func TestFencedWriterOnAFullDiskDeletesNothing(t *testing.T) {
	objects, now := objstore.NewMemory(), noon
	old := open(t, objects, clocked(&now, Limit{Age: month}))
	fillDays(t, old, logs, 0, now)
	newer := open(t, objects, manual)
	must(t, newer.Close(t.Context()))
	newer = open(t, objects, manual)
	must(t, newer.Seal(t.Context())) // It frees the manifest number that old will try, so only space stops old.
	objects.SetCapacity(objects.Used())
	now += 100 * day
	wantError(t, old.RaiseFloors(t.Context()), ErrFenced)
	wantRows(t, newer, 20000)
}

func TestFutureRowsCostNoCurrentOnes(t *testing.T) {
	sound, now, ahead := objstore.NewMemory(), noon, ID{"L", "ahead"}
	s := open(t, sound, manual)
	add(t, s, into(ahead, spread("web", 100000, 30000, now+day, 1)))
	must(t, s.Close(t.Context()))
	future := s.Stats().SegmentBytes
	for _, limit := range []int64{future / 2, future + 100} {
		var log strings.Builder
		options := clocked(&now, Limit{Bytes: limit})
		options.Logger = slog.New(slog.NewTextHandler(&log, nil))
		s = open(t, sound.Clone(), options)
		reclaim := func() {
			must(t, s.Seal(t.Context()))
			must(t, s.Reclaim(t.Context()))
		}
		for i := range 3 {
			add(t, s, spread("web", i*100, 100, now-hour, 1))
			add(t, s, into(ahead, spread("web", 1000+i, 1, now-1, 1)))
			reclaim()
		}
		if left := len(live(t, s)); left != 30303 || s.Stats().FutureOverflows == 0 || strings.Count(log.String(), "L('ahead')::*") != 1 {
			t.Fatalf("%d rows are left, with %+v and the log %s", left, s.Stats(), &log)
		}

		// The other rows must still fit the limit by themselves.
		add(t, s, spread("web", 10000, 60000, now-hour/2, 1))
		reclaim()
		if past := s.Stats().SegmentBytes - future; past > limit || past < limit/2 || !strings.Contains(log.String(), "table=L/default floor=2025-03-01T11:30") {
			t.Fatalf("%d bytes are left of %d, with the log %s", past, limit, &log)
		}
	}
}
