package dql

import (
	"cmp"
	"context"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
)

// unchargedBytes is how much a builder adds between looks at the memory budget and the deadline.
const unchargedBytes = 64 << 10

// builder makes a result a value at a time. It keeps its first error, and then adds nothing.
type builder struct {
	*Result
	ctx              context.Context //nolint:containedctx // A builder lives within one call.
	account          *memory.Account
	charged, pending int64
	err              error
}

// like returns a builder for a result that has the description of r, and these keys and columns.
func (r *Result) like(ctx context.Context, account *memory.Account, groupBy, columns []string) *builder {
	next := &Result{Name: r.Name, GroupBy: groupBy, Columns: columns, Truncated: r.Truncated, single: r.single}
	for range columns {
		next.Vectors = append(next.Vectors, new(column.Vector))
	}
	return &builder{Result: next, ctx: ctx, account: account}
}

func (b *builder) add(to int, v column.Value) {
	if b.err != nil {
		return
	}
	b.Vectors[to].Append(v)
	if b.pending += 9 + int64(len(v.Text())); b.pending >= unchargedBytes {
		b.charge()
	}
}

func (b *builder) charge() {
	size := int64(len(b.Series)) * seriesBytes
	for _, v := range b.Vectors {
		if size += v.Bytes(); len(v.Data) > exec.MaxColumnBytes {
			b.err = exec.ErrColumnTooLarge
		}
	}
	b.err = cmp.Or(b.err, b.ctx.Err(), b.account.Grow(size-b.charged))
	b.charged, b.pending = size, 0
}

// endSeries makes a series of the rows added since the last, if there are any.
func (b *builder) endSeries(tags []string) {
	s := Series{Tags: tags, End: b.Vectors[0].Len()}
	if len(b.Series) > 0 {
		s.Start = b.Series[len(b.Series)-1].End
	}
	if s.End > s.Start {
		b.Series, b.pending = append(b.Series, s), b.pending+seriesBytes
	}
}

func (b *builder) finish() (*Result, error) {
	if b.charge(); b.err != nil {
		return nil, b.err
	}
	return b.Result, nil
}

func (r *Result) keepRows(ctx context.Context, account *memory.Account, keep func(row int) bool) (*Result, error) {
	out := r.like(ctx, account, r.GroupBy, r.Columns)
	for _, s := range r.Series {
		for row := s.Start; row < s.End && out.err == nil; row++ {
			for i := 0; i < len(r.Vectors) && (i > 0 || keep(row)); i++ {
				out.add(i, r.Vectors[i].At(row))
			}
		}
		out.endSeries(s.Tags)
	}
	return out.finish()
}
