package postgres

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/sql/types"
)

const (
	headerBytes     = 5
	readBufferBytes = 16 << 10
	// flushBytes of output are sent without being asked for.
	flushBytes      = 64 << 10
	maxMessageBytes = 64 << 20
	// farewell is how long a client has to take the message that ends its connection.
	farewell = time.Second
)

var (
	order          = binary.BigEndian
	errInterrupted = errors.New("the read was interrupted")
)

// wire frames messages, which pgproto3 encodes and decodes. Its Backend cannot look ahead, hand over
// COPY's data without holding each message whole, or notice that a client has left.
type wire struct {
	socket   net.Conn
	patience time.Duration
	in       *bufio.Reader
	// unread is what remains of the current message, and long how much of it is charged to account.
	unread, long int
	account      *memory.Account
	// silence is how long the next read may wait. Zero is for ever.
	silence time.Duration

	out []byte
	// broken is why nothing more can be sent.
	broken error

	mu                   sync.Mutex
	interrupted, closing bool
}

// Read is for the buffer alone.
func (w *wire) Read(p []byte) (int, error) {
	var deadline time.Time
	if w.silence > 0 {
		deadline = time.Now().Add(w.silence)
	}
	w.mu.Lock()
	stopped := w.interrupted || w.closing
	_ = w.socket.SetReadDeadline(deadline) // If the socket is closed, the read says so.
	w.mu.Unlock()
	if stopped {
		return 0, errInterrupted
	}
	n, err := w.socket.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) && (deadline.IsZero() || time.Now().Before(deadline)) {
		err = errInterrupted
	}
	return n, err
}

// interrupt makes reads fail, a waiting one included, or lets them work again.
func (w *wire) interrupt(on bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.interrupted = on; on {
		_ = w.socket.SetReadDeadline(time.Unix(1, 0))
	}
}

// beginClosing ends all reads, and gives writes a moment more.
func (w *wire) beginClosing() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closing = true
	_ = w.socket.SetReadDeadline(time.Unix(1, 0))
	_ = w.socket.SetWriteDeadline(time.Now().Add(farewell))
}

// next skips what is left of the current message, and returns the type of the one after it.
func (w *wire) next(silence time.Duration) (kind byte, err error) {
	w.releaseBody()
	w.silence = silence
	skipped, err := w.in.Discard(w.unread)
	if w.unread -= skipped; err != nil {
		return 0, err
	}
	header, err := w.in.Peek(headerBytes)
	if err != nil {
		return 0, err
	}
	kind, size := header[0], int32(order.Uint32(header[1:]))
	if size < 4 {
		return 0, fatal(types.ProtocolViolation, "invalid message length %d", size)
	}
	w.unread = int(size) - 4
	_, err = w.in.Discard(headerBytes)
	return kind, err
}

func (w *wire) releaseBody() {
	if w.long > 0 {
		_ = w.account.Grow(-int64(w.long)) // Giving back cannot fail.
		w.long = 0
	}
}

// body returns the rest of the current message, which is valid until the next read.
func (w *wire) body(limit int) (body []byte, err error) {
	w.silence = w.patience
	switch {
	case w.unread > limit:
		return nil, types.Errorf(types.ProgramLimitExceeded, "a message of %d bytes is longer than the limit of %s", w.unread, memory.Size(int64(limit)))
	case w.unread <= readBufferBytes:
		body, err = w.in.Peek(w.unread)
		_, _ = w.in.Discard(len(body)) // They are buffered.
	default:
		if err := w.account.Grow(int64(w.unread)); err != nil {
			return nil, err
		}
		w.long, body = w.unread, make([]byte, w.unread)
		_, err = io.ReadFull(w.in, body)
	}
	if w.unread = 0; err != nil {
		return nil, fatal(types.ProtocolViolation, "a message is cut short: %v", err)
	}
	return body, nil
}

// decode reads the current message.
func (w *wire) decode(message pgproto3.Message, limit int) error {
	body, err := w.body(limit)
	if err != nil {
		return err
	} else if err = message.Decode(body); err != nil {
		return types.Errorf(types.ProtocolViolation, "invalid message format: %v", err)
	}
	return nil
}

// syncIsNext reports whether Sync comes next, perhaps after messages that run nothing. It waits for one
// header only, since a client that has sent Flush may be waiting in turn.
func (w *wire) syncIsNext() bool {
	w.silence = w.patience
	_, _ = w.in.Peek(headerBytes) // The next read meets any error again.
	ahead, _ := w.in.Peek(w.in.Buffered())
	for len(ahead) >= headerBytes && (ahead[0] == 'H' || ahead[0] == 'C') {
		ahead = ahead[min(1+int(order.Uint32(ahead[1:])), len(ahead)):]
	}
	return len(ahead) > 0 && ahead[0] == 'S'
}

// leaves waits until the client has gone, and reports false if it was interrupted or the buffer filled first.
func (w *wire) leaves() bool {
	w.silence = 0
	for w.in.Buffered() < readBufferBytes {
		if _, err := w.in.Peek(w.in.Buffered() + 1); err != nil {
			return !errors.Is(err, errInterrupted)
		}
	}
	return false
}

func (w *wire) send(message pgproto3.Message) {
	if out, err := message.Encode(w.out); err != nil {
		w.broken = err
	} else {
		w.out = out
	}
}

// openMessage starts a message whose length closeMessage fills in.
func openMessage(dst []byte, kind byte) (_ []byte, start int) {
	return append(dst, kind, 0, 0, 0, 0), len(dst) + 1
}

func closeMessage(dst []byte, start int) { order.PutUint32(dst[start:], uint32(len(dst)-start)) }

func (w *wire) flushIfFull() error {
	if len(w.out) < flushBytes {
		return nil
	}
	return w.flush()
}

func (w *wire) flush() error {
	for rest := w.out; len(rest) > 0 && w.broken == nil; {
		w.mu.Lock()
		if !w.closing {
			_ = w.socket.SetWriteDeadline(time.Now().Add(w.patience))
		}
		w.mu.Unlock()
		var n int
		n, w.broken = w.socket.Write(rest[:min(len(rest), 2*flushBytes)])
		rest = rest[n:]
	}
	if w.out = w.out[:0]; cap(w.out) > 2*flushBytes {
		w.out = nil
	}
	return w.broken
}
