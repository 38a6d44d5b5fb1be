package dql

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

const (
	whereClause = "a where clause"
	// fieldPrefix keeps the fields that * passes on apart from the computed columns.
	fieldPrefix = "*"
)

// output gathers the columns of the plan's final projection.
type output struct{ plan.Project }

// add returns the place of a new column.
func (o *output) add(e *expr.Expr) int {
	o.Columns = append(o.Columns, plan.Named{Name: "#" + strconv.Itoa(len(o.Columns)), Expr: e})
	return len(o.Columns) - 1
}

func (c *compiler) compile(query *syntax.Query) *Query {
	c.query = query
	c.resolveNamespace()
	clause := cmp.Or(query.Time, &syntax.Time{})
	switch {
	case query.Shift != nil:
		c.unsupported(query.Shift, "SHIFT")
	case clause.Rollup != nil:
		c.unsupported(clause.Rollup, "rollups")
	case clause.Sliding != nil:
		c.unsupported(clause.Sliding, "sliding ranges")
	}
	q := &Query{compiler: c, Times: c.timeRange(clause)}
	if limit := c.request.MaxDuration; limit > 0 && (!isClosed(q.Times) || uint64(q.Times.End-q.Times.Start) > uint64(limit)) {
		c.failRequest("the range %s is longer than max_duration, %s", plan.FormatRange(q.Times), limit)
	}

	sources, name := c.sources()
	where := c.where()
	read := func() plan.Node {
		return &plan.Filter{Input: &plan.Scan{Tables: c.tables(where), Times: q.Times}, Condition: expr.And(sources, where)}
	}
	q.layout.name = name

	keys, s := c.keys(), scope{place: "a query of raw rows"}
	node := read()
	if c.isGrouped(clause) {
		pointTime := c.divideTime(q, clause, plan.Optimize(node).(*plan.Scan))
		aggregate := &plan.Aggregate{Input: read(), Buckets: q.Buckets, Fill: q.Times, MaxBuckets: MaxPoints}
		node, s.groups = aggregate, newGrouping(aggregate, keys, pointTime)
	}
	out := new(output)
	s.aliases = c.selectList(q, out, s)
	for _, k := range keys {
		e := cmp.Or(k.ofGroup, k.ofRow)
		q.layout.groupBy, q.layout.keys = append(q.layout.groupBy, k.name), append(q.layout.keys, e)
		if s.aliases[k.name] == nil && k.name != k.text {
			s.aliases[k.name] = e
		}
	}
	if having := c.conditions(query.Having, s); having != nil {
		node = &plan.Filter{Input: node, Condition: having}
	}
	out.Input = c.orderRows(q, node, q.layout.keys, s)
	c.orderSeries(q, out, s)
	q.Plan = plan.Optimize(&out.Project).(*plan.Project)
	return q
}

func (c *compiler) where() *expr.Expr {
	s := scope{place: whereClause}
	where := c.conditions(c.query.Where, s)
	extra, err := syntax.ParseConditions(c.request.Conditions)
	c.within("conditions", c.request.Conditions, func() {
		if failure, ok := errors.AsType[*syntax.Error](err); ok {
			c.fail(failure, failure.Message, failure.Hint)
		}
		where = expr.And(where, c.conditions(extra, s))
	})
	return where
}

func (c *compiler) selectsAll() bool {
	return len(c.query.Select) == 0 || slices.ContainsFunc(c.query.Select, isStar)
}

func isStar(item *syntax.Item) bool {
	_, ok := item.Expr.(*syntax.Star)
	return ok
}

// isGrouped reports whether the query returns a row for each group and bucket, rather than raw rows.
func (c *compiler) isGrouped(clause *syntax.Time) bool {
	grouped := clause.Step != nil || clause.AutoStep ||
		slices.ContainsFunc(c.query.Select, func(item *syntax.Item) bool { return hasAggregate(item.Expr) }) ||
		slices.ContainsFunc(c.query.Having, func(e syntax.Expr) bool { return hasAggregate(e) }) ||
		slices.ContainsFunc(c.query.OrderBy, func(k *syntax.SortKey) bool { return hasAggregate(k.Expr) })
	if !c.selectsAll() {
		return grouped || c.request.Interval != 0 || c.request.MaxPoints != 0
	}
	if grouped {
		at := syntax.Node(c.query)
		if i := slices.IndexFunc(c.query.Select, isStar); i >= 0 {
			at = c.query.Select[i]
		}
		c.fail(at, "every field cannot be selected together with a step or an aggregate", "name the fields, or count the rows with :(count(*))")
	}
	return false
}

// divideTime sets the query's buckets, aligning its start if asked, and returns the time of a point.
func (c *compiler) divideTime(q *Query, clause *syntax.Time, scan *plan.Scan) *expr.Expr {
	q.Buckets = c.buckets(clause, scan, q.Times)
	pointTime := expr.Column(column.TimeName)
	if q.Buckets.Step == 0 {
		end := q.Times.End
		if end >= column.MaxTime {
			end = c.closed(scan, q.Times).End - 1
		}
		pointTime = intLiteral(end)
	} else if c.request.AlignTime && q.Times.Start > column.MinTime {
		q.Times.Start = max(q.Buckets.Of(q.Times.Start).Start, column.MinTime)
	}
	return pointTime
}

// selectList adds the visible columns, and returns them by every name that refers to them.
func (c *compiler) selectList(q *Query, out *output, s scope) map[string]*expr.Expr {
	show := func(name string, e *expr.Expr) {
		q.layout.columns = append(q.layout.columns, name)
		out.add(e)
	}
	show(column.TimeName, s.timeOf())
	aliases := map[string]*expr.Expr{}
	for i, item := range c.query.Select {
		if isStar(item) {
			continue
		}
		e, name := c.lower(item.Expr, s), syntax.ColumnName(item.Expr)
		aliases["#"+strconv.Itoa(i+1)] = e
		if item.Alias != nil {
			name = item.Alias.Text
		} else if isTime(item.Expr, s) {
			continue
		}
		show(name, e)
		if _, isField := item.Expr.(*syntax.Name); item.Alias != nil || !isField {
			aliases[name] = e
		}
	}
	if c.selectsAll() {
		out.AllFields, out.FieldPrefix = true, fieldPrefix
		if !slices.Contains(q.layout.columns, c.namespace.SourceField) {
			show(c.namespace.SourceField, expr.Column(column.SourceName))
		}
	}
	if c.request.SingleColumn && (out.AllFields || len(q.layout.columns) > 2) {
		c.failRequest("disable_multiple_field is set, so the query may select only one column")
	}
	if len(c.query.Select) == 1 {
		call, ok := c.query.Select[0].Expr.(*syntax.Call)
		q.layout.expandArrays = ok && call.Func.Text == "last"
	}
	return aliases
}
