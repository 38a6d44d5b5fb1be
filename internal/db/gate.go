package db

import (
	"context"
	"fmt"
	"time"

	"github.com/weirdb/weir/internal/storage/table"
)

const (
	// maxWaiting and maxWait bound a gate's queue, so that overload is refused rather than piled up.
	maxWaiting = 4096
	maxWait    = 10 * time.Second
)

// gate limits how many requests of one kind run at once.
type gate struct {
	kind             string
	running, waiting chan struct{}
}

func newGate(kind string, running int) gate {
	return gate{kind, make(chan struct{}, running), make(chan struct{}, maxWaiting)}
}

func (g gate) enter(ctx context.Context) error {
	select {
	case g.running <- struct{}{}:
		return nil
	default:
	}
	select {
	case g.waiting <- struct{}{}:
		defer func() { <-g.waiting }()
		select {
		case g.running <- struct{}{}:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(maxWait):
		}
	default:
	}
	return fmt.Errorf("%w: %d %s are running and more are waiting", table.ErrOverloaded, cap(g.running), g.kind)
}

func (g gate) leave() { <-g.running }
