package series

import (
	"context"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/segment"
)

// catalog is the series of a section, and the dictionaries of their tags.
type catalog struct {
	*section
	reader   *reader
	entry    *segment.Entry
	keys     *column.Vector // the value of column.SeriesName for each series, in the order of lead
	tagNames []string       // sorted
	tags     []tagSlot
}

// tagSlot holds a coded *column.Vector with a row for each series. Its dictionary
// is sorted, except that a null comes last.
type tagSlot struct {
	segment.Slot
	stamp uint64
}

// appendKeys appends sorted keys, each as what it adds to the start of the one before.
func (p *packer) appendKeys(dst []byte, keys []string) []byte {
	var list []byte
	last := ""
	for _, key := range keys {
		shared := 0
		for shared < min(len(key), len(last)) && key[shared] == last[shared] {
			shared++
		}
		list, last = codec.AppendString(codec.AppendCount(list, shared), key[shared:]), key
	}
	return p.pack(dst, list, true)
}

func (d *decoder) readKeys(r *codec.Reader, n int) *column.Vector {
	keys := &column.Vector{Words: make([]uint64, 0, n)}
	list := codec.NewReader(d.unpack(r, new([]byte), maxItemBytes))
	var key []byte
	for i := 0; i < n && list.Err() == nil; i++ {
		key = append(key[:list.Index(len(key)+1)], list.Bytes()...)
		if keys.Append(column.StringValue(column.View(key))); len(keys.Data) > maxItemBytes {
			list.Fail("series %d is too long", i)
		}
	}
	nested(r, list)
	return keys
}

func (r *reader) catalog(ctx context.Context, s *section) (*catalog, error) {
	e, err := r.cache.Get(ctx, &s.loaded, func() (*segment.Entry, error) {
		data, _, err := r.item(ctx, s.keys)
		if err != nil {
			return nil, err
		}
		c := &catalog{section: s, reader: r}
		if err := r.decode(s.keys, data, func(d *decoder, from *codec.Reader) { c.keys = d.readKeys(from, s.series) }); err != nil {
			return nil, err
		}
		names := map[string]bool{}
		for i := range s.series {
			for name := range column.Tags(c.keys.TextAt(i)) {
				names[name] = true
			}
		}
		c.keys.Stamp, c.tagNames, c.tags = s.stamp, slices.Sorted(maps.Keys(names)), make([]tagSlot, len(names))
		for i := range c.tags {
			c.tags[i].stamp = column.NewStamp()
		}
		c.entry = &segment.Entry{Value: c, Size: c.keys.Bytes() + sizeOf(c.tagNames) + sizeOf(c.tags), Parent: r.root}
		return c.entry, nil
	})
	if err != nil {
		return nil, err
	}
	return e.Value.(*catalog), nil
}

// tag returns the value that each series has for a tag, or nil if none has it.
func (c *catalog) tag(ctx context.Context, name string) (*column.Vector, error) {
	i, found := slices.BinarySearch(c.tagNames, name)
	if !found {
		return nil, nil
	}
	e, err := c.reader.cache.Get(ctx, &c.tags[i].Slot, func() (*segment.Entry, error) {
		v := c.collectTag(name)
		v.Dict.Stamp = c.tags[i].stamp
		return &segment.Entry{Value: v, Size: v.Bytes(), Parent: c.entry}, nil
	})
	if err != nil {
		return nil, err
	}
	return e.Value.(*column.Vector), nil
}

func (c *catalog) collectTag(wanted string) *column.Vector {
	values, codes := make([]string, c.series), map[string]uint16{}
	for i := range values {
		values[i] = tagOf(c.keys.TextAt(i), wanted)
		codes[values[i]] = 0
	}
	v := &column.Vector{Codes: make([]uint16, c.series), Dict: new(column.Vector)}
	for _, value := range slices.Sorted(maps.Keys(codes)) {
		if value != "" {
			codes[value] = uint16(v.Dict.Len())
			v.Dict.Append(column.StringValue(value))
		}
	}
	if _, lacked := codes[""]; lacked {
		codes[""] = uint16(v.Dict.Len())
		v.Dict.Append(column.Value{})
	}
	for i, value := range values {
		v.Codes[i] = codes[value]
	}
	return v
}

// failing returns which series can have no row that passes the tests, or nil if none is known to.
func (c *catalog) failing(ctx context.Context, tests []column.FieldTest) (fails []bool, _ error) {
	for i := range tests {
		test := &tests[i]
		if test.Name != column.SeriesName && column.IsReserved(test.Name) {
			continue
		}
		tag, err := c.tag(ctx, test.Name)
		if err != nil {
			return nil, err
		}
		lackPasses := c.lackPasses(test)
		if fails == nil {
			fails = make([]bool, c.series)
		}
		switch {
		case test.Name == column.SeriesName:
			for series, passes := range passing(c.keys, c.lead.compare, test, false) {
				fails[series] = fails[series] || !passes
			}
		case tag != nil:
			passes := passing(tag.Dict, strings.Compare, test, lackPasses)
			for series, code := range tag.Codes {
				fails[series] = fails[series] || !passes[code]
			}
		case !lackPasses:
			return slices.Repeat([]bool{true}, c.series), nil
		}
	}
	return fails, nil
}

// passing tests each entry of a sorted dictionary, whose last may be null.
func passing(dict *column.Vector, compare func(a, b string) int, test *column.FieldTest, nullPasses bool) []bool {
	passes, texts := make([]bool, dict.Len()), dict.Len()
	if dict.KindAt(texts-1) == column.Null {
		texts--
		passes[texts] = nullPasses
	}
	if test.Texts == nil || len(test.Texts) > texts {
		for i := range texts {
			passes[i] = test.Passes(dict.At(i))
		}
		return passes
	}
	for _, text := range test.Texts {
		if i, found := sort.Find(texts, func(i int) int { return compare(text, dict.TextAt(i)) }); found {
			passes[i] = test.Passes(dict.At(i))
		}
	}
	return passes
}
