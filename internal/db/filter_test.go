package db

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/storage/table"
)

func TestDeleteFilterOutlivesACrashAndTooMuchText(t *testing.T) {
	f := newFixture(t, Options{})
	var rows strings.Builder
	for n := range 4000 {
		fmt.Fprintf(&rows, `{"n":%d,"text":"%[1]d%s"}`+"\n", n, strings.Repeat("a", 200))
	}
	f.ingest(table.ID{Namespace: "L", Index: "default"}, "web", rows.String())
	// The replacement makes 80 MB of one batch.
	selector := "L::web { length(regexp_replace(text, 'a', '" + strings.Repeat("b", 100) + "')) < 20004 }"
	deleted, err := f.Delete(t.Context(), Deletion{Request: dql.Request{Text: selector}})
	if err != nil || deleted.Rows != 1000 {
		t.Fatalf("%+v, %v", deleted, err)
	}
	f.crash()
	if left, err := f.Delete(t.Context(), Deletion{Request: dql.Request{Text: "L::*"}, DryRun: true}); err != nil || left.Rows != 3000 {
		t.Fatalf("%+v, %v", left, err)
	}
}

func TestADeleteBySourceNeedsNoSegment(t *testing.T) {
	f, id := newFixture(t, Options{}), table.ID{Namespace: "L", Index: "default"}
	f.ingest(id, "web", `{"n":1}`+"\n"+`{"n":2}`)
	f.restart()
	lost, err := f.Store.Objects().List(t.Context(), "tables/")
	f.must(err)
	f.must(f.Store.Objects().Delete(t.Context(), lost[0].Name))
	f.ingest(id, "db", `{"n":1}`)
	f.crash()
	remove := func(selector string) (Deleted, error) {
		return f.Delete(t.Context(), Deletion{Request: dql.Request{Text: selector}})
	}
	if _, err := remove("L::web { n = 1 }"); err == nil || !strings.Contains(err.Error(), lost[0].Name) {
		t.Fatalf("got %v", err)
	}
	for i, selector := range []string{"L::db { n = 1 }", "L::web"} {
		if deleted, err := remove(selector); err != nil || deleted.Rows != int64(i+1) {
			t.Fatalf("%s: %+v, %v", selector, deleted, err)
		}
	}
	f.must(f.Store.Reclaim(t.Context()))
	if stats := f.Store.Stats(); stats.Segments != 0 || stats.PendingDeletes != 0 {
		t.Fatalf("%+v", stats)
	}
}
