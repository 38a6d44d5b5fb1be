package db

import (
	"context"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/access"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/priority"
)

const (
	// reservedReaders may run beside however many other queries.
	reservedReaders = 2
	maxLoggedQuery  = 2 << 10
)

// lane is the turns and the memory that some queries share.
type lane struct {
	gate
	memory *memory.Budget
}

func (l *lane) enter(ctx context.Context) error {
	err := l.gate.enter(ctx)
	if err == nil {
		priority.BeginQuery()
	}
	return err
}

func (l *lane) leave() {
	priority.EndQuery()
	l.gate.leave()
}

type reservedKey struct{}

// Reserved returns a context whose queries have turns and memory of their own, which clients cannot use up.
func Reserved(ctx context.Context) context.Context {
	return context.WithValue(ctx, reservedKey{}, true)
}

func (db *DB) laneOf(ctx context.Context) *lane {
	if ctx.Value(reservedKey{}) != nil {
		return &db.reserved
	}
	return &db.readers
}

// noteQuery logs a query that was slow, whether or not it succeeded.
func (db *DB) noteQuery(ctx context.Context, language, text string, started time.Time, rowsScanned int64, err error) {
	took := time.Since(started)
	if db.options.SlowQuery <= 0 || took < db.options.SlowQuery {
		return
	}
	details := []any{
		"language", language, "took", took.Round(time.Microsecond), "rows_scanned", rowsScanned, "failed", err != nil,
		"query", strings.ToValidUTF8(text[:min(len(text), maxLoggedQuery)], ""),
	}
	if name := access.From(ctx).Name(); name != "" {
		details = append(details, "token_name", name)
	}
	db.options.Logger.Warn("slow query", details...)
}
