package kernels

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/cudagen/cudagen/internal/emit"
	"github.com/cudagen/cudagen/internal/kernelpack"
)

// Module is CUDA C++ that a program wrote, and so knows the kernels of.
type Module struct {
	Name, Text string
	Kernels    []kernelpack.Symbol // their Source is set by [Pack]
	ParamBytes int64               // the most that any of them takes
}

// PackOptions says how to compile modules.
type PackOptions struct {
	Dir   string   // the package's folder, whose archive is kept if it holds the same
	NVRTC string   // the library to use, in place of a search
	Flags []string // for NVRTC
	Archs []string // as --arch gives them
}

// Archive is the compiled code of a package.
type Archive struct {
	*kernelpack.Manifest
	Content  []byte   // of the file [emit.KernelArchive]
	Compiler string   // its name and release
	Reach    []string // which GPUs and drivers it serves, and how to serve older ones
}

// Pack compiles modules with NVRTC as they are, for each architecture, and touches nothing but the compiler's cache.
// The kernels keep their order. If a module does not compile, the error holds a [*compiler.Error].
func Pack(ctx context.Context, modules []Module, o PackOptions) (*Archive, error) {
	tools, err := openNVRTC(o.NVRTC)
	if err != nil {
		return nil, err
	}
	targets, err := chooseTargets(o.Archs, tools)
	if err != nil {
		return nil, err
	}
	m, images := newManifest(tools, targets), make([][][]byte, len(modules))
	for i, module := range modules {
		addSource(m, module.Name, module.ParamBytes)
		for _, k := range module.Kernels {
			k.Source = i
			m.Kernels = append(m.Kernels, k)
		}
		images[i] = make([][]byte, len(targets))
	}
	// The ID is that of the input, so that a fresh clone, whose cache is empty, need not compile to find that nothing has changed.
	m.ID = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, *m, o.Flags, modules)))
	if content, _ := os.ReadFile(filepath.Join(o.Dir, emit.KernelArchive)); kernelpack.Intact(string(content), m) {
		return &Archive{Manifest: m, Content: content, Compiler: tools.String(), Reach: reach(m, tools)}, nil
	}
	err = cmp.Or(each(modules, func(i int, module Module) error {
		return cmp.Or(each(targets, func(j int, target kernelpack.Target) error {
			image, err := tools.compile(ctx, unit{name: module.Name, text: module.Text, target: target, flags: o.Flags})
			if err != nil {
				return fmt.Errorf("%s does not compile for %v: %w", module.Name, target, err)
			}
			images[i][j] = image.Code
			return nil
		})...)
	})...)
	if err != nil {
		return nil, err
	}
	return newArchive(o.Dir, tools, m, images)
}

func newManifest(tools *toolchain, targets []kernelpack.Target) *kernelpack.Manifest {
	version := int(tools.Version)
	m := &kernelpack.Manifest{Format: kernelpack.Format, Compiler: version, Driver: version, Targets: targets}
	if slices.ContainsFunc(targets, func(t kernelpack.Target) bool { return !t.PTX }) {
		m.Driver = version / 1000 * 1000
	}
	return m
}

func addSource(m *kernelpack.Manifest, name string, paramBytes int64) {
	if m.Sources = append(m.Sources, name); paramBytes > 4096 {
		m.Driver = max(m.Driver, 12010) // which raised that limit
	}
}

// newArchive gives a manifest an ID if it has none, and packs the images, which are by source and then by target.
func newArchive(dir string, tools *toolchain, m *kernelpack.Manifest, images [][][]byte) (a *Archive, err error) {
	if m.ID == "" {
		id := sha256.New()
		fmt.Fprint(id, *m)
		for _, image := range slices.Concat(images...) {
			id.Write(image)
		}
		m.ID = fmt.Sprintf("%.8x", id.Sum(nil))
	}
	a = &Archive{Manifest: m, Compiler: tools.String(), Reach: reach(m, tools)}
	// Another release of Go may compress in another way, which must not make a package out of date.
	if a.Content, _ = os.ReadFile(filepath.Join(dir, emit.KernelArchive)); !kernelpack.Holds(string(a.Content), m, images) {
		a.Content, err = kernelpack.Write(emit.Marker, m, images)
	}
	return a, err
}
