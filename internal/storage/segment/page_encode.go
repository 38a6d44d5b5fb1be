package segment

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weirdb/weir/internal/query/column"
)

// pageEncoder appends the Parquet pages of one chunk to out.
//
// Pages are framed by hand because parquet-go's writer boxes and rehashes every
// value, which doubles the cost of sealing, and cannot take ready-made codes or
// choose an encoding for each row group. The values go through its encoders.
type pageEncoder struct {
	out []byte
	// rawSize is what out would take uncompressed.
	rawSize int
	// nullRows is rows without values that are not yet written. Weir never reads
	// them, so neighbours share a page.
	nullRows int

	levels, values, compressed []byte
	lengths                    []int32
}

func (e *pageEncoder) reset() { e.out, e.rawSize, e.nullRows = e.out[:0], 0, 0 }

// plainEncoding is how values of a kind are written without a dictionary.
func plainEncoding(kind column.Kind) format.Encoding {
	switch kind {
	case column.Int, column.Uint:
		return format.DeltaBinaryPacked
	case column.String, column.JSON:
		return format.DeltaLengthByteArray
	}
	return format.Plain
}

// plainPage writes the values of dense, whose text lies end to end, at the rows whose level is set.
func (e *pageEncoder) plainPage(dense *column.Vector, levels []byte, mayCompress bool) page {
	switch dense.Kind {
	case column.Int, column.Uint:
		e.values = must(parquet.DeltaBinaryPacked.EncodeInt64(e.values, dense.Ints()))
	case column.Float:
		e.values = appendPlain(e.values[:0], dense)
	case column.Bool:
		e.values = append(e.values[:0], make([]byte, (dense.Len()+7)/8)...)
		for i, word := range dense.Words {
			e.values[i/8] |= byte(word&1) << (i % 8)
		}
	default:
		e.lengths = column.Resize(e.lengths, dense.Len())
		for i, word := range dense.Words {
			e.lengths[i] = int32(uint32(word))
		}
		e.values = append(must(parquet.DeltaBinaryPacked.EncodeInt32(e.values, e.lengths)), dense.Data...)
	}
	if mayCompress {
		e.compressed = Compress(e.compressed[:0], e.values)
	}
	// Every cold read pays for decompression, so it must save a fair part.
	pays := mayCompress && 4*len(e.compressed) <= 3*len(e.values)
	return e.dataPage(plainEncoding(dense.Kind), dense.Len(), levels, pays)
}

// appendPlain appends the numbers or text of a flat vector in Parquet's PLAIN encoding.
func appendPlain(dst []byte, v *column.Vector) []byte {
	for i, word := range v.Words {
		if v.Kind.IsText() {
			dst = append(binary.LittleEndian.AppendUint32(dst, uint32(word)), v.TextAt(i)...)
		} else {
			dst = binary.LittleEndian.AppendUint64(dst, word)
		}
	}
	return dst
}

// codedPage writes dictionary codes at the rows whose level is set.
func (e *pageEncoder) codedPage(codes []int32, levels []byte) page {
	// Many short runs decode several times slower than one packed run, so they must halve the size.
	width, changes := widthAndChanges(codes)
	groups, packed := (len(codes)+7)/8, changes > len(codes)/2
	if !packed {
		e.values = must(parquet.RLEDictionary.EncodeInt32(e.values, codes))
	}
	if packed || width > 0 && 2*len(e.values) > groups*width {
		e.values = binary.AppendUvarint(append(e.values[:0], byte(width)), uint64(groups<<1|1))
		start := len(e.values)
		e.values = append(e.values, make([]byte, groups*width+bitpack.PaddingInt32)...)
		bitpack.Pack(e.values[start:], codes, uint(width))
		e.values = e.values[:start+groups*width]
	}
	return e.dataPage(format.RLEDictionary, len(codes), levels, false)
}

// widthAndChanges returns the bits that codes need, and how many differ from the one before.
func widthAndChanges(codes []int32) (width, changes int) {
	var all, previous int32
	for _, code := range codes {
		all, changes, previous = all|code, changes+int(uint32(-(code^previous))>>31), code
	}
	return bits.Len32(uint32(all)), changes
}

func (e *pageEncoder) dictionaryPage(entries *column.Vector) page {
	e.levels, e.values = e.levels[:0], appendPlain(e.values[:0], entries)
	e.compressed = Compress(e.compressed[:0], e.values)
	return e.frame(entries.Len(), true, &format.PageHeader{
		Type:                 format.DictionaryPage,
		DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(entries.Len()), Encoding: format.Plain}),
	})
}

// flushNulls writes the rows without values, if any wait. It overwrites the encoder's buffers.
func (e *pageEncoder) flushNulls() {
	if e.nullRows > 0 {
		e.levels, e.values = append(binary.AppendUvarint(e.levels[:0], uint64(e.nullRows<<1)), 0), e.values[:0]
		e.frame(0, false, e.dataHeader(format.Plain, 0, e.nullRows, false))
		e.nullRows = 0
	}
}

func (e *pageEncoder) dataPage(encoding format.Encoding, values int, levels []byte, compressed bool) page {
	e.levels = must(levelEncoding.EncodeLevels(e.levels, levels))
	return e.frame(values, compressed, e.dataHeader(encoding, values, len(levels), compressed))
}

// dataHeader is of version 2, which lets each page choose whether it is compressed.
func (e *pageEncoder) dataHeader(encoding format.Encoding, values, rows int, compressed bool) *format.PageHeader {
	return &format.PageHeader{
		Type: format.DataPageV2,
		DataPageHeaderV2: thrift.New(format.DataPageHeaderV2{
			NumValues: int32(rows), NumNulls: int32(rows - values), NumRows: int32(rows), Encoding: encoding,
			DefinitionLevelsByteLength: int32(len(e.levels)), IsCompressed: thrift.New(compressed),
			Statistics: format.Statistics{NullCount: int64(rows - values)},
		}),
	}
}

// frame completes the header and appends it, the levels and the values. The page's offset is within out.
func (e *pageEncoder) frame(values int, compressed bool, header *format.PageHeader) page {
	p, stored := page{values: values, levelsLength: len(e.levels)}, e.values
	if compressed {
		p.rawLength, stored = len(e.values), e.compressed
	}
	p.length, p.crc = len(e.levels)+len(stored), crc32.Update(crc32.ChecksumIEEE(e.levels), crc32.IEEETable, stored)
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(e.levels)+len(e.values)), int32(p.length)
	header.CRC = int32(p.crc)
	encoded := must(thrift.Marshal(new(thrift.CompactProtocol), header))
	p.offset = int64(len(e.out) + len(encoded))
	e.out = append(append(append(e.out, encoded...), e.levels...), stored...)
	e.rawSize += len(encoded) + int(header.UncompressedPageSize)
	return p
}
