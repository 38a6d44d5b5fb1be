package table

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
)

func TestRowsKeepTheirNumbersThroughEveryStage(t *testing.T) {
	dir, err := objstore.OpenDir(t.TempDir())
	must(t, err)
	defer dir.Close()
	s := open(t, dir, manual)
	id, committed := s.ID(), s.Committed()
	metrics := rows(10, 5)
	metrics.Table = ID{"M", "default"}
	if first, second := add(t, s, rows(0, 10)), add(t, s, metrics); first.Seq != 10 || second.Seq != 15 {
		t.Fatalf("acknowledged %+v and %+v", first, second)
	}
	<-committed
	must(t, s.Seal(t.Context()))
	add(t, s, spread("db", 15, 20, noon, day/10))
	want := contents(t, s)

	reopen := func() { s = open(t, dir, manual) }
	for i, stage := range []func(){
		func() { s.Abandon(); reopen() },
		func() { must(t, s.Seal(t.Context())) },
		func() { must(t, s.Compact(t.Context())) },
		func() { must(t, s.Close(t.Context())); reopen() },
	} {
		stage()
		if got := contents(t, s); len(got) != 35 || !maps.Equal(got, want) || s.ID() != id {
			t.Fatalf("stage %d: got %v, want %v", i, got, want)
		}
	}
	must(t, s.Close(t.Context()))
	wantTidy(t, dir)
	if got := s.Snapshot().Tables(); !slices.Equal(got, []ID{logs, metrics.Table}) {
		t.Fatalf("tables %v", got)
	}
}

func TestCloseLeavesNoLog(t *testing.T) {
	objects := objstore.NewMemory()
	s := open(t, objects, Options{})
	add(t, s, rows(0, 3))
	must(t, s.Close(t.Context()))
	_, err := s.Append(t.Context(), rows(3, 1))
	wantError(t, err, ErrClosed)
	if report := wantTidy(t, objects); report.LogObjects != 0 || report.Rows != 3 || report.Segments != 1 {
		t.Fatalf("%+v", report)
	}
}

func TestBadWritesAreRefused(t *testing.T) {
	s := open(t, objstore.NewMemory(), manual)
	writes := []Write{
		{Table: logs, Receipt: make([]byte, MaxReceiptBytes+1)},
		{Table: logs, Batches: []*column.Batch{{Times: []int64{2, 1}}}},
		{Table: logs, Batches: []*column.Batch{{Times: []int64{column.MaxTime}}}},
	}
	for _, index := range []string{"", ".hidden", "a/b", "é", strings.Repeat("x", 65)} {
		writes = append(writes, Write{Table: ID{"L", index}, Batches: rows(0, 1).Batches})
	}
	for i, w := range writes {
		if _, err := s.Append(t.Context(), w); err == nil {
			t.Errorf("write %d was accepted", i)
		}
	}
	wantRows(t, s, 0)
}

func TestBlocksSkipByBounds(t *testing.T) {
	const writes, each = 2*shelfBatches + 3, largeBatchRows
	s := open(t, objstore.NewMemory(), manual)
	for i := range writes {
		add(t, s, spread(fmt.Sprint("source", i), i*each, each, noon+int64(i*each), 1))
	}
	for _, place := range []string{"head", "segment"} {
		snapshot := s.Snapshot()
		for _, c := range []struct {
			sel          column.Selection
			first, count int
		}{
			{column.Selection{Times: column.Ranges{{Start: noon + 40*each, End: noon + 41*each}}}, 40 * each, each},
			{column.Selection{Times: everything.Times, AfterSeq: 31 * each}, 31 * each, (writes - 31) * each},
			{column.Selection{Times: everything.Times, Source: func(name string) bool { return name == "source7" }}, 7 * each, each},
			{column.Selection{Times: everything.Times, AfterSeq: snapshot.Seq()}, 0, 0},
		} {
			found, err := scan(t.Context(), snapshot, c.sel)
			must(t, err)
			if len(found) != c.count || c.count > 0 && found[c.first] == 0 {
				t.Errorf("%s: %+v selected %d rows, want %d from id %d", place, c.sel, len(found), c.count, c.first)
			}
		}
		snapshot.Release()
		must(t, s.Seal(t.Context()))
	}
}

func TestTinyWritesAreMerged(t *testing.T) {
	const writes = 3000
	s := open(t, objstore.NewMemory(), manual)
	var early *Snapshot
	for i := range writes {
		add(t, s, spread(fmt.Sprint("source", i%3), i, 1, noon+int64(i%7), 0))
		if i == 20 {
			early = s.Snapshot()
		}
	}
	wantRows(t, s, writes)
	_, err := scanAll(t.Context(), early)
	must(t, err)
	blocks, err := s.Snapshot().Blocks(t.Context(), logs, everything)
	must(t, err)
	var size int64
	for _, block := range blocks {
		size += block.(*column.Batch).Bytes()
	}
	if stats := s.Stats(); len(blocks) > 50 || stats.HeadBytes != size || size > 100*writes {
		t.Fatalf("%d blocks take %d bytes, counted as %d", len(blocks), size, stats.HeadBytes)
	}
}

func TestConcurrentWritersAndReaders(t *testing.T) {
	const writers, writes, each = 6, 60, 5
	objects := objstore.NewMemory()
	s := open(t, objects, Options{HeadBytes: 24 << 10})
	var group sync.WaitGroup
	for writer := range writers {
		group.Go(func() {
			for i := range writes {
				// Each write is sent by two writers at once.
				first := (writer/2*writes + i) * each
				ack, err := s.Append(t.Context(), keyed(fmt.Sprint(first), rows(first, each)))
				snapshot := s.Snapshot()
				found, scanErr := scanAll(t.Context(), snapshot)
				snapshot.Release()
				if err != nil || scanErr != nil || found[first+each-1] != ack.Seq || len(found)%each != 0 {
					t.Errorf("write %d: %+v, %v, %v, among %d rows", first, ack, err, scanErr, len(found))
					return
				}
				if used := s.Stats().HeadBytes; used > 24<<10 {
					t.Errorf("the head takes %d bytes", used)
				}
			}
		})
	}
	group.Wait()
	must(t, s.Close(t.Context()))
	if report := wantTidy(t, objects); report.Rows != writers/2*writes*each || s.Stats().Seals < 2 {
		t.Fatalf("%+v, %+v", report, s.Stats())
	}
}

func BenchmarkBlocksWhenLittleMatches(b *testing.B) {
	s := open(b, objstore.NewMemory(), manual)
	for i := range 2200 {
		add(b, s, rows(i*largeBatchRows, largeBatchRows))
		if i < 200 {
			must(b, s.Seal(b.Context()))
		}
	}
	sel := column.Selection{Times: column.Ranges{{Start: noon + 600, End: noon + 610}, {Start: noon + 1e6, End: noon + 1e6 + 10}}}
	for b.Loop() {
		snapshot := s.Snapshot()
		if blocks, err := snapshot.Blocks(b.Context(), logs, sel); err != nil || len(blocks) != 2 {
			b.Fatal(len(blocks), err)
		}
		snapshot.Release()
	}
}
