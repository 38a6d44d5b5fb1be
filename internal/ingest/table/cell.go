package table

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/rows"
	"github.com/weirdb/weir/internal/query/column"
)

// tableColumn is what is known of one column.
type tableColumn struct {
	name  string
	field rows.Field
	codes bool // it has ids such as 007 or versions, so its other digits are text too
	days  bool // it has dates as a spreadsheet counts them

	shown       Decimal // the marks that its values prove
	lists       bool    // it has values such as 1,2,3
	unbracketed bool    // it has numbers, so (5) is one too
	relied      Decimal // the mark by which an ambiguous value was read
	reliedOn    int     // the line of that value

	numbers, others int
	otherLine       int
	other           string // the first value that is not a number
	hasUnit         bool   // that value is an amount with a unit
}

// set gives the current row the value of a cell.
func (r *reader) set(c *tableColumn, cell string) error {
	switch {
	case c.days:
		r.out.Set(c.field, column.StringValue(fromDays(cell)))
		return nil
	case c.field.MayBeTime():
		r.out.SetSpelled(c.field, rows.Typed(cell), cell)
		return nil
	case c.codes:
		r.out.Set(c.field, column.StringValue(cell))
		return nil
	}
	v, err := r.value(c, strings.TrimSpace(cell))
	if v.Kind().IsNumber() {
		c.numbers++
	} else if c.others++; c.others == 1 {
		c.other, c.otherLine, c.hasUnit = input.Quote(cell), r.in.Line(), hasUnit(cell)
	}
	if v.IsNull() || v.Kind() == column.String {
		v = column.StringValue(cell)
	}
	r.out.Set(c.field, v)
	return err
}

// value types a cell. Text may come back as null.
func (r *reader) value(c *tableColumn, cell string) (column.Value, error) {
	if leadingDigits(cell) == len(cell) {
		return rows.Number(cell), nil
	}
	a := readAmount(cell)
	if a.marks == 0 {
		return rows.Typed(cell), nil
	}
	if a.bracketed && c.numbers == 0 && !strings.ContainsAny(cell, ".,") {
		if r.survey(); !c.unbracketed {
			return column.Value{}, nil
		}
	}
	mark, err := r.markFor(c, a, cell)
	if a.marks&mark == 0 {
		return column.Value{}, err
	}
	return a.value(mark, &r.scratch), nil
}

// markFor returns the decimal mark with which to read an amount, or none to keep it as text.
func (r *reader) markFor(c *tableColumn, a amount, cell string) (Decimal, error) {
	switch {
	case r.decimal != 0:
		return r.decimal, nil
	case a.marks == eitherMark && !a.isAmbiguous():
		return Point, nil
	case c.relied != 0 && a.shows()&^c.relied != 0:
		return 0, input.Errorf(r.in.Line(), "%s in the column %s contradicts the decimal mark with which line %d was read; correct it, or give %s",
			input.Quote(cell), input.Quote(c.name), c.reliedOn, r.decimalOptions())
	}
	r.observe(c, a)
	if a.marks == Point && !strings.Contains(cell, ",") {
		return Point, nil
	}
	r.survey()
	shown := c.shown
	if shown == 0 {
		shown = r.shown
	}
	switch {
	case c.lists && c.shown != Comma && (a.marks != eitherMark || strings.Contains(cell, ",")), c.lists && a.marks == Comma:
		return 0, nil
	case a.marks == Point:
		return Point, nil
	case a.marks == Comma:
		// Where points are in use, 1,2 is more likely a pair than a number.
		if shown&Point != 0 || r.shown&Point != 0 && r.layout.delimiter == ',' || shown == 0 && r.layout.delimiter != ';' {
			return 0, nil
		}
		return r.noted(Comma), nil
	case c.relied != 0:
		return c.relied, nil
	case c.shown == 0 && shown != Comma && r.layout.delimiter != ';' && !strings.Contains(cell, ","):
		shown = Point // Those who write decimal commas separate with semicolons.
	// Between commas, a 1,2 in another column is too weak to make 1.234 a thousand times larger.
	case shown == 0 || shown == eitherMark || c.shown == 0 && shown == Comma && r.layout.delimiter == ',':
		return 0, input.Errorf(r.in.Line(), "%s in the column %s may have decimals or thousands, and the other numbers do not settle which; give %s",
			input.Quote(cell), input.Quote(c.name), r.decimalOptions())
	}
	c.relied, c.reliedOn = shown, r.in.Line()
	return r.noted(shown), nil
}

func (r *reader) noted(mark Decimal) Decimal {
	if mark == Comma && !r.notedComma {
		r.notedComma = true
		r.out.Report.Notef("numbers are read with a decimal comma, as on line %d", r.in.Line())
	}
	return mark
}

func (r *reader) decimalOptions() string {
	return r.out.Style.Option("decimal", "point") + " or " + r.out.Style.Option("decimal", "comma")
}

func (r *reader) observe(c *tableColumn, a amount) {
	c.shown |= a.shows()
	if !c.lists {
		r.shown |= a.shows()
	}
}

// survey looks once through the rest of the current record and those ahead for
// what they show about numbers.
func (r *reader) survey() {
	if r.surveyed {
		return
	}
	r.surveyed = true
	ahead, s := r.in.Ahead(), splitter{delimiter: r.layout.delimiter}
	for cells, more := r.cells, true; more; cells = s.cells {
		for i, cell := range cells[:min(len(cells), len(r.columns))] {
			if c := &r.columns[i]; !c.field.MayBeTime() && !c.codes && s.fault == "" {
				a := readAmount(strings.TrimSpace(cell))
				c.shown, c.lists = c.shown|a.shows(), c.lists || a.list
				c.unbracketed = c.unbracketed || a.marks != 0 && !a.bracketed
			}
		}
		more, _ = s.next(ahead) // Reading meets any error again.
	}
	r.shown = 0
	for i := range r.columns {
		if c := &r.columns[i]; !c.lists {
			r.shown |= c.shown
		}
	}
}

// hasUnit reports whether a cell is a number with a currency sign, or with a short unit after it.
func hasUnit(cell string) bool {
	bare := strings.TrimFunc(cell, func(r rune) bool { return unicode.Is(unicode.Sc, r) || unicode.IsSpace(r) || r == '%' || r == '-' })
	if number, unit, _ := strings.Cut(bare, " "); len(unit) <= 3 && !strings.ContainsAny(unit, "0123456789") {
		bare = number
	}
	return bare != cell && readAmount(bare).marks != 0
}

// isCode reports whether digits would lose something as a number.
func isCode(cell string) bool { return leadingDigits(cell) == len(cell) && rows.Number(cell).IsNull() }

// holdsVersions reports whether a column's name or values show that 1.10 is not 1.1 there.
func holdsVersions(name string, values []string, report *rows.Report) bool {
	if rows.NamesVersion(name) {
		return true
	}
	at := slices.IndexFunc(values, isVersion)
	if at >= 0 && slices.ContainsFunc(values, func(cell string) bool { return !rows.Number(cell).IsNull() }) {
		report.Notef("the column %s has versions such as %s, so all of it is stored as text", input.Quote(name), input.Quote(values[at]))
	}
	return at >= 0
}

var dottedVersion = regexp.MustCompile(`^[vV]?\d+(\.\d+){2,}([-+][\w.+-]+)?$`)

// isVersion recognises 1.2.3, but not the amount 1.234.567 or the date 31.05.2026.
func isVersion(cell string) bool {
	return strings.Count(cell, ".") > 1 && dottedVersion.MatchString(cell) && !isTyped(cell)
}

// days reads a spreadsheet's count of days between 1982 and 2064. As an epoch it would fall on 1 January 1970.
func days(cell string) (float64, bool) {
	count, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	return count, err == nil && count >= 30000 && count < 60000
}

// fromDays spells a count of days as a local time, to the millisecond that spreadsheets keep.
func fromDays(cell string) string {
	count, ok := days(cell)
	if !ok {
		return cell
	}
	dayZero := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	precision := time.Millisecond
	if len(cell) < len("46146.416666667") { // Too few places were written to tell milliseconds.
		precision = time.Second
	}
	return dayZero.Add(time.Duration(count * float64(24*time.Hour))).Round(precision).Format("2006-01-02 15:04:05.000")
}
