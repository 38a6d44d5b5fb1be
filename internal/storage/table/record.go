package table

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/wal"
)

// Types of log record. A build refuses a log that holds one it does not know.
const recordRows wal.Type = 1

// rowsRecord is one Write. It carries no sequence numbers: they follow from its place in the log.
type rowsRecord struct {
	table   ID
	key     *keyEntry // nil without an idempotency key
	batches []*column.Batch

	lastSeq uint64 // set when the record is applied
}

// bytes estimates the head memory that the record will take.
func (rec *rowsRecord) bytes() int64 {
	size := rec.key.bytes()
	for _, b := range rec.batches {
		size += b.Bytes()
	}
	return size
}

func (rec *rowsRecord) encode(sizeHint int64) wal.Record {
	data := make([]byte, 0, sizeHint)
	data = codec.AppendString(codec.AppendString(data, rec.table.Namespace), rec.table.Index)
	if data = codec.AppendBool(data, rec.key != nil); rec.key != nil {
		data = appendKey(data, *rec.key)
	}
	data = codec.AppendCount(data, len(rec.batches))
	for _, b := range rec.batches {
		data = column.AppendBatch(data, b)
	}
	return wal.Record{Type: recordRows, Payload: data, Value: rec}
}

// decodeCommit returns every record of a log object, or none.
func decodeCommit(commit *wal.Commit) ([]*rowsRecord, error) {
	records := make([]*rowsRecord, len(commit.Records))
	for i, record := range commit.Records {
		if record.Type != recordRows {
			return nil, fmt.Errorf("%s holds a record of type %d: %w", commit.Name(), record.Type, objstore.ErrNewerFormat)
		}
		var live bool
		if records[i], live = record.Value.(*rowsRecord); live {
			continue
		}
		r := codec.NewReader(record.Payload)
		records[i] = readRows(r)
		if err := cmp.Or(r.Close(), records[i].table.Validate()); err != nil {
			return nil, objstore.Corrupt(commit.Name(), "record %d: %w", i, err)
		}
	}
	return records, nil
}

func readRows(r *codec.Reader) *rowsRecord {
	rec := &rowsRecord{table: ID{Namespace: r.Text(), Index: r.Text()}}
	if r.Bool() {
		rec.key = new(readKey(r))
	}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		rec.batches = append(rec.batches, column.ReadBatch(r))
	}
	return rec
}

func appendKey(dst []byte, key keyEntry) []byte {
	return codec.AppendString(binary.AppendVarint(append(dst, key.hash[:]...), key.expires), key.receipt)
}

func readKey(r *codec.Reader) keyEntry {
	var key keyEntry
	copy(key.hash[:], r.Take(len(key.hash)))
	key.expires, key.receipt = r.Varint(), r.Text()
	return key
}
