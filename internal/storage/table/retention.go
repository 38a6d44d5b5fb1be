package table

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weirdb/weir/internal/query/column"
)

const (
	// Forever is an age that exempts tables from a wider limit.
	Forever time.Duration = math.MaxInt64
	// CauseRetention is the Refusal.Cause of rows that are older than their table's floor.
	CauseRetention = "retention"

	// maxFloorLag is how long floors may go without rising. Each rise costs a manifest.
	maxFloorLag = 50 * time.Second
)

// Limit bounds what one table keeps; or without Index, a namespace; or without either, the store.
type Limit struct {
	Namespace, Index string
	// Age, unless zero, is how long rows are kept. The narrowest limit that has one decides.
	Age time.Duration
	// Bytes, unless zero, bounds the segments of all its tables together. Every such limit applies.
	Bytes int64
	// Setting is how the user gave the limit. Refusals quote it.
	Setting string
}

func (l Limit) holds(id ID) bool {
	return l.Namespace == "" || l.Namespace == id.Namespace && (l.Index == "" || l.Index == id.Index)
}

func (l Limit) narrowness() int { return min(len(l.Namespace), 1) + min(len(l.Index), 1) }

// floorByAge returns the floor that a table's age limit asks for.
func (o *Options) floorByAge(id ID, now time.Time) floor {
	var narrowest Limit
	for _, l := range o.Retention {
		if l.Age > 0 && l.holds(id) && l.narrowness() >= narrowest.narrowness() {
			narrowest = l
		}
	}
	if narrowest.Age == 0 || narrowest.Age == Forever {
		return floor{Table: id, Time: column.MinTime}
	}
	return floor{id, max(now.UnixNano()-int64(narrowest.Age), column.MinTime), narrowest.Setting}
}

// floorLag lets a floor trail its age limit by a tenth at most.
func (o *Options) floorLag() time.Duration {
	lag := maxFloorLag
	for _, l := range o.Retention {
		if l.Age > 0 {
			lag = min(lag, l.Age/10)
		}
	}
	return lag
}

// refuseExpired leaves the rows below the table's floor out of a record.
func (s *Store) refuseExpired(rec *rowsRecord) []Refusal {
	limit := s.currentView().catalog.floor(rec.table)
	if byAge := s.options.floorByAge(rec.table, s.options.Now()); byAge.Time > limit.Time {
		limit = byAge
	}
	kept, refused := rec.batches[:0], 0
	for _, b := range rec.batches {
		expired, _ := slices.BinarySearch(b.Times, limit.Time)
		if refused += expired; expired < b.Len() {
			kept = append(kept, sliceBatch(b, expired, b.Len()))
		}
	}
	if rec.batches = kept; refused == 0 {
		return nil
	}
	message := fmt.Sprintf("%s keeps no rows before %s, the floor set by %s",
		rec.table, spellTime(limit.Time), limit.Setting)
	return []Refusal{{Cause: CauseRetention, Message: message, Rows: refused}}
}

// RaiseFloors brings the floors up to date. It drops the segments that lie wholly
// below them, and rewrites none.
func (s *Store) RaiseFloors(ctx context.Context) error {
	return s.maintainInSteps(ctx, func(ctx context.Context) (bool, error) { return false, s.raiseFloors(ctx, true) })
}

func (s *Store) floorsJob() func(context.Context) (bool, error) {
	var sized *catalog // the last one that was held against the size limits
	aged := s.options.Now()
	return func(ctx context.Context) (bool, error) {
		now := s.options.Now()
		byAge := now.Sub(aged).Abs() >= s.options.floorLag()
		if !byAge && s.currentView().catalog == sized {
			return false, nil
		}
		if err := s.raiseFloors(ctx, byAge); err != nil {
			return false, err
		}
		if sized = s.currentView().catalog; byAge {
			aged = now
		}
		return false, nil
	}
}

// raiseFloors commits the floors that the limits ask for, if any is higher than it was.
func (s *Store) raiseFloors(ctx context.Context, byAge bool) error {
	if len(s.options.Retention) == 0 {
		return nil
	}
	err := s.commitFloors(ctx, byAge)
	if err != nil {
		err = fmt.Errorf("raise the retention floors: %w", err)
		s.noteFailure(&s.counters.RetentionFailures, err)
	}
	return err
}

func (s *Store) commitFloors(ctx context.Context, byAge bool) error {
	refusal := s.claim(ctx) // first, since it may replay and seal
	if refusal != nil && !errors.Is(refusal, ErrFull) {
		return refusal
	}
	if s.options.Hold != nil {
		// A delete in doubt must pin its rows before the floor passes them.
		if err := s.log.Settle(s.life); err != nil {
			return err
		}
	}
	v, report := s.currentView(), newSizeReport()
	current := v.catalog
	v.catalog = current.withHold(s.holdOver(v))
	next, err := s.applyLimits(ctx, v, byAge, report)
	if err != nil {
		return err
	}
	if s.reportFutureRows(report); next == v.catalog {
		return nil
	}
	if refusal == nil {
		refusal = s.publish(ctx, next)
	}
	if errors.Is(refusal, ErrFull) {
		// A marker records no hold, so the manifest's stands, and a floor that needs a pin must wait.
		next = current.withFloors(slices.DeleteFunc(slices.Clone(next.Floors), func(f floor) bool { return next.reclaimFloor(f.Table) < f.Time }))
		if next == current {
			return refusal
		}
		refusal = s.publishByMarkers(ctx, next)
	}
	if refusal == nil {
		s.reportRises(report, next)
	}
	return refusal
}

func (s *Store) applyLimits(ctx context.Context, v view, byAge bool, report *sizeReport) (*catalog, error) {
	next, now := v.catalog, s.options.Now()
	if byAge {
		var floors []floor
		for _, id := range v.knownTables() {
			floors = append(floors, s.options.floorByAge(id, now))
		}
		next = next.withFloors(floors)
	}
	// What the narrow limits free, the wide ones need not take from other tables.
	for _, l := range slices.SortedStableFunc(slices.Values(s.options.Retention), func(a, b Limit) int { return b.narrowness() - a.narrowness() }) {
		floors, err := next.floorsBySize(ctx, l, now.UnixNano(), report)
		if err != nil {
			return nil, err
		}
		next = next.withFloors(floors)
	}
	return next, nil
}

// withFloors returns c itself if none of the floors is higher than its own.
func (c *catalog) withFloors(floors []floor) *catalog {
	floors = slices.DeleteFunc(floors, func(f floor) bool { return f.Time <= c.floor(f.Table).Time })
	if len(floors) == 0 {
		return c
	}
	return newCatalog(c.progress, c.raised(floors), c.segments, c.keyFiles)
}
