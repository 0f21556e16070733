// Package bundle is what the packages that `cudagen kernels` writes are built on: it chooses the compiled code that suits a
// device, and loads each source file when it is first needed. Programs call those packages, and have no use for this one.
package bundle

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/internal/testhook"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/internal/kernelpack"
)

// Bundle is the kernels of one package on one device. It is safe for concurrent use.
type Bundle struct {
	*modules
	options *core.LaunchOptions
	kernels []atomic.Pointer[core.Kernel]
}

// Binding receives a variable of a module.
type Binding func(m *core.Module, symbol string) error

// Variable returns the binding that stores a variable's buffer.
func Variable[T any](to *core.Buffer[T]) Binding {
	return func(m *core.Module, symbol string) (err error) {
		*to, err = core.Variable[T](m, symbol)
		return err
	}
}

// Open opens the archive with an ID, and loads the files that have variables, for each of which there is a binding.
// If nothing in it suits the GPU and its driver, the error matches [errors.ErrUnsupported].
func Open(device *core.Device, archive, id string, variables ...Binding) (*Bundle, error) {
	a, err := kernelpack.Open(archive)
	if err != nil {
		return nil, fmt.Errorf("kernels: %w", err)
	}
	if a.ID != id || len(variables) != len(a.Variables) {
		return nil, fmt.Errorf("kernels: %w: the package's archive and its Go source come from different runs; generate it again", core.ErrMismatch)
	}
	if device.Context() == 0 {
		return nil, fmt.Errorf("kernels: %w: the device is closed, or was never opened", core.ErrClosed)
	}
	targets, err := suitable(&a.Manifest, device.Info())
	if err != nil {
		return nil, err
	}
	b := &Bundle{
		modules: &modules{archive: a, device: device, targets: targets, files: make([]file, len(a.Sources))},
		kernels: make([]atomic.Pointer[core.Kernel], len(a.Kernels)),
	}
	for i, v := range a.Variables {
		m, err := b.module(v.Source)
		if err == nil {
			err = variables[i](m, v.Symbol)
		}
		if err != nil {
			return nil, errors.Join(err, b.Close())
		}
	}
	return b, nil
}

// suitable returns the targets that a GPU and its driver can run, best first.
func suitable(m *kernelpack.Manifest, gpu core.DeviceInfo) ([]int, error) {
	driver, err := cuda.DriverGetVersion()
	if err != nil {
		return nil, err
	}
	arch, release := gpu.Major*10+gpu.Minor, kernelpack.Release(int(driver))
	advice := fmt.Sprintf("generate it with sm_%d in --arch, and an NVRTC that has it", arch)
	targets := m.Candidates(arch)
	if len(targets) > 0 {
		advice = fmt.Sprintf("this GPU needs a CUDA %s driver, or the package generated with NVRTC %s or older",
			kernelpack.Release(m.Needs(m.Targets[targets[0]])), release)
	}
	if targets = slices.DeleteFunc(targets, func(i int) bool { return m.Needs(m.Targets[i]) > int(driver) }); len(targets) > 0 {
		if i := slices.IndexFunc(targets, func(i int) bool { return m.Targets[i].PTX }); i > 0 && testhook.PreferPTX.Load() {
			targets[0], targets[i] = targets[i], targets[0]
		}
		return targets, nil
	}
	return nil, fmt.Errorf("kernels: %w: %s has compute capability %d.%d and a CUDA %s driver, and the package has %s; %s",
		errors.ErrUnsupported, gpu.Name, gpu.Major, gpu.Minor, release, strings.Join(m.Serves(), " and "), advice)
}

// With returns the same kernels, to be launched with options. The two share their modules, and are closed together.
func (b *Bundle) With(options core.LaunchOptions) *Bundle {
	if b == nil {
		return nil
	}
	return &Bundle{modules: b.modules, options: &options, kernels: make([]atomic.Pointer[core.Kernel], len(b.kernels))}
}

var errNotLoaded = fmt.Errorf("kernels: %w: they were never loaded", core.ErrArgument)

// Launch launches the kernel with an index.
func (b *Bundle) Launch(index int, stream *core.Stream, config core.LaunchConfig, args ...core.Arg) (err error) {
	if b == nil {
		return errNotLoaded
	}
	k := b.kernels[index].Load()
	if k == nil {
		if k, err = b.load(index); err != nil {
			return err
		}
	}
	return k.LaunchArgs(stream, config, args...)
}

// Kernel returns the kernel that a method of the package launches.
func (b *Bundle) Kernel(method string) (*core.Kernel, error) {
	if b == nil {
		return nil, errNotLoaded
	}
	index := slices.IndexFunc(b.archive.Kernels, func(k kernelpack.Symbol) bool { return k.Method == method })
	if index < 0 {
		return nil, fmt.Errorf("kernels: %w: no method called %q launches a kernel", core.ErrArgument, method)
	}
	return b.load(index)
}

// Preload loads every kernel.
func (b *Bundle) Preload() error {
	if b == nil {
		return errNotLoaded
	}
	for index := range b.kernels {
		if _, err := b.load(index); err != nil {
			return err
		}
	}
	return nil
}

func (b *Bundle) load(index int) (*core.Kernel, error) {
	entry := b.archive.Kernels[index]
	m, err := b.module(entry.Source)
	if err != nil {
		return nil, err
	}
	k, err := m.Kernel(entry.Symbol)
	if err == nil && b.options != nil {
		k, err = k.With(*b.options)
	}
	if err != nil {
		return nil, err
	}
	b.kernels[index].Store(k)
	return k, nil
}

// Close unloads what was loaded.
func (b *Bundle) Close() error {
	if b == nil {
		return nil
	}
	var errs []error
	for i := range b.files {
		errs = append(errs, b.files[i].close())
	}
	return errors.Join(errs...)
}

// modules is what the bundles that come from one Open share.
type modules struct {
	archive *kernelpack.Archive
	device  *core.Device
	targets []int      // best first
	reports []core.Arg // for each kernel, if they are written in Go
	files   []file
}

type file struct {
	mu     sync.Mutex // guards the rest, and is held while the file loads; it comes before core's locks
	module *core.Module
	closed bool
}

func (f *file) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	return f.module.Close()
}

// module loads a source file, unless it has been. A failure is not kept, as the device may have had no room.
func (m *modules) module(source int) (*core.Module, error) {
	f := &m.files[source]
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, fmt.Errorf("kernels: %w", core.ErrClosed)
	} else if f.module != nil {
		return f.module, nil
	}
	var errs []error
	for _, target := range m.targets {
		image, err := m.archive.Image(source, target)
		if err == nil {
			if f.module, err = m.device.LoadModule(image); err == nil {
				return f.module, nil
			}
		}
		errs = append(errs, fmt.Errorf("kernels: loading %s for %v: %w", m.archive.Sources[source], m.archive.Targets[target], err))
		// A Jetson may refuse the machine code of its own major architecture, and still take PTX.
		if !errors.Is(err, cuda.ErrNoBinaryForGPU) && !errors.Is(err, cuda.ErrInvalidImage) && !errors.Is(err, cuda.ErrInvalidPTX) {
			break
		}
	}
	return nil, errors.Join(errs...)
}
