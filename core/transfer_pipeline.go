package core

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/pinned"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Each copy costs the device a few microseconds besides its bytes, and each worker takes tens of them to wake.
const (
	smallestPiece  = 256 << 10
	largestPiece   = 1 << 20
	bytesPerWorker = 1 << 20
	maxWorkers     = 8
)

// pipeline moves a region, which the caller holds, once its stream has got there. Workers take the pieces in order, and each has
// the device copy one while it copies the next itself. The copies go on the device's own streams, behind no user's work.
type pipeline struct {
	ctx    context.Context
	stream *Stream
	region region
	way    direction
	piece  uint64

	host []byte
	// exchange takes the place of host. It reads into a part of the region's bytes, or writes from it, and may take any time.
	exchange func(part []byte, offset uint64) (int, error)

	side cuda.Stream
	next atomic.Uint64 // the offset of the piece to take

	mu      sync.Mutex // guards the rest
	reached uint64     // all that lies before it has been moved, or will be
	err     error      // why that is not the end
}

// leg is a piece on its way.
type leg struct {
	flight
	offset uint64
}

// transferNow copies a slice to or from a region that no earlier work is still to use.
func (s *Stream) transferNow(ctx context.Context, r region, host []byte, way direction) error {
	workers := min(int(r.size/bytesPerWorker), maxWorkers)
	p := &pipeline{ctx: ctx, stream: s, region: r, way: way, host: host, piece: smallestPiece}
	for p.piece < largestPiece && r.size >= 32*p.piece {
		p.piece *= 2
	}
	_, err := p.run(workers)
	return err
}

// run returns how many bytes were moved. One of the workers is the calling goroutine.
func (p *pipeline) run(workers int) (_ uint64, err error) {
	d := p.stream.device
	if p.region.kind != PinnedMemory {
		if p.side, err = d.staging.stream(d, p.way); err != nil {
			return 0, err
		}
	}
	p.reached = p.region.size
	var others sync.WaitGroup
	for range min(workers, runtime.GOMAXPROCS(0)) - 1 {
		others.Go(p.work)
	}
	p.work()
	others.Wait()
	return p.reached, p.err
}

// stop ends the transfer at an offset, if there is an error.
func (p *pipeline) stop(offset uint64, err error) {
	if err == nil {
		return
	}
	p.next.Store(p.region.size)
	p.mu.Lock()
	defer p.mu.Unlock()
	if offset < p.reached || p.err == nil {
		p.reached, p.err = offset, err
	} else if p.ctx.Err() == nil {
		p.err = errors.Join(p.err, err)
	}
}

func (p *pipeline) work() {
	var legs [2]leg
	defer p.abandon(&legs[0]) // if exchange panics
	defer p.abandon(&legs[1])
	for i, more := 0, true; more; i ^= 1 {
		offset := p.next.Add(p.piece) - p.piece
		if more = offset < p.region.size; more {
			legs[i].offset = offset
			p.stop(offset, p.start(&legs[i], &legs[i^1]))
		}
		p.finish(&legs[i^1])
	}
}

// move fills a part from the caller's side, or empties it there, and returns the bytes that it did.
func (p *pipeline) move(part []byte, offset uint64) []byte {
	switch {
	case p.exchange == nil && p.way == up:
		copy(part, p.host[offset:])
	case p.exchange == nil:
		copy(p.host[offset:], part)
	default:
		p.mu.Lock()
		stopped := offset >= p.reached
		p.mu.Unlock()
		if stopped {
			return nil
		}
		n, err := p.exchange(part, offset)
		p.stop(offset+uint64(n), err)
		return part[:n]
	}
	return part
}

func (p *pipeline) start(l, previous *leg) error {
	r := p.region.sub(l.offset, min(p.piece, p.region.size-l.offset))
	if err := errors.Join(p.ctx.Err(), r.check()); err != nil {
		return err
	}
	if r.kind == PinnedMemory {
		p.move(unsafe.Slice((*byte)(r.hostPointer()), r.size), l.offset)
		return nil
	}
	chunk, err := p.take(int(r.size), previous)
	if errors.Is(err, pinned.ErrNone) {
		return p.moveUnpinned(r, l.offset)
	} else if err != nil {
		return err
	}
	if l.flight, err = p.stream.device.newFlight(chunk); err != nil {
		return err
	}
	part := chunk.Bytes
	if p.way == up {
		part = p.move(part, l.offset)
	}
	return p.submit(r.ptr, part, l.marker)
}

// take returns a chunk. It waits for one only once it holds none, and only for those that are bound to come back.
func (p *pipeline) take(size int, previous *leg) (chunk pinned.Chunk, err error) {
	staging := &p.stream.device.staging
	if p.exchange != nil {
		chunk, err = staging.takeQueued(p.ctx, size)
	} else {
		chunk, err = staging.moving.TryTake(p.ctx, size)
	}
	if !errors.Is(err, pinned.ErrNone) {
		return chunk, err
	}
	if p.finish(previous); p.exchange != nil {
		return staging.takeQueued(p.ctx, size)
	}
	return staging.moving.Take(p.ctx, size)
}

// moveUnpinned moves a piece that has no chunk. A reader or writer gets Go memory, which is then transferred as any slice is.
// A slice has none only if the system has no memory to pin, and is left to the driver.
func (p *pipeline) moveUnpinned(r region, offset uint64) error {
	if p.exchange == nil {
		f, err := p.stream.device.newFlight(pinned.Chunk{})
		if err != nil {
			return err
		}
		return errors.Join(p.submit(r.ptr, p.host[offset:][:r.size], f.marker), f.land())
	}
	part := make([]byte, r.size)
	if p.way == up {
		part = p.move(part, offset)
	}
	err := p.stream.transferNow(p.ctx, r.sub(0, uint64(len(part))), part, p.way)
	if err == nil && p.way == down {
		p.move(part, offset)
	}
	return err
}

func (p *pipeline) submit(ptr cuda.DevicePtr, part []byte, m *marker) error {
	if len(part) == 0 {
		return nil
	}
	d := p.stream.device
	return errors.Join(
		d.call(func() error { return copyHost(ptr, part, p.way, p.side) }),
		twice(func() error { return d.call(func() error { return cuda.EventRecord(m.event, p.side) }) }),
	)
}

func (p *pipeline) finish(l *leg) {
	if l.marker == nil {
		return
	}
	if err := l.marker.park(p.ctx); err != nil {
		p.stop(l.offset, err)
		p.abandon(l)
		return
	}
	if p.way == down {
		p.move(l.chunk.Bytes, l.offset)
	}
	l.Release()
	l.flight = flight{}
}

// abandon gives up a leg whose copy may still be running. A cancelled transfer does not wait for that: the stream's later work does,
// and so does the buffer's free.
func (p *pipeline) abandon(l *leg) {
	f, b := l.flight, p.region.block
	if l.flight = (flight{}); f.marker == nil {
		return
	}
	if p.ctx.Err() == nil || p.stream.waitFor(f.marker) != nil {
		warn(f.land())
		return
	}
	p.stream.refs.Retain()
	b.refs.Retain()
	go func() {
		warn(f.land())
		b.drop()
		p.stream.drop()
	}()
}
