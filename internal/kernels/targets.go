package kernels

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/kernelpack"
)

const turing = 75

// chooseTargets returns the targets that --arch names, or else machine code for each major architecture from Turing on.
// Unless PTX is named, that of the oldest is added, which serves every GPU that is later or lies between.
func chooseTargets(names []string, tools *toolchain) (targets []kernelpack.Target, err error) {
	for _, name := range names {
		t, err := kernelpack.ParseTarget(strings.TrimSpace(name))
		if err != nil {
			return nil, fmt.Errorf("--arch: %w", err)
		} else if !slices.Contains(tools.Archs, t.Arch) {
			return nil, fmt.Errorf("--arch: %v cannot compile for %v; it has %s", tools, t, strings.Trim(fmt.Sprint(tools.Archs), "[]"))
		}
		targets = append(targets, t)
	}
	for _, arch := range tools.Archs {
		if len(names) == 0 && arch >= turing && !slices.ContainsFunc(targets, func(t kernelpack.Target) bool { return t.Serves(arch) }) {
			targets = append(targets, kernelpack.Target{Arch: arch})
		}
	}
	slices.SortFunc(targets, kernelpack.Target.Compare)
	general := slices.IndexFunc(targets, func(t kernelpack.Target) bool { return t.Suffix == "" })
	if general >= 0 && !slices.ContainsFunc(targets, func(t kernelpack.Target) bool { return t.PTX }) {
		targets = slices.Insert(targets, general+1, kernelpack.Target{PTX: true, Arch: targets[general].Arch})
	}
	return slices.Compact(targets), nil
}

// reach says which GPUs and drivers a package serves, and how to serve older ones.
func reach(m *kernelpack.Manifest, tools *toolchain) []string {
	lines := m.Serves()
	var older []string
	switch oldest := m.Targets[0].Arch; {
	case tools.Archs[0] < oldest:
		older = append(older, fmt.Sprintf("for older GPUs, list them in --arch (this %s starts at sm_%d)", tools.name, tools.Archs[0]))
	case m.Compiler >= 13000:
		older = append(older, "for older GPUs, use "+tools.name+" 12 and list them in --arch")
	}
	if m.Driver >= 13000 {
		older = append(older, "for CUDA 12 drivers, name an "+tools.name+" 12 in CUDAGEN_"+strings.ToUpper(tools.name))
	} else if !slices.ContainsFunc(m.Targets, func(t kernelpack.Target) bool { return !t.PTX }) {
		older = append(older, "for older drivers, add machine code to --arch")
	}
	if len(older) > 0 {
		lines = append(lines, strings.Join(older, "; "))
	}
	return lines
}
