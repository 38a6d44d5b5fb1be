package dql

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/scalar"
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
	clause := cmp.Or(query.Time, &syntax.Time{})
	if query.Shift != nil {
		c.shiftBy(query.Shift)
	}
	l, q := &layout{}, &Query{}
	implied := c.resolveInput(q, l, clause)
	if limit := c.request.MaxDuration; limit > 0 && (!isClosed(q.Times) || uint64(q.Times.End-q.Times.Start) > uint64(limit)) {
		c.failRequest("the range %s is longer than max_duration, %s", plan.FormatRange(q.Times), limit)
	}

	keys, s := c.keys(implied), scope{place: "a query of raw rows"}
	if c.isGrouped(clause) {
		s.groups = c.newGrouping(q, clause, keys)
		l.single = q.Step == 0
	} else if c.sliding != nil {
		c.needsStep()
	}
	out := new(output)
	s.aliases = c.selectList(l, out, s)
	if c.seriesWanted && s.groups == nil {
		l.show(out, column.SeriesName, c.call(query, scalar.Concat, expr.Column(column.SourceName), stringLiteral("\x00"), expr.Column(column.SeriesName)))
	}
	for _, k := range keys {
		e := cmp.Or(k.ofGroup, k.ofRow)
		l.groupBy, l.keys = append(l.groupBy, k.name), append(l.keys, e)
		if s.aliases[k.name] == nil && k.name != k.text {
			s.aliases[k.name] = e
		}
	}
	rows := &plan.Filter{Condition: c.conditions(c.query.Having, s)}
	out.Input = c.orderRows(q, l, out, rows, s, len(implied) == len(keys))
	c.orderSeries(l, out, s)
	if s.groups == nil {
		rows.Input, q.raw = c.read(c.stored(q.Times), false), c.readsStoredRows()
	} else {
		c.checkTabular(s.groups)
		rows.Input, rows.Condition = c.points(s.groups), expr.And(rows.Condition, s.groups.rowFilter)
		l.single = l.single && s.groups.picks == nil
	}
	l.project = plan.Optimize(&out.Project).(*plan.Project)
	c.finish(q, l)
	return q
}

// resolveInput decides what the query reads and over which range. It returns the keys that a join implies.
func (c *compiler) resolveInput(q *Query, l *layout, clause *syntax.Time) (implied []string) {
	c.resolveNamespace()
	q.Times = c.timeRange(clause)
	c.times = q.Times
	if c.sliding = clause.Sliding; c.window != nil && (c.makesOwnPoints(clause) || c.derive == nil && c.subqueries() == nil) {
		c.sliding, c.window = c.window, nil
	}
	if calls := c.pairCalls(clause); calls != nil {
		c.derivePairs(calls)
	} else if queries := c.subqueries(); queries != nil {
		c.deriveFrom(queries)
	}
	if c.derive == nil {
		_, c.onlySource = c.sources()
		l.name = c.onlySource
		return nil
	}
	c.namespace.SourceField = column.SourceName
	inner := c.derivation(c.times)
	if clause.Preset == "" && clause.From == nil && clause.To == nil {
		q.Times = inner.Times
	}
	q.Step, q.Window, l.name = inner.Step, inner.Window, inner.name
	if inner.joined && len(c.query.By) == 0 {
		return inner.groupBy
	}
	return nil
}

// finish makes q run the steps that its plan depends on, and then the plan.
func (c *compiler) finish(q *Query, l *layout) {
	q.Plan, q.name, q.groupBy = l.project, l.name, l.groupBy
	if !l.project.AllFields {
		q.columns = l.columns
	}
	if len(c.filterPlans) > 0 {
		q.Plan = &plan.Given{What: "query, after the lists of values below it", From: append([]plan.Node{q.Plan}, c.filterPlans...)}
	}
	times := q.Times
	q.extent = func() column.Range { return c.extentOf(times) }
	q.produce = func(ctx context.Context, run *exec.Run) (*Result, error) {
		if err := c.runSteps(ctx, run); err != nil {
			return nil, err
		}
		return c.shape(ctx, run, l)
	}
}

func (c *compiler) runSteps(ctx context.Context, run *exec.Run) (err error) {
	for i := 0; i < len(c.steps) && err == nil; i++ {
		err = c.steps[i](ctx, run)
	}
	return err
}

func (c *compiler) where() *expr.Expr {
	s := scope{place: whereClause}
	where := c.conditions(c.query.Where, s)
	if c.derive != nil {
		return where // The request's conditions apply where stored rows are read.
	}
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

func (c *compiler) readsStoredRows() bool { return c.derive == nil || c.derivation(c.times).raw }

func (c *compiler) hasStep(clause *syntax.Time) bool {
	return clause.Step != nil || clause.AutoStep || c.request.Interval != 0 || c.request.MaxPoints != 0
}

// makesOwnPoints reports whether the query's text asks for a row for each group and bucket, rather than raw rows.
func (c *compiler) makesOwnPoints(clause *syntax.Time) bool {
	return clause.Step != nil || clause.AutoStep || clause.Rollup != nil ||
		slices.ContainsFunc(c.query.Select, func(item *syntax.Item) bool { return c.hasAggregate(item.Expr) }) ||
		slices.ContainsFunc(c.query.Having, func(e syntax.Expr) bool { return c.hasAggregate(e) }) ||
		slices.ContainsFunc(c.query.OrderBy, func(k *syntax.SortKey) bool { return c.hasAggregate(k.Expr) })
}

// isGrouped adds that the request's step makes points of stored rows, unless another query is to read them.
func (c *compiler) isGrouped(clause *syntax.Time) bool {
	if c.computed != nil {
		return false
	}
	grouped := c.makesOwnPoints(clause)
	if !c.selectsAll() {
		return grouped || c.hasStep(clause) && !c.isSource && c.readsStoredRows()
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

// selectList adds the visible columns, and returns them by every name that refers to them.
func (c *compiler) selectList(l *layout, out *output, s scope) map[string]*expr.Expr {
	l.show(out, column.TimeName, nil)
	aliases := map[string]*expr.Expr{}
	for i, item := range c.query.Select {
		if isStar(item) {
			continue
		}
		item = withAliasOutside(item)
		if c.parent != nil {
			c.countTerms(item, 1)
		}
		columns := []plan.Named{{}}
		if call, ok := item.Expr.(*syntax.Call); ok && s.groups != nil && slices.Contains(tabulars, call.Func.Text) {
			columns = c.tabular(call, s)
		} else {
			columns[0].Expr = c.lower(item.Expr, s)
		}
		aliases["#"+strconv.Itoa(i+1)] = columns[0].Expr
		if item.Alias == nil && isTime(item.Expr, s) {
			continue
		}
		_, isField := item.Expr.(*syntax.Name)
		for _, named := range columns {
			name := cmp.Or(named.Name, syntax.ColumnName(item.Expr))
			if item.Alias != nil && named.Name == "" {
				name = item.Alias.Text
			}
			if l.show(out, name, named.Expr); item.Alias != nil || !isField {
				aliases[name] = named.Expr
			}
		}
	}
	// A tabular aggregate may have given each row a time of its own.
	out.Columns[0].Expr = c.shownTime(s)
	if c.selectsAll() {
		out.AllFields, out.FieldPrefix = true, fieldPrefix
		if c.derive == nil && !slices.Contains(l.columns, c.namespace.SourceField) {
			l.show(out, c.namespace.SourceField, expr.Column(column.SourceName))
		}
	}
	if c.request.SingleColumn && (out.AllFields || len(l.columns) > 2) {
		c.failRequest("disable_multiple_field is set, so the query may select only one column")
	}
	if len(c.query.Select) == 1 {
		call, ok := c.query.Select[0].Expr.(*syntax.Call)
		l.expandArrays = ok && call.Func.Text == "last"
	}
	return aliases
}

// withAliasOutside reads fill(avg(x) AS a, 0) as fill(avg(x), 0) AS a.
func withAliasOutside(item *syntax.Item) *syntax.Item {
	call, ok := item.Expr.(*syntax.Call)
	if !ok || call.Func.Text != "fill" || len(call.Args) == 0 || call.Args[0].Alias == nil {
		return item
	}
	plain, first := *call, *call.Args[0]
	first.Alias, plain.Args = nil, append([]*syntax.Arg{&first}, call.Args[1:]...)
	return &syntax.Item{Span: item.Span, Expr: &plain, Alias: cmp.Or(item.Alias, call.Args[0].Alias)}
}
