package lineproto

import (
	"math"
	"testing"

	"github.com/weirdb/weir/internal/query/column"
)

func TestAFloatKeepsItsSign(t *testing.T) {
	minusZero := math.Copysign(0, -1)
	for word, want := range map[string]float64{"-0": minusZero, "-00": minusZero, "-0.0": minusZero, "0": 0, "-3": -3} {
		var p point
		p.parse("m v=" + word)
		if got := p.fields[0].value; got.Kind() != column.Float || math.Float64bits(got.Float()) != math.Float64bits(want) {
			t.Errorf("%s gave %v", word, got)
		}
	}
}
