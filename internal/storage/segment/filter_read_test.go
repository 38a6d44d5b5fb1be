package segment

import (
	"fmt"
	"testing"

	"github.com/weirdb/weir/internal/query/column"
)

func TestFiltersEnterTheCacheOnTheirSecondUse(t *testing.T) {
	const pages = 20
	var batches []*column.Batch
	builder := column.NewBuilder("web", func(b *column.Batch) error {
		b.Number(uint64(1 + len(batches)*column.MaxRows))
		batches = append(batches, b)
		return nil
	})
	for row := range pages * column.MaxRows {
		builder.SetString(builder.Slot("id"), fmt.Sprint("id", row))
		_ = builder.EndRow(int64(row))
	}
	_ = builder.Flush()
	data, info, err := Encode(batches)
	if err != nil {
		t.Fatal(err)
	}
	file, _ := InMemory("the-object", data, info)
	recycled, cache := 0, NewCache(1<<30)
	file.Recycle = func([]byte) { recycled++ }
	blocks := must(Open(file, cache).Blocks(t.Context(), nil, everything))
	index := cache.Stats().Bytes

	for use, page := range []int{7, 12} {
		hashes, admitted := column.AppendIndexHashes(nil, column.StringValue(fmt.Sprint("id", page*column.MaxRows))), 0
		for i, block := range blocks {
			if may := must(block.MayContain(t.Context(), "id", column.String, hashes)); may {
				admitted++
			} else if i == page {
				t.Fatalf("use %d rules out the page that has the id", use)
			}
		}
		if cached := cache.Stats().Bytes-index > pages*column.MaxRows; admitted > 2 || recycled != 1 || cached != (use == 1) {
			t.Errorf("use %d: %d pages admitted, %d reads recycled, cached %t", use, admitted, recycled, cached)
		}
	}
}
