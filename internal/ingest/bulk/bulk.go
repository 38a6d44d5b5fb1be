// Package bulk reads Elasticsearch's bulk requests. A document is a row, and its _index is the source.
//
// Invariants:
//   - Each action has an Item, in order, and a bad document fails only its own.
//   - An action line that cannot be read refuses the request, since the lines after it have no known meaning.
package bulk

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/jsonwalk"
	"github.com/weirdb/weir/internal/ingest/records"
	"github.com/weirdb/weir/internal/ingest/rows"
	"github.com/weirdb/weir/internal/ingest/times"
	"github.com/weirdb/weir/internal/query/column"
)

// UnsupportedAction is the cause for which updates and deletes are refused.
const UnsupportedAction = "unsupported_action"

const (
	timestampField = "@timestamp"
	idField        = "_id"
	// Elasticsearch has the same limit on an id.
	maxIDBytes     = 512
	maxActionBytes = 64 << 10
)

var actions = []string{"index", "create", "update", "delete"}

// Item is what became of one action.
type Item struct {
	Action, Index, ID string
	Time              int64
	Timed             bool // Time is the document's own
	// Cause and Fault are empty unless the action was refused.
	Cause, Fault string
}

// MayRecur reports whether the item was stored with nothing to tell it from a later event with the same text.
func (i Item) MayRecur() bool { return i.Cause == "" && !i.Timed && i.ID == "" }

// Options say how to read a request.
type Options struct {
	Index     string // for actions that name none
	TimeField string // replaces @timestamp and the usual names
}

type reader struct {
	Options
	out    *records.Writer
	fields *records.Fields
	index  string // of the item before, to share its text
}

// Read returns the items, which are charged to the writer's Hold and stay so.
func Read(body []byte, o Options, out *records.Writer) (items []Item) {
	r := reader{Options: o, out: out, fields: out.Fields()}
	rest := column.View(body)
	for number := 1; rest != "" && out.Err == nil; number++ {
		var line, document string
		if line, rest, _ = strings.Cut(rest, "\n"); strings.TrimSpace(line) == "" {
			continue
		}
		item, err := r.action(line)
		if err != nil {
			out.Fail(&input.Error{Line: number, Message: "the action is malformed", Cause: err})
			break
		}
		if item.Action != "delete" {
			document, rest, _ = strings.Cut(rest, "\n")
			number++
		}
		r.store(&item, document, number)
		// Three times an item's size covers the slice as it grows.
		out.Fail(out.Hold.Charge(3*int(unsafe.Sizeof(item)) + len(item.Index) + len(item.ID) + len(item.Fault)))
		items = append(items, item)
	}
	return items
}

func (r *reader) action(line string) (item Item, err error) {
	if len(line) > maxActionBytes {
		return item, input.TooLarge("action size", maxActionBytes)
	}
	jsonwalk.Walk(unsafe.Slice(unsafe.StringData(line), len(line)), &err, func(j *jsonwalk.Reader) {
		for name := range j.Members() {
			known := slices.Index(actions, name)
			if known < 0 || item.Action != "" {
				item.Action = ""
				break
			}
			item.Action = actions[known]
			for key := range j.Members() {
				switch key {
				case "_index":
					item.Index = j.Text()
				case idField:
					item.ID = j.Scalar()
				default:
					j.Skip()
				}
			}
		}
		if item.Action == "" {
			j.Expected("one of index, create, update or delete")
		}
	})
	if item.Index = cmp.Or(item.Index, r.Index); item.Index != r.index {
		r.index = strings.Clone(item.Index)
	}
	item.Index, item.ID = r.index, strings.Clone(item.ID)
	return item, err
}

func (r *reader) store(item *Item, document string, line int) {
	switch item.Cause = records.Invalid; {
	case item.Action == "update" || item.Action == "delete":
		item.Cause, item.Fault = UnsupportedAction, "rows are only added, so "+item.Action+" is not supported; use index or create"
	case item.Index == "":
		item.Cause, item.Fault = records.InvalidSource, "the action has no _index, and the path names none"
	case len(item.ID) > maxIDBytes:
		item.Fault = input.TooLarge("id size", maxIDBytes).Error()
	default:
		item.Time, item.Timed, item.Fault = r.document(document, line)
	}
	if item.Fault != "" {
		r.out.Refuse(item.Cause, 1, item.Fault)
		return
	}
	r.fields.SetText(idField, item.ID)
	r.fields.ExtractFrom(cmp.Or(r.fields.Text(rows.MessageField), r.fields.Text("log"))) // Fluent Bit calls the line log.
	if item.Cause, item.Fault = "", r.out.Row(item.Index, item.Time, r.fields); item.Fault != "" {
		if item.Cause = records.InvalidSource; r.fields.Exceeded() {
			item.Cause = records.TooLarge
		}
	}
}

// document sets the fields and returns the time. One that does not parse stays a field.
func (r *reader) document(text string, line int) (nanos int64, timed bool, fault string) {
	f, names := r.fields, rows.Options{TimeField: r.TimeField}
	f.Reset()
	var clockName, clock string
	var place int
	fault = f.SetObject(text, func(name string, v column.Value, spelling string) {
		if v.IsNull() || spelling == "" || clockName == timestampField && r.TimeField == "" {
			return
		}
		if name == timestampField && r.TimeField == "" || names.TimeIndex([]string{clockName, name}) == 1 {
			clockName, clock, place = name, f.Keep(spelling), f.Len()
		}
	})
	if fault != "" || clock == "" || f.Exceeded() || r.out.Err != nil {
		return r.out.Now.UnixNano(), false, fault
	}
	nanos, err := times.Instant(clock, time.UTC, r.out.Now)
	if err != nil {
		problem := "the time " + input.Quote(clock) + " " + err.Error()
		f.SetText(rows.ErrorField, problem)
		r.out.Report.AddError(line, problem)
		return r.out.Now.UnixNano(), false, ""
	}
	f.Remove(place)
	return nanos, true, ""
}

// RefuseOldest marks the stored items that a floor on time has left out, of which only the number is known.
func RefuseOldest(items []Item, refusal rows.Refusal) {
	var stored []*Item
	for i := range items {
		if items[i].Cause == "" {
			stored = append(stored, &items[i])
		}
	}
	slices.SortStableFunc(stored, func(a, b *Item) int { return cmp.Compare(a.Time, b.Time) })
	for _, item := range stored[:min(refusal.Rows, len(stored))] {
		item.Cause, item.Fault = refusal.Cause, refusal.Message
	}
}
