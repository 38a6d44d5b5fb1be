// Package batches is the body in which a client sends rows that it has parsed itself.
//
// A body is a run of frames. A frame is a length, as four little-endian bytes,
// and then one batch inside a versioned, checksummed envelope.
//
// Invariants:
//   - Read holds one frame at a time, and trusts nothing in it.
//   - What Read emits meets the same limits and guarantees as what ingest.Read emits.
package batches

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/ingest"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
)

// ContentType marks a body of frames.
const ContentType = "application/vnd.weir.batches"

// maxFrameBytes holds the widest batch that a builder makes.
const maxFrameBytes = 32 << 20

var format = objstore.Format{Magic: "WBAT", Version: 1}

// Append appends the frame of b.
func Append(dst []byte, b *column.Batch) []byte {
	envelope := format.Wrap(column.AppendBatch(nil, b))
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(envelope))), envelope...)
}

// Read checks each batch in r, which must be of the given source, and hands it to emit.
// The error is an *ingest.LimitError or an *ingest.InputError, or that of emit.
func Read(r io.Reader, source string, emit func(*column.Batch) error) (ingest.Report, error) {
	report := ingest.Report{Errors: []ingest.LineError{}}
	var frame bytes.Buffer
	var total int64
	for number := 1; ; number++ {
		b, err := next(r, &frame)
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a broken stream.
			return report, nil
		}
		if err == nil {
			err = check(b, source)
		}
		if limit, ok := errors.AsType[*ingest.LimitError](err); ok {
			return report, limit
		} else if err != nil {
			return report, &ingest.InputError{Message: fmt.Sprintf("batch %d is invalid", number), Cause: err}
		}
		if total += max(int64(frame.Len()), TextBytes(b)); total > ingest.MaxRequestBytes {
			return report, exceeded("request size", ingest.MaxRequestBytes)
		}
		if err := emit(b); err != nil {
			return report, err
		}
		report.Accepted += b.Len()
	}
}

func next(r io.Reader, frame *bytes.Buffer) (*column.Batch, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(prefix[:]))
	if length > maxFrameBytes {
		return nil, exceeded("batch size", maxFrameBytes)
	}
	// The buffer grows with the bytes that arrive, not with the length that was claimed.
	frame.Reset()
	if _, err := io.CopyN(frame, r, length); err == io.EOF { //nolint:errorlint // CopyN returns it bare.
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, err
	}
	payload, err := format.Unwrap("the batch", frame.Bytes())
	if corrupt, ok := errors.AsType[*column.CorruptError](err); ok {
		return nil, corrupt.Err // The fault is the sender's, not the store's.
	} else if err != nil {
		return nil, err
	}
	decoder := codec.NewReader(payload)
	b := column.ReadBatch(decoder)
	return b, decoder.Close()
}

func exceeded(limit string, bytes int64) error {
	return &ingest.LimitError{Limit: limit, Max: memory.Size(bytes)}
}
