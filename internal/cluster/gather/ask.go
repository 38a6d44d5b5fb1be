package gather

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/timezone"
)

func appendList[T any](dst []byte, list []T, appendOne func([]byte, T) []byte) []byte {
	dst = codec.AppendCount(dst, len(list))
	for _, item := range list {
		dst = appendOne(dst, item)
	}
	return dst
}

func readList[T any](r *codec.Reader, readOne func(*codec.Reader) T) (list []T) {
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		list = append(list, readOne(r))
	}
	return list
}

func appendRange(dst []byte, r column.Range) []byte {
	return binary.AppendVarint(binary.AppendVarint(dst, r.Start), r.End)
}

func readRange(r *codec.Reader) column.Range { return column.Range{Start: r.Varint(), End: r.Varint()} }

func readExpr(r *codec.Reader) *expr.Expr { return expr.Read(r, Library) }

func appendScan(dst []byte, s *plan.Scan) []byte {
	dst = appendList(dst, s.Tables, func(dst []byte, t plan.Table) []byte {
		return codec.AppendString(codec.AppendString(dst, t.Namespace), t.Index)
	})
	dst = expr.Append(expr.Append(appendRange(dst, s.Times), s.Sources), s.Filter)
	return append(codec.AppendBool(appendList(dst, s.Columns, codec.AppendString), s.AllFields), byte(s.Prefer))
}

func readScan(r *codec.Reader) *plan.Scan {
	return &plan.Scan{
		Tables: readList(r, func(r *codec.Reader) plan.Table { return plan.Table{Namespace: r.Text(), Index: r.Text()} }),
		Times:  readRange(r), Sources: readExpr(r), Filter: readExpr(r),
		Columns: readList(r, (*codec.Reader).Text), AllFields: r.Bool(), Prefer: plan.Direction(r.Byte()),
	}
}

// appendBuckets names a zone, whose rules every node of one release has built in. One without a name has a fixed offset.
func appendBuckets(dst []byte, b plan.Buckets) []byte {
	for _, n := range [...]int64{b.Step, b.Offset, b.Shift} {
		dst = binary.AppendVarint(dst, n)
	}
	if dst = codec.AppendBool(appendList(dst, b.Cuts, binary.AppendVarint), b.Calendar != nil); b.Calendar == nil {
		return dst
	}
	at := time.Unix(0, 0).In(b.Calendar)
	_, offset := at.Zone()
	start, end := at.ZoneBounds()
	return binary.AppendVarint(codec.AppendBool(codec.AppendString(dst, b.Calendar.String()), start.IsZero() && end.IsZero()), int64(offset))
}

func readBuckets(r *codec.Reader) plan.Buckets {
	b := plan.Buckets{Step: r.Varint(), Offset: r.Varint(), Shift: r.Varint(), Cuts: readList(r, (*codec.Reader).Varint)}
	if !r.Bool() {
		return b
	}
	name, fixed, offset := r.Text(), r.Bool(), r.Varint()
	if b.Calendar = time.FixedZone(name, int(offset)); !fixed {
		var err error
		if b.Calendar, err = timezone.Parse(name); err != nil {
			r.Fail("%v", err)
		}
	}
	return b
}

func appendState(dst []byte, s plan.State) []byte {
	return appendList(codec.AppendString(dst, s.Type.Name), s.Args, expr.Append)
}

func readState(r *codec.Reader) plan.State {
	name := r.Text()
	s := plan.State{Type: agg.TypeNamed(name), Args: readList(r, readExpr)}
	if s.Type == nil {
		r.Fail("unknown state %q", name)
		s.Type = agg.Rows
	}
	return s
}

func appendGrouping(dst []byte, by exec.Grouping) []byte {
	return appendList(appendList(appendBuckets(dst, by.Buckets), by.Keys, expr.Append), by.States, appendState)
}

func readGrouping(r *codec.Reader) exec.Grouping {
	return exec.Grouping{Buckets: readBuckets(r), Keys: readList(r, readExpr), States: readList(r, readState)}
}

func groupingOf(n *plan.Aggregate) exec.Grouping {
	states, _ := n.States()
	return exec.Grouping{Buckets: n.Panes(), Keys: plan.Exprs(n.Keys), States: states}
}

// Planned lists the aggregates of a plan that shards can take whole.
func Planned(root plan.Node) (list []*plan.Aggregate) {
	plan.Walk(root, func(node plan.Node) {
		if n, ok := node.(*plan.Aggregate); ok {
			scan, ok := n.Input.(*plan.Scan)
			if ok && expr.Portable(Library, scan.Sources, scan.Filter) && exec.PortableStates(groupingOf(n), Library) &&
				!slices.ContainsFunc(scan.Tables, func(t plan.Table) bool { return t.Index == plan.EveryIndex }) {
				list = append(list, n)
			}
		}
	})
	return list
}

// planned is such an aggregate, as a shard has it: it makes the same states, and nothing of them.
type planned struct {
	*plan.Aggregate
	// transient says that it has a value which will differ when the query is repeated.
	transient bool
}

func appendPlanned(dst []byte, n *plan.Aggregate) []byte {
	scan, by := n.Input.(*plan.Scan), groupingOf(n)
	exprs := append([]*expr.Expr{scan.Sources, scan.Filter}, by.Keys...)
	dst = appendList(appendList(appendBuckets(appendScan(dst, scan), by.Buckets), by.Keys, expr.Append), n.Calls, func(dst []byte, c plan.Call) []byte {
		exprs = append(exprs, c.Args...)
		return appendState(codec.AppendString(dst, c.Func.Name), plan.State{Type: c.Func.State, Args: c.Args})
	})
	return codec.AppendBool(dst, slices.ContainsFunc(exprs, (*expr.Expr).IsTransient))
}

func readPlanned(r *codec.Reader) planned {
	return planned{&plan.Aggregate{
		Input: readScan(r), Buckets: readBuckets(r),
		Keys: readList(r, func(r *codec.Reader) plan.Named { return plan.Named{Expr: readExpr(r)} }),
		Calls: readList(r, func(r *codec.Reader) plan.Call {
			name, state := r.Text(), readState(r)
			return plan.Call{Func: cmp.Or(agg.EstimableNamed(name), &agg.Function{Name: name, State: state.Type}), Args: state.Args}
		}),
	}, r.Bool()}
}

func appendAsk(dst []byte, a *exec.Ask) []byte {
	dst = appendGrouping(appendList(appendScan(dst, a.Scan), a.Times, appendRange), a.By)
	if dst = codec.AppendBool(codec.AppendBool(dst, a.Witnesses), a.Top != nil); a.Top == nil {
		return dst
	}
	dst = appendList(appendList(dst, a.Top.Partition, expr.Append), a.Top.Keys, func(dst []byte, key plan.SortKey) []byte {
		return codec.AppendBool(expr.Append(dst, key.Expr), key.Desc)
	})
	return binary.AppendVarint(dst, int64(a.Top.Limit))
}

func readAsk(r *codec.Reader) *exec.Ask {
	a := &exec.Ask{Scan: readScan(r), Times: readList(r, readRange), By: readGrouping(r), Witnesses: r.Bool()}
	if r.Bool() {
		a.Top = &plan.Sort{
			Partition: readList(r, readExpr),
			Keys:      readList(r, func(r *codec.Reader) plan.SortKey { return plan.SortKey{Expr: readExpr(r), Desc: r.Bool()} }),
			Limit:     int(r.Varint()),
		}
	}
	return a
}
