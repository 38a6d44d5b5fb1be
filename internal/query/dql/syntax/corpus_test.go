package syntax

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/testenv"
)

func TestDashboardCorpusRoundTrips(t *testing.T) {
	data, err := os.ReadFile(testenv.Set(t, "dql/corpus.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	var queries []string
	for line := range bytes.Lines(data) {
		var entry struct{ Q string }
		if err := json.Unmarshal(line, &entry); err != nil {
			t.Fatal(err)
		}
		queries = append(queries, entry.Q)
	}
	listed := len(queries)
	for i := 0; i < len(queries); i++ {
		statement := mustParse(t, queries[i])
		checkTree(t, queries[i], statement)
		queries = append(queries, quotedQueries(statement)...)
	}
	if len(queries) == listed {
		t.Errorf("found no quoted inner query among %d queries", listed)
	}
	t.Logf("%d queries and %d quoted inner queries", listed, len(queries)-listed)
}

func quotedQueries(statement Statement) []string {
	var queries []string
	Inspect(statement, func(node Node) bool {
		switch n := node.(type) {
		case *Query, *Show:
			return false
		case *String:
			if strings.Contains(n.Value, "::") {
				queries = append(queries, n.Value)
			}
		case *Name:
			if strings.Contains(n.Text, "::") {
				queries = append(queries, n.Text)
			}
		}
		return true
	})
	return queries
}
