package segment

import (
	"context"

	"github.com/weirdb/weir/internal/query/column"
)

// passCacheBytes is enough for one pass in file order to decode nothing twice, bar the widest rows.
const passCacheBytes = 256 << 20

// Decode returns every row of a file, as a batch for each block. The batches
// share dictionaries with each other and nothing with data.
func Decode(name string, data []byte, info Info) ([]*column.Batch, error) {
	ctx := context.Background()
	r, err := openBytes(ctx, name, data, info, passCacheBytes)
	if err != nil {
		return nil, err
	}
	var batches []*column.Batch
	for i := range r.sources {
		for j := range r.sources[i].blocks {
			batch, err := r.sources[i].blocks[j].batch(ctx)
			if err != nil {
				return nil, err
			}
			batches = append(batches, batch)
		}
	}
	return batches, nil
}

// openBytes returns a reader for a file in memory, with a cache of its own.
func openBytes(ctx context.Context, name string, data []byte, info Info, cacheBytes int64) (*reader, error) {
	file, err := InMemory(name, data, info)
	if err != nil {
		return nil, err
	}
	return Open(file, NewCache(cacheBytes)).reader(ctx)
}

func (b *block) batch(ctx context.Context) (*column.Batch, error) {
	times, err := b.rows(ctx, timeField, nil)
	if err != nil {
		return nil, err
	}
	seqs, err := b.rows(ctx, seqField, nil)
	if err != nil {
		return nil, err
	}
	batch := &column.Batch{Source: b.bounds.Source, Times: times.Ints()}
	batch.SetSeqs(seqs.Ints())
	batch.Fields, batch.Rare, err = b.fields(ctx, &b.source.fields)
	return batch, err
}
