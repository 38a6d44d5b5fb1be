package column

import (
	"bytes"
	"math"
	"testing"
)

func TestKeysSortAsTheirValuesAndReadBack(t *testing.T) {
	ascending := map[Kind][]Value{Bool: {BoolValue(false), BoolValue(true)}}
	for _, i := range []int64{math.MinInt64, -1 << 56, -65537, -65536, -257, -256, -2, -1, 0, 1, 255, 256, 1 << 56, math.MaxInt64} {
		ascending[Int] = append(ascending[Int], IntValue(i))
	}
	ascending[Int] = append(ascending[Int], UintValue(1<<63), UintValue(math.MaxUint64))
	for _, f := range []float64{math.Inf(-1), -1e300, -1, -5e-324, math.Copysign(0, -1), 0, 5e-324, 1, math.Inf(1), math.NaN()} {
		ascending[Float] = append(ascending[Float], FloatValue(f))
	}
	for _, s := range []string{"", "\x00", "\x00\x00", "\x00\x01", "\x01", "\x02", "a", "a\x00", "a long text with \x01 in it", "ab", "\xff"} {
		ascending[String] = append(ascending[String], StringValue(s))
	}
	for _, values := range ascending {
		values = append(values, Value{})
		for i, v := range values {
			key := AppendKey(nil, v)
			if back, size := ReadKey(append(key, 0xff)); back != v || size != len(key) {
				t.Errorf("%v reads back as %v, from %d of %d bytes", v, back, size, len(key))
			}
			if _, size := ReadKey(key[:len(key)-1]); size != 0 {
				t.Errorf("%v is read from a key that is cut short", v)
			}
			for _, later := range values[i+1:] {
				// What follows a key must not matter.
				if bytes.Compare(append(key, 0xff), append(AppendKey(nil, later), 0)) >= 0 {
					t.Errorf("%v does not sort before %v", v, later)
				}
				if bytes.Compare(append(AppendSortKey(nil, v, true, true), 0), append(AppendSortKey(nil, later, true, true), 0xff)) <= 0 {
					t.Errorf("descending, %v does not sort after %v", v, later)
				}
			}
		}
	}
}
