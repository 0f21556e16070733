//go:build linux && amd64 && !purego

#include "textflag.h"
#include "go_asm.h"

// COPY moves CX bytes, a multiple of 4. A pointer moves in one piece, since the collector may be reading the frame.
#define COPY(from, to, loop, tail, done) \
	XORL AX, AX             \
	LEAQ -7(CX), DX         \
loop:                           \
	CMPQ AX, DX             \
	JGE  tail               \
	MOVQ (from)(AX*1), R8   \
	MOVQ R8, (to)(AX*1)     \
	ADDQ $8, AX             \
	JMP  loop               \
tail:                           \
	TESTL $4, CX            \
	JZ   done               \
	MOVL (from)(AX*1), R8   \
	MOVL R8, (to)(AX*1)     \
done:

GLOBL ·trampoline(SB), NOPTR|RODATA, $8
DATA ·trampoline(SB)/8, $enter<>(SB)

// void enter(request *DI), with the System V convention.
TEXT enter<>(SB), NOSPLIT|NOFRAME, $0
	PUSHQ BP
	MOVQ  SP, BP
	PUSHQ BX
	PUSHQ R12
	PUSHQ R13
	PUSHQ R14
	MOVQ  DI, BX
	CALL  _cgo_topofstack(SB)
	SUBQ  BX, AX
	MOVQ  AX, R12 // the request's distance from the top of the goroutine's stack

	MOVQ request_size(BX), CX
	SUBQ CX, SP
	ANDQ $-128, SP
	MOVQ SP, R13 // the copy of the frame
	MOVQ request_frame(BX), SI
	COPY(SI, R13, in, inTail, inDone)

	// Lay the arguments out below it, then take the first six off into registers.
	MOVQ request_args+8(BX), CX
	LEAQ 48(CX*8), AX
	SUBQ AX, SP
	ANDQ $-16, SP
	MOVQ request_args(BX), SI
	MOVQ request_refs(BX), DX
	XORL AX, AX
	JMP  more

next:
	MOVQ  (SI)(AX*8), R8
	SHRQ  $1, DX
	JCC   store
	TESTQ R8, R8
	JZ    store
	LEAQ  -1(R13)(R8*1), R8

store:
	MOVQ R8, (SP)(AX*8)
	INCQ AX

more:
	CMPQ AX, CX
	JLT  next

	MOVQ  request_more(BX), AX
	TESTQ AX, AX
	JZ    call
	MOVQ  0(AX), X0
	MOVQ  8(AX), X1
	MOVQ  16(AX), X2
	MOVQ  24(AX), X3
	MOVQ  32(AX), X4
	MOVQ  40(AX), X5
	MOVQ  48(AX), X6
	MOVQ  56(AX), X7

call:
	MOVQ 0(SP), DI
	MOVQ 8(SP), SI
	MOVQ 16(SP), DX
	MOVQ 24(SP), CX
	MOVQ 32(SP), R8
	MOVQ 40(SP), R9
	ADDQ $48, SP
	MOVQ request_fn(BX), AX
	CALL AX
	MOVQ AX, R14

	// A callback may have moved the stack. The runtime has then moved the request and corrected its pointers.
	// _cgo_topofstack changes AX and CX alone.
	CALL _cgo_topofstack(SB)
	SUBQ R12, AX
	MOVQ R14, request_result(AX)
	MOVQ  request_more(AX), CX
	TESTQ CX, CX
	JZ    back
	MOVQ  X0, 0(CX)
	MOVQ  X1, 8(CX)
	MOVQ  DX, registers_second(CX)

back:
	MOVQ request_size(AX), CX
	MOVQ request_frame(AX), DI
	COPY(R13, DI, out, outTail, outDone)

	LEAQ -32(BP), SP
	POPQ R14
	POPQ R13
	POPQ R12
	POPQ BX
	POPQ BP
	RET
