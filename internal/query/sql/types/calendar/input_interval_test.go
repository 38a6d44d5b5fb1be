package calendar

import (
	"strings"
	"testing"
)

func TestALongFractionDoesNotHideANumberThatIsTooLarge(t *testing.T) {
	fraction := ".5" + strings.Repeat("0", 30)
	if i, err := ParseInterval("99999999999999999999"+fraction+" microseconds", Seconds, false); err == nil {
		t.Errorf("it is read as %+v", i)
	}
	if i, err := ParseInterval("1"+fraction+" seconds", Seconds, false); err != nil || i != (Interval{Micros: 1_500_000}) {
		t.Errorf("a second and a half is read as %+v, %v", i, err)
	}
}
