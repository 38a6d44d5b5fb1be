package sqltest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/testenv/pgtest"
)

func connectPeer(t *testing.T, url string) *peer {
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close(context.Background()) })
	return &peer{t, conn}
}

func TestCaptureKeepsTablesInStepWithPostgreSQL(t *testing.T) {
	t.Parallel()
	url := pgtest.Start(t, "wal_level=logical")
	pg, r := connectPeer(t, url), Open(t, db.Options{})
	pg.sorted(`CREATE TYPE mood AS ENUM ('calm', 'busy');
		CREATE TABLE account (id int PRIMARY KEY, balance numeric(12, 2), note text, mood mood, seen timestamptz, tags int[], data jsonb);
		ALTER TABLE account ALTER note SET STORAGE EXTERNAL;
		INSERT INTO account SELECT g, 100, CASE WHEN g < 9 THEN repeat(md5(g::text), 200) END, 'calm', '2026-01-01', ARRAY[g, NULL], '{"a": [1]}'
			FROM generate_series(1, 20000) g;
		CREATE TABLE part (a text, b int, secret text, PRIMARY KEY (b, a)); INSERT INTO part VALUES ('x', 1, 's'), ('y', 200, 's');
		CREATE TABLE keyless (a int);
		CREATE PUBLICATION books FOR TABLE account, part (a, b) WHERE (b < 100); CREATE PUBLICATION loose FOR TABLE keyless`)
	subscribe := func(publication string) string {
		return fmt.Sprintf("CREATE SUBSCRIPTION s CONNECTION '%s' PUBLICATION %s", url, publication)
	}
	r.ExpectError(subscribe("loose"), "08006")
	r.ExpectError(subscribe("missing"), "08006")
	r.Exec("CREATE TABLE part (b int, a text, PRIMARY KEY (a, b)); INSERT INTO part VALUES (1, 'old')")
	r.ExpectError(subscribe("books"), types.ObjectNotInPrerequisiteState)
	r.Exec("TRUNCATE part")

	// Transfers go on during the snapshot, and through crashes of the subscriber.
	var transfers sync.WaitGroup
	stop := make(chan struct{})
	writer := connectPeer(t, url)
	transfers.Go(func() {
		for random := rand.New(rand.NewPCG(1, 1)); ; {
			select {
			case <-stop:
				return
			default:
				writer.sorted(fmt.Sprintf("UPDATE account SET balance = balance - 1.25, mood = 'busy' WHERE id = %d; UPDATE account SET balance = balance + 1.25 WHERE id = %d; SELECT pg_sleep(0.002)",
					1+random.IntN(20), 1+random.IntN(20000)))
			}
		}
	})
	stopTransfers := sync.OnceFunc(func() {
		close(stop)
		transfers.Wait()
	})
	defer stopTransfers()
	r.Exec(subscribe("books"))
	r.Exec("CREATE MATERIALIZED VIEW total AS SELECT count(*), sum(balance) FROM account")
	for range 3 {
		r.Await("SELECT state, changes > 20 FROM weir_subscriptions", "streaming|t")
		r.Expect("TABLE total", "20000|2000000.00")
		r.Crash()
	}
	stopTransfers()

	inStep := func() {
		t.Helper()
		const digest = "SELECT count(*), md5(string_agg(concat_ws('|', id, balance, md5(note), mood, seen, tags, data), ',' ORDER BY id)) FROM account"
		r.Await(digest, pg.sorted(digest)...)
		r.Await("SELECT a, b FROM part", pg.sorted("SELECT a, b FROM part WHERE b < 100")...)
	}
	inStep()
	pg.sorted(`UPDATE account SET id = -id WHERE id < 5; DELETE FROM account WHERE id > 100; ALTER TABLE account ADD extra int;
		INSERT INTO account (id) VALUES (0); UPDATE part SET b = 201 - b`)
	inStep()
	pg.sorted("TRUNCATE part; INSERT INTO part VALUES ('z', 3)")
	inStep()
	r.ExpectError("DELETE FROM account", types.ObjectNotInPrerequisiteState)
	r.ExpectError("DROP TABLE account CASCADE", types.DependentObjectsStillExist)

	// Without its slot, it copies the tables again.
	r.Must(r.DB.Close(t.Context()))
	for strings.Join(pg.sorted("SELECT active FROM pg_replication_slots"), "") == "t" {
		pg.sorted("SELECT pg_sleep(0.01)")
	}
	pg.sorted("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
	pg.sorted("DELETE FROM account WHERE id > 50")
	r.open()
	inStep()
	r.Expect("TABLE total", pg.sorted("SELECT count(*), sum(balance) FROM account")...)

	r.Exec("DROP SUBSCRIPTION s; DELETE FROM account")
	if slots := pg.sorted("SELECT slot_name FROM pg_replication_slots"); len(slots) > 0 {
		t.Errorf("the slots %v are left", slots)
	}
}

func TestCaptureCopiesAgainUntilItHasReplacedALostSlot(t *testing.T) {
	t.Parallel()
	url := pgtest.Start(t, "wal_level=logical", "max_slot_wal_keep_size=32MB")
	pg, r := connectPeer(t, url), Open(t, db.Options{})
	pg.sorted("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3); CREATE PUBLICATION p FOR TABLE t")
	r.Exec(fmt.Sprintf("CREATE SUBSCRIPTION s CONNECTION '%s' PUBLICATION p", url))
	stop := func() {
		r.Must(r.DB.Close(t.Context()))
		for pg.sorted("SELECT active FROM pg_replication_slots")[0] == "t" {
			pg.sorted("SELECT pg_sleep(0.01)")
		}
	}

	// The first copy fails, when the new slot is already made.
	stop()
	pg.sorted("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
	pg.sorted("DELETE FROM t WHERE id = 1; ALTER TABLE t RENAME n TO m")
	r.open()
	r.Await("SELECT failure LIKE 'copy the tables%' FROM weir_subscriptions", "t")
	pg.sorted("ALTER TABLE t RENAME m TO n")
	r.Await("SELECT state FROM weir_subscriptions", "streaming")
	r.Expect("SELECT id FROM t", "2", "3")

	// The server keeps the slot, but not the log that it needs.
	stop()
	pg.sorted("DELETE FROM t WHERE id = 2")
	for pg.sorted("SELECT wal_status FROM pg_replication_slots")[0] != "lost" {
		pg.sorted("UPDATE t SET n = n + 1; SELECT pg_switch_wal()")
		pg.sorted("CHECKPOINT")
	}
	r.open()
	r.Await("SELECT id FROM t", "3")
}
