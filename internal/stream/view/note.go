package view

import (
	"context"
	"slices"

	"github.com/weirdb/weir/internal/storage/kv"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/relation"
)

// noteVersion covers the note, the keys and records of operators, and the changelog.
const noteVersion = 1

// note is what a checkpoint says of itself.
type note struct {
	Version int         `json:"version"`
	Mark    mark        `json:"mark"`
	Views   []savedView `json:"views"`
}

type savedView struct {
	ID          uint64 `json:"id"`
	Fingerprint string `json:"fingerprint"`
	ReadsEvents bool   `json:"reads_events,omitempty"`
	Errors      int64  `json:"errors,omitempty"`
	Rows        int64  `json:"rows"`
	// LogStart is the position after which the changelog is whole.
	LogStart uint64    `json:"log_start"`
	LogSizes []logSize `json:"log_sizes,omitempty"`

	// omitsLog says that only other views read the changelog. They are saved at the same position, so they need none of it.
	omitsLog bool
}

func readNote(encoded []byte) (*note, error) {
	n := new(note)
	if encoded == nil {
		return n, nil
	}
	return n, relation.DecodeVersioned("the checkpoint of views", encoded, noteVersion, n)
}

// Check verifies the last checkpoint of views, and changes nothing.
func Check(ctx context.Context, objects objstore.Store, report func(object string, err error)) error {
	encoded, err := kv.Check(ctx, objects, report)
	if _, noteErr := readNote(encoded); err == nil && noteErr != nil {
		report("manifest", noteErr)
	}
	return err
}

func (n *note) find(v *view) *savedView {
	at := slices.IndexFunc(n.Views, func(saved savedView) bool { return saved.ID == v.ID && saved.Fingerprint == v.fingerprint })
	if at < 0 {
		return nil
	}
	return &n.Views[at]
}

func (v *view) describe() savedView {
	graph := v.graph.Load()
	failures, _ := graph.Failures()
	saved := savedView{ID: v.ID, Fingerprint: v.fingerprint, ReadsEvents: v.readsEvents, Errors: v.earlierErrs.Load() + failures, Rows: graph.Rows()}
	saved.LogStart, saved.LogSizes = v.log.describe(v.at.Position)
	if saved.omitsLog = !v.log.subscribed.Load(); saved.omitsLog {
		saved.LogStart = v.at.Position
	}
	return saved
}

// spans returns the keys that the checkpoint must hold.
func (n *note) spans() (spans []kv.Span) {
	start := []byte{changelogPrefix}
	for _, v := range n.Views {
		if !v.omitsLog {
			continue
		}
		if end := prefixOf(changelogPrefix, v.ID); !slices.Equal(start, end) {
			spans = append(spans, kv.Span{Start: start, End: end})
		}
		start = prefixOf(changelogPrefix, v.ID+1)
	}
	return append(spans, kv.Span{Start: start, End: []byte{statePrefix + 1}})
}
