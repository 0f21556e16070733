// Package gokernels is the compiler of kernels that are written in Go. A package goes in, and its launchers and compiled code come out.
//
// Each step is a package: reach finds the declarations that matter, load checks their types, lower inlines them into the form of ir
// and asks subset what to refuse, escape follows addresses, prove removes and hoists checks, and cpp writes CUDA C++, which
// package kernels has NVRTC compile. Package launcher writes the Go.
package gokernels

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/internal/emit"
	"github.com/cudagen/cudagen/internal/generate"
	"github.com/cudagen/cudagen/internal/gokernels/cpp"
	"github.com/cudagen/cudagen/internal/gokernels/launcher"
	"github.com/cudagen/cudagen/internal/gokernels/reach"
	"github.com/cudagen/cudagen/internal/kernelpack"
	"github.com/cudagen/cudagen/internal/kernels"
)

// Options are the flags of `cudagen kernels PACKAGE`.
type Options struct {
	NVRTC    string // the library to use, in place of a search
	Archs    []string
	LineInfo bool
	Check    bool // the output will be compared, and not written
	Notes    io.Writer
}

// hasCompiler is false where NVIDIA has no NVRTC.
var hasCompiler = runtime.GOOS == "linux" || runtime.GOOS == "windows"

var lineDirective = regexp.MustCompile(`(?m)^#line \d+ "`)

// oldestArch is Volta's, from which on the threads of a warp can wait for each other.
const oldestArch = 70

// Plan works out what the package should gain, and touches nothing but the compiler's cache.
func (t *Translation) Plan(ctx context.Context, o Options) (*generate.Output, error) {
	root := t.program.Root
	if !hasCompiler {
		return t.withoutCode(o)
	}
	for _, name := range o.Archs {
		if target, err := kernelpack.ParseTarget(strings.TrimSpace(name)); err == nil && target.Arch < oldestArch {
			return nil, fmt.Errorf("--arch: kernels in Go need sm_%d or later, and not %v", oldestArch, target)
		}
	}
	modules, flags := t.modules(), cpp.Flags
	if o.LineInfo {
		flags = append(slices.Clip(flags), "--generate-line-info")
		for i := range modules { // NVRTC would put the working folder before each name that is not absolute
			modules[i].Name = "/" + modules[i].Name
			modules[i].Text = lineDirective.ReplaceAllString(modules[i].Text, "$0/")
		}
	}
	archive, err := kernels.Pack(ctx, modules, kernels.PackOptions{Dir: root.Dir, NVRTC: o.NVRTC, Archs: o.Archs, Flags: flags})
	if _, ours := errors.AsType[*compiler.Error](err); ours {
		return nil, fmt.Errorf("this is a bug in cudagen, and not in the kernels; please report it, with the output of --print-cpp: %w", err)
	} else if err != nil {
		return nil, err
	}
	source, err := t.launchers.Source(launcher.Code{ID: archive.ID, Serves: archive.Serves()})
	if err != nil {
		return nil, err
	}
	if old, _ := os.ReadFile(filepath.Join(root.Dir, reach.Launchers)); strings.ReplaceAll(string(old), "\r\n", "\n") == string(source) {
		source = old // git may have changed its line ends
	}
	fmt.Fprintf(o.Notes, "package %s has %s, compiled by %s:\n  %s\n", root.Name, t.count(), archive.Compiler, strings.Join(archive.Reach, "\n  "))
	return generate.NewOutput(root.Dir, map[string][]byte{reach.Launchers: source, emit.KernelArchive: archive.Content}), nil
}

func (t *Translation) count() string {
	if len(t.Kernels) == 1 {
		return "1 kernel"
	}
	return fmt.Sprint(len(t.Kernels), " kernels")
}

// withoutCode writes launchers that compile, and cannot load. It keeps code from another system that is still right.
func (t *Translation) withoutCode(o Options) (*generate.Output, error) {
	root := t.program.Root
	if o.Check {
		return nil, fmt.Errorf("the kernels are valid, but %s has no NVRTC to check their code with; generate and check on Linux or Windows", runtime.GOOS)
	}
	source, _ := os.ReadFile(filepath.Join(root.Dir, reach.Launchers))
	content, _ := os.ReadFile(filepath.Join(root.Dir, emit.KernelArchive))
	if archive, err := kernelpack.Open(string(content)); err == nil {
		if same, _ := t.launchers.Source(launcher.Code{ID: archive.ID, Serves: archive.Serves()}); string(same) == string(source) {
			fmt.Fprintf(o.Notes, "package %s has %s, unchanged since another system compiled them\n", root.Name, t.count())
			return generate.NewOutput(root.Dir, map[string][]byte{reach.Launchers: source, emit.KernelArchive: content}), nil
		}
	}
	source, err := t.launchers.Source(launcher.Code{})
	fmt.Fprintf(o.Notes, "package %s has %s, checked and not compiled, as %s has no NVRTC: gpu.Run works, and Load needs go generate on Linux or Windows\n",
		root.Name, t.count(), runtime.GOOS)
	return generate.NewOutput(root.Dir, map[string][]byte{reach.Launchers: source}), err
}

// moduleBytes is how much C++ makes a module long enough that another should start. NVRTC's time grows faster than its input.
const moduleBytes = 64 << 10

// modules has one for each Go file, or several for a long one. They compile at once, are cached apart, and load when first needed.
func (t *Translation) modules() (modules []kernels.Module) {
	part := 0
	for i, k := range t.Kernels {
		if i == 0 || k.file != t.Kernels[i-1].file {
			part = 0
		}
		if part == 0 || len(modules[len(modules)-1].Text) > moduleBytes {
			part++
			name := fmt.Sprintf("%s.%d.cu", notInSymbol.ReplaceAllString(strings.TrimSuffix(k.file, ".go"), "_"), part)
			modules = append(modules, kernels.Module{Name: name, Text: cpp.Device + "\n" + cpp.Prelude})
		}
		m := &modules[len(modules)-1]
		m.Text, m.ParamBytes = m.Text+k.Source, max(m.ParamBytes, k.bytes)
		m.Kernels = append(m.Kernels, kernelpack.Symbol{Method: t.launchers.Method(i), Symbol: k.Symbol})
	}
	return modules
}

// Source returns the CUDA C++ of all kernels, as one file.
func (t *Translation) Source() string {
	var out strings.Builder
	fmt.Fprintf(&out, "// NVRTC is given %s.\n\n%s\n%s", strings.Join(cpp.Flags, " "), cpp.Device, cpp.Prelude)
	for _, k := range t.Kernels {
		out.WriteString(k.Source)
	}
	return out.String()
}
