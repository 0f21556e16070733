package core

import (
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cudagen/cudagen/generated/cuda"
)

// block is the state of one allocation, which its Buffer and every view share. Blocks are recycled, so that allocating
// makes no garbage. The high half of life's word is a generation, which tells a Buffer that its block has moved on;
// the other fields may be read only by a holder.
type block struct {
	life life
	Allocation
	size   uint64
	home   *Stream        // the one that it was allocated on; held
	direct bool           // Free is that of pool or of cache, with no wrapper
	cache  *Cache         // if it is direct and from one
	host   unsafe.Pointer // where the host sees it, if that is not at Ptr
	freeOn *Stream        // the one that CloseOn named, while the free waits for other holders; held
	tracer *LeakTracer

	recent atomic.Pointer[Stream] // one of users, to spare the lock
	mu     sync.Mutex
	users  []*Stream                  // the other streams that it was used on; held
	ticket *cuda.MemPoolPtrExportData // once it has been exported
	launch *latestLaunch              // of graph memory, once there has been one

	_ [32]byte // fills three cache lines, so that blocks of different goroutines share none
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
	generation uint32
	kind       MemoryKind
	view       bool
}

// newRegion takes over an allocation, and the caller's hold on its stream.
func newRegion(a Allocation, size uint64, home *Stream) region {
	b := spareBlocks.Get().(*block)
	b.Allocation, b.size, b.home = a, size, home
	r := b.whole()
	if a.capture != nil {
		a.capture.allocated(r)
	}
	return r
}

// whole returns the region of a block that has just been given an allocation.
func (b *block) whole() region {
	if tracer := leakTracer.Load(); tracer != nil {
		tracer.add(b)
	}
	return region{b, b.Ptr, b.size, traits{generation: uint32(b.life.state.Load() >> 32), kind: b.Kind}}
}

// live reports whether a state is that of the region's own block, still open.
func (r region) live(state uint64) bool {
	return uint32(state>>32) == r.generation && state&closedBit == 0
}

func (r region) open() bool { return r.block != nil && r.live(r.block.life.state.Load()) }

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
	for {
		state := r.block.life.state.Load()
		if !r.live(state) {
			return errClosed("buffer")
		}
		if r.block.life.state.CompareAndSwap(state, state+oneHolder) {
			return nil
		}
	}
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
	if err == nil && r.block.home != s {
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
	return b.home.device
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

func (b *block) knows(s *Stream) bool {
	if b.recent.Load() == s {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Contains(b.users, s)
}

// introduce makes s a user. The memory may have been another buffer's until a point in the home stream, so s waits for that.
func (b *block) introduce(s *Stream, within *capture) error {
	if err := s.use(); err != nil {
		return err
	}
	if err := s.follow(b.home, within); err != nil {
		s.drop()
		return err
	}
	b.mu.Lock()
	known := slices.Contains(b.users, s)
	if !known {
		b.users = append(b.users, s)
	}
	b.recent.Store(s)
	b.mu.Unlock()
	if known {
		s.drop()
	}
	b.forgetClosedUsers()
	return nil
}

// forgetClosedUsers keeps a buffer that outlives many streams from holding them all: the home stream waits for them instead.
func (b *block) forgetClosedUsers() {
	const keep = 8
	streams := b.streams()
	for _, s := range streams[1:] {
		if len(streams) > keep && s.life.closed() && s.gate.idle() && b.home.follow(s, nil) == nil {
			b.mu.Lock()
			at := slices.Index(b.users, s)
			if at >= 0 {
				b.users = slices.Delete(b.users, at, at+1)
				b.launch.replace(s, b.home)
			}
			b.mu.Unlock()
			if at >= 0 {
				s.drop()
			}
		}
	}
	dropAll(streams)
}

// streams returns the home stream and the users, each held.
func (b *block) streams() []*Stream {
	b.mu.Lock()
	defer b.mu.Unlock()
	streams := append([]*Stream{b.home}, b.users...)
	for _, s := range streams {
		s.life.retain()
	}
	return streams
}

func dropAll[T interface{ drop() }](held []T) {
	for _, h := range held {
		h.drop()
	}
}

// settle blocks until no submitted work uses the block.
func (b *block) settle() error {
	streams := b.streams()
	defer dropAll(streams)
	// The home stream is last, since it may take over from a user at any moment.
	for _, s := range slices.Backward(streams) {
		if err := s.drain(); err != nil {
			return err
		}
	}
	return nil
}
