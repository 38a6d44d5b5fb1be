package server

import (
	"os"
	"runtime/debug"
)

// minHeadroom covers what is resident but unknown to the collector, chiefly the binary.
const minHeadroom = 24 << 20

// LimitMemory tunes the garbage collector to keep the process's resident memory within bytes.
// GOMEMLIMIT, when set, is left in charge.
func LimitMemory(bytes int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		// The limit is soft, so a tenth is left for overshoot.
		debug.SetMemoryLimit(bytes - max(bytes/10, minHeadroom))
	}
}
