// Package clickhouse is the warehouse driver for ClickHouse, from version 18.16 on.
// It talks to each shard itself, so it needs neither Distributed tables nor ON CLUSTER.
//
// Invariants:
//   - A table records which shard it is, and of how many. It is used only while all of them are found, once each.
//   - Rows are sent only by an INSERT that has held the table's query id since before they were found missing.
//   - A replica is used only when it is known to have every change that has been reported done.
//   - Only the hosts in the URL, and those of the cluster that it names, are dialled.
package clickhouse

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirdb/weir/internal/wait"
	"github.com/weirdb/weir/internal/warehouse/driver"
)

// warehouse implements driver.Driver.
type warehouse struct {
	location
	dialect *driver.Dialect
	connect func(address string) Conn
	// life ends at Close, and with it the work in the background.
	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup

	mu       sync.Mutex
	servers  map[string]*server
	shards   [][]*server // nil until they are known
	tables   map[string]*table
	attached map[string][][]*server // one server of each set is read
}

// Open returns the driver for a URL such as clickhouse://user:password@host:9000/db?cluster=name. It does not connect yet.
func Open(url string) (driver.Driver, error) { return OpenOver(url, nil) }

// OpenOver is Open for servers that connect, unless nil, reaches by other means than the native protocol.
func OpenOver(url string, connect func(address string) Conn) (driver.Driver, error) {
	l, err := parseLocation(url)
	if err != nil {
		return nil, err
	}
	if connect == nil {
		connect = func(address string) Conn { return newNative(address, l) }
	}
	w := &warehouse{
		location: l, dialect: newDialect(l.database), connect: connect,
		servers: map[string]*server{}, tables: map[string]*table{}, attached: map[string][][]*server{},
	}
	w.life, w.end = context.WithCancel(context.Background())
	return w, nil
}

func (w *warehouse) Dialect() *driver.Dialect { return w.dialect }

func (w *warehouse) Close() {
	w.mu.Lock()
	w.end()
	w.mu.Unlock()
	w.background.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.servers {
		s.conn.Close()
	}
}

func (w *warehouse) Select(ctx context.Context, s *driver.Select, visit func(*driver.Block) error) error {
	sql, types := w.dialect.Statement(s), make([]driver.Type, len(s.Outputs))
	for i, output := range s.Outputs {
		types[i] = output.Type
	}
	var (
		visiting sync.Mutex
		refusal  error
	)
	read := func(ctx context.Context, from *server) error {
		begun := false
		err := from.query(ctx, sql, types, func(b *driver.Block) error {
			visiting.Lock()
			defer visiting.Unlock()
			if begun = true; refusal == nil {
				refusal = visit(b)
			}
			return refusal
		})
		if err != nil && begun {
			return final{err}
		}
		return err
	}

	w.mu.Lock()
	sets := w.attached[s.Table]
	w.mu.Unlock()
	var err error
	if sets != nil {
		err = inParallel(ctx, sets, func(ctx context.Context, set []*server) error {
			return onAny(set, func(from *server) error { return read(ctx, from) })
		})
	} else {
		err = w.table(s.Table).onShards(ctx, func(ctx context.Context, s *shard) error {
			return s.onCurrent(ctx, func(r *replica) error { return read(ctx, r.server) })
		})
	}
	if refusal != nil {
		return refusal
	}
	return err
}

// inParallel ends the other calls when one fails.
func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}

// poll asks, less and less often, until it is told that something is done.
func poll(ctx context.Context, done func() (bool, error)) error {
	for pause := 5 * time.Millisecond; ; pause = min(pause+pause/2, 3*time.Second) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if !wait.For(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}

func unavailable(format string, args ...any) error {
	return fmt.Errorf("%w: %w", driver.ErrUnavailable, fmt.Errorf(format, args...))
}
