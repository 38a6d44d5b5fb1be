package objstore

import (
	"bytes"
	"errors"
	"testing"

	"github.com/weirdb/weir/internal/query/column"
)

func TestEnvelope(t *testing.T) {
	format := Format{Magic: "TEST", Version: 2}
	data := format.Wrap([]byte("pay"), []byte("load"))
	if got, err := format.Unwrap("x", data); err != nil || string(got) != "payload" {
		t.Fatalf("got %q, %v", got, err)
	}
	_, err := Format{Magic: "TEST", Version: 1}.Unwrap("x", data)
	wantError(t, err, ErrNewerFormat)

	damaged := [][]byte{Format{Magic: "ELSE", Version: 2}.Wrap()}
	for i := range data {
		flipped := bytes.Clone(data)
		flipped[i] ^= 1
		damaged = append(damaged, flipped, data[:i])
	}
	for _, object := range damaged {
		_, err := format.Unwrap("x", object)
		if corrupt, ok := errors.AsType[*column.CorruptError](err); !ok || corrupt.Object != "x" {
			t.Errorf("%q: got %v", object, err)
		}
	}
}
