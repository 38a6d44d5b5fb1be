package table

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/wal"
)

// Types of log record. A build refuses a log that holds one it does not know.
const (
	recordRows   wal.Type = 1
	recordDelete wal.Type = 2
)

// record is a *rowsRecord, a *deleteRecord or a guestRecord. None carries its sequence
// numbers: they follow from its place in the log.
type record interface{ validate() error }

// rowsRecord is one Write.
type rowsRecord struct {
	table   ID
	key     *keyEntry // nil without an idempotency key
	batches []*column.Batch

	lastSeq uint64 // set when the record is applied
}

// deleteRecord is one Delete.
type deleteRecord struct {
	table     ID
	condition *Condition
	floor     int64
	found     tally // logged without its count

	seq uint64 // set when the record is applied
}

func (rec *rowsRecord) validate() error   { return rec.table.Validate() }
func (rec *deleteRecord) validate() error { return rec.table.Validate() }
func (guestRecord) validate() error       { return nil }

// bytes estimates the head memory that the record will take.
func (rec *rowsRecord) bytes() int64 { return rec.key.bytes() + totalBytes(rec.batches) }

func (rec *rowsRecord) encode(buffer []byte) wal.Record {
	data := appendID(buffer, rec.table)
	if data = codec.AppendBool(data, rec.key != nil); rec.key != nil {
		data = appendKey(data, *rec.key)
	}
	data = codec.AppendCount(data, len(rec.batches))
	for _, b := range rec.batches {
		data = column.AppendBatch(data, b)
	}
	return wal.Record{Type: recordRows, Payload: data, Value: rec}
}

func (rec *deleteRecord) encode() wal.Record {
	c := rec.condition
	data := appendRange(appendID(nil, rec.table), c.Times)
	data = codec.AppendString(codec.AppendString(data, string(c.Filter)), c.Text)
	data = appendRange(binary.AppendUvarint(data, rec.found.seq), rec.found.times)
	return wal.Record{Type: recordDelete, Payload: binary.AppendVarint(data, rec.floor), Value: rec}
}

// decodeCommit returns every record of a log object, or none.
func decodeCommit(commit *wal.Commit) ([]record, error) {
	records := make([]record, len(commit.Records))
	for i, logged := range commit.Records {
		var live bool
		if records[i], live = logged.Value.(record); live {
			continue
		} else if logged.Type >= FirstGuestRecord && logged.Type <= lastGuestRecord {
			records[i] = guestRecord(logged)
			continue
		}
		r := codec.NewReader(logged.Payload)
		switch logged.Type {
		case recordRows:
			records[i] = readRows(r)
		case recordDelete:
			records[i] = readDelete(r)
		default:
			return nil, fmt.Errorf("%s holds a record of type %d: %w", commit.Name(), logged.Type, objstore.ErrNewerFormat)
		}
		if err := cmp.Or(r.Close(), records[i].validate()); err != nil {
			return nil, objstore.Corrupt(commit.Name(), "record %d: %w", i, err)
		}
	}
	return records, nil
}

func readRows(r *codec.Reader) *rowsRecord {
	rec := &rowsRecord{table: readID(r)}
	if r.Bool() {
		rec.key = new(readKey(r))
	}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		rec.batches = append(rec.batches, column.ReadBatch(r))
	}
	return rec
}

func readDelete(r *codec.Reader) *deleteRecord {
	return &deleteRecord{
		table:     readID(r),
		condition: &Condition{Times: readRange(r), Filter: []byte(r.Text()), Text: r.Text()},
		found:     tally{seq: r.Uvarint(), times: readRange(r)},
		floor:     r.Varint(),
	}
}

func appendID(dst []byte, id ID) []byte {
	return codec.AppendString(codec.AppendString(dst, id.Namespace), id.Index)
}

func readID(r *codec.Reader) ID { return ID{Namespace: r.Text(), Index: r.Text()} }

func appendRange(dst []byte, times column.Range) []byte {
	return binary.AppendVarint(binary.AppendVarint(dst, times.Start), times.End)
}

func readRange(r *codec.Reader) column.Range { return column.Range{Start: r.Varint(), End: r.Varint()} }

func appendKey(dst []byte, key keyEntry) []byte {
	dst = codec.AppendString(binary.AppendVarint(append(dst, key.hash[:]...), key.expires), key.receipt)
	dst = codec.AppendCount(dst, len(key.refused))
	for _, refusal := range key.refused {
		dst = codec.AppendCount(codec.AppendString(codec.AppendString(dst, refusal.Cause), refusal.Message), refusal.Rows)
	}
	return dst
}

func readKey(r *codec.Reader) keyEntry {
	var key keyEntry
	copy(key.hash[:], r.Take(len(key.hash)))
	key.expires, key.receipt = r.Varint(), r.Text()
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		key.refused = append(key.refused, Refusal{Cause: r.Text(), Message: r.Text(), Rows: r.Index(math.MaxInt)})
	}
	return key
}
