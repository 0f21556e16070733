// Package source turns what a user names on the command line into a model.Release: a built-in release, a spec file,
// a header, a folder, an archive or the installed toolkit. It also downloads a release's headers.
package source

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cudagen/cudagen/internal/header"
	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

// Options says what Load is to look for.
type Options struct {
	Library *library.Library // the default one if it is nil
	// Release is the version of a header that states none. When it is zero, another library's header beside it may give it.
	Release model.Version
	Notes   io.Writer // receives diagnostics; nil drops them

	budget *header.Budget // one covers all the work on a source
}

// Load reads the release that arg names. A release number or the word "installed" wins over a file of that name,
// which "./" selects.
func Load(arg string, o Options) (*model.Release, error) {
	o.Library, o.budget = cmp.Or(o.Library, library.Default()), cmp.Or(o.budget, new(header.Budget))
	if o.Notes == nil {
		o.Notes = io.Discard
	}
	release, err := o.load(arg)
	switch {
	case err != nil:
		return nil, err
	case release.API != o.Library.Name:
		return nil, fmt.Errorf("%s: this is a spec of the %s API, not of %s", arg, release.API, o.Library.Name)
	case o.Release != 0 && o.Release != release.Version:
		return nil, fmt.Errorf("%s: this is release %v, but --release says %v", arg, release.Version, o.Release)
	}
	return release, nil
}

func (o Options) load(arg string) (*model.Release, error) {
	if arg == "" {
		return nil, errors.New("the source is an empty string; give a release such as 13.2, a path, or installed")
	}
	if arg == Installed {
		return o.installed()
	}
	info, err := os.Stat(arg)
	if version, notRelease := model.ParseVersion(arg); notRelease == nil {
		if release, notBuiltin := o.Library.Release(version); notBuiltin == nil || err != nil {
			return release, notBuiltin
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: no such file or folder; a source is a release such as 13.2, a spec file, a header, a folder, an archive, or installed", arg)
	case err != nil:
		return nil, err
	case info.IsDir():
		return o.folder(arg)
	case hasSuffix(arg, ".json"):
		return readSpec(arg)
	case hasSuffix(arg, ".tar.xz", ".txz", ".zip", ".whl"):
		return o.archive(arg)
	case hasSuffix(arg, ".tar", ".gz", ".tgz", ".bz2", ".zst", ".xz", ".7z", ".conda", ".deb", ".rpm", ".run", ".exe"):
		return nil, fmt.Errorf("%s: only .tar.xz, .zip and .whl archives can be read; unpack this one and give the folder", arg)
	}
	return o.parseFile(arg)
}

func hasSuffix(name string, suffixes ...string) bool {
	for _, suffix := range suffixes {
		if strings.HasSuffix(strings.ToLower(name), suffix) {
			return true
		}
	}
	return false
}

func (o Options) header() string { return o.Library.Header }

func readSpec(name string) (*model.Release, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, model.MaxSpecSize+1))
	if err != nil {
		return nil, err
	}
	return model.Decode(name, data)
}

func (o Options) parseFile(name string) (*model.Release, error) {
	// Split, unlike Dir, leaves "link/.." for the system to resolve.
	dir, file := filepath.Split(name)
	return o.parse(os.DirFS(cmp.Or(dir, ".")), dir, file)
}

func (o Options) parse(folder fs.FS, dir, file string) (*model.Release, error) {
	l := o.Library
	in := header.Input{Library: l, FS: folder, Dir: dir, File: file, Version: o.Release, Budget: o.budget}
	release, err := header.Parse(in)
	if errors.Is(err, header.ErrNoVersion) {
		if in.Version, err = o.releaseBeside(in, err); err == nil {
			release, err = header.Parse(in)
		}
	}
	if typedefs := l.Typedefs.Header; err == nil && typedefs != "" && !exists(folder, typedefs) {
		fmt.Fprintf(o.Notes, "note: %s has no %s beside it, so function versions come from the history of releases\n", filepath.Join(dir, file), typedefs)
	}
	for _, own := range l.Own {
		if own != "*" && l.Folder() != "" && !exists(folder, own) { // no error, since an older release may lack it
			fmt.Fprintf(o.Notes, "note: %v\n", l.Fault("own", "there is no %s beside %s", own, filepath.Join(dir, file)))
		}
	}
	return release, err
}

// releaseBeside returns the release that another library's header states for one that does not.
func (o Options) releaseBeside(in header.Input, unstated error) (model.Version, error) {
	if o.Library.ReleaseFrom == "" {
		return 0, o.Library.Blame(fmt.Errorf("%w; give the release, as in --release 13.2", unstated), "version_macros")
	}
	other, err := library.Open(o.Library.ReleaseFrom)
	if err != nil {
		return 0, err
	}
	if !exists(in.FS, other.Header) {
		return 0, fmt.Errorf("%w, and no %s is beside it; give the release, as in --release 13.2", unstated, other.Header)
	}
	file := in.File
	in.Library, in.File = other, other.Header
	beside, err := header.Parse(in)
	if err != nil {
		return 0, fmt.Errorf("%w; or give the release of %s with --release", err, file)
	}
	return beside.Version, nil
}

func exists(folder fs.FS, name string) bool {
	info, err := fs.Stat(folder, name)
	return err == nil && !info.IsDir()
}
