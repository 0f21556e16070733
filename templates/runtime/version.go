package bindings

import (
	"errors"
	"fmt"

	"github.com/cudagen/cudagen/templates/ffi"
)

// Version is a release of the library, encoded as the driver reports its own: 13020 for 13.2.
// It is 0 for a library that has no function to report one.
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
	case l.Version.Symbol == "":
		return fmt.Sprintf("%s: this %s %s does not export %s", l.Package, l.Product, l.Noun, e.Func)
	case e.Need > e.Have:
		return fmt.Sprintf("%s: %s needs %s %v, the %s provides %v", l.Package, e.Func, l.Product, e.Need, l.Noun, e.Have)
	case e.changed:
		return fmt.Sprintf("%s: %s may have another signature in %s %v; this function's documentation names the one to call", l.Package, e.Func, l.Product, e.Have)
	}
	return fmt.Sprintf("%s: the %s of %s %v does not export %s", l.Package, l.Noun, l.Product, e.Have, e.Func)
}

// Unwrap returns [errors.ErrUnsupported].
func (e *VersionError) Unwrap() error { return errors.ErrUnsupported }

func newVersionError(symbol string, need, have ffi.Release, changed bool) error {
	return &VersionError{Func: symbol, Need: Version(need), Have: Version(have), changed: changed}
}
