package records

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/logfmt"
	"github.com/weirdb/weir/internal/ingest/rows"
	"github.com/weirdb/weir/internal/query/column"
)

const (
	// fieldBytes is counted for each field besides its name and text: a number, or punctuation.
	fieldBytes = 4
	// maxExtractedBytes leaves a row room for the line beside its fields.
	maxExtractedBytes = input.MaxRowBytes / 4
	// An idle list keeps no more than this.
	maxIdlePairs     = 256
	maxIdleTextBytes = 64 << 10
)

type pair struct {
	name  string
	value column.Value
	tag   bool
}

// Fields is a list of names and values, for one row or for many. It points at the
// text that it is given, which must not change until Reset.
type Fields struct {
	w     *Writer
	pairs []pair
	bytes int
	paid  int    // its bytes, once a row has used it
	text  []byte // what Keep has copied

	exceeded *input.LimitError
}

// Fields lends an empty list until the request ends.
func (w *Writer) Fields() *Fields {
	if w.lent == len(w.lists) {
		w.lists = append(w.lists, &Fields{w: w})
	}
	w.lent++
	return w.lists[w.lent-1]
}

// Reset empties the list.
func (f *Fields) Reset() {
	// Work that no row has paid for counts too.
	f.w.Spend(max(f.bytes, len(f.text)) - f.paid)
	f.pairs, f.bytes, f.paid, f.text, f.exceeded = f.pairs[:0], 0, 0, f.text[:0], nil
}

// Exceed marks the list as past a limit on a row. Until Reset it takes nothing more, and each row that uses it is refused.
func (f *Fields) Exceed(limit *input.LimitError) { f.exceeded = cmp.Or(f.exceeded, limit) }

// Exceeded reports whether the list is past a limit.
func (f *Fields) Exceeded() bool { return f.exceeded != nil }

func (f *Fields) close() {
	if f.Reset(); cap(f.pairs) > maxIdlePairs || cap(f.text) > maxIdleTextBytes {
		f.pairs, f.text = nil, nil
	}
	clear(f.pairs[:cap(f.pairs)])
}

// Set adds a field. Null sets nothing, and the empty name becomes "_".
func (f *Fields) Set(name string, v column.Value) {
	if f.Exceeded() {
		return
	}
	if v.Kind() == column.String {
		v = column.StringValue(repaired(v.Text()))
	}
	if !v.IsNull() {
		f.add(pair{name, v, false})
	}
}

// SetText adds a string, unless it is empty.
func (f *Fields) SetText(name, text string) {
	if text != "" {
		f.Set(name, column.StringValue(text))
	}
}

// Tag adds a tag, unless it is empty.
func (f *Fields) Tag(name, text string) {
	if text != "" && !f.Exceeded() {
		f.add(pair{name, column.StringValue(repaired(text)), true})
	}
}

// repaired does not copy text that is too long for a row anyway.
func repaired(text string) string { return input.ToUTF8(text[:min(len(text), input.MaxRowBytes)]) }

func (f *Fields) add(p pair) {
	p.name = cmp.Or(p.name, "_")
	if f.bytes += fieldBytes + len(p.name) + len(p.value.Text()); f.bytes > input.MaxRowBytes {
		f.Exceed(ErrRowSize)
	} else if len(f.pairs) < cap(f.pairs) {
		f.pairs = append(f.pairs, p)
	} else {
		f.pairs = Append(f.w, f.pairs, p, int(unsafe.Sizeof(p)))
	}
}

// Keep copies the parts, joined, to text that lasts until Reset.
func (f *Fields) Keep(parts ...string) string {
	start := len(f.text)
	for _, part := range parts {
		if f.Exceeded() || len(f.text)+len(part) > 2*input.MaxRowBytes {
			f.Exceed(ErrRowSize)
			return ""
		}
		f.text = append(f.text, part...) // Growing leaves the old array as it is.
	}
	return column.View(f.text[start:])
}

// setKept is Set for a value whose text is about to change.
func (f *Fields) setKept(name string, v column.Value) {
	switch v.Kind() {
	case column.String:
		v = column.StringValue(f.Keep(v.Text()))
	case column.JSON:
		v = column.JSONValue(f.Keep(v.Text()))
	}
	f.Set(name, v)
}

// Text returns the first string with a name, or "".
func (f *Fields) Text(name string) string {
	for i := range f.pairs {
		if p := &f.pairs[i]; p.name == name && p.value.Kind() == column.String {
			return p.value.Text()
		}
	}
	return ""
}

// Len is the number of fields.
func (f *Fields) Len() int { return len(f.pairs) }

// Remove takes out the field at a place.
func (f *Fields) Remove(place int) { f.pairs = slices.Delete(f.pairs, place, place+1) }

// Repeated sorts the list by name, and returns a name that it holds twice, or "".
func (f *Fields) Repeated() string {
	slices.SortFunc(f.pairs, func(a, b pair) int { return strings.Compare(a.name, b.name) })
	for i := 1; i < len(f.pairs); i++ {
		if f.pairs[i].name == f.pairs[i-1].name {
			return f.pairs[i].name
		}
	}
	return ""
}

// SetObject adds the members of a JSON object, flattened, or adds none and says how it is malformed.
// One that passes a limit leaves the list Exceeded instead. Unless it is nil, seen is called before each is added.
func (f *Fields) SetObject(text string, seen rows.Visitor) (fault string) {
	fault, fits := f.setAll(input.MaxRowBytes, text, seen, f.w.parseJSON)
	if !fits {
		f.Exceed(ErrRowSize)
	} else if fault != "" {
		f.Exceed(f.w.json.Limit())
	}
	if f.Exceeded() {
		return ""
	}
	return fault
}

// ExtractFrom adds the fields of a log line, if it is a JSON object or logfmt and the writer's options ask for that.
func (f *Fields) ExtractFrom(line string) {
	if !f.w.Extract || f.Exceeded() {
		return
	}
	if line = strings.TrimSpace(line); strings.HasPrefix(line, "{") {
		f.setAll(maxExtractedBytes, line, nil, f.w.parseJSON)
		return
	}
	f.setAll(maxExtractedBytes, line, nil, func(line string, visit rows.Visitor) string {
		if logfmt.Fields(line, visit) {
			return ""
		}
		return "it is not logfmt"
	})
}

func (w *Writer) parseJSON(text string, visit rows.Visitor) (fault string) {
	charged := 0
	defer func() { w.Charge(-charged) }()
	return w.json.Fields(text, visit, func(bytes int) error {
		if w.Charge(bytes - charged) {
			charged = bytes
		}
		return w.Err
	})
}

// setAll adds all the fields that parse finds, or none if it gives a fault or the list would outgrow limit.
func (f *Fields) setAll(limit int, text string, seen rows.Visitor, parse func(string, rows.Visitor) string) (fault string, fits bool) {
	before, fits := *f, len(text) <= limit
	if fits {
		fault = parse(input.ToUTF8(text), func(name string, v column.Value, spelling string) {
			if fits = fits && f.bytes+fieldBytes+len(name)+len(v.Text()) < limit; !fits {
				return
			}
			if seen != nil {
				seen(name, v, spelling)
			}
			f.setKept(name, v)
		})
	}
	if fault != "" || !fits {
		f.w.Spend(max(0, f.bytes-before.bytes))
		f.pairs, f.bytes = f.pairs[:len(before.pairs)], before.bytes
	}
	return fault, fits
}

// BytesValue stores bytes as text if they are UTF-8, and otherwise in base64.
func BytesValue(data []byte) column.Value {
	if utf8.Valid(data) {
		return column.StringValue(column.View(data))
	}
	// Anything longer is refused as a row, and need not be spelled out first.
	return column.StringValue(base64.StdEncoding.EncodeToString(data[:min(len(data), input.MaxRowBytes)]))
}
