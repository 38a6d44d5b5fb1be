package rows

import (
	"errors"
	"math/bits"
	"strings"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/times"
	"github.com/weirdb/weir/internal/query/column"
)

// dateOrder is what the dates so far show about the order of day, month and year.
type dateOrder struct {
	possible    times.Order // the orders that fit every date
	witness     string      // the date that last narrowed them
	witnessLine int
	reliedOn    int // the first line whose date had to be read by them
	lookedAhead bool
	probing     bool // this Writer is looking ahead for another
}

var errSettled = errors.New("the order of dates is settled")

func isSingle(o times.Order) bool { return bits.OnesCount8(uint8(o)) == 1 }

// orderOf returns the orders in which to read a stamp, which all give one date.
func (w *Writer) orderOf(stamp *times.Stamp, spelling string) (times.Order, error) {
	if !stamp.Ordered() || w.DateOrder != 0 {
		return w.DateOrder, nil
	}
	d, valid := &w.dates, stamp.Orders(w.Now)
	if valid == 0 {
		return 0, nil
	}
	if d.possible&valid == 0 && d.reliedOn != 0 {
		return 0, input.Errorf(w.in.Line(), "the date %s contradicts the order, %s, in which line %d was read; correct it, or give %s",
			input.Quote(spelling), d.possible, d.reliedOn, w.orderOptions(d.possible|valid))
	}
	if d.possible&valid != d.possible {
		d.possible, d.witness, d.witnessLine = d.possible&valid, strings.Clone(spelling), w.in.Line()
	}
	switch {
	case d.probing && isSingle(d.possible):
		return 0, errSettled
	case d.probing || stamp.Agree(valid):
		return valid, nil
	case d.reliedOn != 0:
		return d.possible, nil
	}
	if !isSingle(d.possible) && !d.lookedAhead {
		w.lookAhead()
	}
	switch {
	case isSingle(d.possible):
		w.Report.Notef("dates are read as %s, as %s on line %d shows", d.possible, input.Quote(d.witness), d.witnessLine)
	case stamp.Dotted && d.possible&times.DMY != 0:
		d.possible = times.DMY
		w.Report.Notef("dates with dots are read as dmy; if the month comes first, give %s", w.orderOptions(times.MDY))
	default:
		return 0, input.Errorf(w.in.Line(), "the date %s can be read in more than one order, and the other dates do not settle which; give %s",
			input.Quote(spelling), w.orderOptions(valid))
	}
	d.reliedOn = w.in.Line()
	return d.possible, nil
}

// lookAhead parses the coming rows, storing nothing, until one settles the order.
// Only their times count: a date inside a message may follow another custom.
func (w *Writer) lookAhead() {
	var probe Writer
	probe.Open(w.in.Ahead(), w.Options, func(*column.Batch) error { return nil })
	defer probe.Close()
	probe.dates, probe.dates.probing = w.dates, true
	if err := probe.Run(w.parser); errors.Is(err, errSettled) {
		w.dates, w.dates.probing = probe.dates, false
	}
	w.dates.lookedAhead = true
}

func (w *Writer) orderOptions(orders times.Order) string {
	var options []string
	for order := range orders.Each {
		options = append(options, w.Style.Option("date_order", order.String()))
	}
	return strings.Join(options, " or ")
}
