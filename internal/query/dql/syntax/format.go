package syntax

import "strings"

// Format prints a node as canonical DQL, which parses back to the same tree.
func Format(node Node) string {
	var p printer
	p.node(node)
	return p.String()
}

// ColumnName returns the name of a result column that has no alias: the
// expression's canonical text without backquotes, such as max(latency).
func ColumnName(expr Expr) string {
	p := printer{plainNames: true}
	p.node(expr)
	return p.String()
}

type printer struct {
	strings.Builder
	plainNames bool
}

func (p *printer) write(parts ...string) {
	for _, part := range parts {
		p.WriteString(part)
	}
}

// clause starts a clause, apart from any text before it.
func (p *printer) clause(opening string) {
	if p.Len() > 0 {
		p.write(" ")
	}
	p.write(opening)
}

func printList[N Node](p *printer, nodes []N) {
	for i, node := range nodes {
		if i > 0 {
			p.write(", ")
		}
		// Only a query needs parentheses in a list.
		if q, ok := Node(node).(*Query); ok {
			p.parenthesised(q)
		} else {
			p.node(node)
		}
	}
}

func (p *printer) node(node Node) {
	switch n := node.(type) {
	case *Query:
		p.query(n)
	case *Show:
		p.call(n.Call)
		p.whereAndTime(n.Where, n.Time)
		p.paging(&n.Paging)
	case *Outer:
		for i, call := range n.Calls {
			if i > 0 {
				p.write(".")
			}
			p.call(call)
		}
	case *Time:
		p.timeClause(n)
	case *Item:
		p.operand(n.Expr, precOr)
		p.alias(n.Alias)
	case *SortKey:
		p.operand(n.Expr, precOr)
		if n.Desc {
			p.write(" DESC")
		}
	case *Arg:
		p.arg(n)
	case *When:
		p.write("WHEN ")
		p.operand(n.Condition, precOr)
		p.write(" THEN ")
		p.operand(n.Result, precOr)
	case Expr:
		p.expr(n)
	}
}

func (p *printer) query(q *Query) {
	start := p.Len()
	if q.Namespace != nil {
		p.name(q.Namespace)
		if len(q.Indexes) > 0 {
			p.write("(")
			printList(p, q.Indexes)
			p.write(")")
		}
		p.write("::")
	}
	p.sources(q.Sources)
	if len(q.Select) > 0 {
		if len(q.Sources) > 0 {
			p.write(":")
		}
		p.write("(")
		printList(p, q.Select)
		p.write(")")
	}
	p.whereAndTime(q.Where, q.Time)
	if q.Shift != nil {
		p.clause("SHIFT ")
		p.expr(q.Shift)
	}
	if len(q.By) > 0 {
		p.clause("BY ")
		printList(p, q.By)
	}
	if len(q.Having) > 0 {
		p.clause("HAVING ")
		printList(p, q.Having)
	}
	p.paging(&q.Paging)
	if p.Len() == start {
		p.write("()") // empty text is not a query
	}
}

func (p *printer) sources(sources []Expr) {
	for i, source := range sources {
		if i > 0 {
			p.write(", ")
		}
		if regex, ok := source.(*Regex); ok {
			p.write("re(", quoteString(regex.Pattern), ")")
		} else {
			p.operand(source, precPrimary)
		}
	}
}

func (p *printer) whereAndTime(where []Expr, t *Time) {
	if len(where) > 0 {
		p.clause("{ ")
		printList(p, where)
		p.write(" }")
	}
	if t != nil {
		p.clause("")
		p.timeClause(t)
	}
}

func (p *printer) timeClause(t *Time) {
	p.write("[", string(t.Preset))
	// Colons are owed until a later slot is filled, so none ever trails.
	owed := 0
	fill := func() {
		p.write(strings.Repeat(":", owed))
		owed = 0
	}
	if t.Preset == "" {
		p.node(t.From)
		owed++
		if t.To != nil {
			fill()
			p.expr(t.To)
		}
	}
	owed++
	if t.AutoStep {
		fill()
		p.write("auto")
	} else if t.Step != nil {
		fill()
		p.expr(t.Step)
	}
	if t.Sliding != nil {
		owed++
		fill()
		p.expr(t.Sliding)
	}
	if t.Rollup != nil {
		owed++
		fill()
		if len(t.Rollup.Args) == 0 {
			p.name(t.Rollup.Func)
		} else {
			p.call(t.Rollup)
		}
	}
	p.write("]")
}

func (p *printer) paging(paging *Paging) {
	p.sortClause("ORDER BY ", paging.OrderBy)
	p.countClause("LIMIT ", paging.Limit)
	p.countClause("OFFSET ", paging.Offset)
	p.sortClause("SORDER BY ", paging.SOrderBy)
	p.countClause("SLIMIT ", paging.SLimit)
	p.countClause("SOFFSET ", paging.SOffset)
}

func (p *printer) sortClause(keyword string, keys []*SortKey) {
	if len(keys) > 0 {
		p.clause(keyword)
		printList(p, keys)
	}
}

func (p *printer) countClause(keyword string, count *Int) {
	if count != nil {
		p.clause(keyword)
		p.expr(count)
	}
}

func (p *printer) alias(alias *Name) {
	if alias != nil {
		p.write(" AS ")
		p.name(alias)
	}
}

func (p *printer) name(name *Name) {
	if p.plainNames || !name.Quoted && isBareName(name.Text) {
		p.write(name.Text)
	} else {
		p.write(quoteName(name.Text))
	}
}
