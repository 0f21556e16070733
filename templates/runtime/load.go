package bindings

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"unsafe"
)

// description is what the overrides say about the library.
type description struct {
	pkg, product, noun string
	linux, windows     []string // where to look; one that names an unset environment variable is passed over
	advice             string
	version            string // the function that reports the release
	versionInParts     bool   // as major and minor
	invalid            Result
}

var loader struct {
	sync.Mutex
	handle  uintptr
	version Version
	path    string
	err     error // of the search that the first call makes
}

// Load uses the library at path, in place of the one that the first call would look for.
// It fails if another library is in use already. After a failure it may be called again.
func Load(path string) error {
	loader.Lock()
	defer loader.Unlock()
	switch {
	case loader.handle == 0:
		return load([]string{path})
	case loader.path != path:
		return fmt.Errorf("%s: cannot load %s: %s is in use already", library.pkg, path, loader.path)
	}
	return nil
}

// Require returns the error that calling a function would give for want of a library or of a new enough one, without
// calling it. The name is the C symbol, or the C name that the Go function is named after.
func Require(name string) error {
	procs := procsOf(name)
	if len(procs) == 0 {
		return fmt.Errorf("%s: this package has no function for %q", library.pkg, name)
	}
	for _, p := range procs[1:] {
		if p.resolve() == nil {
			return nil
		}
	}
	return procs[0].resolve()
}

func load(paths []string) error {
	var tried []string
	for _, path := range paths {
		handle, version, err := open(path)
		if err == nil {
			loader.handle, loader.version, loader.path = handle, version, path
			return nil
		}
		tried = append(tried, err.Error())
	}
	if len(tried) == 0 {
		return fmt.Errorf("%w: there is none for %s/%s", missingLibrary{}, runtime.GOOS, runtime.GOARCH)
	}
	return fmt.Errorf("%w (%s); %s", missingLibrary{}, strings.Join(tried, "; "), library.advice)
}

func open(path string) (handle uintptr, version Version, err error) {
	if path == "" || hasNUL(path) { // the system would open the program itself, or what comes before the NUL
		return 0, 0, fmt.Errorf("the path %q is empty or holds a NUL", path)
	}
	if handle, err = openLibrary(path); err != nil {
		return 0, 0, err
	}
	fn := findSymbol(handle, library.version)
	if fn == 0 {
		closeLibrary(handle)
		return 0, 0, fmt.Errorf("%s does not export %s", path, library.version)
	}
	var parts [2]int32
	args := [2]word{at(0), at(4)}
	r := request{fn: fn, args: args[:], refs: 0b11, frame: unsafe.Pointer(&parts), size: unsafe.Sizeof(parts)}
	send(&r)
	if result := Result(r.result); result != 0 { // as it is for the stub that a toolkit ships for linking
		closeLibrary(handle)
		return 0, 0, fmt.Errorf("%s answers %s", path, result.String())
	}
	if library.versionInParts {
		return handle, Version(parts[0]*1000 + parts[1]*10), nil
	}
	return handle, Version(parts[0]), nil
}

func defaultPaths() (paths []string) {
	for _, path := range platformPaths() {
		set := true
		path = os.Expand(path, func(name string) string {
			value := os.Getenv(name)
			set = set && value != ""
			return value
		})
		if set {
			paths = append(paths, path)
		}
	}
	return paths
}

// resolve finds the function by its exact symbol. The library's own lookup may answer with one of another signature.
func (p *proc) resolve() error {
	if p.address.Load() != 0 {
		return nil
	}
	loader.Lock()
	if loader.handle == 0 && loader.err == nil {
		loader.err = load(defaultPaths())
	}
	handle, have, err := loader.handle, loader.version, loader.err
	loader.Unlock()
	if handle == 0 {
		return err
	}

	refusal := VersionError{Func: p.symbol, Need: p.since, Have: have}
	for _, s := range p.refused {
		refusal.changed = refusal.changed || have >= s.from && (s.to == 0 || have < s.to)
	}
	if have >= p.since && !refusal.changed {
		if address := findSymbol(handle, p.symbol); address != 0 {
			p.address.Store(address)
			return nil
		}
	}
	return new(refusal)
}
