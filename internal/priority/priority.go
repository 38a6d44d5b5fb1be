// Package priority lets short queries go ahead of upkeep, and both ahead of bulk writes, when every core is busy.
//
// Go's scheduler has no priorities, and looks at the network only every 10 ms while it has work.
// A dashboard would pay that for each of its requests during heavy ingest.
//
// Invariants:
//   - Bulk work is never paused while a core is free.
//   - It is paused for at most 100 ms at once, and a third of the time.
package priority

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// shortQuery is how long a query goes ahead. After that it shares the cores evenly.
	shortQuery = 20 * time.Millisecond
	// linger keeps the way clear for a reply, and for the client's next request.
	linger = 2 * time.Millisecond

	nap        = time.Millisecond
	maxNaps    = 100
	timePerNap = 3 * nap
)

// process is global, as the cores are.
var process = gate{spareCores: spareCores}

// BeginQuery notes that a query is running, until EndQuery.
func BeginQuery() { process.begin() }

// EndQuery follows each BeginQuery.
func EndQuery() { process.end() }

// Yield pauses bulk work while queries need its core, and lets upkeep go first.
// Call it about every millisecond, holding no lock that those take.
func Yield() {
	if process.yield(); upkeep.Load() > 0 {
		runtime.Gosched()
	}
}

var upkeep atomic.Int32

// BeginUpkeep notes, until EndUpkeep, that one goroutine is following the work of many writers. With
// an even share of the cores it would fall ever further behind them.
func BeginUpkeep() { upkeep.Add(1) }

// EndUpkeep follows each BeginUpkeep.
func EndUpkeep() { upkeep.Add(-1) }

// YieldToQueries is Yield for upkeep itself.
func YieldToQueries() { process.yield() }

type gate struct {
	spareCores func() int
	// wanted spares bulk work the lock while there are no queries.
	wanted atomic.Bool

	mu sync.Mutex
	// most is the greatest that running has been since wanted was set.
	running, most int
	until         time.Time
	// All workers share one nap, and the naps taken so far are earned by paidAt.
	napEnd, paidAt time.Time
}

func (g *gate) begin() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running++
	g.most, g.until = max(g.most, g.running), time.Now().Add(shortQuery)
	g.wanted.Store(true)
}

func (g *gate) end() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running--; g.running == 0 {
		g.until = time.Now().Add(linger)
	}
}

func (g *gate) yield() {
	for naps := 0; naps < maxNaps && g.wanted.Load(); naps++ {
		rest := g.nextNap()
		if rest <= 0 {
			return
		}
		time.Sleep(min(rest, nap))
	}
}

func (g *gate) nextNap() time.Duration {
	spare := g.spareCores()
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	switch {
	case !now.Before(g.until):
		g.most = 0
		g.wanted.Store(false)
		return 0
	case spare >= max(0, g.most-g.running): // Those that just ended are likely to be back.
		return 0
	case now.Before(g.napEnd):
	case g.paidAt.After(now):
		return 0
	default:
		if earliest := now.Add(-(maxNaps - 1) * (timePerNap - nap)); g.paidAt.Before(earliest) {
			g.paidAt = earliest
		}
		g.napEnd, g.paidAt = now.Add(nap), g.paidAt.Add(timePerNap)
	}
	return g.napEnd.Sub(now)
}

// spareCores is negative if goroutines are waiting for one.
func spareCores() int {
	busy := []metrics.Sample{{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(busy)
	return runtime.GOMAXPROCS(0) - int(busy[0].Value.Uint64()+busy[1].Value.Uint64())
}
