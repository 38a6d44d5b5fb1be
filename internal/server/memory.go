package server

import (
	"os"
	"runtime/debug"
)

const (
	// minHeadroom covers what is resident but unknown to the collector, chiefly the binary.
	minHeadroom = 24 << 20
	// gcPercent is low because the heap is mostly columns without pointers, which cost
	// little to collect, while each page of fresh memory costs a fault.
	gcPercent = 50
)

// LimitMemory tunes the garbage collector to keep the process's resident memory within bytes.
// GOMEMLIMIT and GOGC, when set, are left in charge.
func LimitMemory(bytes int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		// The limit is soft, so a tenth is left for overshoot.
		debug.SetMemoryLimit(bytes - max(bytes/10, minHeadroom))
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}
