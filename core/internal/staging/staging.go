// Package staging moves Go memory to and from the device through pinned memory, since the driver's own copy of it holds up every
// other call in the process.
//
// It never queues a copy behind work that may be long: until that work had ended, the copy would hold up every stream's downloads.
package staging

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/observe"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/core/internal/staging/pinned"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Direction is which way a transfer goes.
type Direction uint8

// The directions.
const (
	Up Direction = iota // to the device
	Down
)

func (way Direction) String() string { return [...]string{Up: "upload", Down: "download"}[way] }

// A device's pinned memory is in two shares, so that nothing which stalls can keep a transfer from getting some.
const (
	queuedShare = 16 << 20 // may wait behind unfinished work, or be lent to a user's reader or writer
	movingShare = 32 << 20 // is held only while its bytes move

	askFrom = 1 << 20 // until so much waits to come back, the users' own waits are left to show that it can
)

// Staging is what a device needs to copy Go memory.
type Staging struct {
	device         *order.Device
	queued, moving *pinned.Arena
	aside          [2]order.Stream // for each direction, one that has nothing but the copies of transfers
	kernels        [2]cuda.Function

	returned      func() chan loan // has room for every chunk of the queued share
	returnedBytes atomic.Int64
	collecting    sync.Mutex

	mu       sync.Mutex // guards download
	download order.Point
}

// loan is a chunk that comes back at a point.
type loan struct {
	chunk pinned.Chunk
	until order.Point
}

// New makes what would hold up running requests if it were made later, except for the pinned memory. kernels may be 0.
func New(d *order.Device, up, down cuda.Function) (*Staging, error) {
	t := &Staging{device: d, kernels: [2]cuda.Function{Up: up, Down: down}}
	t.queued, t.moving = pinned.New(queuedShare, t.pin), pinned.New(movingShare, t.pin)
	t.returned = sync.OnceValue(func() chan loan { return make(chan loan, queuedShare/pinned.PageSize) })
	d.OnRelease(func() (err error) {
		for _, slab := range append(t.queued.Slabs(), t.moving.Slabs()...) {
			err = errors.Join(err, d.Call(driver.Release, func() error { return cuda.MemFreeHost(unsafe.Pointer(&slab[0])) }))
		}
		return err
	})
	return t, errors.Join(d.OpenInternal(&t.aside[Up]), d.OpenInternal(&t.aside[Down]))
}

func (t *Staging) pin() ([]byte, error) {
	memory, err := driver.Get(t.device.Context, func() (unsafe.Pointer, error) { return cuda.MemHostAlloc(pinned.SlabSize, 0) })
	switch {
	case errors.Is(err, cuda.ErrOutOfMemory):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return unsafe.Slice((*byte)(memory), pinned.SlabSize), nil
}

// PinAll pins both shares now.
func (t *Staging) PinAll() error { return errors.Join(t.queued.Fill(), t.moving.Fill()) }

// Borrow returns a chunk of the queued share, or pinned.ErrNone.
func (t *Staging) Borrow(ctx context.Context, size int) (pinned.Chunk, error) {
	switch waiting := t.returnedBytes.Load(); {
	case waiting > askFrom:
		t.collect()
	case waiting > 0 && t.collecting.TryLock(): // while there is room one caller does it for all, who would only contend
		t.collect()
		t.collecting.Unlock()
	}
	return t.queued.TryTake(ctx, size)
}

// collect puts back the chunks whose points have finished, until it has met two that have not.
func (t *Staging) collect() {
	returned := t.returned()
	for misses := 0; misses < min(2, len(returned)); { // those go to the back, so that stalled work hides nothing for long
		select {
		case l := <-returned:
			if l.until.Finished() || t.returnedBytes.Load() > askFrom && ask(l.until) {
				t.returnedBytes.Add(-l.chunk.Held())
				l.chunk.Put()
			} else {
				returned <- l
				misses++
			}
		default:
		}
	}
}

func ask(p order.Point) bool {
	p.TryMark()
	return p.Poll()
}

// Return gives back a borrowed chunk, which is neither reused nor freed until a point has finished.
func (t *Staging) Return(chunk pinned.Chunk, until order.Point) {
	if until.Finished() {
		chunk.Put()
		return
	}
	t.returnedBytes.Add(chunk.Held())
	t.returned() <- loan{chunk, until}
}

// ErrMustWait is the error of a copy that cannot be queued behind its stream's work.
var ErrMustWait = errors.New("the stream's work may be long")

// Queue submits a copy to or from a chunk, on a user's stream whose submit lock is held.
//
// Behind long work a kernel moves the bytes. That blocks one of the eight hardware queues until the work ends, which an upload risks
// since it must not wait. Of downloads only one at a time does, and none behind a stall: it spares a lone caller a second wait.
func (t *Staging) Queue(s *order.Stream, ptr cuda.DevicePtr, chunk []byte, way Direction) error {
	op := observe.Op{Kind: observe.Copy, Name: way.String(), Bytes: uint64(len(chunk))}
	switch behind := s.Behind(); {
	case behind == order.Short:
		return s.Observe(op).End(s.Call(0, func() error { return copyHost(ptr, chunk, way, s.Handle) }))
	case t.kernels[way] == 0, way == Down && (behind == order.Stalled || !t.claimDownload(s.Next())):
		return ErrMustWait
	}
	return s.Observe(op).End(s.Call(0, func() error { return launchCopy(t.kernels[way], ptr, chunk, way, s.Handle) }))
}

// claimDownload reports whether the download that will be a point is the only one that is queued behind long work.
func (t *Staging) claimDownload(p order.Point) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.download.Finished() {
		return false
	}
	t.download = p
	return true
}

// copyAside submits a copy on the direction's own stream, with an event.
func (t *Staging) copyAside(ptr cuda.DevicePtr, host []byte, way Direction) (order.Point, error) {
	s := &t.aside[way]
	s.Lock()
	defer s.Unlock()
	err := s.Call(0, func() error { return copyHost(ptr, host, way, s.Handle) })
	end := s.Advance(order.Short)
	return end, errors.Join(err, s.Mark(end))
}

// InPlace copies the caller's own memory, which cannot be called back, once no earlier work is still to use the range.
// If its end cannot be learnt in two tries, the context is ruined and nothing runs in it.
func (t *Staging) InPlace(ptr cuda.DevicePtr, host []byte, way Direction) error {
	defer runtime.KeepAlive(host)
	end, err := t.copyAside(ptr, host, way)
	return errors.Join(err, driver.Twice(func() error { return end.Wait(context.Background()) }))
}

func copyHost(ptr cuda.DevicePtr, host []byte, way Direction, stream cuda.Stream) error {
	if way == Up {
		return cuda.MemcpyHtoDAsync(ptr, unsafe.Pointer(&host[0]), uint64(len(host)), stream)
	}
	return cuda.MemcpyDtoHAsync(unsafe.Pointer(&host[0]), ptr, uint64(len(host)), stream)
}
