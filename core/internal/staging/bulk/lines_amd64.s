//go:build !race && !purego

#include "textflag.h"

// func copyLines(dst, src []byte)
TEXT ·copyLines(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), CX
	MOVQ src_base+24(FP), SI

line:
	PREFETCHT1 4096(SI) // the processor's own prefetcher stops at the end of a page
	MOVOU      0(SI), X0
	MOVOU      16(SI), X1
	MOVOU      32(SI), X2
	MOVOU      48(SI), X3
	MOVNTO     X0, 0(DI)
	MOVNTO     X1, 16(DI)
	MOVNTO     X2, 32(DI)
	MOVNTO     X3, 48(DI)
	ADDQ       $64, SI
	ADDQ       $64, DI
	SUBQ       $64, CX
	JNZ        line
	SFENCE
	RET
