//go:build !purego

#include "textflag.h"

// EMIT appends the rows of the low eight bits of DX, counted from X6, and moves both on.
#define EMIT \
	MOVBLZX DX, AX;               \
	POPCNTL AX, R9;               \
	SHLL    $4, AX;               \
	VPADDW  (R8)(AX*1), X6, X0;   \
	VMOVDQU X0, (DI)(BX*2);       \
	ADDQ    R9, BX;               \
	VPADDW  X7, X6, X6;           \
	SHRL    $8, DX

// func pickAVX2(dst, codes *uint16, n int, set *CodeSet, setBits *[256][8]uint16, first uint16) int
TEXT ·pickAVX2(SB), NOSPLIT, $0-56
	MOVQ           dst+0(FP), DI
	MOVQ           codes+8(FP), SI
	MOVQ           n+16(FP), CX
	MOVQ           set+24(FP), AX
	MOVQ           setBits+32(FP), R8
	VBROADCASTI128 (AX), Y8           // the set's codes below 128
	VBROADCASTI128 16(AX), Y9         // the others
	MOVQ           $0x8040201008040201, AX
	VMOVQ          AX, X10
	VPBROADCASTQ   X10, Y10           // the bit for each code modulo 8
	MOVL           $15, AX
	VMOVD          AX, X11
	VPBROADCASTB   X11, Y11
	MOVWLZX        first+40(FP), AX
	VMOVD          AX, X6
	VPBROADCASTW   X6, X6
	MOVL           $8, AX
	VMOVD          AX, X7
	VPBROADCASTW   X7, X7
	XORQ           BX, BX

loop:
	VMOVDQU   (SI), Y0
	VPACKUSWB 32(SI), Y0, Y0
	VPERMQ    $0xd8, Y0, Y0 // 32 codes as bytes, in order
	VPSRLW    $3, Y0, Y1
	VPAND     Y11, Y1, Y1
	VPSHUFB   Y1, Y8, Y2
	VPSHUFB   Y1, Y9, Y3
	VPBLENDVB Y0, Y3, Y2, Y2 // each code's byte of the set
	VPAND     Y11, Y0, Y0
	VPSHUFB   Y0, Y10, Y0
	VPAND     Y0, Y2, Y2
	VPCMPEQB  Y0, Y2, Y2
	VPMOVMSKB Y2, DX
	EMIT
	EMIT
	EMIT
	EMIT
	ADDQ      $64, SI
	SUBQ      $32, CX
	JNZ       loop
	VZEROUPPER
	MOVQ      BX, ret+48(FP)
	RET

// func unpackAVX2(dst *uint16, src *byte, n, width int, plan *unpackPlan) uint16
TEXT ·unpackAVX2(SB), NOSPLIT, $0-42
	MOVQ    dst+0(FP), DI
	MOVQ    src+8(FP), SI
	MOVQ    n+16(FP), CX
	MOVQ    width+24(FP), BX
	MOVQ    plan+32(FP), AX
	VMOVDQU (AX), Y4
	VMOVDQU 32(AX), Y5
	VMOVDQU 64(AX), Y6
	VPXOR   Y7, Y7, Y7

loop:
	// Eight codes take width bytes.
	VBROADCASTI128 (SI), Y0
	VBROADCASTI128 (SI)(BX*1), Y1
	VPSHUFB        Y4, Y0, Y0
	VPSHUFB        Y4, Y1, Y1
	VPSRLVD        Y5, Y0, Y0
	VPSRLVD        Y5, Y1, Y1
	VPAND          Y6, Y0, Y0
	VPAND          Y6, Y1, Y1
	VPACKUSDW      Y1, Y0, Y0
	VPERMQ         $0xd8, Y0, Y0
	VPMAXUW        Y0, Y7, Y7
	VMOVDQU        Y0, (DI)
	LEAQ           (SI)(BX*2), SI
	ADDQ           $32, DI
	SUBQ           $16, CX
	JNZ            loop

	// The greatest is the complement of the least complement.
	VEXTRACTI128 $1, Y7, X0
	VPMAXUW      X0, X7, X0
	VPCMPEQW     X1, X1, X1
	VPXOR        X1, X0, X0
	VPHMINPOSUW  X0, X0
	VMOVD        X0, AX
	NOTL         AX
	VZEROUPPER
	MOVW         AX, ret+40(FP)
	RET
