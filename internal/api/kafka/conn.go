package kafka

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirdb/weir/internal/access"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/storage/topic"
	"github.com/weirdb/weir/internal/wait"
)

const (
	// maxPipeline is large because librdkafka sends a produce for each partition.
	maxPipeline = 1024
	// idleTimeout is Kafka's, which clients expect.
	idleTimeout = 10 * time.Minute
	// lingerTimeout lets a client read the last replies, which a reset would discard.
	lingerTimeout = 500 * time.Millisecond
	// freeReplyBytes is the size up to which a reply is not charged.
	freeReplyBytes = 4 << 10
)

// conn has two goroutines. One reads and starts requests, and the other completes and answers them in order.
type conn struct {
	*Server
	socket net.Conn
	in     *bufio.Reader
	// present ends when no further request will be read, and so ends waits. work ends only when a shutdown runs out of time.
	present, work context.Context
	hangUp        context.CancelFunc

	calls      chan *call
	unanswered atomic.Int32
	// barrier counts the unanswered calls that do not overlap.
	barrier sync.WaitGroup

	// grant is set by the login, before any request that needs it is read.
	grant *access.Grant

	// These belong to the reader.
	login    login
	produced map[int]produced // the last to each shard
	// wantsNoReplies says that the last produce had acks=0.
	wantsNoReplies bool

	// These belong to the writer.
	client    client // of the call that is being answered
	replying  *memory.Account
	using     map[*shard]bool // by that call, and whether each is confirmed
	fetchFrom topic.Partition // where the last fetch left off; not a place in it, since clients reorder theirs
}

// call is a request that awaits its reply.
type call struct {
	key         kmsg.Key
	version     int16
	correlation int32
	client      client
	account     *memory.Account
	overlaps    bool
	answer      answer
	// overdrawn says that a produce has waited for its token's write rate in vain.
	overdrawn bool
}

func (s *Server) serveConn(ctx, work context.Context, socket net.Conn) {
	defer socket.Close()
	defer context.AfterFunc(work, func() { _ = socket.Close() })()
	c := &conn{
		Server: s, socket: socket, in: bufio.NewReader(socket), work: work,
		calls: make(chan *call, maxPipeline), replying: s.memory.OpenQueryAccount(), login: s.newLogin(socket.RemoteAddr()),
		produced: map[int]produced{}, using: map[*shard]bool{},
	}
	c.present, c.hangUp = context.WithCancel(ctx)
	interrupted := make(chan struct{})
	context.AfterFunc(c.present, func() {
		_ = socket.SetReadDeadline(time.Now())
		close(interrupted)
	})
	var writer sync.WaitGroup
	writer.Go(c.answerAll)
	if err := c.readAll(); errors.Is(err, errRefused) || errors.As(err, new(tls.RecordHeaderError)) {
		s.warn("closing a Kafka connection", "client", socket.RemoteAddr(), "error", err)
	}
	c.hangUp()
	close(c.calls)
	writer.Wait()
	<-interrupted
	if half, ok := socket.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil && socket.SetReadDeadline(time.Now().Add(lingerTimeout)) == nil {
		_, _ = io.Copy(io.Discard, c.in)
	}
}

func (c *conn) readAll() error {
	for {
		call := &call{account: c.memory.WriteAccount()}
		if err := c.read(call); err != nil {
			call.account.Close()
			return err
		} else if !call.overlaps {
			c.barrier.Add(1)
		}
		c.unanswered.Add(1)
		c.calls <- call
	}
}

func (c *conn) answerAll() {
	var broken error
	for call := range c.calls {
		if broken == nil {
			c.client = call.client
			response := call.answer()
			c.releaseShards() // A slow client must not hold up a move.
			if broken = c.reply(call, response); broken != nil {
				c.hangUp()
			}
		}
		call.account.Close()
		c.replying.Close()
		if c.unanswered.Add(-1); !call.overlaps {
			c.barrier.Done()
		}
	}
}

// scattered is a reply that encodes itself, in pieces that it need not copy. The first piece starts with head.
type scattered interface {
	scatter(head []byte) net.Buffers
}

func (c *conn) reply(call *call, response kmsg.Response) error {
	if response == nil {
		return nil
	}
	response.SetVersion(call.version)
	head := binary.BigEndian.AppendUint32(make([]byte, sizeBytes, 256), uint32(call.correlation))
	if response.IsFlexible() && call.key != kmsg.ApiVersions {
		head = append(head, 0) // There are no tags.
	}
	var pieces net.Buffers
	if own, ok := response.(scattered); ok {
		pieces = own.scatter(head)
	} else if pieces = (net.Buffers{response.AppendTo(head)}); len(pieces[0]) > freeReplyBytes {
		if err := c.reserve(c.work, c.replying, min(int64(cap(pieces[0])), c.replying.Limit())); err != nil {
			c.warn("closing a Kafka connection", "client", c.socket.RemoteAddr(), "error", err)
			return err
		}
	}
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	binary.BigEndian.PutUint32(pieces[0], uint32(size-sizeBytes))
	c.metrics.sent.Add(float64(size))
	if err := c.socket.SetWriteDeadline(time.Now().Add(c.options.Patience)); err != nil {
		return err
	}
	_, err := pieces.WriteTo(c.socket)
	return err
}

// reserve waits for memory that others hold. A budget has no queue, so it asks again.
func (s *Server) reserve(ctx context.Context, account *memory.Account, bytes int64) error {
	const longestPause = 20 * time.Millisecond
	var waited time.Duration
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		if err := account.Grow(bytes); !errors.Is(err, memory.ErrBusy) || waited >= s.options.Patience {
			return err
		}
		if !wait.For(ctx, pause) {
			return ctx.Err()
		}
		waited += pause
	}
}

// shrink gives back what an account holds beyond some bytes.
func shrink(account *memory.Account, bytes int64) {
	_ = account.Grow(min(0, bytes-account.Held())) // Giving back cannot fail.
}
