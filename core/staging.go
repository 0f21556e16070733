package core

import (
	"context"
	"errors"
	"sync"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/pending"
	"github.com/cudagen/cudagen/core/internal/pinned"
	"github.com/cudagen/cudagen/generated/cuda"
)

// A device's pinned memory for transfers is in two shares, so that nothing which stalls can keep a transfer from getting some.
const (
	queuedShare = 16 << 20 // may wait behind unfinished work, or be lent to a user's reader or writer
	movingShare = 32 << 20 // is held only while its bytes move
)

// staging is what a device needs to copy Go memory. The driver's own copy of it would hold up every other call in the process.
type staging struct {
	queued, moving *pinned.Arena
	unwatched      pending.Queue[queuedFlight] // of queued chunks whose transfer has returned

	mu      sync.Mutex     // guards streams
	streams [2]cuda.Stream // for each direction, one that has nothing but the copies of moving chunks
}

// flight is a copy to or from a chunk, which is neither reused nor freed until the marker is reached.
type flight struct {
	chunk  pinned.Chunk
	marker *marker
}

// queuedFlight is a stream's flight that nobody waits for. A later wait for the stream spares the driver a query.
type queuedFlight struct {
	flight
	stream *Stream
	number uint64
}

func (f queuedFlight) Done() bool {
	return f.number <= f.stream.chunksCopied.Load() || f.marker.reached()
}

func (f flight) Release() {
	f.chunk.Put()
	f.marker.drop()
}

// newFlight takes over a chunk.
func (d *Device) newFlight(chunk pinned.Chunk) (flight, error) {
	m, err := d.newMarker()
	if err != nil {
		chunk.Put()
	}
	return flight{chunk, m}, err
}

// land releases a flight once it has ended. If that cannot be learnt in two tries, the context is ruined and nothing runs in it.
func (f flight) land() error {
	defer f.Release()
	return twice(func() error { return f.marker.park(context.Background()) })
}

func (d *Device) pinSlab() ([]byte, error) {
	memory, err := create(d, func() (unsafe.Pointer, error) { return cuda.MemHostAlloc(pinned.SlabSize, 0) })
	switch {
	case errors.Is(err, cuda.ErrOutOfMemory):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return unsafe.Slice((*byte)(memory), pinned.SlabSize), nil
}

// takeQueued returns a chunk of the queued share, or pinned.ErrNone.
func (t *staging) takeQueued(ctx context.Context, size int) (pinned.Chunk, error) {
	t.unwatched.Sweep()
	return t.queued.TryTake(ctx, size)
}

func (t *staging) stream(d *Device, way direction) (_ cuda.Stream, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.streams[way] == 0 {
		t.streams[way], err = d.createStream(0)
	}
	return t.streams[way], err
}

// close is for a device that has no holder left.
func (t *staging) close(d *Device) (err error) {
	for _, f := range t.unwatched.Drain() {
		err = errors.Join(err, f.land())
	}
	for _, stream := range t.streams {
		if stream != 0 {
			err = errors.Join(err, d.dispose(func() error { return cuda.StreamDestroy(stream) }))
		}
	}
	for _, slab := range append(t.queued.Slabs(), t.moving.Slabs()...) {
		err = errors.Join(err, d.dispose(func() error { return cuda.MemFreeHost(unsafe.Pointer(&slab[0])) }))
	}
	return err
}
