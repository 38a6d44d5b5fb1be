package kv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/storage/manifest"
	"github.com/weirdb/weir/internal/storage/objstore"
)

const (
	listingVersion = 1
	filesFolder    = "files/"
	// partName takes the epoch of the writer and a number that it uses once.
	partName = filesFolder + "%d-%d.sst"
	// partBytes bounds the memory of a copy, in either direction.
	partBytes = 8 << 20
	// uploadBytes bounds that of the copies that run at once.
	uploadBytes = 3 * partBytes
)

// listing is a checkpoint, as a manifest holds it.
type listing struct {
	Version int    `json:"version"`
	Note    []byte `json:"note,omitempty"`
	// Small holds Pebble's other files, by name.
	Small  map[string][]byte `json:"small,omitempty"`
	Tables []listedTable     `json:"tables,omitempty"`
}

type listedTable struct {
	Name     string `json:"name"`
	Checksum uint64 `json:"checksum"`
	Parts    []part `json:"parts"`
}

// part is an object that holds a stretch of a table file, or all of one that was linked.
type part struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

// read returns the next partBytes at most.
func (p part) read(ctx context.Context, objects objstore.Store, offset int64) ([]byte, error) {
	if p.Size <= partBytes {
		return objects.Get(ctx, p.Name)
	}
	return objects.GetRange(ctx, p.Name, offset, min(partBytes, p.Size-offset))
}

func (l *listing) readAhead(objects objstore.Store) *objstore.Ahead {
	var plan []objstore.Object
	for _, t := range l.Tables {
		for _, p := range t.Parts {
			plan = append(plan, objstore.Object(p))
		}
	}
	return objstore.ReadAhead(objects, plan)
}

func loadListing(ctx context.Context, objects objstore.Store) (manifest.Manifest[listing], error) {
	m, err := manifest.Load[listing](ctx, objects)
	if errors.Is(err, manifest.ErrNone) {
		// A manifest precedes every file, so starting afresh would sweep away what may be saved.
		files, err := objects.List(ctx, filesFolder)
		if err == nil && len(files) > 0 {
			err = objstore.Corrupt(manifest.Series.Prefix, "it holds no manifest, yet %s exists", files[0].Name)
		}
		m = manifest.New[listing]()
		m.State.Version = listingVersion
		return m, err
	}
	if err == nil && m.State.Version > listingVersion {
		err = fmt.Errorf("%s lists a checkpoint of format %d: %w", manifest.Series.Name(m.Number), m.State.Version, objstore.ErrNewerFormat)
	}
	return m, err
}

func (db *DB) restore(ctx context.Context, from *listing) error {
	for name, data := range from.Small {
		file, err := db.files.Create(db.files.PathJoin(liveFolder, name), vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		_, err = file.Write(bytes.Clone(data)) // Pebble's files may change what they are given.
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	ahead := from.readAhead(db.objects)
	defer ahead.Close()
	for _, listed := range from.Tables {
		t, err := db.files.add(db.files.PathJoin(liveFolder, listed.Name))
		if err != nil {
			return err
		}
		t.checksum, t.parts, t.complete = listed.Checksum, listed.Parts, true
		for _, p := range listed.Parts {
			t.size += p.Size
		}
		if err := db.fetch(ctx, ahead, listed, t); err != nil {
			return err
		}
	}
	return nil
}

// fetch gives a table its contents. Damage within a linked one is found by the block that it hits.
func (db *DB) fetch(ctx context.Context, from objstore.Store, listed listedTable, t *table) error {
	if db.files.dir != "" && len(listed.Parts) == 1 {
		name := listed.Parts[0].Name
		if err := objstore.LinksOf(db.objects).GetLink(ctx, name, t.path); err == nil {
			info, err := t.home.Stat(t.path)
			if err == nil && info.Size() != t.size {
				err = objstore.Corrupt(name, "it has %d bytes, not %d", info.Size(), t.size)
			}
			return err
		} else if !errors.Is(err, errors.ErrUnsupported) {
			return asDamage(name, err)
		}
	}
	file, err := t.home.Create(t.path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	return errors.Join(listed.copyTo(ctx, from, file), file.Close())
}

// copyTo reads a table file and verifies its checksum.
func (t listedTable) copyTo(ctx context.Context, objects objstore.Store, out io.Writer) error {
	hash := xxh3.New()
	for _, p := range t.Parts {
		for offset := int64(0); offset < p.Size; offset += partBytes {
			data, err := p.read(objstore.Cold(ctx), objects, offset)
			if err != nil {
				return asDamage(p.Name, err)
			}
			_, _ = hash.Write(data) // It cannot fail.
			if _, err := out.Write(data); err != nil {
				return err
			}
		}
	}
	if hash.Sum64() != t.Checksum {
		return objstore.Corrupt(t.object(), "the checksum of its table file does not match")
	}
	return nil
}

func (t listedTable) object() string {
	if len(t.Parts) == 0 {
		return t.Name
	}
	return t.Parts[0].Name
}

func asDamage(name string, err error) error {
	if errors.Is(err, objstore.ErrNotFound) || errors.Is(err, io.ErrUnexpectedEOF) {
		return objstore.Corrupt(name, "%w", err)
	}
	return err
}

// Check reads the newest checkpoint and changes nothing. It reports each object, with nil if it is sound.
// Its own error is one that kept it from going on.
// It returns the note, or nil if there is none, so that the owner can check what that refers to.
func Check(ctx context.Context, objects objstore.Store, report func(object string, err error)) ([]byte, error) {
	number, err := manifest.Highest(ctx, objects)
	if err != nil {
		return nil, err
	}
	m, err := loadListing(ctx, objects)
	if number > 0 || err != nil {
		report(manifest.Series.Name(number), err)
	}
	if err != nil {
		return nil, ctx.Err()
	}
	ahead := m.State.readAhead(objects)
	defer ahead.Close()
	for _, t := range m.State.Tables {
		err := t.copyTo(ctx, ahead, io.Discard)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		report(t.object(), err)
	}
	return m.State.Note, nil
}
