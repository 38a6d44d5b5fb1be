package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/manifest"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/segment"
	"github.com/weirdb/weir/internal/storage/series"
	"github.com/weirdb/weir/internal/storage/wal"
)

// Finding is something that CheckShard has to say about an object.
type Finding struct {
	Object  string // its name under the root
	Message string
}

func (f Finding) String() string { return f.Object + ": " + f.Message }

// Report is the result of CheckShard.
type Report struct {
	StoreID    string
	Segments   int
	LogObjects int // those with records to replay
	KeyFiles   int
	GuestFiles int
	Rows       int64 // in the segments and the log, with dead ones not yet removed
	Problems   []Finding
	Notes      []Finding // harmless, such as orphans
}

// OK reports whether the store is sound.
func (r Report) OK() bool { return len(r.Problems) == 0 }

// Add joins the report of a later shard.
func (r *Report) Add(o Report) {
	r.StoreID, r.Rows = cmp.Or(r.StoreID, o.StoreID), r.Rows+o.Rows
	r.Segments, r.LogObjects, r.KeyFiles, r.GuestFiles = r.Segments+o.Segments, r.LogObjects+o.LogObjects, r.KeyFiles+o.KeyFiles, r.GuestFiles+o.GuestFiles
	r.Problems, r.Notes = append(r.Problems, o.Problems...), append(r.Notes, o.Notes...)
}

// GuestCheck verifies the guest's state, and reports each of its files with nil if it is sound.
type GuestCheck func(ctx context.Context, objects objstore.Store, state GuestState, report func(object string, err error))

// CheckShard verifies one shard under root without changing it. Damage goes in the
// report. The error says that there is no store, or that it cannot be listed.
func CheckShard(ctx context.Context, root objstore.Store, shard int, guests ...GuestCheck) (Report, error) {
	objects := objstore.WithPrefix(root, FolderOf(shard))
	var c checker
	err := manifest.Inspect(ctx, objects, func(highest uint64) (bool, error) {
		c = checker{folder: FolderOf(shard), objects: objects, guests: guests}
		err := cmp.Or(c.run(ctx, highest), ctx.Err())
		return c.OK(), err
	})
	if err != nil {
		return Report{}, err
	}
	return c.Report, nil
}

type checker struct {
	Report
	folder  string
	objects objstore.Store
	guests  []GuestCheck
}

// failed records err, if there is one, as a problem of the named object.
func (c *checker) failed(name string, err error) bool {
	if err == nil {
		return false
	}
	if corrupt, ok := errors.AsType[*column.CorruptError](err); ok {
		name, err = corrupt.Object, corrupt.Err
	}
	c.Problems = append(c.Problems, Finding{c.folder + name, err.Error()})
	return true
}

func (c *checker) note(name, message string) {
	c.Notes = append(c.Notes, Finding{c.folder + name, message})
}

func (c *checker) run(ctx context.Context, highest uint64) error {
	m, err := loadManifest(ctx, c.objects)
	if errors.Is(err, ErrNoStore) {
		return fmt.Errorf("%w: there is nothing under %s", err, c.folder+manifest.Series.Prefix)
	}
	if c.failed(manifest.Series.Name(highest), err) {
		return c.checkLog(ctx, nil)
	}
	c.StoreID, c.Segments, c.KeyFiles = m.StoreID, len(m.State.Segments), len(m.State.KeyFiles)
	c.checkSegments(ctx, m)
	for _, entry := range m.State.KeyFiles {
		_, err := readKeyFile(ctx, c.objects, entry)
		c.failed(entry.Name, err)
	}
	if guest := m.State.Guest; guest != nil {
		c.GuestFiles = len(guest.Files)
		for _, check := range c.guests {
			check(ctx, c.objects, *guest, func(object string, err error) { c.failed(object, err) })
		}
	}
	return cmp.Or(c.checkLog(ctx, &m.State.Log), c.noteLeftovers(ctx, m))
}

// checkSegments also proves that no sequence number is stored twice, and that as
// many are stored as were sealed and not removed.
func (c *checker) checkSegments(ctx context.Context, m manifest.Manifest[state]) {
	var listed uint64
	for _, entry := range m.State.Segments {
		listed += uint64(entry.Info.Rows)
	}
	if listed+m.State.Unstored != m.State.Seq {
		c.failed(manifest.Series.Name(m.Number), fmt.Errorf("its segments hold %d rows, but %d were sealed and not removed", listed, int64(m.State.Seq-m.State.Unstored)))
	}
	markers, err := listMarkers(ctx, c.objects)
	c.failed(markerPrefix, err)
	floors, seen := m.State.raised(markers), seqSet{}
	for _, d := range m.State.Deletes {
		seen.add(d.Seq)
	}
	var plan []objstore.Object
	for _, entry := range m.State.Segments {
		plan = append(plan, entry.object())
	}
	ahead := objstore.ReadAhead(c.objects, plan)
	defer ahead.Close()
	for _, entry := range m.State.Segments {
		if floors.mayDrop(&entry) {
			continue // A marker has expired it, so it may be gone.
		}
		c.Rows += int64(entry.Info.Rows)
		data, err := ahead.Get(ctx, entry.Name)
		if !c.failed(entry.Name, markDamage(entry.Name, err)) {
			c.failed(entry.Name, checkSegment(ctx, entry, data, seen, m.State.Seq))
		}
	}
}

func checkSegment(ctx context.Context, entry segmentEntry, data []byte, seen seqSet, lastSeq uint64) error {
	const cacheBytes = 32 << 20
	verify := segment.Verify
	if entry.Info.BySeries {
		verify = series.Verify
	}
	file, err := segment.InMemory(entry.Name, data, entry.Info)
	if err = cmp.Or(err, verify(entry.Name, data, entry.Info)); err != nil {
		return err
	}
	blocks, err := newSegmentReader(file, segment.NewCache(cacheBytes)).Blocks(ctx, nil, column.Selection{Times: column.Ranges{column.AllTime}})
	if err != nil {
		return err
	}
	return seen.addRows(ctx, blocks, lastSeq)
}

// seqSet has a bit for each sequence number, in pages, since retention leaves most numbers unused.
type seqSet map[uint64]*rowSet

func (s seqSet) add(seq uint64) (isNew bool) {
	page, bit := s[seq/column.MaxRows], int(seq%column.MaxRows)
	if page == nil {
		page = new(rowSet)
		s[seq/column.MaxRows] = page
	}
	isNew = !page.has(bit)
	page.add(bit)
	return isNew
}

func (s seqSet) addRows(ctx context.Context, blocks []column.Block, last uint64) error {
	var buffer column.Vector
	for _, b := range blocks {
		seqs, err := column.Borrow(ctx, b, column.SeqName, &buffer)
		if err != nil {
			return err
		}
		for _, seq := range seqs.Words {
			if seq == 0 || seq > last {
				return fmt.Errorf("it holds row %d, but the sealed rows are 1 to %d", seq, last)
			}
			if !s.add(seq) {
				return fmt.Errorf("row %d is stored twice", seq)
			}
		}
	}
	return nil
}

// checkLog reads every log object, and follows the chain after sealed, if that is known.
func (c *checker) checkLog(ctx context.Context, sealed *wal.Position) error {
	return wal.Check(ctx, c.objects, sealed, func(number uint64, role wal.Role, commit *wal.Commit, err error) {
		switch name := wal.Series.Name(number); {
		case c.failed(name, err):
		case role == wal.Live:
			c.checkRecords(commit)
		case role == wal.Stray:
			c.note(name, "it was uploaded behind a write that failed; a writer will delete it")
		case sealed != nil && !commit.Fence:
			c.note(name, "its rows are sealed; a writer will delete it")
		}
	})
}

func (c *checker) checkRecords(commit *wal.Commit) {
	records, err := decodeCommit(commit)
	if c.failed(commit.Name(), err) || len(records) == 0 {
		return
	}
	c.LogObjects++
	for _, rec := range records {
		if rec, ok := rec.(*rowsRecord); ok {
			c.Rows += totalRows(rec.batches)
		}
	}
}

func (c *checker) noteLeftovers(ctx context.Context, m manifest.Manifest[state]) error {
	var known []string
	for _, entry := range m.State.Segments {
		known = append(known, entry.Name)
	}
	for _, entry := range m.State.KeyFiles {
		known = append(known, entry.Name)
	}
	if m.State.Guest != nil {
		known = append(known, m.State.Guest.Files...)
	}
	orphans, err := listOrphans(ctx, c.objects, known)
	if err != nil {
		return err
	}
	for _, name := range orphans {
		c.note(name, "the manifest does not refer to it")
	}
	manifests, err := manifest.Series.List(ctx, c.objects)
	for _, object := range manifests {
		if object.Number < m.Number {
			c.note(object.Name, "it is superseded; a writer will delete it")
		}
	}
	return err
}
