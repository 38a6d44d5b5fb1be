package series

import (
	"bytes"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/segment"
)

func isCorrupt(err error) bool {
	damage, ok := errors.AsType[*column.CorruptError](err)
	return ok && damage.Object == "the-object"
}

func smallFile(t testing.TB) segment.File {
	return encode(t, randomBatches(7, shape{150, 1, 3, 9, 0, 1e9}))
}

// readAll reads every column, and trusts nothing that it finds.
func readAll(t testing.TB, file segment.File) error {
	blocks, err := Open(file, segment.NewCache(1<<30)).Blocks(t.Context(), nil, everything)
	for _, b := range blocks {
		names, err := b.FieldNames(t.Context())
		if err != nil {
			return err
		}
		for _, name := range append(names, column.TimeName, column.SeqName, column.SeriesName) {
			v, err := b.Column(t.Context(), name)
			if err != nil {
				return err
			}
			for row := range b.Len() {
				v.At(row)
			}
		}
	}
	return err
}

func TestFlippedBytesAreCaught(t *testing.T) {
	file := smallFile(t)
	data := bytesOf(t, file)
	for at := range data {
		data[at] ^= 1 << (at % 8)
		if err := Verify(file.Name, data, file.Info); !isCorrupt(err) {
			t.Fatalf("byte %d: Verify returned %v", at, err)
		}
		if at >= len(magic) && int64(at) < file.Info.IndexOffset+file.Info.IndexLength {
			_, _, mergeErr := Merge(t.Context(), []Input{{File: file}})
			if err := readAll(t, file); !isCorrupt(err) || !isCorrupt(mergeErr) {
				t.Fatalf("byte %d: a query returned %v and a merge %v", at, err, mergeErr)
			}
		}
		data[at] ^= 1 << (at % 8)
	}
}

// vouchFor returns changed bytes of a file with one span as a file whose checksums all hold.
func vouchFor(t testing.TB, data []byte, original segment.File) segment.File {
	info := original.Info
	sealed, spanCRC := data[info.IndexOffset:][:info.IndexLength], func(data []byte) []byte {
		crc := crc32.ChecksumIEEE(data[len(magic):info.IndexOffset])
		return []byte{byte(crc), byte(crc >> 8), byte(crc >> 16), byte(crc >> 24)}
	}
	copy(sealed, bytes.Replace(sealed, spanCRC(bytesOf(t, original)), spanCRC(data), 1))
	info.Checksum, info.IndexChecksum = xxh3.Hash(data), crc32.ChecksumIEEE(sealed)
	return inMemory(t, data, info, nil)
}

// checkForged expects of any bytes no error but one that names the file, and that Verify finds it too.
func checkForged(t *testing.T, file segment.File) {
	readErr := readAll(t, file)
	_, _, mergeErr := Merge(t.Context(), []Input{{File: file}})
	verifyErr := Verify(file.Name, bytesOf(t, file), file.Info)
	for _, err := range []error{readErr, mergeErr, verifyErr} {
		if err != nil && (verifyErr == nil || !isCorrupt(err) && !errors.Is(err, objstore.ErrNewerFormat)) {
			t.Fatalf("a query returned %v, a merge %v and Verify %v", readErr, mergeErr, verifyErr)
		}
	}
}

func TestForgedFilesNeverPanic(t *testing.T) {
	file, r := smallFile(t), rand.New(rand.NewPCG(1, 1))
	for at := range int(file.Info.Size) {
		data := slices.Clone(bytesOf(t, file))
		data[at] = byte(r.Uint32())
		checkForged(t, vouchFor(t, data, file))
	}
}

func FuzzDecode(f *testing.F) {
	file := smallFile(f)
	f.Add(uint16(100), []byte{0xff, 0})
	f.Add(uint16(file.Info.IndexOffset)+20, []byte{1})
	f.Fuzz(func(t *testing.T, at uint16, patch []byte) {
		data := slices.Clone(bytesOf(t, file))
		copy(data[int(at)%len(data):], patch)
		checkForged(t, vouchFor(t, data, file))
	})
}

func TestNewerFormatIsRefused(t *testing.T) {
	file := smallFile(t)
	data := slices.Clone(bytesOf(t, file))
	data[int(file.Info.IndexOffset)+len(magic)]++
	if err := readAll(t, vouchFor(t, data, file)); !errors.Is(err, objstore.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}

func TestEncodeRefusesInvalidBatches(t *testing.T) {
	for name, b := range map[string]*column.Batch{
		"no rows":          {},
		"unsorted":         {Times: []int64{2, 1}},
		"time too late":    {Times: []int64{column.MaxTime}},
		"too many rows":    {Times: make([]int64, column.MaxRows+1)},
		"invalid overflow": {Times: []int64{1}, Rare: column.Of(column.StringValue("\x7f"))},
	} {
		if _, _, err := Encode([]*column.Batch{b}); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}
