package staging

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/core/internal/staging/bulk"
	"github.com/cudagen/cudagen/core/internal/staging/pinned"
	"github.com/cudagen/cudagen/core/internal/staging/workers"
	"github.com/cudagen/cudagen/generated/cuda"
)

// The device wants large copies, as each costs it microseconds besides its bytes. The processors want small ones, to share them out.
const (
	taskSize         = 256 << 10
	bytesPerHelper   = 1 << 20  // what is worth a further goroutine
	uncachedFrom     = 16 << 20 // of downloads: a smaller slice may be in the processors' caches, or be wanted there
	largestLonePiece = 1 << 20  // of a transfer with no helpers
	maxPieces        = 16
)

// More helpers than this slow the device's copy, which shares the host's memory with them.
var maxHelpers = [...]int{Up: 14, Down: 10}

// Transfer moves a range that no earlier work is still to use. It goes in pieces of a chunk each, with two stages: the device's copy,
// on a stream that has no user's work, and the host's, which workers share. Only the caller calls the driver.
type Transfer struct {
	Way    Direction
	Ptr    cuda.DevicePtr
	Size   uint64
	Pinned unsafe.Pointer // where the host sees the range, if that is pinned memory
	Check  func() error   // is asked before each piece

	Host []byte
	// Exchange takes the place of Host. It reads into a part of the range's bytes, or writes from it, and may take any time.
	Exchange func(part []byte, offset uint64) (int, error)
	Parallel bool // the host's side may be moved in any order

	// Running is set if the transfer has been given up, by a panic too, and some of its copies may still be running.
	Running order.Point

	ctx                    context.Context
	staging                *Staging
	workers                *workers.Group[part]
	pieces                 [maxPieces]piece
	ended, switched, begun int    // how many pieces have got that far
	next                   uint64 // the offset of the piece to begin

	reached atomic.Uint64 // all that lies before it has been moved, or will be
	mu      sync.Mutex    // held to lower reached
	err     error         // why that is not the end
}

// part is memory that stands for the range's bytes at an offset.
type part struct {
	bytes  []byte
	offset uint64
}

type piece struct {
	part
	chunk pinned.Chunk // unless the part is the range's own memory
	copy  order.Point
	tasks workers.Batch
}

// Run makes a transfer, and returns how many bytes it has moved.
func (t *Staging) Run(ctx context.Context, p *Transfer) (uint64, error) {
	p.ctx, p.staging = ctx, t
	helpers, depth, pieceSize, largest := 0, 2, uint64(taskSize), uint64(pinned.SlabSize)
	if p.Exchange != nil {
		largest /= 2 // its share is the smaller
	}
	if p.Parallel {
		helpers, depth = min(int((p.Size-1)/bytesPerHelper), maxHelpers[p.Way], runtime.GOMAXPROCS(0)-1), maxPieces
	}
	if helpers == 0 {
		largest = largestLonePiece
	}
	for pieceSize < largest && p.Size >= 32*pieceSize {
		pieceSize *= 2
	}
	p.reached.Store(p.Size)
	p.workers = workers.Start(helpers, int(min(p.Size, maxPieces*pieceSize)/taskSize)+1, p.move)
	func() {
		defer p.abandon() // also if Exchange panics
		for p.ended < p.begun || p.next < p.reached.Load() {
			if err := p.step(depth, pieceSize); err != nil {
				p.stop(p.oldest(), err)
				return
			}
		}
	}()
	return p.reached.Load(), p.err
}

// oldest returns the offset of the first piece that has not ended.
func (p *Transfer) oldest() uint64 {
	if p.ended == p.begun {
		return p.next
	}
	return p.pieces[p.ended%maxPieces].offset
}

// step does the most urgent thing, which is to keep the device busy.
func (p *Transfer) step(depth int, pieceSize uint64) error {
	if err := p.ctx.Err(); err != nil {
		return err
	}
	first, second := &p.pieces[p.switched%maxPieces], &p.pieces[p.ended%maxPieces]
	inFirst, inSecond := p.switched < p.begun, p.ended < p.switched
	if inFirst && p.stageDone(first, p.Way == Up) {
		p.switched++
		return p.beginStage(first, p.Way == Down)
	}
	if inSecond && p.stageDone(second, p.Way == Down) {
		second.chunk.Put()
		p.ended++
		return nil
	}
	if p.next < p.reached.Load() && p.begun-p.ended < depth {
		if err := p.beginPiece(min(pieceSize, p.Size-p.next)); !errors.Is(err, pinned.ErrNone) {
			return err
		}
	}
	switch {
	case p.workers.Watch(p.begun + p.switched + p.ended):
		return nil
	case p.Way == Up && inFirst, p.Way == Down && inSecond:
		p.workers.Help()
		return nil
	case p.Way == Up:
		return second.copy.Wait(p.ctx)
	}
	return first.copy.Wait(p.ctx)
}

func (p *Transfer) stageDone(l *piece, onHost bool) bool {
	if onHost {
		return l.tasks.Done()
	}
	return l.copy.Poll()
}

func (p *Transfer) beginStage(l *piece, onHost bool) (err error) {
	bytes := l.bytes[:min(uint64(len(l.bytes)), max(p.reached.Load(), l.offset)-l.offset)]
	if !onHost {
		if len(bytes) > 0 && p.Pinned == nil {
			l.copy, err = p.staging.copyAside(p.Ptr+cuda.DevicePtr(l.offset), bytes, p.Way)
		}
		return err
	}
	for at := 0; at < len(bytes); at += taskSize {
		p.workers.Add(&l.tasks, part{bytes[at:min(at+taskSize, len(bytes))], l.offset + uint64(at)})
	}
	return nil
}

// beginPiece returns pinned.ErrNone if a chunk has to come back from an earlier piece first.
func (p *Transfer) beginPiece(size uint64) (err error) {
	if err := p.Check(); err != nil {
		return err
	}
	l := &p.pieces[p.begun%maxPieces]
	if l.offset, l.chunk, l.copy = p.next, (pinned.Chunk{}), (order.Point{}); p.Pinned != nil {
		l.bytes = unsafe.Slice((*byte)(unsafe.Add(p.Pinned, p.next)), size)
	} else if l.chunk, err = p.take(int(size)); errors.Is(err, pinned.ErrNone) && p.ended == p.begun {
		return p.moveUnpinned(size)
	} else if l.bytes = l.chunk.Bytes; err != nil {
		return err
	}
	p.begun++
	p.next += size
	return p.beginStage(l, p.Way == Up)
}

// take returns a chunk. It waits for one only while it holds none, and only for those that are bound to come back.
func (p *Transfer) take(size int) (pinned.Chunk, error) {
	switch staging := p.staging; {
	case p.Exchange != nil:
		return staging.Borrow(p.ctx, size)
	case p.ended < p.begun:
		return staging.moving.TryTake(p.ctx, size)
	default:
		return staging.moving.Take(p.ctx, size)
	}
}

// moveUnpinned moves the next bytes without a chunk. A reader or writer gets Go memory, which is then transferred as any slice is.
// A slice has none only if the system has no memory to pin, and is left to the driver.
func (p *Transfer) moveUnpinned(size uint64) (err error) {
	ptr := p.Ptr + cuda.DevicePtr(p.next)
	if p.Exchange == nil {
		err = p.staging.InPlace(ptr, p.Host[p.next:][:size], p.Way)
	} else {
		spare := part{make([]byte, size), p.next}
		if p.Way == Up {
			p.move(spare)
			size = min(size, p.reached.Load()-p.next)
		}
		if size > 0 {
			inner := &Transfer{Way: p.Way, Ptr: ptr, Size: size, Check: p.Check, Host: spare.bytes[:size], Parallel: true}
			_, err = p.staging.Run(p.ctx, inner)
			p.Running = inner.Running
		}
		if err == nil && p.Way == Down {
			p.move(spare)
		}
	}
	if err == nil {
		p.next += size
	}
	return err
}

// move fills a part from the caller's side, or empties it there.
func (p *Transfer) move(t part) {
	switch {
	case t.offset >= p.reached.Load():
	case p.Exchange != nil:
		if n, err := p.Exchange(t.bytes, t.offset); err != nil {
			p.stop(t.offset+uint64(n), err)
		}
	default:
		dst, src := t.bytes, p.Host[t.offset:]
		if p.Way == Down {
			dst, src = src, dst
		}
		if p.Way == Up || p.Size >= uncachedFrom { // the device is slow to read what other processors have cached
			bulk.Copy(dst, src)
		} else {
			copy(dst, src)
		}
	}
}

// stop ends the transfer at an offset, unless it ends before that already.
func (p *Transfer) stop(offset uint64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if offset < p.reached.Load() || p.err == nil {
		p.reached.Store(offset)
		p.err = err
	}
}

// abandon gives up the pieces that have not ended, without waiting for their copies.
func (p *Transfer) abandon() {
	if p.workers.Stop(); p.ended == p.begun {
		return
	}
	for i := p.ended; i < p.begun; i++ {
		if last := p.pieces[i%maxPieces].copy; !last.Finished() {
			p.Running = last
		}
	}
	p.staging.device.Later([]order.Point{p.Running}, func() error {
		for ; p.ended < p.begun; p.ended++ {
			p.pieces[p.ended%maxPieces].chunk.Put()
		}
		return nil
	})
}
