package sql

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/optimize"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// tableCall binds a set-returning function. The node is an Expand without its input, or else a subquery.
// A lone column that takes the function's name has none.
func (s *scope) tableCall(c *callee, args []typed) *query {
	var t builtin.TableCall
	f, cast := s.resolve(c, TableFunction, args, func() (err error) {
		t, err = s.env.Table(c.name.Name, args)
		return err
	})
	var external *plan.External
	switch {
	case f == nil:
		if len(t.Columns) == 1 && t.Columns[0].Name == c.name.Name {
			t.Columns = []types.Column{{Type: t.Columns[0].Type}}
		}
	case f.Table != nil:
		if t = (builtin.TableCall{Func: f.Table, Args: exprsOf(cast), Columns: f.Columns}); f.Strict {
			t.Func = strictRows(f.Table)
		}
	case f.BindTable != nil:
		s.refuse(s.maintained, c.Location, "calling "+c.name.String()+" in a materialized view")
		var err error
		t.Columns, external, err = f.BindTable(mapList(cast, func(arg typed) column.Value {
			if s.describing && arg.Expr.Terms() > 0 {
				return Undescribed
			}
			s.refuse(arg.Expr.Terms() > 0, c.Location, "an argument of "+c.name.String()+" that is not a constant")
			return s.constant(arg, "", c.Location)
		}))
		s.check(err, c.Location)
	default:
		var q *query
		s.expand("function "+signature(f), c.Location, func() { q = s.projected(s.bodyQuery(f, s.body(f), cast, f.Columns)) })
		return q
	}
	names := mapList(t.Columns, func(made types.Column) string { return s.name(cmp.Or(made.Name, c.name.Name)) })
	q := &query{outputs: rowItem("", t.Columns, func(i int) string { return names[i] }).columns}
	if q.node = (&plan.Expand{Func: t.Func, Args: t.Args, Names: names}); external != nil {
		q.node = &plan.External{Label: external.Label, Names: names, Produce: external.Produce}
	}
	return q
}

func strictRows(f *expr.TableFunction) *expr.TableFunction {
	return &expr.TableFunction{Name: f.Name, Rows: func(args []column.Value, emit func([]column.Value) error) error {
		if slices.ContainsFunc(args, column.Value.IsNull) {
			return nil
		}
		return f.Rows(args, emit)
	}}
}

// addSet makes a step of a tableCall.
func (s *scope) addSet(q *query, location int32) {
	if expand, ok := q.node.(*plan.Expand); ok {
		s.addStep(setStep, expand, "a set-returning function", location, expand.Names...)
	} else {
		s.addStep(setStep, &plan.Join{Right: q.node}, "a set-returning function", location, plan.Columns(q.node)...)
	}
}

// setCall binds a set-returning function outside FROM.
func (s *scope) setCall(c *callee) typed {
	columns := s.setColumns(c)
	s.refuse(len(columns) != 1, c.Location, "a function of several columns outside FROM, without .* or a column's name after it,")
	return columns[0].typed
}

func (s *scope) setColumns(c *callee) []output {
	if l := s.level; l.within.aggregate || l.within.window {
		s.fail(c.Location, types.FeatureNotSupported, "aggregate and window function calls cannot contain set-returning function calls")
	} else if !l.clause.sets {
		s.fail(c.Location, types.FeatureNotSupported, "set-returning functions are not allowed in %s", l.clause.name)
	}
	args := s.arguments(c)
	q := s.tableCall(c, args)
	key := spellCall(c.name.String(), typesOf(args)) + expr.Join(exprsOf(args))
	if s.level.sets[key] == nil {
		s.level.sets[key] = q.outputs
		s.addSet(q, c.Location)
	}
	return s.level.sets[key]
}

func (s *scope) fromFunction(n *pg.RangeFunction, before []*item) source {
	var calls []*pg.Node
	for _, entry := range n.Functions {
		parts := entry.GetList().Items
		s.refuse(len(n.Coldeflist) > 0 && len(n.Functions) > 1 || parts[1].GetNode() != nil, locate(parts[0]), "a list of column definitions in ROWS FROM")
		calls = append(calls, parts[0])
	}
	name, location := columnName(calls[0]), locate(calls[0])
	if first := calls[0].GetFuncCall(); first != nil && len(calls) == 1 && n.Coldeflist == nil && windowTables[name] != "" {
		if c := s.callee(first); c.mayBeBuiltIn() && c.overloads == nil {
			s.refuse(n.Ordinality, location, "WITH ORDINALITY after "+name)
			return s.windowTable(c, n.Alias, before)
		}
	}

	within := s.in(fromClause).seeing(before).nested().in(fromClause)
	q := &query{}
	if len(n.Coldeflist) > 0 {
		if n.Ordinality {
			s.fail(location, types.SyntaxError, "WITH ORDINALITY cannot be used with a column definition list")
		}
		q, calls = within.records(calls[0], n.Coldeflist), nil
	}
	for _, node := range calls {
		parts := within.functionRows(node, len(calls) == 1)
		for _, part := range parts {
			if len(part.outputs) == 1 && part.outputs[0].name == "" {
				part.outputs[0].name = columnName(node)
				if n.Alias != nil && len(calls) == 1 && len(parts) == 1 {
					part.outputs[0].name = n.Alias.Aliasname
				}
			}
			q.outputs, q.order = append(q.outputs, part.outputs...), part.order
		}
	}
	q.node = within.provide(optimize.Unit(), exprsOf(valuesOf(q.outputs))...)
	if n.Ordinality {
		ordinal := s.name("ordinality")
		if expand, ok := q.node.(*plan.Expand); ok {
			expand.Ordinal = ordinal
		} else {
			q.node = &plan.Over{Input: q.node, Order: q.order, Calls: []plan.OverCall{{Name: ordinal}}}
		}
		q.outputs = append(q.outputs, output{name: "ordinality", typed: columnOf(ordinal, types.Int8)})
	}
	rows := s.derived(q, name, n.Alias)
	if expand, ok := q.node.(*plan.Expand); ok && slices.Equal(plan.Columns(rows.build()), plan.Columns(expand)) {
		rows.build = ready(expand) // which a LEFT JOIN can use as it is
	}
	return rows
}

// functionRows binds one call in FROM. An unnest of several arrays is a call for each.
func (s *scope) functionRows(node *pg.Node, alone bool) []*query {
	if node.GetFuncCall() != nil && node.GetFuncCall().Over == nil {
		if c := s.callee(node.GetFuncCall()); c.isTable() {
			s.checkPlain(c)
			args := s.arguments(c)
			lists := [][]typed{args}
			if c.name.Name == "unnest" && len(args) > 1 {
				lists = slices.Collect(slices.Chunk(args, 1))
			}
			return mapList(lists, func(args []typed) *query {
				q := s.tableCall(c, args)
				s.addSet(q, c.Location)
				return q
			})
		}
	}
	s.refuse(!alone, locate(node), "a scalar function beside others in ROWS FROM")
	return []*query{{outputs: []output{{typed: s.expr(node)}}}}
}

// inStep runs several set-returning functions side by side, with nulls for those that end early.
func (b *binder) inStep(input plan.Node, nodes []plan.Node) plan.Node {
	all := &plan.Expand{Input: input}
	parts := mapList(nodes, func(node plan.Node) *plan.Expand {
		part, ok := node.(*plan.Expand)
		b.refuse(!ok, nowhere, "calling a set-returning function with a query beside another")
		all.Args, all.Names = append(all.Args, part.Args...), append(all.Names, part.Names...)
		return part
	})
	names := mapList(parts, func(part *plan.Expand) string { return fmt.Sprintf("%s/%d", part.Func.Name, len(part.Args)) })
	width := len(all.Names)
	all.Func = &expr.TableFunction{Name: strings.Join(names, "+"), Rows: func(args []column.Value, emit func([]column.Value) error) error {
		pulls := make([]func() ([]column.Value, error, bool), len(parts))
		for i, part := range parts {
			next, stop := iter.Pull2(rowsOfCall(part.Func, args[:len(part.Args)]))
			defer stop()
			pulls[i], args = next, args[len(part.Args):]
		}
		for row := make([]column.Value, width); ; {
			clear(row)
			rest, some := row, false
			for i, pull := range pulls {
				values, err, ok := pull()
				if err != nil {
					return err
				}
				copy(rest, values)
				rest, some = rest[len(parts[i].Names):], some || ok
			}
			if !some {
				return nil
			} else if err := emit(row); err != nil {
				return err
			}
		}
	}}
	return all
}

var errStopped = errors.New("no more rows are wanted")

func rowsOfCall(f *expr.TableFunction, args []column.Value) iter.Seq2[[]column.Value, error] {
	return func(yield func([]column.Value, error) bool) {
		stopped := false
		err := f.Rows(args, func(row []column.Value) error {
			if stopped = !yield(row, nil); stopped {
				return errStopped
			}
			return nil
		})
		if err != nil && !stopped {
			yield(nil, err)
		}
	}
}
