package dql

import (
	"cmp"
	"strings"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

// count returns a request's limit or offset, else the text's, else the fallback.
func (c *compiler) count(option string, requested int, written *syntax.Int, fallback int) int {
	switch {
	case requested < 0:
		c.failRequest("%s cannot be negative", option)
	case requested > 0:
		return requested
	case written != nil:
		return int(written.Value)
	}
	return fallback
}

// eachSortKey visits the request's sort keys, or else the text's.
func (c *compiler) eachSortKey(option string, requested []Ordering, written []*syntax.SortKey, visit func(node syntax.Expr, desc bool)) {
	for _, key := range requested {
		node := syntax.Expr(&syntax.Name{Span: syntax.Span{End: len(key.Column)}, Text: key.Column})
		// Anything but a call is a column's name, whatever characters it has.
		if parsed, _ := syntax.ParseConditions(key.Column); len(parsed) == 1 && strings.HasSuffix(key.Column, ")") {
			node = parsed[0]
		}
		c.within(option, key.Column, func() { visit(node, key.Desc) })
	}
	for i := 0; len(requested) == 0 && i < len(written); i++ {
		visit(asField(written[i].Expr), written[i].Desc)
	}
}

func (c *compiler) sortValue(node syntax.Expr, s scope) *expr.Expr {
	if isTime(node, s) {
		return s.timeOf()
	}
	if name, ok := node.(*syntax.Name); ok && strings.HasPrefix(name.Text, "#") && s.aliases[name.Text] == nil {
		c.fail(node, "the select list has no item "+name.Text, "")
	}
	if _, isNumber := node.(*syntax.Int); isNumber {
		c.fail(node, "sorting by a number changes nothing", "write `#"+syntax.Format(node)+"` for that item of the select list")
	}
	return c.lower(node, s)
}

// orderRows applies ORDER BY, OFFSET and LIMIT within each series. A join's rows come by its own keys.
func (c *compiler) orderRows(q *Query, l *layout, out *output, rows *plan.Filter, s scope, byOwnKeys bool) plan.Node {
	g := s.groups
	inOrder := g != nil && g.rowKey == nil || g == nil && byOwnKeys && c.derive != nil && c.derivation(c.times).joined
	sort := &plan.Sort{
		Input: rows, Partition: l.keys, Clustered: inOrder,
		Offset: c.count("offset", c.request.Offset, c.query.Offset, 0),
		Limit:  c.count("limit", c.request.Limit, c.query.Limit, plan.NoLimit),
	}
	c.eachSortKey("order_by", c.request.OrderBy, c.query.OrderBy, func(node syntax.Expr, desc bool) {
		sort.Keys = append(sort.Keys, plan.SortKey{Expr: c.sortValue(node, s), Desc: desc})
	})
	if g != nil {
		c.applyCursor(q, l, out, nil, rows)
	}
	switch {
	case inOrder && len(sort.Keys) == 0 && sort.Offset == 0 && sort.Limit == plan.NoLimit && (g != nil || c.request.Cursor.isZero()):
		return rows // They already come by group, newest first.
	case g != nil && g.picks == nil && q.Step == 0 && len(l.keys) > 0 && len(c.query.OrderBy) > 0:
		c.warn("ORDER BY and LIMIT act within each group, which has one row here; SORDER BY and SLIMIT rank the groups")
	case g == nil && sort.Limit == plan.NoLimit && c.parent == nil && !inOrder && q.Step == 0:
		// One row more shows whether the cap cut anything.
		sort.Limit, l.capRows = DefaultRowLimit+1, true
	}
	// Ties go by time and then by arrival, so that pages never overlap.
	rowTime, newestFirst := s.timeOf(), true
	if len(sort.Keys) > 0 && expr.Same(sort.Keys[0].Expr, rowTime) {
		newestFirst = sort.Keys[0].Desc
	} else {
		sort.Keys = append(sort.Keys, plan.SortKey{Expr: rowTime, Desc: true})
	}
	if g == nil {
		sort.Keys = append(sort.Keys, plan.SortKey{Expr: expr.Column(column.SeqName), Desc: newestFirst})
		c.applyCursor(q, l, out, sort, rows)
	} else if g.picks != nil {
		sort.Keys = append(sort.Keys, plan.SortKey{Expr: cmp.Or(g.rowKey, out.Columns[1].Expr)})
	}
	return sort
}

// seriesKey ranks series by reducing one of their columns to a value.
type seriesKey struct {
	column int
	reduce *agg.Function
	desc   bool
}

// orderSeries prepares SORDER BY, SOFFSET and SLIMIT.
func (c *compiler) orderSeries(l *layout, out *output, s scope) {
	l.seriesOffset = c.count("soffset", c.request.SOffset, c.query.SOffset, 0)
	l.seriesLimit = c.count("slimit", c.request.SLimit, c.query.SLimit, plan.NoLimit)
	c.eachSortKey("sorder_by", c.request.SOrderBy, c.query.SOrderBy, func(node syntax.Expr, desc bool) {
		reducer, value := lastValue, node
		if call, ok := node.(*syntax.Call); ok && isAggregate(call.Func.Text) {
			chosen, args := c.simpleAggregate(call), c.arguments(call)
			if call.Func.Text == "percentile" && len(args) == 2 {
				chosen, args = c.rollupOf(call, args[1:]), args[:1]
			}
			if chosen.fn != nil && len(args) == 1 {
				arg := asField(args[0])
				if name, ok := arg.(*syntax.Name); s.groups == nil || ok && s.aliases[name.Text] != nil {
					reducer, value = chosen, arg
					c.rankBy(chosen.fn)
				}
			}
		}
		if _, all := value.(*syntax.Star); all && reducer.fn == agg.Count {
			value = &syntax.Bool{Value: true}
		}
		e := c.sortValue(value, s)
		if reducer.convert != nil {
			e = c.call(node, reducer.convert, e)
		}
		l.seriesOrder = append(l.seriesOrder, seriesKey{out.add(e), reducer.fn, desc})
	})
}
