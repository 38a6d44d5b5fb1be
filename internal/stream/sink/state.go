package sink

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/weirdb/weir/internal/storage/relation"
)

// State is what a sink stores.
type State struct {
	Version int `json:"version"`
	// The copy equals the view with this Instance at Position, once any staged changes are published.
	// Zero says that the two must be compared.
	Instance uint64 `json:"instance,omitempty"`
	Position uint64 `json:"position,omitempty"`
	// Destination is the identity of what has the copy's rows.
	Destination string `json:"destination,omitempty"`
	// Staging is nil unless the second table exists.
	Staging *staging `json:"staging,omitempty"`
	// Part numbers the outbox, and Pending counts its records.
	Part    int64 `json:"part"`
	Pending int64 `json:"pending,omitempty"`
	// Records and Refused count those that have been delivered.
	Records int64 `json:"records"`
	Refused int64 `json:"refused,omitempty"`
	// Notice is the last thing that a user should know of.
	Notice string `json:"notice,omitempty"`
}

// Store names what a sink keeps among the SQL tables.
type Store struct {
	Entry        string
	Copy, Staged uint64
}

func (s Store) outboxEntry() string { return s.Entry + "/outbox" }

// Create stores a new sink. Its parts are numbered from the time, so that they follow those of any sink before it.
func (s Store) Create(tx *relation.Tx, now time.Time) error {
	s.set(tx, State{Part: now.UnixMicro()})
	return tx.CreateTable(s.Copy, 1, true)
}

// Drop removes all that a sink keeps.
func (s Store) Drop(tx *relation.Tx) error {
	tx.SetEntry(s.Entry, nil)
	tx.SetEntry(s.outboxEntry(), nil)
	if err := tx.DropTable(s.Staged); err != nil && !errors.Is(err, relation.ErrNoTable) {
		return err
	}
	return tx.DropTable(s.Copy)
}

func (s Store) set(tx *relation.Tx, state State) {
	state.Version = version
	encoded, _ := json.Marshal(state) // It holds only numbers and text.
	tx.SetEntry(s.Entry, encoded)
}
