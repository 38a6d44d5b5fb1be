package clickhouse

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"strings"
	"syscall"
	"time"

	ch "github.com/ClickHouse/clickhouse-go/v2"
	chdriver "github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/weirdb/weir/internal/wait"
	"github.com/weirdb/weir/internal/warehouse/driver"
)

const (
	// patience is how long a server may take to greet, or to answer a ping.
	patience = 3 * time.Second
	// Each kind of statement has its own connections, since an INSERT waits for a query.
	maxQueries, maxCommands, maxInserts = 16, 8, 4
	maxIdle                             = 8
)

// native is a Conn over the native protocol. The leaner client of ch-go sends 18.16 neither a valid query nor settings.
type native struct {
	pool, probe                chdriver.Conn
	queries, commands, inserts chan struct{}
}

func newNative(address string, l location) *native {
	open := func(connections int) chdriver.Conn {
		pool, err := ch.Open(&ch.Options{
			Addr: []string{address}, Auth: ch.Auth{Username: l.user, Password: l.password},
			DialContext:  func(ctx context.Context, _ string) (net.Conn, error) { return dial(ctx, address, l.secure) },
			Compression:  &ch.Compression{Method: ch.CompressionLZ4},
			MaxOpenConns: connections, MaxIdleConns: min(connections, maxIdle), FreeBufOnConnRelease: true,
			DialTimeout: patience, ReadTimeout: 24 * time.Hour, // Pings tell a slow statement from a hung server.
		})
		if err != nil {
			panic(err) // Only options that are not set here can be invalid.
		}
		return pool
	}
	return &native{
		pool: open(maxQueries + maxCommands + maxInserts), probe: open(1),
		queries: make(chan struct{}, maxQueries), commands: make(chan struct{}, maxCommands), inserts: make(chan struct{}, maxInserts),
	}
}

func dial(ctx context.Context, address string, secure bool) (net.Conn, error) {
	plain, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	conn := impatient{plain.(*net.TCPConn)}
	if !secure {
		return conn, nil
	}
	host, _, _ := net.SplitHostPort(address)
	return tls.Client(conn, &tls.Config{ServerName: host}), nil
}

// impatient gives up a write that makes no progress, which no context would interrupt.
type impatient struct{ *net.TCPConn }

func (c impatient) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		if err = c.SetWriteDeadline(time.Now().Add(3 * patience)); err == nil {
			n, err = c.TCPConn.Write(p[written:min(len(p), written+64<<10)])
		}
		written += n
	}
	return written, err
}

func (n *native) Close() {
	n.pool.Close()
	n.probe.Close()
}

// start takes a slot, and returns a context for a statement that also ends if the server hangs.
// It hides the caller's deadline, which the library would send as a setting that read-only users may not change.
func (n *native) start(caller context.Context, slots chan struct{}, s Statement) (_ context.Context, finish func(), _ error) {
	select {
	case slots <- struct{}{}:
	case <-caller.Done():
		return nil, nil, context.Cause(caller)
	}
	if caller.Err() != nil {
		<-slots
		return nil, nil, context.Cause(caller)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	detach := context.AfterFunc(caller, func() { cancel(context.Cause(caller)) })
	watch := time.AfterFunc(time.Second, func() { cancel(n.awaitHang(ctx)) })
	settings := ch.Settings{}
	maps.Copy(settings, s.Settings)
	return ch.Context(ctx, ch.WithSettings(settings), ch.WithQueryID(s.ID)), func() {
		watch.Stop()
		detach()
		cancel(nil)
		<-slots
	}, nil
}

func (n *native) awaitHang(ctx context.Context) error {
	for ctx.Err() == nil {
		brief, cancel := context.WithTimeout(context.Background(), patience)
		err := n.probe.Ping(brief)
		cancel()
		if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() || errors.Is(err, ch.ErrAcquireConnTimeout) {
			return unavailable("no answer to a ping in %v", patience)
		}
		wait.For(ctx, time.Second)
	}
	return nil
}

// broken reports a connection that the server has closed, perhaps while it lay in the pool.
func broken(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

func translate(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if e, ok := errors.AsType[*ch.Exception](err); ok {
		return &Exception{Code: int(e.Code), Message: e.Message}
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		return unavailable("%w", e)
	}
	if _, ok := errors.AsType[net.Error](err); ok || broken(err) || errors.Is(err, ch.ErrAcquireConnTimeout) {
		return unavailable("%w", err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return errors.New("it does not speak TLS: leave out secure=true, or name its tcp_port_secure")
	}
	if strings.Contains(err.Error(), "[handshake] unexpected packet") {
		return errors.New("it does not speak the native protocol: name its tcp_port, usually 9000, or with secure=true its tcp_port_secure")
	}
	return err
}

func (n *native) Exec(ctx context.Context, s Statement) error {
	ctx, finish, err := n.start(ctx, n.commands, s)
	if err != nil {
		return err
	}
	defer finish()
	return translate(ctx, n.pool.Exec(ctx, s.SQL))
}

func (n *native) Query(ctx context.Context, s Statement, types []driver.Type, visit func(*driver.Block) error) error {
	ctx, finish, err := n.start(ctx, n.queries, s)
	if err != nil {
		return err
	}
	rows, err := n.pool.Query(ctx, s.SQL)
	for retry := 0; broken(err) && retry < maxIdle; retry++ {
		rows, err = n.pool.Query(ctx, s.SQL)
	}
	if err != nil {
		defer finish()
		return translate(ctx, err)
	}
	defer rows.Close() // It reads to the end, so it comes after the cancellation.
	defer finish()
	if err := readBlocks(rows, types, visit); err != nil {
		return err
	}
	return translate(ctx, rows.Err())
}

func (n *native) Begin(ctx context.Context, s Statement, types []driver.Type) (Insertion, error) {
	ctx, finish, err := n.start(ctx, n.inserts, s)
	if err != nil {
		return nil, err
	}
	batch, err := n.pool.PrepareBatch(ctx, s.SQL)
	for retry := 0; broken(err) && retry < maxIdle; retry++ {
		batch, err = n.pool.PrepareBatch(ctx, s.SQL)
	}
	if err != nil {
		defer finish()
		return nil, translate(ctx, err)
	}
	return &nativeInsertion{ctx: ctx, finish: finish, batch: batch, types: types}, nil
}

type nativeInsertion struct {
	ctx    context.Context
	finish func()
	batch  chdriver.Batch
	types  []driver.Type
}

func (in *nativeInsertion) Send(b *driver.Block) error {
	for i, values := range b.Columns {
		if err := in.batch.Column(i).Append(slice(in.types[i], values)); err != nil {
			return fmt.Errorf("column %d of an insert: %w", i+1, err)
		}
	}
	return translate(in.ctx, in.batch.Send())
}

func (in *nativeInsertion) Close() {
	_ = in.batch.Abort() // It objects only if the rows have been sent.
	in.finish()
}
