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
