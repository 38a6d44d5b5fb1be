//go:build !purego

package simd

import "golang.org/x/sys/cpu"

var useAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT

//go:noescape
func addAVX2(to, from *uint32, n int)

//go:noescape
func addWidenedAVX2(to *uint32, from *uint8, n int)

//go:noescape
func addSmallAVX2(to, from *uint8, n int) int

//go:noescape
func maxAVX2(to, from *uint8, n int)

//go:noescape
func pickAVX2(dst, codes *uint16, n int, set *CodeSet, setBits *[256][8]uint16, first uint16) int

//go:noescape
func unpackAVX2(dst *uint16, src *byte, n, width int, plan *unpackPlan) uint16

//go:noescape
func mayHoldAVX2(text *byte, n int, word *byte, middle, last int) bool

//go:noescape
func classifyAVX2(text *[64]byte) (alphanumeric, high uint64)

//go:noescape
func sumPowersAVX2(ranks *uint8, n int, sums *[3][4]uint64)
