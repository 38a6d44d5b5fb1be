package dql

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/scalar"
)

// read returns the rows of the query's sources that pass its conditions, at these stored times.
// Stored rows are read c.shift earlier by the caller's choice of times; subqueries shift themselves.
func (c *compiler) read(times column.Range, forPoints bool) plan.Node {
	if c.derive != nil {
		return &plan.Filter{Input: c.derivedRows(times, forPoints), Condition: c.where()}
	}
	sources, _ := c.sources()
	where := c.where()
	scan := &plan.Scan{Tables: c.tables(where), Times: times.Intersect(column.Range{Start: column.MinTime, End: column.MaxTime - c.shift})}
	if !c.namespace.latestOnly {
		return &plan.Filter{Input: scan, Condition: expr.And(sources, where)}
	}
	latest := &plan.Sort{
		Input: &plan.Filter{Input: scan, Condition: sources}, Limit: 1,
		Partition: []*expr.Expr{expr.Column(column.SourceName), c.call(c.query, scalar.GroupKey, expr.Column(objectName))},
		Keys:      []plan.SortKey{{Expr: expr.Column(column.TimeName), Desc: true}, {Expr: expr.Column(column.SeqName), Desc: true}},
	}
	return &plan.Filter{Input: latest, Condition: where}
}

// objectName, with the source, tells objects apart.
const objectName = "name"

// storedShift is how much earlier than their shown times the rows that read gives are.
func (c *compiler) storedShift() int64 {
	if c.derive != nil {
		return 0
	}
	return c.shift
}

// stored returns the times of the rows that are shown in a range. Open ends stay open.
func (c *compiler) stored(shown column.Range) column.Range {
	shift := c.storedShift()
	if shown.End < column.MaxTime {
		shown.End = max(shown.End, column.MinTime+shift) - shift
	}
	shown.Start = max(shown.Start, column.MinTime+shift) - shift
	return shown
}

// reading is a range of shown times, and how much earlier they are read.
type reading struct {
	times column.Range
	shift int64
}

// extentOf returns the smallest range that holds the shown times of the rows in r, whatever their fields.
func (c *compiler) extentOf(r column.Range) column.Range {
	if c.derive != nil {
		return c.derivation(c.times).extent()
	} else if data, known := c.extents[reading{r, c.shift}]; known {
		return data
	}
	terms := c.root().terms
	c.probing = true
	rows := plan.Optimize(c.read(c.stored(r), false))
	c.probing, c.root().terms = false, terms
	for len(rows.Inputs()) > 0 {
		rows = rows.Inputs()[0]
	}
	scan := rows.(*plan.Scan)
	scan.Filter = nil
	data, err := c.extent(scan)
	if err != nil {
		panic(refusal{err})
	} else if !data.Empty() {
		data = column.Range{Start: data.Start + c.shift, End: data.End + c.shift}
	}
	if c.extents == nil {
		c.extents = map[reading]column.Range{}
	}
	c.extents[reading{r, c.shift}] = data
	return data
}

// subqueries returns the sources that are queries and supply rows.
func (c *compiler) subqueries() (queries []*syntax.Query) {
	var other syntax.Expr
	for _, source := range c.query.Sources {
		if query, ok := source.(*syntax.Query); !ok {
			other = source
		} else if filterAlias(query) == "" {
			queries = append(queries, query)
		}
	}
	if other != nil && len(queries) > 0 {
		c.fail(other, "stored sources and subqueries cannot be read together", "make this source a subquery too, or name the other's column @__sub_x to use it in IN")
	}
	return queries
}

func readsSeries(n syntax.Node) bool {
	call, ok := n.(*syntax.Call)
	return ok && (isSeriesFunction(call.Func.Text) || call.Func.Text == "count_series")
}

// deriveFrom makes the query read the joined results of others.
func (c *compiler) deriveFrom(queries []*syntax.Query) {
	c.derive = func(request Request) *Query {
		inputs := make([]*Query, len(queries))
		for i, query := range queries {
			child := c.child(query, request)
			child.isSource, child.seriesWanted = true, c.seriesWanted || holds(c.query, readsSeries) || c.query.Time != nil && c.query.Time.Rollup != nil
			inputs[i] = child.compile(query)
		}
		if len(inputs) == 1 {
			return inputs[0]
		}
		return c.joined(c.query, inputs)
	}
}

// derivation returns the query whose result this one reads, when that inherits a range and the current shift.
func (c *compiler) derivation(times column.Range) *Query {
	key := reading{times, c.shift}
	if c.derivations == nil {
		c.derivations = map[reading]*Query{}
	}
	if c.derivations[key] == nil {
		inner := c.derive(c.innerRequest(times))
		c.derivations[key] = inner
		// Inheriting the range that it has anyway would change nothing.
		if own := (reading{inner.Times, c.shift}); c.derivations[own] == nil {
			c.derivations[own] = inner
		}
	}
	return c.derivations[key]
}

// derivedRows returns the inner query's rows whose buckets touch a range. For points, they are moved into it.
func (c *compiler) derivedRows(times column.Range, forPoints bool) plan.Node {
	inner, within := c.derivation(times), column.AllTime
	if forPoints {
		within = times
	}
	return c.given("subquery", []*Query{inner}, within, func(ctx context.Context, run *exec.Run) (*Result, error) {
		r, err := inner.produce(ctx, run)
		if err != nil || inner.Times.Intersect(times) == inner.Times {
			return r, err
		}
		return r.keepRows(ctx, run.Account, func(row int) bool {
			covers := inner.Times
			if t := r.Vectors[0].Ints()[row]; !r.single {
				covers = column.Range{Start: t, End: t + max(int64(inner.Step), 1)}
			}
			return !covers.Intersect(times).Empty()
		})
	})
}

// given returns a node for the rows of a result, which is produced before the query's own plan runs.
func (c *compiler) given(what string, from []*Query, within column.Range, produce producer) plan.Node {
	node := &plan.Given{What: what, From: plansOf(from), Estimable: true}
	c.steps = append(c.steps, func(ctx context.Context, run *exec.Run) error {
		r, err := produce(ctx, run)
		if err != nil {
			return err
		} else if run.Given == nil {
			run.Given = map[*plan.Given][]column.Columns{}
		}
		run.Given[node], err = r.batches(run.Account, within)
		return err
	})
	return node
}

func plansOf(queries []*Query) (plans []plan.Node) {
	for _, q := range queries {
		plans = append(plans, q.Plan)
	}
	return plans
}

// joined returns the join of several queries.
func (c *compiler) joined(at syntax.Node, inputs []*Query) *Query {
	q := &Query{Plan: &plan.Given{What: "join on time and keys", From: plansOf(inputs), Estimable: true}, Times: inputs[0].Times, name: inputs[0].name, joined: true}
	for _, input := range inputs {
		sorted := slices.Sorted(slices.Values(input.groupBy))
		if len(q.groupBy) == 0 {
			q.groupBy = input.groupBy
		} else if len(sorted) > 0 && !slices.Equal(sorted, slices.Sorted(slices.Values(q.groupBy))) {
			c.fail(at, "queries are joined on their BY keys, but one has "+strings.Join(q.groupBy, ", ")+" and another "+strings.Join(input.groupBy, ", "),
				"give them the same keys, or one of them none")
		}
		if input.name != q.name {
			q.name = ""
		}
		q.Times = q.Times.Hull(input.Times)
		q.Step, q.Window = max(q.Step, input.Step), max(q.Window, input.Window)
	}
	q.extent = func() (data column.Range) {
		for _, input := range inputs {
			data = data.Hull(input.extent())
		}
		return data
	}
	q.produce = func(ctx context.Context, run *exec.Run) (*Result, error) {
		results := make([]*Result, len(inputs))
		for i, input := range inputs {
			var err error
			if results[i], err = input.produce(ctx, run); err != nil {
				return nil, err
			}
		}
		r, err := join(ctx, run.Account, q.groupBy, results)
		if errors.Is(err, errRepeatedTime) {
			err = c.errorAt(at, err.Error(), "give each query an aggregate, or BY keys that tell its rows apart")
		}
		return r, err
	}
	return q
}
