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

// source is one file that is compiled on its own, and becomes one module.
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

	result *description
	images [][]byte // for each target; none if there is nothing to bind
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
	if failed, ok := errors.AsType[*compiler.Error](err); ok {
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
	target.PTX = false
	u := s.unit(target, probes)
	u.debug = true
	image, err := s.tools.compile(ctx, u)
	if err != nil {
		return nil, nil, err
	}
	info, err := readDebugInfo(image.Code, append([]string{s.name}, image.Includes...))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: cannot read the compiler's debug information: %w", s.show(s.name), err)
	}
	return info, image, nil
}

// inspect compiles the source as it is.
func (s *source) inspect(ctx context.Context) error {
	info, image, err := s.debugBuild(ctx, s.targets[0], nil)
	if err != nil {
		return s.failure(s.targets[0], err)
	}
	s.info, s.includes, s.warnings = info, image.Includes, s.showLog(image.Log)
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
		image, err := s.tools.compile(ctx, s.unit(s.targets[0], s.result.checks))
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
			image, err := s.tools.compile(ctx, s.unit(target, s.result.checks))
			if lines := blame(s.result.checks, err); len(lines) > 0 {
				return s.differs(target, lines[0].position, fmt.Sprintf("on %v %s, and not on %v", s.targets[0], lines[0].claim, target))
			} else if err != nil {
				return s.failure(target, err)
			}
			images[i] = image.Code
		}
		return s.compare(ctx, target, images[i])
	})...)
	if len(s.result.Kernels)+len(s.result.Variables) > 0 {
		s.images = images
	}
	return err
}
