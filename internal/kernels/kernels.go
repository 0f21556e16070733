// Package kernels is the front end for CUDA C++. Source files go in, and a Go package that launches their kernels comes out.
//
// The compiler, NVRTC or nvcc, is its parser. A build with debug information gives each kernel's parameters and each type's members, and further
// ones with probes give what that lacks: alignments, qualified names, and the structs that are only pointed to. The result is
// a model.Program, which bind and emit turn into Go. What is embedded is optimised builds, and since those could differ, each
// is compiled with assertions of all that the Go code relies on.
package kernels

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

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
	NVRTC       string // the library to use, in place of a search
	UseNVCC     bool
	NVCC        string   // the program to use, in place of a search
	Flags       []string // for the compiler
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
	var tools *toolchain
	if o.UseNVCC {
		tools, err = openNVCC(ctx, o.NVCC)
	} else {
		tools, err = openNVRTC(o.NVRTC)
	}
	if err != nil {
		return nil, err
	}
	p, err := newProject(o, tools)
	if err != nil {
		return nil, err
	}
	if err := p.build(ctx, o.Instantiate); err != nil {
		return nil, err
	}
	p.report(o.Notes)

	program := merge(p.sources)
	if len(program.Kernels) == 0 && !tools.hosted { // which takes any file that it compiles
		return nil, errors.New("there is no kernel to bind; a template needs an explicit instantiation, or --instantiate")
	}
	bound := bind.Kernels(program)
	archive, err := p.pack(o.Dir, bound)
	if err != nil {
		return nil, err
	}
	files, err := emit.KernelFiles(bound, emit.KernelOptions{Package: name, ID: archive.ID, Driver: model.Version(archive.Driver), Serves: archive.Serves()})
	if err != nil {
		return nil, err
	}
	files[emit.KernelArchive] = archive.Content
	fmt.Fprintf(o.Notes, "package %s has %d of %d kernels, compiled by %v:\n  %s\n",
		name, len(program.Kernels), p.countKernels(), tools, strings.Join(archive.Reach, "\n  "))
	return generate.NewOutput(o.Dir, files), nil
}

// build inspects every source before it builds any, so that a mistake is reported soon.
func (p *project) build(ctx context.Context, expressions []string) error {
	p.guessLinks()
	if err := p.eachSource(func(s *source) error { return s.inspect(ctx) }); err != nil {
		return err
	}
	if err := p.group(ctx); err != nil {
		return err
	}
	err := p.eachSource(func(s *source) error {
		linked := len(s.module.sources) > 1
		if s.relocatable == linked || s.relocatable && !s.guessed {
			return nil
		}
		s.relocatable = linked
		return s.inspect(ctx)
	})
	if err != nil {
		return err
	}
	for _, expression := range slices.Compact(slices.Sorted(slices.Values(expressions))) {
		if err := p.instantiate(ctx, expression); err != nil {
			return err
		}
	}
	err = p.eachSource(func(s *source) error {
		if len(s.names) > 0 {
			if err := s.inspect(ctx); err != nil {
				return err
			}
		}
		return s.build(ctx)
	})
	if err != nil {
		return err
	}
	return errors.Join(each(p.modules, func(_ int, m *module) error { return m.link(ctx) })...)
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
		_, constants := s.boundConstants()
		for _, err := range slices.Concat(s.result.leftOut, constants) {
			say(err.Error())
		}
		if say(s.foreignKernels()); !s.binds() && len(s.result.leftOut) == 0 && len(s.module.sources) == 1 {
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
	program, seen := &model.Program{Constants: mergeConstants(sources)}, map[string]model.DeviceType{}
	for _, s := range sources {
		for _, t := range s.result.Types {
			first, ok := seen[t.Name]
			if !ok {
				seen[t.Name], program.Types = t, append(program.Types, t)
			}
			for member, target := range first.Pointees {
				if t.Pointees[member] != target {
					first.Pointees[member] = model.AnyPointee
				}
			}
		}
		program.Kernels = append(program.Kernels, s.result.Kernels...)
		program.Variables = append(program.Variables, s.result.Variables...)
	}
	return program
}

func (p *project) pack(dir string, bound *bind.KernelPackage) (*Archive, error) {
	manifest, sources, index := newManifest(p.tools, p.targets), map[string]*source{}, map[*module]int{}
	var images [][][]byte
	for _, m := range p.modules {
		if !slices.ContainsFunc(m.sources, (*source).binds) {
			continue
		}
		var paramBytes int64
		for _, s := range m.sources {
			sources[s.name], paramBytes = s, max(paramBytes, s.result.mostParamBytes)
		}
		addSource(manifest, m.name(), paramBytes)
		index[m], images = len(images), append(images, m.images)
	}
	symbol := func(method, source, symbol string) kernelpack.Symbol {
		s := sources[source]
		return kernelpack.Symbol{Method: method, Source: index[s.module], Symbol: s.linkedName(symbol)}
	}
	for _, k := range bound.Kernels {
		manifest.Kernels = append(manifest.Kernels, symbol(k.Name, k.C.Source, k.C.Symbol))
	}
	for _, v := range bound.Variables {
		manifest.Variables = append(manifest.Variables, symbol(v.Name, v.C.Source, v.C.Symbol))
	}
	return newArchive(dir, p.tools, manifest, images)
}
