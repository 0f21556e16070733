package ffi

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
)

// Library describes a C library, and holds it once it is loaded. It has no map, so a literal needs no work at start-up.
type Library struct {
	Package, Product, Noun string
	Header                 string // what packages of one library have in common
	Advice                 string // what to do if there is none

	Linux, Windows []string // bare names, newest first, and paths; one that names an unset environment variable is passed over
	WithDriver     bool     // it is installed with the driver, so nothing but those is tried
	Neighbours     []Neighbourhood
	Oldest         Release
	NeedsDriver    []DriverNeed // by ascending From
	ToolkitVersion bool         // its releases are CUDA's, and a driver that is older may refuse what it makes
	Version        VersionCall
	// VersionedSymbols has {name}, {major} and {minor}, for releases that export their functions only under such names.
	VersionedSymbols string

	// The package's own errors.
	Failure func(symbol string, status int32) error
	Refusal func(symbol string, need, have Release, changed bool) error
	Invalid error

	mu   sync.Mutex // guards file and err
	file opened
	err  error // of the search that the first call makes
}

// opened is a file that is loaded, and that answered for its version.
type opened struct {
	handle      uintptr
	neighbours  []uintptr
	asked, path string // as it was given to the system, and as the system found it
	version     Release
}

func (f opened) close() {
	if f.handle != 0 {
		closeLibrary(f.handle)
	}
	for _, handle := range f.neighbours {
		closeLibrary(handle)
	}
}

// Missing is the error that a library could not be loaded.
type Missing struct{ Of *Library }

func (m Missing) Error() string {
	return m.Of.Package + ": no usable " + m.Of.Product + " " + m.Of.Noun
}

// MissingHeader names the library to other copies of this type.
func (m Missing) MissingHeader() string { return m.Of.Header }

// Is reports whether target says, in any package, that the same library is missing.
func (m Missing) Is(target error) bool {
	other, ok := target.(interface{ MissingHeader() string })
	return ok && other.MissingHeader() == m.Of.Header
}

func (l *Library) missing(tried ...string) error {
	return fmt.Errorf("%w (%s); %s", Missing{l}, strings.Join(tried, "; "), l.Advice)
}

// Load uses the file at path, in place of the one that the first call would look for.
func (l *Library) Load(path string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file.handle != 0 {
		if path != l.file.asked && path != l.file.path {
			return fmt.Errorf("%s: cannot load %s: %s is in use already", l.Package, path, l.file.asked)
		}
		return nil
	}
	file, err := l.open(path)
	if err != nil {
		return l.missing(err.Error())
	}
	l.take(file)
	return nil
}

// Loaded returns the file that is in use, after looking for one if there has been no call yet.
func (l *Library) Loaded() (path string, version Release, err error) {
	file, err := l.use()
	return file.path, file.version, err
}

func (l *Library) use() (opened, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file.handle == 0 && l.err == nil {
		var file opened
		if file, l.err = l.search(); l.err == nil {
			l.take(file)
		}
	}
	return l.file, l.err
}

func (l *Library) take(file opened) {
	if l.file, l.err = file, nil; l.Header == driverHeader {
		driverInUse.Store(int32(file.version))
	}
}

func (l *Library) open(path string) (opened, error) {
	if path == "" || strings.Contains(path, "\x00") { // the system would open the program itself, or what comes before the NUL
		return opened{}, fmt.Errorf("the path %q is empty or holds a NUL", path)
	}
	file := opened{asked: path, neighbours: l.openNeighbours(path)}
	var err error
	if file.handle, err = openLibrary(path); err != nil {
		file.close()
		return opened{}, err
	}
	return l.identify(file)
}

// identify fills in a file's version and path, or closes it.
func (l *Library) identify(file opened) (_ opened, err error) {
	if file.version, err = l.askVersion(file.handle); err != nil {
		file.close()
		return opened{}, fmt.Errorf("%s %w", file.asked, err)
	}
	file.path = libraryPath(file.handle)
	if absolute, err := filepath.Abs(file.path); err == nil {
		file.path = absolute
	}
	if isBare(file.asked) { // the loader may have found it where it will not look for the neighbours
		file.neighbours = l.openNeighbours(file.path)
	}
	return file, nil
}

func isBare(path string) bool { return filepath.Base(path) == path }
