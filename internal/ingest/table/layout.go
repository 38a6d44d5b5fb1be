package table

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/rows"
	"github.com/weirdb/weir/internal/ingest/times"
)

const (
	sampleRecords = 200
	// maxTitleRecords is how far down the header may be.
	maxTitleRecords = 30
)

// Layout is the shape of a table, as its first records show it.
type Layout struct {
	delimiter byte
	declared  bool // by a sep= line
	sample    []record
	header    int // the header's place in sample, or -1
	width     int // the usual number of cells
	fitting   int // how many records have it

	names      []string
	timeColumn int // or -1
}

type record struct {
	line   int
	text   string
	cells  []string
	filled int  // cells with a value
	logged bool // it starts as a log line does, with a timestamp and then words
	typed  int  // cells with a number, a date or a boolean
}

// Sniff finds the layout that best fits the window, among some delimiters. It takes nothing from in.
func Sniff(in *input.Stream, delimiters string, o *rows.Options) *Layout {
	first, _, _ := strings.Cut(in.Window(), "\n")
	declared, isDeclared := declaredDelimiter(first)
	if isDeclared {
		delimiters = declared
	}
	var best *Layout
	for _, delimiter := range []byte(delimiters) {
		if best != nil && strings.IndexByte(in.Window(), delimiter) < 0 {
			continue
		}
		l := &Layout{delimiter: delimiter, declared: isDeclared}
		l.takeSample(in.Buffered())
		l.findHeader(o)
		if best == nil || slices.Compare(l.score(), best.score()) > 0 {
			best = l
		}
	}
	return best
}

// declaredDelimiter reads the "sep=;" with which a file can tell Excel its delimiter.
func declaredDelimiter(line string) (string, bool) {
	line = strings.Trim(line, "\"\r")
	if len(line) < len("sep=;") || !strings.EqualFold(line[:4], "sep=") || line[4] > '~' || strings.Trim(line[4:], line[4:5]+`"`) != "" {
		return "", false
	}
	return line[4:5], line[4] != '"' && line[4] != ' '
}

func (l *Layout) score() []int {
	if l.width < 2 {
		return nil
	}
	named := 0
	if l.header >= 0 && len(l.names) > 1 {
		named = 1
		if l.timeColumn >= 0 {
			named = 2
		}
	}
	return []int{named, l.fitting, l.width}
}

// IsTabbed reports whether the delimiter is a tab.
func (l *Layout) IsTabbed() bool { return l.delimiter == '\t' }

func (l *Layout) takeSample(in *input.Stream) {
	if l.declared {
		_, _ = in.NextLine() // It is short, and all there.
	}
	s := splitter{delimiter: l.delimiter}
	counts := map[int]int{}
	for len(l.sample) < sampleRecords {
		if found, _ := s.next(in); !found { // Reading meets any error again.
			break
		}
		r := record{line: in.Line(), text: input.TrimLine(s.text)}
		if _, length := times.Leading(r.text); length > 0 && strings.HasPrefix(r.text[length:], " ") {
			r.logged = !strings.HasPrefix(strings.TrimLeft(r.text[length:], " "), string(l.delimiter))
		}
		if s.fault == "" && !strings.HasPrefix(r.text, "# ") {
			r.add(s.cells)
		}
		l.sample = append(l.sample, r)
		n := len(r.cells)
		if counts[n]++; n > 1 && counts[n] >= l.fitting {
			l.width, l.fitting = n, counts[n]
		}
	}
	// Records of one cell are titles if they come first, and otherwise the table has one column.
	if l.width == 0 || counts[1] > 2*l.fitting && len(l.sample[len(l.sample)-1].cells) == 1 {
		l.width, l.fitting = 1, counts[1]
	}
}

func (r *record) add(cells []string) {
	for _, cell := range cells {
		cell = strings.Clone(strings.TrimSpace(cell))
		r.cells = append(r.cells, cell)
		if cell != "" {
			r.filled++
		}
		if isTyped(cell) {
			r.typed++
		}
	}
}

func isTyped(cell string) bool {
	return !rows.Typed(cell).Kind().IsText() || readAmount(cell).marks != 0 || isDate(cell)
}

func isDate(cell string) bool {
	_, length := times.Leading(cell)
	return length > 0
}

// couldBeHeader allows years as names, which are common, but no other values.
func (r *record) couldBeHeader() bool {
	years := 0
	for _, cell := range r.cells {
		if year, err := strconv.Atoi(cell); err == nil && year >= 1900 && year <= 2100 {
			years++
		}
	}
	return r.filled > 0 && (r.typed == 0 || r.typed == years && years > 1)
}

// findHeader picks the first wide record that names the time. Failing that, it picks the
// fullest record of words above the values, since titles and group names leave gaps.
func (l *Layout) findHeader(o *rows.Options) {
	l.header, l.timeColumn = -1, -1
	used := 0 // Delimiters at the end of every line add no columns.
	for _, r := range l.sample {
		if len(r.cells) == l.width {
			used = max(used, width(r.cells))
		}
	}
	top := l.sample[:min(len(l.sample), maxTitleRecords)]
	isWide := func(r record) bool { return 2*r.filled > used }
	isValues := func(r record) bool { return isWide(r) && len(r.cells) >= used && !r.couldBeHeader() }
	values := slices.IndexFunc(top, isValues)
	l.header = slices.IndexFunc(top, func(r record) bool {
		return isWide(r) && len(r.cells) >= used && o.TimeIndex(r.cells) >= 0 && r.couldBeHeader()
	})
	// A row of values may hold the word "time", but then it is no heading for more values.
	if l.header > 0 && (l.header+1 == len(top) || values < 0) && isWide(top[0]) && len(top[0].cells) >= used {
		l.header = -1
	}
	switch {
	case l.header >= 0:
	case values < 0:
		l.header = slices.IndexFunc(top, isWide)
	default:
		for i, r := range top[:values] {
			if isWide(r) && (r.couldBeHeader() || o.TimeIndex(r.cells) >= 0) && (l.header < 0 || r.filled > top[l.header].filled) {
				l.header = i
			}
		}
		if l.header < 0 && len(top) > 0 && o.TimeIndex(top[0].cells) >= 0 && top[0].filled > 1 {
			l.header = 0
		}
	}
	l.nameColumns(used)
	l.timeColumn = o.TimeIndex(l.names)
}

func (l *Layout) nameColumns(used int) {
	l.names = make([]string, used)
	if l.header >= 0 {
		l.names = slices.Clone(l.sample[l.header].cells)
	}
	taken := map[string]int{}
	for i, name := range l.names {
		if name = norm.NFC.String(strings.Join(strings.Fields(name), " ")); name == "" {
			name = "column_" + strconv.Itoa(i+1)
		}
		if taken[name]++; taken[name] > 1 {
			name += "_" + strconv.Itoa(taken[name])
		}
		l.names[i] = name
	}
}

// Convincing reports whether the sample is a table rather than prose that has commas in it.
func (l *Layout) Convincing() bool {
	if l.declared {
		return true
	}
	if l.header < 0 || l.sample[l.header].filled < 2 {
		return false
	}
	header, body := l.sample[l.header], l.sample[l.header+1:]
	fitting, typed := 0, 0
	for _, r := range body {
		if width(r.cells) <= len(header.cells) && len(r.cells) >= width(header.cells) && (!r.logged || l.timeColumn >= 0) {
			fitting++
			typed += min(r.typed, 1)
		}
	}
	switch {
	case l.timeColumn >= 0:
		return l.header == 0 || fitting > 0 && 2*fitting >= len(body)
	case fitting == 0 || 2*fitting < len(body) || fitting < l.header/2:
		return false
	case 2*typed > fitting:
		return !slices.ContainsFunc(header.cells, func(name string) bool { return len(strings.Fields(name)) > 8 })
	}
	// With only words to go on, ask for names that no sentence would have.
	return l.header == 0 && 10*fitting >= 9*len(body) && !strings.Contains(header.text, string(l.delimiter)+" ") &&
		!slices.ContainsFunc(header.cells, func(name string) bool { return len(strings.Fields(name)) > 3 || strings.ContainsFunc(name, isProse) })
}

func isProse(r rune) bool {
	return !unicode.In(r, unicode.L, unicode.M, unicode.N) && !strings.ContainsRune(" _-.@#()/%", r)
}

// column lists the sampled values of a column.
func (l *Layout) column(i int) (values []string) {
	for _, r := range l.sample[l.header+1:] {
		if i < len(r.cells) && r.cells[i] != "" {
			values = append(values, r.cells[i])
		}
	}
	return values
}
