// Package jsonwalk walks JSON whose shape is known, without building a tree.
//
// Invariants:
//   - null reads as an empty value of whatever type is asked for.
//   - The first error is kept, where the whole request shares it, and ends every walk.
//   - Text points into the input unless it had escapes, and may not be UTF-8.
package jsonwalk

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/query/column"
)

// maxTextDepth is just short of the depth at which the decoder gives up on a text.
const maxTextDepth = 9999

// Reader is a place in a JSON text. Each value must be read or skipped exactly once.
type Reader struct {
	data    []byte
	decoder jsontext.Decoder
	err     *error
}

// Walk calls read to read the one value that data must hold.
func Walk(data []byte, err *error, read func(*Reader)) {
	r := &Reader{data: data, err: err}
	r.decoder.Reset(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if read(r); len(bytes.TrimLeft(data[r.decoder.InputOffset():], " \t\r\n")) > 0 {
		r.Expected("the end")
	}
}

// Expected refuses the input, saying what should have been at this place.
func (r *Reader) Expected(what string) {
	if *r.err == nil {
		*r.err = input.Errorf(0, "invalid JSON at %s, near byte %d: expected %s",
			input.Quote(string(r.decoder.StackPointer())), r.decoder.InputOffset()+1, what)
	}
}

func (r *Reader) ok(err error) bool {
	if err == nil || *r.err != nil {
		return *r.err == nil
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		*r.err = input.Errorf(0, "invalid JSON: the text is cut short")
	} else if ok {
		*r.err = input.Errorf(0, "invalid JSON at byte %d: %.100v", syntax.ByteOffset+1, syntax.Err)
	} else {
		*r.err = &input.Error{Message: "invalid JSON", Cause: err}
	}
	return false
}

// Kind is the first byte of the next value, with '0' for any number. It is zero after an error.
func (r *Reader) Kind() byte {
	if *r.err != nil {
		return 0
	}
	kind := r.decoder.PeekKind()
	if kind == 0 {
		r.token()
	}
	return byte(kind)
}

func (r *Reader) token() bool {
	_, err := r.decoder.ReadToken()
	return r.ok(err)
}

// enter reads the opening bracket of a value that is not null.
func (r *Reader) enter(bracket byte, what string) bool {
	kind := r.Kind()
	if kind != bracket && kind != 'n' {
		r.Expected(what)
		return false
	}
	return r.token() && kind == bracket
}

// more reads a closing bracket, or reports that another value comes first.
func (r *Reader) more() bool {
	kind := r.Kind()
	if kind == '}' || kind == ']' {
		r.token()
		return false
	}
	return *r.err == nil
}

// Members yields the name of each member of an object, whose value the caller reads.
func (r *Reader) Members() iter.Seq[string] {
	return func(yield func(string) bool) {
		for open := r.enter('{', "an object"); open && r.more(); {
			open = yield(r.Text())
		}
	}
}

// Items yields the place of each item of an array, which the caller reads.
func (r *Reader) Items() iter.Seq[int] {
	return func(yield func(int) bool) {
		for place, open := 0, r.enter('[', "an array"); open && r.more(); place++ {
			open = yield(place)
		}
	}
}

// Skip passes a value, which may nest up to input.MaxDepth, and returns it as it was written.
func (r *Reader) Skip() []byte { return r.skip(input.MaxDepth) }

// SkipDeep is Skip for a part of one record, whose caller refuses that record alone if it nests too deeply.
func (r *Reader) SkipDeep() []byte { return r.skip(maxTextDepth - r.decoder.StackDepth()) }

func (r *Reader) skip(levels int) []byte {
	start, depth := r.decoder.InputOffset(), r.decoder.StackDepth()
	for *r.err == nil && r.token() && r.decoder.StackDepth() > depth {
		if r.decoder.StackDepth() > depth+levels {
			*r.err = input.TooDeep()
		}
	}
	if *r.err != nil {
		return nil
	}
	return bytes.TrimLeft(r.data[start:r.decoder.InputOffset()], ",: \t\r\n")
}

// Text reads a string.
func (r *Reader) Text() string {
	kind := r.Kind()
	if kind != '"' && kind != 'n' {
		r.Expected("a string")
	}
	quoted := r.Skip()
	switch {
	case len(quoted) == 0 || kind == 'n':
		return ""
	case bytes.IndexByte(quoted, '\\') < 0:
		return column.View(quoted[1 : len(quoted)-1])
	case len(quoted) > len(`\u0000`)*input.MaxRowBytes:
		return column.View(quoted) // No row can hold it, with or without its escapes.
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // Its only remaining error is for bytes that it has replaced.
	return column.View(text)
}

// Scalar reads a string, or a number or a boolean as it was written.
func (r *Reader) Scalar() string {
	switch r.Kind() {
	case '0', 't', 'f':
		return column.View(r.Skip())
	}
	return r.Text()
}

// Bool reads true or false.
func (r *Reader) Bool() bool {
	text := r.Scalar()
	if text != "" && text != "true" && text != "false" {
		r.Expected("true or false")
	}
	return text == "true"
}

// Integer reads a whole number, which may be quoted, as an Int or a Uint.
func (r *Reader) Integer() column.Value {
	text := r.Scalar()
	v := column.ParseNumber(cmp.Or(text, "0"))
	if v.Kind() == column.Float && strings.ContainsAny(text, ".eE") {
		v, _ = column.WholeNumber(v.Float())
	}
	if v.Kind() != column.Int && v.Kind() != column.Uint {
		r.Expected("an integer of at most 64 bits")
	}
	return v
}

// Int reads a signed Integer.
func (r *Reader) Int() int64 {
	v := r.Integer()
	if v.Kind() == column.Uint {
		r.Expected("a signed 64-bit integer")
	}
	return v.Int()
}

// Uint reads an Integer that is not negative.
func (r *Reader) Uint() uint64 {
	v := r.Integer()
	if v.Kind() == column.Int && v.Int() < 0 {
		r.Expected("an integer that is not negative")
	}
	return v.Word()
}

// Float reads a number, which may be quoted, or "NaN", "Infinity" or "-Infinity".
func (r *Reader) Float() float64 {
	f, err := strconv.ParseFloat(cmp.Or(r.Scalar(), "0"), 64)
	if err != nil {
		r.Expected("a number")
	}
	return f
}

// Base64 reads bytes in either alphabet, with or without padding.
func (r *Reader) Base64() []byte {
	text, alphabet := strings.TrimRight(r.Text(), "="), base64.RawStdEncoding
	if strings.ContainsAny(text, "-_") {
		alphabet = base64.RawURLEncoding
	}
	data, err := alphabet.DecodeString(text[:min(len(text), 2*input.MaxRowBytes)]) // No row can hold even that much.
	if err != nil {
		r.Expected("base64")
	}
	return data
}
