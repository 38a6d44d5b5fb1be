package db

import (
	"cmp"
	"context"
	"strconv"

	"github.com/weirdb/weir/internal/access"
	"github.com/weirdb/weir/internal/ingest"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/priority"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/table"
)

// bulkRows is the batch from which a write gives way to queries. Smaller ones are never delayed.
const bulkRows = 1024

const (
	// bytesPerWriter allows for the buffers with which one request is parsed, which no account sees.
	bytesPerWriter = 8 << 20
	maxWriters     = 256
)

// Producer reads a request's rows and hands them to emit. It returns the receipt to keep with an idempotency key.
type Producer func(emit func(*column.Batch) error) (receipt []byte, err error)

// Write stores all the rows that produce emits, or none. A key that was used in the
// last 24 hours stores nothing, and the Ack then carries the first write's receipt.
//
// Errors matching table.ErrOverloaded or memory.ErrBusy ask for a retry; memory.ErrTooLarge, for smaller requests.
func (db *DB) Write(ctx context.Context, to table.ID, key string, produce Producer) (table.Ack, error) {
	account := db.WriteAccount()
	defer account.Close()
	return db.WriteKeyed(ctx, account, &table.Write{Table: to, Key: key}, produce)
}

// WriteKeyed is Write for a caller that gives the table, the key and its lifetime in write, where produce
// may still change the key. The rows are charged to account until it returns.
func (db *DB) WriteKeyed(ctx context.Context, account *memory.Account, write *table.Write, produce Producer) (table.Ack, error) {
	grant := access.From(ctx)
	if err := cmp.Or(grant.Check(access.Write, access.Index, write.Table.Index), grant.CheckRate()); err != nil {
		return table.Ack{}, err
	}
	held, err := db.gather(ctx, write, account, produce)
	defer func() { _ = account.Grow(-held) }() // Giving back cannot fail.
	if err != nil {
		return table.Ack{}, err
	}
	for _, b := range write.Batches {
		grant.Wrote(int64(b.Len()))
	}
	stored := *write
	if grant.Limited() && write.Key != "" { // It could otherwise read another's receipt, or take the key of another's write.
		stored.Key = "\x01" + strconv.Quote(grant.Name()) + write.Key
	}
	return db.append(ctx, stored)
}

// gather holds the gate only while parsing, so that any number of small writes can share a commit.
func (db *DB) gather(ctx context.Context, write *table.Write, account *memory.Account, produce Producer) (held int64, err error) {
	if err := db.writers.enter(ctx); err != nil {
		return 0, err
	}
	defer db.writers.leave()
	write.Receipt, err = produce(func(b *column.Batch) error {
		size := b.Bytes()
		if err := account.Grow(size); err != nil {
			return err
		}
		held, write.Batches = held+size, append(write.Batches, b)
		if b.Len() >= bulkRows {
			priority.Yield()
		}
		return ctx.Err()
	})
	return held, err
}

// Settle amends a report with the rows that the store left out.
func Settle(report *ingest.Report, ack table.Ack) {
	for _, refusal := range ack.Refused {
		report.Accepted -= refusal.Rows
		report.Refuse(ingest.Refusal{Cause: refusal.Cause, Message: refusal.Message, Rows: refusal.Rows})
	}
}
