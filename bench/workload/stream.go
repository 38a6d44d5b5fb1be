package workload

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"slices"
	"time"
)

const (
	timeAt      = len(`{"time":"`)
	traceKey    = `"trace_id":"`
	traceDigits = 32
)

// Stream is an endless series of rows that costs little to make. Each is a line of a dataset, taken in turn,
// with a new time and a new trace id. A row depends only on its number, and 1% are late.
type Stream struct {
	// The first Rows rows arrive evenly over Span, and later ones go on at that pace.
	Span Range
	Rows int64
	// MaxLate bounds how long before its arrival a row is dated. None is dated before Span.
	MaxLate time.Duration

	path string
	// starts has the offset of each line and of the file's end, and traceAt that of each trace id in its line.
	starts  []int64
	traceAt []uint16
}

// NewStream indexes a dataset, and returns a stream that is like it.
func NewStream(dataset Dataset) (Stream, error) {
	s := Stream{Span: Day, Rows: dataset.Rows, MaxLate: maxLate, path: dataset.Path, starts: make([]int64, 1, dataset.Rows+1)}
	file, err := os.Open(dataset.Path)
	if err != nil {
		return s, err
	}
	defer file.Close()
	for lines := bufio.NewReaderSize(file, 1<<20); ; {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return s, nil
		} else if err != nil {
			return s, err
		}
		s.traceAt = append(s.traceAt, uint16(bytes.Index(line, []byte(traceKey))+len(traceKey)))
		s.starts = append(s.starts, s.starts[len(s.starts)-1]+int64(len(line)))
	}
}

// Over returns the stream at another pace.
func (s Stream) Over(span Range, rows int64) Stream {
	s.Span, s.Rows = span, rows
	return s
}

// Arrival returns when a row arrives, in Unix milliseconds.
func (s Stream) Arrival(row int64) int64 {
	return s.Span.Start + int64(float64(row)/float64(s.Rows)*float64(s.Span.End-s.Span.Start))
}

// Time returns what a row is dated.
func (s Stream) Time(row int64) int64 {
	at := s.Arrival(row)
	if lot := scramble(^uint64(row)); lot%100 == 0 {
		at -= int64(lot>>8) % (min(at-s.Span.Start, s.MaxLate.Milliseconds()) + 1)
	}
	return at
}

// Append appends the rows from first up to end.
func (s Stream) Append(dst []byte, first, end int64) ([]byte, error) {
	file, err := os.Open(s.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var stamp stamper
	for row, lines := first, int64(len(s.traceAt)); row < end; {
		from := row % lines
		to := min(from+end-row, lines)
		size := int(s.starts[to] - s.starts[from])
		dst = slices.Grow(dst, size)[:len(dst)+size]
		read := dst[len(dst)-size:]
		if _, err := file.ReadAt(read, s.starts[from]); err != nil {
			return nil, err
		}
		for i := from; i < to; i, row = i+1, row+1 {
			line := read[s.starts[i]-s.starts[from]:]
			stamp.put(line[timeAt:], s.Time(row))
			putTraceID(line[s.traceAt[i]:], row)
		}
	}
	return dst, nil
}

// Lookup returns the query that counts one row by its trace id, and a range that holds the row.
func (s Stream) Lookup(row int64) (Query, Range) {
	var id [traceDigits]byte
	putTraceID(id[:], row)
	return Query{ID: "lookup", Kind: Total, DQL: `L::access:(count(*)) { trace_id = "` + string(id[:]) + `" }`}, Range{s.Time(row), s.Time(row) + 1}
}

func putTraceID(dst []byte, row int64) {
	var id [traceDigits / 2]byte
	binary.BigEndian.PutUint64(id[:], scramble(2*uint64(row)))
	binary.BigEndian.PutUint64(id[8:], scramble(2*uint64(row)+1))
	hex.Encode(dst, id[:])
}

// scramble is SplitMix64's function, which gives no two numbers the same result.
func scramble(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// stamper overwrites timestamps, and formats the date only when the second changes.
type stamper struct {
	second int64
	prefix []byte
}

func (s *stamper) put(dst []byte, ms int64) {
	if ms/1000 != s.second {
		s.second, s.prefix = ms/1000, time.UnixMilli(ms).UTC().AppendFormat(s.prefix[:0], "2006-01-02T15:04:05.")
	}
	digits := dst[copy(dst, s.prefix):]
	digits[0], digits[1], digits[2] = '0'+byte(ms/100%10), '0'+byte(ms/10%10), '0'+byte(ms%10)
}
