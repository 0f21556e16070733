package kernels

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/internal/kernelpack"
)

// source is one file that is compiled on its own.
type source struct {
	*project
	name, text string
	names      []string        // the name expressions to instantiate
	instances  map[string]bool // their symbols
	includes   []string
	warnings   string
	info       *debugInfo
	numbers    map[string]int
	refused    map[subject]error

	constants *constants

	relocatable bool     // it is linked, and so its images are PTX
	guessed     bool     // only its text says so
	symbols     *ptxFile // of its debug build, if that was relocatable
	module      *module
	place       int               // among the sources of its module
	linkedAs    map[string]string // the symbols that have another name there

	result *description
	images [][]byte // for each target
}

func (s *source) where(at position) string {
	if at.file == "" {
		return s.show(s.name)
	}
	return fmt.Sprintf("%s:%d", s.show(at.file), at.line)
}

// mentions reports whether any of the files has a line that matches.
func (s *source) mentions(pattern *regexp.Regexp, files ...string) bool {
	return slices.ContainsFunc(files, func(file string) bool { return slices.ContainsFunc(s.lines(file), pattern.MatchString) })
}

// failure gives a failed compile as the user should see it.
func (s *source) failure(target kernelpack.Target, err error) error {
	failed, ok := errors.AsType[*compiler.Error](err)
	if errors.Is(err, compiler.ErrHostCode) {
		return fmt.Errorf("%s has host code or a host's header, which NVRTC cannot compile; add --nvcc, or put those parts under #ifndef __CUDACC_RTC__\n%s",
			s.show(s.name), s.showLog(failed.Log))
	} else if ok {
		return fmt.Errorf("%s does not compile for %v:\n%s", s.show(s.name), target, cmp.Or(s.showLog(failed.Log), failed.Err.Error()))
	}
	return err
}

// blame returns the lines of an appendix that a compile failed on.
func blame(a appendix, err error) []line {
	if failed, ok := errors.AsType[*compiler.Error](err); ok {
		return a.failed(failed.Log)
	}
	return nil
}

// debugBuild makes a build with debug information, and reads it.
func (s *source) debugBuild(ctx context.Context, target kernelpack.Target, probes appendix) (*debugInfo, *compiler.Image, error) {
	target.PTX = true
	u := s.unit(target, probes)
	u.debug = true
	image, err := s.compile(ctx, u)
	if err != nil {
		return nil, nil, err
	}
	info, err := readDebugInfo(image.Code, append([]string{s.name}, image.Includes...))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: cannot read the compiler's debug information: %w", s.show(s.name), err)
	}
	return info, image, nil
}

// inspect compiles the source as it is, or for linking if it cannot stand alone.
func (s *source) inspect(ctx context.Context) error {
	s.constants = &constants{list: s.findConstants(append(s.likelyFiles(), s.includes...))}
	info, image, err := s.debugBuild(ctx, s.targets[0], nil)
	if !s.relocatable && needsLinking(info, err) {
		s.relocatable = true
		return s.inspect(ctx)
	} else if err != nil {
		return s.failure(s.targets[0], err)
	}
	if s.includes = image.Includes; !slices.Equal(s.constants.list, s.findConstants(append(s.likelyFiles(), s.includes...))) {
		return s.inspect(ctx)
	}
	for _, e := range info.entities { // what the names have added may be of a header that is not the user's
		if len(s.names) > 0 && !slices.ContainsFunc(s.info.entities, func(old *entity) bool { return old.symbol == e.symbol }) {
			s.instances[e.symbol] = e.variable == nil
		}
	}
	s.info, s.warnings = info, s.showLog(image.Log)
	if s.constants.read(info.functions); s.relocatable && s.module == nil {
		s.symbols = parsePTX(s.name, slices.Index(s.sources, s), image.Code)
	}
	for _, symbol := range image.Symbols {
		s.instances[symbol] = true
	}
	return nil
}

// probe builds with probes until every type is known. A struct that is pointed to takes one build to show its members, and
// another if those are structs.
func (s *source) probe(ctx context.Context, target kernelpack.Target, info *debugInfo) (*debugInfo, error) {
	var last string
	for {
		d := s.describe(info)
		if len(d.unanswered) == 0 {
			return info, nil
		} else if probes := d.probes.String(); probes != last {
			last = probes
		} else {
			s.refuse(d.unanswered)
			continue
		}
		next, _, err := s.debugBuild(ctx, target, d.probes)
		if lines := blame(d.probes, err); len(lines) > 0 {
			s.refuse(lines)
		} else if info = next; err != nil {
			return nil, s.failure(target, err)
		}
	}
}

// build makes the images. The first target is the one that was described, so an assertion that fails there is a thing that
// the debug information has wrong, and what it is about is left out. On another target, it is a difference between the two.
func (s *source) build(ctx context.Context) (err error) {
	images := make([][]byte, len(s.targets))
	for images[0] == nil {
		// Once a kernel is left out, the way to a type that it shared is another one.
		if s.info, err = s.probe(ctx, s.targets[0], s.info); err != nil {
			return err
		}
		s.result = s.describe(s.info)
		image, err := s.buildFor(ctx, s.targets[0])
		if lines := blame(s.result.checks, err); len(lines) > 0 {
			s.refuse(lines)
		} else if err != nil {
			return s.failure(s.targets[0], err)
		} else {
			images[0] = image.Code
		}
	}
	err = cmp.Or(each(s.targets, func(i int, target kernelpack.Target) error {
		if i > 0 {
			image, err := s.buildFor(ctx, target)
			if lines := blame(s.result.checks, err); len(lines) > 0 {
				return s.differs(target, lines[0].position, fmt.Sprintf("on %v %s, and not on %v", s.targets[0], lines[0].claim, target))
			} else if err != nil {
				return s.failure(target, err)
			}
			images[i] = image.Code
		}
		return s.compare(ctx, target, images[i])
	})...)
	s.images = images
	return err
}

func (s *source) buildFor(ctx context.Context, target kernelpack.Target) (*compiler.Image, error) {
	target.PTX = target.PTX || s.relocatable
	return s.compile(ctx, s.unit(target, s.result.checks))
}

// binds reports whether a source that has been built has anything to load.
func (s *source) binds() bool { return len(s.result.Kernels)+len(s.result.Variables) > 0 }
