package core

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/bulk"
	"github.com/cudagen/cudagen/core/internal/crew"
	"github.com/cudagen/cudagen/core/internal/pinned"
	"github.com/cudagen/cudagen/generated/cuda"
)

// The device wants large copies, as each costs it microseconds besides its bytes. The processors want small ones, to share them out.
const (
	taskSize       = 256 << 10
	bytesPerHelper = 1 << 20
	uncachedFrom   = 16 << 20 // of downloads: a smaller slice may be in the processors' caches, or be wanted there
	largestLoneLeg = 1 << 20  // of a transfer with no helpers
	maxLegs        = 16
)

// More helpers than this slow the device's copy, which shares the host's memory with them.
var maxHelpers = [...]int{up: 14, down: 10}

// pipeline moves a region, which the caller holds, once its stream has got there. It goes in legs of a chunk each, with two stages:
// the device's copy, on a stream that has no user's work, and the host's, which a crew shares. Only the caller calls the driver.
type pipeline struct {
	ctx    context.Context
	stream *Stream
	region region
	way    direction

	host []byte
	// exchange takes the place of host. It reads into a part of the region's bytes, or writes from it, and may take any time.
	exchange func(part []byte, offset uint64) (int, error)

	side                   cuda.Stream
	crew                   *crew.Crew[part]
	legs                   [maxLegs]leg
	ended, switched, begun int    // how many legs have got that far
	next                   uint64 // the offset of the leg to begin

	reached atomic.Uint64 // all that lies before it has been moved, or will be
	mu      sync.Mutex    // held to lower reached
	err     error         // why that is not the end
}

// part is memory that stands for the region's bytes at an offset.
type part struct {
	bytes  []byte
	offset uint64
}

type leg struct {
	part
	flight // with no marker if the part is the region's own memory
	tasks  crew.Batch
}

// transferNow copies a slice to or from a region that no earlier work is still to use.
func (s *Stream) transferNow(ctx context.Context, r region, host []byte, way direction) error {
	p := &pipeline{ctx: ctx, stream: s, region: r, way: way, host: host}
	return p.run(true)
}

func (p *pipeline) run(parallel bool) (err error) {
	d, size := p.stream.device, p.region.size
	if p.region.kind != PinnedMemory {
		if p.side, err = d.staging.stream(d, p.way); err != nil {
			return err
		}
	}
	helpers, depth, legSize, largest := 0, 2, uint64(taskSize), uint64(pinned.SlabSize)
	if p.exchange != nil {
		largest /= 2 // its share is the smaller
	}
	if parallel {
		helpers, depth = min(int((size-1)/bytesPerHelper), maxHelpers[p.way], runtime.GOMAXPROCS(0)-1), maxLegs
	}
	if helpers == 0 {
		largest = largestLoneLeg
	}
	for legSize < largest && size >= 32*legSize {
		legSize *= 2
	}
	p.reached.Store(size)
	p.crew = crew.Start(helpers, int(min(size, maxLegs*legSize)/taskSize)+1, p.move)
	func() {
		defer p.abandon() // also if exchange panics
		for p.ended < p.begun || p.next < p.reached.Load() {
			if err := p.step(depth, legSize); err != nil {
				p.stop(p.oldest(), err)
				return
			}
		}
	}()
	return p.err
}

// oldest returns the offset of the first leg that has not ended.
func (p *pipeline) oldest() uint64 {
	if p.ended == p.begun {
		return p.next
	}
	return p.legs[p.ended%maxLegs].offset
}

// step does the most urgent thing, which is to keep the device busy.
func (p *pipeline) step(depth int, legSize uint64) error {
	if err := p.ctx.Err(); err != nil {
		return err
	}
	first, second := &p.legs[p.switched%maxLegs], &p.legs[p.ended%maxLegs]
	inFirst, inSecond := p.switched < p.begun, p.ended < p.switched
	if inFirst && p.stageDone(first, p.way == up) {
		p.switched++
		return p.beginStage(first, p.way == down)
	}
	if inSecond && p.stageDone(second, p.way == down) {
		if second.marker != nil {
			second.Release()
		}
		p.ended++
		return nil
	}
	if p.next < p.reached.Load() && p.begun-p.ended < depth {
		if err := p.beginLeg(min(legSize, p.region.size-p.next)); !errors.Is(err, pinned.ErrNone) {
			return err
		}
	}
	switch {
	case p.crew.Watch(p.begun + p.switched + p.ended):
		return nil
	case p.way == up && inFirst, p.way == down && inSecond:
		p.crew.Help()
		return nil
	case p.way == up:
		return second.marker.park(p.ctx)
	}
	return first.marker.park(p.ctx)
}

func (p *pipeline) stageDone(l *leg, onHost bool) bool {
	if onHost {
		return l.tasks.Done()
	}
	return l.marker == nil || l.marker.reached()
}

func (p *pipeline) beginStage(l *leg, onHost bool) error {
	bytes := l.bytes[:min(uint64(len(l.bytes)), max(p.reached.Load(), l.offset)-l.offset)]
	if !onHost {
		return p.submit(part{bytes, l.offset}, l.marker)
	}
	for at := 0; at < len(bytes); at += taskSize {
		p.crew.Add(&l.tasks, part{bytes[at:min(at+taskSize, len(bytes))], l.offset + uint64(at)})
	}
	return nil
}

// beginLeg returns pinned.ErrNone if a chunk has to come back from an earlier leg first.
func (p *pipeline) beginLeg(size uint64) error {
	r, l := p.region.sub(p.next, size), &p.legs[p.begun%maxLegs]
	if err := r.check(); err != nil {
		return err
	}
	if l.offset, l.flight = p.next, (flight{}); r.kind == PinnedMemory {
		l.bytes = unsafe.Slice((*byte)(r.hostPointer()), size)
	} else {
		chunk, err := p.take(int(size))
		if errors.Is(err, pinned.ErrNone) && p.ended == p.begun {
			return p.moveUnpinned(r)
		}
		if err == nil {
			l.flight, err = p.stream.device.newFlight(chunk)
		}
		if l.bytes = chunk.Bytes; err != nil {
			return err
		}
	}
	p.begun++
	p.next += size
	return p.beginStage(l, p.way == up)
}

// take returns a chunk. It waits for one only while it holds none, and only for those that are bound to come back.
func (p *pipeline) take(size int) (pinned.Chunk, error) {
	switch staging := &p.stream.device.staging; {
	case p.exchange != nil:
		return staging.takeQueued(p.ctx, size)
	case p.ended < p.begun:
		return staging.moving.TryTake(p.ctx, size)
	default:
		return staging.moving.Take(p.ctx, size)
	}
}

// moveUnpinned moves the next bytes without a chunk. A reader or writer gets Go memory, which is then transferred as any slice is.
// A slice has none only if the system has no memory to pin, and is left to the driver.
func (p *pipeline) moveUnpinned(r region) (err error) {
	if p.exchange == nil {
		var f flight
		if f, err = p.stream.device.newFlight(pinned.Chunk{}); err == nil {
			err = errors.Join(p.submit(part{p.host[p.next:][:r.size], p.next}, f.marker), f.land())
		}
	} else {
		spare := part{make([]byte, r.size), p.next}
		if p.way == up {
			p.move(spare)
			r.size = min(r.size, p.reached.Load()-p.next)
		}
		if r.size > 0 {
			err = p.stream.transferNow(p.ctx, r, spare.bytes[:r.size], p.way)
		}
		if err == nil && p.way == down {
			p.move(spare)
		}
	}
	if err == nil {
		p.next += r.size
	}
	return err
}

// move fills a part from the caller's side, or empties it there.
func (p *pipeline) move(t part) {
	switch {
	case t.offset >= p.reached.Load():
	case p.exchange != nil:
		if n, err := p.exchange(t.bytes, t.offset); err != nil {
			p.stop(t.offset+uint64(n), err)
		}
	default:
		dst, src := t.bytes, p.host[t.offset:]
		if p.way == down {
			dst, src = src, dst
		}
		if p.way == up || p.region.size >= uncachedFrom { // the device is slow to read what other processors have cached
			bulk.Copy(dst, src)
		} else {
			copy(dst, src)
		}
	}
}

func (p *pipeline) submit(t part, m *marker) error {
	if len(t.bytes) == 0 || m == nil {
		return nil
	}
	d := p.stream.device
	return errors.Join(
		d.call(func() error { return copyHost(p.region.ptr+cuda.DevicePtr(t.offset), t.bytes, p.way, p.side) }),
		twice(func() error { return d.call(func() error { return m.recordOn(p.side) }) }),
	)
}

// stop ends the transfer at an offset, unless it ends before that already.
func (p *pipeline) stop(offset uint64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if offset < p.reached.Load() || p.err == nil {
		p.reached.Store(offset)
		p.err = err
	}
}

// abandon gives up the legs that have not ended, whose copies may still be running. A cancelled transfer does not wait for those:
// the stream's later work does, and so does the buffer's free.
func (p *pipeline) abandon() {
	p.crew.Stop()
	s, b := p.stream, p.region.block
	for ; p.ended < p.begun; p.ended++ {
		switch f := p.legs[p.ended%maxLegs].flight; {
		case f.marker == nil:
		case p.ctx.Err() == nil || f.marker.reached() || s.waitFor(f.marker) != nil:
			warn(f.land())
		default:
			s.refs.Retain()
			b.refs.Retain()
			go func() {
				warn(f.land())
				b.drop()
				s.drop()
			}()
		}
	}
}
