//go:build !amd64 || purego

package simd

var useAVX2 = false

// These are never called.

func addAVX2(_, _ *uint32, _ int)         {}
func addWidenedAVX2(*uint32, *uint8, int) {}
func addSmallAVX2(_, _ *uint8, _ int) int { return 0 }
func maxAVX2(_, _ *uint8, _ int)          {}
