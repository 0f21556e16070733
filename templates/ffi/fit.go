package ffi

import (
	"errors"
	"sync"
	"sync/atomic"
)

// DriverNeed says that a library's releases from one on are built for a driver of at least another.
type DriverNeed struct{ From, Driver Release }

// suitability is how well a library's release goes with the driver. More is better.
type suitability int

const (
	unusable   suitability = iota
	otherMajor             // built for a later CUDA than the driver's, or older than the bindings: little will work
	laterMinor             // its machine code runs, and the driver refuses its PTX
	suitable
)

const driverHeader = "cuda.h"

// driverInUse is the release of the driver that a package has loaded through this code, or 0.
var driverInUse atomic.Int32

// driverRelease returns the release of the driver that is in use or would be, or 0 if there is none.
func driverRelease() Release {
	if release := driverInUse.Load(); release != 0 {
		return Release(release)
	}
	driver := Library{
		Linux: []string{"libcuda.so.1", "/usr/lib/wsl/lib/libcuda.so.1"}, Windows: []string{"nvcuda.dll"},
		Version: VersionCall{Symbol: "cuDriverGetVersion", Form: "number", Major: 1000, Minor: 10},
		Failure: func(string, int32) error { return errors.ErrUnsupported },
	}
	for _, path := range driver.platformFiles() {
		if file, err := driver.open(path); err == nil {
			file.close() // the program may yet load another, which the libraries must then find under this name
			return file.version
		}
	}
	return 0
}

// fitter returns a function that judges releases. It asks the driver once, and only if the answer matters.
func (l *Library) fitter() func(Release) suitability {
	driver := sync.OnceValue(driverRelease)
	return func(release Release) suitability {
		var need Release
		for _, n := range l.NeedsDriver {
			if release >= n.From {
				need = n.Driver
			}
		}
		if l.ToolkitVersion {
			need = release
		}
		switch {
		case !l.WithDriver && release.major() < l.Oldest.major():
			return otherMajor
		case need == 0 || driver() == 0 || need <= driver():
			return suitable
		case need.major() == driver().major():
			return laterMinor
		}
		return otherMajor
	}
}
