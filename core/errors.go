package core

import (
	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/misuse"
)

// The kinds of misuse. The error that is returned wraps one of them, and gives the figures.
var (
	ErrClosed    = misuse.ErrClosed    // use after Close
	ErrArgument  = misuse.ErrArgument  // nil, or of an unknown kind
	ErrRange     = misuse.ErrRange     // an index or a size, or a write into a buffer's guards
	ErrMismatch  = misuse.ErrMismatch  // of lengths, devices, or a kernel's parameters
	ErrCapturing = misuse.ErrCapturing // not possible during a capture
)

func errorf(kind error, format string, args ...any) error {
	return misuse.Errorf(kind, format, args...)
}

func errNil(what string) error    { return errorf(ErrArgument, "the %s is nil or was never opened", what) }
func errClosed(what string) error { return errorf(ErrClosed, "the %s is closed", what) }

// ExplainErrors makes errors from this package carry the driver's own account of what was wrong, until stop is called.
// A call that succeeds costs no more than before. Needs CUDA 12.9.
func ExplainErrors() (stop func() error, err error) { return driver.Listen() }
