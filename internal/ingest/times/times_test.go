package times

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/query/column"
)

// FuzzRoundTrip reads back what the time package writes.
func FuzzRoundTrip(f *testing.F) {
	for _, nanos := range []int64{0, 1777888800123456789, 951782400e9, column.MinTime, column.MaxTime - 1} {
		f.Add(nanos, int8(22))
	}
	f.Fuzz(func(t *testing.T, nanos int64, quarterHours int8) {
		if nanos < column.MinTime || nanos >= column.MaxTime {
			t.Skip()
		}
		instant := time.Unix(0, nanos).In(time.FixedZone("", int(quarterHours%56)*900))
		for _, layout := range []string{
			time.RFC3339Nano, "Mon, 02 Jan 2006 15:04:05.999999999 -0700", "January 2, 2006 3:04:05.000000000 PM -07:00", "02/01/2006 15:04:05,000000000Z0700",
		} {
			text := instant.Format(layout)
			stamp, ok := Parse(text)
			if got, err := stamp.Nanos(DMY, time.UTC, instant); !ok || err != nil || got != nanos {
				t.Errorf("%s gave %d, %v, %v; want %d", text, got, ok, err, nanos)
			}
		}
		if got, ok := UTC(instant.UTC().Format(time.RFC3339Nano)); ok != (instant.UTC().Year() < 2200) || ok && got != nanos {
			t.Errorf("UTC gave %d, %v; want %d", got, ok, nanos)
		}
		if text := fmt.Sprintf("%d.%09d", nanos/1e9, nanos%1e9); nanos >= 0 {
			if got, err := Epoch(text); err != nil || got != nanos {
				t.Errorf("%s gave %d, %v", text, got, err)
			}
		}
	})
}

// FuzzParse checks that the three ways of reading any text agree.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"2026-05-04T10:00:00.25Z", "Mon May  4 12:00:00 CEST 2026 x", "1/2/24 1:00 pm +02", "20260504T1000", "1.5e9"} {
		f.Add(seed)
	}
	now := time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		stamp, _ := Parse(text)
		slow, err := stamp.Nanos(DMY, time.UTC, now)
		if fast, ok := UTC(text); ok && (err != nil || fast != slow) {
			t.Errorf("UTC gave %d, and Parse %d, %v", fast, slow, err)
		}
		if leading, length := Leading(text); length > 0 {
			if alone, ok := Parse(text[:length]); !ok || alone != leading {
				t.Errorf("Leading gave %+v, and Parse %+v, %v", leading, alone, ok)
			}
		}
		if nanos, err := Epoch(text); err == nil && (nanos < column.MinTime || nanos >= column.MaxTime) {
			t.Errorf("Epoch gave %d", nanos)
		}
	})
}
