package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/expr"
)

func (r *Read) String() string {
	text := fmt.Sprintf("read %s columns=%v", r.Label, r.Names)
	if r.AppendOnly {
		text += " append only"
	}
	if r.Keys != nil {
		text += fmt.Sprintf(" keys=%d", len(r.Keys))
	}
	return text
}

func (v *Values) String() string {
	rows := 0
	for _, batch := range v.Batches {
		rows += batch.Rows
	}
	return fmt.Sprintf("values rows=%d columns=%v", rows, v.Names)
}

func (e *External) String() string { return fmt.Sprintf("%s columns=%v", e.Label, e.Names) }

func (e *Events) String() string { return fmt.Sprintf("events columns=%v", Columns(e)) }

func (c *Clock) String() string { return "clock " + c.Name }

func (*Shared) String() string { return "shared" }

func (u *Union) String() string { return fmt.Sprintf("union columns=%v", u.Names) }

func (k JoinKind) String() string {
	return [...]string{"inner", "left", "right", "full", "semi", "anti", "mark"}[k]
}

func (j *Join) String() string {
	text := j.Kind.String() + " join"
	for _, key := range j.Keys {
		relation := "="
		if key.NullsMatch {
			relation = "<=>"
		}
		text += fmt.Sprintf(" %s%s%s", key.Left, relation, key.Right)
	}
	if j.Condition != nil {
		text += " condition=" + j.Condition.String()
	}
	return text + fmt.Sprintf(" columns=%v", j.Keep)
}

func (t *Threshold) String() string {
	relation := "<"
	if t.Above {
		relation = ">"
	}
	if t.OrEqual {
		relation += "="
	}
	text := fmt.Sprintf("threshold %s %s %s", t.Value, relation, t.Bound)
	if t.Rising {
		text += " rising"
	}
	return text
}

func (e *Expire) String() string {
	return fmt.Sprintf("expire after=%s columns=%v", time.Duration(e.After)*time.Microsecond, e.Keep)
}

func (e *Expand) String() string {
	text := fmt.Sprintf("expand %s(%s) columns=%v", e.Func.Name, expr.Join(e.Args), withName(e.Names[:len(e.Names):len(e.Names)], e.Ordinal))
	if e.Outer {
		text += " outer"
	}
	return text
}

func (f OverFunc) String() string {
	return [...]string{
		"row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile", "lag", "lead",
		"first_value", "last_value", "nth_value", "session_start", "session_end", "aggregate",
	}[f]
}

// UsesFrame reports whether the function's result depends on OverCall.Frame.
func (f OverFunc) UsesFrame() bool { return f >= FirstValue && f <= NthValue || f == Aggregated }

func (o *Over) String() string {
	var text strings.Builder
	text.WriteString("over")
	for _, call := range o.Calls {
		name := call.Func.String()
		if call.Agg != nil {
			name = call.Agg.Name
		}
		fmt.Fprintf(&text, " %s=%s(%s)", call.Name, name, expr.Join(call.Args))
		if call.Filter != nil {
			text.WriteString(" filter=" + call.Filter.String())
		}
		if frame := call.Frame; call.Func.UsesFrame() {
			fmt.Fprintf(&text, " %s[%s, %s]%s", [...]string{"range", "rows", "groups"}[frame.Unit], frame.Start, frame.End,
				[...]string{"", " except current", " except group", " except ties"}[frame.Exclude])
		}
	}
	if len(o.Partition) > 0 {
		text.WriteString(" within " + expr.Join(o.Partition))
	}
	if len(o.Order) > 0 {
		text.WriteString(" by " + spellOrder(o.Order))
	}
	return text.String()
}

func (b FrameBound) String() string {
	switch {
	case b.Unbounded:
		return "all"
	case b.Reach != nil:
		return b.Reach.String()
	}
	return fmt.Sprint(b.Offset)
}
