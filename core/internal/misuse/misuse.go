// Package misuse has the kinds of error that core exports, for the packages below it to return.
package misuse

import (
	"errors"
	"fmt"
)

// The kinds. Package core documents them.
var (
	ErrClosed    = errors.New("use after Close")
	ErrArgument  = errors.New("invalid argument")
	ErrRange     = errors.New("out of range")
	ErrMismatch  = errors.New("mismatch")
	ErrCapturing = errors.New("not possible during a capture")
)

// Errorf returns an error that matches kind.
func Errorf(kind error, format string, args ...any) error {
	return fmt.Errorf("core: %w: %s", kind, fmt.Sprintf(format, args...))
}
