package ingest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/weirdb/weir/internal/ingest/input"
)

// maxZstdWindow bounds a decoder's memory. It covers every level up to 20.
const maxZstdWindow = 32 << 20

// Decoders have large tables, so they are reused.
var (
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	zstdReaders = sync.Pool{New: func() any {
		// With a concurrency of one it starts no goroutine, so it needs no Close.
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow), zstd.WithDecoderMaxMemory(maxZstdWindow))
		if err != nil {
			panic(err)
		}
		return decoder
	}}
)

// Decompress undoes a Content-Encoding: identity, gzip, zstd or deflate. With "" it
// recognises gzip and zstd by their first bytes. Damaged or truncated data gives an
// *InputError, here or from Read. Close does not close r.
func Decompress(r io.Reader, encoding string) (io.ReadCloser, error) {
	encoding = strings.ToLower(strings.TrimSpace(encoding))
	if encoding == "identity" {
		return io.NopCloser(r), nil
	}
	// The smallest buffer is enough to peek, and larger reads go past it.
	peeker := bufio.NewReaderSize(r, 16)
	magic, err := peeker.Peek(4)
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a broken stream.
		return nil, &InputError{Message: "the input cannot be read", Cause: err}
	}
	if encoding == "" {
		if encoding = sniffCompression(magic); encoding == "" {
			return io.NopCloser(peeker), nil
		}
	}
	d := &decompressor{encoding: encoding, release: func() {}}
	source := bufio.NewReaderSize(peeker, 16<<10)
	switch encoding {
	case "gzip", "x-gzip":
		decoder := gzipReaders.Get().(*gzip.Reader)
		d.reader, d.release, err = decoder, func() { gzipReaders.Put(decoder) }, decoder.Reset(source)
	case "zstd":
		decoder := zstdReaders.Get().(*zstd.Decoder)
		d.reader, err = decoder, decoder.Reset(source)
		d.release = func() {
			_ = decoder.Reset(nil) // It only lets go of the source.
			zstdReaders.Put(decoder)
		}
	case "deflate":
		// HTTP means the zlib format by this name, but some clients send bare deflate.
		if len(magic) >= 2 && magic[0]&0x0f == 8 && (int(magic[0])<<8|int(magic[1]))%31 == 0 {
			d.reader, err = zlib.NewReader(source)
		} else {
			d.reader, err = flate.NewReader(source), nil
		}
	default:
		return nil, input.Errorf(0, "the content encoding %s is not supported; use gzip, zstd or deflate", input.Quote(encoding))
	}
	if err != nil {
		d.release()
		return nil, d.refusal(err)
	}
	return d, nil
}

func sniffCompression(magic []byte) string {
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return "gzip"
	// pzstd starts with a skippable frame.
	case string(magic) == "\x28\xb5\x2f\xfd", string(magic) == "\x50\x2a\x4d\x18":
		return "zstd"
	}
	return ""
}

type decompressor struct {
	encoding string
	reader   io.Reader // nil once closed
	release  func()
}

func (d *decompressor) Read(p []byte) (int, error) {
	if d.reader == nil {
		return 0, io.ErrClosedPipe
	}
	n, err := d.reader.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a broken stream.
		err = d.refusal(err)
	}
	return n, err
}

func (d *decompressor) Close() error {
	if d.reader != nil {
		d.reader = nil
		d.release()
	}
	return nil
}

func (d *decompressor) refusal(err error) error {
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return &LimitError{Limit: "zstd window", Max: input.Size(maxZstdWindow)}
	}
	return &InputError{Message: "the " + d.encoding + " data is damaged or cut short", Cause: err}
}
