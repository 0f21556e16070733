package kernels

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/cudagen/cudagen/internal/kernelpack"
	"github.com/cudagen/cudagen/internal/model"
)

var archMacro = regexp.MustCompile(`__CUDA_ARCH`)

// compare looks for the differences from the first target that no assertion can see: a kernel that one of them lacks, and a
// member that moves no other. Only a source that asks for its architecture can have the second, or a kernel more.
func (s *source) compare(ctx context.Context, target kernelpack.Target, image []byte) error {
	first := s.targets[0]
	defined, err := definedSymbols(image, target.PTX || s.relocatable)
	if err != nil {
		return fmt.Errorf("%s: cannot read its code for %v: %w", s.show(s.name), target, err)
	}
	for _, e := range s.info.entities {
		if _, ok := defined[e.symbol]; !ok && s.offers(e) && s.refused[subject{symbol: e.symbol}] == nil {
			return s.differs(target, e.position, fmt.Sprintf("%s is not in the code for %v", parseSymbol(e.symbol).name, target))
		}
		delete(defined, e.symbol)
	}
	suspect := slices.ContainsFunc(s.result.Types, hasRoom) || slices.Contains(slices.Collect(maps.Values(defined)), true)
	if target.Arch == first.Arch && target.Suffix == first.Suffix || !suspect || !s.mentions(archMacro, append([]string{s.name}, s.includes...)...) {
		return nil
	}

	other := *s
	other.refused, other.numbers = maps.Clone(s.refused), maps.Clone(s.numbers)
	info, _, err := other.debugBuild(ctx, target, s.result.probes)
	if err != nil {
		return s.failure(target, err)
	}
	if info, err = other.probe(ctx, target, info); err != nil {
		return err
	}
	there := other.describe(info)
	for _, t := range there.Types {
		if !slices.ContainsFunc(s.result.Types, func(own model.DeviceType) bool { return own.Name == t.Name }) && t.IsRecord() && len(there.Kernels) == len(s.result.Kernels) {
			return s.differs(target, there.declared[t.Name], fmt.Sprintf("the members of %s are not the same on both", t.Origin.Name))
		}
	}
	for _, e := range info.entities {
		if e.variable == nil && s.offers(e) && !slices.ContainsFunc(s.info.entities, func(own *entity) bool { return own.symbol == e.symbol }) {
			return s.differs(target, e.position, fmt.Sprintf("%s is not in the code for %v", parseSymbol(e.symbol).name, first))
		}
	}
	return nil
}

func (s *source) differs(target kernelpack.Target, at position, how string) error {
	return fmt.Errorf("%s: %v and %v differ: %s; one Go package serves both, so keep __CUDA_ARCH__ to the bodies of functions, or narrow --arch",
		s.where(at), s.targets[0], target, how)
}
