package core

import (
	"context"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/memory"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/core/internal/refcount"
	"github.com/cudagen/cudagen/core/internal/trace"
	"github.com/cudagen/cudagen/generated/cuda"
)

// block is the state of one allocation, which its Buffer and every view share. Blocks are recycled, so that allocating
// makes no garbage. The generation of refs tells a Buffer that its block has moved on;
// the other fields may be read only by a holder.
type block struct {
	refs refcount.Count
	Allocation
	size   uint64
	home   *Stream                // that allocated it; all of its work counts as using the block, so that it need not be noted
	device *Device                // whose memory or pool this is; held, unless the block is direct
	direct bool                   // Free is that of a pool or a cache, with no wrapper
	cache  *Cache                 // if it is direct and from one
	host   unsafe.Pointer         // where the host sees it, if that is not at Ptr
	freeOn *Stream                // the one that CloseOn named
	traced *trace.Record[subject] // what the leak tracers know of it

	uses   memory.Uses
	solo   atomic.Pointer[Stream]                    // home, except for graph memory; it may be read without a hold
	keptBy atomic.Pointer[capture]                   // one of those that hold it, to spare a lock
	ticket atomic.Pointer[cuda.MemPoolPtrExportData] // once it has been exported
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

// open returns the region of a block that has just been given an allocation, in the order of a stream. It is small enough to be
// inlined, since passing a region costs as much as the rest of a cache hit.
func (b *block) open(s *Stream, size uint64) region {
	return region{b, b.Ptr, size, traits{generation: b.begin(s, size), kind: b.Kind}}
}

func (b *block) begin(s *Stream, size uint64) refcount.Generation {
	if b.home, b.size, b.uses.Born = s, size, s.record.End(); b.capture != nil {
		b.uses.Born, s = order.Point{}, nil // it has no memory until a launch, and each allocates it anew
	}
	if b.solo.Load() != s {
		b.solo.Store(s)
	}
	if tracers.Running() != nil {
		b.track()
	}
	if b.home.record.Observed() {
		b.observe(1)
	}
	return b.refs.Generation()
}

// observe tells a timeline that the block has been opened, or with -1 closed.
func (b *block) observe(sign int64) {
	if b.Free != nil && !b.virtual {
		b.home.record.ObserveSize(uint8(b.Kind), sign*int64(b.size))
	}
}

// isHome reports whether the block needs no ordering on a stream.
func (b *block) isHome(s *Stream) bool { return b.solo.Load() == s }

// lastUses returns the points after which no work that has been submitted uses the block.
func (b *block) lastUses() []order.Point {
	return b.uses.Points(append(make([]order.Point, 0, 4), b.home.record.End()))
}

// settle waits for those, and reports a failure of the work before them.
func (b *block) settle(ctx context.Context) error {
	var histories []order.History
	for _, p := range b.lastUses() {
		if histories = append(histories, p.History()); !p.Finished() {
			p.TryMark() // so that waiting for one adds no later work to the next
		}
	}
	for _, h := range histories {
		if err := h.Wait(ctx); err != nil {
			return errWaiting(ctx, err)
		}
	}
	return nil
}

func (r region) open() bool { return r.block != nil && r.block.refs.OpenAt(r.generation) }

// check returns the error of a region that is not open.
func (r region) check() error {
	switch {
	case r.block == nil:
		return r.errNoBlock()
	case !r.open():
		return errClosed("buffer")
	}
	return nil
}

// hold adds a holder to an open region. block.drop must follow.
func (r region) hold() error {
	if r.block == nil {
		return r.errNoBlock()
	}
	if !r.block.refs.UseAt(r.generation) {
		return errClosed("buffer")
	}
	return nil
}

// holdFor is hold for work on a stream, and checks that the memory exists.
func (r region) holdFor(s *Stream) error {
	if s == nil || s.device == nil {
		return s.errUnopened()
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
	if err == nil && r.block.home != s {
		if err = r.block.reachableFrom(s.device); err != nil {
			r.block.drop()
		}
	}
	return err
}

func (b *block) reachableFrom(d *Device) error {
	if b.size == 0 || b.device.is(d) || b.Kind == ManagedMemory || b.Kind == PinnedMemory && b.pool == nil {
		return nil
	}
	if b.pool != nil {
		if granted, err := b.pool.accessibleFrom(d); granted || err != nil {
			return err
		}
	}
	return errorf(ErrMismatch, "the buffer belongs to device %d and the stream to device %d; copy it over, or use a pool and Pool.SetPeerAccess",
		b.device.info.Ordinal, d.info.Ordinal)
}

func dropAll(blocks []*block) {
	for _, b := range blocks {
		b.drop()
	}
}
