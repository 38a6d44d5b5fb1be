package dql

import (
	"cmp"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

// Selector names stored rows, as a delete does.
type Selector struct {
	Tables []plan.Table
	Times  column.Range
	// Filter includes the condition on the source. It is nil if every row passes.
	Filter   *expr.Expr
	Warnings []string
}

// CompileSelector compiles a query that has only sources, a filter and a range. It
// refuses all else, since ignoring a clause could select more rows than were meant.
func CompileSelector(request Request) (s *Selector, err error) {
	statement, err := syntax.Parse(request.Text)
	if err != nil {
		return nil, err
	}
	query, ok := statement.(*syntax.Query)
	if !ok {
		return nil, &RequestError{"a selector names rows, as in L::nginx { status = 500 } [2h:1h]"}
	}
	request.Zone = cmp.Or(request.Zone, time.UTC)
	c := &compiler{request: request, text: request.Text, query: query}
	defer catchRefusal(&err)
	return c.selector(), nil
}

func (c *compiler) selector() *Selector {
	query, clause := c.query, cmp.Or(c.query.Time, &syntax.Time{})
	c.refuseAllButRows(clause)
	// The latest row of each object is only a view of its history.
	if query.Namespace != nil {
		if n, _ := FindNamespace(query.Namespace.Text); n.Name == "O" || n.Name == "CO" {
			query.Namespace.Text = n.Name + "H"
		}
	}
	c.resolveNamespace()
	if hasRange := clause.Preset != "" || clause.From != nil || clause.To != nil; hasRange && (!c.request.Start.IsZero() || !c.request.End.IsZero()) {
		c.fail(clause, "the range is given both here and as start or end", "give it once")
	}
	times := c.timeRange(clause)
	if len(query.Sources) == 0 && len(query.Where) == 0 && times == column.AllTime {
		c.fail(query, "this selector has no source, filter or range", "to select every row, write "+c.namespace.Name+"::*")
	}
	sources, _ := c.sources()
	where := c.where()
	return &Selector{Tables: c.tables(where), Times: times, Filter: expr.And(sources, where), Warnings: c.warnings}
}

func (c *compiler) refuseAllButRows(clause *syntax.Time) {
	refuse := func(at syntax.Node, what string) {
		c.fail(at, "a selector takes no "+what, "it names whole rows by source, filter and range")
	}
	q := c.query
	switch {
	case len(q.Select) > 0:
		refuse(q.Select[0], "select list")
	case clause.Step != nil || clause.AutoStep || clause.Sliding != nil || clause.Rollup != nil:
		refuse(clause, "step or rollup")
	case q.Shift != nil:
		refuse(q.Shift, "SHIFT")
	case len(q.By) > 0:
		refuse(q.By[0], "BY")
	case len(q.Having) > 0:
		refuse(q.Having[0], "HAVING")
	case len(q.OrderBy) > 0 || len(q.SOrderBy) > 0:
		refuse(append(q.OrderBy, q.SOrderBy...)[0], "order")
	}
	if limit := cmp.Or(q.Limit, q.Offset, q.SLimit, q.SOffset); limit != nil {
		refuse(limit, "limit or offset")
	}
	syntax.Inspect(q, func(n syntax.Node) bool {
		if inner, ok := n.(*syntax.Query); ok && inner != q {
			refuse(inner, "subquery")
		}
		return true
	})
}
