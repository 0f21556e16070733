package bundle

import (
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/gpu"
	"github.com/cudagen/cudagen/core/internal/kernelargs"
	"github.com/cudagen/cudagen/core/internal/launch"
	"github.com/cudagen/cudagen/core/internal/report"
	"github.com/cudagen/cudagen/core/internal/testhook"
)

// programFormat is the version of what generated code puts in a Program, and of what its kernels report.
const programFormat = 1

// Program is a package of kernels that are written in Go.
type Program struct {
	Format      int
	Digest      string // of the declarations that the kernels reach
	ID, Archive string // both empty if the system that generated the package could not compile it
	Kernels     []GoKernel

	once    sync.Once
	reports []core.Arg
	stale   error
}

// GoKernel is one instance of a kernel.
type GoKernel struct {
	Name, Symbol string
	MaxThreads   int
	Func         any                               // the Go function
	Parameters   string                            // the structure that its parameters had when it was compiled
	Bind         func(*Arguments) func(gpu.Thread) // returns a call of the Go function, for the CPU to run
	Sites        []Site
}

// OpenGo is [Open] for kernels in Go. Owner is any type of their package.
func OpenGo[Owner any](device *core.Device, p *Program) (*Bundle, error) {
	switch {
	case p.Format > programFormat:
		return nil, fmt.Errorf("kernels: the package has format %d, and this release of cudagen reads up to %d; upgrade it", p.Format, programFormat)
	case p.Archive == "":
		return nil, fmt.Errorf("kernels: %w: the package was generated on a system without NVRTC, and has no code; run go generate on Linux or Windows",
			errors.ErrUnsupported)
	}
	p.once.Do(func() {
		for i := range p.Kernels {
			p.reports = append(p.reports, ReportArg(p.Kernels[i].describe))
			launch.NameGoKernel(p.Kernels[i].Symbol, p.Kernels[i].Name)
		}
		if p.stale = p.checkParameters(); p.stale == nil && testhook.CheckSources != nil {
			p.prepareTests(reflect.TypeFor[Owner]().PkgPath())
		}
	})
	if p.stale != nil {
		return nil, fmt.Errorf("kernels: %w: %w", core.ErrMismatch, p.stale)
	}
	b, err := Open(device, p.Archive, p.ID)
	if err == nil {
		b.reports = p.reports
	}
	return b, err
}

// checkParameters keeps code from being given memory of another layout, in which its checks would mean nothing.
func (p *Program) checkParameters() error {
	for _, k := range p.Kernels {
		var now string
		for _, t := range slices.Collect(reflect.TypeOf(k.Func).Ins())[1:] {
			now += structure(t) + ";"
		}
		if now != k.Parameters {
			return fmt.Errorf("the types that %s takes have changed since go generate; run it again", k.Name)
		}
	}
	return nil
}

// structure writes a type without its names, as the generator does.
func structure(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Slice:
		return "[]" + structure(t.Elem())
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), structure(t.Elem()))
	case reflect.Struct:
		text := "{"
		for field := range t.Fields() {
			text += field.Name + " " + structure(field.Type) + ";"
		}
		return text + "}"
	}
	return t.Kind().String()
}

// prepareTests tells coretest how to run the kernels, and asks it whether the GPU would run the same.
func (p *Program) prepareTests(importPath string) {
	for _, k := range p.Kernels {
		testhook.GoKernels.Store(k.Symbol, &testhook.GoKernel{
			Name: k.Name, MaxThreads: k.MaxThreads, Words: keep,
			Bind: func(args [][]byte, memory func(uint64, int) unsafe.Pointer) func(gpu.Thread) {
				return k.Bind(&Arguments{args, memory})
			},
		})
	}
	bind := runtime.FuncForPC(reflect.ValueOf(p.Kernels[0].Bind).Pointer())
	file, _ := bind.FileLine(bind.Entry())
	p.stale = testhook.CheckSources(importPath, filepath.Dir(file), p.Digest)
}

// Report returns the last argument of the Go kernel with an index, through which it reports a panic.
func (b *Bundle) Report(index int) core.Arg {
	if b == nil {
		return core.Arg{}
	}
	return b.reports[index]
}

// ReportArg returns an argument of type struct { uint64_t *flag, *record, ticket, tag; }, through which a kernel can fail its launch
// and leave the device usable. The thread whose atomic exchange changes *flag to ticket does that, if record[0] is 0: it writes tag
// and six words to record[1:8], and after a system-wide fence ticket to record[0]. Every wait that is ordered after the launch then
// returns the error of describe, which may be called on any goroutine, and is kept as long as the process runs.
func ReportArg(describe func(words [6]uint64) error) core.Arg {
	return core.Arg(kernelargs.Typed(kernelargs.Report, 0, unsafe.Pointer(new(report.NewTag(describe)))))
}

// Arguments are those of a launch that the CPU runs. Each is taken once, in order.
type Arguments struct {
	rest   [][]byte
	memory func(address uint64, bytes int) unsafe.Pointer
}

func (a *Arguments) next() []byte {
	first := a.rest[0]
	a.rest = a.rest[1:]
	return first
}

// Value takes an argument that holds no pointers.
func Value[T any](a *Arguments, to *T) {
	copy(unsafe.Slice((*byte)(unsafe.Pointer(to)), unsafe.Sizeof(*to)), a.next())
}

// Slice takes an address and a length.
func Slice[S ~[]T, T any](a *Arguments, to *S) {
	address, length := binary.LittleEndian.Uint64(a.next()), int(binary.LittleEndian.Uint64(a.next()))
	if length > 0 {
		*to = unsafe.Slice((*T)(a.memory(address, length*int(reflect.TypeFor[T]().Size()))), length)
	} else if address != 0 {
		*to = S{}
	}
}
