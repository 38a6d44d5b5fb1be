package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
)

// Explain returns a line for each node, indented under the node it feeds.
func Explain(n Node) []string {
	lines := []string{n.String()}
	for _, input := range n.Inputs() {
		for _, line := range Explain(input) {
			lines = append(lines, "  "+line)
		}
	}
	return lines
}

// FormatRange spells a range in UTC, leaving out an open end.
func FormatRange(r column.Range) string {
	spell := func(t int64) string {
		if t <= column.MinTime || t >= column.MaxTime {
			return ""
		}
		return time.Unix(0, t).UTC().Format(time.RFC3339Nano)
	}
	if r.Intersect(column.AllTime) == column.AllTime {
		return "all"
	}
	return spell(r.Start) + ".." + spell(r.End)
}

func (s *Scan) String() string {
	text := fmt.Sprintf("scan %v times=%s", s.Tables, FormatRange(s.Times))
	if s.Sources != nil {
		text += " sources=" + s.Sources.String()
	}
	if s.Filter != nil {
		text += " filter=" + s.Filter.String()
	}
	text += fmt.Sprintf(" columns=%v", s.Columns)
	if s.AllFields {
		text += " and all fields"
	}
	return text + [...]string{"", " oldest first", " newest first"}[s.Prefer]
}

func (g *Given) String() string { return g.What }

func (f *Filter) String() string { return "filter " + f.Condition.String() }

func (p *Project) String() string {
	if p.AllFields {
		return "project " + expr.Join(Exprs(p.Columns)) + " and all fields"
	}
	return "project " + expr.Join(Exprs(p.Columns))
}

func (a *Aggregate) String() string {
	var parts []string
	for _, call := range a.Calls {
		parts = append(parts, call.String())
	}
	for _, key := range a.Keys {
		parts = append(parts, fmt.Sprintf("%s=%s", key.Name, key.Expr))
	}
	text := fmt.Sprintf("aggregate %s step=%s%s", strings.Join(parts, " "), &a.Buckets, a.Windows)
	if a.Buckets.Shift != 0 {
		text += fmt.Sprintf(" shift=%s", time.Duration(a.Buckets.Shift))
	}
	return text
}

func (c Call) String() string {
	text := fmt.Sprintf("%s=%s(%s)", c.Name, c.Func.Name, expr.Join(c.Args))
	if c.Distinct != nil {
		text += " distinct"
	}
	if c.Order != nil {
		text += " by " + spellOrder(c.Order)
	}
	if c.Filter != nil {
		text += " filter=" + c.Filter.String()
	}
	return text
}

func spellOrder(order []SortKey) string {
	keys := make([]string, len(order))
	for i, key := range order {
		if keys[i] = key.Expr.String(); key.Desc {
			keys[i] += " desc"
		}
		if key.NullsFirst {
			keys[i] += " nulls first"
		}
	}
	return strings.Join(keys, ", ")
}

func (s *Sort) String() string {
	text := "sort " + spellOrder(s.Keys)
	if s.Ranking != RowNumber || s.RankName != "" {
		text += fmt.Sprintf(" %s=%s", s.RankName, s.Ranking)
	}
	if len(s.Partition) > 0 {
		text += " within " + expr.Join(s.Partition)
	}
	if s.Offset > 0 {
		text += fmt.Sprintf(" offset=%d", s.Offset)
	}
	if s.Limit != NoLimit {
		text += fmt.Sprintf(" limit=%d", s.Limit)
	}
	return text
}
