package sqltest

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/table"
)

func TestAViewCountsRowsOfAnUploadUnderWayOnce(t *testing.T) {
	r := Open(t, db.Options{})
	r.logAccess(defaultLogs, 500)
	_, err := r.DB.Write(t.Context(), table.ID{Namespace: "L", Index: "newer"}, "", func(emit func(*column.Batch) error) ([]byte, error) {
		r.Must(accessRows(100, emit))
		r.Exec("CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM logs")
		r.Expect("SELECT * FROM total", "500")
		return nil, accessRows(100, emit)
	})
	r.Must(err)
	r.Expect("SELECT * FROM total", "700")
	r.Crash()
	r.Expect("SELECT * FROM total", "700")
}

func TestViewsBuiltAmidWritesAndDeletesEqualTheirQuery(t *testing.T) {
	const query = "SELECT service, count(*), sum(bytes) FROM logs WHERE status >= 404 GROUP BY 1"
	r := Open(t, db.Options{})
	r.logAccess(defaultLogs, 100)
	var writer sync.WaitGroup
	writer.Go(func() {
		for n := range 60 {
			if r.logAccess(defaultLogs, 50+n); n%6 == 5 {
				r.deleteLogs(fmt.Sprintf("L::access { bytes < %d }", 50*n))
			}
		}
	})
	for n := range 5 {
		r.Exec(fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS %s", n, query))
		r.Exec(query)
	}
	writer.Wait()
	for range 2 {
		for n := range 5 {
			r.Expect(fmt.Sprint("SELECT * FROM v", n), r.Sorted(query)...)
		}
		r.Crash()
	}
}

func TestAViewKeepsExpiredRowsAndCountsMisfits(t *testing.T) {
	var clock clock
	r := Open(t, db.Options{Manual: true, Now: clock.now, Retention: []table.Limit{{Age: 48 * time.Hour}}})
	r.Log("app", `{"n": 1}`)
	r.Exec("CREATE MATERIALIZED VIEW total AS SELECT count(*), sum(n), min(n) FROM logs")
	r.Log("app", `{"n": "n/a"}`)
	clock.passed.Add(int64(30 * 24 * time.Hour))
	r.Log("app", `{"n": 10}`+"\n"+`{"n": 100}`)
	r.Must(r.DB.Store.Seal(t.Context()))
	r.Must(r.DB.Store.Reclaim(t.Context()))
	r.deleteLogs("L::app { n <= 10 }")
	for _, next := range []func(){r.Crash, r.Restart, func() {}} {
		r.Expect("SELECT count(*) FROM logs", "1")
		r.Expect("SELECT * FROM total", "3|101|1")
		if errors := r.DB.Views.Stats()[0].Errors; errors != 1 {
			t.Errorf("the view counts %d errors", errors)
		}
		next()
	}
}

func TestAViewOlderThanEveryRowKeepsThoseThatExpire(t *testing.T) {
	var clock clock
	r := Open(t, db.Options{Manual: true, Now: clock.now, Retention: []table.Limit{{Age: 48 * time.Hour}}})
	r.Exec("CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM logs")
	r.Log("app", `{"n": 1}`+"\n"+`{"n": 2}`)
	r.Expect("SELECT * FROM total", "2")
	clock.passed.Add(int64(30 * 24 * time.Hour))
	r.Log("app", `{"n": 3}`)
	r.Must(r.DB.Store.Seal(t.Context()))
	r.Must(r.DB.Store.RaiseFloors(t.Context()))
	r.Must(r.DB.Store.Reclaim(t.Context()))
	for _, next := range []func(){r.Crash, r.Restart, func() {}} {
		r.Expect("SELECT count(*) FROM logs", "1")
		r.Expect("SELECT * FROM total", "3")
		next()
	}
}

func TestAViewDoesNotHoldUpManyDeletes(t *testing.T) {
	r := Open(t, db.Options{CheckpointEvery: time.Hour})
	for n := range 100 {
		r.Log("app", fmt.Sprintf(`{"n": %d}`, n))
	}
	r.Exec("CREATE MATERIALIZED VIEW total AS SELECT count(*), min(n) FROM logs")
	for n := range 90 {
		r.deleteLogs(fmt.Sprintf("L::app { n = %d }", n))
	}
	r.Expect("SELECT * FROM total", "10|90")
}
