package summary

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/storage/objstore"
)

// Folder holds a shard's saved summaries. It may be deleted whenever the server is stopped.
const Folder = "summaries/"

var format = objstore.Format{Magic: "WSUM", Version: 1}

// Objects cannot be overwritten, so each save takes the next number and then deletes the older copy.
var saves = objstore.Series{Prefix: Folder, Suffix: ".summary"}

// These fail only for invalid options.
var (
	compressor, _   = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithAllLitEntropyCompression(true))
	decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
)

func (m *Manager) save(ctx context.Context, s *summary) {
	m.mutex.Lock()
	header := appendDemand(appendShape(codec.AppendString(nil, m.store.ID()), s.shape), &s.demand)
	trailer := appendNeeds(nil, &s.demand)
	m.mutex.Unlock()
	m.lastObject++
	name := saves.Name(m.lastObject)
	s.savedAt = m.options.Now()
	if err := m.store.Objects().Put(objstore.Cold(ctx), name, format.Wrap(compressor.EncodeAll(append(appendBody(header, s.body), trailer...), nil))); err != nil {
		if ctx.Err() != nil {
			return // Close saves it again, and the next start removes any older copy.
		}
		m.options.Logger.Warn("a summary could not be saved", "summary", s.id, "error", err)
		// The put may have landed all the same, unless another writer has the name.
		if !errors.Is(err, objstore.ErrExists) {
			m.deleteObject(ctx, name)
		}
		return
	}
	m.deleteObject(ctx, s.object)
	s.object, s.savedSeq, s.changed = name, s.body.applied, false
}

// deleteObject only logs a failure, since the next start removes what is left over.
func (m *Manager) deleteObject(ctx context.Context, name string) {
	if name == "" {
		return
	}
	if err := m.store.Objects().Delete(ctx, name); err != nil {
		m.options.Logger.Warn("a saved summary could not be deleted", "error", err)
	}
}

// restore loads the newest copy of each summary, as far as the budget allows, and deletes the rest.
func (m *Manager) restore(ctx context.Context) error {
	objects, err := saves.List(ctx, m.store.Objects())
	if err != nil {
		return err
	}
	var held int64
	slices.Reverse(objects)
	ahead := objstore.ReadAhead(m.store.Objects(), objstore.Unnumbered(objects))
	defer ahead.Close()
	for _, object := range objects {
		m.lastObject = max(m.lastObject, object.Number)
		s, storeID, err := load(ctx, ahead, object.Name, &m.options)
		if err == nil && (storeID != m.store.ID() || s.body.applied > m.store.Stats().Seq) {
			err = errors.New("it summarises rows that this store does not have")
		}
		if ctx.Err() != nil {
			return ctx.Err()
		} else if errors.Is(err, objstore.ErrUnavailable) {
			return err
		} else if err != nil {
			m.options.Logger.Warn("a saved summary was discarded", "object", object.Name, "error", err)
		} else if m.summaries[s.id] == nil && (held+s.body.bytes() <= m.budget() || m.pins.has(s.id)) {
			held += s.body.bytes()
			s.savedAt, m.summaries[s.id] = m.options.Now(), s
			m.publish(s)
			if held > m.budget() {
				m.enforceBudget(ctx)
			}
			continue
		}
		m.deleteObject(ctx, object.Name)
	}
	return nil
}

// Check decodes every saved summary under a shard's prefix, and calls report for each with its fault, or nil.
// Of the options it needs only Library and States.
func Check(ctx context.Context, objects objstore.Store, shard string, options Options, report func(object string, err error)) error {
	list, err := objstore.Series{Prefix: shard + saves.Prefix, Suffix: saves.Suffix}.List(ctx, objects)
	for _, object := range list {
		// A running server may have replaced it since the listing.
		if _, _, err := load(ctx, objects, object.Name, &options); !errors.Is(err, objstore.ErrNotFound) {
			report(object.Name, err)
		}
	}
	return err
}

func load(ctx context.Context, objects objstore.Store, name string, options *Options) (s *summary, storeID string, err error) {
	data, err := objects.Get(objstore.Cold(ctx), name)
	if err == nil {
		data, err = format.Unwrap(name, data)
	}
	if err != nil {
		return nil, "", err
	}
	if data, err = decompressor.DecodeAll(data, nil); err != nil {
		return nil, "", objstore.Corrupt(name, "%w", err)
	}
	r := codec.NewReader(data)
	storeID = r.Text()
	of, asked := readShape(r, options.Library), readDemand(r)
	b := readBody(r, of, options)
	readNeeds(r, &asked)
	if err := r.Close(); err != nil {
		return nil, "", objstore.Corrupt(name, "%w", err)
	}
	s = newSummary(of, b, asked)
	d := &s.demand
	s.object, s.savedSeq = name, b.applied
	d.states, d.times, d.stateUsed = s.body.states, s.body.covered, slices.Repeat([]time.Time{d.lastUsed}, len(s.body.states))
	return s, storeID, nil
}
