package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	// drainTimeout is how long running requests get at shutdown. With the seal that
	// follows, it fits in the 30 seconds that process managers commonly allow.
	drainTimeout = 15 * time.Second
	// maxStreams and maxFrameBytes bound what one HTTP/2 connection holds.
	maxStreams    = 100
	maxFrameBytes = 16 << 10
)

// front is a running HTTP server.
type front struct {
	failed chan error
	// stop returns when no request is running and none can start. It may be called again.
	stop func()
}

func serve(listener net.Listener, handler http.Handler, encryption *tls.Config, logger *slog.Logger) *front {
	// Requests hold this for reading, because http.Server.Close does not wait for them.
	var running sync.RWMutex
	requests, cancelRequests := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !running.TryRLock() {
				panic(http.ErrAbortHandler)
			}
			defer running.RUnlock()
			handler.ServeHTTP(w, r)
		}),
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	// gRPC is HTTP/2, also without TLS.
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(encryption == nil)
	server.TLSConfig = encryption.Clone()
	server.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: maxStreams, MaxReadFrameSize: maxFrameBytes}
	f := &front{failed: make(chan error, 1)}
	go func() {
		if encryption != nil {
			f.failed <- server.ServeTLS(listener, "", "")
		} else {
			f.failed <- server.Serve(listener)
		}
	}()
	f.stop = sync.OnceFunc(func() {
		drain, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		if errors.Is(server.Shutdown(drain), context.DeadlineExceeded) {
			logger.Warn("cutting off requests that are still running", "after", drainTimeout)
		}
		_ = server.Close() // Its only errors are the listener's, which is closed already.
		cancelRequests()
		running.Lock()
	})
	return f
}
