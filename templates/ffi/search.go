package ffi

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Neighbourhood is what a library's file needs from its own installation, and may be unable to find.
type Neighbourhood struct {
	File  string
	Needs []string // patterns of file names, in the order to load them
}

// search takes a library that the process has loaded, or else the first of those that suit the driver best.
func (l *Library) search() (opened, error) {
	names, paths := l.listed()
	if len(l.platformFiles()) == 0 {
		return opened{}, fmt.Errorf("%w: there is none for %s/%s", Missing{l}, runtime.GOOS, runtime.GOARCH)
	}
	candidates, roots := slices.Clone(names), []string(nil)
	if !l.WithDriver {
		for _, name := range names {
			if handle := reopenLibrary(name); handle != 0 {
				if file, err := l.identify(opened{handle: handle, asked: name}); err == nil {
					return file, nil
				}
			}
		}
		for _, folder := range loaderFolders() {
			candidates = append(candidates, matchesIn(folder, []string{"."}, names)...)
		}
		roots = installations()
		for _, root := range roots {
			candidates = append(candidates, matchesIn(root, libraryFolders, names)...)
		}
	}

	var best opened
	var tried []string
	bestFit, fitOf := unusable, l.fitter()
	for _, path := range append(candidates, paths...) {
		file, err := l.open(path)
		if err != nil {
			tried = append(tried, err.Error())
			continue
		}
		if fit := fitOf(file.version); fit > bestFit {
			best, file, bestFit = file, best, fit
		}
		if file.close(); bestFit == suitable {
			break
		}
	}
	if bestFit != unusable {
		return best, nil
	}
	if len(roots) > 0 {
		tried = append(tried, "no other under "+strings.Join(roots, ", "))
	}
	return opened{}, l.missing(tried...)
}

// listed returns the description's bare names, and its paths with their variables filled in.
func (l *Library) listed() (names, paths []string) {
	for _, entry := range l.platformFiles() {
		set := true
		entry = os.Expand(entry, func(name string) string {
			value := os.Getenv(name)
			set = set && value != ""
			return value
		})
		if set && isBare(entry) {
			names = append(names, entry)
		} else if set && filepath.IsAbs(entry) {
			paths = append(paths, entry)
		}
	}
	return names, paths
}

// installations returns the roots of the toolkits and environments that the user has chosen, and then the system's toolkits.
func installations() (roots []string) {
	for _, name := range []string{"CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"} {
		if root := os.Getenv(name); filepath.IsAbs(root) && !slices.Contains(roots, root) {
			roots = append(roots, root)
		}
	}
	if runtime.GOOS == "linux" {
		versioned := matchesIn("/usr/local", []string{"."}, []string{"cuda-*.*"})
		slices.Reverse(versioned)
		roots = append(append(roots, "/usr/local/cuda"), versioned...)
	}
	return roots
}

// matchesIn returns the files under root that match a folder's pattern and a name's, in the order of the names.
// A root that is relative has none, so that no file in the working folder can pose as a library.
func matchesIn(root string, folders, names []string) (paths []string) {
	if !filepath.IsAbs(root) {
		return nil
	}
	for _, name := range names {
		for _, folder := range folders {
			matches, _ := fs.Glob(os.DirFS(root), strings.TrimPrefix(folder+"/"+name, "./"))
			for _, match := range matches {
				paths = append(paths, filepath.Join(root, match))
			}
		}
	}
	return paths
}

// openNeighbours loads what the file at path needs from beside it. The loader then finds those by name.
// One that is absent or does not load is left for the library to report: it may be elsewhere, or not needed.
func (l *Library) openNeighbours(path string) (handles []uintptr) {
	absolute, err := filepath.Abs(path)
	if isBare(path) || len(l.Neighbours) == 0 || err != nil {
		return nil
	}
	target, _ := filepath.EvalSymlinks(absolute)
	folder := filepath.Dir(target)
	for _, n := range l.Neighbours {
		if !strings.HasPrefix(filepath.Base(target), n.File) && filepath.Base(path) != n.File {
			continue
		}
		for _, need := range n.Needs {
			matches := matchesIn(folder, []string{"."}, []string{need})
			if wheels := filepath.Dir(filepath.Dir(folder)); filepath.Base(wheels) == "nvidia" { // a wheel may have a folder to itself
				matches = append(matches, matchesIn(wheels, []string{"*/" + filepath.Base(folder)}, []string{need})...)
			}
			if len(matches) == 0 {
				continue
			}
			if handle, err := openLibrary(matches[0]); err == nil {
				handles = append(handles, handle)
			}
		}
	}
	return handles
}
