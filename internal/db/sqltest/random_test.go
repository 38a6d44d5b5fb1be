package sqltest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/testenv/pgtest"
)

var (
	seeds     = flag.Int("seeds", 12, "how many seeds the random tests run")
	firstSeed = flag.Int("seed", 0, "the first of them")
)

// TestViewsEqualTheirQueries needs no other program.
func TestViewsEqualTheirQueries(t *testing.T) {
	t.Parallel()
	for seed := 1000 + *firstSeed; seed < 1000+*firstSeed+*seeds/3; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { runRandom(t, seed, nil) })
	}
}

func TestViewsEqualPostgreSQL(t *testing.T) {
	t.Parallel()
	url := pgtest.Start(t, "jit=off")
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			peer := connectPeer(t, url)
			peer.sorted(fmt.Sprintf("CREATE SCHEMA s%d; SET search_path = s%[1]d", seed))
			runRandom(t, seed, peer)
		})
	}
}

// peer is a real PostgreSQL. A nil one ignores what it is given.
type peer struct {
	t    *testing.T
	conn *pgx.Conn
}

func (p *peer) sorted(text string) (lines []string) {
	if p == nil {
		return nil
	}
	results, err := p.conn.PgConn().Exec(p.t.Context(), text).ReadAll()
	if err != nil {
		p.t.Fatalf("PostgreSQL: %s\n%v", text, err)
	}
	for _, row := range results[len(results)-1].Rows {
		values := slices.Repeat([]string{Null}, len(row))
		for i, value := range row {
			if value != nil {
				values[i] = string(value)
			}
		}
		lines = append(lines, strings.Join(values, "|"))
	}
	return slices.Sorted(slices.Values(lines))
}

// runRandom makes views, some on other views, while it changes their tables, their parallelism and where their
// state is, and restarts. After each commit each view must equal its query.
func runRandom(t *testing.T, seed int, peer *peer) {
	const commits, views = 30, 12
	g := &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 4)), relations: []string{"a", "a", "b", "b", "c", "d", "d"}}
	options := db.Options{Manual: seed%2 == 0}
	if seed%3 == 0 {
		options.ViewStateBytes = 16 << 10
	}
	r := Open(t, options)
	r.Exec(randomSchema + " WITH (append_only)")
	peer.sorted(randomSchema)
	var queries, history []string
	for commit := range commits {
		for len(queries) < views*min(commit+5, commits/2)/(commits/2) {
			name, query := fmt.Sprintf("v%d", len(queries)), g.query(1+g.IntN(3))
			r.Exec(fmt.Sprintf("CREATE MATERIALIZED VIEW %s WITH (parallelism = %d) AS %s", name, 1+g.IntN(4), query))
			peer.sorted("CREATE VIEW " + name + " AS " + query)
			if queries = append(queries, query); !strings.Contains(query, "JOIN") && !strings.Contains(query, "FROM (") {
				g.relations = append(g.relations, name)
			}
		}
		batch := "BEGIN"
		for range 1 + g.IntN(3) {
			batch += "; " + g.change()
		}
		batch += g.pick("; COMMIT", "; COMMIT", "; COMMIT", "; COMMIT", "; COMMIT", "; ROLLBACK")
		history = append(history, batch)
		r.Exec(batch)
		peer.sorted(batch)
		switch g.IntN(14) {
		case 0:
			r.Restart()
		case 1, 2:
			r.Crash()
		case 3, 4:
			r.Exec("CHECKPOINT")
		case 5, 6, 7:
			r.Exec(fmt.Sprintf("ALTER MATERIALIZED VIEW v%d SET (parallelism = %d)", g.IntN(len(queries)), 1+g.IntN(16)))
		}
		for i, query := range queries {
			kept, once := r.Sorted(fmt.Sprintf("SELECT * FROM v%d", i)), r.Sorted(query)
			want := once
			if peer != nil {
				want = peer.sorted(query)
			}
			if !slices.Equal(kept, want) || !slices.Equal(once, want) {
				t.Fatalf("after commit %d, v%d is\n%s\nview       %.1500q\nquery      %.1500q\nPostgreSQL %.1500q\n%s", commit, i, query, kept, once, want,
					strings.Join(r.Exec("EXPLAIN "+query).Lines(), "\n")+"\n"+strings.Join(history, "\n"))
			}
		}
	}
	r.Expect("SELECT count(*), sum(errors), sum(restarts) FROM weir_views", fmt.Sprint(views, "|0|0"))
}
