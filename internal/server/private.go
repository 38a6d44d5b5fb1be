package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"github.com/weirdb/weir/internal/db"
)

// RunPrivate calls use with a transport to a server over a temporary store. The server
// has no socket, so nothing else on the machine can reach it. It is gone when RunPrivate returns.
func RunPrivate(ctx context.Context, options db.Options, logger *slog.Logger, use func(http.RoundTripper) error) error {
	pipes := &pipeListener{incoming: make(chan net.Conn), closed: make(chan struct{})}
	serving, stop := context.WithCancel(ctx)
	defer stop()
	var useErr error
	err := Run(serving, pipes, Options{DB: options, Logger: logger, Ready: func() {
		transport := &http.Transport{DialContext: pipes.dial}
		useErr = use(transport)
		transport.CloseIdleConnections()
		stop()
	}})
	return errors.Join(useErr, err)
}

// pipeListener accepts connections made within the process.
type pipeListener struct {
	incoming chan net.Conn
	closed   chan struct{}
	once     sync.Once
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.incoming <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.incoming:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe"} }
