package view

import (
	"context"
	"errors"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/flow/state"
)

const (
	// maxNettedBytes bounds the changes of one commit that are netted against each other. More come in several parts.
	maxNettedBytes = 16 << 20
	// maxPartBytes bounds what a subscriber reads from one snapshot of the disk, which it must not hold while it is slow.
	maxPartBytes = 4 << 20
)

// Delivery is some changes of one commit, or some rows of the snapshot that precedes them.
type Delivery struct {
	Position uint64
	Changes  *column.Changes
	// Last says that the position is complete, so that a subscriber may resume after it.
	Last bool
}

// Subscribe visits the rows of a view, or with a position only what changed after it, and then each later
// change until ctx ends. It reads the changelog at its own pace, and gets an *ExpiredError if that moves on without it.
// The definition that the next Start is given must be Subscribed.
func (r *Runtime) Subscribe(ctx context.Context, id uint64, after *uint64, visit func(Delivery) error) error {
	return r.Follow(ctx, id, after, visit, nil)
}

// Follow is Subscribe, and each time it has caught up it tells reached, unless nil, the position.
func (r *Runtime) Follow(ctx context.Context, id uint64, after *uint64, visit func(Delivery) error, reached func(uint64) error) error {
	v := r.find(id)
	if v == nil {
		return ErrGone
	}
	v.log.subscribed.Store(true)
	snapshot, err := r.Read(ctx, []uint64{id})
	if err != nil {
		return err
	}
	s := subscriber{visit: visit}
	position := snapshot.at.Position
	switch {
	case after == nil:
		err = s.sendSnapshot(ctx, snapshot, v)
	case *after > position:
		err = &ExpiredError{*after, v.log.start.Load(), position}
	default:
		position = *after
	}
	for snapshot.Release(); err == nil; {
		if reached != nil && position >= v.log.through.Load() {
			if err = reached(position); err != nil {
				break
			}
		}
		var through uint64
		err = r.await(ctx, func() (bool, error) {
			_, err := v.usable()
			through = v.log.through.Load()
			return through > position, err
		})
		if err == nil {
			position, err = s.sendChanges(&v.log, position, through)
		}
	}
	return err
}

// subscriber holds each delivery back until it knows whether that is the last of its position.
type subscriber struct {
	visit func(Delivery) error
	held  Delivery
}

func (s *subscriber) send(position uint64, changes *column.Changes) (err error) {
	if s.held.Changes != nil {
		s.held.Last = s.held.Position != position
		err = s.visit(s.held)
	}
	s.held = Delivery{Position: position, Changes: changes}
	return err
}

func (s *subscriber) finish() error { return s.send(s.held.Position+1, nil) }

func (s *subscriber) sendSnapshot(ctx context.Context, snapshot *Snapshot, v *view) error {
	err := snapshot.Scan(ctx, v.ID, snapshot.results[v.ID].Columns(), func(changes *column.Changes) error {
		return s.send(snapshot.at.Position, changes.Clone())
	})
	if err != nil {
		return err
	}
	return s.finish()
}

var errEnough = errors.New("enough has been read")

// commitChanges is the rows that one commit changed, encoded.
type commitChanges struct {
	position uint64
	width    int
	entries  []state.Entry
}

// sendChanges sends some whole commits after a position, and returns the last of them.
func (s *subscriber) sendChanges(log *changelog, after, through uint64) (uint64, error) {
	var commits []commitChanges
	size := 0
	drain := func() (err error) {
		for i := 0; i < len(commits) && err == nil; i++ {
			err = s.sendNetted(commits[i])
		}
		commits, size = commits[:0], 0
		return err
	}
	reading := uint64(0)
	err := log.read(after, through, nil, func(position uint64, changes *column.Changes) error {
		if position != reading && size > maxPartBytes {
			through = reading
			return errEnough
		}
		if position != reading || len(commits) == 0 {
			commits, reading = append(commits, commitChanges{position: position, width: len(changes.Vectors)}), position
		}
		commit := &commits[len(commits)-1]
		var data []byte
		for row := range changes.Rows {
			start := len(data)
			data = column.AppendRow(data, changes.Vectors, row)
			commit.entries = append(commit.entries, state.Entry{Bytes: data[start:], Weight: changes.Weight(row)})
		}
		if size += len(data) + 32*changes.Rows; size > maxNettedBytes {
			return drain()
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return 0, err
	} else if err := drain(); err != nil {
		return 0, err
	}
	return through, s.finish()
}

// sendNetted sends the retractions of a commit before its insertions, so that a subscriber can keep rows by key.
func (s *subscriber) sendNetted(commit commitChanges) error {
	entries := state.Consolidate(commit.entries)
	slices.SortStableFunc(entries, func(a, b state.Entry) int { return int(a.Weight>>63 - b.Weight>>63) })
	for part := range slices.Chunk(entries, column.MaxRows) {
		changes := column.NewChanges(commit.width)
		changes.Rows = len(part)
		for _, e := range part {
			column.ReadRow(e.Bytes, changes.Vectors)
			changes.Weights = append(changes.Weights, e.Weight)
		}
		if err := s.send(commit.position, changes); err != nil {
			return err
		}
	}
	return nil
}
