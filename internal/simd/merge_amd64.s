//go:build !purego

#include "textflag.h"

// func addAVX2(to, from *uint32, n int)
TEXT ·addAVX2(SB), NOSPLIT, $0-24
	MOVQ to+0(FP), DI
	MOVQ from+8(FP), SI
	MOVQ n+16(FP), CX
	XORQ AX, AX

loop:
	VMOVDQU (SI)(AX*4), Y0
	VPADDD  (DI)(AX*4), Y0, Y0
	VMOVDQU Y0, (DI)(AX*4)
	ADDQ    $8, AX
	CMPQ    AX, CX
	JB      loop
	VZEROUPPER
	RET

// func addWidenedAVX2(to *uint32, from *uint8, n int)
TEXT ·addWidenedAVX2(SB), NOSPLIT, $0-24
	MOVQ to+0(FP), DI
	MOVQ from+8(FP), SI
	MOVQ n+16(FP), CX
	XORQ AX, AX

loop:
	VPMOVZXBD (SI)(AX*1), Y0
	VPADDD    (DI)(AX*4), Y0, Y0
	VMOVDQU   Y0, (DI)(AX*4)
	ADDQ      $8, AX
	CMPQ      AX, CX
	JB        loop
	VZEROUPPER
	RET

// func addSmallAVX2(to, from *uint8, n int) int
TEXT ·addSmallAVX2(SB), NOSPLIT, $0-32
	MOVQ to+0(FP), DI
	MOVQ from+8(FP), SI
	MOVQ n+16(FP), CX
	XORQ AX, AX

loop:
	VMOVDQU   (SI)(AX*1), Y0
	VMOVDQU   (DI)(AX*1), Y1
	VPOR      Y0, Y1, Y2
	VPMOVMSKB Y2, DX
	TESTL     DX, DX
	JNZ       done
	VPADDB    Y0, Y1, Y0
	VMOVDQU   Y0, (DI)(AX*1)
	ADDQ      $32, AX
	CMPQ      AX, CX
	JB        loop

done:
	VZEROUPPER
	MOVQ AX, ret+24(FP)
	RET

// func maxAVX2(to, from *uint8, n int)
TEXT ·maxAVX2(SB), NOSPLIT, $0-24
	MOVQ to+0(FP), DI
	MOVQ from+8(FP), SI
	MOVQ n+16(FP), CX
	XORQ AX, AX

loop:
	VMOVDQU (SI)(AX*1), Y0
	VPMAXUB (DI)(AX*1), Y0, Y0
	VMOVDQU Y0, (DI)(AX*1)
	ADDQ    $32, AX
	CMPQ    AX, CX
	JB      loop
	VZEROUPPER
	RET

// Tables by rank: one for zero, then the high and the low byte of 2^(15-rank). Last is what lifts a rank of 16 to 128.
DATA powerBytes<>+0(SB)/8, $1
DATA powerBytes<>+16(SB)/8, $0x0102040810204000
DATA powerBytes<>+40(SB)/8, $0x0102040810204080
DATA powerBytes<>+48(SB)/8, $0x70
GLOBL powerBytes<>(SB), RODATA|NOPTR, $56

// func sumPowersAVX2(ranks *uint8, n int, sums *[3][4]uint64)
TEXT ·sumPowersAVX2(SB), NOSPLIT, $0-24
	MOVQ           ranks+0(FP), SI
	MOVQ           n+8(FP), CX
	MOVQ           sums+16(FP), DI
	VBROADCASTI128 powerBytes<>+0(SB), Y4
	VBROADCASTI128 powerBytes<>+16(SB), Y5
	VBROADCASTI128 powerBytes<>+32(SB), Y6
	VPBROADCASTB   powerBytes<>+48(SB), Y7
	VPXOR          Y8, Y8, Y8
	VPXOR          Y9, Y9, Y9
	VPXOR          Y10, Y10, Y10
	VPXOR          Y11, Y11, Y11

loop:
	VPADDB  (SI), Y7, Y0 // a shuffle gives zero for an index from 128 on
	VPSHUFB Y0, Y4, Y1
	VPSHUFB Y0, Y5, Y2
	VPSHUFB Y0, Y6, Y3
	VPSADBW Y11, Y1, Y1
	VPSADBW Y11, Y2, Y2
	VPSADBW Y11, Y3, Y3
	VPADDQ  Y1, Y8, Y8
	VPADDQ  Y2, Y9, Y9
	VPADDQ  Y3, Y10, Y10
	ADDQ    $32, SI
	SUBQ    $32, CX
	JNZ     loop
	VMOVDQU Y8, (DI)
	VMOVDQU Y9, 32(DI)
	VMOVDQU Y10, 64(DI)
	VZEROUPPER
	RET
