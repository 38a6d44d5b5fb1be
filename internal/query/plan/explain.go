package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
)

// Explain returns a line for each node, indented under the node it feeds. The input of a Shared is shown once.
func Explain(root Node) (lines []string) {
	numbers := map[*Shared]int{}
	var add func(n Node, indent string)
	add = func(n Node, indent string) {
		line := indent + n.String()
		if shared, ok := n.(*Shared); ok {
			if number, seen := numbers[shared]; seen {
				lines = append(lines, fmt.Sprintf("%s %d, as above", line, number))
				return
			}
			numbers[shared] = len(numbers) + 1
			line = fmt.Sprint(line, " ", numbers[shared])
		}
		lines = append(lines, line)
		for _, input := range n.Inputs() {
			add(input, indent+"  ")
		}
	}
	add(root, "")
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
	columns := make([]string, len(p.Columns))
	for i, c := range p.Columns {
		// A name that starts with # is only a place in a result.
		if read, _ := c.Expr.AsColumn(); read != c.Name && !strings.HasPrefix(c.Name, "#") {
			columns[i] = c.Name + "="
		}
		columns[i] += c.Expr.String()
	}
	if p.AllFields {
		return "project " + strings.Join(columns, ", ") + " and all fields"
	}
	return "project " + strings.Join(columns, ", ")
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
