package core

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/refcount"
	"github.com/cudagen/cudagen/core/internal/userset"
	"github.com/cudagen/cudagen/generated/cuda"
)

// block is the state of one allocation, which its Buffer and every view share. Blocks are recycled, so that allocating
// makes no garbage. The generation of refs tells a Buffer that its block has moved on;
// the other fields may be read only by a holder.
type block struct {
	refs refcount.Count
	Allocation
	size        uint64
	allocStream *Stream        // held
	direct      bool           // Free is that of pool or of cache, with no wrapper
	cache       *Cache         // if it is direct and from one
	host        unsafe.Pointer // where the host sees it, if that is not at Ptr
	freeOn      *Stream        // the one that CloseOn named, while the free waits for other holders; held
	traced      *record        // what the leak tracers know of it

	recent atomic.Pointer[Stream]     // one of users, to spare the lock
	mu     sync.Mutex                 // guards the rest, while the block has holders
	users  *userset.Set[*Stream]      // the other streams that it was used on; held
	ticket *cuda.MemPoolPtrExportData // once it has been exported
	launch *latestLaunch              // of graph memory, once there has been one

	_ [48]byte // fills three cache lines, so that blocks of different goroutines share none
}

var spareBlocks = sync.Pool{New: func() any { return new(block) }}

// region is a range of a block: what a Buffer is, apart from its element type.
// With more than four fields the compiler would keep it in memory, and copying it there would cost more than a cache hit.
type region struct {
	block *block
	ptr   cuda.DevicePtr
	size  uint64
	traits
}

type traits struct {
	generation refcount.Generation
	kind       MemoryKind
	view       bool
}

// newRegion takes over an allocation, and the caller's hold on its stream.
func newRegion(a Allocation, size uint64, s *Stream) region {
	b := spareBlocks.Get().(*block)
	b.Allocation, b.size, b.allocStream = a, size, s
	r := b.whole()
	if a.capture != nil {
		a.capture.allocated(r)
	}
	return r
}

// whole returns the region of a block that has just been given an allocation.
func (b *block) whole() region {
	if tracers.active.Load() != nil {
		b.track()
	}
	return region{b, b.Ptr, b.size, traits{generation: b.refs.Generation(), kind: b.Kind}}
}

func (r region) open() bool { return r.block != nil && r.block.refs.OpenAt(r.generation) }

// check returns the error of a region that is not open.
func (r region) check() error {
	switch {
	case r.block == nil:
		return errNil("buffer")
	case !r.open():
		return errClosed("buffer")
	}
	return nil
}

// hold adds a holder to an open region. block.drop must follow.
func (r region) hold() error {
	if r.block == nil {
		return errNil("buffer")
	}
	if !r.block.refs.UseAt(r.generation) {
		return errClosed("buffer")
	}
	return nil
}

// holdFor is hold for work on a stream, and checks that the memory exists.
func (r region) holdFor(s *Stream) error {
	if s == nil || s.device == nil {
		return errNil("stream")
	}
	if err := r.hold(); err != nil {
		return err
	}
	if c := r.block.capture; c != nil && !c.launched.Load() && s.capture.Load() != c {
		r.block.drop()
		return errorf(ErrCapturing, "the buffer was allocated during a capture, and has no memory until that graph is launched")
	}
	return nil
}

// acquire is holdFor, and checks that the stream's device can reach the memory.
func (r region) acquire(s *Stream) error {
	err := r.holdFor(s)
	if err == nil && r.block.allocStream != s {
		if err = r.block.reachableFrom(s.device); err != nil {
			r.block.drop()
		}
	}
	return err
}

// owner returns the device whose memory or pool this is.
func (b *block) owner() *Device {
	if b.pool != nil {
		return b.pool.device
	}
	return b.allocStream.device
}

func (b *block) reachableFrom(d *Device) error {
	if b.size == 0 || b.owner().is(d) || b.Kind == ManagedMemory || b.Kind == PinnedMemory && b.pool == nil {
		return nil
	}
	if b.pool != nil {
		if granted, err := b.pool.accessibleFrom(d); granted || err != nil {
			return err
		}
	}
	return errorf(ErrMismatch, "the buffer belongs to device %d and the stream to device %d; copy it over, or use a pool and Pool.SetPeerAccess",
		b.owner().info.Ordinal, d.info.Ordinal)
}
