package sql

import (
	"slices"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// The parser's bits for a frame. That for an end is the next above that for a start.
const (
	frameWritten            = 0x1
	frameRows               = 0x4
	frameGroups             = 0x8
	startUnboundedPreceding = 0x20
	startUnboundedFollowing = 0x80
	startPreceding          = 0x800
	startFollowing          = 0x2000
	excludeCurrent          = 0x8000
	excludeGroup            = 0x10000
	excludeTies             = 0x20000
)

var windowFunctions = map[string]struct {
	fn               plan.OverFunc
	minArgs, maxArgs int
}{
	"row_number": {plan.RowNumber, 0, 0}, "rank": {plan.Rank, 0, 0}, "dense_rank": {plan.DenseRank, 0, 0},
	"percent_rank": {plan.PercentRank, 0, 0}, "cume_dist": {plan.CumeDist, 0, 0}, "ntile": {plan.Ntile, 1, 1},
	"lag": {plan.Lag, 1, 3}, "lead": {plan.Lead, 1, 3},
	"first_value": {plan.FirstValue, 1, 1}, "last_value": {plan.LastValue, 1, 1}, "nth_value": {plan.NthValue, 2, 2},
}

func (s *scope) defineWindows(list []*pg.Node) {
	s.level.windows = map[string]*pg.WindowDef{}
	for _, node := range list {
		def := node.GetWindowDef()
		if s.level.windows[def.Name] != nil {
			s.fail(def.Location, types.WindowingError, "window %q is already defined", def.Name)
		}
		s.level.windows[def.Name] = s.completed(def)
	}
}

func (s *scope) windowNamed(name string, location int32) *pg.WindowDef {
	if s.level.windows[name] == nil {
		s.fail(location, types.UndefinedObject, "window %q does not exist", name)
	}
	return s.level.windows[name]
}

// completed gives a window what it takes from the one that it names.
func (s *scope) completed(def *pg.WindowDef) *pg.WindowDef {
	if def.Refname == "" {
		return def
	}
	base := s.windowNamed(def.Refname, def.Location)
	switch {
	case len(def.PartitionClause) > 0:
		s.fail(def.Location, types.WindowingError, "cannot override PARTITION BY clause of window %q", def.Refname)
	case len(def.OrderClause) > 0 && len(base.OrderClause) > 0:
		s.fail(def.Location, types.WindowingError, "cannot override ORDER BY clause of window %q", def.Refname)
	case base.FrameOptions&frameWritten != 0:
		s.fail(def.Location, types.WindowingError, "cannot copy window %q because it has a frame clause", def.Refname)
	}
	return &pg.WindowDef{
		PartitionClause: base.PartitionClause, OrderClause: slices.Concat(base.OrderClause, def.OrderClause),
		FrameOptions: def.FrameOptions, StartOffset: def.StartOffset, EndOffset: def.EndOffset, Location: def.Location,
	}
}

func (s *scope) windowCall(c *callee) typed {
	l := s.level
	switch {
	case l.within.aggregate:
		s.fail(c.Location, types.GroupingError, "aggregate function calls cannot contain window function calls")
	case l.within.window:
		s.fail(c.Location, types.WindowingError, "window function calls cannot be nested")
	case !l.clause.windows:
		s.fail(c.Location, types.WindowingError, "window functions are not allowed in %s", l.clause.name)
	}
	s.refuse(c.AggDistinct, c.Location, "DISTINCT in a window function")
	s.refuse(len(c.AggOrder) > 0, c.Location, "ORDER BY or WITHIN GROUP in a window function")
	l.within.window = true
	defer func() { l.within.window = false }()

	made, result := s.windowFunction(c)
	def := c.Over
	if def.Name != "" {
		def = s.windowNamed(def.Name, def.Location)
	} else {
		def = s.completed(def)
	}
	window := &plan.Over{Partition: mapList(slices.Concat(mapList(def.PartitionClause, s.rowOrValue)...), s.key)}
	if frame := s.frame(def, window); made.Func.UsesFrame() {
		made.Frame = frame
	}
	if made.Func == plan.RowNumber && window.Order == nil && window.Partition == nil && !l.grouped && len(l.aggregates) == 0 {
		window.Order = slices.Clone(l.order)
	}
	window.Calls = []plan.OverCall{made}
	key := window.String() + " as " + result.String()
	if l.repeats[key] == "" {
		l.repeats[key] = s.name(c.name.Name)
		window.Calls[0].Name = l.repeats[key]
		s.addStep(windowStep, window, "a window function", c.Location, l.repeats[key])
	}
	return columnOf(l.repeats[key], result)
}

func (s *scope) windowFunction(c *callee) (plan.OverCall, types.Type) {
	args := s.arguments(c)
	f, ok := windowFunctions[c.name.Name]
	if !ok || !c.mayBeBuiltIn() {
		if !c.isAggregate() {
			if c.overloads == nil && !slices.Contains(builtin.Names(), c.name.Name) {
				s.failOnCall(c, args)
			}
			s.fail(c.Location, types.WrongObjectType, "OVER specified, but %s is not a window function nor an aggregate function", c.name)
		}
		a := s.aggregation(c, args)
		return plan.OverCall{Func: plan.Aggregated, Agg: a.Func, Args: a.Args, Filter: expr.And(s.condition(c.AggFilter, "FILTER"))}, a.Type
	}
	s.refuse(c.AggFilter != nil, c.Location, "FILTER in a window function that is not an aggregate")
	if len(args) < f.minArgs || len(args) > f.maxArgs {
		s.failOnCall(c, args)
	}
	count := func(at int) {
		if t := args[at].Type; t != types.Unknown && !t.IsInteger() {
			s.failOnCall(c, args)
		}
		args[at] = s.cast(args[at], types.Int4, builtin.Assignment, c.Location)
	}
	result := types.Int8
	switch f.fn {
	case plan.PercentRank, plan.CumeDist:
		result = types.Float8
	case plan.Ntile:
		count(0)
		result = types.Int4
	case plan.Lag, plan.Lead:
		args = append(args, []typed{{}, integer(1, types.Int4), null(types.Unknown)}[len(args):]...)
		count(1)
		both := s.unify(c.name.Name, c.Location, args[0], args[2])
		args[0], args[2], result = both[0], both[1], both[0].Type.Base()
	case plan.FirstValue, plan.LastValue, plan.NthValue:
		if args[0] = s.resolved(args[0]); f.fn == plan.NthValue {
			count(1)
		}
		result = args[0].Type.Base()
	}
	return plan.OverCall{Func: f.fn, Args: exprsOf(args)}, result
}

// frame binds a window's frame, and sets its order.
func (s *scope) frame(def *pg.WindowDef, window *plan.Over) (frame plan.Frame) {
	has := func(bits int32) bool { return def.FrameOptions&bits != 0 }
	if has(frameRows) {
		frame.Unit = plan.ByRows
	} else if has(frameGroups) {
		if frame.Unit = plan.ByGroups; len(def.OrderClause) == 0 {
			s.fail(def.Location, types.WindowingError, "GROUPS mode requires an ORDER BY clause")
		}
	}
	switch {
	case has(excludeCurrent):
		frame.Exclude = plan.ExcludeCurrent
	case has(excludeGroup):
		frame.Exclude = plan.ExcludeGroup
	case has(excludeTies):
		frame.Exclude = plan.ExcludeTies
	}
	var measured typed
	if frame.Unit == plan.ByRange && (def.StartOffset != nil || def.EndOffset != nil) {
		if len(def.OrderClause) != 1 {
			s.fail(def.Location, types.WindowingError, "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column")
		}
		by := def.OrderClause[0].GetSortBy()
		measured = s.measurable(s.expr(by.Node), def.Location)
		window.Order = []plan.SortKey{s.sortKey(by, measured)}
	} else {
		window.Order = s.sortKeys(def.OrderClause, s.expr)
	}
	bound := func(shift int, offset *pg.Node) (b plan.FrameBound) {
		preceding := has(startPreceding << shift)
		if b.Unbounded = has((startUnboundedPreceding | startUnboundedFollowing) << shift); !preceding && !has(startFollowing<<shift) {
			return b
		} else if frame.Unit == plan.ByRange {
			b.Reach = s.reach(measured, offset, preceding != window.Order[0].Desc)
		} else if b.Offset = s.frameOffset(s.coerced(offset, types.Int8, "ROWS"), offset); preceding {
			b.Offset = -b.Offset
		}
		return b
	}
	frame.Start, frame.End = bound(0, def.StartOffset), bound(1, def.EndOffset)
	return frame
}

// frameOffset checks an offset, and returns it if it is an integer.
func (s *scope) frameOffset(offset typed, n *pg.Node) int64 {
	const maxOffset = 1 << 60 // so that adding a row's place does not overflow
	v := s.constant(offset, "the offset of a frame", locate(n))
	zero := s.cast(text("0", types.Unknown), offset.Type, builtin.Explicit, nowhere)
	if negative, _ := s.operator("<", locate(n), offset, zero).Expr.AsLiteral(); v.IsNull() {
		s.fail(nowhere, types.NullValueNotAllowed, "frame offset must not be null")
	} else if negative.IsTrue() {
		s.fail(nowhere, types.InvalidFrameOffset, "frame offset must not be negative")
	}
	return min(v.Int(), maxOffset)
}

// measurable widens the key of a RANGE frame to a type that stays the same when an offset is added.
func (s *scope) measurable(key typed, location int32) typed {
	switch t := key.Type.Base(); {
	case t.IsInteger():
		return s.cast(key, types.Int8, builtin.Implicit, location)
	case t == types.Float4:
		return s.cast(key, types.Float8, builtin.Implicit, location)
	case t == types.Date:
		return s.cast(key, types.Timestamp, builtin.Implicit, location)
	case !slices.Contains([]types.Type{types.Float8, types.Numeric, types.Timestamp, types.TimestampTZ, types.Interval}, t):
		s.fail(location, types.FeatureNotSupported, "RANGE with offset PRECEDING/FOLLOWING is not supported for column type %s", t)
	}
	return key
}

func (s *scope) reach(key typed, n *pg.Node, lower bool) *expr.Expr {
	offset, to, op := s.expr(n), key.Type.Base(), "+"
	if to.Category() == 'D' {
		to = types.Interval
	}
	if offset.Type != types.Unknown && !builtin.CanCast(offset.Type, to, builtin.Implicit) {
		s.fail(locate(n), types.FeatureNotSupported, "RANGE with offset PRECEDING/FOLLOWING is not supported for column type %s and offset type %s", key.Type, offset.Type)
	}
	offset = s.cast(offset, to, builtin.Implicit, locate(n))
	if s.frameOffset(offset, n); lower {
		op = "-"
	}
	return s.key(s.operator(op, locate(n), key, offset))
}
