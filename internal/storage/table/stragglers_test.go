package table

import (
	"testing"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
)

func TestStragglersLeaveLargeSegmentsNarrow(t *testing.T) {
	const timely, late, seals = 8000, 300, 6
	minute, objects := int64(time.Minute), objstore.NewMemory()
	s := open(t, objects, Options{Manual: true, SegmentBytes: totalBytes(rows(0, timely).Batches)})
	for i := range seals {
		add(t, s, spread("web", i*(timely+late), timely, noon+int64(i)*minute, minute/timely))
		add(t, s, spread("web", i*(timely+late)+timely, late, noon-300*minute, minute/2))
		must(t, s.Seal(t.Context()))
	}
	must(t, s.Compact(t.Context()))
	wantRows(t, s, seals*(timely+late))
	wantTidy(t, objects)

	snapshot := s.Snapshot()
	defer snapshot.Release()
	blocks, err := snapshot.Blocks(t.Context(), rows(0, 1).Table, column.Selection{Times: column.Ranges{{Start: noon - 200*minute, End: noon - 199*minute}}})
	must(t, err)
	if len(blocks) != 1 || blocks[0].Bounds().MaxTime >= noon {
		t.Fatalf("a minute of late rows lies in %d blocks", len(blocks))
	}
}
