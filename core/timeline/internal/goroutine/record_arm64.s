#include "textflag.h"

// func record() *start
TEXT ·record(SB), NOSPLIT, $0-8
	MOVD g, ret+0(FP)
	RET
