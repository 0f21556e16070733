package compiler

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"unsafe"

	"github.com/cudagen/cudagen/core/compiler/internal/include"
	"github.com/cudagen/cudagen/generated/nvrtc"
	"github.com/cudagen/cudagen/internal/diskcache"
)

// compilation is the work of NVRTC on one source.
type compilation struct {
	info       *installation
	plan       *include.Plan
	name, arch string
	names      []string
}

func (c compilation) headers() (names, texts []string) {
	names = slices.Sorted(maps.Keys(c.plan.Headers))
	for _, name := range names {
		texts = append(texts, c.plan.Headers[name])
	}
	return names, texts
}

func (c compilation) key() diskcache.Key {
	var workDir string // which debug information records
	if slices.ContainsFunc(c.plan.Flags, func(flag string) bool {
		return slices.Contains([]string{"-G", "--device-debug", "-lineinfo", "--generate-line-info"}, flag)
	}) {
		workDir, _ = os.Getwd()
	}
	names, texts := c.headers()
	return diskcache.KeyOf([]string{fmt.Sprint(c.info.Version, c.info.stamps), c.name, c.arch, c.plan.Source, workDir},
		c.plan.Flags, c.names, names, texts, c.plan.Files, c.plan.Roots)
}

var linkable = regexp.MustCompile(`^(-dc|-rdc|-dlto|--device-c|--relocatable-device-code|--dlink-time-opt)`)

// seed returns the flag that keeps the process's id and folder out of the symbols of what has internal linkage. Code that
// can be linked needs symbols that no other source of the same name has.
func (c compilation) seed() []string {
	if c.info.Version < 12090 {
		return nil
	}
	key := diskcache.KeyOf([]string{c.name})
	if slices.ContainsFunc(c.plan.Flags, linkable.MatchString) {
		flags := slices.DeleteFunc(slices.Clone(c.plan.Flags), func(flag string) bool { return strings.HasPrefix(flag, "--include-path=") })
		_, texts := c.headers()
		key = diskcache.KeyOf([]string{c.name, c.plan.Source}, flags, texts)
	}
	return []string{fmt.Sprint("-frandom-seed=", binary.LittleEndian.Uint32(key[:])>>1)}
}

const (
	defaultDevice = "-default-device"
	launchRemedy  = "--pre-include=" + include.DeviceLaunch
)

// remedies are the flags that make NVRTC see a source as nvcc does, each with the complaints that call for it. To give them
// always would break sources that were written for NVRTC, and declare uint64_t or M_PI in their own way.
var remedies = []struct {
	complaint *regexp.Regexp
	flag      string
}{
	{regexp.MustCompile(defaultDevice), defaultDevice},
	{regexp.MustCompile(`is undefined|has no member|more than one instance`), "--pre-include=" + include.Prelude},
	{regexp.MustCompile(`namespace "std" has no member`), "--pre-include=" + include.StdPrelude},
	{regexp.MustCompile(`"cuda(GridDependencySynchronize|TriggerProgrammaticLaunchCompletion)" is undefined`), "--pre-include=" + include.DependentLaunch},
	{regexp.MustCompile(`__extension__`), "--define-macro=__extension__="},
	{regexp.MustCompile(`required runtime APIs are not declared`), launchRemedy},
}

// build compiles until that works or nothing is left to try. It then reports the attempt that came closest.
func (c compilation) build(ctx context.Context) (*Image, error) {
	var closest *Error
	var unannotated bool // the source has functions that nvcc would compile for the host
	for flags := append(c.seed(), c.plan.Flags...); ; {
		image, err := c.attempt(ctx, flags)
		failure, wrong := errors.AsType[*Error](err)
		if !wrong {
			return image, err
		}
		missing := include.Missing(failure.Log)
		if c.plan.Supply(missing) {
			continue
		} else if missing != "" {
			return nil, c.advised(failure, false)
		}
		if closest == nil || strings.Contains(closest.Log, defaultDevice) || // which suggests what has now been tried
			strings.Count(failure.Log, ": error") < strings.Count(closest.Log, ": error") {
			closest = failure
		}
		tried := len(flags)
		unannotated = unannotated || strings.Contains(failure.Log, defaultDevice)
		for _, r := range remedies {
			// A function without an annotation that launches a kernel is the host's.
			if r.complaint.MatchString(failure.Log) && !slices.Contains(flags, r.flag) && (r.flag != launchRemedy || !unannotated) {
				flags = append([]string{r.flag}, flags...)
			}
		}
		if len(flags) == tried {
			return nil, c.advised(closest, unannotated)
		}
	}
}

func (c compilation) advised(failure *Error, unannotated bool) *Error {
	advice, host := c.plan.Advice(failure.Log, unannotated, int(c.info.Version/1000), int(c.info.Version%1000/10))
	if host {
		return &Error{Log: strings.TrimSpace(advice + "\n" + include.Cause(failure.Log)), Err: fmt.Errorf("%w (%w)", ErrHostCode, failure.Err)}
	}
	if errors.Is(failure, nvrtc.ErrInvalidOption) && strings.Contains(failure.Log, "--gpu-architecture") {
		advice = fmt.Sprintf("NVRTC %v knows the architectures %v", c.info.Version, c.info.Archs)
	}
	if advice != "" {
		failure.Log = strings.TrimRight(failure.Log, "\n") + "\n" + advice
	}
	return failure
}

func (c compilation) attempt(ctx context.Context, flags []string) (_ *Image, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	names, texts := c.headers()
	program, err := nvrtc.CreateProgram(c.plan.Source, c.name, texts, names)
	if err != nil {
		return nil, err
	}
	stop := nvrtc.FlowCallback(func(unsafe.Pointer) int32 {
		if ctx.Err() != nil {
			return 1
		}
		return 0
	}).Register()
	defer stop.Release()
	defer func() { _ = nvrtc.DestroyProgram(&program) }() // which fails only for a handle that is none
	if err := nvrtc.SetFlowCallback(program, stop.Func, stop.Data); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return nil, err
	}
	for _, name := range c.names {
		if err := nvrtc.AddNameExpression(program, name); err != nil {
			return nil, fmt.Errorf("compiler: the name expression %q: %w", name, err)
		}
	}
	err = nvrtc.CompileProgram(program, flags)
	log, _ := nvrtc.GetProgramLog(program)
	log = c.plan.Quieten(log)
	if err != nil {
		return nil, &Error{Log: log, Err: err}
	}
	image := &Image{Arch: c.arch, Log: log, Includes: c.plan.Files}
	if len(c.names) > 0 {
		image.Symbols = map[string]string{}
	}
	for _, name := range c.names {
		if image.Symbols[name], err = nvrtc.GetLoweredName(program, name); err != nil {
			return nil, err
		}
	}
	return image, image.take(program)
}

// take reads the most finished form of code that a program has.
func (i *Image) take(program nvrtc.Program) (err error) {
	getPTX := func(p nvrtc.Program) ([]byte, error) {
		text, err := nvrtc.GetPTX(p)
		return []byte(text), err
	}
	for _, form := range []struct {
		kind Kind
		get  func(nvrtc.Program) ([]byte, error)
	}{{Cubin, nvrtc.GetCUBIN}, {PTX, getPTX}, {OptiXIR, nvrtc.GetOptiXIR}, {LTOIR, nvrtc.GetLTOIR}} {
		if i.Code, err = form.get(program); err != nil || len(i.Code) > 0 {
			i.Kind = form.kind
			return err
		}
	}
	return errors.New("compiler: NVRTC makes no code with these flags")
}
