package sqltest

import (
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/storage/table"
	"github.com/weirdb/weir/internal/warehouse"
	"github.com/weirdb/weir/internal/warehouse/warehousetest"
)

// offload moves every row to the warehouse, if there is one, and removes there what may go.
func (r *Rig) offload() {
	r.T.Helper()
	for more := r.DB.Warehouse != nil; more; {
		r.Must(r.DB.Store.Seal(r.T.Context()))
		var err error
		more, err = r.DB.Warehouse.Step(r.T.Context())
		r.Must(err)
	}
}

func TestAViewOverAWarehouseEqualsItsQuery(t *testing.T) {
	t.Parallel()
	const query = "SELECT service, count(*), sum(bytes), min(bytes) FROM logs WHERE status >= 404 GROUP BY 1"
	warehousetest.Each(t, func(t *testing.T, open warehousetest.Open) {
		near, far := Open(t, db.Options{Manual: true}), Open(t, db.Options{Manual: true, Warehouse: warehouse.Options{Driver: open(t)}})
		both := func(change func(*Rig)) {
			t.Helper()
			change(near)
			change(far)
			far.offload()
		}
		both(func(r *Rig) { r.logAccess(defaultLogs, 3000) })
		both(func(r *Rig) { r.Exec("CREATE MATERIALIZED VIEW v AS " + query) })
		far.Expect("SELECT * FROM v", near.Sorted(query)...)
		if fetched := far.DB.Warehouse.Stats().ReturnedRows; fetched == 0 || fetched >= 3000 {
			t.Errorf("the backfill fetched %d rows", fetched)
		}
		checkpoint := func(r *Rig) { r.Must(r.DB.Views.Checkpoint(t.Context())) }
		for _, change := range []func(*Rig){
			checkpoint, func(r *Rig) { r.logAccess(defaultLogs, 200) }, func(r *Rig) { r.deleteLogs("L::access { bytes < 300 }") }, (*Rig).Crash,
			func(r *Rig) { r.deleteLogs("L::access { bytes % 7 = 1 }") }, checkpoint, (*Rig).Crash, func(r *Rig) { r.logAccess(defaultLogs, 100) },
		} {
			both(change)
			far.Expect("SELECT * FROM v", near.Sorted(query)...)
			far.Expect(query+" ORDER BY 1", near.Sorted(query)...)
		}
		if plan := strings.Join(far.Sorted("SET streaming_aggregation = off; EXPLAIN ANALYZE "+query), "\n"); !strings.Contains(plan, "aggregated L/default into") || !strings.Contains(plan, "status_int") {
			t.Errorf("the plan is\n%s", plan)
		}
	})
}

func TestAWarehouseKeepsExpiredRowsUntilViewsHaveThem(t *testing.T) {
	var clock clock
	r := Open(t, db.Options{Manual: true, Now: clock.now, Retention: []table.Limit{{Age: 48 * time.Hour}}, Warehouse: warehouse.Options{Driver: warehousetest.OpenShards(t)}})
	r.Log("app", `{"n": 1}`)
	r.Exec("CREATE MATERIALIZED VIEW total AS SELECT count(*), sum(n) FROM logs")
	r.Must(r.DB.Views.Checkpoint(t.Context()))
	r.Log("app", `{"n": 10}`)
	r.offload()
	clock.passed.Add(int64(30 * 24 * time.Hour))
	r.Must(r.DB.Store.RaiseFloors(t.Context()))
	r.offload()
	r.Crash()
	r.Expect("SELECT count(*) FROM logs", "0")
	r.Expect("SELECT * FROM total", "2|11")
}
