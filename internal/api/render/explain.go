package render

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/query/exec"
)

// explanation describes the plan, the states, the scans and the pushdowns that made an answer.
func explanation(e *db.Explanation) string {
	var out strings.Builder
	out.WriteString("plan:\n")
	for _, line := range e.Plan {
		fmt.Fprintf(&out, "  %s\n", line)
	}
	out.WriteString("states:\n")
	if len(e.Summaries) == 0 {
		out.WriteString("  none\n")
	}
	for _, use := range e.Summaries {
		if !use.Accelerated {
			fmt.Fprintf(&out, "  none: %s\n", use.Reason)
			continue
		}
		fmt.Fprintf(&out, "  summary %s: %s merged\n", use.Summary, Count(use.StatesMerged, "state"))
		for _, tier := range use.Tiers {
			fmt.Fprintf(&out, "    %s tier: %s in %s\n", tier.Width, Count(tier.States, "state"), Count(tier.Cells, "cell"))
		}
	}
	out.WriteString("scans:\n")
	if len(e.Scans) == 0 {
		out.WriteString("  none\n")
	}
	for _, scan := range e.Scans {
		fmt.Fprintf(&out, "  %s: %s scanned, %s skipped", scan.Reason, Count(scan.RowsScanned, "row"), humanize.Comma(scan.RowsSkipped))
		if scan.AfterSeq > 0 {
			fmt.Fprintf(&out, ", after row %d", scan.AfterSeq)
		}
		out.WriteByte('\n')
		for _, times := range scan.Ranges {
			fmt.Fprintf(&out, "    %s\n", times)
		}
		if more := scan.RangeCount - len(scan.Ranges); more > 0 {
			fmt.Fprintf(&out, "    and %s\n", Count(more, "more range"))
		}
	}
	if len(e.Pushdowns) > 0 {
		out.WriteString("pushdowns:\n")
	}
	for _, p := range e.Pushdowns {
		if p.Choice == exec.PushedAggregate {
			fmt.Fprintf(&out, "  %s aggregated %s into %s\n", p.Source, p.Table, Count(p.RowsReturned, "group"))
		} else {
			fmt.Fprintf(&out, "  %s sent %s of %s, since %s\n", p.Source, Count(p.RowsReturned, "row"), p.Table, p.Reason)
		}
		for _, condition := range p.Local {
			fmt.Fprintf(&out, "    left to Weir: %s\n", condition)
		}
		for _, statement := range p.SQL {
			fmt.Fprintf(&out, "    %s\n", statement)
		}
	}
	if len(e.Samples) > 0 {
		out.WriteString("sampling:\n")
	}
	for _, s := range e.Samples {
		if s.Sampled {
			fmt.Fprintf(&out, "  read %s of %s: %s\n", humanize.Comma(s.RowsRead), Count(s.Rows, "row"), s.Reason)
		} else {
			fmt.Fprintf(&out, "  none: %s\n", s.Reason)
		}
	}
	return out.String()
}
