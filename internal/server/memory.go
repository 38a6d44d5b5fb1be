package server

import (
	"os"
	"runtime/debug"
)

const (
	// minHeadroom covers what is resident but unknown to the collector, chiefly the binary.
	minHeadroom = 24 << 20
	// gcPercent lets a small heap grow well before it is collected. The limit takes over near the top.
	gcPercent = 300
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
