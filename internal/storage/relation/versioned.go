package relation

import (
	"encoding/json"
	"fmt"

	"github.com/weirdb/weir/internal/storage/objstore"
)

// DecodeVersioned reads an entry or the note of a checkpoint that is a JSON object with a "version".
// It refuses one above newest, whatever its other members are. Name says what it is, for errors.
func DecodeVersioned(name string, data []byte, newest int, into any) error {
	var header struct {
		Version int `json:"version"`
	}
	if json.Unmarshal(data, &header) == nil && header.Version > newest {
		return fmt.Errorf("%s has version %d: %w", name, header.Version, objstore.ErrNewerFormat)
	} else if err := json.Unmarshal(data, into); err != nil {
		return objstore.Corrupt(name, "%w", err)
	}
	return nil
}
