package feed

import (
	"encoding/json"

	"github.com/weirdb/weir/internal/storage/relation"
)

// State is what a feed stores.
type State struct {
	Version int `json:"version"`
	Position
	Records  int64 `json:"records"`
	Rows     int64 `json:"rows"`
	Rejected int64 `json:"rejected"`
	// Refused counts the rows that an event table left out, and Lost the offsets that were gone before they were read.
	Refused int64 `json:"refused,omitempty"`
	Lost    int64 `json:"lost,omitempty"`
	// Notice is the last thing that a user should know of.
	Notice string `json:"notice,omitempty"`
}

// Encode returns the state as it is stored.
func (s State) Encode() []byte {
	s.Version = version
	encoded, _ := json.Marshal(s) // It holds only numbers and text.
	return encoded
}

// DecodeState is the inverse of Encode.
func DecodeState(encoded []byte) (s State, err error) {
	err = relation.DecodeVersioned("the state of a feed", encoded, version, &s)
	return s, err
}
