package bindings

import (
	"errors"
	"fmt"
)

// Error implements error, so that a result code can be the target of [errors.Is].
func (r Result) Error() string { return r.String() }

// Error is a call that reached the library and failed. One value may be returned many times, so do not change it.
type Error struct {
	Func   string // the C symbol
	Result Result
}

func (e *Error) Error() string { return library.pkg + ": " + e.Func + ": " + e.Result.String() }

// Unwrap returns the result code.
func (e *Error) Unwrap() error { return e.Result }

// Version is a release, encoded as the driver reports it: 13020 for 13.2.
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
		return fmt.Sprintf("%s: %s needs %s %v, the %s provides %v", l.pkg, e.Func, l.product, e.Need, l.noun, e.Have)
	case e.changed:
		return fmt.Sprintf("%s: %s may have another signature in %s %v; this function's documentation names the one to call", l.pkg, e.Func, l.product, e.Have)
	}
	return fmt.Sprintf("%s: the %s of %s %v does not export %s", l.pkg, l.noun, l.product, e.Have, e.Func)
}

// Unwrap returns [errors.ErrUnsupported].
func (e *VersionError) Unwrap() error { return errors.ErrUnsupported }

// missingLibrary is the type of the error that no library could be loaded.
type missingLibrary struct{}

func (missingLibrary) Error() string {
	return library.pkg + ": no usable " + library.product + " " + library.noun
}

// fail returns the error of a result code. It keeps the last one, so that polling does not allocate.
func (p *proc) fail(r Result) error {
	e := p.lastError.Load()
	if e == nil || e.Result != r {
		e = &Error{Func: p.symbol, Result: r}
		p.lastError.Store(e)
	}
	return e
}

// invalid returns the error of arguments that cannot be passed to C, unless the function is not available at all.
func (p *proc) invalid(reason string) error {
	if err := p.resolve(); err != nil {
		return err
	}
	return fmt.Errorf("%s: %s: %s: %w", library.pkg, p.symbol, reason, library.invalid)
}

func (p *proc) wrongLength(name string, have, want int) error {
	return p.invalid(fmt.Sprintf("%s has length %d, and the other arguments call for %d", name, have, want))
}
