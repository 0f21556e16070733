package coretest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/cudagen/cudagen/core"
	guards "github.com/cudagen/cudagen/core/internal/debug"
	"github.com/cudagen/cudagen/core/internal/testhook"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/internal/simdriver"
)

var errEnded = errors.New("did not return")

type standIn struct {
	kernel string
	f      reflect.Value
	called bool // the gpu's mu guards it
}

// StandIn runs f in place of a kernel on d, until the test ends or a later call names the same kernel. On a real GPU it does nothing,
// and the kernel runs. It is for kernels in CUDA C++: one that is written in Go runs as it is.
//
// The name is the kernel's symbol, or its name in the source: "saxpy", "physics::step", "scale<float>", or "scale" for every
// instance of a template. The kernel may be loaded before or after the call.
//
// f is called once for each launch, when the stream gets to it. It takes the launch's shape and then the kernel's own parameters:
//
//	// __global__ void saxpy(float a, const float *x, float *y, int n)
//	func(c core.LaunchConfig, a float32, x, y []float32, n int32)
//
// A pointer arrives as a slice that reaches to the end of its allocation, which can be past the end of the buffer that was passed,
// and null as nil. It is valid until f returns. Any other parameter has a type of its size.
//
// f runs on a goroutine of its own, at the same time as those of other streams, and must not call package core or CUDA.
// If it panics, or does not fit the kernel, the test fails and the device is ruined, as by a kernel's fault.
func StandIn(tb testing.TB, d *core.Device, kernel string, f any) {
	tb.Helper()
	g, s := find(tb, d), &standIn{kernel: kernel, f: reflect.ValueOf(f)}
	if err := s.check(); err != nil {
		tb.Fatalf("coretest: the stand-in for %s %v", kernel, err)
	}
	if g.sim == nil {
		return
	}
	g.mu.Lock()
	g.standIns = append(g.standIns, s)
	g.mu.Unlock()
	// A subtest may share its parent's device. Launches that are pending still need the stand-in.
	if tb != g.owner {
		tb.Cleanup(func() {
			_, _, _ = g.drain() // which the end of the owner reports
			g.mu.Lock()
			defer g.mu.Unlock()
			g.standIns = slices.DeleteFunc(g.standIns, func(other *standIn) bool { return other == s })
		})
	}
}

// Slice gives a stand-in the memory that its parameters do not: that of a pointer inside a struct, or of a module's variable.
// Like a parameter it reaches to the end of the allocation, and is nil for null. It panics if d's kernels cannot reach the address.
func Slice[T any](d *core.Device, p cuda.DevicePtr) []T {
	g := lookup(d)
	if g == nil || g.sim == nil {
		panic("coretest: Slice is for stand-ins, and needs a simulated device from coretest.Device")
	}
	slice, err := g.slice(reflect.TypeFor[[]T](), uint64(p))
	if err != nil {
		panic("coretest: " + err.Error())
	}
	return slice.Interface().([]T)
}

func (s *standIn) check() error {
	if !s.f.IsValid() {
		return errors.New("is nil")
	}
	if s.f.Kind() != reflect.Func || s.f.IsNil() {
		return fmt.Errorf("is %v, which is no function", s.f)
	}
	t := s.f.Type()
	if t.NumIn() == 0 || t.In(0) != reflect.TypeFor[core.LaunchConfig]() || t.NumOut() > 0 || t.IsVariadic() {
		return fmt.Errorf("is a %v; it must take a core.LaunchConfig and then the kernel's parameters, and return nothing", t)
	}
	for i := 1; i < t.NumIn(); i++ {
		if in := t.In(i); !plain(in) && (in.Kind() != reflect.Slice || !plain(in.Elem())) {
			return fmt.Errorf("takes a %v, which holds Go pointers; a kernel's pointer is a slice, or inside a struct a cuda.DevicePtr", in)
		}
	}
	return nil
}

// plain reports whether any bytes of its size are a value of t that the collector can ignore.
func plain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return plain(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !plain(field.Type) {
				return false
			}
		}
		return true
	}
	return t.Kind() <= reflect.Complex128
}

// run is the device's hook.
func (g *gpu) run(launch *simdriver.Launch) simdriver.Outcome {
	if k := testhook.FindGoKernel(launch.Symbol); k != nil {
		return g.outcome(runGoKernel(g.sim, k, launch))
	}
	s := g.standInFor(launch.Symbol)
	if s == nil {
		return simdriver.Declined
	}
	args, err := g.arguments(s.f.Type(), launch)
	if err == nil {
		err = call(s.f, args)
	}
	if err != nil {
		err = fmt.Errorf("the stand-in for %s %w", withSourceNames(launch.Symbol), err)
	}
	return g.outcome(err)
}

func (g *gpu) outcome(err error) simdriver.Outcome {
	if err == nil {
		return simdriver.Ran
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.failures = append(g.failures, err.Error())
	return simdriver.Failed
}

// standInFor returns the latest stand-in among those that name a kernel most exactly.
func (g *gpu) standInFor(symbol string) *standIn {
	names := namesOf(symbol)
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, name := range names {
		for _, s := range slices.Backward(g.standIns) {
			if squeeze(s.kernel) == name {
				s.called = true
				return s
			}
		}
	}
	if !slices.Contains(g.declined, symbol) {
		g.declined = append(g.declined, symbol)
	}
	return nil
}

// misnamed hints at a stand-in that was given the wrong name. It is no failure, since a helper may set more than a test launches.
func (g *gpu) misnamed() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	var idle []string
	for _, s := range g.standIns {
		if !s.called {
			idle = append(idle, s.kernel)
		}
	}
	if len(idle) == 0 || len(g.declined) == 0 {
		return ""
	}
	return fmt.Sprintf("the stand-ins for %q were never called, and these kernels had none: %s", idle, withSourceNames(strings.Join(g.declined, ", ")))
}

func (g *gpu) arguments(f reflect.Type, launch *simdriver.Launch) ([]reflect.Value, error) {
	if f.NumIn()-1 != len(launch.Args) {
		return nil, fmt.Errorf("has %d parameters after the core.LaunchConfig, and the kernel has %d", f.NumIn()-1, len(launch.Args))
	}
	dim := func(d [3]uint32) core.Dim3 { return core.Dim3{X: int(d[0]), Y: int(d[1]), Z: int(d[2])} }
	args := []reflect.Value{reflect.ValueOf(core.LaunchConfig{Grid: dim(launch.Grid), Block: dim(launch.Block), SharedMemory: int(launch.SharedMemory)})}
	for i, bytes := range launch.Args {
		arg, err := g.argument(f.In(i+1), bytes)
		if err != nil {
			return nil, fmt.Errorf("cannot be given the kernel's parameter %d of %d as %v: %w", i+1, len(launch.Args), f.In(i+1), err)
		}
		args = append(args, arg)
	}
	return args, nil
}

func (g *gpu) argument(t reflect.Type, bytes []byte) (reflect.Value, error) {
	size := int(t.Size())
	if t.Kind() == reflect.Slice {
		size = 8
	}
	if len(bytes) != size {
		return reflect.Value{}, fmt.Errorf("it has %d bytes, not %d", len(bytes), size)
	}
	if t.Kind() == reflect.Slice {
		return g.slice(t, binary.LittleEndian.Uint64(bytes))
	}
	value := reflect.New(t)
	copy(unsafe.Slice((*byte)(value.UnsafePointer()), size), bytes)
	return value.Elem(), nil
}

func (g *gpu) slice(t reflect.Type, address uint64) (reflect.Value, error) {
	element, memory := t.Elem(), g.sim.Memory(g.ordinal, address)
	switch {
	case !plain(element) || element.Size() == 0:
		return reflect.Value{}, fmt.Errorf("device memory cannot hold a %v", element)
	case address == 0:
		return reflect.Zero(t), nil
	case memory == nil && g.sim.Memory(g.ordinal, address-1) != nil: // an empty view at a buffer's end
		return reflect.MakeSlice(t, 0, 0), nil
	case memory == nil:
		return reflect.Value{}, fmt.Errorf("the device has no memory at %#x: it was freed, never allocated, or is another device's", address)
	case address%uint64(element.Align()) != 0:
		return reflect.Value{}, fmt.Errorf("%#x is not aligned for a %v", address, element)
	}
	return reflect.SliceAt(element, unsafe.Pointer(&memory[0]), len(guards.Trim(memory))/int(element.Size())).Convert(t), nil
}

// call keeps a panic, and the Goexit of t.Fatal, from unwinding into the simulator.
func call(f reflect.Value, args []reflect.Value) error {
	done := make(chan error)
	go func() {
		err := errEnded
		defer func() {
			if value := recover(); value != nil {
				err = fmt.Errorf("panicked: %v\n%s", value, debug.Stack())
			}
			done <- err
		}()
		debug.SetPanicOnFault(true) // memory that is freed meanwhile may be unmapped
		f.Call(args)
		err = nil
	}()
	return <-done
}
