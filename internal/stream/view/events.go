package view

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/weirdb/weir/internal/cluster/gather"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/flow"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/storage/table"
)

// Shards are the others of a cluster. Lists of their last sequence numbers are by shard, and the first entry means nothing.
type Shards interface {
	// Confirmed has every write that was acknowledged before the call.
	Confirmed(ctx context.Context) ([]uint64, error)
	// Known answers at once, with zero for a shard that has not been heard from. The channel is closed when there is more.
	Known() ([]uint64, <-chan struct{})
	// Difference opens what changed in a shard between two numbers.
	Difference(ctx context.Context, shard int, from, to uint64) (*gather.Shard, error)
}

// seqs has a number for each shard after the first, in hexadecimal. Being a string lets marks be compared.
type seqs string

const seqDigits = 16

func (s seqs) shards() int { return 1 + len(s)/seqDigits }

// of returns zero for a shard that came later.
func (s seqs) of(shard int) uint64 {
	if shard >= s.shards() {
		return 0
	}
	seq, _ := strconv.ParseUint(string(s[(shard-1)*seqDigits:][:seqDigits]), 16, 64) // It was stored under a checksum.
	return seq
}

func (s seqs) raised(others []uint64) seqs {
	var text []byte
	for shard := 1; shard < max(s.shards(), len(others)); shard++ {
		seq := s.of(shard)
		if shard < len(others) {
			seq = max(seq, others[shard])
		}
		text = fmt.Appendf(text, "%016x", seq)
	}
	return seqs(text)
}

// HoldOf is EventHold for another shard.
func (r *Runtime) HoldOf(shard int) uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	hold := uint64(math.MaxUint64)
	for _, from := range r.otherHolds {
		hold = min(hold, from.of(shard))
	}
	return hold
}

// Passed reports whether the views have been told of a number of another shard.
func (r *Runtime) Passed(shard int, seq uint64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.published.Others.of(shard) >= seq
}

// readEvents emits the difference between the event tables at two marks. A backfill leaves out what has expired.
func (r *Runtime) readEvents(ctx context.Context, source *plan.Events, from, to mark, backfill bool, emit flow.Emit) error {
	if from.Seq != to.Seq {
		snapshot := r.events.Snapshot()
		defer snapshot.Release()
		if !backfill {
			snapshot.Replay()
		}
		removed, added := r.options.Sources.Removed(snapshot, from.Seq, to.Seq), r.options.Sources.Added(snapshot, from.Seq, to.Seq)
		if err := emitDifference(ctx, source, &exec.Run{Sources: removed}, &exec.Run{Sources: added}, emit); err != nil {
			return err
		}
	}
	for shard := 1; shard < to.Others.shards(); shard++ {
		var err error
		if start, end := from.Others.of(shard), to.Others.of(shard); start != 0 || end == 0 || backfill {
			err = r.readShard(ctx, source, shard, start, end, emit)
		} else if err = r.readShard(ctx, source, shard, column.SeqBefore(shard), end, emit); errors.Is(err, table.ErrTooOld) {
			// A later shard is read from its start, so that a replay also has what has expired since. One that was added
			// while the view was being created may not have kept that, and refuses before it sends any row.
			err = r.readShard(ctx, source, shard, 0, end, emit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Runtime) readShard(ctx context.Context, source *plan.Events, shard int, from, to uint64, emit flow.Emit) error {
	if from == to {
		return nil
	} else if r.options.Shards == nil {
		return fmt.Errorf("the view reads shard %d, which only a cluster can open", shard)
	}
	other, err := r.options.Shards.Difference(ctx, shard, from, to)
	if err != nil {
		return err
	}
	defer other.Finish(false)
	removed := &exec.Run{Library: gather.Library}
	if other.HasRemovals {
		removed.Peers = []exec.Peer{other.Removed()}
	}
	return emitDifference(ctx, source, removed, &exec.Run{Peers: []exec.Peer{other}, Library: gather.Library}, emit)
}

func emitDifference(ctx context.Context, source *plan.Events, removed, added *exec.Run, emit flow.Emit) error {
	removed.Workers, added.Workers = 1, 1
	err := flow.EmitEvents(ctx, removed, source, func(changes *column.Changes) error {
		changes.Weights = slices.Repeat([]int64{-1}, changes.Rows)
		return emit(changes)
	})
	if err != nil {
		return err
	}
	return flow.EmitEvents(ctx, added, source, emit)
}
