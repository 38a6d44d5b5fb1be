// Package memory accounts for the memory that requests hold.
//
// A Budget is shared; an Account is one request's draw on it and gives
// everything back when closed. Nothing here allocates or waits.
package memory

import (
	"errors"
	"fmt"
	"sync/atomic"
)

// ErrBusy marks a refusal caused by what other requests hold. A retry may succeed.
var ErrBusy = errors.New("the server is short of memory")

// ErrTooLarge marks a request that would not fit even alone.
var ErrTooLarge = errors.New("memory limit exceeded")

// Budget is a number of bytes that concurrent requests share.
type Budget struct {
	purpose string
	limit   int64
	used    atomic.Int64
}

// NewBudget returns a budget whose errors name its purpose, such as "queries".
func NewBudget(purpose string, limit int64) *Budget {
	return &Budget{purpose: purpose, limit: limit}
}

// Limit is the size of the budget.
func (b *Budget) Limit() int64 { return b.limit }

// Used is what open accounts hold.
func (b *Budget) Used() int64 { return b.used.Load() }

// Open starts an account.
func (b *Budget) Open() *Account { return &Account{budget: b} }

// Account is what one request holds. It is safe for concurrent use.
type Account struct {
	budget *Budget
	held   atomic.Int64
}

// Grow takes n more bytes, or gives bytes back if n is negative. On failure it takes nothing.
func (a *Account) Grow(n int64) error {
	b := a.budget
	held, used := a.held.Add(n), b.used.Add(n)
	if n <= 0 || used <= b.limit {
		return nil
	}
	a.held.Add(-n)
	b.used.Add(-n)
	if held > b.limit {
		return fmt.Errorf("%w: it needs more than the %s that --memory leaves for %s", ErrTooLarge, Size(b.limit), b.purpose)
	}
	return fmt.Errorf("%w: other %s hold most of the %s set aside for them", ErrBusy, b.purpose, Size(b.limit))
}

// Limit is the most that the account could hold.
func (a *Account) Limit() int64 { return a.budget.limit }

// Held is what the account holds.
func (a *Account) Held() int64 { return a.held.Load() }

// Close gives everything back.
func (a *Account) Close() { a.budget.used.Add(-a.held.Swap(0)) }

// Size spells a number of bytes for a message.
func Size(n int64) string {
	value, unit := float64(n), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if value < 1024 {
			break
		}
		value, unit = value/1024, larger
	}
	return fmt.Sprintf("%.4g %s", value, unit)
}
