package core

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/kernelargs"
	"github.com/cudagen/cudagen/core/internal/launch"
	"github.com/cudagen/cudagen/core/internal/observe"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/core/internal/report"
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
// A wrong number or size of arguments is an error that matches [ErrMismatch].
func (k *Kernel) Launch(s *Stream, config LaunchConfig, args ...any) error {
	if s != nil && s.unsafe {
		return k.launchUnsafe(s, &config, kernelargs.Words(args))
	}
	return k.launch(s, &config, kernelargs.Words(args))
}

// LaunchArgs is [Kernel.Launch] for code that knows the kernel's parameters, as the packages of `cudagen kernels` do.
// It uses no reflection, and checks the alignment of each buffer too.
func (k *Kernel) LaunchArgs(s *Stream, config LaunchConfig, args ...Arg) error {
	// A launch keeps only blocks, which are on the heap. The compiler would take it to keep an AnyBuffer's value too, and allocate that.
	hidden := uintptr(unsafe.Pointer(unsafe.SliceData(args)))
	words := unsafe.Slice(*(**kernelargs.Word)(unsafe.Pointer(&hidden)), len(args))
	if s != nil && s.unsafe {
		return k.launchUnsafe(s, &config, words)
	}
	return k.launch(s, &config, words)
}

func (c *LaunchConfig) inRange() bool {
	return uint(c.Grid.X|c.Grid.Y|c.Grid.Z|c.Block.X|c.Block.Y|c.Block.Z) <= math.MaxInt32 && c.Block.X != 0
}

func (k *Kernel) generalLaunch(s *Stream, config *LaunchConfig, args []kernelargs.Word) error {
	if !config.inRange() {
		return errorf(ErrRange, "a grid of %v and blocks of %v; each size is from 0 to %d, and Block.X at least 1", config.Grid, config.Block, math.MaxInt32)
	}
	if err := k.use(); err != nil {
		return err
	}
	f := launchFrames.Get().(*launchFrame)
	reached, err := f.launch(k, s, config, args)
	if reached && err != nil {
		err = k.failure(config, err)
	}
	f.blocks, f.report = dropped(f.blocks), nil
	launchFrames.Put(f)
	k.module.drop()
	return err
}

// launchFrame is one launch's arguments, and the blocks that it holds.
type launchFrame struct {
	kernelargs.Frame
	blocks []*block
	report *report.Argument // among the arguments, if the kernel takes one
}

var launchFrames = sync.Pool{New: func() any { return new(launchFrame) }}

// launch reports whether the launch reached the driver.
func (f *launchFrame) launch(k *Kernel, s *Stream, c *LaunchConfig, args []kernelargs.Word) (reached bool, err error) {
	m, plan := k.module, k.plan.Load()
	if plan == nil || !plan.Matches(args) {
		if plan, err = k.planFor(args); err != nil {
			return false, err
		}
	}
	if c.SharedMemory != 0 {
		if err := k.allowShared(c.SharedMemory); err != nil {
			return false, err
		}
	}
	if err := f.fill(k, plan, s, args); err != nil {
		return false, err
	}
	if err := s.enter("", f.blocks...); err != nil {
		return false, err
	}
	if !m.device.is(s.device) {
		err = errorf(ErrMismatch, "the kernel is on device %d and the stream on device %d", m.device.info.Ordinal, s.device.info.Ordinal)
	} else if f.report != nil && c.Grid.X != 0 {
		err = s.fillReport(f.report)
	}
	if err != nil || c.Grid.X == 0 {
		s.record.Leave()
		return false, err
	}
	if within := s.capture.Load(); within != nil {
		within.keepKernel(k, f.report != nil)
	} else {
		s.record.Suspect(k.suspect, s.record.Next())
	}
	site, err := s.beginChecked(k.name)
	if err != nil {
		s.record.Leave()
		return false, err
	}
	span := s.record.Observe(observe.Op{Kind: observe.Kernel, Name: k.name, Grid: c.Grid, Block: c.Block})
	err = span.End(s.record.Call(0, func() error {
		if k.attributes != nil {
			return k.launchWithOptions(s, c, f.Pointers)
		}
		x, y, z := c.Grid.sizes()
		bx, by, bz := c.Block.sizes()
		return cuda.LaunchKernel(k.handle, x, y, z, bx, by, bz, uint32(c.SharedMemory), s.record.Handle, f.Pointers, nil)
	}))
	err = cmp.Or(err, s.endChecked(site, f.blocks))
	s.leave(order.Long, f.blocks...)
	return true, err
}

// failure explains a launch that the driver has refused. No submit lock is held.
func (k *Kernel) failure(c *LaunchConfig, err error) error {
	limit := ""
	for _, code := range []error{cuda.ErrInvalidValue, cuda.ErrLaunchOutOfResources, cuda.ErrCooperativeLaunchTooLarge, cuda.ErrInvalidClusterSize} {
		if errors.Is(err, code) {
			_ = k.query(0, func() error { // without the figures, the driver's error stands alone
				x, y, z := k.options.Cluster.sizes()
				limit = launch.PassedLimit(k.module.device.handle, k.handle, c.forDriver(), [3]uint32{x, y, z}, k.options.Cooperative)
				return nil
			})
		}
	}
	if limit != "" {
		err = fmt.Errorf("%s: %w", limit, err)
	}
	return fmt.Errorf("core: launching %s with %+v: %w", k.name, *c, err)
}
