package sqltest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	nodes "github.com/weirdb/weir/internal/cluster/peer"
	"github.com/weirdb/weir/internal/cluster/peer/peertest"
	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/table"
)

// shards is a rig for each shard of one store. Only the first runs SQL.
type shards struct {
	t       *testing.T
	options db.Options
	objects *objstore.Memory
	cluster peertest.Cluster
	rigs    []*Rig
	owners  []*peertest.Owner
}

func openShards(t *testing.T, count int, options db.Options) *shards {
	s := &shards{t: t, options: options, objects: objstore.NewMemory()}
	for range count {
		s.add()
	}
	t.Cleanup(func() {
		for shard := range s.rigs {
			s.stop(shard)
		}
	})
	return s
}

func (s *shards) add() {
	r := &Rig{T: s.t, Objects: s.objects, Options: s.options}
	if r.Options.Shard = len(s.rigs); r.Options.Shard > 0 {
		r.Must(s.objects.Put(s.t.Context(), fmt.Sprint(nodes.AddedFolder, r.Options.Shard)))
	}
	s.rigs, s.owners = append(s.rigs, r), append(s.owners, nil)
	s.start(r.Options.Shard)
}

func (s *shards) start(shard int) {
	r := s.rigs[shard]
	s.owners[shard] = s.cluster.Take(shard)
	r.Options.Network = s.owners[shard]
	r.open()
	s.owners[shard].Serve(r.DB.Services())
}

func (s *shards) stop(shard int) {
	s.owners[shard].Remove()
	s.rigs[shard].Session.Close()
	s.rigs[shard].DB.Abandon()
}

func (s *shards) crash(shard int) {
	s.stop(shard)
	s.start(shard)
}

func TestAggregatesOfShardsEqualThoseOfATable(t *testing.T) {
	t.Parallel()
	s := openShards(t, 3, db.Options{Manual: true, Now: new(clock).now})
	compareEventsWithATable(t, *firstSeed, s.rigs, func() {
		for shard, r := range s.rigs {
			s.owners[shard].Remove()
			r.Must(r.DB.Close(t.Context()))
			s.start(shard)
		}
	})
}

func TestAViewReadsEveryShardOnceThroughCrashesAndGrowth(t *testing.T) {
	const query = "SELECT service, count(*), sum(bytes), min(bytes) FROM logs WHERE status >= 404 GROUP BY 1"
	alone, s := Open(t, db.Options{}), openShards(t, 2, db.Options{CheckpointEvery: time.Hour})
	first, round := s.rigs[0], 0
	write := func() {
		for _, r := range s.rigs {
			round++
			r.logAccess(defaultLogs, 100+round)
			alone.logAccess(defaultLogs, 100+round)
		}
	}
	remove := func() {
		for _, r := range []*Rig{alone, first} {
			r.deleteLogs(fmt.Sprintf("L::access { bytes %% 11 = %d }", round%11))
		}
		for _, r := range s.rigs {
			r.Must(r.DB.Store.Reclaim(t.Context()))
		}
	}
	write()
	first.Exec("CREATE MATERIALIZED VIEW v AS " + query)
	for _, change := range []func(){
		write, remove, func() { s.crash(0) }, s.add, write, remove, func() { s.crash(1) }, func() { first.Must(first.DB.Views.Checkpoint(t.Context())) },
		write, func() { remove(); s.crash(2); s.crash(0) }, s.add, func() { write(); s.crash(0) },
	} {
		change()
		first.Expect("SELECT * FROM v", alone.Sorted(query)...)
	}
	// More deletes than may be pending show that the first shard releases them.
	for n := range 40 {
		s.rigs[1].Log("app", fmt.Sprintf(`{"n": %d}`, n))
		first.deleteLogs(fmt.Sprintf("L::app { n = %d }", n))
	}
	first.Expect("SELECT * FROM v", alone.Sorted(query)...)
}

func TestSQLSeesTheFieldsSourcesAndErrorsOfOtherShards(t *testing.T) {
	s := openShards(t, 2, db.Options{Manual: true})
	first := s.rigs[0]
	first.Log("app", `{"n": 1}`)
	first.Expect("SELECT pg_typeof(n), sum(n) FROM logs GROUP BY 1", "bigint|1")
	s.rigs[1].Log("app", `{"n": 0.5, "zero": 0}`)
	first.Expect("SELECT pg_typeof(n), sum(n), count(zero) FROM logs GROUP BY 1", "double precision|1.5|1")
	first.Expect("SELECT source, rows FROM weir_sources", "app|2")
	first.Exec("CREATE FUNCTION twice(x float8) RETURNS float8 LANGUAGE starlark AS 'def twice(x): return 2 * x'")
	first.Expect("SELECT sum(twice(n)) FROM logs WHERE twice(n) < 5", "3")
	if _, err := first.Try("SELECT sum(1 / zero) FROM logs"); err == nil || !strings.Contains(err.Error(), "division by zero") {
		t.Errorf("got %v", err)
	}
	first.deleteLogs("L::app { n < 1 }")
	first.Expect("SELECT pg_typeof(n), sum(n) FROM logs GROUP BY 1", "bigint|1")
}

func TestAListingOfAnotherShardTestsEachRowsTimeWithAUsersFunction(t *testing.T) {
	s := openShards(t, 2, db.Options{Manual: true, Now: new(clock).now})
	last := new(clock).now().UnixMilli() - 1000
	s.rigs[1].Log("app", fmt.Sprintf("{\"time\": %d}\n{\"time\": %d}", last-1000, last))
	s.rigs[0].Exec(fmt.Sprintf("CREATE FUNCTION is_last(t bigint) RETURNS bool LANGUAGE starlark AS 'def is_last(t): return t == %d'", last))
	s.rigs[0].Expect("SELECT * FROM dql('show_logging_source() { is_last(time) }')", "app")
}

func TestAViewKeepsTheExpiredRowsOfAShardThatCameAfterItsCheckpoint(t *testing.T) {
	var clock clock
	s := openShards(t, 1, db.Options{Manual: true, Now: clock.now, Retention: []table.Limit{{Age: 48 * time.Hour}}})
	first := s.rigs[0]
	first.Log("app", `{"n": 1}`)
	first.Exec("CREATE MATERIALIZED VIEW total AS SELECT count(*), sum(n) FROM logs")
	s.add()
	s.rigs[1].Log("app", `{"n": 10}`+"\n"+`{"n": 100}`)
	first.deleteLogs("L::app { n = 100 }")
	first.Expect("SELECT * FROM total", "2|11")
	clock.passed.Add(int64(30 * 24 * time.Hour))
	s.rigs[1].Must(s.rigs[1].DB.Store.Seal(t.Context()))
	s.rigs[1].Must(s.rigs[1].DB.Store.RaiseFloors(t.Context()))
	s.rigs[1].Must(s.rigs[1].DB.Store.Reclaim(t.Context()))
	s.crash(0)
	first.Expect("SELECT count(*) FROM logs WHERE n = 10", "0")
	first.Expect("SELECT * FROM total", "2|11")
}

func TestAViewReadsAShardThatDroppedHistoryWhileTheViewWasCreated(t *testing.T) {
	s := openShards(t, 2, db.Options{Manual: true})
	first, second := s.rigs[0], s.rigs[1]
	first.Log("app", `{"n": 1}`)
	second.Log("app", `{"n": 10}`+"\n"+`{"n": 100}`)
	first.deleteLogs("L::app { n = 100 }")
	_, err := nodes.Call[map[string]uint64, struct{}]("follow/1").Ask(t.Context(), s.owners[0], 1, map[string]uint64{"Release": second.DB.Store.Stats().Seq})
	first.Must(err)
	second.Must(second.DB.Store.Reclaim(t.Context()))
	earlier := nodes.WithLayout(t.Context(), nodes.Layout{Shards: 1, Settled: 1})
	first.Must(first.Into(earlier, new(Answer), "CREATE MATERIALIZED VIEW total AS SELECT count(*), sum(n) FROM logs"))
	first.Expect("SELECT * FROM total", "2|11")
}
