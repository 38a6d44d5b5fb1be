package main

import (
	"context"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

var postgresLine = regexp.MustCompile(`postgres://\S+`)

// postgresURL reads on in a server's welcome.
func (p *process) postgresURL(t *testing.T) string {
	t.Helper()
	for {
		line, err := p.out.ReadString('\n')
		if must(t, err); postgresLine.MatchString(line) {
			return postgresLine.FindString(line)
		}
	}
}

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

func number(t *testing.T, conn *pgx.Conn, query string) (n int64) {
	t.Helper()
	must(t, conn.QueryRow(t.Context(), query).Scan(&n))
	return n
}

// TestKillChangesNoView kills the server while it takes writes and does one other thing over and over.
func TestKillChangesNoView(t *testing.T) {
	t.Parallel()
	const (
		batch  = 500
		joined = "SELECT name, count(*) AS n, max(i.id) AS newest, count(DISTINCT i.id % 7) AS kinds FROM item i JOIN seller s ON i.uid = s.id GROUP BY name"
		top    = "SELECT * FROM joined ORDER BY n DESC, name LIMIT 5"
	)
	dir := t.TempDir()
	start := func() (*process, string) {
		server := serve(t, "--data", dir, "--memory", "256MiB")
		return server, server.postgresURL(t)
	}
	server, url := start()
	_, err := connect(t, url).Exec(t.Context(), `CREATE TABLE seller (id int PRIMARY KEY, name text); CREATE TABLE item (id int, uid int);
		INSERT INTO seller SELECT g, 'seller' || g % 900 FROM generate_series(0, 999) g;
		INSERT INTO item SELECT g, g % 1000 FROM generate_series(1, 100000) g;
		CREATE MATERIALIZED VIEW joined AS `+joined+"; CREATE MATERIALIZED VIEW top AS "+top)
	must(t, err)
	for round, activity := range []string{"backfill", "checkpoint", "rescale", "backfill", "checkpoint"} {
		var acknowledged, repeats atomic.Int64
		var clients sync.WaitGroup
		untilKilled := func(counter *atomic.Int64, statement func(i int64) string) {
			conn := connect(t, url)
			clients.Go(func() {
				for ; ; counter.Add(1) {
					if _, err := conn.Exec(t.Context(), statement(counter.Load())); err != nil {
						return
					}
				}
			})
		}
		watcher := connect(t, url)
		before := number(t, watcher, "SELECT count(*) FROM item")
		untilKilled(&acknowledged, func(i int64) string {
			return fmt.Sprintf(`INSERT INTO item SELECT g, g * 7 %% 997 FROM generate_series(%d, %d) g; UPDATE seller SET name = 'seller' || %d WHERE id = %d`,
				before+i*batch+1, before+(i+1)*batch, i%50, i*13%1000)
		})
		untilKilled(&repeats, func(i int64) string {
			return map[string]string{
				"backfill": "CREATE OR REPLACE MATERIALIZED VIEW joined AS " + joined, "checkpoint": "CHECKPOINT",
				"rescale": fmt.Sprintf("ALTER MATERIALIZED VIEW joined SET (parallelism = %d)", 1+i%5),
			}[activity]
		})
		for deadline := time.Now().Add(time.Minute); acknowledged.Load() < 10 || repeats.Load() < int64(round) ||
			activity == "backfill" && number(t, watcher, "SELECT count(*) FROM weir_views WHERE state = 'backfilling' AND progress > 0") == 0; {
			if time.Sleep(time.Millisecond); time.Now().After(deadline) {
				t.Fatalf("%s: only %d writes and %d repeats", activity, acknowledged.Load(), repeats.Load())
			}
		}
		server.kill()
		clients.Wait()

		server, url = start()
		conn := connect(t, url)
		if added := number(t, conn, "SELECT count(*) FROM item") - before; added != acknowledged.Load()*batch && added != (acknowledged.Load()+1)*batch {
			t.Fatalf("%s: %d commits were acknowledged, and %d rows were added", activity, acknowledged.Load(), added)
		}
		for view, query := range map[string]string{"joined": joined, "top": top} {
			if wrong := number(t, conn, fmt.Sprintf("SELECT count(*) FROM ((TABLE %s EXCEPT ALL (%s)) UNION ALL ((%[2]s) EXCEPT ALL TABLE %[1]s))", view, query)); wrong != 0 {
				t.Fatalf("%s: %d rows of %s differ from its query", activity, wrong, view)
			}
		}
		if views := number(t, conn, "SELECT count(*) FROM weir_views"); views != 2 {
			t.Fatalf("%s: %d views are running", activity, views)
		}
	}
	must(t, server.stop())
	run(t, "weir", "check", "--data", dir)
}
