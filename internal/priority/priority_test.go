package priority

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func pauseOf(g *gate) time.Duration {
	started := time.Now()
	g.yield()
	return time.Since(started)
}

func TestBulkWorkPausesOnlyForShortQueriesThatLackACore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spare := -1
		g := &gate{spareCores: func() int { return spare }}
		expect := func(when string, want time.Duration) {
			t.Helper()
			if got := pauseOf(g); got != want {
				t.Errorf("%s: paused for %s, want %s", when, got, want)
			}
		}
		expect("with no query", 0)
		g.begin()
		expect("as a query starts", shortQuery)
		expect("once it is a long one", 0)
		g.end()
		g.begin()
		spare = 0
		expect("when the query has a core", 0)
		g.end()
		spare = 1
		expect("when the next query would have one", 0)
		spare = 0
		expect("when it would not", linger)
	})
}

func TestEndlessQueriesLeaveBulkWorkMostOfTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := new(gate)
		g.spareCores = func() int {
			g.begin()
			return -1
		}
		g.begin()
		var paused, longest time.Duration
		started := time.Now()
		for range 10_000 {
			pause := pauseOf(g)
			paused, longest = paused+pause, max(longest, pause)
			time.Sleep(time.Millisecond)
		}
		if share := float64(paused) / float64(time.Since(started)); share < 0.3 || share > 0.34 || longest > 100*time.Millisecond {
			t.Errorf("paused for %.2f of the time, and for %s at once", share, longest)
		}
	})
}

func TestTheCallerTakesACore(t *testing.T) {
	if spare := spareCores(); spare >= runtime.GOMAXPROCS(0) {
		t.Errorf("%d of %d cores are spare", spare, runtime.GOMAXPROCS(0))
	}
}
