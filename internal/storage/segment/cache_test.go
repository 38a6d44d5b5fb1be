package segment

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/weirdb/weir/internal/query/column"
)

func TestConcurrentReadsWithTinyCaches(t *testing.T) {
	batches := randomBatches(1, shape{2500, 500, 2, 12, 0, 1e6})
	want, _ := rowsOf(t, batches)
	file := encode(t, batches)
	for _, limit := range []int64{0, 40 << 10, 200 << 10} {
		cache := NewCache(limit)
		segments := []*Segment{file.open(cache), file.open(cache)}
		var readers sync.WaitGroup
		for n := range 4 {
			readers.Go(func() {
				for range 2 {
					if err := compareBlocks(t, segments[n%2], want); err != nil {
						t.Error(err)
					}
					if stats := cache.Stats(); stats.Bytes > limit {
						t.Errorf("the cache is over its limit: %+v", stats)
					}
					segments[0].Forget()
				}
			})
		}
		readers.Wait()
		segments[0].Forget()
		segments[1].Forget()
		if stats := cache.Stats(); stats.Bytes != 0 || stats.Entries != 0 || limit > 0 && stats.Evictions == 0 {
			t.Errorf("after evicting and forgetting everything: %+v", stats)
		}
	}
}

func TestForgetLeavesOtherSegments(t *testing.T) {
	file, want := smallFile(t)
	cache := NewCache(1 << 30)
	kept, forgotten := file.open(cache), file.open(cache)
	check(t, compareBlocks(t, kept, want))
	held := cache.Stats().Bytes
	check(t, compareBlocks(t, forgotten, want))
	forgotten.Forget()
	file.reads.Store(0)
	check(t, compareBlocks(t, kept, want))
	if bytes, reads := cache.Stats().Bytes, file.reads.Load(); bytes != held || reads > 0 {
		t.Errorf("the cache holds %d bytes, want %d, and a warm segment made %d reads", bytes, held, reads)
	}
}

func scan(t *testing.T, blocks []column.Block, names ...string) {
	for _, b := range blocks {
		for _, name := range names {
			_, err := b.Column(t.Context(), name)
			check(t, err)
		}
	}
}

func TestScanLargerThanTheCache(t *testing.T) {
	const pages, pageBytes = 120, 8 * column.MaxRows
	w := newWriter("s")
	for n := range pages * column.MaxRows {
		w.end(int64(n))
	}
	cache := NewCache(pages * pageBytes * 2 / 3)
	blocks := encode(t, w.finish()).blocks(t, cache)
	missesOfFourthScan := func(blocks []column.Block, name string) int64 {
		for range 3 {
			scan(t, blocks, name)
		}
		before := cache.Stats().Misses
		scan(t, blocks, name)
		return cache.Stats().Misses - before
	}
	if misses := missesOfFourthScan(blocks, column.TimeName); misses > pages*3/4 {
		t.Errorf("a repeated scan missed %d of %d pages", misses, pages)
	}
	if misses := missesOfFourthScan(blocks[:pages/4], column.SeqName); misses > 1 {
		t.Errorf("a later scan that fits still missed %d pages", misses)
	}
}

func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // Pools take two cycles to empty.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAccountingMatchesTheHeap(t *testing.T) {
	for _, batches := range [][]*column.Batch{accessLogs(20_000), samples["mixed"]()} {
		file, cache := encode(t, batches), NewCache(1<<30)
		blocks := file.blocks(t, cache)
		for _, b := range blocks {
			scan(t, []column.Block{b}, append(must(b.FieldNames(t.Context())), column.TimeName, column.SeqName)...)
		}
		decoded := must(Decode("the-object", file.data, file.info))
		counted, withBoth := cache.Stats().Bytes, heapBytes()
		runtime.KeepAlive(decoded)
		withCache := heapBytes()
		runtime.KeepAlive(blocks)
		runtime.KeepAlive(cache)
		withNeither := heapBytes()
		runtime.KeepAlive(file)
		if actual := withCache - withNeither; counted < actual*9/10 || counted > actual*11/10 {
			t.Errorf("the cache counts %d bytes and holds %d", counted, actual)
		}
		if estimate, actual := file.info.DecodedSize, withBoth-withCache; estimate < actual*3/4 || estimate > actual*5/4 {
			t.Errorf("decoding was estimated at %d bytes and took %d", estimate, actual)
		}
	}
}

func TestMissesShareOneLoadButNotItsCancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, release, loads := NewCache(1<<20), make(chan struct{}), 0
		var s Slot
		get := func(ctx context.Context, want error) {
			_, err := cache.Get(ctx, &s, func() (*Entry, error) {
				loads++
				select {
				case <-release:
					return new(Entry), nil
				case <-ctx.Done():
					return nil, ctx.Err()
				}
			})
			if !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
		loader, cancelLoader := context.WithCancel(t.Context())
		waiter, cancelWaiter := context.WithCancel(t.Context())
		go get(loader, context.Canceled)
		synctest.Wait()
		go get(waiter, context.Canceled)
		go get(t.Context(), nil)
		go get(t.Context(), nil)
		for _, step := range []func(){cancelWaiter, cancelLoader, func() { close(release) }} {
			synctest.Wait()
			step()
		}
		if synctest.Wait(); loads != 2 {
			t.Errorf("%d loads, want one that was cancelled and one that was shared", loads)
		}
	})
}
