// Package blas is matrix mathematics on the buffers of package core, through cuBLAS and cuBLASLt.
//
// Make a [Handle] for a stream, describe a buffer as a [Matrix], and call [Gemm] or another operation. A vector is a plain buffer.
// An operation submits work to the handle's stream and returns without waiting for it. Any goroutine may call one, also during
// a capture. Its buffers are ordered and held as a kernel's arguments are.
//
// Operations on float64 compute in float64, and all others in float32, to which alpha and beta are rounded.
// Where beta is 0 the output is not read, so it may be memory that was never written.
//
// Every operand is checked before the library sees it. Shapes that do not fit each other match [core.ErrMismatch], as does a
// buffer that the device cannot reach. A buffer that is too short, or a figure that is too large, matches [core.ErrRange].
// An output that shares an element with an input matches [core.ErrArgument].
package blas

import (
	"fmt"
)

func errorf(kind error, format string, args ...any) error {
	return fmt.Errorf("blas: %w: %s", kind, fmt.Sprintf(format, args...))
}
