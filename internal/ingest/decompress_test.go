package ingest

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

func inflate(data []byte, encoding string) (string, error) {
	r, err := Decompress(bytes.NewReader(data), encoding)
	if err != nil {
		return "", err
	}
	defer r.Close()
	text, err := io.ReadAll(r)
	return string(text), err
}

func TestDecompress(t *testing.T) {
	text := strings.Repeat(samples["json"], 50)
	for name, c := range map[string]struct {
		encodings []string
		writer    func(io.Writer) (io.WriteCloser, error)
	}{
		"gzip":  {[]string{"GZIP", ""}, func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil }},
		"zstd":  {[]string{"zstd", ""}, func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) }},
		"br":    {[]string{"br"}, func(w io.Writer) (io.WriteCloser, error) { return brotli.NewWriter(w), nil }},
		"zlib":  {[]string{"deflate"}, func(w io.Writer) (io.WriteCloser, error) { return zlib.NewWriter(w), nil }},
		"flate": {[]string{"deflate"}, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, 6) }},
	} {
		var packed bytes.Buffer
		w, err := c.writer(&packed)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := io.WriteString(w, text); errors.Join(err, w.Close()) != nil {
			t.Fatal(name, "does not compress")
		}
		for _, encoding := range c.encodings {
			if got, err := inflate(packed.Bytes(), encoding); got != text || err != nil {
				t.Errorf("%s as %q gave %d bytes, %v", name, encoding, len(got), err)
			}
		}
		for size := 1; size < packed.Len(); size++ {
			_, err := inflate(packed.Bytes()[:size], c.encodings[0])
			if _, ok := errors.AsType[*InputError](err); !ok {
				t.Errorf("%d of %d bytes of %s gave %v", size, packed.Len(), name, err)
			}
		}
	}
}

func TestDecompressPassesPlainText(t *testing.T) {
	for _, text := range []string{"", "a", samples["csv"]} {
		for _, encoding := range []string{"", "identity"} {
			if got, err := inflate([]byte(text), encoding); got != text || err != nil {
				t.Errorf("%q as %q gave %q, %v", text, encoding, got, err)
			}
		}
	}
}

func TestDecompressRefuses(t *testing.T) {
	const hugeWindow = "\x28\xb5\x2f\xfd\x00\xa0\x09\x00\x00x" // A frame of one byte that asks for 1 GiB.
	for _, c := range []struct{ data, encoding, want string }{
		{hugeWindow, "zstd", "the zstd window limit of 32 MiB is exceeded"},
		{"plain text, not gzip", "gzip", "the gzip data is damaged or cut short"},
		{"x", "lz4", `the content encoding "lz4" is not supported`},
	} {
		if _, err := inflate([]byte(c.data), c.encoding); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}
