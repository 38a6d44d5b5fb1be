package segment

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"
)

func TestCodesDecodeAsTheLibraryEncodedThem(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 3000 {
		entries := 1 + r.IntN(1<<r.IntN(17))
		var ints []int32
		var want []uint16
		for n := 1 + r.IntN(200); len(want) < n; {
			code, repeats := r.IntN(entries), 1+r.IntN(20)*(r.IntN(30)/29)
			ints, want = append(ints, slices.Repeat([]int32{int32(code)}, repeats)...), append(want, slices.Repeat([]uint16{uint16(code)}, repeats)...)
		}
		data := must(parquet.RLEDictionary.EncodeInt32(nil, ints))
		got, greatest := make([]uint16, len(want)), int(slices.Max(want))
		if err := decodeCodes(got, data[1:], int(data[0]), greatest+1); err != nil || !slices.Equal(got, want) {
			t.Fatalf("width %d: got %v, %v; want %v", data[0], got, err, want)
		}
		if greatest > 0 && decodeCodes(got, data[1:], int(data[0]), greatest) == nil {
			t.Fatalf("width %d: code %d passed as below itself", data[0], greatest)
		}
	}
}
