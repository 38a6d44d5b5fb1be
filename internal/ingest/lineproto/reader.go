// Package lineproto reads InfluxDB line protocol, with Guance's additions.
//
// The parser is its own because InfluxDB's rejects those additions: arrays, and
// bytes written as "base64"b.
//
// A bad line is reported and not stored, and the lines after it are read.
package lineproto

import (
	"strconv"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/records"
	"github.com/weirdb/weir/internal/ingest/times"
)

// Options say how to read points.
type Options struct {
	Unit      time.Duration // of timestamps; zero chooses by size
	SourceTag string
	// SkipLarge refuses only the line, not the whole input, if it is too large for a row.
	SkipLarge bool
}

// Read parses a stream to its end.
func Read(in *input.Stream, o Options, out *records.Writer) {
	var p point
	fields := out.Fields()
	for out.Err == nil {
		found, err := next(in, &p)
		if !found {
			if o.SkipLarge && skipLarge(in, err, out) {
				continue
			}
			out.Fail(err)
			return
		}
		nanos := o.timeOf(&p, out.Now)
		if p.fault == "" {
			fields.Reset()
			for _, tag := range p.tags {
				fields.Tag(tag.name, tag.value.Text())
			}
			for _, field := range p.fields {
				fields.Set(field.name, field.value)
			}
			p.fault = out.Point(p.measurement, o.SourceTag, nanos, fields)
		} else {
			out.Refuse(records.Invalid, 1, p.fault)
		}
		if p.fault != "" {
			out.Report.AddError(in.Line(), "invalid line protocol: "+p.fault)
		}
	}
}

// next takes the next point, passing over blank lines and comments.
func next(in *input.Stream, p *point) (found bool, err error) {
	for {
		text := strings.TrimLeft(in.Window(), " \t\r\n")
		in.Take(len(in.Window()) - len(text))
		var end int
		isComment := strings.HasPrefix(text, "#")
		if isComment {
			line, _, _ := strings.Cut(text, "\n")
			end = len(line)
		} else {
			end = p.parse(text)
		}
		switch {
		case end > input.MaxRowBytes:
			return false, in.RowTooLarge()
		case (end == len(text) || p.cut && !isComment) && !in.Complete():
			if err := in.More(); err != nil {
				return false, err
			}
		case text == "":
			return false, nil
		default:
			if in.Take(end); !isComment {
				return true, nil
			}
		}
	}
}

// timeOf returns the point's time, or gives the point a fault.
func (o *Options) timeOf(p *point, now time.Time) int64 {
	if p.timestamp == "" || p.fault != "" {
		return now.UnixNano()
	}
	count, err := strconv.ParseInt(p.timestamp, 10, 64)
	if err != nil {
		p.fail("the timestamp " + input.Quote(p.timestamp) + " is not a 64-bit integer")
		return 0
	}
	nanos, err := times.Count(count, o.Unit)
	if err != nil {
		p.fail("the timestamp " + p.timestamp + " " + err.Error() + "; check the precision")
	}
	return nanos
}
