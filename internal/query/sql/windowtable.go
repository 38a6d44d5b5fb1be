package sql

import (
	"slices"
	"strings"
	"time"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/optimize"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// windowTables has the arguments of each function that adds windows to the rows of a table.
var windowTables = map[string]string{
	"tumble": "table, time, size [, offset]", "hop": "table, time, slide, size [, offset]",
	"session": "table, time, gap, key...", "count_window": "table, time, n, key...",
}

// windowing is the columns that windows add, and how.
type windowing struct {
	columns []output
	add     func(input plan.Node) plan.Node
}

func (s *scope) windowTable(c *callee, alias *pg.Alias, before []*item) source {
	name, usage := c.name.Name, windowTables[c.name.Name]
	least := 3
	if name == "hop" {
		least++
	}
	keyed := strings.HasSuffix(usage, "...")
	if len(c.Args) < least || len(c.Args) > least+1 && !keyed {
		s.fail(c.Location, types.UndefinedFunction, "wrong number of arguments: it is %s(%s)", name, usage)
	}
	s.checkPlain(c)
	var rows source
	if ref, link := c.Args[0].GetColumnRef(), c.Args[0].GetSubLink(); ref != nil {
		rows = s.named(s.qualified(ref.Fields, ref.Location), nil, ref.Location)
	} else if link.GetSubLinkType() == pg.SubLinkType_EXPR_SUBLINK {
		rows = s.derived(s.seeing(before).nested().query(link.Subselect), "", nil)
	} else {
		s.fail(locate(c.Args[0]), types.WrongObjectType, "the first argument of %s must be a table or a subquery", name)
	}
	within := s.in(fromClause).seeing(rows.items)
	if alias != nil { // The arguments may use either name.
		aliased := *rows.items[0]
		aliased.name, aliased.qualified = alias.Aliasname, true
		within.items = []*item{rows.items[0], &aliased}
	}
	args := within.exprs(c.Args[1:])
	at := s.resolved(args[0])
	if at.Type.Category() != 'D' && name != "count_window" || at.Type.Base() == types.Time {
		s.fail(locate(c.Args[1]), types.DatatypeMismatch, "the time of %s must be a timestamp, not %s", name, at.Type)
	} else if at.Type == types.Date && name != "count_window" {
		at = s.cast(at, types.Timestamp, builtin.Implicit, c.Location)
	}
	length := func(i int, t types.Type) typed { return s.positive(args[i], t, name, locate(c.Args[i+1])) }
	var offset typed
	if !keyed && len(c.Args) > least {
		offset = s.windowOffset(args[least-1], locate(c.Args[least]))
		at = evenly(at, "-", offset)
	}
	var w windowing
	switch name {
	case "tumble":
		w = s.tumble(at, length(1, types.Interval), c.Location)
	case "hop":
		w = s.hop(at, length(1, types.Interval), length(2, types.Interval), c.Location)
	case "session":
		w = s.session(at, length(1, types.Interval), mapList(args[2:], s.key), c.Location)
	default:
		w = s.countWindow(at, length(1, types.Int8), mapList(args[2:], s.key), c.Location)
	}
	if offset.Expr != nil {
		w = s.shifted(w, offset)
	}
	it := rows.items[0]
	it.columns = append(slices.DeleteFunc(it.columns, func(old output) bool {
		return slices.ContainsFunc(w.columns, func(added output) bool { return added.name == old.name })
	}), w.columns...)
	it.key = nil
	return source{items: []*item{s.aliased(it, alias)}, build: func() plan.Node { return w.add(s.provide(rows.build(), exprsOf(args)...)) }}
}

func (s *scope) positive(arg typed, t types.Type, name string, location int32) typed {
	arg = s.cast(arg, t, builtin.Implicit, location)
	s.constant(arg, "the length of a window", location)
	holds, known := s.operator(">", location, arg, text("0", types.Unknown)).Expr.AsLiteral()
	if known && !holds.IsTrue() {
		s.fail(location, types.InvalidParameterValue, "the lengths given to %s must be positive", name)
	}
	return arg
}

// evenly moves a time by the same amount, whatever the zone's days are.
func evenly(at typed, op string, by typed) typed {
	return built(builtin.Env{Zone: time.UTC}.Operator(op, at, by))
}

func (s *scope) windowOffset(arg typed, location int32) typed {
	arg = s.cast(arg, types.Interval, builtin.Implicit, location)
	if s.constant(arg, "the offset of a window", location).IsNull() || !s.describing && s.hasField(arg, "year", "month") {
		s.fail(location, types.InvalidParameterValue, "the offset of a window must not be null or have months")
	}
	return arg
}

// shifted moves the bounds of windows.
func (b *binder) shifted(w windowing, offset typed) windowing {
	start, end, columns := b.bounds(w.columns[0].Type)
	first, after := evenly(w.columns[0].typed, "+", offset), evenly(w.columns[1].typed, "+", offset)
	return windowing{columns, func(input plan.Node) plan.Node {
		return optimize.Extend(w.add(input), plan.Named{Name: start, Expr: first.Expr}, plan.Named{Name: end, Expr: after.Expr})
	}}
}

// bounds names window_start and window_end.
func (b *binder) bounds(t types.Type) (start, end string, columns []output) {
	start, end = b.name("window_start"), b.name("window_end")
	return start, end, []output{{name: "window_start", typed: columnOf(start, t.Base())}, {name: "window_end", typed: columnOf(end, t.Base())}}
}

func (b *binder) tumble(at, size typed, location int32) windowing {
	first := b.builtin("tumble start", location, at, size)
	start, end, columns := b.bounds(first.Type)
	after := evenly(columnOf(start, first.Type), "+", size)
	return windowing{columns, func(input plan.Node) plan.Node {
		return optimize.Extend(optimize.Extend(input, plan.Named{Name: start, Expr: first.Expr}), plan.Named{Name: end, Expr: after.Expr})
	}}
}

func (b *binder) hop(at, slide, size typed, location int32) windowing {
	windows, err := b.env.Table("hop windows", []typed{at, slide, size})
	b.check(err, location)
	windows.Func = new(*windows.Func)
	windows.Func.Grain = paneOf(slide, size)
	start, end, columns := b.bounds(windows.Columns[0].Type)
	return windowing{columns, func(input plan.Node) plan.Node {
		return &plan.Expand{Input: input, Func: windows.Func, Args: windows.Args, Names: []string{start, end}}
	}}
}

// paneOf returns the longest stretch of time, in microseconds, that no edge of a hopping window divides.
func paneOf(slide, size typed) int64 {
	micros := func(length typed) int64 {
		v, _ := length.Expr.AsLiteral()
		d, _ := types.ToGo(types.Interval, v).(time.Duration)
		return d.Microseconds()
	}
	a, b := micros(slide), micros(size)
	if a == 0 || b == 0 {
		return 0
	}
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func (b *binder) session(at, gap typed, keys []*expr.Expr, location int32) windowing {
	start, end, columns := b.bounds(at.Type)
	args := []*expr.Expr{at.Expr, b.operator("+", location, at, gap).Expr}
	return windowing{columns, func(input plan.Node) plan.Node {
		return &plan.Over{Input: input, Partition: keys, Order: []plan.SortKey{{Expr: at.Expr}}, Calls: []plan.OverCall{
			{Name: start, Func: plan.SessionStart, Args: args}, {Name: end, Func: plan.SessionEnd, Args: args},
		}}
	}}
}

func (b *binder) countWindow(at, n typed, keys []*expr.Expr, location int32) windowing {
	start, end, columns := b.bounds(at.Type)
	number, index := b.name("row_number"), b.name("window_index")
	value := b.operator("/", location, b.operator("-", location, columnOf(number, types.Int8), integer(1, types.Int8)), n)
	whole := plan.Frame{Start: plan.FrameBound{Unbounded: true}, End: plan.FrameBound{Unbounded: true}}
	least, _ := b.plainAggregate("min", location, at)
	greatest, _ := b.plainAggregate("max", location, at)
	return windowing{append(columns, output{name: "window_index", typed: columnOf(index, types.Int8)}), func(input plan.Node) plan.Node {
		input = &plan.Over{Input: input, Partition: keys, Order: []plan.SortKey{{Expr: b.key(at)}}, Calls: []plan.OverCall{{Name: number}}}
		return &plan.Over{
			Input: optimize.Extend(input, plan.Named{Name: index, Expr: value.Expr}), Partition: append(slices.Clip(keys), expr.Column(index)),
			Calls: []plan.OverCall{
				{Name: start, Func: plan.Aggregated, Agg: least.Func, Args: least.Args, Frame: whole},
				{Name: end, Func: plan.Aggregated, Agg: greatest.Func, Args: greatest.Args, Frame: whole},
			},
		}
	}}
}
