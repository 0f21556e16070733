package core

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/generated/nvrtc"
)

// CompileOptions configures [Device.Compile].
type CompileOptions struct {
	FileName string            // what the log calls the source; by default kernel.cu
	Flags    []string          // NVRTC's options, such as -DN=4 or --use_fast_math; the architecture is the device's unless one is here
	Headers  map[string]string // the text of each name that the source may include
	// Names are C++ name expressions, such as scale<float>, to instantiate and to accept in [Module.Kernel].
	// A kernel that is extern "C" needs none.
	Names []string
}

// Compile compiles CUDA C++ with NVRTC, and loads it. If the source is wrong, the error is a [*BuildError] with the
// compiler's log; its warnings are logged. NVRTC is a library apart from the driver, which a program that never compiles does not need: without it
// the error matches [nvrtc.ErrNoLibrary], and says how to install it.
func (d *Device) Compile(source string, options *CompileOptions) (*Module, error) {
	if err := d.use(); err != nil {
		return nil, err
	}
	defer d.drop()
	o := orDefault(options)
	if runtime.GOOS == "linux" {
		// The driver runs code from a compiler of its own major release. If there is none, or the user has loaded
		// another, the package's own search or that choice stands.
		_ = nvrtc.Load(fmt.Sprintf("libnvrtc.so.%d", d.version/1000))
	}
	if !slices.ContainsFunc(o.Flags, func(flag string) bool {
		return strings.HasPrefix(flag, "-arch") || strings.HasPrefix(flag, "--gpu-architecture")
	}) {
		target, err := d.compileTarget()
		if err != nil {
			return nil, err
		}
		o.Flags = append(slices.Clip(o.Flags), "--gpu-architecture="+target)
	}
	image, lowered, err := compile(source, o)
	if err != nil {
		return nil, err
	}
	m, err := d.LoadModule(image)
	if err == nil {
		m.lowered = lowered
	}
	return m, err
}

// compileTarget prefers PTX, whose machine code the driver keeps on disk between runs. A driver refuses the PTX of a newer
// compiler, though not its machine code.
func (d *Device) compileTarget() (string, error) {
	major, minor, err := nvrtc.GetVersion()
	if err != nil {
		return "", err
	}
	supported, err := nvrtc.GetSupportedArchs()
	if err != nil {
		return "", err
	}
	device, compiler := int32(d.info.Major*10+d.info.Minor), cuda.Version(major*1000+minor*10)
	supported = slices.DeleteFunc(supported, func(arch int32) bool { return arch > device })
	switch {
	case len(supported) > 0 && compiler <= d.version:
		return fmt.Sprint("compute_", slices.Max(supported)), nil
	case slices.Contains(supported, device) && compiler/1000 == d.version/1000:
		return fmt.Sprint("sm_", device), nil
	}
	suitable := d.version / 1000
	if len(supported) == 0 { // each major release drops the oldest devices
		suitable = min(suitable, compiler/1000-1)
	}
	return "", errorf(errors.ErrUnsupported, "NVRTC %v cannot compile for compute capability %d.%d on a CUDA %v driver; give NVRTC %d to nvrtc.Load, or load PTX with LoadModule",
		compiler, d.info.Major, d.info.Minor, d.version, suitable)
}

func compile(source string, o CompileOptions) (image []byte, lowered map[string]string, err error) {
	names := slices.Sorted(maps.Keys(o.Headers))
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = o.Headers[name]
	}
	program, err := nvrtc.CreateProgram(source, cmp.Or(o.FileName, "kernel.cu"), texts, names)
	if err != nil {
		return nil, nil, err
	}
	defer func() { warn(nvrtc.DestroyProgram(&program)) }()
	for _, name := range o.Names {
		if err := nvrtc.AddNameExpression(program, name); err != nil {
			return nil, nil, fmt.Errorf("core: the name expression %q: %w", name, err)
		}
	}
	err = nvrtc.CompileProgram(program, o.Flags)
	if log, _ := nvrtc.GetProgramLog(program); err != nil {
		return nil, nil, &BuildError{Log: log, Err: err}
	} else if log != "" {
		slog.Warn("core: the compiler warns", "log", log)
	}
	lowered = map[string]string{}
	for _, name := range o.Names {
		if lowered[name], err = nvrtc.GetLoweredName(program, name); err != nil {
			return nil, nil, err
		}
	}
	if image, err = nvrtc.GetCUBIN(program); err != nil || len(image) > 0 {
		return image, lowered, err
	}
	ptx, err := nvrtc.GetPTX(program)
	return []byte(ptx), lowered, err
}
