package gather

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/weirdb/weir/internal/cluster/peer"
	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/grid"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/stream/summary"
)

// maxRowsBytes is above what any block takes.
const maxRowsBytes = 256 << 20

// Shard is a conversation with one. It is an exec.Peer, and not safe for concurrent use.
type Shard struct {
	Number int
	// Seq is the last sequence number of its snapshot.
	Seq  uint64
	Uses []*summary.Use
	// HasRemovals says, for a difference, that Removed may have rows.
	HasRemovals bool
	// These grow as it is read.
	Samples   []*exec.Sample
	Pushdowns []*exec.Pushdown
	// Exact forbids sampling.
	Exact bool
	// Allowed, if set, hides the tables that it refuses.
	Allowed func(plan.Table) bool

	stream  peer.Stream
	tables  []plan.Table
	planned []*plan.Aggregate
	removed bool
}

// Open takes a snapshot of a shard, in which its summaries serve these aggregates. The conversation ends with ctx.
func Open(ctx context.Context, network peer.Network, number int, reading Reading, planned []*plan.Aggregate) (*Shard, error) {
	settings, err := json.Marshal(reading)
	if err != nil {
		return nil, err
	}
	request := appendList(codec.AppendString(nil, column.View(settings)), planned, appendPlanned)
	if len(request) > peer.MaxMessageBytes { // Each is then sent when it is needed, and scanned for.
		return Open(ctx, network, number, Reading{After: reading.After, Through: reading.Through, Reserved: reading.Reserved}, nil)
	}
	stream, err := network.Dial(ctx, number, Service, request)
	if err != nil {
		return nil, err
	}
	var reply opened
	if err := peer.ReceiveJSON(stream, &reply); err != nil {
		stream.Close()
		return nil, peer.Named(number, err)
	}
	for _, use := range reply.Uses {
		use.Shard = number
	}
	return &Shard{Number: number, Seq: reply.Seq, Uses: reply.Uses, HasRemovals: reply.Removed, stream: stream, tables: reply.Tables, planned: planned}, nil
}

// Removed returns the other half of a difference, whose first is the rows that were added.
func (s *Shard) Removed() *Shard {
	return &Shard{Number: s.Number, stream: s.stream, tables: s.tables, removed: true}
}

// Finish ends the conversation. A query that succeeded counts towards the admission of summaries.
func (s *Shard) Finish(succeeded bool) {
	// Waiting for the shard means that whoever asks again is seen to.
	if succeeded && len(s.Uses) > 0 && peer.SendAll(s.stream, append(peer.NewMessage(), askFinish)) == nil {
		var reasons []string
		if peer.ReceiveJSON(s.stream, &reasons) == nil && len(reasons) == len(s.Uses) {
			for i, use := range s.Uses {
				use.Reason = reasons[i]
			}
		}
	}
	s.stream.Close()
}

// Tables implements exec.Peer.
func (s *Shard) Tables() []plan.Table {
	return slices.DeleteFunc(slices.Clone(s.tables), func(t plan.Table) bool { return s.Allowed != nil && !s.Allowed(t) })
}

// ask gives visit each message of the reply but its last.
func (s *Shard) ask(ctx context.Context, kind byte, a *exec.Ask, limit int64, visit func(kind byte, r *codec.Reader) error) (end report, err error) {
	defer func() {
		if err != nil {
			s.stream.Close() // The rest of the reply would be taken for the next.
		}
	}()
	defer context.AfterFunc(ctx, s.stream.Close)()
	request := codec.AppendBool(codec.AppendBool(append(peer.NewMessage(), kind), s.removed), s.Exact)
	if kind == askPlanned {
		request = codec.AppendCount(request, slices.Index(s.planned, a.Of))
	} else {
		request = appendAsk(request, a)
	}
	for err = peer.SendAll(s.stream, request); err == nil; {
		var held int64
		var message []byte
		message, err = peer.ReceiveAll(s.stream, func(bytes int64) error {
			if held += bytes; held > limit {
				return fmt.Errorf("%w: shard %d sent more than %s at once", memory.ErrTooLarge, s.Number, memory.Size(limit))
			}
			return nil
		})
		r := codec.NewReader(message)
		switch sent := r.Byte(); {
		case err != nil:
		case sent == sendsReport:
			err = s.readReport(r, a, &end)
			return end, err
		default:
			err = visit(sent, r)
		}
	}
	if ctx.Err() != nil {
		return end, ctx.Err()
	}
	return end, peer.Named(s.Number, err)
}

func (s *Shard) readReport(r *codec.Reader, a *exec.Ask, end *report) error {
	if err := json.Unmarshal(r.Take(r.Remaining()), end); err != nil {
		return s.malformed(err)
	}
	a.Piece.Rows.Add(end.Rows)
	a.Piece.SkippedRows.Add(end.Skipped)
	for _, p := range end.Pushdowns {
		p.Shard = s.Number
	}
	s.Samples, s.Pushdowns = append(s.Samples, end.Samples...), append(s.Pushdowns, end.Pushdowns...)
	return nil
}

func (s *Shard) malformed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the reply of shard %d is malformed: %w", s.Number, err)
}

var errUnexpected = errors.New("it is not what was asked for")

// Estimate implements exec.Peer.
func (s *Shard) Estimate(ctx context.Context, a *exec.Ask, visit func(exec.Stretch)) error {
	end, err := s.ask(ctx, askEstimate, a, maxRowsBytes, func(byte, *codec.Reader) error { return s.malformed(errUnexpected) })
	for _, stretch := range end.Stretches {
		visit(stretch)
	}
	return err
}

// States implements exec.Peer.
func (s *Shard) States(ctx context.Context, a *exec.Ask, account *memory.Account) (states *grid.Grid, err error) {
	kind := askStates
	if slices.Contains(s.planned, a.Of) {
		kind = askPlanned
	}
	_, err = s.ask(ctx, kind, a, account.Limit(), func(sent byte, r *codec.Reader) error {
		if sent != sendsStates || states != nil {
			return s.malformed(errUnexpected)
		}
		states = a.By.NewGrid()
		states.Groups.Read(r)
		if states.Read(r); r.Close() != nil {
			return s.malformed(r.Close())
		}
		return account.Grow(states.BytesWithGroups())
	})
	if err == nil && states == nil {
		return nil, s.malformed(errUnexpected)
	}
	return states, err
}

// Rows implements exec.Peer.
func (s *Shard) Rows(ctx context.Context, a *exec.Ask, visit func(column.Block) error) error {
	_, err := s.ask(ctx, askRows, a, maxRowsBytes, func(sent byte, r *codec.Reader) error {
		if sent != sendsRows {
			return s.malformed(errUnexpected)
		}
		for r.Remaining() > 0 {
			if rows := readRows(r); r.Err() != nil {
				return s.malformed(r.Err())
			} else if err := visit(rows); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}
