package calendar

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestTheQuickReaderAgreesWithTheGeneralOne(t *testing.T) {
	texts := rapid.StringMatching(`[0-2]0[0-9]{2}-[01][0-3]-[0-3][0-9][ T][0-2][0-4]:[0-6][09]:[0-6][09](\.[0-9]{0,7})?(Z|[+-][01][0-9](:[0-6]0)?)?`)
	zone := FixedZone(3600)
	rapid.Check(t, func(t *rapid.T) {
		for _, text := range rapid.SliceOfN(texts, 50, 50).Draw(t, "texts") {
			for _, zone := range []*time.Location{nil, zone} {
				// A leading space is only for the general reader.
				want, wantErr := ParseTimestamp(" "+text, zone)
				if got, err := ParseTimestamp(text, zone); got != want || (err == nil) != (wantErr == nil) {
					t.Fatalf("%s: got %d, %v; want %d, %v", text, got, err, want, wantErr)
				}
			}
		}
	})
}
