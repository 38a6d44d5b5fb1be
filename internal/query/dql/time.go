package dql

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/plan"
)

const (
	autoPoints = 360
	week       = 7 * plan.Day
	// mondayOffset moves the epoch, a Thursday, back to the Monday before it.
	mondayOffset = 3 * plan.Day
)

// derivedSteps are the steps below a day that are chosen automatically. Each is a multiple of a summary's slice.
var derivedSteps = []time.Duration{
	10 * time.Second, 20 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour,
}

// nanoseconds clamps t to the times that rows can have.
func nanoseconds(t time.Time) int64 {
	switch {
	case t.Before(time.Unix(0, column.MinTime)):
		return column.MinTime
	case t.After(time.Unix(0, column.MaxTime)):
		return column.MaxTime
	}
	return t.UnixNano()
}

// epoch reads a number as seconds, milliseconds, microseconds or nanoseconds, by its size.
func epoch(v column.Value) (t, unit int64) {
	unit = 1e9
	for _, limit := range []float64{1e10, 1e13, 1e16} {
		if math.Abs(v.Float()) >= limit {
			unit /= 1000
		}
	}
	switch rough := v.Float() * float64(unit); {
	case rough <= float64(column.MinTime):
		return column.MinTime, unit
	case rough >= float64(column.MaxTime):
		return column.MaxTime, unit
	case v.Kind() == column.Int:
		return v.Int() * unit, unit
	}
	whole, fraction := math.Modf(v.Float())
	// A float this large is good to about a microsecond.
	return int64(whole)*unit + int64(math.Round(fraction*float64(unit)/1e3))*1e3, unit
}

// ParseInstant reads an epoch in any unit, or a date with an optional time and
// offset. It is for times that a person types into a query or an option.
func ParseInstant(text string, zone *time.Location) (time.Time, bool) {
	if n := column.ParseNumber(text); !n.IsNull() {
		t, _ := epoch(n)
		return time.Unix(0, t), true
	}
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

func (c *compiler) now() int64 { return nanoseconds(c.request.Now) }

func (c *compiler) point(node syntax.Expr) int64 {
	switch p := node.(type) {
	case *syntax.Duration:
		return nanoseconds(c.request.Now.Add(-p.Value))
	case *syntax.Int:
		t, _ := epoch(column.IntValue(p.Value))
		return t
	case *syntax.Date:
		v := p.Value
		if p.Absolute {
			return nanoseconds(v)
		}
		return nanoseconds(time.Date(v.Year(), v.Month(), v.Day(), v.Hour(), v.Minute(), v.Second(), v.Nanosecond(), c.request.Zone))
	}
	c.fail(node, "expected a duration, an epoch or a date", "")
	return 0
}

// timeRange returns the range of the text, else of the request, else all time.
func (c *compiler) timeRange(clause *syntax.Time) column.Range {
	r := column.AllTime
	if !c.request.Start.IsZero() {
		r = column.Range{Start: nanoseconds(c.request.Start), End: c.now()}
	}
	if !c.request.End.IsZero() {
		r.End = nanoseconds(c.request.End)
	}
	if clause.Preset != "" {
		return c.preset(clause.Preset)
	}
	if clause.From != nil {
		r = column.Range{Start: c.point(clause.From), End: c.now()}
	}
	if clause.To != nil {
		r.End = c.point(clause.To)
	}
	if r.Start > r.End {
		message := "the range starts after it ends: " + plan.FormatRange(r)
		if clause.From == nil && clause.To == nil {
			c.failRequest("%s", message)
		}
		c.fail(clause, message, "the earlier time comes first, as in [2h:1h]; a step goes in the third slot, as in [1h::5m]")
	}
	return r
}

func (c *compiler) preset(preset syntax.Preset) column.Range {
	year, month, day := c.request.Now.In(c.request.Zone).Date()
	midnight := func(month time.Month, day int) int64 {
		return plan.Midnight(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).UnixNano(), c.request.Zone)
	}
	monday := day - (int(c.request.Now.In(c.request.Zone).Weekday())+6)%7
	switch preset {
	case syntax.Today:
		return column.Range{Start: midnight(month, day), End: c.now()}
	case syntax.Yesterday:
		return column.Range{Start: midnight(month, day-1), End: midnight(month, day)}
	case syntax.ThisWeek:
		return column.Range{Start: midnight(month, monday), End: c.now()}
	case syntax.LastWeek:
		return column.Range{Start: midnight(month, monday-7), End: midnight(month, monday)}
	case syntax.ThisMonth:
		return column.Range{Start: midnight(month, 1), End: c.now()}
	}
	return column.Range{Start: midnight(month-1, 1), End: midnight(month, 1)}
}

func isClosed(r column.Range) bool { return r.Start > column.MinTime && r.End < column.MaxTime }

// bucketsOf aligns a step in the request's zone.
func (c *compiler) bucketsOf(step int64, r column.Range) plan.Buckets {
	at := c.request.Now
	if r.End < column.MaxTime {
		at = time.Unix(0, r.End)
	}
	at = at.In(c.request.Zone)
	b := plan.Buckets{Step: step}
	if step%week == 0 {
		b.Offset = mondayOffset
	}
	if since, until := at.ZoneBounds(); step%plan.Day == 0 && (!since.IsZero() || !until.IsZero()) {
		b.Calendar = c.request.Zone
		return b
	}
	_, offset := at.Zone()
	b.Offset = (b.Offset + int64(offset)*int64(time.Second)) % step
	return b
}

// deriveStep returns the smallest usual step that gives r at most this many points.
func (c *compiler) deriveStep(r column.Range, points int) int64 {
	fits := func(step int64) bool { return new(c.bucketsOf(step, r)).Count(r) <= uint64(points) }
	for _, step := range derivedSteps {
		if fits(int64(step)) {
			return int64(step)
		}
	}
	days := max(1, int64(uint64(r.End-r.Start)/uint64(plan.Day)/uint64(points)))
	for days < plan.MaxStep/plan.Day && !fits(days*plan.Day) {
		days++
	}
	return min(days, plan.MaxStep/plan.Day) * plan.Day
}

// buckets returns the step of the text, else of the request, else one derived from its most points, else none.
func (c *compiler) buckets(clause *syntax.Time, r column.Range) plan.Buckets {
	step, points := c.request.Interval, c.request.MaxPoints
	if clause.Step != nil {
		step = clause.Step.Value
	} else if clause.AutoStep && points == 0 {
		points = autoPoints
	}
	if clause.Step == nil && step == 0 {
		if points == 0 {
			return plan.Buckets{}
		}
		step = time.Duration(c.deriveStep(c.closed(r), min(points, MaxPoints)))
	}
	if step < time.Millisecond || int64(step) > plan.MaxStep {
		panic(refusal{c.stepError("a step must be between 1ms and 10y", "")})
	}
	b := c.bucketsOf(int64(step), r)
	if isClosed(r) && b.Count(r) > MaxPoints {
		panic(refusal{c.tooManyPoints(r)})
	}
	return b
}

func (c *compiler) stepError(message, hint string) error {
	if clause := c.query.Time; clause != nil && clause.Step != nil {
		return c.errorAt(clause.Step, message, hint)
	} else if hint != "" {
		message += "; " + hint
	}
	return &RequestError{message}
}

func (c *compiler) tooManyPoints(r column.Range) error {
	step := syntax.Format(&syntax.Duration{Value: time.Duration(c.deriveStep(r, MaxPoints))})
	return c.stepError(fmt.Sprintf("this step gives more than %d points for each series", MaxPoints),
		"use a step of "+step+" or more, or a shorter range")
}

// closed replaces the open ends of r by those of the stored rows.
func (c *compiler) closed(r column.Range) column.Range {
	if isClosed(r) {
		return r
	}
	data := c.extentOf(r)
	if data.Empty() {
		data = column.Range{Start: c.now(), End: c.now()}
	}
	if r.Start <= column.MinTime {
		r.Start = data.Start
	}
	if r.End >= column.MaxTime {
		r.End = data.End
	}
	return r
}
