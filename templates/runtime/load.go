package bindings

import (
	"fmt"

	"github.com/cudagen/cudagen/templates/ffi"
)

// The names by which generated code knows the loader and the call path.
type (
	description   = ffi.Library
	neighbourhood = ffi.Neighbourhood
	driverNeed    = ffi.DriverNeed
	versionCall   = ffi.VersionCall
	missing       = ffi.Missing
	proc          = ffi.Proc
	span          = ffi.Span
	signature     = ffi.Signature
	argument      = ffi.Argument
)

// Load uses the library at path, in place of the one that the first call would look for.
// It fails if another library is in use already. After a failure it may be called again.
func Load(path string) error { return library.Load(path) }

// Loaded returns the absolute path and the release of the library in use. Like any first call, it looks for one
// unless [Load] has been called.
func Loaded() (path string, version Version, err error) {
	path, release, err := library.Loaded()
	return path, Version(release), err
}

// Require returns the error that calling a function would give for want of a library or of a new enough one, without
// calling it. The name is the C symbol, or the C name that the Go function is named after.
func Require(name string) error {
	procs := procsOf(name)
	if len(procs) == 0 {
		return fmt.Errorf("%s: this package has no function for %q", library.Package, name)
	}
	for _, p := range procs[1:] {
		if p.Resolve() == nil {
			return nil
		}
	}
	return procs[0].Resolve()
}
