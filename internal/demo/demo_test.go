package demo

import (
	"testing"
	"time"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/storage/objstore"
)

func TestHistoryResumesAndLiveRowsArriveLate(t *testing.T) {
	now := time.Date(2025, 3, 1, 12, 0, 0, 0, time.UTC)
	database, err := db.Open(t.Context(), objstore.NewMemory(), db.Options{Now: func() time.Time { return now }})
	if err != nil {
		t.Fatal(err)
	}
	defer database.Abandon()
	count := func(text string) int64 {
		answer, err := database.Query(t.Context(), db.Query{Request: dql.Request{Text: text}})
		if err != nil {
			t.Fatal(err)
		}
		defer answer.Release()
		return answer.Vectors[1].At(0).Int()
	}
	const beforeNoon = "L::shop:(count(*)) [1:1740830000]"

	if _, err := Start(t.Context(), database); err != nil {
		t.Fatal(err)
	}
	history := count(beforeNoon)
	if history < 250_000 || history > 350_000 {
		t.Errorf("the history has %d rows", history)
	}
	if failed := count("L::shop:(count(*)) {status = 503} [5h:4h]"); failed < 50 || failed != count("L::shop:(count(*)) {status = 503}") {
		t.Errorf("the incident's hour has %d failures", failed)
	}

	now = now.Add(time.Hour)
	restarted, err := Start(t.Context(), database)
	if err != nil {
		t.Fatal(err)
	}
	if rows, samples := count(beforeNoon), count("M::shop_host:(count(*))"); rows != history || samples != 25*120*int64(len(hosts)) {
		t.Errorf("after a restart: %d rows in place of %d, and %d samples", rows, history, samples)
	}
	if err := restarted.advance(t.Context(), now.Add(10*time.Minute), true); err != nil || count(beforeNoon) == history {
		t.Errorf("no late row arrived; error %v", err)
	}
}
