package rows

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/times"
	"github.com/weirdb/weir/internal/query/column"
)

// rank says how good a name's claim to be the time is. The highest wins.
type rank uint8

const (
	ordinary rank = iota
	dateOnly      // completes a time field that holds only a time of day
	lowestTime
)

var timeNames = [...]string{"_time", "ts", "@timestamp", "timestamp", "time"}

func (o *Options) rankOf(name string) rank {
	if o.TimeField == "" {
		for i, timeName := range timeNames {
			if len(name) == len(timeName) && strings.EqualFold(name, timeName) {
				return lowestTime + rank(i)
			}
		}
	} else if name == o.TimeField {
		return lowestTime + 1
	} else if strings.EqualFold(name, o.TimeField) {
		return lowestTime
	}
	if len(name) == 4 && strings.EqualFold(name, "date") {
		return dateOnly
	}
	return ordinary
}

// TimeIndex returns the place of the name that gives the time, or -1.
func (o *Options) TimeIndex(names []string) int {
	index, best := -1, dateOnly
	for i, name := range names {
		if r := o.rankOf(name); r > best {
			index, best = i, r
		}
	}
	return index
}

// heldField waits for the end of its row, when it is known which field is the time.
type heldField struct {
	Field
	value    column.Value
	spelling string
}

func (w *Writer) hold(f Field, v column.Value, spelling string) {
	if v.IsNull() {
		return
	}
	start := len(w.heldText)
	if spelling == "" {
		w.heldText = v.AppendText(w.heldText)
	}
	w.heldText = append(w.heldText, spelling...)
	spelling = column.View(w.heldText[start:]) // Growing leaves the old array as it is.
	switch v.Kind() {
	case column.String:
		v = column.StringValue(spelling)
	case column.JSON:
		v = column.JSONValue(spelling)
	}
	w.held = append(w.held, heldField{f, v, spelling})
}

// End completes the current row, taking its time from its fields.
func (w *Writer) End() error {
	var clock, date *heldField
	for i := range w.held {
		switch h := &w.held[i]; {
		case h.spelling == "":
		case h.rank == dateOnly:
			date = h
		case clock == nil || h.rank > clock.rank:
			clock = h
		}
	}
	spelling := ""
	if clock != nil {
		spelling = clock.spelling
	}
	if date != nil && times.IsClock(spelling) {
		spelling = date.spelling + " " + spelling
	} else {
		date = nil
	}
	nanos, found, err := w.timeOf(spelling)
	if err != nil {
		return err
	}
	for i := range w.held {
		if h := &w.held[i]; !found || h != clock && h != date {
			w.builder.Set(h.slot, h.value)
		}
	}
	w.held, w.heldText = w.held[:0], w.heldText[:0]
	return w.EndAt(nanos)
}

// EndSpelled completes a row of a format that has a fixed place for the time,
// which is "" if the row has none. A time that does not parse is kept as a field.
func (w *Writer) EndSpelled(spelling string) error {
	nanos, found, err := w.timeOf(spelling)
	if err != nil {
		return err
	}
	if !found && spelling != "" {
		w.builder.Set(w.builder.Slot(column.TimeName), column.StringValue(spelling))
	}
	return w.EndAt(nanos)
}

// timeOf reads a time, or flags the row and returns the arrival time. Its error refuses the input.
func (w *Writer) timeOf(spelling string) (nanos int64, found bool, err error) {
	if nanos, ok := times.UTC(spelling); ok {
		w.previous = nanos
		return nanos, true, nil
	}
	if spelling == "" {
		w.timeless++
		return w.Now.UnixNano(), false, nil
	}
	var fault error
	if stamp, ok := times.Parse(spelling); ok {
		order, err := w.orderOf(&stamp, spelling)
		if err != nil {
			return 0, false, err
		}
		nanos, fault = w.readStamp(&stamp, order, spelling)
	} else {
		nanos, fault = w.readEpoch(strings.TrimSpace(spelling))
	}
	if fault != nil {
		w.Flag("the time " + input.Quote(spelling) + " " + fault.Error())
		nanos = w.Now.UnixNano()
	} else {
		w.previous = nanos
	}
	return nanos, fault == nil, nil
}

func (w *Writer) readStamp(stamp *times.Stamp, order times.Order, spelling string) (int64, error) {
	if stamp.NoYear && !w.notedYear {
		w.notedYear = true
		w.Report.Notef("dates without a year, as on line %d, are taken to be within the past year", w.in.Line())
	}
	nanos, fault := stamp.Nanos(order, w.Zone, w.Now)
	if fault == nil {
		if stamp.Repeated || stamp.Skipped {
			nanos = w.atClockChange(stamp, nanos, spelling)
		}
		return nanos, nil
	}
	if _, ok := errors.AsType[*times.ZoneError](fault); ok {
		return 0, fmt.Errorf("%w; name the zone, as in %s", fault, w.Style.Option("tz", "America/Chicago"))
	}
	if stamp.Ordered() && w.DateOrder != 0 {
		return 0, fmt.Errorf("%w with %s", fault, w.Style.Option("date_order", w.DateOrder.String()))
	}
	return 0, fault
}

// atClockChange settles a local time that occurs twice or not at all, and notes the first of each.
func (w *Writer) atClockChange(stamp *times.Stamp, nanos int64, spelling string) int64 {
	noted, cause := &w.notedSkipped, "does not occur in %s, where the clocks go forward, so such times take the offset from before the change"
	if stamp.Repeated {
		noted, cause = &w.notedRepeated, "occurs twice in %s, where the clocks go back, so such times are the earlier one unless the row before shows the change"
		nanos = times.Following(w.previous, nanos, w.Zone)
	}
	if !*noted {
		*noted = true
		at := time.Unix(0, nanos).In(w.Zone)
		if stamp.Skipped { // Show the offset that was used.
			change, _ := at.ZoneBounds()
			at = change.Add(-time.Second)
		}
		w.Report.Notef("line %d: the time %s "+cause+"; to be exact, write an offset such as %s",
			w.in.Line(), input.Quote(spelling), w.Zone, at.Format("-07:00"))
	}
	return nanos
}

func (w *Writer) readEpoch(spelling string) (int64, error) {
	const year1973 = 1e8 * 1e9 // A smaller epoch is more often a duration or a counter.
	nanos, fault := times.Epoch(spelling)
	if fault == nil && nanos < year1973 && !w.notedEpoch {
		w.notedEpoch = true
		w.Report.Notef("line %d: the time %s is read as an epoch before 1973; if another field holds the time, give %s",
			w.in.Line(), input.Quote(spelling), w.Style.Option("time_field", "NAME"))
	}
	return nanos, fault
}

func (w *Writer) noteTimeless() {
	count := fmt.Sprintf("%d rows", w.timeless)
	if w.timeless == 1 {
		count = "1 row"
	}
	if w.TimeField != "" {
		w.Report.Notef("%s without the field %s took the arrival time", count, input.Quote(w.TimeField))
	} else {
		w.Report.Notef("%s without a time took the arrival time", count)
	}
}
