package db

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/query/dql"
)

// TestCursorsGiveEveryRowOnce pages through rows that share times, while new ones arrive ahead of the cursor.
func TestCursorsGiveEveryRowOnce(t *testing.T) {
	for _, test := range []struct {
		text   string
		search bool
	}{
		{"L::web:(__docid) LIMIT 7", false}, {"L::web:(__docid) ORDER BY time ASC LIMIT 7", false}, {"L::web:(__docid) SHIFT 1s LIMIT 7", false},
		{"L::web:(__docid) LIMIT 7", true}, {"L::web:(__docid) ORDER BY time ASC LIMIT 7", true}, {"L::web:(__docid) ORDER BY n DESC, nothing LIMIT 7", true},
	} {
		f := newFixture(t, Options{Manual: true})
		start := testTime.Add(-time.Hour)
		f.series("web", start, time.Second, 20, 3, `"n":%d`)
		f.series("web", start.Add(5*time.Second), 0, 25, 3, `"n":%d`)
		f.must(f.Store.Seal(t.Context()))
		f.series("web", start.Add(9*time.Second), 300*time.Nanosecond, 12, 3, `"n":%d`)
		ids := func(a *Answer) (ids []string) {
			for _, s := range a.Series {
				for row := s.Start; row < s.End; row++ {
					ids = append(ids, a.Vectors[1].TextAt(row))
				}
			}
			return ids
		}
		q := Query{Request: dql.Request{Text: strings.TrimSuffix(test.text, " LIMIT 7"), Start: start.Add(-time.Hour), End: testTime}}
		want := ids(f.ask(q))

		var got []string
		q.Text, q.Cursor = test.text, dql.Cursor{Search: test.search}
		if !test.search {
			q.Cursor.Time = testTime.UnixMilli()
		}
		for pages := 0; pages < 20 && q.Cursor.Time != -1; pages++ {
			page := f.ask(q)
			if got = append(got, ids(page)...); test.search {
				q.Cursor.After = page.Next.After
			} else {
				q.Cursor.Time = page.Next.Time
			}
			if pages == 0 && !strings.Contains(test.text, "ASC") {
				f.series("web", testTime.Add(-time.Minute), 0, 1, 1, `"n":9`)
			}
		}
		if len(want) != 57 || !slices.Equal(got, want) {
			t.Errorf("%+v: the pages hold %v, want %v", test, got, want)
		}
	}
}

func TestCursorsAdvanceThroughFutureRowsAndSkipAnOffsetOnce(t *testing.T) {
	f := newFixture(t, Options{Manual: true})
	f.series("web", testTime.Add(time.Hour), time.Second, 7, 7, `"n":%d`)
	for query, want := range map[string][]int64{"L::web:(n) LIMIT 2 OFFSET 1": {5, 4, 3, 2, 1, 0}, "L::web:(n) ORDER BY time LIMIT 2": {0, 1, 2, 3, 4, 5, 6}} {
		q, got := text(query), []int64(nil)
		for q.Cursor = (dql.Cursor{Time: testTime.Add(2 * time.Hour).UnixMilli(), Search: true}); q.Cursor.Time != -1 && len(got) < 20; {
			page := f.ask(q)
			got, q.Cursor.Time = append(got, page.Vectors[1].Ints()[:page.Series[0].End]...), page.Next.Time
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s gave %v", query, got)
		}
	}
}

func TestACursorThatCannotApplyIsRefused(t *testing.T) {
	f := newFixture(t, Options{Manual: true})
	earlier := dql.Cursor{Time: testTime.Add(-time.Minute).UnixMicro()}
	for query, cursor := range map[string]dql.Cursor{
		"L::web:(count(*)) [1h]": earlier, "L::web [1h] BY host": earlier, "L::web [1h] ORDER BY n": earlier,
		"abs(L::web:(n))": earlier, "show_measurement()": earlier, "L::web": {Search: true, After: "nonsense"},
	} {
		q := text(query)
		q.Cursor = cursor
		if _, err := f.Query(t.Context(), q); err == nil || !strings.Contains(err.Error(), "cursor") && !strings.Contains(err.Error(), "search_after") {
			t.Errorf("%s gave %v", query, err)
		}
	}
}
