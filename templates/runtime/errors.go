package bindings

import (
	"errors"
	"fmt"

	"github.com/cudagen/cudagen/templates/ffi"
)

// Error implements error, so that a result code can be the target of [errors.Is].
func (r Result) Error() string { return r.String() }

// StatusCode returns the name of the C type that r is a value of, and its number.
func (r Result) StatusCode() (cType string, code int64) { return statusType, int64(r) }

// Is reports whether target is the same code in any package that cudagen has generated, so that [errors.Is] matches the
// errors of one with the constants of another.
func (r Result) Is(target error) bool {
	other, ok := target.(interface{ StatusCode() (string, int64) })
	if !ok {
		return false
	}
	cType, code := other.StatusCode()
	return cType == statusType && code == int64(r)
}

// Error is a call that reached the library and failed. One value may be returned many times, so do not change it.
type Error struct {
	Func   string // the C symbol
	Result Result
}

func (e *Error) Error() string { return library.Package + ": " + e.Func + ": " + e.Result.String() }

// Is reports whether target is the result code, so that [errors.Is] finds it without allocating.
func (e *Error) Is(target error) bool { return e.Result.Is(target) }

// Unwrap returns the result code.
func (e *Error) Unwrap() error { return e.Result }

// Version is a release of the library, encoded as the driver reports its own: 13020 for 13.2.
type Version int32

func (v Version) String() string { return fmt.Sprintf("%d.%d", v/1000, v%1000/10) }

// VersionError is a call that was not made because the loaded library does not provide it.
// It matches [errors.ErrUnsupported].
type VersionError struct {
	Func string  // the C symbol
	Need Version // the oldest release that provides it
	Have Version // the release of the loaded library

	changed bool
}

func (e *VersionError) Error() string {
	l := &library
	switch {
	case e.Need > e.Have:
		return fmt.Sprintf("%s: %s needs %s %v, the %s provides %v", l.Package, e.Func, l.Product, e.Need, l.Noun, e.Have)
	case e.changed:
		return fmt.Sprintf("%s: %s may have another signature in %s %v; this function's documentation names the one to call", l.Package, e.Func, l.Product, e.Have)
	}
	return fmt.Sprintf("%s: the %s of %s %v does not export %s", l.Package, l.Noun, l.Product, e.Have, e.Func)
}

// Unwrap returns [errors.ErrUnsupported].
func (e *VersionError) Unwrap() error { return errors.ErrUnsupported }

func newError(symbol string, status int32) error { return &Error{Func: symbol, Result: Result(status)} }

func newVersionError(symbol string, need, have ffi.Release, changed bool) error {
	return &VersionError{Func: symbol, Need: Version(need), Have: Version(have), changed: changed}
}
