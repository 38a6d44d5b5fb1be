package objstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/query/column"
)

// ErrNewerFormat reports a sound object that a later release wrote.
var ErrNewerFormat = errors.New("written by a newer version of Weir; upgrade to read it")

const (
	magicBytes    = 4
	checksumBytes = 8

	// HeaderBytes is where the payload starts.
	HeaderBytes = magicBytes + 2
	// EnvelopeBytes is what an envelope adds to its payload.
	EnvelopeBytes = HeaderBytes + checksumBytes
)

// Format is a kind of object and the version of it that this build writes.
//
// Its envelope is the magic, the version, the payload, and a checksum of those
// three. That layout is the same in every version, so a reader can always tell
// a newer object from a damaged one.
type Format struct {
	Magic   string // four bytes
	Version uint16
}

// Wrap returns an object whose payload is the parts, joined.
func (f Format) Wrap(parts ...[]byte) []byte { return bytes.Join(f.Enclose(parts...), nil) }

// Enclose is Wrap without the copy: it returns the header, the parts and the checksum, for Put.
func (f Format) Enclose(parts ...[]byte) [][]byte {
	if len(f.Magic) != magicBytes {
		panic(fmt.Sprintf("objstore: magic %q is not %d bytes", f.Magic, magicBytes))
	}
	all := append([][]byte{binary.LittleEndian.AppendUint16([]byte(f.Magic), f.Version)}, parts...)
	hash := xxh3.New()
	for _, part := range all {
		_, _ = hash.Write(part) // It cannot fail.
	}
	return append(all, binary.LittleEndian.AppendUint64(nil, hash.Sum64()))
}

// Unwrap checks an object and returns its payload, which points into data.
// The error is a *column.CorruptError or matches ErrNewerFormat.
func (f Format) Unwrap(name string, data []byte) ([]byte, error) {
	if len(data) < EnvelopeBytes {
		return nil, Corrupt(name, "it is only %d bytes long", len(data))
	}
	if magic := data[:magicBytes]; string(magic) != f.Magic {
		return nil, Corrupt(name, "it starts with %q, not %q", magic, f.Magic)
	}
	body := data[:len(data)-checksumBytes]
	if xxh3.Hash(body) != Checksum(data) {
		return nil, Corrupt(name, "its checksum does not match")
	}
	if version := binary.LittleEndian.Uint16(data[magicBytes:]); version > f.Version {
		return nil, fmt.Errorf("%s has format %d and this build reads up to %d: %w", name, version, f.Version, ErrNewerFormat)
	}
	return body[HeaderBytes:], nil
}

// Checksum returns the checksum recorded in an object, or in the last part that Enclose gave.
func Checksum(data []byte) uint64 {
	return binary.LittleEndian.Uint64(data[len(data)-checksumBytes:])
}

// Corrupt returns a *column.CorruptError for the named object.
func Corrupt(name, format string, args ...any) error {
	return &column.CorruptError{Object: name, Err: fmt.Errorf(format, args...)}
}
