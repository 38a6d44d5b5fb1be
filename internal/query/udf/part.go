package udf

import (
	"slices"
	"sync"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql"
)

// Part is a scalar function of any language, to be called a row at a time.
type Part struct {
	*sql.Function
	// Source tells what it computes.
	Source string
	Call   ValueFunc
}

// PartOf binds a scalar function that reads no table.
func PartOf(f *sql.Function, scope sql.Scope) (*Part, error) {
	if f.Scalar != nil {
		kernel, err := f.Scalar.Bind(nil)
		return &Part{f, f.Scalar.Name, func(args []column.Value) column.Value { return kernel.Row(args, nil) }}, err
	}
	body, err := sql.BindFunction(f, scope)
	if err != nil {
		return nil, err
	}
	return Computing(f, body), nil
}

// Computing returns the function that evaluates an expression over its arguments, which that reads by sql.RowColumn.
func Computing(f *sql.Function, body *expr.Expr) *Part {
	names := make([]string, len(f.Args))
	for i := range names {
		names[i] = sql.RowColumn(i)
	}
	trees := sync.Pool{New: func() any { return newNode(body, names) }}
	return &Part{f, nameOf(f, body.String()), guarded(f, func(args []column.Value) column.Value {
		root := trees.Get().(*node)
		defer trees.Put(root)
		return root.eval(args).Clone()
	})}
}

// node evaluates an expression for one row, since each step of a fold needs the one before.
type node struct {
	literal column.Value
	place   int // of an argument, or -1
	kernel  expr.Kernel
	args    []*node
	values  []column.Value
	scratch expr.Scratch
}

func newNode(e *expr.Expr, names []string) *node {
	n := &node{place: -1, kernel: e.Kernel()}
	if v, ok := e.AsLiteral(); ok {
		n.literal = v
	} else if name, ok := e.AsColumn(); ok {
		n.place = slices.Index(names, name)
	} else {
		_, args := e.AsCall()
		for _, arg := range args {
			n.args = append(n.args, newNode(arg, names))
		}
		n.values = make([]column.Value, len(args))
	}
	return n
}

func (n *node) eval(row []column.Value) column.Value {
	switch {
	case n.place >= 0:
		return row[n.place]
	case n.args == nil:
		return n.literal
	case n.kernel.Unary != nil:
		return n.kernel.Unary(n.args[0].eval(row), &n.scratch)
	}
	for i, arg := range n.args {
		n.values[i] = arg.eval(row)
	}
	return n.kernel.Row(n.values, &n.scratch)
}
