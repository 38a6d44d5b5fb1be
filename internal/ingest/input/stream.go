// Package input turns a stream of bytes into a sliding window of text for the
// parsers, and defines the limits and the errors that refuse a whole input.
//
// Invariants:
//   - The window is valid UTF-8 and ends between characters, whatever the bytes were.
//   - Text from a Stream points into its buffer, and is valid until More or NextLine.
//   - The buffer is a small multiple of MaxRowBytes or MaxLookAhead at most.
package input

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
)

// ChunkBytes is the usual size of the window. It keeps the text being parsed in the second-level cache.
const ChunkBytes = 128 << 10

// Stream is a window on an input. The zero Stream is ready to Open, and can be opened again.
type Stream struct {
	source io.Reader // nil once it has ended
	err    error
	chunk  []byte // the first buffer, kept from one input to the next

	buf          []byte
	start, ready int // the window; bytes past it await the rest of their character
	crEndsLines  bool
	notUTF8      int // the first line with a byte read as Windows-1252
	otherScript  bool

	// Lines are counted in bulk and on demand, which costs a row nothing.
	row, rowLine         int // where the last row starts; row is negative once that has left the buffer
	counted, countedLine int
}

// Options say how to read an input.
type Options struct {
	Encoding string // "" detects
	MaxBytes int64  // zero for no limit
	KeepCR   bool   // a bare carriage return never ends a line
	Style    Style
}

// Open starts reading r, and fills the window.
func (s *Stream) Open(r io.Reader, o Options) error {
	if s.chunk == nil {
		s.chunk = make([]byte, 0, ChunkBytes)
	}
	if o.MaxBytes > 0 {
		r = &limited{r, o.MaxBytes, o.MaxBytes}
	}
	*s = Stream{source: r, chunk: s.chunk, buf: s.chunk, rowLine: 1, countedLine: 1}
	s.fill()
	if s.err != nil {
		return s.err
	}
	if err := s.chooseEncoding(o); err != nil {
		return err
	}
	if isBinary(s.buf) { // By now UTF-16 and UTF-32 have lost their zeros.
		return Errorf(0, "the input is not text: it is a binary file; export its data as JSON lines or CSV")
	}
	s.crEndsLines = !o.KeepCR && mostlyCR(s.buf)
	s.admit()
	return s.err
}

// Close lets go of the reader and of any buffer that grew.
func (s *Stream) Close() { *s = Stream{chunk: s.chunk} }

// Window returns the text that has been read and not yet taken.
func (s *Stream) Window() string { return column.View(s.buf[s.start:s.ready]) }

// Complete reports whether the window holds all the rest of the input.
func (s *Stream) Complete() bool { return s.source == nil && s.err == nil }

// Err returns the error that ended the input early, if any.
func (s *Stream) Err() error { return s.err }

// Take moves past n bytes, and makes their start the position that Line reports.
func (s *Stream) Take(n int) { s.row, s.start = s.start, s.start+n }

// Line returns the number of the line on which the text last taken starts.
func (s *Stream) Line() int {
	if s.row >= s.counted {
		s.rowLine = s.countTo(s.row)
	}
	return s.rowLine
}

func (s *Stream) countTo(offset int) int {
	s.countedLine += bytes.Count(s.buf[s.counted:offset], []byte{'\n'})
	s.counted = offset
	return s.countedLine
}

// More extends a window that holds less than one row. It fails if the input is
// broken or the row is too large, and does nothing if the window is Complete.
func (s *Stream) More() error {
	if s.source == nil {
		return s.err
	}
	if s.ready-s.start > MaxRowBytes+ChunkBytes {
		return s.RowTooLarge()
	}
	into := s.buf
	if len(s.buf)-s.start > cap(s.buf)/2 {
		into = make([]byte, 0, 2*cap(s.buf)) // Doubling keeps the retries of a long row linear.
	}
	s.slide(into)
	return s.err
}

// RowTooLarge returns the error for the row at the start of the window.
func (s *Stream) RowTooLarge() error {
	s.Take(0)
	return &LimitError{"row size", Size(MaxRowBytes), s.Line()}
}

// NextLine takes the next line that is not blank, without its trailing white
// space. It returns "" at the end of the input.
func (s *Stream) NextLine() (string, error) {
	for {
		window := s.Window()
		line, _, found := strings.Cut(window, "\n")
		if !found && !s.Complete() {
			if err := s.More(); err != nil {
				return "", err
			}
			continue
		}
		s.row = s.start
		if len(strings.TrimSuffix(line, "\r")) > MaxRowBytes {
			return "", s.RowTooLarge()
		}
		s.Take(min(len(line)+1, len(window)))
		if line = TrimLine(line); line != "" || !found {
			return line, nil
		}
	}
}

// ByteOrderMark also turns up inside inputs that were joined from several files.
const ByteOrderMark = "\ufeff"

// TrimLine removes trailing white space and a leading byte-order mark.
func TrimLine(line string) string {
	return strings.TrimRight(strings.TrimPrefix(line, ByteOrderMark), " \t\r\n")
}

// Ahead returns a stream over about MaxLookAhead bytes from the start of the window.
// It takes nothing from s, and text already taken stays valid.
func (s *Stream) Ahead() *Stream {
	if s.source != nil && s.ready-s.start < MaxLookAhead {
		s.slide(make([]byte, 0, MaxLookAhead+ChunkBytes))
	}
	return s.Buffered()
}

// Buffered returns a stream over the window, without any last line that is cut short.
func (s *Stream) Buffered() *Stream {
	text := s.buf[s.start:s.ready]
	if end := bytes.LastIndexByte(text, '\n'); end >= 0 && !s.Complete() {
		text = text[:end+1]
	}
	line := s.lineAt(s.start)
	return &Stream{buf: text, ready: len(text), rowLine: line, countedLine: line}
}

func (s *Stream) lineAt(offset int) int {
	return s.countedLine + bytes.Count(s.buf[s.counted:offset], []byte{'\n'})
}

// slide moves the window to the front of a buffer, and fills the rest.
func (s *Stream) slide(into []byte) {
	s.Line()
	s.countTo(s.start)
	s.buf = append(into[:0], s.buf[s.start:]...)
	s.ready -= s.start
	s.start, s.counted, s.row = 0, 0, -1
	s.fill()
	s.admit()
}

// fill is not io.ReadFull, which reports a short input and a truncated one alike.
func (s *Stream) fill() {
	for s.source != nil && len(s.buf) < cap(s.buf) {
		n, err := s.source.Read(s.buf[len(s.buf):cap(s.buf)])
		s.buf = s.buf[:len(s.buf)+n]
		if err == nil {
			continue
		}
		s.source = nil
		if err != io.EOF { //nolint:errorlint // A wrapped EOF is a broken stream.
			s.err = refusal(err)
		}
	}
}

func refusal(err error) error {
	_, limit := errors.AsType[*LimitError](err)
	if _, known := errors.AsType[*Error](err); known || limit {
		return err
	}
	return &Error{Message: "the input cannot be read to its end", Cause: err}
}

// limited fails past its limit, where io.LimitReader would end quietly.
type limited struct {
	reader    io.Reader
	max, left int64
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.reader.Read(p)
	if l.left -= int64(n); l.left < 0 {
		return 0, &LimitError{Limit: "request size", Max: Size(l.max)}
	}
	return n, err
}
