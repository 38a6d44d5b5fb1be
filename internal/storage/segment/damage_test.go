package segment

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
)

func isCorrupt(err error) bool {
	damage, ok := errors.AsType[*column.CorruptError](err)
	return ok && damage.Object == "the-object"
}

func smallBatches() []*column.Batch { return randomBatches(7, shape{24, 12, 2, 12, 0, 1e6}) }

func smallFile(t *testing.T) (*stored, []row) {
	batches := smallBatches()
	want, _ := rowsOf(t, batches)
	return encode(t, batches), want
}

func TestFlippedBytesAreCaught(t *testing.T) {
	for _, sample := range []struct {
		batches []*column.Batch
		stride  int
	}{{smallBatches(), 1}, {samples["overflow"](), 9973}} {
		want, _ := rowsOf(t, sample.batches)
		file, noticed := encode(t, sample.batches), 0
		for at := 0; at < len(file.data) && !t.Failed(); at += sample.stride {
			file.data[at] ^= 1 << (at % 8)
			if err := Verify("the-object", file.data, file.info); !isCorrupt(err) {
				t.Errorf("byte %d: Verify returned %v", at, err)
			}
			if err := compareBlocks(t, file.open(NewCache(1<<30)), want); isCorrupt(err) {
				noticed++
			} else if err != nil {
				t.Errorf("byte %d: %v", at, err)
			}
			file.data[at] ^= 1 << (at % 8)
		}
		if noticed == 0 {
			t.Error("no query noticed any damage")
		}
	}
}

// withIndex returns the file with another index, and checksums that vouch for it.
func (s *stored) withIndex(sealed []byte) *stored {
	info := s.info
	data := slices.Concat(s.data[:info.IndexOffset], sealed, s.data[info.IndexOffset+info.IndexLength:])
	info.Size, info.Checksum = int64(len(data)), xxh3.Hash(data)
	info.IndexLength, info.IndexChecksum = int64(len(sealed)), crc32.ChecksumIEEE(sealed)
	return &stored{data: data, info: info}
}

func (s *stored) sealedIndex() []byte {
	return bytes.Clone(s.data[s.info.IndexOffset:][:s.info.IndexLength])
}

func (s *stored) parsedIndex(t *testing.T) *index {
	x, err := parseIndex("the-object", s.sealedIndex(), s.info)
	check(t, err)
	return x
}

// A faulty writer would make mistakes like these, under valid checksums.
func TestVerifyRecomputesMetadata(t *testing.T) {
	file := encode(t, accessLogs(3*column.MaxRows))
	named := func(x *index, name string) *leaf {
		return &x.fields[slices.IndexFunc(x.fields, func(f field) bool { return f.name == name })].leaves[0]
	}
	for complaint, spoil := range map[string]func(x *index){
		"statistics":     func(x *index) { named(x, "status").pages[1].max-- },
		"filter":         func(x *index) { named(x, "trace_id").pages[1].filter = named(x, "trace_id").pages[0].filter },
		"bounds":         func(x *index) { x.sources[0].blocks[1].bounds.MaxTime -= 1e6 },
		"list of fields": func(x *index) { x.sources[0].fields = fieldSet{} },
		"manifest":       func(x *index) { x.sources[0].blocks[2].bounds.MaxSeq += 1e6 },
	} {
		x := file.parsedIndex(t)
		spoil(x)
		spoiled := file.withIndex(appendIndex(nil, x))
		if err := Verify("the-object", spoiled.data, spoiled.info); !isCorrupt(err) || !strings.Contains(err.Error(), complaint) {
			t.Errorf("got %v, want a complaint about the %s", err, complaint)
		}
	}
}

func checkIntactOrCorrupt(t *testing.T, file *stored) (caught bool) {
	_, decodeErr := Decode("the-object", file.data, file.info)
	verifyErr := Verify("the-object", file.data, file.info)
	for _, err := range []error{decodeErr, verifyErr} {
		if err != nil && !isCorrupt(err) && !errors.Is(err, objstore.ErrNewerFormat) {
			t.Errorf("got %v, want a report of corruption", err)
		}
	}
	if decodeErr != nil && verifyErr == nil {
		t.Errorf("Verify passed a file that does not decode: %v", decodeErr)
	}
	return verifyErr != nil
}

func TestMalformedIndexUnderValidChecksums(t *testing.T) {
	file, _ := smallFile(t)
	r := rand.New(rand.NewPCG(1, 1))
	for at := range int(file.info.IndexLength) {
		sealed := file.sealedIndex()
		if !checkIntactOrCorrupt(t, file.withIndex(sealed[:at])) {
			t.Errorf("an index cut at byte %d passed", at)
		}
		sealed[at] = byte(r.IntN(256) >> r.IntN(8))
		checkIntactOrCorrupt(t, file.withIndex(sealed))
	}
}

func TestMalformedPagesUnderValidChecksums(t *testing.T) {
	file, _ := smallFile(t)
	x, r := file.parsedIndex(t), rand.New(rand.NewPCG(1, 1))
	for _, f := range x.fields {
		for i := range f.leaves {
			for _, p := range []*page{&f.leaves[i].chunks[0].dictionary, &f.leaves[i].pages[0]} {
				body, crc := file.data[p.offset:p.end()], p.crc
				for at, original := range body[:min(len(body), 40)] {
					body[at] = byte(r.IntN(256))
					p.crc = crc32.ChecksumIEEE(body)
					checkIntactOrCorrupt(t, file.withIndex(appendIndex(nil, x)))
					body[at], p.crc = original, crc
				}
			}
		}
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	file, _ := smallFile(t)
	sealed := file.sealedIndex()
	sealed[len(indexMagic)] = formatVersion + 1
	_, err := file.withIndex(sealed).open(NewCache(0)).Blocks(t.Context(), nil, everything)
	if !errors.Is(err, objstore.ErrNewerFormat) || isCorrupt(err) || !strings.Contains(err.Error(), "the-object") {
		t.Errorf("got %v", err)
	}
}

func TestTruncatedFileIsCorrupt(t *testing.T) {
	file, _ := smallFile(t)
	if err := Verify("the-object", file.data[:100], file.info); !isCorrupt(err) {
		t.Errorf("Verify returned %v", err)
	}
	short := func(_ context.Context, offset, length int64) ([]byte, error) {
		return file.data[offset:][:length-1], nil
	}
	if _, err := Open(File{Name: "the-object", Info: file.info, Read: short}, NewCache(0)).Blocks(t.Context(), nil, everything); !isCorrupt(err) {
		t.Errorf("Blocks returned %v", err)
	}
}

func TestFailedReadsAreNotRemembered(t *testing.T) {
	file, want := smallFile(t)
	outage := errors.New("outage")
	for failAt, failed := 0, true; failed; failAt++ {
		reads := 0
		s := Open(File{Name: "the-object", Info: file.info, Read: func(ctx context.Context, offset, length int64) ([]byte, error) {
			if reads++; reads-1 == failAt {
				return nil, outage
			}
			return file.read(ctx, offset, length)
		}}, NewCache(1<<30))
		err := compareBlocks(t, s, want)
		if failed = reads > failAt; failed && (!errors.Is(err, outage) || isCorrupt(err)) {
			t.Fatalf("read %d failed, and the query returned %v", failAt, err)
		}
		check(t, compareBlocks(t, s, want))
	}
}
