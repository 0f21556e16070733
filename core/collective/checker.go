package collective

import (
	_ "embed"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

//go:embed check.ptx
var checkKernels []byte

// checker is what a rank compares its operations with the other ranks' by. That is done on the GPU, which alone sees a graph's
// launches, and with communicators and streams of its own: so it runs beside the operation, and ends even if that hangs.
//
// Its streams are the driver's, since those of package core would pass one stream's failure on to the next that uses the group.
// A nil checker finds nothing. The group's turn guards what mu does not.
type checker struct {
	context       cuda.Context
	module        cuda.Module
	post, compare cuda.Function
	event         cuda.Event
	streams       []sides // the first are for real work, and each others for one capture at a time

	blocks []cuda.DevicePtr // that the slots are in
	unused []cuda.DevicePtr
	reused []cuda.DevicePtr // the slots of real work, which its streams keep in order
	known  map[summary]bool // those for whose operations NCCL has connected the ranks

	mu      sync.Mutex       // guards the rest
	report  *report          // nil before open and after close
	found   error            // once the report has been read
	retired []cuda.DevicePtr // the slots of graphs that are closed, and may still be running
}

// sides are a stream for each of the checker's communicators.
type sides struct{ checks, answers cuda.Stream }

// report is pinned memory that the kernels write.
type report struct {
	_                    uint64 // by which one thread claims the report
	filled               atomic.Uint64
	own, greatest, least summary
	begun, ended         atomic.Uint64 // checks
}

const (
	slotBytes     = uint64(2 * unsafe.Sizeof(summary{}))
	slotsPerBlock = 512
	mostKnown     = 1024
	mostUrgent    = -1 << 10 // a priority, which the driver clamps
)

// open needs the device's context, and close must follow whatever it returns.
func (c *checker) open() error {
	if c == nil {
		return nil
	}
	return relaxed(func() (err error) {
		if c.context, err = cuda.CtxGetCurrent(); err != nil {
			return err
		}
		if c.module, err = cuda.ModuleLoadData(checkKernels); err != nil {
			return err
		}
		if c.post, err = cuda.ModuleGetFunction(c.module, "cudagen_core_post"); err != nil {
			return err
		}
		if c.compare, err = cuda.ModuleGetFunction(c.module, "cudagen_core_compare"); err != nil {
			return err
		}
		if c.event, err = cuda.EventCreate(cuda.EventDisableTiming); err != nil {
			return err
		}
		memory, err := cuda.MemHostAlloc(uint64(unsafe.Sizeof(report{})), cuda.MemHostAllocDeviceMap)
		if err != nil {
			return err
		}
		*(*report)(memory) = report{}
		c.mu.Lock()
		c.report = (*report)(memory)
		c.mu.Unlock()
		c.known = map[summary]bool{}
		return errors.Join(c.addSides(), c.addSlots())
	})
}

// close waits for the kernels, as freeing the first block does.
func (c *checker) close() error {
	if c == nil {
		return nil
	}
	return relaxed(func() (err error) {
		for _, block := range c.blocks {
			err = errors.Join(err, cuda.MemFree(block))
		}
		for _, s := range c.streams {
			err = errors.Join(err, cuda.StreamDestroy(s.checks), cuda.StreamDestroy(s.answers))
		}
		if c.event != 0 {
			err = errors.Join(err, cuda.EventDestroy(c.event))
		}
		if c.module != 0 {
			err = errors.Join(err, cuda.ModuleUnload(c.module))
		}
		c.mu.Lock()
		c.read()
		r := c.report
		c.report = nil
		c.mu.Unlock()
		if r != nil {
			err = errors.Join(err, cuda.MemFreeHost(unsafe.Pointer(r)))
		}
		return err
	})
}

// relaxed runs f, on a thread that is locked already, so that its calls disturb no capture.
func relaxed(f func() error) error {
	mode := cuda.StreamCaptureModeRelaxed
	if err := cuda.ThreadExchangeStreamCaptureMode(&mode); err != nil {
		return err
	}
	return errors.Join(f(), cuda.ThreadExchangeStreamCaptureMode(&mode))
}

// do runs f with the device's context current. Device.Do would refuse once the device is closed.
func (c *checker) do(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cuda.CtxPushCurrent(c.context); err != nil {
		return err
	}
	err := f()
	_, unpopped := cuda.CtxPopCurrent()
	return errors.Join(err, unpopped)
}

// disagreement returns the first one that a check has found, or nil.
func (c *checker) disagreement() error {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.read()
	return c.found
}

func (c *checker) read() {
	if r := c.report; c.found == nil && r != nil && r.filled.Load() != 0 {
		c.found = disagreementOf(&r.own, &r.greatest, &r.least)
	}
}

// progress returns a number that grows as the GPU gets on, and whether it is in a check.
func (c *checker) progress() (steps uint64, checking bool) {
	if c == nil {
		return 0, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.report == nil {
		return 0, false
	}
	ended, begun := c.report.ended.Load(), c.report.begun.Load()
	return begun + ended, begun != ended
}

func (c *checker) addSides() (err error) {
	var s sides
	if s.checks, err = cuda.StreamCreateWithPriority(cuda.StreamNonBlocking, mostUrgent); err != nil {
		return err
	}
	if s.answers, err = cuda.StreamCreateWithPriority(cuda.StreamNonBlocking, mostUrgent); err != nil {
		return errors.Join(err, cuda.StreamDestroy(s.checks))
	}
	c.streams = append(c.streams, s)
	return nil
}

func captureOf(s cuda.Stream) (status cuda.StreamCaptureStatus, id uint64, err error) {
	status, id, _, _, err = cuda.StreamGetCaptureInfo(s) //nolint:staticcheck // every driver has this form, and 12.0 has no other
	return status, id, err
}

// sidesIn returns the streams that have joined a capture, or else some that can. That of the checks always joins first.
func (c *checker) sidesIn(capture uint64) (idle sides, err error) {
	for _, s := range c.streams[1:] {
		switch status, id, err := captureOf(s.checks); {
		case err != nil:
			return s, err
		case status == cuda.StreamCaptureStatusNone:
			idle = s
		case id == capture:
			return s, nil
		}
	}
	if idle == (sides{}) {
		err = relaxed(c.addSides)
		idle = c.streams[len(c.streams)-1]
	}
	return idle, err
}

func (c *checker) addSlots() error {
	block, err := cuda.MemAlloc(slotBytes * slotsPerBlock)
	if err != nil {
		return err
	}
	c.blocks = append(c.blocks, block)
	for i := range uint64(slotsPerBlock) {
		c.unused = append(c.unused, block+cuda.DevicePtr(i*slotBytes))
	}
	return nil
}

func (c *checker) takeSlots(n int) ([]cuda.DevicePtr, error) {
	for len(c.unused) < n {
		if err := relaxed(c.addSlots); err != nil {
			return nil, err
		}
	}
	rest := len(c.unused) - n
	slots := slices.Clone(c.unused[rest:])
	c.unused = c.unused[:rest]
	return slots, nil
}

// realSlots returns n slots for real work.
func (c *checker) realSlots(n int) ([]cuda.DevicePtr, error) {
	more, err := c.takeSlots(max(0, n-len(c.reused)))
	c.reused = append(c.reused, more...)
	return c.reused, err
}

// capturedSlots returns n slots that belong to the graph which w is recording. launches tracks the group's work.
func (c *checker) capturedSlots(n int, w core.Work, launches *core.Dependency) ([]cuda.DevicePtr, error) {
	c.mu.Lock()
	retired := len(c.retired)
	c.mu.Unlock()
	if retired > 0 && !launches.Busy() {
		c.mu.Lock()
		c.unused, c.retired = append(c.unused, c.retired[:retired]...), c.retired[retired:]
		c.mu.Unlock()
	}
	slots, err := c.takeSlots(n)
	if err != nil {
		return nil, err
	}
	held := core.NewDependency(&core.DependencyOptions{Release: func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.retired = append(c.retired, slots...)
		return nil
	}})
	return slots, errors.Join(w.DependOn(held), held.Close())
}

// launch runs post or compare.
func (c *checker) launch(kernel cuda.Function, s cuda.Stream, words *summary, slot cuda.DevicePtr, counter *atomic.Uint64) error {
	args := []unsafe.Pointer{unsafe.Pointer(words), unsafe.Pointer(&slot), unsafe.Pointer(&counter), unsafe.Pointer(&c.report)}
	if kernel == c.post {
		args = args[:3]
	}
	return cuda.LaunchKernel(kernel, 1, 1, 1, uint32(len(words)), 1, 1, 0, s, args, nil)
}

// order makes streams wait for what first has so far.
func (c *checker) order(first cuda.Stream, then ...cuda.Stream) error {
	err := cuda.EventRecord(c.event, first)
	for i := 0; i < len(then) && err == nil; i++ {
		err = cuda.StreamWaitEvent(then[i], c.event, cuda.EventWaitDefault)
	}
	return err
}
