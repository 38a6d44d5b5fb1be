// Package jsonrows reads JSON objects as rows: one a line, in an array, indented
// or run together.
//
// The parser is written by hand because this is the busiest way in. It goes from
// bytes to columns in one pass, expecting each row to have the keys of the one
// before, where a library would build a tree and then hash every key.
//
// Invariants:
//   - It accepts what encoding/json accepts, and also NaN and Infinity as the value of a key.
//   - A broken row costs only itself: reading resumes at the next.
//   - A row allocates nothing unless it has a new key.
package jsonrows

import (
	"strings"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/rows"
)

// Reader parses JSON. It remembers keys from one input to the next, so that small
// requests start warm. The zero Reader is ready to use.
type Reader struct {
	out       *rows.Writer
	visit     rows.Visitor // takes the place of out, for Fields
	afford    func(bytes int) error
	timeField string
	keys      keyTree

	scratch   []byte // an unescaped string or a compacted array
	nameBytes int    // the size of the current row's flattened names
	checkAt   int    // the size at which to call mayWiden
	fault     fault
}

// frame is what surrounds the rows.
type frame struct {
	inArray bool
	indent  int // of the line on which the next row starts
}

// Read is a rows.Parser.
func (r *Reader) Read(in *input.Stream, out *rows.Writer) error {
	if r.out != nil && r.out != out {
		return new(Reader).Read(in, out) // Keys hold the fields of one writer.
	}
	r.writeTo(out)
	defer r.shrink()
	var f frame
	for {
		text := in.Window()
		start := f.skip(text, in.Complete())
		in.Take(start)
		text = text[start:]
		if text == "" && in.Complete() {
			if f.inArray {
				out.Report.Notef("the JSON array is not closed, so the input may have been cut short")
			}
			return nil
		}
		done, err := r.row(in, text, f)
		if err == nil && !done {
			out.Abort()
			err = in.More()
		}
		if err != nil {
			return err
		}
	}
}

func (r *Reader) writeTo(out *rows.Writer) {
	if r.out != out || r.timeField != out.TimeField {
		*r = Reader{out: out, afford: out.Afford, timeField: out.TimeField}
	}
}

// Message stores the rows of a whole text, which is valid UTF-8, up to the first that is broken.
// That gives an *input.Error or an *input.LimitError, and is not stored.
func (r *Reader) Message(text string, out *rows.Writer) error {
	r.writeTo(out)
	var f frame
	for {
		if text = text[f.skip(text, true):]; text == "" && f.inArray {
			return input.Errorf(0, "invalid JSON: the array is cut short")
		} else if text == "" {
			return nil
		}
		r.keys.trim()
		r.nameBytes, r.checkAt = 0, nameBytesBetweenChecks
		var end int
		if text[0] == '{' {
			end = r.object(text, 0, &r.keys.root, 1)
		} else {
			end = r.fail(0, "an object")
		}
		var err error
		switch {
		case end > input.MaxRowBytes:
			err = input.TooLarge("row size", input.MaxRowBytes)
		case end != failed:
			err = out.End()
		case r.fault.short != nil:
			err = r.fault.short
		case r.fault.limit != nil:
			err = r.fault.limit
		default:
			err = input.Errorf(0, "%s", r.fault.describe(text))
		}
		if err != nil {
			out.Abort()
			return err
		}
		text = text[end:]
	}
}

// Fields visits the fields of text, which is valid UTF-8 and must be one object. After a fault,
// some may have been visited. Within a very wide object, afford is asked for all that the Reader holds.
// A Reader that is used for Fields cannot also Read.
func (r *Reader) Fields(text string, visit rows.Visitor, afford func(bytes int) error) (fault string) {
	defer r.shrink()
	r.visit, r.afford, r.nameBytes, r.checkAt = visit, afford, 0, nameBytesBetweenChecks
	if start := skipSpace(text, 0); start == len(text) || text[start] != '{' {
		r.fail(start, "an object")
	} else if end := r.object(text, start, &r.keys.root, 1); end != failed {
		if end = skipSpace(text, end); end == len(text) {
			return ""
		}
		r.fail(end, "the end of the line")
	}
	if r.fault.limit != nil {
		return r.fault.limit.Error()
	}
	return r.fault.describe(text)
}

// Limit returns the limit for which Fields last gave a fault, or nil if the text was malformed.
func (r *Reader) Limit() *input.LimitError { return r.fault.limit }

func (r *Reader) shrink() {
	if cap(r.scratch) > 64<<10 {
		r.scratch = nil
	}
	r.keys.trim()
}

// skip passes the white space and punctuation between rows.
func (f *frame) skip(text string, complete bool) int {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\n':
			f.indent = 0
		case ' ', '\t':
			f.indent++
		case '\r', ',', recordSeparator:
		case ']':
			if !f.inArray {
				return i
			}
			f.inArray = false
		case '[':
			// Other lines start with a bracket too, such as "[INFO] ready".
			next := skipSpace(text, i+1)
			if f.inArray || next == len(text) && !complete || next < len(text) && text[next] != '{' && text[next] != ']' {
				return i
			}
			f.inArray = true
		case input.ByteOrderMark[0]:
			if !strings.HasPrefix(text[i:], input.ByteOrderMark) {
				return i
			}
			i += len(input.ByteOrderMark) - 1
		default:
			return i
		}
	}
	return len(text)
}

// recordSeparator starts each row of an RFC 7464 sequence.
const recordSeparator = 0x1e

// row stores the row with which text starts. It is not done if the row may go on past text.
func (r *Reader) row(in *input.Stream, text string, f frame) (done bool, err error) {
	r.keys.trim()
	r.nameBytes, r.checkAt = 0, nameBytesBetweenChecks
	if text == "" || text[0] != '{' {
		r.fault = fault{want: "an object"}
		if text != "" && text[0] == '[' && skipSpace(text, 1) == len(text) {
			r.fault.at = len(text)
		}
	} else if end := r.object(text, 0, &r.keys.root, 1); end != failed {
		next := end
		for next < len(text) && (text[next] == ' ' || text[next] == '\t') {
			next++
		}
		switch {
		case end > input.MaxRowBytes:
			return false, in.RowTooLarge()
		case next == len(text) && !in.Complete():
			return false, nil
		case next == len(text) || mayFollowRow(text[next]):
			in.Take(end)
			return true, r.out.End()
		}
		r.fail(next, "the end of the line")
	}
	return r.brokenRow(in, text, f)
}

func mayFollowRow(c byte) bool {
	return c == '\n' || c == '\r' || c == ',' || c == '{' || c == ']' || c == recordSeparator || c == input.ByteOrderMark[0]
}

// Resembles reports whether a line could start a row or an array of rows, or be part of an indented one.
func Resembles(line string) bool {
	line = strings.TrimLeft(line, " \t\x1e")
	if rest, inArray := strings.CutPrefix(line, "["); inArray {
		line = strings.TrimLeft(rest, " \t")
	}
	if rest, opens := strings.CutPrefix(line, "{"); opens {
		rest = strings.TrimLeft(rest, " \t")
		return rest == "" || rest[0] == '"' || rest[0] == '}'
	}
	if len(line) <= 3 && strings.Trim(line, "]},") == "" && !strings.HasPrefix(line, ",") {
		return true
	}
	key, _, isMember := strings.Cut(line, `":`)
	return isMember && strings.LastIndexByte(key, '"') == 0 && len(key) > 1
}
