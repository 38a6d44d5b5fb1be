// Package syslog receives syslog over TCP and UDP, and commits it in batches.
//
// Invariants:
//   - Connections, messages and the queue are bounded. A full queue holds TCP's
//     senders back; UDP's messages are dropped and counted.
//   - A message that was queued is stored once, or counted as refused.
//   - Serve returns only when the queue is empty.
package syslog

import (
	"bufio"
	"context"
	"errors"
	"log/slog"
	"net"
	"regexp"
	"sync"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/semaphore"

	"github.com/weirdb/weir/internal/ingest"
	"github.com/weirdb/weir/internal/ingest/syslog"
)

const (
	// maxConnections bounds the unfinished messages held. Further ones wait in the kernel's queue.
	maxConnections = 512
	// maxMessageBytes is the most that a datagram holds.
	maxMessageBytes = 64 << 10
	maxQueuedBytes  = 4 << 20
	// messageBytes is counted for each queued message besides its text.
	messageBytes = 128
	// socketBytes lets the kernel hold a burst of datagrams, as far as it agrees to.
	socketBytes = 4 << 20

	// At shutdown a socket is read until it has been quiet for a moment, or for drainReading
	// at most. What is queued then has until drainWriting.
	quiet        = 250 * time.Millisecond
	drainReading = 2 * time.Second
	drainWriting = 8 * time.Second
)

// Options configures a receiver. Either socket may be nil.
type Options struct {
	TCP *net.TCPListener
	UDP *net.UDPConn
	// Index is in the namespace of logs.
	Index string
	// Zone is that of times which have none.
	Zone    *time.Location
	Extract bool
	// Count is told what became of messages.
	Count  func(ingest.Report)
	Logger *slog.Logger
}

// Close closes the sockets. It may be called again.
func (o *Options) Close() {
	if o.TCP != nil {
		_ = o.TCP.Close() // Nothing was written, so nothing can be lost.
	}
	if o.UDP != nil {
		_ = o.UDP.Close()
	}
}

type receiver struct {
	Options
	store Store
	now   func() time.Time
	// serving ends at shutdown, reading a little later, and writing last.
	serving, reading, writing context.Context

	queue chan syslog.Message
	room  *semaphore.Weighted
}

// Serve receives until ctx ends, stores what has arrived, and closes the sockets.
func Serve(ctx context.Context, store Store, now func() time.Time, o Options) {
	reading, stopReading := outlast(ctx, drainReading)
	defer stopReading()
	writing, stopWriting := outlast(ctx, drainWriting)
	defer stopWriting()
	r := &receiver{
		Options: o, store: store, now: now, serving: ctx, reading: reading, writing: writing,
		queue: make(chan syslog.Message, maxQueuedBytes/messageBytes), room: semaphore.NewWeighted(maxQueuedBytes),
	}
	var readers sync.WaitGroup
	if o.TCP != nil {
		readers.Go(func() { r.accept(&readers) })
	}
	if o.UDP != nil {
		readers.Go(r.readDatagrams)
	}
	go func() {
		readers.Wait()
		o.Close()
		close(r.queue)
	}()
	r.commitAll()
}

// outlast returns a context that ends some time after ctx does.
func outlast(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(by, cancel) })
	return later, cancel
}

type socket interface{ SetDeadline(time.Time) error }

// watch interrupts, at shutdown, a wait on a socket that stays quiet.
func (r *receiver) watch(s socket) (stop func() bool) {
	return context.AfterFunc(r.serving, func() { r.mayWait(s) })
}

// mayWait is called before each wait on a socket, and reports whether to go on.
func (r *receiver) mayWait(s socket) bool {
	if r.serving.Err() != nil {
		_ = s.SetDeadline(time.Now().Add(quiet)) // The wait reports a dead socket.
	}
	return r.reading.Err() == nil
}

// ended reports whether a socket's error is its last. After any other it pauses.
func (r *receiver) ended(err error) bool {
	if r.serving.Err() != nil || errors.Is(err, net.ErrClosed) {
		return true
	}
	r.Logger.Warn("syslog cannot receive", "error", err)
	time.Sleep(time.Second)
	return false
}

func (r *receiver) accept(readers *sync.WaitGroup) {
	defer r.watch(r.TCP)()
	listener := netutil.LimitListener(r.TCP, maxConnections)
	for r.mayWait(r.TCP) {
		if conn, err := listener.Accept(); err == nil {
			readers.Go(func() { r.readStream(conn) })
		} else if r.ended(err) {
			return
		}
	}
}

// stream is a connection that ends by itself at shutdown.
type stream struct {
	net.Conn
	receiver *receiver
}

func (s stream) Read(p []byte) (int, error) {
	if !s.receiver.mayWait(s.Conn) {
		return 0, net.ErrClosed
	}
	return s.Conn.Read(p)
}

// httpRequest is how a web page's request starts, by which any site could otherwise write to a port on loopback.
var httpRequest = regexp.MustCompile(`^(GET|HEAD|POST|OPTIONS) /\S*( HTTP/1\.[01]\s*)?$`)

func (r *receiver) readStream(conn net.Conn) {
	defer conn.Close()
	defer r.watch(conn)()
	peer, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	first := true
	for text, fault := range frames(bufio.NewReader(stream{conn, r})) {
		if first && httpRequest.MatchString(text) {
			r.drop("http_request", 1)
			return
		}
		first = false
		m := syslog.Message{Text: text, Peer: peer, Arrived: r.now(), Fault: fault}
		if r.room.Acquire(r.writing, weight(m)) != nil {
			r.drop("shutting_down", 1)
			continue
		}
		r.queue <- m
	}
}

func (r *receiver) readDatagrams() {
	defer r.watch(r.UDP)()
	_ = r.UDP.SetReadBuffer(socketBytes) // The default works too.
	buffer := make([]byte, maxMessageBytes)
	for r.mayWait(r.UDP) {
		n, from, err := r.UDP.ReadFromUDPAddrPort(buffer)
		if err != nil && r.ended(err) {
			return
		}
		if err != nil || isBlank(buffer[:n]) {
			continue
		}
		if m := (syslog.Message{Text: string(buffer[:n]), Peer: from.Addr().Unmap().String(), Arrived: r.now()}); r.room.TryAcquire(weight(m)) {
			r.queue <- m
		} else {
			r.drop("queue_full", 1)
		}
	}
}

func weight(m syslog.Message) int64 { return int64(messageBytes + len(m.Text)) }

func (r *receiver) drop(cause string, messages int) {
	r.Count(ingest.Report{Refused: []ingest.Refusal{{Cause: cause, Rows: messages}}})
}
