package relation

import (
	"context"
	"fmt"
)

// Replay visits the commits after one position and up to another, which must be durable and retained.
// It holds no lock, so visit may take any time.
func (s *Store) Replay(ctx context.Context, after, through uint64, visit func(*Commit) error) error {
	for number := objectsThrough(after) + 1; number <= objectsThrough(through+1<<positionBits-1); number++ {
		var failed error
		err := s.retell(ctx, number, after, func(c *Commit) {
			if failed == nil && c.Position <= through {
				failed = visit(c)
			}
		})
		if failed != nil {
			return failed
		} else if err != nil {
			return fmt.Errorf("replay from position %d: %w", after, err)
		}
	}
	return nil
}
