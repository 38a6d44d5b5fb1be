package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/cockroachdb/datadriven"

	"github.com/weirdb/weir/internal/query/column"
)

var testNow = time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC)

// TestScripts runs the files in testdata; -rewrite updates them. In an input, <0d>
// stands for that byte and <> for nothing. Arguments are the options.
//
//	read    prints the rows and the report
//	times   reads each line as the time of a row of its own
//	points  prints the rows and the report of line protocol
//	decode  prints those of one of the agents' protocols, named by as=
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata/scripts", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			text := expandBytes(d.Input)
			switch d.Cmd {
			case "read":
				return dump(strings.NewReader(text), scriptOptions(t, d))
			case "times":
				return dumpTimes(text, scriptOptions(t, d))
			case "decode":
				var protocol string
				d.ScanArgs(t, "as", &protocol)
				var p printer
				return p.finish(decode(protocol, []byte(text), d.HasArg("extract"), p.emit))
			case "points":
				o := PointOptions{Now: testNow}
				d.MaybeScanArgs(t, "precision", &o.Precision)
				d.MaybeScanArgs(t, "source_tag", &o.SourceTag)
				return dumpPoints(strings.NewReader(text), o)
			}
			d.Fatalf(t, "unknown command %q", d.Cmd)
			return ""
		})
	})
}

var byteEscape = regexp.MustCompile(`<([0-9a-f]{2})?>`)

func expandBytes(text string) string {
	return byteEscape.ReplaceAllStringFunc(text, func(escape string) string {
		b, err := strconv.ParseUint(strings.Trim(escape, "<>"), 16, 8)
		if err != nil {
			return ""
		}
		return string([]byte{byte(b)})
	})
}

func scriptOptions(t *testing.T, d *datadriven.TestData) Options {
	o := Options{Now: testNow, CommandLine: d.HasArg("flags")}
	var zone string
	for name, value := range map[string]*string{
		"format": &o.Format, "time_field": &o.TimeField, "date_order": &o.DateOrder, "decimal": &o.Decimal, "encoding": &o.Encoding, "tz": &zone,
	} {
		d.MaybeScanArgs(t, name, value)
	}
	var err error
	if o.Zone, err = time.LoadLocation(zone); err != nil {
		t.Fatal(err)
	}
	return o
}

// printer writes a line for each row.
type printer struct{ strings.Builder }

func (p *printer) emit(b *column.Batch) error {
	for row, nanos := range b.Times {
		if b.Source != "" {
			p.WriteString(b.Source + " ")
		}
		if nanos == testNow.UnixNano() {
			p.WriteString("now")
		} else {
			p.WriteString(time.Unix(0, nanos).UTC().Format(time.RFC3339Nano))
		}
		for _, f := range b.Fields {
			if v := f.Values.At(row); !v.IsNull() {
				fmt.Fprintf(p, " %s%s=%s", map[bool]string{true: "#"}[f.Tag], f.Name, v)
			}
		}
		p.WriteByte('\n')
	}
	return nil
}

func (p *printer) finish(report Report, err error) string {
	if _, ok := errors.AsType[*LimitError](err); ok {
		return "limit: " + err.Error() + "\n"
	} else if _, ok := errors.AsType[*InputError](err); ok {
		return "refused: " + err.Error() + "\n"
	} else if err != nil {
		return "unexpected: " + err.Error() + "\n"
	}
	fmt.Fprintf(p, "%s: %d accepted, %d malformed\n", cmp.Or(report.Format, "points"), report.Accepted, report.Malformed)
	for _, e := range report.Errors {
		fmt.Fprintf(p, "line %d: %s\n", e.Line, e.Message)
	}
	if report.Malformed == 0 && len(report.Refused) > 0 {
		fmt.Fprintln(p, report.Refusals())
	}
	if report.Skipped > 0 {
		fmt.Fprintln(p, report.Skipped, "skipped")
	}
	for _, note := range report.Notes {
		fmt.Fprintf(p, "note: %s\n", note)
	}
	return p.String()
}

func dump(r io.Reader, o Options) string {
	var p printer
	return p.finish(Read(r, o, p.emit))
}

func dumpPoints(r io.Reader, o PointOptions) string {
	var p printer
	return p.finish(ReadPoints(r, o, p.emit))
}

func dumpTimes(lines string, o Options) string {
	var out strings.Builder
	for line := range strings.SplitSeq(lines, "\n") {
		result, _, _ := strings.Cut(dump(strings.NewReader(`{"time":"`+line+`"}`), o), "\n")
		if _, fault, flagged := strings.Cut(result, `\" `); flagged {
			result, _, _ = strings.Cut(fault, `" time_=`)
		}
		fmt.Fprintf(&out, "%-44s %s\n", line, result)
	}
	return out.String()
}
