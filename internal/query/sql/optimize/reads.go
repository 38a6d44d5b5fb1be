package optimize

import (
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/builtin"
)

// maxLookups bounds the product of the lists for the columns of a key.
const maxLookups = 1 << 16

// lookUpKeys tells each Read the primary keys that the Filter above it allows.
func lookUpKeys(root plan.Node, options *Options) plan.Node {
	return transform(root, func(_, node plan.Node) plan.Node {
		filter, ok := node.(*plan.Filter)
		if !ok {
			return node
		}
		read, ok := filter.Input.(*plan.Read)
		if !ok || len(options.Relations[read.Relation].Key) == 0 {
			return node
		}
		keys := [][]column.Value{nil}
		for _, part := range options.Relations[read.Relation].Key {
			at := slices.Index(read.Columns, part.Place)
			if at < 0 {
				return node
			}
			values := allowed(filter.Condition, builtin.Key(builtin.Typed{Expr: expr.Column(read.Names[at]), Type: part.Type}))
			slices.SortFunc(values, column.CompareExact)
			if values = slices.Compact(values); len(values) == 0 || len(values)*len(keys) > maxLookups {
				return node
			}
			var longer [][]column.Value
			for _, key := range keys {
				for _, value := range values {
					longer = append(longer, append(slices.Clip(key), value))
				}
			}
			keys = longer
		}
		narrowed := *read
		narrowed.Keys = keys
		return over(filter, &narrowed)
	})
}

// allowed returns the only values of a key for which a condition can hold, or nil if they are not known.
func allowed(condition, key *expr.Expr) (values []column.Value) {
	switch fn, args := condition.AsCall(); fn {
	case expr.AndFunc:
		for _, arg := range args {
			if some := allowed(arg, key); some != nil && (values == nil || len(some) < len(values)) {
				values = some
			}
		}
		return values
	case expr.OrFunc:
		for _, arg := range args {
			some := allowed(arg, key)
			if some == nil {
				return nil
			}
			values = append(values, some...)
		}
		return values
	case builtin.Lookup("sql.in"):
		if expr.Same(args[0], key) {
			return keep(mapList(args[1:], func(item *expr.Expr) column.Value { value, _ := item.AsLiteral(); return value }), isPresent)
		}
	}
	if c, ok := Compared(condition, setOf(key.Columns()).has); ok && c.Op == "=" && expr.Same(c.Left, key) {
		if value, ok := c.Right.AsLiteral(); ok && isPresent(value) {
			return []column.Value{value}
		}
	}
	return nil
}

func isPresent(v column.Value) bool { return !v.Failed() && !v.IsNull() }

// pickBuildSides puts the smaller input of each join on the right, which a query that runs once holds in memory.
func pickBuildSides(root plan.Node, options *Options) plan.Node {
	if !options.Once {
		return root
	}
	sizes := map[plan.Node]float64{}
	return transform(root, func(_, node plan.Node) plan.Node {
		sizes[node] = guessRows(node, mapList(inputsOf(node), func(input plan.Node) float64 { return sizes[input] }), options)
		if join, ok := node.(*plan.Join); ok && pairs(join.Kind) && sizes[join.Right] > 2*sizes[join.Left] {
			swap(join)
		}
		return node
	})
}

// swap exchanges the inputs of a join that is still being built.
func swap(join *plan.Join) {
	join.Left, join.Right = join.Right, join.Left
	for i, key := range join.Keys {
		join.Keys[i].Left, join.Keys[i].Right = key.Right, key.Left
	}
	switch join.Kind {
	case plan.LeftJoin:
		join.Kind = plan.RightJoin
	case plan.RightJoin:
		join.Kind = plan.LeftJoin
	}
}

func guessRows(node plan.Node, inputs []float64, options *Options) (rows float64) {
	const unknownRows, eventRows, kept, perGroup = 1000, 1e9, 0.3, 10
	switch n := node.(type) {
	case *plan.Read:
		if n.Keys != nil {
			return float64(len(n.Keys))
		} else if known := options.Relations[n.Relation].Rows; known > 0 {
			return float64(known)
		}
	case *plan.Values:
		for _, batch := range n.Batches {
			rows += float64(batch.Rows)
		}
		return rows
	case *plan.Events:
		return eventRows
	case *plan.Filter:
		return inputs[0] * kept
	case *plan.Expand:
		return max(inputs[0], unknownRows)
	case *plan.Aggregate:
		if len(n.Keys) == 0 {
			return 1
		}
		return inputs[0] / perGroup
	case *plan.Sort:
		if n.Limit != plan.NoLimit && len(n.Partition) == 0 {
			return min(inputs[0], float64(n.Limit))
		}
	}
	if len(inputs) == 0 {
		return unknownRows
	}
	return slices.Max(inputs)
}
