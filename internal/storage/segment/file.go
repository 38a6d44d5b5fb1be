package segment

import (
	"context"
	"fmt"
)

// File is a stored segment, of either format.
type File struct {
	Name string
	Info Info
	// Read returns bytes that the caller may keep, and never changes.
	Read func(ctx context.Context, offset, length int64) ([]byte, error)
	// Recycle, if set, takes back such bytes.
	Recycle func([]byte)
}

// InMemory returns the file whose bytes are data.
func InMemory(name string, data []byte, info Info) (File, error) {
	if int64(len(data)) != info.Size {
		return File{}, corrupt(name, "it has %d bytes, not %d", len(data), info.Size)
	}
	read := func(_ context.Context, offset, length int64) ([]byte, error) {
		return data[offset : offset+length], nil
	}
	return File{Name: name, Info: info, Read: read}, nil
}

// ReadRange returns exactly the bytes asked for, or an error that names the file.
func (f *File) ReadRange(ctx context.Context, offset, length int64) ([]byte, error) {
	if offset < 0 || length < 0 || length > f.Info.Size-offset {
		return nil, corrupt(f.Name, "%d bytes at %d lie outside the file", length, offset)
	}
	data, err := f.Read(ctx, offset, length)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", f.Name, err)
	}
	if int64(len(data)) != length {
		return nil, corrupt(f.Name, "found %d bytes at %d, not %d", len(data), offset, length)
	}
	return data, nil
}
