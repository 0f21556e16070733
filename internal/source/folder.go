package source

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

// Installed is the source that stands for the toolkit on this machine.
const Installed = "installed"

// layouts are the include folders of a toolkit, a conda environment on Linux and on Windows, and an unpacked archive or wheel,
// and the wheels of a Python environment on Linux and on Windows.
var layouts = []string{
	".", "include", "targets/*/include", "Library/include", "*-archive/include", "nvidia/*/include",
	"lib/python*/site-packages/nvidia/*/include", "Lib/site-packages/nvidia/*/include",
}

// find returns the path of the header in or under dir.
func (o Options) find(dir string) (string, bool) {
	folder := os.DirFS(dir)
	for _, layout := range layouts {
		matches, _ := fs.Glob(folder, path.Join(layout, o.Library.Subfolder, o.header())) // fails only for a bad pattern
		if layout == "." {
			matches = append(matches, o.header())
		}
		for _, match := range matches {
			if exists(folder, match) {
				return strings.TrimSuffix(dir, string(filepath.Separator)) + string(filepath.Separator) + filepath.FromSlash(match), true
			}
		}
	}
	return "", false
}

func (o Options) folder(dir string) (*model.Release, error) {
	name, ok := o.find(dir)
	if !ok {
		below := *o.Library
		below.Subfolder = "*"
		if name, ok := (Options{Library: &below}).find(dir); ok && below.IsUsers() {
			return nil, below.Fault("header", "%s is one folder further down; give that folder, or name it as a program includes it: header = %q",
				name, path.Join(filepath.Base(filepath.Dir(name)), o.header()))
		}
		return nil, fmt.Errorf("%s: no %s in this folder, nor under %s", dir, o.header(), strings.Join(layouts[1:], ", "))
	}
	return o.parseFile(name)
}

// usualPlaces are patterns for the folders that installers use. Tests replace it.
var usualPlaces = func() []string {
	if runtime.GOOS == "windows" {
		return []string{filepath.Join(os.Getenv("ProgramFiles"), "NVIDIA GPU Computing Toolkit", "CUDA", "v*")}
	}
	return []string{"/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda", "/usr"}
}

func (o Options) installed() (*model.Release, error) {
	var looked []string
	for _, variable := range []string{"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"} {
		dir := os.Getenv(variable)
		if dir == "" {
			looked = append(looked, variable+" (not set)")
			continue
		}
		if name, ok := o.find(dir); ok {
			return o.found(name, variable, looked)
		}
		looked = append(looked, variable+" ("+dir+")")
	}
	for _, pattern := range usualPlaces() {
		dirs, _ := filepath.Glob(pattern) // fails only for a bad pattern
		slices.SortStableFunc(dirs, func(a, b string) int { return int(folderVersion(b) - folderVersion(a)) })
		for _, dir := range dirs {
			if name, ok := o.find(dir); ok {
				return o.found(name, pattern, looked)
			}
		}
		looked = append(looked, pattern)
	}
	return nil, fmt.Errorf("no installed %s was found; looked in %s. Set CUDA_HOME, give the header's path, or %s",
		o.header(), strings.Join(looked, ", "), o.howToGet())
}

func (o Options) howToGet() string {
	switch l := o.Library; {
	case l.Name == library.Default().Name:
		return "download it with `cudagen fetch`"
	case l.Redistrib != "":
		return "download it with `cudagen fetch --api " + l.Name + "`"
	case l.Download != "":
		return "install it: " + l.Download
	}
	return "install it"
}

func (o Options) found(name, place string, looked []string) (*model.Release, error) {
	if len(looked) > 0 {
		place += ", after looking in " + strings.Join(looked, ", ")
	}
	fmt.Fprintf(o.Notes, "note: using %s, found through %s\n", name, place)
	return o.parseFile(name)
}

// folderVersion reads the release from a name such as cuda-12.9 or v12.9. Any other name gives 0.
func folderVersion(dir string) model.Version {
	version, _ := model.ParseVersion(dir[strings.LastIndexAny(dir, "-v")+1:])
	return version
}
