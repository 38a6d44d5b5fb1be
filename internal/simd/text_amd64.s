//go:build !purego

#include "textflag.h"

// SPLAT fills a register with one byte.
#define SPLAT(value, x, y) \
	MOVL         $value, AX; \
	VMOVD        AX, x;      \
	VPBROADCASTB x, y

// func mayHoldAVX2(text *byte, n int, word *byte, middle, last int) bool
TEXT ·mayHoldAVX2(SB), NOSPLIT, $0-41
	MOVQ         text+0(FP), SI
	MOVQ         n+8(FP), CX
	MOVQ         word+16(FP), DX
	MOVQ         middle+24(FP), R8
	MOVQ         last+32(FP), R9
	VPBROADCASTB (DX), Y4
	VPBROADCASTB (DX)(R8*1), Y5
	VPBROADCASTB (DX)(R9*1), Y6
	SPLAT(0x20, X7, Y7)
	VPXOR        Y8, Y8, Y8           // gathers top bits: of matches, and of the text itself
	SUBQ         R9, CX
	LEAQ         -32(SI)(CX*1), DI    // the last place from which to look

loop:
	VMOVDQU  (SI), Y0
	VMOVDQU  (SI)(R9*1), Y2
	VPOR     Y0, Y8, Y8
	VPOR     Y2, Y8, Y8
	VPOR     Y7, Y0, Y0
	VPOR     (SI)(R8*1), Y7, Y1
	VPOR     Y7, Y2, Y2
	VPCMPEQB Y4, Y0, Y0
	VPCMPEQB Y5, Y1, Y1
	VPCMPEQB Y6, Y2, Y2
	VPAND    Y1, Y0, Y0
	VPAND    Y2, Y0, Y0
	VPOR     Y0, Y8, Y8
	CMPQ     SI, DI
	JEQ      done
	ADDQ     $32, SI
	CMPQ     SI, DI
	CMOVQHI  DI, SI
	JMP      loop

done:
	VPMOVMSKB Y8, AX
	VZEROUPPER
	TESTL     AX, AX
	SETNE     ret+40(FP)
	RET

// CLASSIFY leaves the bits of 32 bytes in two registers. Signed comparisons rule out what is not ASCII.
#define CLASSIFY(offset, alphanumeric, high) \
	VMOVDQU   offset(SI), Y0;   \
	VPOR      Y0, Y4, Y1;       \
	VPCMPGTB  Y5, Y1, Y2;       \
	VPCMPGTB  Y1, Y6, Y1;       \
	VPAND     Y2, Y1, Y1;       \
	VPCMPGTB  Y7, Y0, Y2;       \
	VPCMPGTB  Y0, Y8, Y3;       \
	VPAND     Y3, Y2, Y2;       \
	VPOR      Y2, Y1, Y1;       \
	VPMOVMSKB Y1, alphanumeric; \
	VPMOVMSKB Y0, high

// The bit of lower case, and the bytes around the letters and around the digits.
DATA limits<>+0(SB)/8, $0x3a2f7b6020
GLOBL limits<>(SB), RODATA|NOPTR, $8

// func classifyAVX2(text *[64]byte) (alphanumeric, high uint64)
TEXT ·classifyAVX2(SB), NOSPLIT, $0-24
	MOVQ         text+0(FP), SI
	VPBROADCASTB limits<>+0(SB), Y4
	VPBROADCASTB limits<>+1(SB), Y5
	VPBROADCASTB limits<>+2(SB), Y6
	VPBROADCASTB limits<>+3(SB), Y7
	VPBROADCASTB limits<>+4(SB), Y8
	CLASSIFY(0, AX, BX)
	CLASSIFY(32, CX, DX)
	VZEROUPPER
	SHLQ         $32, CX
	SHLQ         $32, DX
	ORQ          CX, AX
	ORQ          DX, BX
	MOVQ         AX, alphanumeric+8(FP)
	MOVQ         BX, high+16(FP)
	RET
