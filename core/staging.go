package core

import (
	"errors"
	"sync"
	"unsafe"

	"github.com/cudagen/cudagen/generated/cuda"
)

// The driver copies pageable memory through a pinned buffer of its own, on one thread. Staging does the same on several.
// docs/performance.md has the measurements behind these figures.
const (
	chunkSize = 1 << 20 // each copy costs the device 7 µs besides its bytes, and larger ones gain nothing
	maxLanes  = 12
	minLanes  = 2 // one is no faster than the driver
)

// stageFrom is the size from which staging beats the direct call, in spite of the time that threads take to wake.
func stageFrom(way direction) uint64 {
	if way == up {
		return 12 << 20
	}
	return 6 << 20
}

// staging is a device's pinned memory for transfers: at most maxLanes lanes, made when they are first needed.
type staging struct {
	mu   sync.Mutex
	idle []*lane
	made int
}

// lane is what one worker of a transfer uses.
type lane struct{ chunks [2]chunk }

type chunk struct {
	memory []byte
	event  cuda.Event
	busy   bool // the event follows a copy that nobody has waited for
}

// take returns up to n lanes. It never waits for one, since a transfer on a stalled stream could hold them all.
func (s *staging) take(d *Device, n int) ([]*lane, error) {
	s.mu.Lock()
	from := max(len(s.idle)-n, 0)
	lanes := append([]*lane(nil), s.idle[from:]...)
	s.idle = s.idle[:from]
	toMake := min(n-len(lanes), maxLanes-s.made)
	s.made += toMake
	s.mu.Unlock()

	for ; toMake > 0; toMake-- {
		l, err := newLane(d)
		if err == nil {
			lanes = append(lanes, l)
			continue
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.made -= toMake; errors.Is(err, cuda.ErrOutOfMemory) {
			break // with no pinned memory to spare, the transfer makes do
		}
		s.idle = append(s.idle, lanes...)
		return nil, err
	}
	return lanes, nil
}

// put takes back lanes that the device has done with.
func (s *staging) put(lanes ...*lane) {
	for _, l := range lanes {
		l.chunks[0].busy, l.chunks[1].busy = false, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, lanes...)
}

// close frees the lanes of a device that has no holder left, so that all are idle.
func (s *staging) close(d *Device) (err error) {
	for _, l := range s.idle {
		err = errors.Join(err, l.free(d))
	}
	s.idle = nil
	return err
}

func newLane(d *Device) (*lane, error) {
	l := new(lane)
	err := d.do(func() error {
		memory, err := cuda.MemHostAlloc(2*chunkSize, 0)
		for i := 0; i < len(l.chunks) && err == nil; i++ {
			l.chunks[i].memory = unsafe.Slice((*byte)(unsafe.Add(memory, i*chunkSize)), chunkSize)
			l.chunks[i].event, err = cuda.EventCreate(cuda.EventDisableTiming)
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(err, l.free(d))
	}
	return l, nil
}

func (l *lane) free(d *Device) (err error) {
	for _, c := range l.chunks {
		if c.event != 0 {
			err = errors.Join(err, d.dispose(func() error { return cuda.EventDestroy(c.event) }))
		}
	}
	if memory := l.chunks[0].memory; memory != nil {
		err = errors.Join(err, d.dispose(func() error { return cuda.MemFreeHost(unsafe.Pointer(&memory[0])) }))
	}
	return err
}

// submit starts a copy between the chunk and the device. The context is current, and the stream's gate is held.
func (c *chunk) submit(s *Stream, ptr cuda.DevicePtr, size int, way direction) error {
	if err := s.copyHost(ptr, c.memory[:size], way); err != nil {
		return err
	}
	c.busy = true
	return cuda.EventRecord(c.event, s.handle)
}

// wait blocks until the chunk's copy is done. The context is current.
func (c *chunk) wait() error {
	if !c.busy {
		return nil
	}
	c.busy = false
	return cuda.EventSynchronize(c.event)
}
