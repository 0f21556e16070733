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

	mu    sync.Mutex // guards the rest
	slots []*Slot
	pages []*page
	flags []cuda.DevicePtr
	host  []unsafe.Pointer
}

// NewBoard returns an empty board. forward is ForwardKernel, or 0.
func NewBoard(d *order.Device, forward cuda.Function) *Board {
	b := &Board{device: d, forward: forward}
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

// pin returns a zero T in pinned memory. mu is held.
func pin[T any](b *Board) (*T, error) {
	size := unsafe.Sizeof(*(*T)(nil))
	memory, err := driver.Get(b.device.Context, func() (unsafe.Pointer, error) { return cuda.MemHostAlloc(uint64(size), cuda.MemHostAllocPortable) })
	if err != nil {
		return nil, err
	}
	b.host = append(b.host, memory)
	clear(unsafe.Slice((*byte)(memory), size))
	return (*T)(memory), nil
}

// Take returns an empty slot.
func (b *Board) Take() (*Slot, error) {
	const step = 1024
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.slots) == 0 {
		flags, err := driver.Get(b.device.Context, func() (cuda.DevicePtr, error) { return cuda.MemAlloc(8 * step) })
		if err != nil {
			return nil, err
		}
		b.flags = append(b.flags, flags)
		records, err := pin[[step]record](b)
		if err != nil {
			return nil, err
		}
		for i := range records {
			b.slots = append(b.slots, &Slot{flag: flags + cuda.DevicePtr(8*i), record: &records[i]})
		}
	}
	s := b.slots[len(b.slots)-1]
	b.slots, s.base = b.slots[:len(b.slots)-1], 1<<62|rand.Uint64()>>2
	s.record.ticket.Store(0)
	return s, nil
}

// Put gives back a slot that no kernel is still to use, or nil.
func (b *Board) Put(s *Slot) {
	if s != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.slots = append(b.slots, s)
	}
}
