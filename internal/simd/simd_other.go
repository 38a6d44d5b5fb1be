//go:build !amd64 || purego

package simd

var useAVX2 = false

// These are never called.

func addAVX2(_, _ *uint32, _ int)         {}
func addWidenedAVX2(*uint32, *uint8, int) {}
func addSmallAVX2(_, _ *uint8, _ int) int { return 0 }
func maxAVX2(_, _ *uint8, _ int)          {}

func pickAVX2(_, _ *uint16, _ int, _ *CodeSet, _ *[256][8]uint16, _ uint16) int { return 0 }
func unpackAVX2(_ *uint16, _ *byte, _, _ int, _ *unpackPlan) uint16             { return 0 }
func mayHoldAVX2(_ *byte, _ int, _ *byte, _, _ int) bool                        { return true }
func classifyAVX2(*[64]byte) (_, _ uint64)                                      { return 0, 0 }
func sumPowersAVX2(*uint8, int, *[3][4]uint64)                                  {}
