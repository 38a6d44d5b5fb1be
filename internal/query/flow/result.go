package flow

import (
	"context"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/flow/state"
	"github.com/weirdb/weir/internal/query/plan"
)

// keeper is an operator whose records hold all that it has put out.
type keeper interface {
	// kept returns their table, and a new reader of them.
	kept() (*state.Table, rowReader)
}

// rowReader gives emit the encoded rows of one record.
type rowReader func(key, record []byte, emit func(row []byte, weight int64) error) error

func (a *aggregate) kept() (*state.Table, rowReader) {
	var row []byte
	return a.groups, func(key, record []byte, emit func([]byte, int64) error) error {
		r := codec.NewReader(record)
		r.Varint()
		row = append(append(row[:0], key...), r.Bytes()...)
		return emit(row, 1)
	}
}

func (r *rank) kept() (*state.Table, rowReader) {
	var leaders []state.Entry
	var shown []rankedRows
	var ranked []byte
	return r.leaders, func(_, record []byte, emit func([]byte, int64) error) (err error) {
		leaders = r.node.store.ReadEntries(leaders[:0], record)
		shown = r.show(shown[:0], leaders)
		for i := 0; i < len(shown) && err == nil; i++ {
			err = r.spell(shown[i], &ranked, emit)
		}
		return err
	}
}

// result ends a view's graph. Unless the rows are some columns of what a keeper has, it stores each as a key whose value is its weight.
type result struct {
	eager
	count atomic.Int64

	keeper keeper
	// places says where each column is among the keeper's, of which there are width.
	places []int
	width  int

	// source is the keeper's node, unless that is this one, and tally counts rows that it does not send.
	source *node
	tally  func(rows, weight int64)

	router *router
	rows   *state.Table
}

// newResult is called once the other nodes are built.
func (g *Graph) newResult(n *node, root plan.Node) *result {
	r := &result{places: places(n.names, n.names)}
	between := []*node{n}
	for from := g.nodeOf(root); ; {
		if k, keeps := from.op.(keeper); keeps {
			r.keeper, r.width, r.source = k, len(from.names), from
			r.tally = func(rows, weight int64) {
				r.count.Add(weight)
				for _, skipped := range between {
					if skipped.meters[0].in.Add(rows); skipped != n {
						skipped.meters[0].out.Add(rows)
					}
				}
			}
			return r
		}
		_, relays := from.op.(relay)
		if p, projects := from.plan.(*plan.Project); projects {
			relays = r.passThrough(p)
		}
		if inputs := from.plan.Inputs(); !relays || len(inputs) != 1 {
			break
		}
		between, from = append(between, from), g.nodeOf(from.plan.Inputs()[0])
	}
	var columns []*expr.Expr
	for _, name := range n.names {
		columns = append(columns, expr.Column(name))
	}
	r.keeper, r.places, r.width, r.router, r.rows = r, places(n.names, n.names), len(n.names), n.newRouter(columns), n.newTable()
	return r
}

// passThrough moves the places to the input of a projection, if it only picks those columns.
func (r *result) passThrough(p *plan.Project) bool {
	for i, at := range r.places {
		name, picks := p.Columns[at].Expr.AsColumn()
		if !picks {
			return false
		}
		r.places[i] = slices.Index(plan.Columns(p.Input), name)
	}
	return true
}

func (r *result) kept() (*state.Table, rowReader) {
	return r.rows, func(row, record []byte, emit func([]byte, int64) error) error {
		weight, _ := binary.Varint(record)
		return emit(row, weight)
	}
}

func (r *result) sharesRows() bool { return r.router != nil }

func (r *result) push(ctx context.Context, _ int, b *batch) error {
	added := int64(b.Rows)
	for _, weight := range b.Weights {
		added += weight - 1
	}
	if r.count.Add(added); r.router == nil {
		return nil
	}
	keys := &r.router.keys
	return r.router.route(ctx, b, func(_ int, picked []uint16) error {
		var buffer [binary.MaxVarintLen64]byte
		for rows := range slices.Chunk(listed(picked, b), state.PrefetchKeys) {
			prefetch(r.rows, keys.hashes, rows)
			for _, row := range rows {
				key := keys.at(int(row))
				records := r.rows.Of(key)
				record, found := records.Get(key)
				weight, _ := binary.Varint(record)
				switch weight += b.Weight(int(row)); {
				case weight < 0:
					return state.ErrDamaged
				case weight == 0:
					records.Delete(key)
				case found:
					records.Put(key, binary.AppendVarint(buffer[:0], weight))
				default:
					records.Insert(key, binary.AppendVarint(buffer[:0], weight))
				}
			}
		}
		return nil
	})
}

// Listen lends changed, unless that is nil, each change to the result from now on. Columns that wanted
// does not mark may hold nulls, unless it is nil. Call it between steps.
func (g *Graph) Listen(changed Emit, wanted []bool) {
	g.changed = changed
	r := g.result
	if r.source == nil {
		return
	}
	if r.source.tally, r.source.unheard = nil, nil; changed == nil {
		r.source.tally = r.tally
	} else if wanted != nil {
		r.source.unheard = slices.Repeat([]bool{true}, r.width)
		for i, at := range r.places {
			r.source.unheard[at] = r.source.unheard[at] && !wanted[i]
		}
	}
}

// Rows counts the rows of the result.
func (g *Graph) Rows() int64 { return g.result.count.Load() }

// SetRows tells a graph over restored state how many rows that holds.
func (g *Graph) SetRows(rows int64) { g.result.count.Store(rows) }

// Result is the rows of a view at one moment. It is safe for concurrent use.
type Result struct {
	Rows     int64
	snapshot *state.Snapshot
	of       *result
}

// Result freezes the rows. Call it between steps.
func (g *Graph) Result() *Result {
	table, _ := g.result.keeper.kept()
	return &Result{g.Rows(), table.Snapshot(), g.result}
}

// Columns lists the place of every column.
func (r *Result) Columns() []int {
	columns := make([]int, len(r.of.places))
	for i := range columns {
		columns[i] = i
	}
	return columns
}

// Scan gives emit some columns of every row. saved must read the disk as it was when the result was frozen.
func (r *Result) Scan(saved state.Range, columns []int, emit Emit) error {
	all := column.Changes{Vectors: make([]*column.Vector, r.of.width)}
	columns, needed, size := slices.Clone(columns), 0, 0
	for i, at := range columns {
		columns[i] = r.of.places[at]
		all.Vectors[columns[i]], needed = new(column.Vector), max(needed, columns[i]+1)
	}
	send := func() error {
		out := all.Pick(columns)
		out.Rows, out.Weights = len(all.Weights), unlessOnes(all.Weights)
		err := emit(out)
		resetVectors(all.Vectors)
		all.Weights, size = all.Weights[:0], 0
		return err
	}
	add := func(row []byte, weight int64) error {
		if _, ok := column.ReadRow(row, all.Vectors[:needed]); !ok || weight <= 0 {
			return state.ErrDamaged
		}
		if all.Weights, size = append(all.Weights, weight), size+len(row); len(all.Weights) < column.MaxRows && size < maxBatchBytes {
			return nil
		}
		return send()
	}
	_, read := r.of.keeper.kept()
	err := r.snapshot.Each(saved, func(key, record []byte) error { return read(key, record, add) })
	if err != nil || len(all.Weights) == 0 {
		return err
	}
	return send()
}
