package core

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"sync"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/kernelargs"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Dim3 is the size of a grid or a block. A Y or Z of 0 means 1.
type Dim3 struct{ X, Y, Z int }

// LaunchConfig is the shape of a launch. With a Grid.X of 0 there is nothing to do, and nothing is launched.
type LaunchConfig struct {
	Grid         Dim3 // in blocks
	Block        Dim3 // in threads
	SharedMemory int  // dynamic, in bytes for each block; up to all that the device has
}

// Linear returns the configuration with a thread for each of n elements, rounded up to whole blocks.
func Linear(n, blockSize int) LaunchConfig {
	blocks := n // so that a launch reports what is out of range
	if n > 0 && blockSize > 0 {
		blocks = (n-1)/blockSize + 1
	}
	return LaunchConfig{Grid: Dim3{X: blocks}, Block: Dim3{X: blockSize}}
}

// Launch submits the kernel. Each argument is a [Buffer], which is passed as its address, or a value without Go pointers
// that is laid out as the parameter is: an int32 for an int, a float32 for a float, a struct for a struct.
// From CUDA 12.4 on, a wrong number or size of arguments is an error that matches [ErrMismatch].
func (k *Kernel) Launch(s *Stream, config LaunchConfig, args ...any) error {
	grid, block := &config.Grid, &config.Block
	if uint(grid.X|grid.Y|grid.Z|block.X|block.Y|block.Z) > math.MaxInt32 || block.X == 0 {
		return errorf(ErrRange, "a grid of %v and blocks of %v", *grid, *block)
	}
	if k != nil && s != nil {
		if done, err := k.quickLaunch(s, &config, args); done {
			return k.failure(&config, err)
		}
	}
	return k.generalLaunch(s, &config, args)
}

func (k *Kernel) generalLaunch(s *Stream, config *LaunchConfig, args []any) error {
	if err := k.use(); err != nil {
		return err
	}
	defer k.module.drop()
	plan := k.plan.Load()
	if plan == nil || !plan.Matches(args) {
		var err error
		if plan, err = k.planFor(args); err != nil {
			return err
		}
	}
	if err := k.allowShared(config.SharedMemory); err != nil {
		return err
	}

	frame := launchFrames.Get().(*launchFrame)
	defer frame.release()
	if err := frame.fill(plan, s, args); err != nil {
		return err
	}
	if err := s.enter(frame.blocks...); err != nil {
		return err
	}
	defer s.leave()
	if d := k.module.device; !d.is(s.device) {
		return errorf(ErrMismatch, "the kernel is on device %d and the stream on device %d", d.info.Ordinal, s.device.info.Ordinal)
	}
	if config.Grid.X == 0 {
		return nil
	}
	if c := s.capture.Load(); c != nil {
		c.keepModule(k.module)
	}
	return k.failure(config, s.call(func() error { return k.launch(s, config, frame.Pointers) }))
}

func (k *Kernel) launch(s *Stream, c *LaunchConfig, args []unsafe.Pointer) error {
	return cuda.LaunchKernel(k.handle,
		uint32(c.Grid.X), uint32(max(c.Grid.Y, 1)), uint32(max(c.Grid.Z, 1)),
		uint32(c.Block.X), uint32(max(c.Block.Y, 1)), uint32(max(c.Block.Z, 1)),
		uint32(c.SharedMemory), s.handle, args, nil)
}

func (k *Kernel) failure(config *LaunchConfig, err error) error {
	if err == nil {
		return nil
	}
	return &launchError{k.name, *config, err}
}

type launchError struct {
	kernel string
	config LaunchConfig
	cause  error
}

func (e *launchError) Unwrap() error { return e.cause }

func (e *launchError) Error() string {
	return fmt.Sprintf("core: launching %s with %+v: %v", e.kernel, e.config, e.cause)
}

// argumentPlan is that of one list of types. A kernel keeps its last.
type argumentPlan struct {
	kernelargs.Plan
	quick bool // the arguments fit a quickFrame
}

func (k *Kernel) planFor(args []any) (*argumentPlan, error) {
	if k.described && len(args) != len(k.sizes) {
		return nil, errorf(ErrMismatch, "%s takes %d arguments, and was given %d", k.name, len(k.sizes), len(args))
	}
	plan := &argumentPlan{quick: k.described && len(args) <= quickArguments}
	for i := range args {
		t := reflect.TypeOf(args[i])
		if t == nil {
			return nil, errorf(ErrArgument, "argument %d of %s is nil; a null pointer is cuda.DevicePtr(0)", i, k.name)
		}
		size, buffer := t.Size(), t.PkgPath() == reflect.TypeFor[region]().PkgPath() && strings.HasPrefix(t.Name(), "Buffer[")
		if buffer {
			size = unsafe.Sizeof(cuda.DevicePtr(0))
		} else if size == 0 || holdsPointers(t) {
			return nil, errorf(ErrArgument, "argument %d of %s is a %v, which is empty or holds Go pointers; pass a Buffer by value, or its Ptr inside a struct", i, k.name, t)
		}
		if k.described && uint64(size) != k.sizes[i] {
			return nil, errorf(ErrMismatch, "argument %d of %s is a %v of %d bytes, and the parameter has %d", i, k.name, t, size, k.sizes[i])
		}
		plan.quick = plan.quick && (size == 4 || size == 8)
		plan.Add(t, size, buffer)
	}
	if !k.described {
		plan.Pad()
	}
	k.plan.Store(plan)
	return plan, nil
}

// launchFrame is one launch's arguments, and the blocks that it holds.
type launchFrame struct {
	kernelargs.Frame
	blocks []*block
}

var launchFrames = sync.Pool{New: func() any { return new(launchFrame) }}

func (f *launchFrame) fill(plan *argumentPlan, s *Stream, args []any) error {
	f.Fill(&plan.Plan, args)
	for i, arg := range kernelargs.Words(args) {
		if !plan.Slots[i].Buffer {
			continue
		}
		r := *(*region)(arg.Data) // every Buffer[T] is laid out as its region
		if err := r.acquire(s); err != nil {
			return fmt.Errorf("%w (argument %d)", err, i)
		}
		*(*cuda.DevicePtr)(f.Pointers[i]), f.blocks = r.ptr, append(f.blocks, r.block)
	}
	return nil
}

func (f *launchFrame) release() {
	for i, b := range f.blocks {
		b.drop()
		f.blocks[i] = nil
	}
	f.blocks = f.blocks[:0]
	launchFrames.Put(f)
}
