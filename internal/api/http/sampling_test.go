package httpapi

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/storage/objstore"
)

func TestASampledAnswerSaysSoInEveryFormat(t *testing.T) {
	a := listen(t, Options{})
	a.openWith(objstore.NewMemory(), db.Options{SampleRows: 4 * 4096})
	for part := range 4 {
		var rows strings.Builder
		for i := range 4 * 4096 {
			fmt.Fprintf(&rows, "{\"time\":%d}\n", noon.UnixMilli()-100_000+int64(part*4*4096+i))
		}
		a.call("POST /v1/ingest/web", rows.String()).want(200)
	}
	const (
		query   = "L::web:(count(*))"
		warning = "the answer is sampled from 25% of the rows"
		sampled = `"sample":0.25,"sample_error":{"count":0,"point":0},"datasource":"sampling"`
		exact   = `"sample":1,"datasource":"raw"`
	)
	a.query(query, "").want(200, ",65536]]", sampled, warning)
	a.query(query, "format=table&explain").want(200, "datasource sampling", "warning: "+warning, "read 16,384 of 65,536 rows: the scan has more than 16384 rows")
	if got := a.query(query, "format=csv").want(200).header.Get(WarningHeader); !strings.HasPrefix(got, warning) {
		t.Errorf("the warning is %q", got)
	}
	a.wantMetrics(`weir_queries_total{datasource="sampling"} 3`)

	a.query(query, "disable_sampling&explain").want(200, ",65536]]", exact, "none: the request has disable_sampling")
	for disabled, want := range map[bool]string{false: sampled, true: exact} {
		a.call("POST /v1/query/raw", fmt.Sprintf(`{"queries": [{"query": %q, "disable_sampling": %t}]}`, query, disabled)).want(200, want)
		a.call("POST /api/v1/df/query_data_v1", fmt.Sprintf(`{"queries": [{"qtype": "dql", "query": {"q": %q, "disable_sampling": %t}}]}`, query, disabled)).want(200, want)
	}
}
