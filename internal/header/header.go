// Package header parses cuda.h, with its cudaTypedefs.h, or nvrtc.h into a model.Release.
// It needs no C compiler and reads no system header.
package header

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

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
}

// TypedefsFile is the header beside cuda.h that gives each function's version. Without it every PFN is 0.
const TypedefsFile = "cudaTypedefs.h"

// ErrNoVersion is the error for an nvrtc.h whose Input has no Version.
var ErrNoVersion = errors.New("the header does not state its release")

// predefined describes a 64-bit C11 gcc. Without __LP64__ a device pointer has 32 bits, without __STDC_VERSION__ the tensor
// map loses its alignment, and without __GNUC__ nothing is deprecated; none of which is an error.
const predefined = `int __predefined_declarator;
#define __STDC_VERSION__ 201112L
#define __LP64__ 1
#define __x86_64__ 1
#define __GNUC__ 12
#define __extension__
`

// Parse reads one release. An error names the file, the line where there is one, and the cause.
func Parse(in Input) (release *model.Release, err error) {
	files := newFiles(in)
	defer func() {
		if r := recover(); r != nil { // cc panics on some malformed input
			release, err = nil, fmt.Errorf("%s: cannot be parsed as C: %.200v", files.display(in.File), r)
		}
	}()
	text, err := files.read(in.File)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(string(text)) == "" {
		return nil, fmt.Errorf("%s: the header is empty", files.display(in.File))
	}
	ast, err := files.parse(cc.Translate, "", in.File)
	if err != nil {
		return nil, err
	}

	release = newReader(ast, files).read(in.API)
	if release.Version == 0 {
		release.Version = in.Version
	}
	if release.Version == 0 && in.API != "cuda" && len(release.Functions) > 0 {
		return nil, fmt.Errorf("%s: %w", files.display(in.File), ErrNoVersion)
	}
	if release.Version == 0 || len(release.Functions) == 0 {
		return nil, fmt.Errorf("%s: this is not %s.h: it must define CUDA_VERSION and declare functions", files.display(in.File), in.API)
	}
	if in.API == "cuda" {
		if err := readVersions(files, in.File, release); err != nil {
			return nil, err
		}
	}
	if err := release.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", files.display(in.File), err)
	}
	return release, nil
}

func (f *files) parse(with func(*cc.Config, []cc.Source) (*cc.AST, error), defines string, names ...string) (*cc.AST, error) {
	abi, err := cc.NewABI("linux", "amd64")
	if err != nil {
		return nil, err
	}
	config := &cc.Config{
		ABI: abi, FS: f, FSOnly: true,
		IncludePaths: []string{"@", userDir, systemDir}, SysIncludePaths: []string{systemDir, userDir},
		EvalAllMacros: true, ABILayout: true, UnsignedEnums: true, Header: true,
		ExpansionLimit: maxExpansion,
	}
	sources := []cc.Source{{Name: "<predefined>", Value: predefined + defines}}
	for _, name := range names {
		sources = append(sources, cc.Source{Name: userDir + "/" + name, FS: f})
	}
	ast, err := with(config, sources)
	if f.err != nil {
		return nil, f.err
	}
	if err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		first = parserFrames.ReplaceAllString(first, "")
		if rest, ok := strings.CutPrefix(first, userDir+"/"); ok {
			return nil, fmt.Errorf("%.300s", filepath.Join(f.dir, rest))
		}
		return nil, fmt.Errorf("%s: %.300s", f.display(names[len(names)-1]), first)
	}
	return ast, nil
}

// parserFrames matches the positions in its own source that cc appends to messages.
var parserFrames = regexp.MustCompile(` \(\w+\.go:\d+:.*\)$`)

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
	for i := range release.Functions {
		f := &release.Functions[i]
		base, revision := model.SplitRevision(f.Symbol)
		if known := slices.Sorted(slices.Values(versions[base])); revision >= 1 && revision <= len(known) {
			f.PFN = known[revision-1]
		}
	}
	return nil
}
