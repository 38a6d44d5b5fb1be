package flow

import (
	"context"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

// EmitEvents runs the plan within an Events.
func EmitEvents(ctx context.Context, run *exec.Run, p *plan.Events, emit Emit) error {
	columns := expr.CompileAll(plan.Exprs(p.Rows.Columns))
	var vectors []*column.Vector
	var stopped error
	_, aggregated := p.Rows.Input.(*plan.Aggregate)
	return run.Each(ctx, p.Rows.Input, func(ctx context.Context, rows expr.Rows) (err error) {
		if stopped != nil || rows.Len() == 0 { // Another worker may have been waiting for its turn.
			return stopped
		}
		if aggregated {
			rows.From = &points{Columns: rows.From}
		}
		if vectors, stopped = expr.EvalAll(ctx, vectors[:0], columns, rows); stopped == nil {
			stopped = emit(&column.Changes{Rows: rows.Len(), Vectors: vectors})
		}
		return stopped
	})
}

// points is the rows of an aggregate with their times coded, so that what is computed from a bucket's start is computed once for all its groups.
type points struct {
	column.Columns
	times *column.Vector
}

func (p *points) Column(ctx context.Context, name string) (*column.Vector, error) {
	v, err := p.Columns.Column(ctx, name)
	if err != nil || name != column.TimeName {
		return v, err
	} else if p.times != nil {
		return p.times, nil
	}
	p.times = &column.Vector{Codes: make([]uint16, v.Len()), Dict: &column.Vector{Kind: column.Int, Stamp: column.NewStamp()}}
	codes := map[uint64]uint16{}
	for row, t := range v.Words {
		code, known := codes[t]
		if !known {
			code = uint16(len(codes))
			codes[t], p.times.Dict.Words = code, append(p.times.Dict.Words, t)
		}
		p.times.Codes[row] = code
	}
	return p.times, nil
}
