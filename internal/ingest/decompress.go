package ingest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/weirdb/weir/internal/ingest/input"
)

// maxZstdWindow bounds a decoder's memory. It covers every level up to 20.
const maxZstdWindow = 32 << 20

// ErrEncoding is the cause of the *InputError for an unknown Content-Encoding.
var ErrEncoding = errors.New("use gzip, zstd, deflate or br")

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

// Decompress undoes a Content-Encoding: identity, gzip, zstd, deflate or br. With "" it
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
	case "x-snappy-framed":
		d.reader, err = snappy.NewReader(source), nil
	case "br":
		d.reader, err = brotli.NewReader(source), nil
	default:
		return nil, &InputError{Message: "the content encoding " + input.Quote(encoding) + " is not supported", Cause: ErrEncoding}
	}
	if err != nil {
		d.release()
		return nil, d.refusal(err)
	}
	return d, nil
}

// Snappy names the block format, which cannot be streamed, so only Expand reads it.
const Snappy = "snappy"

// maxSnappyRatio is above what the format allows: 64 bytes from a copy of three.
const maxSnappyRatio = 22

// Expand is Decompress for a body that is held whole. It charges hold for the result
// before allocating it, and gives back what body was charged if that is no longer needed.
func Expand(body []byte, encoding string, hold input.Hold) (plain []byte, err error) {
	switch encoding = strings.ToLower(strings.TrimSpace(encoding)); {
	case len(body) == 0, encoding == "identity", encoding == "" && sniffCompression(body[:min(len(body), 4)]) == "":
		return body, nil
	case encoding == Snappy:
		plain, err = expandSnappy(body, hold)
	default:
		var r io.ReadCloser
		if r, err = Decompress(bytes.NewReader(body), encoding); err != nil {
			return nil, err
		}
		defer r.Close()
		plain, err = hold.ReadAll(r, -1)
	}
	hold.Release(body)
	return plain, err
}

func expandSnappy(body []byte, hold input.Hold) ([]byte, error) {
	damaged := &InputError{Message: "the snappy data is damaged or cut short, or is not in the block format"}
	length, err := snappy.DecodedLen(body)
	switch {
	case err == nil && length > MaxRequestBytes:
		return nil, input.TooLarge("request size", MaxRequestBytes)
	case err != nil || length > maxSnappyRatio*len(body):
		return nil, damaged
	}
	plain, err := hold.Resize(nil, length)
	if err != nil {
		return nil, err
	}
	if plain, err = snappy.Decode(plain[:length], body); err != nil {
		return nil, damaged
	}
	return plain, nil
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
