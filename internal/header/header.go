// Package header parses cuda.h, with its cudaTypedefs.h, or nvrtc.h into a model.Release.
// It needs no C compiler and reads no system header.
package header

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"modernc.org/cc/v4"

	"github.com/cudagen/cudagen/internal/model"
)

// Input is a header and the folder that it is in.
type Input struct {
	API  string // "cuda" or "nvrtc"
	FS   fs.FS  // the include folder
	Dir  string // what to call the folder in messages
	File string // the header's name in FS
	// Version is the release of a header that does not define CUDA_VERSION, as nvrtc.h does not.
	Version model.Version
	// Started is when the work on this source began, if not now. Unpacking it, or parsing its other header, counts
	// towards the limit on time.
	Started time.Time
}

// TypedefsFile is the header beside cuda.h that gives each function's version. Without it every PFN is 0.
const TypedefsFile = "cudaTypedefs.h"

// ErrNoVersion is the error for an nvrtc.h whose Input has no Version.
var ErrNoVersion = errors.New("the header does not state its release")

// Parse reads one release. An error names the file, the line where there is one, and the cause.
func Parse(in Input) (*model.Release, error) {
	w := watchdog{cmp.Or(in.Started, time.Now()), maxTime, maxMemory}
	return w.run(filepath.Join(in.Dir, in.File), func() (*model.Release, error) { return parse(in) })
}

func parse(in Input) (release *model.Release, err error) {
	files := newFiles(in)
	name := files.display(in.File)
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			release, err = nil, r.error
		default: // cc panics on some malformed input, with nothing to tell a user
			release, err = nil, fmt.Errorf("%s: the header is not valid C; a C compiler can say where", name)
		}
	}()
	main, err := files.read(in.File)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(main.bytes)) == 0 {
		return nil, fmt.Errorf("%s: the header is empty", name)
	}
	ast, err := files.parse(cc.Translate, "", in.File)
	if err != nil && !bytes.Contains(bytes.ToLower(main.bytes), []byte(in.API)) {
		return nil, fmt.Errorf("%w; this does not look like %s.h", err, in.API)
	} else if err != nil {
		return nil, err
	}

	release = newReader(ast, files).read(in.API)
	if err := identifyRelease(release, in); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if in.API == "cuda" {
		if err := readVersions(files, in.File, release); err != nil {
			return nil, err
		}
	}
	if err := release.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", files.locate(in.File, err), err)
	}
	return release, nil
}

// identifyRelease checks that the header is the one that was asked for, and settles its version.
func identifyRelease(release *model.Release, in Input) error {
	ofAPI := func(f model.Function) bool { return strings.HasPrefix(f.Symbol, in.API) }
	switch {
	case in.API == "cuda" && release.Version == 0:
		return errors.New("this is not cuda.h: it does not define CUDA_VERSION as a number such as 13020")
	case in.API == "cuda" && len(release.Functions) == 0:
		return errors.New("this is not cuda.h, or it is truncated: it declares no functions")
	case in.API != "cuda" && !slices.ContainsFunc(release.Functions, ofAPI):
		return fmt.Errorf("this is not %s.h: it declares no %[1]s functions", in.API)
	}
	if release.Version = cmp.Or(release.Version, in.Version); release.Version == 0 {
		return ErrNoVersion
	}
	return nil
}

var pfnPattern = regexp.MustCompile(`^PFN_(\w+)_v(\d{4,6})$`)

// readVersions sets the PFN of each function: revision K of a name has the Kth oldest of that name's typedefs.
// The older typedefs are visible only with __CUDA_API_VERSION_INTERNAL, which changes too much else to be used for the rest.
func readVersions(files *files, main string, release *model.Release) error {
	if _, err := files.read(TypedefsFile); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	files.alias("cuda.h", main)
	ast, err := files.parse(cc.Parse, "#define __CUDA_API_VERSION_INTERNAL\n", TypedefsFile)
	if err != nil {
		return err
	}
	versions := map[string][]model.Version{}
	for name := range ast.Scope.Nodes {
		if m := pfnPattern.FindStringSubmatch(name); m != nil {
			versions[m[1]] = append(versions[m[1]], parseVersion(m[2]))
		}
	}
	if len(versions) == 0 {
		return fmt.Errorf("%s: this is not %s: it has no PFN typedefs", files.display(TypedefsFile), TypedefsFile)
	}
	for _, known := range versions {
		slices.Sort(known)
	}
	for i := range release.Functions {
		f := &release.Functions[i]
		base, revision := model.SplitRevision(f.Symbol)
		if known := versions[base]; revision >= 1 && revision <= len(known) {
			f.PFN = known[revision-1]
		}
	}
	return nil
}
