package dashboard

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/db"
)

const (
	maxDashboards = 500
	// Any stands for whichever revision is stored, or none.
	Any = "*"
)

// Why a dashboard cannot be read or changed.
var (
	ErrNotFound = errors.New("there is no such dashboard")
	ErrConflict = errors.New("the dashboard was not changed")
)

var validID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,79}$`)

// Store holds a database's dashboards.
type Store struct{ documents *db.Documents }

// In returns the dashboards of a database.
func In(database *db.DB) Store {
	return Store{database.Documents("dashboards", db.DocumentLimits{Count: maxDashboards, Bytes: maxBytes})}
}

// Stored is a dashboard as it is kept. Its revision changes whenever it does.
type Stored struct {
	ID        string     `json:"id"`
	Revision  string     `json:"revision"`
	Dashboard *Dashboard `json:"dashboard"`
}

// Entry is a dashboard in a list. One that cannot be read has only an ID and an Error.
type Entry struct {
	ID          string `json:"id"`
	Title       string `json:"title"`
	Description string `json:"description,omitempty"`
	Panels      int    `json:"panels"`
	Error       string `json:"error,omitempty"`
}

func revisionOf(document []byte) string {
	sum := sha256.Sum256(document)
	return fmt.Sprintf("%x", sum[:8])
}

// List returns the dashboards in order of title.
func (s Store) List() ([]Entry, error) {
	all, err := s.documents.All()
	entries := make([]Entry, 0, len(all))
	for id, document := range all {
		if d, err := Parse(document); err != nil {
			entries = append(entries, Entry{ID: id, Error: err.Error()})
		} else {
			entries = append(entries, Entry{ID: id, Title: d.Title, Description: d.Description, Panels: len(d.Panels)})
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(strings.Compare(strings.ToLower(a.Title), strings.ToLower(b.Title)), strings.Compare(a.ID, b.ID))
	})
	return entries, err
}

// Get returns one dashboard.
func (s Store) Get(id string) (Stored, error) {
	document, err := s.documents.Get(id)
	if err != nil || document == nil {
		return Stored{}, cmp.Or(err, fmt.Errorf("%w as %.80q", ErrNotFound, id))
	}
	d, err := Parse(document)
	return Stored{id, revisionOf(document), d}, err
}

// Put stores a dashboard in place of a revision. With no revision, it must be new.
func (s Store) Put(ctx context.Context, id, revision string, text []byte) (Stored, error) {
	if !validID.MatchString(id) {
		return Stored{}, fmt.Errorf("%w: its id %.80q must be 1 to 80 letters, digits, hyphens and underscores, and start with a letter or a digit", ErrInvalid, id)
	}
	d, err := Parse(text)
	if err != nil {
		return Stored{}, err
	}
	document, _ := json.Marshal(d) // It holds only text and numbers.
	return Stored{id, revisionOf(document), d}, s.documents.Change(ctx, id, func(old []byte) ([]byte, error) {
		return document, expect(id, revision, old)
	})
}

// Delete removes a revision of a dashboard.
func (s Store) Delete(ctx context.Context, id, revision string) error {
	return s.documents.Change(ctx, id, func(old []byte) ([]byte, error) {
		if old == nil {
			return nil, fmt.Errorf("%w as %.80q", ErrNotFound, id)
		}
		return nil, expect(id, revision, old)
	})
}

func expect(id, revision string, stored []byte) error {
	switch {
	case revision == Any, revision == "" && stored == nil:
		return nil
	case revision == "":
		return fmt.Errorf("%w: %q exists already; to replace it, give its revision in If-Match", ErrConflict, id)
	case stored == nil:
		return fmt.Errorf("%w: someone has deleted it", ErrConflict)
	case revision != revisionOf(stored):
		return fmt.Errorf("%w: someone else has saved it since it was read", ErrConflict)
	}
	return nil
}
