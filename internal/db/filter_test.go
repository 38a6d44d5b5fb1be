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
