// Package kernels is the front end for CUDA C++. Source files go in, and a Go package that launches their kernels comes out.
//
// NVRTC is its only parser. A build with debug information gives each kernel's parameters and each type's members, and further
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
	tools, err := openNVRTC(o.NVRTC)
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

	sources := slices.DeleteFunc(slices.Clone(p.sources), func(s *source) bool { return s.images == nil })
	program := merge(sources)
	if len(program.Kernels) == 0 {
		return nil, errors.New("there is no kernel to bind; a template needs an explicit instantiation, or --instantiate")
	}
	bound := bind.Kernels(program)
	archive, err := p.pack(o.Dir, bound, sources)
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

func (p *project) pack(dir string, bound *bind.KernelPackage, sources []*source) (*Archive, error) {
	m, index := newManifest(p.tools, p.targets), map[string]int{}
	var images [][][]byte
	for i, s := range sources {
		addSource(m, s.name, s.result.mostParamBytes)
		index[s.name], images = i, append(images, s.images)
	}
	for _, k := range bound.Kernels {
		m.Kernels = append(m.Kernels, kernelpack.Symbol{Method: k.Name, Source: index[k.C.Source], Symbol: k.C.Symbol})
	}
	for _, v := range bound.Variables {
		m.Variables = append(m.Variables, kernelpack.Symbol{Method: v.Name, Source: index[v.C.Source], Symbol: v.C.Symbol})
	}
	return newArchive(dir, p.tools, m, images)
}
