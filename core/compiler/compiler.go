// Package compiler compiles and links CUDA C++ with NVRTC and nvJitLink. It needs no GPU and no driver.
//
// Source that was written for nvcc, and holds only kernels and device code, needs no flag: the standard headers that
// kernels use are supplied, and the toolkit's are found beside the NVRTC in use. Results are kept on disk. Any number of
// goroutines may compile at once, and those that ask for the same thing share the work.
package compiler

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/core/compiler/internal/include"
	"github.com/cudagen/cudagen/core/internal/imageinfo"
)

// Options configures a compile. The zero value and nil are the defaults.
type Options struct {
	FileName string            // what the log calls the source, and where #include "x" looks first; by default kernel.cu
	Flags    []string          // NVRTC's options, such as -DN=4, -Iinclude or --use_fast_math
	Headers  map[string]string // the text of each name that the source may include; these come before any file
	// Names are C++ name expressions, such as scale<float>, to instantiate and to find the symbols of.
	// A kernel that is extern "C" needs none.
	Names []string
	// FS, such as an embed.FS, takes the place of the working directory: FileName, -I and includes lead into it unless
	// they are absolute.
	FS fs.FS
	// Dir is the folder, of FS or of the disk, where those relative paths start. It is no part of any file's name in the
	// log or the code, so the result does not depend on where the sources are.
	Dir string
	// CacheDir is where results are kept, or "off". By default it is $CUDAGEN_CACHE, or else cudagen in [os.UserCacheDir].
	CacheDir string
}

// Kind is the form of an image's code.
type Kind int

// The kinds of image.
const (
	Cubin   Kind = iota + 1 // machine code, for an architecture such as sm_90
	PTX                     // text that the driver compiles, for one such as compute_90
	LTOIR                   // input for [Link], for one such as lto_90 or with the flag -dlto
	OptiXIR                 // input for OptiX, with the flag --optix-ir
)

func (k Kind) String() string {
	if k < Cubin || k > OptiXIR {
		return fmt.Sprintf("Kind(%d)", int(k))
	}
	return [...]string{"cubin", "PTX", "LTO-IR", "OptiX-IR"}[k-Cubin]
}

// Image is compiled code.
type Image struct {
	Kind     Kind
	Arch     string // as it was asked for, and so empty if that was left to the flags
	Code     []byte
	Symbols  map[string]string // of each of [Options.Names]
	Log      string            // the warnings
	Includes []string          // the files that the source may include, sorted; not the toolkit's, nor [Options.Headers]
	Cached   bool              // it came from the disk
}

// Error is a failure to compile or to link, with what the compiler said.
type Error struct {
	Log string
	Err error
}

func (e *Error) Error() string { return strings.TrimSpace("compiler: " + e.Err.Error() + "\n" + e.Log) }

// ErrHostCode matches the [*Error] of a source that has code for the host, or includes a header for it.
var ErrHostCode = errors.New("the source has host code or a host's header, which NVRTC cannot compile; " +
	"put those parts under #ifndef __CUDACC_RTC__, or use `cudagen kernels --nvcc`")

// Unwrap returns the error of NVRTC or of nvJitLink.
func (e *Error) Unwrap() error { return e.Err }

// Compile compiles source for an architecture: sm_90 gives a cubin, compute_90 PTX, and lto_90 LTO-IR. If arch is empty, it
// is left to the flags. If the source is wrong, the error is an [*Error].
//
// When ctx is done, Compile returns its error at once. NVRTC before 12.8 cannot be stopped, and finishes in the background.
func Compile(ctx context.Context, source, arch string, options *Options) (*Image, error) {
	if ctx == nil {
		return nil, errNilContext
	} else if err := ctx.Err(); err != nil {
		return nil, err
	}
	o := cmp.Or(options, &Options{})
	if err := checkArch(arch, o.Flags); err != nil {
		return nil, err
	}
	if err := checkSource([]byte(source), cmp.Or(o.FileName, "the source")); err != nil {
		return nil, err
	}
	info, err := describe()
	if err != nil {
		return nil, err
	}
	c := compilation{info: info, name: cmp.Or(o.FileName, "kernel.cu"), arch: arch, names: slices.Clone(o.Names)}
	c.plan = include.New(include.Request{
		Name: c.name, Source: source, Flags: append(archFlags(arch), o.Flags...), Headers: o.Headers, FS: o.FS, Dir: o.Dir, Toolkit: info.IncludeDirs,
	})
	return job{key: c.key(), opaque: c.plan.Opaque, stamps: c.plan.Stamps, build: c.build}.do(ctx, o.CacheDir)
}

// CompileFile is [Compile] for a file of [Options.FS], or of the disk. Its name takes the place of [Options.FileName].
func CompileFile(ctx context.Context, name, arch string, options *Options) (*Image, error) {
	o := *cmp.Or(options, &Options{})
	source, err := include.Read(o.FS, include.Locate(o.Dir, name))
	if err != nil {
		if compiled := checkSource([]byte(source), name); compiled != nil {
			return nil, compiled
		}
		return nil, fmt.Errorf("compiler: %w", err)
	}
	o.FileName = name
	return Compile(ctx, source, arch, &o)
}

var (
	errNilContext = errors.New("compiler: the context is nil")
	// archName has at least two digits, since nvJitLink ends the process when it is given one, as in sm_9.0.
	archName = regexp.MustCompile(`^(sm|compute|lto)_[1-9]\d+[a-z]?$`)
	archFlag = regexp.MustCompile(`^\s*(-arch|--gpu-architecture)`)
)

// checkSource refuses compiled code. A source may hold PTX in a string, but then it has a kernel of its own too.
func checkSource(source []byte, name string) error {
	if bytes.Contains(source, []byte("__global__")) || bytes.Contains(source, []byte("__device__")) {
		return nil
	} else if what := imageinfo.Describe(source); what != "" {
		return fmt.Errorf("compiler: %s is %s, and no CUDA C++; load it with Device.LoadModule", name, what)
	}
	return nil
}

func checkArch(arch string, flags []string) error {
	if arch == "" {
		return nil
	} else if !archName.MatchString(arch) {
		return fmt.Errorf("compiler: %q is no architecture; write one as sm_90, compute_90 or lto_90", arch)
	} else if i := slices.IndexFunc(flags, archFlag.MatchString); i >= 0 {
		return fmt.Errorf("compiler: the architecture is given twice, as %s and by the flag %s", arch, flags[i])
	}
	return nil
}

func archFlags(arch string) []string {
	if number, lto := strings.CutPrefix(arch, "lto_"); lto {
		return []string{"--gpu-architecture=compute_" + number, "-dlto"}
	} else if arch != "" {
		return []string{"--gpu-architecture=" + arch}
	}
	return nil
}
