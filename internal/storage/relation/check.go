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
	noted, err := kv.Check(ctx, objects, func(object string, err error) {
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
	after := &n.Log
	if !known {
		after = nil
	}
	err = wal.Check(ctx, objects, after, func(number uint64, _ wal.Role, object *wal.Commit, err error) {
		if delete(n.Used, number); err == nil {
			err = checkRecords(object)
		}
		report(wal.Series.Name(number), err)
	})
	if err != nil {
		return err
	}
	for _, number := range slices.Sorted(maps.Keys(n.Used)) {
		name := wal.Series.Name(number)
		report(name, objstore.Corrupt(name, "it is missing, and holds rows of a table"))
	}
	return nil
}

func checkRecords(object *wal.Commit) error {
	steps, err := opsOf(object)
	if err == nil {
		_, err = commitsOf(object, steps)
	}
	return err
}
