package core

import (
	"errors"
	"fmt"
	"log/slog"
)

// The kinds of misuse. The error that is returned wraps one of them, and gives the figures.
var (
	ErrClosed    = errors.New("use after Close")
	ErrArgument  = errors.New("invalid argument")
	ErrRange     = errors.New("out of range")
	ErrMismatch  = errors.New("mismatch") // of lengths, devices, or a kernel's parameters
	ErrCapturing = errors.New("not possible during a capture")
)

func errorf(kind error, format string, args ...any) error {
	return fmt.Errorf("core: %w: %s", kind, fmt.Sprintf(format, args...))
}

func errNil(what string) error    { return errorf(ErrArgument, "the %s is nil or was never opened", what) }
func errClosed(what string) error { return errorf(ErrClosed, "the %s is closed", what) }

// warn reports a failure that has no caller to go to, as when a release was put off.
func warn(err error) {
	if err != nil {
		slog.Warn("core: releasing a resource failed", "error", err)
	}
}

// twice tries a step again if it fails. It is for one that nothing else will make, and that does no harm if the first try took effect,
// which rules out every release. The first error is returned all the same.
func twice(step func() error) error {
	err := step()
	if err != nil {
		_ = step()
	}
	return err
}
