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
	"time"

	"github.com/cudagen/cudagen/internal/builtin"
	"github.com/cudagen/cudagen/internal/header"
	"github.com/cudagen/cudagen/internal/model"
)

// Options says what Load is to look for.
type Options struct {
	API string // "cuda" when empty, or "nvrtc"
	// Release is the version of an nvrtc.h, which states none. When it is zero, a cuda.h beside the header gives it.
	Release model.Version
	Notes   io.Writer // receives diagnostics; nil drops them

	started time.Time // one limit on time covers all the work on a source
}

// Load reads the release that arg names. A release number or the word "installed" wins over a file of that name,
// which "./" selects.
func Load(arg string, o Options) (*model.Release, error) {
	o.API, o.started = cmp.Or(o.API, "cuda"), cmp.Or(o.started, time.Now())
	if o.Notes == nil {
		o.Notes = io.Discard
	}
	if _, err := builtin.Versions(o.API); err != nil {
		return nil, err
	}
	release, err := o.load(arg)
	switch {
	case err != nil:
		return nil, err
	case release.API != o.API:
		return nil, fmt.Errorf("%s: this is a spec of the %s API, not of %s", arg, release.API, o.API)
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
		if release, notBuiltin := builtin.Release(o.API, version); notBuiltin == nil || err != nil {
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

func (o Options) header() string { return o.API + ".h" }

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
	in := header.Input{API: o.API, FS: folder, Dir: dir, File: file, Version: o.Release, Started: o.started}
	if o.API != "cuda" && in.Version == 0 && exists(folder, "cuda.h") {
		beside, err := header.Parse(header.Input{API: "cuda", FS: folder, Dir: dir, File: "cuda.h", Started: o.started})
		if err != nil {
			return nil, fmt.Errorf("%w; or give the release of %s with --release", err, file)
		}
		in.Version = beside.Version
	}
	release, err := header.Parse(in)
	if errors.Is(err, header.ErrNoVersion) {
		return nil, fmt.Errorf("%w, and no cuda.h is beside it; give the release, as in --release 13.2", err)
	}
	if err == nil && o.API == "cuda" && !exists(folder, header.TypedefsFile) {
		fmt.Fprintf(o.Notes, "note: %s has no %s beside it, so function versions come from the history of releases\n",
			filepath.Join(dir, file), header.TypedefsFile)
	}
	return release, err
}

func exists(folder fs.FS, name string) bool {
	info, err := fs.Stat(folder, name)
	return err == nil && !info.IsDir()
}
