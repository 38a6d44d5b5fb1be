package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/wal"
)

// MaxReceiptBytes bounds Write.Receipt, which is stored with each key.
const MaxReceiptBytes = 16 << 10

// Write is rows that commit together.
type Write struct {
	Table ID
	// Batches need no sequence numbers. The store keeps their columns, which must
	// not change afterwards.
	Batches []*column.Batch
	// Key, unless empty, makes a repeat within KeyLifetime store nothing, whatever
	// its table or rows.
	Key string
	// KeyLifetime defaults to 24 hours.
	KeyLifetime time.Duration
	// Receipt is kept with Key and returned for each repeat.
	Receipt []byte
	// Admit, if set, may refuse a write whose key is new. No other write with that key runs meanwhile.
	Admit func() error
	// With holds records of the guest, which commit with the rows.
	With []wal.Record
}

// Ack says that a write is durable and visible.
type Ack struct {
	Seq      uint64 // of the write's last row; without rows, of the last row before it
	Repeated bool   // the key was known, and the other fields are those of its first write
	Receipt  []byte
	// Refused lists the rows that were left out, by cause. The others are stored.
	Refused []Refusal
}

// Refusal counts rows that the store will not hold, so that sending them again is of no use.
type Refusal struct {
	Cause   string // a short constant, fit for a metric's label
	Message string
	Rows    int
}

// Append stores all the rows of w, bar those that it reports as refused, or none.
// After an error that does not match ErrInDoubt, none are stored.
func (s *Store) Append(ctx context.Context, w Write) (Ack, error) {
	ack, err := s.write(ctx, w)
	if err != nil {
		s.noteFailure(&s.counters.WriteFailures, err)
		return Ack{}, fmt.Errorf("write to %.140s: %w", w.Table, err)
	}
	return ack, nil
}

func (s *Store) write(ctx context.Context, w Write) (Ack, error) {
	if err := w.validate(); err != nil {
		return Ack{}, err
	}
	if err := s.enter(); err != nil {
		return Ack{}, err
	}
	defer s.working.Done()

	rec := &rowsRecord{table: w.Table}
	for _, b := range w.Batches {
		if b.Len() > 0 {
			rec.batches = append(rec.batches, new(*b)) // numbering must not touch the caller's
		}
	}
	refused := s.refuseExpired(rec)
	if w.Key != "" {
		hash := hashKey(w.Key)
		if err := s.lockKey(ctx, hash); err != nil {
			return Ack{}, err
		}
		defer s.unlockKey(hash)
		if ack, err := s.checkKey(ctx, hash); err != nil || ack.Repeated {
			return ack, err
		} else if w.Admit != nil {
			if err := w.Admit(); err != nil {
				return Ack{}, err
			}
		}
		rec.key = &keyEntry{hash: hash, expires: s.options.Now().Add(cmp.Or(w.KeyLifetime, keyLifetime)).UnixNano(), receipt: string(w.Receipt)}
	}
	beyondLimit, err := s.refuseNewSeries(ctx, rec)
	if err != nil {
		return Ack{}, err
	}
	switch refused = append(refused, beyondLimit...); {
	case rec.key != nil:
		rec.key.refused = slices.Clone(refused)
	case len(rec.batches) == 0 && len(w.With) == 0:
		return Ack{Seq: s.currentView().active.Seq, Receipt: w.Receipt, Refused: refused}, nil
	default:
		if err := s.readyToWrite(ctx); err != nil {
			return Ack{}, err
		}
	}

	if err := s.checkOffloadable(w.Table); err != nil {
		return Ack{}, err
	}
	size := rec.bytes() + guestBytes(w.With...)
	if err := s.reserve(ctx, size); err != nil {
		return Ack{}, err
	}
	defer s.unreserve(size)
	logged := rec.encode(objstore.NewBuffer(int(size))[:0])
	if err := s.log.Append(ctx, append([]wal.Record{logged}, w.With...)...); err != nil {
		return Ack{}, err // A record in doubt may still be in use.
	}
	objstore.Recycle(logged.Payload)
	return Ack{Seq: rec.lastSeq, Receipt: w.Receipt, Refused: refused}, nil
}

// validate refuses what would be acknowledged now and then fail in replay.
func (w *Write) validate() error {
	if len(w.Receipt) > MaxReceiptBytes {
		return fmt.Errorf("a receipt of %d bytes passes the limit of %d", len(w.Receipt), MaxReceiptBytes)
	}
	for _, b := range w.Batches {
		switch n := b.Len(); {
		case n > column.MaxRows || len(b.Fields) > column.MaxFields:
			return fmt.Errorf("a batch of %d rows and %d fields is too large", n, len(b.Fields))
		case n > 0 && (!slices.IsSorted(b.Times) || b.Times[0] < column.MinTime || b.Times[n-1] >= column.MaxTime):
			return errors.New("a batch's times are out of order or out of range")
		}
	}
	return w.Table.Validate()
}

// readyToWrite returns nil once the store is the writer and no earlier write is in doubt.
func (s *Store) readyToWrite(ctx context.Context) error {
	if !s.claimed.Load() {
		if err := s.maintain(ctx, s.claim); err != nil {
			return err
		}
	}
	return s.log.Settle(s.life)
}

// apply makes a durable log object visible, whether just written or replayed.
func (s *Store) apply(ctx context.Context, commit *wal.Commit) error {
	records, err := decodeCommit(commit)
	if err != nil {
		return err
	}
	for _, rec := range records {
		if d, ok := rec.(*deleteRecord); ok && d.condition.stamp == 0 {
			if err := s.compile(d.condition); err != nil {
				return err
			}
		}
	}
	if err := s.extendHead(commit, records); err != nil {
		return err
	}
	if len(records) > 0 && commit.Records[0].Value == nil {
		s.sealDuringReplay(ctx)
	}
	return nil
}

func (s *Store) extendHead(commit *wal.Commit, records []record) error {
	s.headMu.Lock()
	defer s.headMu.Unlock()
	if err := s.applyGuest(commit, records); err != nil {
		return err
	}
	v := s.currentView()
	next := *v.active
	v.active = &next
	next.Log = commit.Position
	if len(records) > 0 {
		if next.logObjects == 0 {
			next.started, next.tables = s.options.Now(), map[ID]headTable{}
		}
		next.tables = maps.Clone(next.tables)
		next.logObjects++
		next.logBytes += commit.Size
	}
	for _, rec := range records {
		switch rec := rec.(type) {
		case *rowsRecord:
			next.add(rec)
		case *deleteRecord:
			s.addDelete(v, rec)
		case guestRecord:
			size := guestBytes(wal.Record(rec))
			next.bytes, next.guestBytes = next.bytes+size, next.guestBytes+size
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.view.active = &next
	if len(records) == 0 {
		return nil
	}
	for _, rec := range records {
		if rec, ok := rec.(*rowsRecord); ok && rec.key != nil {
			s.activeKeys[rec.key.hash] = *rec.key
		}
	}
	s.counters.Commits++
	close(s.committed)
	s.committed = make(chan struct{})
	if s.headIsLarge(&next) {
		s.wake.Signal()
	}
	return nil
}
