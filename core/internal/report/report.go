// Package report carries word of a failure from a kernel or a host function to the point that it belongs to.
//
// A kernel gets an [Argument]. Its first failing thread exchanges the flag for the ticket, and if the record is empty fills it: the
// tag, six words of its own, and last the ticket. A launch that succeeds touches neither, and costs the host no driver call.
package report

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Words is what a kernel has to say.
type Words = [6]uint64

// Argument is a kernel's parameter.
type Argument struct {
	Flag   cuda.DevicePtr // in device memory, since every failing thread reads it
	Record cuda.DevicePtr // in pinned memory
	Ticket uint64         // of this launch, and never 0
	Tag    uint64
}

type record struct {
	ticket atomic.Uint64
	tag    uint64
	words  Words
}

func address[T any](pinned *T) cuda.DevicePtr { return cuda.DevicePtr(uintptr(unsafe.Pointer(pinned))) }

var (
	describers sync.Map // from a tag to its func(Words) error
	lastTag    atomic.Uint64
)

// NewTag returns the tag of kernels whose words describe turns into an error.
func NewTag(describe func(Words) error) uint64 {
	tag := lastTag.Add(1)
	describers.Store(tag, describe)
	return tag
}

// Slot is where the kernels of one stream report. They run one after another, so one record serves all.
type Slot struct {
	flag   cuda.DevicePtr
	record *record
	base   uint64 // of the tickets: at random, so that none is what the flag has been left with
}

// Argument returns what to give the launch that will be a point.
func (s *Slot) Argument(p order.Point, tag uint64) Argument {
	return Argument{s.flag, address(s.record), s.base + p.Number(), tag}
}

// Take implements [order.Probe].
func (s *Slot) Take() (number uint64, cause func() error) {
	ticket := s.record.ticket.Load()
	if ticket == 0 {
		return 0, nil
	}
	tag, words := s.record.tag, s.record.words
	s.record.ticket.Store(0)
	if number = ticket - s.base; number >= 1<<56 { // other code has launched a graph of ours
		number = 0
	}
	return number, sync.OnceValue(func() (err error) {
		if describe, ok := describers.Load(tag); ok {
			err = describe.(func(Words) error)(words)
		}
		if err == nil {
			err = fmt.Errorf("core: a kernel failed, and reported %#x", words)
		}
		return err
	})
}

// Board is a device's slots and pages. Their memory is kept for as long as the device, since freeing it waits for all kernels.
type Board struct {
	device  *order.Device
	forward cuda.Function
	module  atomic.Uintptr // until its flags are in use

	mu    sync.Mutex // guards the rest
	slots []*Slot
	pages []*page
	flags []cuda.DevicePtr
	host  []unsafe.Pointer
}

// Slots are made so many at a time. The flags of the first are a variable, which a device has even when its memory is all taken.
const step, firstFlags = 1024, "cudagen_core_flags"

// NewBoard returns an empty board. module has PTX, and forward is its ForwardKernel; or both are 0.
func NewBoard(d *order.Device, module cuda.Module, forward cuda.Function) *Board {
	b := &Board{device: d, forward: forward}
	b.module.Store(uintptr(module))
	d.OnRelease(func() (err error) {
		for _, flags := range b.flags {
			err = errors.Join(err, d.Call(driver.Release, func() error { return cuda.MemFree(flags) }))
		}
		for _, memory := range b.host {
			err = errors.Join(err, d.Call(driver.Release, func() error { return cuda.MemFreeHost(memory) }))
		}
		return err
	})
	return b
}

// pin returns a zero T in pinned memory.
func pin[T any](b *Board) (*T, error) {
	size := unsafe.Sizeof(*(*T)(nil))
	memory, err := driver.Get(b.device.Context, func() (unsafe.Pointer, error) { return cuda.MemHostAlloc(uint64(size), cuda.MemHostAllocPortable) })
	if err != nil {
		return nil, err
	}
	clear(unsafe.Slice((*byte)(memory), size))
	b.mu.Lock()
	defer b.mu.Unlock()
	b.host = append(b.host, memory)
	return (*T)(memory), nil
}

func pop[T any](b *Board, list *[]*T) (item *T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if last := len(*list) - 1; last >= 0 {
		item, *list = (*list)[last], (*list)[:last]
	}
	return item
}

// Take returns an empty slot.
func (b *Board) Take() (*Slot, error) {
	for {
		if s := pop(b, &b.slots); s != nil {
			s.base = 1<<62 | rand.Uint64()>>2
			s.record.ticket.Store(0)
			return s, nil
		}
		if err := b.grow(); err != nil {
			return nil, err
		}
	}
}

func (b *Board) grow() error {
	records, err := pin[[step]record](b)
	if err != nil {
		return err
	}
	module := cuda.Module(b.module.Swap(0))
	flags, err := driver.Get(b.device.Context, func() (flags cuda.DevicePtr, err error) {
		if module == 0 {
			return cuda.MemAlloc(8 * step)
		}
		flags, _, err = cuda.ModuleGetGlobal(module, firstFlags)
		return flags, err
	})
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if module == 0 {
		b.flags = append(b.flags, flags)
	}
	for i := range records {
		b.slots = append(b.slots, &Slot{flag: flags + cuda.DevicePtr(8*i), record: &records[i]})
	}
	return nil
}

// Prepare makes the first slots now.
func (b *Board) Prepare() error {
	s, err := b.Take()
	b.Put(s)
	return err
}

// Counter returns a zero in pinned memory, for as long as the device lasts.
func (b *Board) Counter() (*atomic.Int32, error) {
	s, err := b.Take()
	if err != nil {
		return nil, err
	}
	return (*atomic.Int32)(unsafe.Pointer(s.record)), nil
}

// Put gives back a slot that no kernel is still to use, or nil.
func (b *Board) Put(s *Slot) {
	if s != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.slots = append(b.slots, s)
	}
}
