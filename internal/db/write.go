package db

import (
	"context"
	"time"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/table"
)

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
	return db.WriteKeyed(ctx, to, key, 0, produce)
}

// WriteKeyed is Write with a key that holds for this long, or for 24 hours if that is zero.
func (db *DB) WriteKeyed(ctx context.Context, to table.ID, key string, lifetime time.Duration, produce Producer) (table.Ack, error) {
	account := db.writes.Open()
	defer account.Close()
	write := table.Write{Table: to, Key: key, KeyLifetime: lifetime}
	if err := db.gather(ctx, &write, account, produce); err != nil {
		return table.Ack{}, err
	}
	return db.Store.Append(ctx, write)
}

// gather holds the gate only while parsing, so that any number of small writes can share a commit.
func (db *DB) gather(ctx context.Context, write *table.Write, account *memory.Account, produce Producer) (err error) {
	if err := db.writers.enter(ctx); err != nil {
		return err
	}
	defer db.writers.leave()
	write.Receipt, err = produce(func(b *column.Batch) error {
		if err := account.Grow(b.Bytes()); err != nil {
			return err
		}
		write.Batches = append(write.Batches, b)
		return ctx.Err()
	})
	return err
}
