//go:build linux && arm64 && !purego

#include "textflag.h"
#include "go_asm.h"

// COPY moves R11 bytes, a multiple of 4, from R9 to R10. A pointer moves in one piece, since the collector may be
// reading the frame.
#define COPY(loop, tail, done) \
loop:                          \
	CMP    $8, R11         \
	BLT    tail            \
	MOVD.P 8(R9), R12      \
	MOVD.P R12, 8(R10)     \
	SUB    $8, R11         \
	B      loop            \
tail:                          \
	CBZ    R11, done       \
	MOVWU  (R9), R12       \
	MOVW   R12, (R10)      \
done:

GLOBL ·trampoline(SB), NOPTR|RODATA, $8
DATA ·trampoline(SB)/8, $enter<>(SB)

// void enter(request *R0), with the AAPCS64 convention.
TEXT enter<>(SB), NOSPLIT|NOFRAME, $0
	SUB  $48, RSP
	STP  (R29, R30), (RSP)
	STP  (R19, R20), 16(RSP)
	STP  (R21, R22), 32(RSP)
	MOVD RSP, R29
	MOVD RSP, R22
	MOVD R0, R19
	BL   _cgo_topofstack(SB)
	SUB  R19, R0, R20 // the request's distance from the top of the goroutine's stack

	MOVD request_size(R19), R11
	SUB  R11, R22, R21
	AND  $~127, R21 // the copy of the frame

	// Lay the arguments out below it, then take the first eight off into registers.
	MOVD request_args+8(R19), R13
	SUB  R13<<3, R21, R14
	SUB  $64, R14
	AND  $~15, R14
	MOVD R14, RSP

	MOVD request_frame(R19), R9
	MOVD R21, R10
	COPY(in, inTail, inDone)

	MOVD request_args(R19), R9
	MOVD request_refs(R19), R11

next:
	CBZ    R13, floats
	MOVD.P 8(R9), R12
	TBZ    $0, R11, store
	CBZ    R12, store
	ADD    R21, R12
	SUB    $1, R12

store:
	MOVD.P R12, 8(R14)
	LSR    $1, R11
	SUB    $1, R13
	B      next

floats:
	MOVD  request_more(R19), R9
	CBZ   R9, call
	FLDPD 0(R9), (F0, F1)
	FLDPD 16(R9), (F2, F3)
	FLDPD 32(R9), (F4, F5)
	FLDPD 48(R9), (F6, F7)
	MOVD  registers_indirect(R9), R8
	ADD   R21, R8
	SUB   $1, R8

call:
	LDP  0(RSP), (R0, R1)
	LDP  16(RSP), (R2, R3)
	LDP  32(RSP), (R4, R5)
	LDP  48(RSP), (R6, R7)
	ADD  $64, RSP
	MOVD request_fn(R19), R9
	BL   (R9)
	MOVD R0, R19
	FMOVD R1, F4 // _cgo_topofstack leaves the floating-point registers alone

	// A callback may have moved the stack. The runtime has then moved the request and corrected its pointers.
	BL    _cgo_topofstack(SB)
	SUB   R20, R0
	MOVD  R19, request_result(R0)
	MOVD  request_more(R0), R9
	CBZ   R9, back
	FSTPD (F0, F1), 0(R9)
	FSTPD (F2, F3), 16(R9)
	FMOVD F4, registers_second(R9)

back:
	MOVD  request_size(R0), R11
	MOVD  R21, R9
	MOVD  request_frame(R0), R10
	COPY(out, outTail, outDone)

	MOVD R22, RSP
	LDP  32(RSP), (R21, R22)
	LDP  16(RSP), (R19, R20)
	LDP  (RSP), (R29, R30)
	ADD  $48, RSP
	RET
