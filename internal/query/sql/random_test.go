package sql

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

var randomQueries = flag.Int("queries", 600, "how many random queries to compare with PostgreSQL")

// generator writes queries over r1, r2 and r3. Every relation has the integer columns x and y, and no query has two right answers.
type generator struct {
	*rand.Rand
	aliases int
}

func randomQuery(seed uint64) string {
	return (&generator{Rand: rand.New(rand.NewPCG(seed, 1))}).query(nil, 2+int(seed%2))
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) comparison() string { return g.pick("=", "=", "=", "<", "<=", ">", ">=", "<>") }

// column prefers the innermost tables, which come last.
func (g *generator) column(tables []string) string {
	if len(tables) == 0 {
		return "1"
	}
	return tables[max(g.IntN(len(tables)), g.IntN(len(tables)))] + g.pick(".x", ".y")
}

func (g *generator) value(tables []string, depth int) string {
	switch n := g.IntN(14); {
	case n == 0:
		return fmt.Sprint(g.IntN(4), "::int")
	case n == 1:
		return fmt.Sprintf("coalesce(%s, %s)", g.column(tables), g.value(tables, depth))
	case n == 2:
		return fmt.Sprintf("(%s + %s)", g.column(tables), g.value(tables, depth))
	case n == 3 && depth > 0:
		return fmt.Sprintf("(select %s::int from (%s) s)", g.pick("count(*)", "max(x)", "sum(y)", "count(x)"), g.query(tables, depth-1))
	case n == 4 && depth > 0:
		return fmt.Sprintf("(select x from (%s) s order by x desc limit 1)", g.query(tables, depth-1))
	case n == 5 && depth > 0:
		return fmt.Sprintf("(%s)::int", g.condition(tables, depth))
	}
	return g.column(tables) + "::int"
}

func (g *generator) condition(tables []string, depth int) string {
	switch n := g.IntN(14); {
	case n < 3:
		return fmt.Sprintf("(%s %s %s)", g.condition(tables, depth), g.pick("and", "and", "or"), g.condition(tables, depth-1))
	case n == 3:
		return g.column(tables) + g.pick(" is null", " is not null", " is not distinct from "+g.column(tables))
	case n == 4 && depth > 0:
		return fmt.Sprintf("%s exists (%s)", g.pick("", "not"), g.query(tables, depth-1))
	case n < 7 && depth > 0:
		test := g.pick("in", "not in", g.comparison()+" any", g.comparison()+" all")
		return fmt.Sprintf("%s %s (select y from (%s) s)", g.column(tables), test, g.query(tables, depth-1))
	case n == 7 && depth > 0:
		return fmt.Sprintf("(%s, %s) %s (%s)", g.column(tables), g.column(tables), g.pick("in", "not in"), g.query(tables, depth-1))
	}
	return fmt.Sprintf("%s %s %s", g.column(tables), g.comparison(), g.value(tables, depth))
}

func (g *generator) table(outer []string, depth int) (text, alias string) {
	g.aliases++
	if alias = fmt.Sprint("t", g.aliases); depth > 0 && g.IntN(3) == 0 {
		return fmt.Sprintf("lateral (%s) %s", g.query(outer, depth-1), alias), alias
	}
	return g.pick("r1 ", "r2 ", "r3 ") + alias, alias
}

func (g *generator) from(outer []string, depth int) (text string, own []string) {
	text, alias := g.table(outer, depth)
	for own = []string{alias}; len(own) < 3 && g.IntN(5) < 2; {
		kind, visible := g.pick("inner", "cross", "left", "left", "right", "full"), outer
		if kind != "right" && kind != "full" {
			visible = slices.Concat(outer, own)
		}
		right, alias := g.table(visible, depth)
		text += fmt.Sprintf(" %s join %s", kind, right)
		if all := slices.Concat(outer, own, []string{alias}); kind == "full" {
			text += fmt.Sprintf(" on %s = %s.x and %s", g.column(own), alias, g.condition(all, 0))
		} else if kind != "cross" {
			text += " on " + g.condition(all, depth-1)
		}
		own = append(own, alias)
	}
	return text, own
}

func (g *generator) query(outer []string, depth int) string {
	switch n := g.IntN(14); {
	case n == 0 && depth > 0:
		return fmt.Sprintf("(%s) %s %s (%s)", g.query(outer, depth-1), g.pick("union", "intersect", "except"), g.pick("", "all"), g.query(outer, depth-1))
	case n == 1 && depth > 0:
		return fmt.Sprintf("with w as (%s) select a.x, b.y from w a left join w b on a.y %s b.x", g.query(outer, depth-1), g.comparison())
	}
	from, own := g.from(outer, depth)
	tables := slices.Concat(outer, own)
	if g.IntN(4) > 0 {
		from += " where " + g.condition(tables, depth)
	}
	key, other := g.column(own), g.column(own)
	aggregate := strings.Replace(g.pick("count(*)", "sum(?)", "min(?)", "count(distinct ?)"), "?", other, 1) + "::int"
	switch g.IntN(10) {
	case 0:
		return fmt.Sprintf("select %s x, max(%s) y from %s", aggregate, key, from)
	case 1, 2:
		by := strings.Replace(g.pick("?", "?", "rollup(?)"), "?", key, 1)
		return fmt.Sprintf("select %s x, %s y from %s group by %s %s", key, aggregate, from, by, g.pick("", "having count(*) > 1"))
	case 3:
		return fmt.Sprintf("select %s x, %s over (partition by %s order by %s)::int y from %s", key, g.pick("rank()", "count(*)"), key, other, from)
	case 4:
		return fmt.Sprintf("select %s x, %s y from %s order by 1, 2 desc limit %d offset %d", key, g.value(tables, 0), from, 1+g.IntN(3), g.IntN(2))
	}
	return fmt.Sprintf("select %s %s x, %s y from %s", g.pick("", "", "distinct"), g.value(tables, depth), g.value(tables, 0), from)
}
