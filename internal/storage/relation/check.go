package relation

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/storage/kv"
	"github.com/weirdb/weir/internal/storage/manifest"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/wal"
)

// Check reads the checkpoint and the log, and changes nothing. It reports each object, with nil
// if it is sound. Its own error is one that kept it from going on.
func Check(ctx context.Context, objects objstore.Store, report func(object string, err error)) error {
	known := true // where the checkpoint ends
	noted, err := kv.CheckNote(ctx, objects, func(object string, err error) {
		known = known && (err == nil || !strings.HasPrefix(object, manifest.Series.Prefix))
		report(object, err)
	})
	if err != nil {
		return err
	}
	n, err := decodeNote(noted)
	if err != nil {
		report(manifest.Series.Prefix, err)
		known = false
	}
	listed, err := wal.Series.List(ctx, objects)
	if err != nil {
		return err
	}
	previous := n.Log
	for _, stored := range listed {
		delete(n.Used, stored.Number)
		object, err := checkObject(ctx, objects, stored.Number)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if known && stored.Number > n.Log.Number {
			if missing := wal.Series.Name(previous.Number + 1); stored.Number > previous.Number+1 {
				report(missing, objstore.Corrupt(missing, "it is missing, and the log goes on to %s", stored.Name))
			} else if err == nil && (previous.Epoch > 0 || previous.Number == 0) {
				err = object.Follows(previous)
			}
			if previous = (wal.Position{Number: stored.Number}); object != nil {
				previous = object.Position
			}
		}
		report(stored.Name, err)
	}
	for _, number := range slices.Sorted(maps.Keys(n.Used)) {
		name := wal.Series.Name(number)
		report(name, objstore.Corrupt(name, "it is missing, and holds rows of a table"))
	}
	return nil
}

func checkObject(ctx context.Context, objects objstore.Store, number uint64) (*wal.Commit, error) {
	object, err := wal.Read(ctx, objects, number)
	if err != nil {
		return nil, err
	}
	steps, err := opsOf(object)
	if err == nil {
		_, err = commitsOf(object, steps)
	}
	return object, err
}
