package scalar

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/storage/segment"
)

var pools = [][]value{
	{column.IntValue(0), column.IntValue(7), column.IntValue(-3), column.IntValue(1<<53 + 1), column.IntValue(math.MinInt64)},
	{column.FloatValue(7), column.FloatValue(-2.5), column.FloatValue(0x1p53), column.FloatValue(math.NaN()), column.FloatValue(math.Inf(1))},
	{column.StringValue("7"), column.StringValue("7.0"), column.StringValue(""), column.StringValue("Disk full"), column.StringValue("true")},
	{{}, column.BoolValue(true), column.UintValue(math.MaxUint64), column.JSONValue(`[7,"disk"]`)},
}

// randomCall returns a function that builds the same random expression over any operands.
func randomCall(r *rand.Rand, depth int) func(x, y *expr.Expr) *expr.Expr {
	if depth == 0 {
		second := r.IntN(4) == 0
		return func(x, y *expr.Expr) *expr.Expr { return map[bool]*expr.Expr{false: x, true: y}[second] }
	}
	pool := pools[r.IntN(len(pools))]
	literal, words := expr.Literal(pool[r.IntN(len(pool))]), expr.Literal(pools[2][r.IntN(5)])
	left, right := randomCall(r, r.IntN(depth)), randomCall(r, r.IntN(depth))
	arity, choice := r.IntN(4), r.IntN(1000)
	return func(x, y *expr.Expr) *expr.Expr {
		options, args := []*expr.Function{Numeric, Canonical, GroupKey, Truthy, Exists, ToInt, Abs, Lower, expr.NotFunc}, []*expr.Expr{left(x, y)}
		switch arity {
		case 1:
			options, args = []*expr.Function{In, In, Less, LessOrEqual, Greater, GreaterOrEqual, Equal}, append(args, literal)
		case 2:
			options, args = []*expr.Function{Search, Contains, Regex, Wildcard, QueryString}, append(args, words)
		case 3:
			options, args = []*expr.Function{Add, Divide, Concat, Coalesce, expr.AndFunc, expr.OrFunc}, append(args, right(x, y))
			if choice%len(options) >= 4 {
				args[0], _ = expr.Call(Truthy, args[0])
				args[1], _ = expr.Call(Truthy, args[1])
			}
		}
		e, err := expr.Call(options[choice%len(options)], args...)
		if err != nil {
			panic(err)
		}
		return e
	}
}

// Folding an expression over one row's values uses none of the vector kernels,
// dictionaries or statistics, so it is the slow twin of all three.
func TestColumnsAgreeWithSingleRows(t *testing.T) {
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 0))
		for _, block := range randomBlocks(t, r) {
			for range 15 {
				build := randomCall(r, 1+r.IntN(3))
				checkBlock(t, block, build)
			}
		}
	}
}

func randomBlocks(t *testing.T, r *rand.Rand) []column.Block {
	var batch *column.Batch
	b := column.NewBuilder("s", func(built *column.Batch) error {
		batch = built
		return nil
	})
	var choices [2][]value
	for k := range choices {
		for range 1 + r.IntN(2) {
			pool := pools[r.IntN(len(pools))]
			choices[k] = append(choices[k], pool[r.IntN(len(pool))], pool[r.IntN(len(pool))])
		}
	}
	for row := range []int64{3, 24}[r.IntN(2)] {
		b.Set(b.Slot("x"), choices[0][r.IntN(len(choices[0]))])
		b.Set(b.Slot("y"), choices[1][r.IntN(len(choices[1]))])
		_ = b.EndRow(row)
	}
	_ = b.Flush()
	batch.Number(1)
	data, info, err := segment.Encode([]*column.Batch{batch})
	if err != nil {
		t.Fatal(err)
	}
	read := func(_ context.Context, offset, length int64) ([]byte, error) {
		return data[offset : offset+length], nil
	}
	blocks, err := segment.Open(segment.File{Name: "test", Info: info, Read: read}, segment.NewCache(1<<20)).Blocks(t.Context(), []column.Block{batch}, column.Selection{Times: column.Ranges{column.AllTime}})
	if err != nil {
		t.Fatal(err)
	}
	return blocks
}

func checkBlock(t *testing.T, block column.Block, build func(x, y *expr.Expr) *expr.Expr) {
	ctx, reader := t.Context(), codec.NewReader(expr.Append(nil, build(expr.Column("x"), expr.Column("y"))))
	e := expr.Read(reader, Lookup)
	got, evalErr := expr.Compile(e).Eval(ctx, expr.All(block))
	passed, filterErr := expr.NewFilter(e).Apply(ctx, expr.All(block))
	may, pruneErr := expr.MayMatch(ctx, e, block)
	x, _ := block.Column(ctx, "x")
	y, _ := block.Column(ctx, "y")
	if err := errors.Join(reader.Close(), evalErr, filterErr, pruneErr); err != nil {
		t.Fatal(err)
	}
	matches := 0
	for row := range block.Len() {
		want, _ := build(expr.Literal(x.At(row)), expr.Literal(y.At(row))).AsLiteral()
		if got.At(row) != want {
			t.Fatalf("%s of %v, %v is %v, want %v", e, x.At(row), y.At(row), got.At(row), want)
		}
		if want.IsTrue() {
			if !may || matches >= passed.Len() || passed.Row(matches) != row {
				t.Fatalf("%s holds for %v, %v, but the row was skipped (pruned: %v)", e, x.At(row), y.At(row), !may)
			}
			matches++
		}
	}
	if matches != passed.Len() {
		t.Fatalf("%s passed %d rows, want %d", e, passed.Len(), matches)
	}
}
