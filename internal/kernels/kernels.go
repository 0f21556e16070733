// Package kernels is the front end for CUDA C++. Source files go in, and a Go package that launches their kernels comes out.
//
// NVRTC is its only parser. A build with debug information gives each kernel's parameters and each type's members, and further
// ones with probes give what that lacks: alignments, qualified names, and the structs that are only pointed to. The result is
// a model.Program, which bind and emit turn into Go. What is embedded is optimised builds, and since those could differ, each
// is compiled with assertions of all that the Go code relies on.
package kernels

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/generated/nvrtc"
	"github.com/cudagen/cudagen/internal/bind"
	"github.com/cudagen/cudagen/internal/emit"
	"github.com/cudagen/cudagen/internal/generate"
	"github.com/cudagen/cudagen/internal/kernelpack"
	"github.com/cudagen/cudagen/internal/model"
)

// Options are the arguments and flags of `cudagen kernels`.
type Options struct {
	Files       []string
	Dir         string
	Package     string // by default the name of Dir
	Includes    []string
	Defines     []string
	NVRTC       string   // the library to use, in place of a search
	Flags       []string // for NVRTC
	Archs       []string
	Instantiate []string
	Notes       io.Writer
}

// Plan works out what the output should be, and touches nothing but the compiler's cache.
func Plan(ctx context.Context, o Options) (*generate.Output, error) {
	name, err := generate.KernelPackage(o.Dir, o.Package)
	if err != nil {
		return nil, err
	}
	if o.NVRTC != "" {
		if err := nvrtc.Load(o.NVRTC); err != nil {
			return nil, err
		}
	}
	info, err := compiler.Describe()
	if err != nil {
		return nil, fmt.Errorf("%w; this command takes that path from CUDAGEN_NVRTC", err)
	}
	p, err := newProject(o, info)
	if err != nil {
		return nil, err
	}
	if err := p.build(ctx, o.Instantiate); err != nil {
		return nil, err
	}
	p.report(o.Notes)

	sources := slices.DeleteFunc(slices.Clone(p.sources), func(s *source) bool { return s.images == nil })
	program := merge(sources)
	if len(program.Kernels) == 0 {
		return nil, errors.New("there is no kernel to bind; a template needs an explicit instantiation, or --instantiate")
	}
	bound := bind.Kernels(program)
	manifest := describeArchive(bound, sources, p.targets, int(info.Version))
	images := make([][][]byte, len(sources))
	for i, s := range sources {
		images[i] = s.images
	}
	files, err := writePackage(name, o.Dir, bound, manifest, images)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(o.Notes, "package %s has %d of %d kernels, compiled by NVRTC %v:\n  %s\n",
		name, len(program.Kernels), p.countKernels(), info.Version, strings.Join(reach(manifest, info), "\n  "))
	return generate.NewOutput(o.Dir, files), nil
}

// build inspects every source before it builds any, so that a mistake is reported soon.
func (p *project) build(ctx context.Context, expressions []string) error {
	if err := p.eachSource(func(s *source) error { return s.inspect(ctx) }); err != nil {
		return err
	}
	for _, expression := range slices.Compact(slices.Sorted(slices.Values(expressions))) {
		if err := p.instantiate(ctx, expression); err != nil {
			return err
		}
	}
	return p.eachSource(func(s *source) error {
		if len(s.names) > 0 {
			if err := s.inspect(ctx); err != nil {
				return err
			}
		}
		return s.build(ctx)
	})
}

func (p *project) report(w io.Writer) {
	said := map[string]bool{"": true} // sources that share a header have the same to say about it
	say := func(text string) {
		if !said[text] {
			said[text] = true
			fmt.Fprintln(w, text)
		}
	}
	for _, s := range p.sources {
		say(s.warnings)
		for _, err := range s.result.leftOut {
			say(err.Error())
		}
		if s.images == nil && len(s.result.leftOut) == 0 {
			say(s.show(s.name) + " has no kernel")
		}
	}
	for _, note := range p.uninstantiated() {
		say(note)
	}
}

func (p *project) countKernels() (n int) {
	for _, s := range p.sources {
		for _, e := range s.info.entities {
			if e.variable == nil && s.offers(e) {
				n++
			}
		}
	}
	return n
}

// merge makes one program of the sources, in which identical types are one.
func merge(sources []*source) *model.Program {
	program, seen := new(model.Program), map[string]bool{}
	for _, s := range sources {
		for _, t := range s.result.Types {
			if !seen[t.Name] {
				seen[t.Name], program.Types = true, append(program.Types, t)
			}
		}
		program.Kernels = append(program.Kernels, s.result.Kernels...)
		program.Variables = append(program.Variables, s.result.Variables...)
	}
	return program
}

func describeArchive(p *bind.KernelPackage, sources []*source, targets []kernelpack.Target, version int) *kernelpack.Manifest {
	m := &kernelpack.Manifest{Format: kernelpack.Format, Compiler: version, Driver: version, Targets: targets}
	if slices.ContainsFunc(targets, func(t kernelpack.Target) bool { return !t.PTX }) {
		m.Driver = version / 1000 * 1000
	}
	index := map[string]int{}
	for i, s := range sources {
		index[s.name], m.Sources = i, append(m.Sources, s.name)
		if s.result.mostParamBytes > 4096 {
			m.Driver = max(m.Driver, 12010) // which raised that limit
		}
	}
	for _, k := range p.Kernels {
		m.Kernels = append(m.Kernels, kernelpack.Symbol{Method: k.Name, Source: index[k.C.Source], Symbol: k.C.Symbol})
	}
	for _, v := range p.Variables {
		m.Variables = append(m.Variables, kernelpack.Symbol{Method: v.Name, Source: index[v.C.Source], Symbol: v.C.Symbol})
	}
	return m
}

func writePackage(name, dir string, p *bind.KernelPackage, m *kernelpack.Manifest, images [][][]byte) (map[string][]byte, error) {
	id := sha256.New()
	fmt.Fprint(id, *m)
	for _, image := range slices.Concat(images...) {
		id.Write(image)
	}
	m.ID = fmt.Sprintf("%.8x", id.Sum(nil))
	files, err := emit.KernelFiles(p, emit.KernelOptions{Package: name, ID: m.ID, Driver: model.Version(m.Driver), Serves: m.Serves()})
	if err != nil {
		return nil, err
	}
	// Another release of Go may compress in another way, which must not make a package out of date.
	if old, _ := os.ReadFile(filepath.Join(dir, emit.KernelArchive)); kernelpack.Holds(string(old), m, images) {
		files[emit.KernelArchive] = old
		return files, nil
	}
	files[emit.KernelArchive], err = kernelpack.Write(emit.Marker, m, images)
	return files, err
}
