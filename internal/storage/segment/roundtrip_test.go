package segment

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// samples are inputs that between them take every path of the format.
var samples = map[string]func() []*column.Batch{
	"one row": func() []*column.Batch { return randomBatches(1, shape{1, 1, 1, 12, 0, 1}) },
	"mixed":   func() []*column.Batch { return randomBatches(2, shape{10_000, 5000, 2, 24, 0, 1e6}) },
	"small batches": func() []*column.Batch {
		return randomBatches(3, shape{6000, 30, 1, 12, 0, 1e3})
	},
	"many sources": func() []*column.Batch { return randomBatches(4, shape{5000, 4, 1500, 12, 0, 1}) },
	"overflow":     func() []*column.Batch { return randomBatches(5, shape{900, 600, 2, 12, 400, 1e9}) },
	"row groups": func() []*column.Batch {
		w := newWriter("s")
		for n := range maxGroupRows + 5000 {
			w.set("changes", column.IntValue(int64(max(n, maxGroupRows))))
			if n < 100 || n == 9*column.MaxRows {
				w.setText("early", "value %d", n%2)
			}
			if n >= maxGroupRows {
				w.set("late", column.BoolValue(n%3 == 0))
			}
			w.end(int64(n))
		}
		return w.finish()
	},
	"huge text": func() []*column.Batch {
		w := newWriter("s")
		for n := range 5 {
			w.setText("body", "%s %d", strings.Repeat("abcdefgh", 200_000), n)
			w.setText("same", "%s", strings.Repeat("x", 300_000))
			w.end(int64(n))
		}
		return w.finish()
	},
	"extreme times": func() []*column.Batch {
		w := newWriter("s")
		for _, time := range []int64{column.MaxTime - 1, column.MinTime, 0, -1, column.MaxTime - 1} {
			w.end(time)
		}
		return w.finish()
	},
	"awkward names": func() []*column.Batch {
		w := newWriter("")
		for n, v := range awkwardValues {
			w.from([]string{"", "caf\xe9", "日志"}[n%3])
			for _, name := range []string{"", "a", "A", "a__int", "a.b", "time", "Time", "\xff", "\xfe", `"quoted" name`} {
				w.set(name, v)
			}
			w.end(int64(n) * 1e6)
		}
		return w.finish()
	},
}

func eachSample(t *testing.T, test func(t *testing.T, batches []*column.Batch)) {
	for name, build := range samples {
		t.Run(name, func(t *testing.T) { test(t, build()) })
	}
}

func TestRoundTrip(t *testing.T) { eachSample(t, checkRoundTrip) }

func TestRoundTripOfSeededShapes(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			n := int(seed)
			checkRoundTrip(t, randomBatches(seed, shape{2 + n*n, 1 + 7*n, 1 + n%4, 12, n % 2 * 9, 1e3}))
		})
	}
}

func checkRoundTrip(t *testing.T, batches []*column.Batch) {
	want, wantTags := rowsOf(t, batches)
	file := encode(t, batches)
	encoded, err := json.Marshal(file.info)
	check(t, err)
	var info Info
	check(t, json.Unmarshal(encoded, &info))
	if !reflect.DeepEqual(info, file.info) || info.Rows != len(want) {
		t.Errorf("info of %d rows is %+v, and after JSON %+v", len(want), file.info, info)
	}
	check(t, Verify("the-object", file.data, info))
	check(t, compareBlocks(t, file.open(NewCache(1<<30)), want))

	decoded, err := Decode("the-object", file.data, info)
	check(t, err)
	for _, b := range decoded[:min(len(decoded), 3)] {
		r := codec.NewReader(column.AppendBatch(nil, b))
		column.ReadBatch(r) // This checks the invariants of a batch.
		check(t, r.Close())
	}
	again := encode(t, decoded)
	decodedAgain, err := Decode("the-object", again.data, again.info)
	check(t, err)
	got, tags := rowsOf(t, decodedAgain)
	sameTags := func(a, b row) bool { return maps.Equal(a.tags, b.tags) }
	if !slices.EqualFunc(got, want, row.equal) || !slices.EqualFunc(got, want, sameTags) || !maps.Equal(tags, wantTags) {
		t.Error("rows or tags changed on the way through two files")
	}
}

func TestCompactionOfFilesWithDifferentColumns(t *testing.T) {
	var originals, decoded []*column.Batch
	for seed := range uint64(3) {
		batches := randomBatches(seed, shape{500, 500, 2, 12, 500, 1e6})
		for _, b := range batches {
			b.Number(b.MinSeq + 1000*seed)
		}
		file := encode(t, batches)
		parts, err := Decode("the-object", file.data, file.info)
		check(t, err)
		originals, decoded = append(originals, batches...), append(decoded, parts...)
	}
	want, _ := rowsOf(t, originals)
	check(t, compareBlocks(t, encode(t, decoded).open(NewCache(1<<30)), want))
}

func TestDictionaryAtItsLimit(t *testing.T) {
	for _, distinct := range []int{maxDictionaryEntries, maxDictionaryEntries + 1} {
		w := newWriter("s")
		w.end(0)
		for n := range maxGroupRows - 1 {
			id := uint64(n)
			if n >= distinct {
				id %= 5000
			}
			w.setText("id", "%x%x", column.HashWord(column.Int, id), column.HashWord(column.Uint, id))
			w.end(1)
		}
		batches := w.finish()
		for i, b := range encode(t, batches).blocks(t, NewCache(1<<30)) {
			got, err := b.Column(t.Context(), "id")
			check(t, err)
			if coded := got.Dict != nil; coded != (distinct == maxDictionaryEntries) {
				t.Fatalf("with %d distinct values, coded is %v", distinct, coded)
			}
			for row := range b.Len() {
				if want := batches[i].Fields[0].Values.At(row); got.At(row) != want {
					t.Fatalf("block %d has %v, want %v", i, got.At(row), want)
				}
			}
		}
	}
}

func TestEncodeIsDeterministic(t *testing.T) {
	batches := samples["overflow"]()
	if !bytes.Equal(encode(t, batches).data, encode(t, batches).data) {
		t.Error("the same batches gave two different files")
	}
}

func TestEncodeRefusesInvalidBatches(t *testing.T) {
	for name, b := range map[string]*column.Batch{
		"no rows":          {},
		"unsorted":         {Times: []int64{2, 1}},
		"time too late":    {Times: []int64{column.MaxTime}},
		"too many rows":    {Times: make([]int64, column.MaxRows+1)},
		"invalid overflow": {Times: []int64{1}, Rare: column.Of(column.StringValue("\x7f"))},
	} {
		if _, _, err := Encode([]*column.Batch{b}); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func TestTinySourcesSharePages(t *testing.T) {
	const sources = 5000
	w := newWriter("")
	for n := range sources {
		w.from(fmt.Sprint("source-", n))
		w.set("value", column.IntValue(int64(n)))
		w.end(int64(n))
	}
	if info := encode(t, w.finish()).info; info.Size > 50*sources || info.Sources != nil {
		t.Errorf("the file has %d bytes and its info lists %d sources", info.Size, len(info.Sources))
	}
}

func TestPagesAreBoundedInBytes(t *testing.T) {
	for _, b := range encode(t, samples["huge text"]()).blocks(t, NewCache(0)) {
		if b.Len() > 3 {
			t.Errorf("a block holds %d rows of nearly 2 MB", b.Len())
		}
	}
}
