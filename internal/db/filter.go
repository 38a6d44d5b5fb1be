package db

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/scalar"
	"github.com/weirdb/weir/internal/storage/table"
)

// encodeFilter returns a delete's filter for one index, as the store keeps it.
func encodeFilter(condition *expr.Expr, index string) ([]byte, error) {
	if condition == nil {
		return nil, nil
	}
	// A scan adds the column that names the index, and storage lacks it.
	bound, err := expr.Rewrite(condition, func(part *expr.Expr) *expr.Expr {
		if name, _ := part.AsColumn(); name != column.TableName {
			return nil
		}
		return expr.Literal(column.StringValue(index))
	})
	if bound = expr.And(bound); bound == nil {
		return nil, err
	}
	return expr.Append(nil, bound), nil
}

// storedFilter runs a delete's filter for the store, with the evaluator of queries.
type storedFilter struct {
	condition  *expr.Expr
	onlySource bool // nothing else decides

	mu     sync.Mutex
	source func(string) bool // nil if any may match
}

func compileFilter(encoded []byte) (table.Filter, error) {
	r := codec.NewReader(encoded)
	f := &storedFilter{condition: expr.Read(r, scalar.Lookup)}
	if err := r.Close(); err != nil {
		return nil, err
	}
	onSource := slices.DeleteFunc(slices.Clone(expr.Conjuncts(f.condition)), func(e *expr.Expr) bool {
		return !slices.Equal(e.Columns(), []string{column.SourceName})
	})
	if len(onSource) > 0 {
		f.source, f.onlySource = expr.Matcher(expr.And(onSource...)), len(onSource) == len(expr.Conjuncts(f.condition))
	}
	return f, nil
}

func (f *storedFilter) mayMatchSource(name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.source == nil || f.source(name)
}

func (f *storedFilter) MatchSource(name string) (may, all bool) {
	may, err := guarded(f.mayMatchSource, name)
	return may || err != nil, may && f.onlySource
}

func (f *storedFilter) Tests() []column.FieldTest {
	tests := expr.FieldTests(f.condition)
	for i, test := range tests {
		tests[i].Passes = func(v column.Value) bool {
			passes, err := guarded(test.Passes, v)
			return passes || err != nil
		}
	}
	return tests
}

// guarded keeps a panic out of the store's background work. The caller rules nothing
// out, and so leaves MayMatch or Match to report it.
func guarded[T any](test func(T) bool, value T) (passes bool, err error) {
	defer exec.CatchPanic(&err)
	return test(value), nil
}

func (f *storedFilter) MayMatch(ctx context.Context, block column.Block) (may bool, err error) {
	defer exec.CatchPanic(&err)
	if !f.mayMatchSource(block.Bounds().Source) {
		return false, nil
	}
	return expr.MayMatch(ctx, f.condition, block)
}

func (f *storedFilter) Match(ctx context.Context, block column.Block, found func(row int)) (err error) {
	defer exec.CatchPanic(&err)
	return matchRows(ctx, expr.NewFilter(f.condition), expr.All(block), found)
}

// matchRows halves the rows while the filter makes too much text of them. A pending
// delete runs in every query and seal, so it must not fail on how rows are batched;
// a row that is too much by itself does not match.
func matchRows(ctx context.Context, filter *expr.Filter, rows expr.Rows, found func(row int)) error {
	passed, err := filter.Apply(ctx, rows)
	if !errors.Is(err, expr.ErrResultTooLarge) {
		for i := 0; err == nil && i < passed.Len(); i++ {
			found(passed.Row(i))
		}
		return err
	}
	if rows.Len() == 1 {
		return nil
	}
	first, second := rows, rows
	first.End = rows.Start + rows.Len()/2
	second.Start = first.End
	return errors.Join(matchRows(ctx, filter, first, found), matchRows(ctx, filter, second, found))
}
