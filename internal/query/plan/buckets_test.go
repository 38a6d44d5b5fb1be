package plan

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/weirdb/weir/internal/query/column"
)

// These zones skip midnight, pass it twice, skip a whole day and shift by half an hour.
func TestCalendarDaysTileTime(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "America/Sao_Paulo", "America/Havana", "America/St_Johns", "Pacific/Apia", "Australia/Lord_Howe"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		days := Buckets{Step: Day, Calendar: zone}
		date := func(t int64) string { return time.Unix(0, t).In(zone).Format(time.DateOnly) }
		for _, year := range []int{2006, 2011, 2018, 2040, 2041, 2100} {
			at := days.Of(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()).Start
			for range 370 {
				day := days.Of(at)
				if day.Start != at || days.Of(day.End-1) != day || date(at-1) >= date(at) || day.End-day.Start > Day+Day/12 {
					t.Fatalf("%s: the day from %v is %s", name, time.Unix(0, at).In(zone), FormatRange(day))
				}
				at = day.End
			}
		}
	}
}

func TestTheLongestStepFitsAtTheLimitsOfTime(t *testing.T) {
	berlin, _ := time.LoadLocation("Europe/Berlin")
	for _, b := range []Buckets{{Step: MaxStep}, {Step: MaxStep, Offset: -Day}, {Step: MaxStep, Calendar: berlin}} {
		for _, at := range []int64{column.MinTime, -1, column.MaxTime - 1} {
			if r := b.Of(at); at < r.Start || at >= r.End {
				t.Errorf("%v puts %d in %v", b, at, r)
			}
		}
		if n := b.Count(column.AllTime); n < 55 || n > 57 {
			t.Errorf("%v makes %d buckets of 550 years", b, n)
		}
	}
}
