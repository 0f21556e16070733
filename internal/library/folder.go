package library

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/spec"
)

// The files of a library's folder, beside its specs.
const (
	DescriptionFile = "library.toml"
	OverridesFile   = "overrides.toml"
	LedgerFile      = "api.txt"
)

// defaults is what a description need not say.
type defaults struct {
	Default  string // the library that a command works on unless it is told another
	Packages string // the import path of the folder of shipped packages
	Library  Library
}

var readDefaults = sync.OnceValues(func() (*defaults, error) {
	text, err := spec.Files.ReadFile("defaults.toml")
	if err != nil {
		return nil, err
	}
	d := &defaults{}
	_, err = Decode("spec/defaults.toml", "it", text, d, func(string) bool { return true })
	return d, err
})

// Shipped lists the names of the libraries that cudagen has built in.
func Shipped() (names []string) {
	descriptions, _ := fs.Glob(spec.Files, "*/"+DescriptionFile) // fails only for a bad pattern
	for _, name := range descriptions {
		names = append(names, path.Dir(name))
	}
	return names
}

// Default returns the library that a command works on unless it is told another.
var Default = sync.OnceValue(func() *Library {
	d, err := readDefaults()
	if err != nil {
		panic(err) // the files are embedded, and tested
	}
	l, err := Open(d.Default)
	if err != nil {
		panic(err)
	}
	return l
})

// Open returns the library that an --api flag names: a shipped one, or a description whose name ends in .toml.
func Open(api string) (*Library, error) {
	if strings.EqualFold(filepath.Ext(api), ".toml") {
		return openDescription(api)
	}
	if !slices.Contains(Shipped(), api) {
		return nil, fmt.Errorf("unknown API %q; give one of %s, or a description of your own as FILE.toml", api, strings.Join(Shipped(), ", "))
	}
	text, err := spec.Files.ReadFile(path.Join(api, DescriptionFile))
	if err != nil {
		return nil, err
	}
	l, err := Parse(path.Join("spec", api, DescriptionFile), text)
	if err != nil {
		return nil, err
	}
	l.folderName = path.Join("spec", api)
	l.folder, err = fs.Sub(spec.Files, api)
	return l, err
}

func openDescription(name string) (*Library, error) {
	text, err := ReadFile(name)
	if err != nil {
		return nil, err
	}
	l, err := Parse(name, text)
	if err != nil {
		return nil, err
	}
	if l.folderName = filepath.Dir(name); filepath.Base(name) != DescriptionFile {
		l.folderName = filepath.Join(l.folderName, l.Name)
	}
	l.folder, l.described = os.DirFS(l.folderName), true
	return l, nil
}

// Folder returns where the specs of a library that a user describes are kept, and nothing for a shipped one.
// It is the folder of a library.toml, and else the one beside the description that has the library's name.
func (l *Library) Folder() string {
	if !l.described {
		return ""
	}
	return l.folderName
}

// IsUsers reports whether a user describes the library, and it is none that cudagen ships.
func (l *Library) IsUsers() bool { return l.described && !slices.Contains(Shipped(), l.Name) }

// File returns a file of the library's folder, and its name for messages.
func (l *Library) File(name string) (string, []byte, error) {
	display := filepath.ToSlash(filepath.Join(l.folderName, name))
	if l.folder == nil {
		return display, nil, fs.ErrNotExist
	}
	file, err := l.folder.Open(name)
	if err != nil {
		return display, nil, fmt.Errorf("%s: %w", l.folderName, err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, model.MaxSpecSize+1))
	return display, text, err
}

// Versions lists the releases that have a spec in the library's folder, oldest first.
func (l *Library) Versions() (versions []model.Version) {
	if l.folder == nil {
		return nil
	}
	names, _ := fs.Glob(l.folder, "*.json") // fails only for a bad pattern
	for _, name := range names {
		if version, err := model.ParseVersion(strings.TrimSuffix(name, ".json")); err == nil {
			versions = append(versions, version)
		}
	}
	slices.Sort(versions)
	return slices.Compact(versions)
}

// Release returns one of those releases.
func (l *Library) Release(version model.Version) (*model.Release, error) {
	switch versions := l.Versions(); {
	case len(versions) == 0:
		return nil, fmt.Errorf("release %v has no spec in %s; give the path of its %s, or write the spec with `cudagen import`", version, l.folderName, l.Header)
	case !slices.Contains(versions, version):
		return nil, fmt.Errorf("release %v is not built in; give the path of its %s, or one of %s", version, l.Header, strings.Trim(fmt.Sprint(versions), "[]"))
	}
	name, text, err := l.File(version.String() + ".json")
	if err != nil {
		return nil, err
	}
	release, err := model.Decode(name, text)
	if err == nil && (release.API != l.Name || release.Version != version) {
		return nil, fmt.Errorf("%s: this is a spec of %s %v; move it out of the folder of %s", name, release.API, release.Version, l.Name)
	}
	return release, err
}

// Releases returns them all, oldest first.
func (l *Library) Releases() ([]*model.Release, error) {
	var releases []*model.Release
	for _, version := range l.Versions() {
		release, err := l.Release(version)
		if err != nil {
			return nil, err
		}
		releases = append(releases, release)
	}
	return releases, nil
}

// StandIn returns the text to read in place of an included file, if there is any. The file itself comes first if it is one
// of the library's own, or is listed as real.
func (l *Library) StandIn(file string) (text []byte, fileFirst, ok bool) {
	fileFirst = l.Owns(file) || slices.Contains(l.Real, file)
	if given, ok := l.StandIns[file]; ok {
		return []byte(given + "\n"), false, true
	}
	if l.Imports(file) != "" {
		text, err := defaultHeader()
		return text, fileFirst, err == nil
	}
	text, err := spec.Files.ReadFile("include/" + file)
	return text, fileFirst, err == nil
}

// Imports returns the shipped library whose newest spec stands in for an included file, if there is one.
func (l *Library) Imports(file string) string {
	if _, given := l.StandIns[file]; !given && file == Default().Header && l.Header != file {
		return Default().Name
	}
	return ""
}

var defaultHeader = sync.OnceValues(func() ([]byte, error) {
	release, err := Default().Release(slices.Max(Default().Versions()))
	if err != nil {
		return nil, err
	}
	macros, err := spec.Files.ReadFile(path.Join("include", "standard", Default().Header))
	return append(release.Header(), macros...), err
})
