package table

import (
	"log/slog"
	"time"

	"github.com/weirdb/weir/internal/storage/segment"
)

const (
	// maxSealBytes keeps a seal, and so the replay after a crash, to about a second.
	maxSealBytes = 96 << 20
	// minSegmentBytes keeps a small head from leaving many tiny files uncompacted.
	minSegmentBytes = 1 << 20
)

// Options tunes a Store. Zero selects a field's default.
type Options struct {
	// Shard says which folder is the store's, and where its sequence numbers begin.
	Shard int
	// HeadBytes bounds all unsealed rows, those being sealed included. Default 288 MiB.
	HeadBytes int64
	// CacheBytes bounds the cache of segment data. Default 256 MiB.
	CacheBytes int64
	// Cache, if set, is one of that size which other stores use too.
	Cache *segment.Cache
	// Sharers, if set, returns how many stores share HeadBytes evenly now.
	Sharers func() int64
	// SegmentBytes is the decoded size of a full segment. It bounds the input of a
	// compaction. The default is the size at which the head is sealed.
	SegmentBytes int64
	// SealAge is how long rows may stay unsealed. Default 5 minutes.
	SealAge time.Duration
	// SealLogObjects is the length of log that prompts a seal. Default 4096.
	SealLogObjects int
	// RoomWait is how long Append waits for room in the head. Default 10 seconds.
	RoomWait time.Duration
	// MaxKeys bounds the idempotency keys held, at 8 bytes of memory each. Beyond
	// it, writes with a new key are refused. Default 8,388,608.
	MaxKeys int
	// MaxSeries bounds the series of all tables in namespace M that were written in the
	// last day, at up to 16 bytes of memory each. Rows of further ones are refused.
	// Default 1,000,000.
	MaxSeries int
	// Retention limits what tables keep. The default is everything.
	Retention []Limit
	// CompileFilter reads Condition.Filter. Without it, deletes go by time alone.
	CompileFilter func(filter []byte) (Filter, error)
	// Hold returns the lowest number from which Snapshot.Added and Removed must still work, also after
	// a crash, or math.MaxUint64. It is called from Open on, by any goroutine, and must not wait for
	// the store. Lowering it brings nothing back, so a new reader lowers it before its first snapshot.
	Hold func() uint64
	// Offloading, if set, moves rows to a warehouse. A store that has done so needs it ever after.
	Offloading *Offloading
	// Guest, if set, shares the log.
	Guest Guest
	// Now is the clock for SealAge, Retention and the expiry of keys. Default time.Now.
	Now func() time.Time
	// Logger is told of background failures. The default discards them.
	Logger *slog.Logger
	// Manual turns background work off, so that a test can run each job when it chooses:
	// Seal, Compact, RaiseFloors, Reclaim and TidyGuest.
	Manual bool
}

func (o Options) withDefaults() Options {
	setDefault(&o.HeadBytes, 3*maxSealBytes)
	setDefault(&o.CacheBytes, 256<<20)
	setDefault(&o.SegmentBytes, max(min(o.HeadBytes/3, maxSealBytes), minSegmentBytes))
	if o.Cache == nil {
		o.Cache = segment.NewCache(o.CacheBytes)
	}
	if o.Sharers == nil {
		o.Sharers = func() int64 { return 1 }
	}
	setDefault(&o.SealAge, 5*time.Minute)
	setDefault(&o.SealLogObjects, 4096)
	setDefault(&o.RoomWait, 10*time.Second)
	setDefault(&o.MaxKeys, 8<<20)
	setDefault(&o.MaxSeries, DefaultMaxSeries)
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	return o
}

func (o *Options) headBytes() int64 { return o.HeadBytes / o.Sharers() }

// sealBytes leaves two thirds of the head to the writes that arrive during a seal.
func (o *Options) sealBytes() int64 { return min(o.headBytes()/3, maxSealBytes) }

func setDefault[T ~int | ~int64](field *T, value T) {
	if *field <= 0 {
		*field = value
	}
}
