package column

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weirdb/weir/internal/codec"
)

type testRow struct {
	time   int64
	fields map[string]Value
}

func randomValue(r *rand.Rand) Value {
	return []Value{
		BoolValue(r.IntN(2) == 0), IntValue(r.Int64N(9) - 4), UintValue(r.Uint64()), FloatValue(r.NormFloat64()),
		StringValue(fmt.Sprint("s", r.IntN(5))), StringValue(""), JSONValue("[1]"),
	}[r.IntN(7)]
}

// buildRandom returns numbered batches and their rows by sequence number.
func buildRandom(t *testing.T, r *rand.Rand, rows, names int) ([]*Batch, map[int64]testRow) {
	var batches []*Batch
	next := uint64(1)
	builder := NewBuilder("s", func(b *Batch) error {
		b.Number(next)
		next += uint64(b.Len())
		batches = append(batches, b)
		return nil
	})
	id, want := builder.Slot("id"), map[int64]testRow{}
	for i := range int64(rows) {
		if r.IntN(10) == 0 {
			builder.Set(builder.Slot("f0"), StringValue("abandoned"))
			builder.AbortRow()
		}
		row := testRow{i - r.Int64N(1+50*r.Int64N(2)), map[string]Value{"id": IntValue(i)}}
		builder.Set(id, IntValue(i))
		for range 4 {
			if name := fmt.Sprint("f", r.IntN(names)); row.fields[name].IsNull() {
				row.fields[name] = randomValue(r)
				builder.Set(builder.Slot(name), row.fields[name])
			}
		}
		want[i] = row
		must(t, builder.EndRow(row.time))
		if r.IntN(700) == 0 {
			must(t, builder.Flush())
		}
	}
	must(t, builder.Flush())
	return batches, want
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkRows(t *testing.T, batches []*Batch, want map[int64]testRow) {
	t.Helper()
	seen := 0
	for _, b := range batches {
		names, err := b.FieldNames(t.Context())
		must(t, err)
		ids, found := b.Field("id").Values, make([]int, b.Len())
		for _, name := range names {
			v, err := b.Column(t.Context(), name)
			must(t, err)
			for row := range b.Len() {
				if v.At(row).IsNull() {
					continue
				}
				found[row]++
				if expected := want[ids.At(row).Int()].fields[name]; v.At(row) != expected {
					t.Fatalf("%s is %v, want %v", name, v.At(row), expected)
				}
			}
		}
		for row, at := range b.Times {
			expected := want[ids.At(row).Int()]
			if at != expected.time || found[row] != len(expected.fields) {
				t.Fatalf("row %v has time %d and %d fields", expected, at, found[row])
			}
			if row > 0 && (at < b.Times[row-1] || at == b.Times[row-1] && ids.At(row).Int() < ids.At(row-1).Int()) {
				t.Fatalf("row %d is out of order", row)
			}
		}
		seen += b.Len()
	}
	if seen != len(want) {
		t.Fatalf("%d rows, want %d", seen, len(want))
	}
}

func TestRowsSurviveBuildingEncodingAndMerging(t *testing.T) {
	for seed, names := range []int{1, 3, 30, 500, 2500} {
		batches, want := buildRandom(t, rand.New(rand.NewPCG(uint64(seed), 0)), 5000, names)
		checkRows(t, batches, want)
		checkRows(t, Merge(batches), want)
		for i, b := range batches {
			r := codec.NewReader(AppendBatch(nil, b))
			batches[i] = ReadBatch(r)
			must(t, r.Close())
		}
		checkRows(t, batches, want)
	}
}

func TestReservedAndRepeatedNamesKeepTheirValues(t *testing.T) {
	var got []string
	b := NewBuilder("s", func(batch *Batch) error {
		for _, f := range batch.Fields {
			got = append(got, fmt.Sprint(f.Name, "=", f.Values.At(0)))
		}
		return nil
	})
	for i, name := range []string{"source", "source_", "a", "a_2", "a", "a"} {
		b.Set(b.Slot(name), IntValue(int64(i)))
	}
	must(t, b.EndRow(0))
	must(t, b.Flush())
	if want := []string{"a=2", "a_2=3", "a_3=4", "a_4=5", "source_=0", "source__=1"}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func FuzzReadBatch(f *testing.F) {
	b := NewBuilder("s", func(batch *Batch) error {
		f.Add(AppendBatch(nil, batch))
		return nil
	})
	for i := range int64(40) {
		b.Set(b.Slot("n"), IntValue(i))
		b.Set(b.Slot("s"), StringValue(fmt.Sprint(i%3)))
		_ = b.EndRow(i)
	}
	_ = b.Flush()
	f.Fuzz(func(t *testing.T, data []byte) {
		r := codec.NewReader(data)
		if batch := ReadBatch(r); r.Err() == nil {
			batch.Number(1)
			if merged := Merge([]*Batch{batch}); merged[0].Times[0] != batch.Times[0] {
				t.Fatal("merging changed the first time")
			}
		}
	})
}

func TestNumbersCompareExactly(t *testing.T) {
	values := []Value{
		IntValue(math.MinInt64), IntValue(-1), IntValue(1 << 53), IntValue(1<<53 + 1), IntValue(math.MaxInt64),
		UintValue(1 << 63), UintValue(1<<63 + 1), UintValue(math.MaxUint64),
		FloatValue(-0x1p63), FloatValue(-1.5), FloatValue(0x1p53), FloatValue(0x1p63), FloatValue(0x1p64), FloatValue(math.Inf(1)),
	}
	exact := func(v Value) *big.Float {
		if v.kind == Float {
			return big.NewFloat(v.Float())
		}
		f, _ := new(big.Float).SetPrec(128).SetString(v.String())
		return f
	}
	for _, a := range values {
		for _, b := range values {
			if got, want := Compare(a, b), exact(a).Cmp(exact(b)); got != want {
				t.Errorf("Compare(%v, %v) = %d, want %d", a, b, got, want)
			}
		}
	}
}

func TestParseNumber(t *testing.T) {
	for text, want := range map[string]string{
		"12": "12", "-3": "-3", "+4": "4", "1.50": "1.5", "2e3": "2000.0", "18446744073709551615": "18446744073709551615",
		"": "null", "-": "null", "NaN": "null", "inf": "null", "0x10": "null", "1_0": "null", "1e999": "null", "1.2.3": "null",
	} {
		if got := ParseNumber(text).String(); got != want {
			t.Errorf("ParseNumber(%q) = %s, want %s", text, got, want)
		}
	}
}

func TestFastWordHashesMatchTheGeneralOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.StringMatching(`([a-zA-Z0-9]{0,18}[\x00-\x7f]?){0,6}`).Draw(t, "text")
		if fast, slow := AppendWordHashes(nil, s), appendUnicodeWordHashes(nil, s); !slices.Equal(fast, slow) {
			t.Fatalf("%x differs from %x", fast, slow)
		}
	})
}

func TestRangesBehaveAsSets(t *testing.T) {
	if time.Unix(0, MinTime).UTC() != time.Date(1700, 1, 1, 0, 0, 0, 0, time.UTC) || time.Unix(0, MaxTime).UTC() != time.Date(2250, 1, 1, 0, 0, 0, 0, time.UTC) {
		t.Fatal("the limits of time are not the documented midnights")
	}
	fromBits := func(set uint16) (s Ranges) {
		for i := range int64(16) {
			if set>>i&1 != 0 {
				s = s.Extend(Range{i, i + 1})
			}
		}
		return s
	}
	rapid.Check(t, func(t *rapid.T) {
		x, y := rapid.Uint16().Draw(t, "x"), rapid.Uint16().Draw(t, "y")
		a, b := fromBits(x), fromBits(y)
		if !slices.Equal(a.Union(b), fromBits(x|y)) || !slices.Equal(a.Subtract(b), fromBits(x&^y)) || !slices.Equal(a.Intersect(b), fromBits(x&y)) {
			t.Fatalf("%v and %v give %v, %v, %v", a, b, a.Union(b), a.Subtract(b), a.Intersect(b))
		}
	})
}

func TestRecentWordsGiveEveryHashOnce(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	pieces := []string{" ", " ", ", ", "-", "a", "Bc", "1234567", "abcdefgh", "ABCDEFGHI", strings.Repeat("x", 16), strings.Repeat("y", 64), "\x00", "@[`{/:", "é"}
	for round := range 300 {
		texts, want := new(Vector), map[uint64]bool{}
		for range 8 {
			var text string
			for range r.IntN(40) {
				text += pieces[r.IntN(len(pieces)-min(1, round%4))]
			}
			texts.Append(StringValue(text))
			for _, hash := range AppendIndexHashes(nil, StringValue(text)) {
				want[hash] = true
			}
		}
		words, got := new(RecentWords), map[uint64]bool{}
		for row := range texts.Len() {
			for _, hash := range words.Append(nil, texts, row) {
				got[hash] = true
			}
		}
		if !maps.Equal(got, want) {
			t.Fatalf("round %d: %d hashes, want %d", round, len(got), len(want))
		}
	}
}
