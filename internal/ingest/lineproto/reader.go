// Package lineproto reads InfluxDB line protocol, with Guance's additions.
//
// The parser is its own because InfluxDB's rejects those additions: arrays, and
// bytes written as "base64"b.
//
// Invariants:
//   - A bad line is reported and not stored, and the lines after it are read.
//   - Memory is bounded however many sources an input has.
package lineproto

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/rows"
	"github.com/weirdb/weir/internal/ingest/times"
	"github.com/weirdb/weir/internal/query/column"
)

// measurementTag keeps the measurement of a point whose source comes from a tag.
const measurementTag = "measurement"

// Options say how to read points.
type Options struct {
	Unit      time.Duration // of timestamps; zero chooses by size
	Now       time.Time
	SourceTag string
}

// Read parses a stream to its end.
func Read(in *input.Stream, o Options, report *rows.Report, emit func(*column.Batch) error) error {
	out := sources{emit: emit, builders: map[string]*column.Builder{}}
	defer out.release()
	var p point
	for {
		found, err := next(in, &p)
		if err != nil {
			return err
		}
		if !found {
			return wrap(out.flush())
		}
		nanos := o.timeOf(&p)
		if p.fault != "" {
			report.AddError(in.Line(), "invalid line protocol: "+p.fault)
			continue
		}
		if err := out.add(o.sourceOf(&p), &p, nanos); err != nil {
			return wrap(err)
		}
		report.Accepted++
	}
}

func wrap(emitErr error) error {
	if emitErr != nil {
		return fmt.Errorf("storing rows: %w", emitErr)
	}
	return nil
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
func (o *Options) timeOf(p *point) int64 {
	if p.timestamp == "" || p.fault != "" {
		return o.Now.UnixNano()
	}
	count, err := strconv.ParseInt(p.timestamp, 10, 64)
	if err != nil {
		p.fail("the timestamp " + input.Quote(p.timestamp) + " is not a 64-bit integer")
		return 0
	}
	unit := int64(o.Unit)
	if unit == 0 {
		unit = unitBySize(count)
	}
	if count < column.MinTime/unit || count >= column.MaxTime/unit {
		p.fail("the timestamp " + p.timestamp + " " + times.ErrRange.Error() + "; check the precision")
	}
	return count * unit
}

func unitBySize(count int64) int64 {
	switch size := max(count, -count); {
	case size < 1e10:
		return 1e9
	case size < 1e13:
		return 1e6
	case size < 1e16:
		return 1e3
	}
	return 1
}

func (o *Options) sourceOf(p *point) string {
	if o.SourceTag != "" {
		for _, tag := range p.tags {
			if tag.name == o.SourceTag {
				p.tags = append(p.tags, pair{measurementTag, column.StringValue(p.measurement)})
				return tag.value.Text()
			}
		}
	}
	return p.measurement
}
