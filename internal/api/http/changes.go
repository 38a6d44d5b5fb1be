package httpapi

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/jsonb"
	"github.com/weirdb/weir/internal/stream/view"
)

const (
	// maxSubscribers bounds the parts of changelogs that are held for slow readers.
	maxSubscribers = 256
	// heartbeatsPerPatience keeps a quiet stream busy enough for a reader, or a proxy, as patient as the server.
	heartbeatsPerPatience = 3
	lineBufferBytes       = 32 << 10
)

var errShuttingDown = types.Errorf(types.AdminShutdown, "the server is shutting down")

// EndStreams ends the replies that would otherwise never end.
func (h *Handler) EndStreams() { h.endStreams() }

func (h *Handler) serveChanges(x *exchange) error {
	p := parseParameters(x.request.URL.RawQuery)
	var after *uint64
	if p.values.Has("after") {
		position, err := strconv.ParseUint(p.text("after"), 10, 63)
		if after = &position; err != nil {
			p.fail("after must be a position that the stream gave, not %.40q", p.values.Get("after"))
		}
	}
	s := &changeStream{x: x, zone: p.zone()}
	if err := p.closeStrictly(); err != nil {
		return err
	}
	o, err := x.db.SQL.MaterializedView(x.request.PathValue("view"))
	if err != nil {
		reply := (&sqlError{cause: err}).reply()
		reply.Status, reply.Code = http.StatusNotFound, "not_found"
		return &reply
	}
	defer h.subscribers.Add(-1)
	if h.subscribers.Add(1) > maxSubscribers {
		return refusal(http.StatusServiceUnavailable, "overloaded", "%d streams of changes are open already", maxSubscribers)
	}
	s.columns = o.Columns

	ctx, cancel := context.WithCancelCause(x.request.Context())
	defer cancel(nil)
	defer context.AfterFunc(h.streaming, func() { cancel(errShuttingDown) })()
	var heart sync.WaitGroup
	heart.Go(func() { cancel(s.beat(ctx, h.options.Patience/heartbeatsPerPatience)) })
	if err = x.db.SQL.Follow(ctx, o, after, s.deliver, s.reach); ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	cancel(nil)
	heart.Wait()
	failure := &sqlError{cause: err}
	if x.status != 0 {
		line, _ := marshal(failure.reply()) // It holds only numbers and text.
		s.lines = append(s.lines, line...)
		return s.flush()
	}
	return failure
}

// changeStream writes a view's changes as lines of JSON.
type changeStream struct {
	columns []catalog.Column
	zone    *time.Location

	mu    sync.Mutex
	x     *exchange
	lines []byte
	// position is the last complete one. settled says that there is one, and that no rows have followed it.
	position uint64
	settled  bool
}

func (s *changeStream) deliver(d view.Delivery) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for row := range d.Changes.Rows {
		line := strconv.AppendUint(append(s.lines, `{"position":`...), d.Position, 10)
		line = strconv.AppendInt(append(line, `,"diff":`...), d.Changes.Weight(row), 10)
		line = append(line, `,"row":{`...)
		for place, c := range s.columns {
			if place > 0 {
				line = append(line, ',')
			}
			line = types.AppendJSON(append(jsonb.AppendString(line, c.Name), ':'), c.Type(), d.Changes.Vectors[place].At(row), s.zone)
		}
		if s.lines = append(line, "}}\n"...); len(s.lines) >= lineBufferBytes {
			if err := s.flush(); err != nil {
				return err
			}
		}
	}
	if s.settled = d.Last; !d.Last {
		return nil
	}
	s.position = d.Position
	return s.mark()
}

// reach notes a position that changed nothing. Only the first is worth a line of its own.
func (s *changeStream) reach(position uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.position = position; s.settled {
		return nil
	}
	s.settled = true
	return s.mark()
}

func (s *changeStream) beat(ctx context.Context, every time.Duration) (err error) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		s.mu.Lock()
		if s.settled {
			err = s.mark()
		}
		s.mu.Unlock()
	}
	return err
}

func (s *changeStream) mark() error {
	s.lines = append(strconv.AppendUint(append(s.lines, `{"position":`...), s.position, 10), ",\"complete\":true}\n"...)
	return s.flush()
}

func (s *changeStream) flush() error {
	if s.x.status == 0 {
		s.x.Header().Set("Content-Type", "application/x-ndjson")
		s.x.Header().Set("Cache-Control", "no-store")
	}
	_, err := s.x.Write(s.lines)
	if s.lines = s.lines[:0]; err != nil {
		return err
	}
	return s.x.control.Flush()
}
