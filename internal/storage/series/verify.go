package series

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/segment"
)

// verifyCacheBytes holds the few spans and catalogs that are in use at once.
const verifyCacheBytes = 32 << 20

// Verify checks a file against its checksum, and recomputes from its tiles
// everything that info and the index say about them.
func Verify(name string, data []byte, info segment.Info) error {
	file, err := segment.InMemory(name, data, info)
	if err != nil {
		return err
	}
	if xxh3.Hash(data) != info.Checksum {
		return objstore.Corrupt(name, "the file fails its checksum")
	}
	ctx := context.Background()
	r, err := Open(file, segment.NewCache(verifyCacheBytes)).reader(ctx)
	if err != nil {
		return err
	}
	derived, err := describe(name, data, info.IndexOffset, info.IndexLength)
	if err != nil {
		return err
	}
	derived.DecodedSize, derived.KeyBytes = info.DecodedSize, info.KeyBytes // Estimates, which other versions may make differently.
	if !reflect.DeepEqual(derived, info) {
		return objstore.Corrupt(name, "the manifest disagrees with its index")
	}
	lastKey := ""
	for i := range r.sections {
		c, err := r.catalog(ctx, &r.sections[i])
		if err != nil {
			return err
		}
		filter, err := r.tagFilter(ctx, c.section)
		if err != nil {
			return err
		}
		continues := i > 0 && c.bounds.Source == r.sections[i-1].bounds.Source
		for series := range c.series {
			key := c.keys.TextAt(series)
			if (continues || series > 0) && c.lead.compare(lastKey, key) >= 0 {
				return r.wrong(c.section.keys, "series %d is out of order", series)
			}
			if !c.mayHaveSeries(filter, key) {
				return r.wrong(c.filter, "the filter lacks series %d", series)
			}
			lastKey = key
		}
		if err := c.verify(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *catalog) verify(ctx context.Context) error {
	used := make([]bool, c.series)
	for i := range c.tiles {
		t, err := c.reader.tile(ctx, &c.tiles[i])
		if err != nil {
			return err
		}
		if err := t.verify(c.section); err != nil {
			return err
		}
		for _, series := range t.series {
			used[series] = true
		}
	}
	for series, isUsed := range used {
		if !isUsed || !isCanonical(c.keys.TextAt(series)) {
			return c.reader.wrong(c.section.keys, "series %d has no rows or invalid tags", series)
		}
	}
	return nil
}

func isCanonical(key string) bool {
	var respelled []byte
	last := ""
	for name, value := range column.Tags(key) {
		if respelled != nil && name <= last || column.IsReserved(name) {
			return false
		}
		respelled, last = column.AppendTag(respelled, name, value), name
	}
	return string(respelled) == key
}

// timesAndSeqs decodes both, into the words given if they have room, and checks them against the index.
func (t *tile) timesAndSeqs(timeWords, seqWords []uint64) (times, seqs *column.Vector, err error) {
	decodedTimes, timesErr := t.decode(&t.times, timeWords)
	decodedSeqs, seqsErr := t.decode(&t.seqs, seqWords)
	if err := cmp.Or(timesErr, seqsErr); err != nil {
		return nil, nil, err
	}
	times, seqs = &decodedTimes.values, &decodedSeqs.values
	if slices.Min(times.Ints()) != t.minTime || slices.Max(times.Ints()) != t.maxTime ||
		slices.Min(seqs.Words) != t.minSeq || slices.Max(seqs.Words) != t.maxSeq {
		return nil, nil, t.reader.wrong(t.item, "its rows disagree with its bounds")
	}
	return times, seqs, nil
}

func (t *tile) verify(s *section) error {
	timeColumn, seqColumn, err := t.timesAndSeqs(nil, nil)
	if err != nil {
		return err
	}
	times, seqs := timeColumn.Ints(), seqColumn.Ints()
	for _, length := range t.runs {
		for i := 1; i < length; i++ {
			if cmp.Or(cmp.Compare(times[i], times[i-1]), cmp.Compare(seqs[i], seqs[i-1])) < 0 {
				return t.reader.wrong(t.item, "its rows are out of order")
			}
		}
		times, seqs = times[length:], seqs[length:]
	}
	for i := range t.fields {
		f := &t.fields[i]
		c, err := t.decode(f, nil)
		if err != nil {
			return err
		}
		if stats := s.stats(f.name); withValues(stats, &c.values) != stats {
			return t.reader.wrong(t.item, "field %q disagrees with its statistics", f.name)
		}
	}
	return nil
}
