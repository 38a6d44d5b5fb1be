package summary

import (
	"context"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/grid"
)

// derivation makes the groups of one shape from those of another: it keeps some, and may join several into one.
type derivation struct {
	// names are those of the other shape's keys, which are the only columns that filter and keys read.
	names  []string
	filter *expr.Expr
	keys   []*expr.Expr
}

// derive returns how the groups of s give those of wanted, or nil if they cannot.
func (s shape) derive(wanted shape) *derivation {
	if !slices.Equal(s.tables, wanted.tables) || !expr.Same(s.sources, wanted.sources) || wanted.checks() {
		return nil
	}
	rest := expr.Conjuncts(wanted.filter)
	for _, part := range expr.Conjuncts(s.filter) {
		at := slices.IndexFunc(rest, func(e *expr.Expr) bool { return expr.Same(e, part) })
		if at < 0 {
			return nil
		}
		rest = slices.Delete(rest, at, at+1)
	}
	d := new(derivation)
	for _, key := range s.keys {
		name, isField := key.AsColumn()
		if !isField {
			name = "\x00" + key.String()
		}
		if slices.Contains(d.names, name) {
			return nil
		}
		d.names = append(d.names, name)
	}
	parts := slices.Concat(wanted.keys, rest)
	for i, part := range parts {
		if parts[i] = d.overKeys(part, s.keys); parts[i] == nil {
			return nil
		}
	}
	d.keys, d.filter = parts[:len(wanted.keys)], expr.And(parts[len(wanted.keys):]...)
	return d
}

// overKeys returns e as it is computed from the keys, or nil if it needs more of a row than they tell.
func (d *derivation) overKeys(e *expr.Expr, keys []*expr.Expr) *expr.Expr {
	known := true
	e, err := expr.Rewrite(e, func(part *expr.Expr) *expr.Expr {
		k := slices.IndexFunc(keys, func(key *expr.Expr) bool { return expr.Same(key, part) })
		if _, isField := part.AsColumn(); isField || len(part.Columns()) == 0 {
			known = known && (k >= 0 || !isField)
			return part
		} else if k >= 0 {
			return expr.Column(d.names[k])
		}
		return nil
	})
	if err != nil || !known {
		return nil
	}
	return e
}

// choose tells a merger which groups of from to take, and which of into each becomes. It returns their share of all.
func (d *derivation) choose(ctx context.Context, merger *grid.Merger, from, into *grid.Groups) (share float64, err error) {
	all := &keyColumns{names: d.names, vectors: from.CodedKeys()}
	filter, keys := expr.NewFilter(d.filter), expr.CompileAll(d.keys)
	var chosen, became []uint32
	var values []*column.Vector
	for ; all.start < from.Len(); all.start += column.MaxRows {
		all.end = min(all.start+column.MaxRows, from.Len())
		rows, err := filter.Apply(ctx, expr.All(all))
		if err == nil && rows.Len() > 0 {
			values, err = expr.EvalAll(ctx, values[:0], keys, rows)
		}
		if err != nil {
			return 0, err
		}
		for i := range rows.Len() {
			chosen, became = append(chosen, uint32(all.start+rows.Row(i))), append(became, 0)
		}
		if len(keys) > 0 && rows.Len() > 0 {
			into.Assign(became[len(became)-rows.Len():], values)
		}
	}
	merger.Choose(chosen, became)
	return float64(len(chosen)) / float64(max(1, from.Len())), nil
}

// keyColumns presents some groups as rows.
type keyColumns struct {
	names      []string
	vectors    []*column.Vector
	start, end int
}

func (k *keyColumns) Len() int { return k.end - k.start }

func (k *keyColumns) FieldNames(context.Context) ([]string, error) { return nil, nil }

func (k *keyColumns) Column(_ context.Context, name string) (*column.Vector, error) {
	part := k.vectors[slices.Index(k.names, name)].Slice(k.start, k.end)
	return &part, nil
}
