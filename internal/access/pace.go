package access

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/weirdb/weir/internal/wait"
)

// burst is for how long an idle token's allowance adds up.
const burst = time.Second

// pace holds a token to some rows a second. A write's rows are known only once it has been read, so it may
// overdraw, and the next one waits. The usual limiters refuse what is larger than their burst instead.
type pace struct {
	rowsPerSecond int64

	mu sync.Mutex
	// paid is when the rows so far will have been earned.
	paid time.Time
}

// RateError refuses a write because its token has written too much of late.
type RateError struct {
	token         string
	rowsPerSecond int64
	// Seconds is how long to wait, rounded up.
	Seconds int
}

func (e *RateError) Error() string {
	return fmt.Sprintf("the token %q may write %d rows a second; nothing was stored, so send it again in %d s", e.token, e.rowsPerSecond, e.Seconds)
}

// Wrote counts rows against the token's write rate.
func (g *Grant) Wrote(rows int64) {
	if g == nil || g.pace == nil {
		return
	}
	p := g.pace
	p.mu.Lock()
	defer p.mu.Unlock()
	if earliest := time.Now().Add(-burst); p.paid.Before(earliest) {
		p.paid = earliest
	}
	p.paid = p.paid.Add(time.Duration(float64(rows) / float64(p.rowsPerSecond) * float64(time.Second)))
}

// Debt is how long the token must wait before it writes again.
func (g *Grant) Debt() time.Duration {
	if g == nil || g.pace == nil {
		return 0
	}
	g.pace.mu.Lock()
	defer g.pace.mu.Unlock()
	return max(time.Until(g.pace.paid), 0)
}

// CheckRate returns a *RateError if the token must wait.
func (g *Grant) CheckRate() error {
	if debt := g.Debt(); debt > 0 {
		return &RateError{g.name, g.pace.rowsPerSecond, int(math.Ceil(debt.Seconds()))}
	}
	return nil
}

// AwaitRate is CheckRate for a protocol whose clients expect to be slowed rather than refused.
func (g *Grant) AwaitRate(ctx context.Context) error {
	for debt := g.Debt(); debt > 0; debt = g.Debt() {
		if !wait.For(ctx, debt) {
			return ctx.Err()
		}
	}
	return nil
}
