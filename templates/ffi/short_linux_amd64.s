//go:build linux && amd64 && !purego

#include "textflag.h"
#include "go_asm.h"

// COPY moves CX bytes: 4, 8, 12 or 16. A pointer moves in one piece, since the collector may be reading the frame.
#define COPY(from, to, last, done) \
	CMPQ  CX, $8              \
	JLT   last                \
	MOVQ  (from), R8          \
	MOVQ  R8, (to)            \
	MOVQ  -8(from)(CX*1), R8  \
	MOVQ  R8, -8(to)(CX*1)    \
	JMP   done                \
last:                             \
	MOVL  (from), R8          \
	MOVL  R8, (to)            \
done:

// PLAIN loads argument i from the R11 at R10, or leaves for done if there are no more.
#define PLAIN(i, register, done) \
	CMPQ R11, $i              \
	JEQ  done                 \
	MOVQ (8*i)(R10), register

// STACKED is PLAIN for an argument that goes on the stack. No integer register is free.
#define STACKED(i) \
	PLAIN(i, X0, pushed)  \
	MOVQ X0, (8*i-48)(SP)

// ARGUMENT is PLAIN for an argument that may point into the frame, which is at SP. AX holds the refs.
#define ARGUMENT(i, register, next) \
	PLAIN(i, register, call)            \
	TESTL $(1<<i), AX                   \
	JZ    next                          \
	TESTQ register, register            \
	JZ    next                          \
	LEAQ  -1(SP)(register*1), register  \
next:

GLOBL ·shortTrampoline(SB), NOPTR|RODATA, $8
DATA ·shortTrampoline(SB)/8, $enter<>(SB)

// int enter(shortRequest *DI), with the System V convention.
TEXT enter<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ  shortRequest_args(DI), R10
	MOVQ  shortRequest_args+8(DI), R11
	MOVQ  shortRequest_size(DI), CX
	TESTQ CX, CX
	JNZ   framed

	// There is nothing to copy back, so with no arguments on the stack the function returns straight to the runtime.
	MOVQ shortRequest_fn(DI), AX
	PLAIN(0, DI, jump)
	PLAIN(1, SI, jump)
	PLAIN(2, DX, jump)
	PLAIN(3, CX, jump)
	PLAIN(4, R8, jump)
	PLAIN(5, R9, jump)
	CMPQ R11, $6
	JNE  stacked

jump:
	JMP AX

stacked:
	SUBQ $56, SP
	STACKED(6)
	STACKED(7)
	STACKED(8)
	STACKED(9)
	STACKED(10)
	STACKED(11)

pushed:
	CALL AX
	ADDQ $56, SP
	RET

framed:
	// The copy of the frame is at 0, the request's distance from the top of the goroutine's stack at 16, and the
	// function at 24. _cgo_topofstack changes AX and CX alone.
	SUBQ $40, SP
	MOVQ shortRequest_frame(DI), SI
	COPY(SI, SP, inLast, inDone)
	CALL _cgo_topofstack(SB)
	SUBQ DI, AX
	MOVQ AX, 16(SP)
	MOVQ shortRequest_fn(DI), AX
	MOVQ AX, 24(SP)
	MOVQ shortRequest_refs(DI), AX
	ARGUMENT(0, DI, next0)
	ARGUMENT(1, SI, next1)
	ARGUMENT(2, DX, next2)
	ARGUMENT(3, CX, next3)
	ARGUMENT(4, R8, next4)
	ARGUMENT(5, R9, next5)

call:
	MOVQ 24(SP), AX
	CALL AX
	MOVL AX, DX

	// A callback may have moved the stack. The runtime has then moved the request and corrected its pointers.
	CALL _cgo_topofstack(SB)
	SUBQ 16(SP), AX
	MOVQ shortRequest_size(AX), CX
	MOVQ shortRequest_frame(AX), DI
	COPY(SP, DI, outLast, outDone)
	MOVL DX, AX
	ADDQ $40, SP
	RET
