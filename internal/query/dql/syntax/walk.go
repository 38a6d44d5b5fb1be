package syntax

// Visitor receives the nodes of a Walk.
type Visitor interface {
	// Visit returns the visitor for the node's children, or nil to skip them.
	Visit(Node) Visitor
}

// Walk visits node and its descendants, parents first, in canonical order.
// Namespaces, function names, argument names and aliases are labels rather
// than children, so each *Name visited is a source or an expression.
func Walk(v Visitor, node Node) {
	if node == nil {
		return
	}
	if v = v.Visit(node); v == nil {
		return
	}
	switch n := node.(type) {
	case *Query:
		walkEach(v, n.Indexes)
		walkEach(v, n.Sources)
		walkEach(v, n.Select)
		walkEach(v, n.Where)
		walkOptional(v, n.Time)
		walkOptional(v, n.Shift)
		walkEach(v, n.By)
		walkEach(v, n.Having)
		walkPaging(v, &n.Paging)
	case *Show:
		Walk(v, n.Call)
		walkEach(v, n.Where)
		walkOptional(v, n.Time)
		walkPaging(v, &n.Paging)
	case *Outer:
		walkEach(v, n.Calls)
	case *Time:
		Walk(v, n.From)
		Walk(v, n.To)
		walkOptional(v, n.Step)
		walkOptional(v, n.Sliding)
		walkOptional(v, n.Rollup)
	case *SortKey:
		Walk(v, n.Expr)
	case *Item:
		Walk(v, n.Expr)
	case *List:
		walkEach(v, n.Items)
	case *Call:
		walkEach(v, n.Args)
	case *Arg:
		Walk(v, n.Value)
	case *Unary:
		Walk(v, n.Operand)
	case *Binary:
		Walk(v, n.Left)
		Walk(v, n.Right)
	case *Logical:
		walkEach(v, n.Operands)
	case *Shift:
		Walk(v, n.Expr)
		Walk(v, n.By)
	case *Case:
		walkEach(v, n.Whens)
		Walk(v, n.Else)
	case *When:
		Walk(v, n.Condition)
		Walk(v, n.Result)
	}
}

// Inspect calls visit on each node that Walk reaches, and skips the children
// of those for which it returns false.
func Inspect(node Node, visit func(Node) bool) { Walk(inspector(visit), node) }

type inspector func(Node) bool

func (f inspector) Visit(node Node) Visitor {
	if f(node) {
		return f
	}
	return nil
}

func walkPaging(v Visitor, paging *Paging) {
	walkEach(v, paging.OrderBy)
	walkOptional(v, paging.Limit)
	walkOptional(v, paging.Offset)
	walkEach(v, paging.SOrderBy)
	walkOptional(v, paging.SLimit)
	walkOptional(v, paging.SOffset)
}

func walkEach[N Node](v Visitor, nodes []N) {
	for _, node := range nodes {
		Walk(v, node)
	}
}

// walkOptional exists because a nil pointer in a Node is not a nil Node.
func walkOptional[N interface {
	comparable
	Node
}](v Visitor, node N) {
	var absent N
	if node != absent {
		Walk(v, node)
	}
}
