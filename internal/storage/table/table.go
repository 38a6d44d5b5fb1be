// Package table stores event tables. It joins the log, the in-memory head, the
// segments and the manifest into one Store.
//
// Invariants:
//
//   - Rows are numbered in log order, from just after column.SeqBefore of the shard. Numbers are given only to durable
//     rows, so replay gives the same ones and no number is ever reused. A delete
//     takes a number too.
//   - The manifest's segments hold the live rows up to its log position, each
//     once, bar those of a table up to its Offloaded.Through. The head holds exactly the rest.
//   - A row is dead once a later delete matches it or its table's floor passes it.
//     Snapshots hide dead rows, so removing them from storage changes no answer.
//   - Dead rows stay stored while a difference from Options.Hold on needs them.
//   - What a snapshot sees is immutable. Each change publishes a new view.
//   - An object is deleted only when neither a snapshot nor a manifest that may
//     be the highest refers to it, or when a marker has expired all its rows.
//
// Lock order: deleting, maintenance, the log's turn, headMu, mu. The last two are never
// held during I/O, and readers take only the last.
package table

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/wal"
)

var (
	// ErrOverloaded refuses a write that may succeed later. Nothing was stored.
	ErrOverloaded = errors.New("the store is overloaded")
	// ErrClosed reports use of a Store after Close or Abandon.
	ErrClosed = errors.New("the store is closed")
	// ErrNoStore reports that CheckShard was pointed at a place that holds no store.
	ErrNoStore = errors.New("no Weir store found")
	// ErrFull refuses a write for lack of space. Nothing was stored.
	ErrFull = objstore.ErrFull
	// ErrFenced refuses every write once another writer has opened the store.
	ErrFenced = objstore.ErrFenced
	// ErrInDoubt marks a failed write whose rows may still appear, all together.
	// Repeating it with the same key is safe. Test for it before the other errors,
	// which it may wrap as its cause.
	ErrInDoubt = wal.ErrInDoubt
)

const maxNameBytes = 64

// FolderOf returns the folder that holds everything of a shard.
func FolderOf(shard int) string { return fmt.Sprintf("shards/%d/", shard) }

// ID names an event table.
type ID struct {
	Namespace string `json:"namespace"`
	Index     string `json:"index"`
}

// holdsSeries reports whether the table is one of metrics, whose segments are ordered by series.
func (id ID) holdsSeries() bool { return id.Namespace == "M" }

func (id ID) String() string { return id.Namespace + "/" + id.Index }

// Validate reports whether both parts can serve as folder names.
func (id ID) Validate() error {
	return cmp.Or(validateName("namespace", id.Namespace), validateName("index", id.Index))
}

func validateName(what, name string) error {
	if name == "" || len(name) > maxNameBytes || name[0] == '.' || strings.ContainsFunc(name, forbiddenInName) {
		return fmt.Errorf("invalid %s %.80q: use 1 to %d letters, digits, '_', '-' or '.', not starting with '.'", what, name, maxNameBytes)
	}
	return nil
}

func forbiddenInName(r rune) bool {
	allowed := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '-' || r == '.'
	return !allowed
}

func compareIDs(a, b ID) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Index, b.Index))
}
