package segment

import (
	"context"
	"hash/crc32"
	"slices"

	"github.com/parquet-go/parquet-go/bloom"
)

// filter returns the Bloom filter that covers a page, or nil if there is none.
func (r *reader) filter(ctx context.Context, l *leaf, page int) (bloom.SplitBlockFilter, error) {
	place := l.pages[page].filter
	if place.length == 0 {
		return nil, nil
	}
	run := &l.filters[place.run]
	e, err := r.segment.cache.Get(ctx, &run.loaded, func() (*Entry, error) {
		data, err := r.readFilters(ctx, run)
		if err != nil {
			return nil, err
		}
		return &Entry{Value: data, Size: int64(len(data)), Parent: r.root}, nil
	})
	if err != nil {
		return nil, err
	}
	return place.in(e.Value.([]byte)), nil
}

func (p filterPlace) in(run []byte) bloom.SplitBlockFilter {
	return bloom.MakeSplitBlockFilter(run[p.offset:][:p.length:p.length])
}

func (r *reader) readFilters(ctx context.Context, run *filterRun) ([]byte, error) {
	data, err := r.segment.ReadRange(ctx, run.offset, int64(run.length))
	if err == nil && crc32.ChecksumIEEE(data) != run.crc {
		return nil, corrupt(r.segment.Name, "the filters at byte %d fail their checksum", run.offset)
	}
	return data, err
}

// probe is what a run of filters says of the hashes of the first query that used it.
type probe struct {
	// hashes tells that query by its address, and asked by what it held. Any other loads the run.
	hashes *uint64
	asked  []uint64
	admits []bool // by page
}

// probe tests a page's filter without caching its run, unless the run is small or has been used before.
// As with pages, fresh memory is most of what a cold search would cost.
func (r *reader) probe(ctx context.Context, l *leaf, page int, hashes []uint64) (admits, known bool, _ error) {
	const smallRun = 64 << 10
	place := l.pages[page].filter
	if place.length == 0 || r.segment.Recycle == nil {
		return false, false, nil
	}
	run := &l.filters[place.run]
	if run.length < smallRun || run.loaded.Load() != nil {
		return false, false, nil
	}
	e, err := r.segment.cache.Get(ctx, &run.probed, func() (*Entry, error) {
		data, err := r.readFilters(ctx, run)
		if err != nil {
			return nil, err
		}
		defer r.segment.Recycle(data)
		p := &probe{&hashes[0], slices.Clone(hashes), make([]bool, len(l.pages))}
		for i := range l.pages {
			if other := l.pages[i].filter; other.length > 0 && other.run == place.run {
				p.admits[i] = !slices.ContainsFunc(hashes, func(hash uint64) bool { return !other.in(data).Check(hash) })
			}
		}
		return &Entry{Value: p, Size: int64(len(p.admits)) + 2*sizeOf(hashes), Parent: r.root}, nil
	})
	if err != nil {
		return false, false, err
	}
	p := e.Value.(*probe)
	return p.admits[page], p.hashes == &hashes[0] && slices.Equal(p.asked, hashes), nil
}
