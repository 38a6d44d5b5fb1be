package segment

import (
	"math/bits"

	"github.com/weirdb/weir/internal/query/column"
)

// The fields that every index starts with. Named fields follow, sorted.
const (
	timeField = iota
	sourceField
	seqField
	rareField
	firstNamedField
	maxFields = firstNamedField + column.MaxFields
)

var builtinNames = [firstNamedField]string{column.TimeName, column.SourceName, column.SeqName, column.RareName}

// leafType is the type of one Parquet column: a column.Kind, or text of such a
// kind that is not valid UTF-8. Keeping that apart means one bad byte does not
// turn a whole column into blobs for other readers.
type leafType uint8

const (
	binaryString = leafType(column.NumKinds) + iota
	binaryJSON
	numLeafTypes
)

func (t leafType) kind() column.Kind {
	if t >= binaryString {
		return column.String + column.Kind(t-binaryString)
	}
	return column.Kind(t)
}

// isIndexed reports whether column.AppendIndexHashes gives anything for this type.
func (t leafType) isIndexed() bool { return t.kind() == column.Int || t.kind() == column.String }

// index locates and describes everything in a file.
type index struct {
	timeUnit int64 // nanoseconds in one unit of the time column
	groups   int
	pages    []pageShape
	sources  []source
	fields   []field
}

// pageShape is what the pages of all columns at one position have in common.
type pageShape struct{ group, rows int }

type source struct {
	bounds       column.Bounds
	fields, tags fieldSet // fields may overstate
	blocks       []block
}

// field is a name and a column for each type that it has.
type field struct {
	name   string
	leaves []leaf
}

// valuesIn counts the rows of a page in which the field is not null.
func (f *field) valuesIn(page int) (values int) {
	for i := range f.leaves {
		values += f.leaves[i].pages[page].values
	}
	return values
}

// leaf is one Parquet column.
type leaf struct {
	typ     leafType
	filters []filterRun
	chunks  []chunk // by row group
	pages   []page  // by page of the file
}

// chunk is a column's part of a row group.
type chunk struct {
	dictionary page // has no values if the chunk is plain

	// Only a reader sets these.
	stamp    uint64
	hasNulls bool
	decoded  Slot // holds the dictionary's *column.Vector
}

// extent is a checksummed range of the file.
type extent struct {
	offset int64
	length int
	crc    uint32
}

func (e extent) end() int64 { return e.offset + int64(e.length) }

// page is the body of a Parquet page: definition levels, then values. If it has
// no values, nothing else is set and nothing need be read.
type page struct {
	extent
	values       int // those that are not null
	levelsLength int
	rawLength    int     // of the values once decompressed; zero if they are not compressed
	min, max     float64 // as in column.Stats, for a numeric column
	filter       filterPlace

	span *span // Only a reader sets this.
}

// filterRun is neighbouring Bloom filters of one column, read and cached as one.
type filterRun struct {
	extent
	loaded Slot // holds a []byte
	probed Slot // holds a *probe
}

// filterPlace locates a filter in one of its column's runs. It has no length if there is none.
type filterPlace struct{ run, offset, length uint32 }

// fieldSet is a set of positions in index.fields.
type fieldSet [(maxFields + 63) / 64]uint64

func (s *fieldSet) add(field int)      { s[field/64] |= 1 << (field % 64) }
func (s *fieldSet) has(field int) bool { return s[field/64]&(1<<(field%64)) != 0 }

func (s *fieldSet) len() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// all yields the members in order.
func (s *fieldSet) all(yield func(field int) bool) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			if !yield(64*i + bits.TrailingZeros64(word)) {
				return
			}
		}
	}
}
