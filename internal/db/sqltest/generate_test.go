package sqltest

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// generator writes random queries whose answers are fully determined. Every relation that it makes has the
// columns k and v, which are integers, and s, which is text, so that any can stand in the place of any other.
type generator struct {
	*rand.Rand
	aliases int
	// relations are those that a query may read.
	relations []string
}

const randomSchema = `
	CREATE TABLE a (k int, v int, s text);
	CREATE TABLE b (k int PRIMARY KEY, v int, s text);
	CREATE TABLE c (k int, v int, s text, n numeric(6, 2), f float8, at timestamp);
	CREATE TABLE d (k int, v int, s text)`

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) alias() string {
	g.aliases++
	return fmt.Sprintf("t%d", g.aliases)
}

// fill replaces each $x with what a part makes, anew each time.
func fill(template string, parts map[byte]func() string) string {
	var text strings.Builder
	for i := 0; i < len(template); i++ {
		if template[i] != '$' {
			text.WriteByte(template[i])
			continue
		}
		i++
		text.WriteString(parts[template[i]]())
	}
	return text.String()
}

// scalars returns the parts for expressions over some aliases: $i is an integer, $s text and $c a condition.
func (g *generator) scalars(depth int, from ...string) map[byte]func() string {
	parts := map[byte]func() string{
		'n': func() string { return fmt.Sprint(g.IntN(5)) },
		'o': func() string { return g.pick("=", "=", "<", "<=", ">", ">=", "<>") },
		'd': func() string { return g.pick("", "", " DESC", " NULLS FIRST", " DESC NULLS LAST") },
		'k': func() string { return g.pick(from...) + g.pick(".k", ".v") },
	}
	deeper := func(templates ...string) string { return fill(g.pick(templates...), g.scalars(depth-1, from...)) }
	parts['i'] = func() string {
		if depth <= 0 || g.IntN(3) > 0 {
			return parts['k']()
		}
		return deeper("($i + $n)", "($i % 3)", "($i - $i)", "coalesce($i, $n)", "nullif($i, $n)", "length($s)",
			"CASE WHEN $c THEN $i ELSE $i END", "greatest($i, $i)", "(12 / nullif($i, 0))")
	}
	parts['s'] = func() string {
		if depth <= 0 || g.IntN(3) > 0 {
			return g.pick(from...) + ".s"
		}
		return deeper("left($s || $s, 3)", "upper($s)", "coalesce($s, 'z')", "$i::text")
	}
	parts['c'] = func() string {
		if depth <= 0 || g.IntN(3) > 0 {
			return deeper("$i $o $i", "$i $o $n", "$i $o $n", "$s $o $s", "$i IS NOT NULL", "$s LIKE 'a%'", "$i IN (1, 2, $n)", "$i IS DISTINCT FROM $i")
		}
		return deeper("($c AND $c)", "($c OR $c)", "NOT ($c)")
	}
	return parts
}

func (g *generator) relation(depth int) string {
	if depth <= 0 || g.IntN(5) == 0 {
		return g.pick(g.relations...)
	}
	return "(" + g.query(depth) + ")"
}

func (g *generator) query(depth int) string {
	x, y := g.alias(), g.alias()
	parts, inner, both := g.scalars(2, x), g.scalars(1, y), g.scalars(1, x, y)
	parts['x'], parts['y'] = func() string { return x }, func() string { return y }
	parts['X'] = func() string { return g.relation(depth-1) + " " + x }
	parts['Y'] = func() string { return g.relation(depth-1-g.IntN(2)) + " " + y }
	parts['I'], parts['S'], parts['C'], parts['J'], parts['K'] = both['i'], both['s'], both['c'], inner['i'], inner['c']
	parts['e'] = func() string {
		return fill(g.pick("$x.k = $y.k", "$k = $J", "$x.s = $y.s", "$x.k = $y.k AND $x.v = $y.v"), parts)
	}
	parts['m'] = func() string {
		return fill(g.pick("$e", "$e", "$e AND $C", "$C", "$k $o $J", "$k IS NOT DISTINCT FROM $J"), parts)
	}
	parts['f'] = func() string { return fill(g.pick("", "", " FILTER (WHERE $c)"), parts) }
	parts['a'] = func() string {
		return fill(g.pick("count(*)$f", "count($i)$f", "sum($i)$f", "min($i)$f", "max($i)$f", "count(DISTINCT $i)$f", "sum(DISTINCT $i)",
			"round(avg($i) * 10)", "bit_or($i)", "bool_and($c)::int", "percentile_disc(0.5) WITHIN GROUP (ORDER BY $k$d)",
			"mode() WITHIN GROUP (ORDER BY $k)", "count(DISTINCT $s)", "round(var_pop($i))"), parts)
	}
	parts['t'] = func() string {
		return fill(g.pick("min($s)", "max($s)$f", "left(string_agg($x.s, ',' ORDER BY $k$d, $x.s)$f, 9)",
			"left(string_agg(DISTINCT $x.s, '' ORDER BY $x.s DESC), 9)", "left(array_agg($x.v ORDER BY $x.v$d)::text, 12)"), parts)
	}
	parts['p'] = func() string {
		return fill(g.pick("", "PARTITION BY $k", "PARTITION BY $s", "PARTITION BY $k % 2"), parts)
	}
	parts['O'] = func() string {
		return fill(g.pick("$x.k$d, $x.v$d, $x.s", "$x.v$d, $x.s$d, $x.k", "$x.s$d, $x.k, $x.v$d"), parts)
	}
	parts['b'] = func() string {
		return fill(g.pick("UNBOUNDED PRECEDING AND CURRENT ROW", "$n PRECEDING AND $n FOLLOWING", "CURRENT ROW AND UNBOUNDED FOLLOWING",
			"$n FOLLOWING AND $n FOLLOWING", "$n PRECEDING AND $n PRECEDING"), parts) + g.pick("", "", "", " EXCLUDE CURRENT ROW", " EXCLUDE TIES", " EXCLUDE GROUP")
	}
	parts['u'] = func() string {
		return fill(g.pick("sum($i)", "count(*)$f", "min($i)", "max($i)$f", "bit_and($i)"), parts)
	}
	parts['w'] = func() string {
		return fill(g.pick("row_number() OVER ($p ORDER BY $O)", "rank() OVER ($p ORDER BY $k$d)", "dense_rank() OVER ($p ORDER BY $k$d)",
			"lag($i, $n) OVER ($p ORDER BY $O)", "lead($i, 1, $i) OVER ($p ORDER BY $O)", "ntile(3) OVER ($p ORDER BY $O)", "$u OVER ($p)",
			"$u OVER ($p ORDER BY $O ROWS BETWEEN $b)", "$u OVER ($p ORDER BY $k$d RANGE BETWEEN $b)", "$u OVER ($p ORDER BY $k$d GROUPS BETWEEN $b)",
			"last_value($i) OVER ($p ORDER BY $O ROWS BETWEEN $b)", "nth_value($i, 2) OVER ($p ORDER BY $O ROWS BETWEEN $b)",
			"floor(8 * cume_dist() OVER ($p ORDER BY $k))"), parts)
	}
	parts['q'] = func() string {
		return fill(g.pick("EXISTS (SELECT FROM $Y WHERE $m)", "NOT EXISTS (SELECT FROM $Y WHERE $m)", "$i IN (SELECT $J FROM $Y)",
			"$i NOT IN (SELECT $J FROM $Y WHERE $K)", "$i $o ALL (SELECT $J FROM $Y WHERE $m)", "$i $o ANY (SELECT $J FROM $Y)",
			"$i $o (SELECT max($J) FROM $Y)", "$i $o (SELECT count(*) FROM $Y WHERE $m)", "$i > (SELECT avg($J) FROM $Y)"), parts)
	}
	parts['j'] = func() string { return g.pick("JOIN", "LEFT JOIN", "RIGHT JOIN") }
	parts['r'] = func() string {
		return fill(g.pick("row_number() OVER ($p ORDER BY $O)", "rank() OVER ($p ORDER BY $k$d)", "dense_rank() OVER ($p ORDER BY $k$d)"), parts)
	}
	parts['U'] = func() string {
		return g.pick("UNION", "UNION ALL", "EXCEPT", "EXCEPT ALL", "INTERSECT", "INTERSECT ALL")
	}
	parts['G'] = func() string { return g.pick("ROLLUP", "CUBE", "GROUPING SETS") }
	return fill(g.pick(
		"SELECT $i AS k, $i AS v, $s AS s FROM $X WHERE $c",
		"SELECT $I AS k, $I AS v, $S AS s FROM $X $j $Y ON $m",
		"SELECT $I AS k, $I AS v, $S AS s FROM $X $j $Y ON $e WHERE $C",
		"SELECT $I AS k, $I AS v, $S AS s FROM $X FULL JOIN $Y ON $e",
		"SELECT $I AS k, $I AS v, $S AS s FROM $X FULL JOIN $Y ON $x.k = $y.v AND $C",
		"SELECT $I AS k, $I AS v, $S AS s FROM $X, $Y WHERE $m",
		"SELECT $x.k, $x.v, $x.s FROM $X WHERE $q",
		"SELECT $x.k, $x.v, $x.s FROM $X WHERE $c OR $q",
		"SELECT $x.k, ($q)::int AS v, $x.s FROM $X",
		"SELECT $x.k, (SELECT sum($J)::int FROM $Y WHERE $m) AS v, $x.s FROM $X",
		"SELECT $x.k, z.v, z.s FROM $X LEFT JOIN LATERAL (SELECT $y.v, $y.s FROM $Y WHERE $m ORDER BY 1$d, 2 LIMIT 2) z ON true",
		"SELECT $i AS k, ($a)::int AS v, $t AS s FROM $X GROUP BY 1",
		"SELECT ($a)::int AS k, ($a)::int AS v, $s AS s FROM $X GROUP BY 3 HAVING $a > $n",
		"SELECT ($a)::int AS k, ($a)::int AS v, $t AS s FROM $X",
		"SELECT $x.k, ($a + grouping($x.k, $x.s))::int AS v, $x.s FROM $X GROUP BY $G ($x.k, $x.s)",
		"SELECT DISTINCT $i AS k, $i AS v, $s AS s FROM $X",
		"SELECT DISTINCT ON ($x.k) $x.k, $x.v, $x.s FROM $X ORDER BY $x.k, $x.v$d, $x.s",
		"SELECT $x.k, $i AS v, $x.s FROM $X $U SELECT $y.k, $y.v, $y.s FROM $Y",
		"SELECT $x.k, $x.v, $x.s FROM $X ORDER BY $O LIMIT $n + 1 OFFSET $n",
		"SELECT $x.k, $x.v, $x.s FROM $X ORDER BY $k$d FETCH FIRST 3 ROWS WITH TIES",
		"SELECT $x.k, ($w)::int AS v, $x.s FROM $X",
		// Two windows may each number equal rows in an order of its own, so one must not depend on that.
		"SELECT ($u OVER ($p ORDER BY $k$d))::int AS k, ($w)::int AS v, $x.s FROM $X",
		"SELECT k, "+g.pick("v", "r::int AS v")+", s FROM (SELECT $x.k, $x.v, $x.s, $r AS r FROM $X) z WHERE r "+g.pick("<= 2", "= 1", "= 2", "< 4"),
		"WITH w AS (SELECT $x.k, $x.v, $x.s FROM $X) SELECT $I AS k, $I AS v, $S AS s FROM w $x $j w $y ON $e",
		"SELECT $x.k, g AS v, $x.s FROM $X, generate_series(1, $k % 3) g",
		"SELECT $x.k, (sum(n) * 100 + max(f) * 4 + sum(f) * 8)::int AS v, max(n)::text || min(at)::text AS s FROM c $x GROUP BY 1",
		"SELECT extract(hour FROM date_bin('2 hours', at, '2026-01-01'))::int AS k, count(DISTINCT n)::int AS v, avg(n)::text AS s FROM c GROUP BY 1",
	), parts)
}

func (g *generator) orNull(value string) string {
	if g.IntN(7) == 0 {
		return "NULL"
	}
	return value
}

// change writes a statement that changes some table.
func (g *generator) change() string {
	table := g.pick("a", "b", "c", "d")
	parts := g.scalars(1, table)
	parts['t'] = func() string { return table }
	if choice := g.IntN(10); choice < 2 && table != "d" {
		return fill("DELETE FROM $t WHERE $k = $n "+g.pick("", "OR $c"), parts)
	} else if choice < 4 && table != "d" {
		return fill("UPDATE $t SET v = ($i + 1) % 6, s = left($s, 2) WHERE $c", parts)
	}
	var rows []string
	for _, key := range g.Perm(7)[:1+g.IntN(4)] {
		values := []string{fmt.Sprint(key), g.orNull(fmt.Sprint(g.IntN(6))), g.orNull(g.pick("'a'", "'ab'", "'b'", "'c'", "''"))}
		if table != "b" {
			values[0] = g.orNull(fmt.Sprint(g.IntN(5)))
		}
		if table == "c" {
			values = append(values, g.orNull(fmt.Sprintf("%d.%d", g.IntN(4), g.IntN(3))), g.orNull(fmt.Sprint(float64(g.IntN(9)-4)/4)),
				g.orNull(fmt.Sprintf("'2026-01-01 0%d:30'", g.IntN(7))))
		}
		rows = append(rows, "("+strings.Join(values, ", ")+")")
	}
	statement := "INSERT INTO " + table + " VALUES " + strings.Join(rows, ", ")
	if table == "b" {
		statement += g.pick(" ON CONFLICT DO NOTHING", " ON CONFLICT (k) DO UPDATE SET v = excluded.v, s = coalesce(b.s, excluded.s)",
			" ON CONFLICT (k) DO UPDATE SET s = excluded.s WHERE b.v < excluded.v")
	}
	return statement
}
