package segment

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weirdb/weir/internal/query/column"
)

const (
	parquetMagic = "PAR1"
	// indexKey names the footer entry that locates the index for anyone without the manifest.
	indexKey = "weir.index"
)

// footer returns the end of the file: the metadata that only other readers use, its length and the magic.
func (f *file) footer(indexOffset int64, indexLength int) []byte {
	meta := format.FileMetaData{
		Version: 2, CreatedBy: "weir", Schema: []format.SchemaElement{{Name: "schema"}}, RowGroups: make([]format.RowGroup, f.groups),
		KeyValueMetadata: []format.KeyValue{{Key: indexKey, Value: fmt.Sprintf("%d,%d", indexOffset, indexLength)}},
	}
	for g, rows := range f.groupRows {
		meta.RowGroups[g] = format.RowGroup{NumRows: int64(rows), Ordinal: int16(g), FileOffset: f.columns[timeField][0].chunks[g].offset}
		meta.NumRows += int64(rows)
	}
	names := f.columnNames()
	for field, leaves := range f.columns {
		for i, l := range leaves {
			element := schemaElement(names[field][i], l.typ)
			if field == timeField {
				annotateTime(&element, f.timeUnit)
			}
			meta.Schema = append(meta.Schema, element)
			meta.ColumnOrders = append(meta.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
			for g := range l.chunks {
				group := &meta.RowGroups[g]
				chunk := chunkMetadata(&element, l.typ, &l.chunks[g], f.groupRows[g])
				group.Columns = append(group.Columns, format.ColumnChunk{MetaData: chunk})
				group.TotalByteSize += chunk.TotalUncompressedSize
				group.TotalCompressedSize += chunk.TotalCompressedSize
			}
		}
	}
	meta.Schema[0].NumChildren = thrift.New(int32(len(meta.Schema) - 1))
	encoded := must(thrift.Marshal(new(thrift.CompactProtocol), &meta))
	return append(binary.LittleEndian.AppendUint32(encoded, uint32(len(encoded))), parquetMagic...)
}

// columnNames names each field's columns. The commonest takes the field's name
// and the others add their type. Names differ by more than case, which SQL ignores.
func (f *file) columnNames() [][]string {
	names, taken := make([][]string, len(f.columns)), map[string]bool{}
	claim := func(name string) bool {
		key := strings.ToLower(name)
		free := name != "" && !taken[key]
		taken[key] = true
		return free
	}
	plainName := func(field int) string { return strings.ToValidUTF8(f.fields[field].name, "\uFFFD") }
	for field, leaves := range f.columns {
		names[field] = make([]string, len(leaves))
		if len(leaves) > 0 && claim(plainName(field)) {
			commonest := slices.MaxFunc(leaves, func(a, b encodedLeaf) int { return cmp.Compare(a.values, b.values) })
			names[field][slices.IndexFunc(leaves, func(l encodedLeaf) bool { return l.typ == commonest.typ })] = plainName(field)
		}
	}
	for field, leaves := range f.columns {
		for i, l := range leaves {
			if names[field][i] != "" {
				continue
			}
			name := plainName(field) + "__" + l.typ.kind().String()
			if l.typ >= binaryString {
				name += "_bytes"
			}
			for !claim(name) {
				name += "_"
			}
			names[field][i] = name
		}
	}
	return names
}

func schemaElement(name string, t leafType) format.SchemaElement {
	e := format.SchemaElement{Name: name, RepetitionType: thrift.New(format.Optional), Type: thrift.New(format.ByteArray)}
	switch t {
	case leafType(column.Bool):
		e.Type = thrift.New(format.Boolean)
	case leafType(column.Int):
		e.Type = thrift.New(format.Int64)
	case leafType(column.Uint):
		e.Type, e.ConvertedType, e.LogicalType.Value = thrift.New(format.Int64), thrift.New(deprecated.Uint64), &format.IntType{BitWidth: 64}
	case leafType(column.Float):
		e.Type = thrift.New(format.Double)
	case leafType(column.String):
		e.ConvertedType, e.LogicalType.Value = thrift.New(deprecated.UTF8), &format.StringType{}
	case leafType(column.JSON):
		e.ConvertedType, e.LogicalType.Value = thrift.New(deprecated.Json), &format.JsonType{}
	}
	return e
}

func annotateTime(e *format.SchemaElement, timeUnit int64) {
	var unit format.TimeUnitValue = &format.NanoSeconds{}
	switch timeUnit {
	case 1e6:
		unit, e.ConvertedType = &format.MilliSeconds{}, thrift.New(deprecated.TimestampMillis)
	case 1e3:
		unit, e.ConvertedType = &format.MicroSeconds{}, thrift.New(deprecated.TimestampMicros)
	}
	e.LogicalType.Value = &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: unit}}
}

func chunkMetadata(e *format.SchemaElement, t leafType, c *encodedChunk, rows int) format.ColumnMetaData {
	meta := format.ColumnMetaData{
		Type: e.Type.V, PathInSchema: []string{e.Name}, Codec: format.Zstd, NumValues: int64(rows),
		TotalUncompressedSize: int64(c.rawSize), TotalCompressedSize: int64(len(c.data)),
		DataPageOffset: c.offset, Statistics: c.extremes.statistics(rows - c.values),
	}
	encoding := plainEncoding(t.kind())
	if c.dictionary.values > 0 {
		encoding, meta.DictionaryPageOffset, meta.DataPageOffset = format.RLEDictionary, c.offset, c.offset+c.dictionary.end()
	}
	meta.Encoding = slices.Compact([]format.Encoding{format.RLE, format.Plain, encoding})
	return meta
}
