package core

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/core/internal/imageinfo"
	"github.com/cudagen/cudagen/core/internal/testhook"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Compile compiles CUDA C++ as package [compiler] does, and loads it. If the source is wrong, the error is a [*compiler.Error] with the
// compiler's log; its warnings are logged. NVRTC is a library apart from the driver, which a program that never compiles does not need: without it
// the error matches nvrtc.ErrNoLibrary, and says how to install it.
func (d *Device) Compile(source string, options *compiler.Options) (*Module, error) {
	return d.CompileContext(context.Background(), source, options)
}

// CompileContext is [Device.Compile] that returns at once when ctx is done.
func (d *Device) CompileContext(ctx context.Context, source string, options *compiler.Options) (*Module, error) {
	return d.compile(ctx, options, func(arch string) (*compiler.Image, error) { return compiler.Compile(ctx, source, arch, options) })
}

// CompileFile is [Device.CompileContext] for a file of the disk, or of the options' FS.
func (d *Device) CompileFile(ctx context.Context, name string, options *compiler.Options) (*Module, error) {
	return d.compile(ctx, options, func(arch string) (*compiler.Image, error) { return compiler.CompileFile(ctx, name, arch, options) })
}

func (d *Device) compile(ctx context.Context, options *compiler.Options, build func(arch string) (*compiler.Image, error)) (m *Module, err error) {
	if ctx == nil {
		return nil, errNil("context")
	}
	if err := d.use(); err != nil {
		return nil, err
	}
	defer d.ctx.Drop()
	archs := []string{""}
	if !slices.ContainsFunc(orDefault(options).Flags, func(flag string) bool {
		flag = strings.TrimSpace(flag)
		return strings.HasPrefix(flag, "-arch") || strings.HasPrefix(flag, "--gpu-architecture")
	}) {
		info, err := compiler.Describe()
		if err == nil {
			archs, err = imageinfo.Targets(info.Archs, cuda.Version(info.Version), d.info.Major*10+d.info.Minor, d.version)
		}
		if err != nil {
			return nil, err
		}
	}
	if testhook.PreferPTX.Load() {
		slices.Reverse(archs)
	}
	for i, arch := range archs {
		var image *compiler.Image
		if image, err = build(arch); err != nil {
			return nil, err
		}
		if image.Log != "" && i == 0 {
			slog.Warn("core: the compiler warns", "log", image.Log)
		}
		if m, err = d.LoadImage(image); !errors.Is(err, cuda.ErrInvalidImage) && !errors.Is(err, cuda.ErrNoBinaryForGPU) && !errors.Is(err, cuda.ErrInvalidPTX) {
			break
		}
	}
	return m, err
}

// LoadImage is [Device.LoadModule] for what package [compiler] made. The module knows the image's name expressions.
func (d *Device) LoadImage(image *compiler.Image) (*Module, error) {
	if image == nil {
		return nil, errNil("image")
	} else if image.Kind == compiler.LTOIR || image.Kind == compiler.OptiXIR {
		return nil, errorf(ErrArgument, "the image is %v, and the driver loads a cubin or PTX; compiler.Link makes one of LTO-IR", image.Kind)
	}
	m, err := d.LoadModule(image.Code)
	if err == nil {
		m.lowered = maps.Clone(image.Symbols)
	}
	return m, err
}
