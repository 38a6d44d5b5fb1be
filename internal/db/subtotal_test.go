package db

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// Whole blocks of small integers are summed by a short cut, which a second summed field turns off.
func TestSumsByOneKeyAreTheSameWithoutTheShortCut(t *testing.T) {
	for name, number := range map[string]func(r *rand.Rand, row int) string{
		"repeating": func(r *rand.Rand, _ int) string { return fmt.Sprint(r.IntN(200) - 100) },
		"largest":   func(r *rand.Rand, _ int) string { return fmt.Sprint(1<<27 - 1 - r.IntN(1<<20)) },
		"smallest":  func(*rand.Rand, int) string { return fmt.Sprint(-1 << 27) },
		"too large": func(r *rand.Rand, row int) string { return fmt.Sprint(r.Int64N(1 << (row / 1000))) },
		"some null": func(r *rand.Rand, row int) string { return []string{"1", "null"}[r.IntN(1+row/30_000)] },
	} {
		f, r := newFixture(t, Options{Manual: true}), rand.New(rand.NewPCG(1, 5))
		var lines strings.Builder
		for row := range 40_000 {
			at := testTime.Add(time.Duration(row-40_000) * 200 * time.Millisecond).UnixMilli()
			fmt.Fprintf(&lines, `{"time":%d,"key":%s,"n":%s}`+"\n", at, pick(r, `"a"`, `"a"`, `"b"`, `7`, `null`), number(r, row))
		}
		text, other := strings.ReplaceAll(lines.String(), `"key":7`, `"key":"7"`), lines.String()
		f.ingest(logs, "web", text)
		f.ingest(logs, "mixed", other)
		for range 2 {
			for _, source := range []string{"web", "mixed"} {
				scan := func(more string) string {
					var q Query
					q.Text, q.DisableSummaries = "L::"+source+":(count(*) AS c, sum(n) AS s"+more+") [3h::1h] BY key", true
					answer := f.ask(q)
					answer.Vectors, answer.Columns = answer.Vectors[:3], answer.Columns[:3]
					return render(answer)
				}
				if got, want := scan(""), scan(", sum(absent)"); got != want {
					t.Errorf("%s in %s: got\n%s\nwant\n%s", name, source, got, want)
				}
			}
			f.must(f.Store.Seal(t.Context()))
		}
	}
}
