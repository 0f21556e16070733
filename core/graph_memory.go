package core

import (
	"errors"

	"github.com/cudagen/cudagen/core/internal/userset"
	"github.com/cudagen/cudagen/generated/cuda"
)

// graphMemory frees what a pool allocated during a capture.
type graphMemory struct {
	capture *capture
	pool    *Pool
}

// orphan is graph memory that was closed as its capture ended, before the graph could take hold of it.
// Every launch allocates it, so it is freed with the graph.
type orphan struct {
	ptr  cuda.DevicePtr
	pool *Pool
}

func (m graphMemory) free(s *Stream, ptr cuda.DevicePtr, size uint64) error {
	if s == nil || s.device == nil {
		return errNil("stream")
	}
	c := m.capture
	s.submitLock.RLock()
	if s.capture.Load() == c {
		err := s.freeAsync(ptr)
		s.submitLock.RUnlock()
		return errors.Join(err, m.pool.release())
	}
	s.submitLock.RUnlock()

	c.mu.Lock()
	if !c.ended {
		// The graph takes the memory over as a buffer of its own, whose free then follows every launch.
		s.refs.Retain()
		r := newRegion(Allocation{Ptr: ptr, Free: m.free, pool: m.pool}, size, s)
		r.block.capture, c.blocks[r.block] = c, struct{}{}
		r.block.refs.Retain()
		c.mu.Unlock()
		return r.close(nil)
	}
	closed := c.closed
	if !closed {
		c.orphans = append(c.orphans, orphan{ptr, m.pool})
	}
	c.mu.Unlock()
	switch {
	case !closed:
		return nil
	case c.launched.Load():
		return m.pool.free(s, ptr, size)
	}
	return m.pool.release()
}

// latestLaunch orders the use of a graph's memory, which each launch frees and allocates in the order of its own stream.
// The block's lock guards it, and its streams are among the block's.
type latestLaunch struct {
	number    uint64
	stream    *Stream
	followers userset.Set[*Stream] // the other streams that have waited for it, to use the memory
}

// replace puts a stream in the place of one that it has waited for, and that takes no more work.
func (l *latestLaunch) replace(old, s *Stream) {
	if l == nil {
		return
	}
	if l.stream == old {
		l.stream = s
	}
	if l.followers.Remove(old) {
		l.followers.Add(s)
	}
}

// launchedOn notes a launch that allocates the block, on one of its streams.
func (b *block) launchedOn(s *Stream) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.launch == nil {
		b.launch = new(latestLaunch)
	}
	*b.launch = latestLaunch{number: b.launch.number + 1, stream: s}
}

func (b *block) followsLaunch(s *Stream) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.launch == nil || b.launch.stream == s || b.launch.followers.Has(s)
}

// followLaunch makes one of the block's streams wait for the launch that has allocated it.
func (b *block) followLaunch(s *Stream) error {
	if err := s.use(); err != nil {
		return err
	}
	defer s.drop()
	b.mu.Lock()
	number, launcher := b.launch.number, b.launch.stream
	launcher.refs.Retain()
	b.mu.Unlock()
	defer launcher.drop()
	if err := s.follow(launcher, nil); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.launch.number == number && (s == b.allocStream || b.users.Has(s)) {
		b.launch.followers.Add(s)
	}
	return nil
}

// awaitFollowers makes a stream, which the caller holds, wait for the work on the block that a launch on it would free it under.
func (b *block) awaitFollowers(s *Stream) error {
	var followers []*Stream
	b.mu.Lock()
	if b.launch != nil {
		followers = b.launch.followers.AppendTo(nil)
		if b.launch.followers.Has(s) { // otherwise s is about to follow the launch, and all that came after it
			followers = append(followers, b.launch.stream)
		}
	}
	for _, other := range followers {
		other.refs.Retain()
	}
	b.mu.Unlock()
	defer dropAll(followers)
	for _, other := range followers {
		if other == s {
			continue
		}
		if err := s.follow(other, nil); err != nil {
			return err
		}
	}
	return nil
}

// GraphMemoryStats returns the use of the memory that the device's graphs allocate, which belongs to no [Pool].
func (d *Device) GraphMemoryStats() (stats PoolStats, err error) {
	get := func(attribute cuda.GraphMemAttribute) (uint64, error) {
		return cuda.DeviceGetGraphMemAttribute(d.handle, attribute)
	}
	err = d.withGraphMemory(func() (err error) {
		stats, err = readStats(get, [4]cuda.GraphMemAttribute{
			cuda.GraphMemAttrReservedMemCurrent, cuda.GraphMemAttrReservedMemHigh, cuda.GraphMemAttrUsedMemCurrent, cuda.GraphMemAttrUsedMemHigh,
		})
		return err
	})
	return stats, err
}

// ResetGraphMemoryPeaks sets both peaks of [Device.GraphMemoryStats] to the current figures.
func (d *Device) ResetGraphMemoryPeaks() error {
	return d.withGraphMemory(func() error {
		return errors.Join(
			cuda.DeviceSetGraphMemAttribute(d.handle, cuda.GraphMemAttrReservedMemHigh, 0),
			cuda.DeviceSetGraphMemAttribute(d.handle, cuda.GraphMemAttrUsedMemHigh, 0),
		)
	})
}

// TrimGraphMemory gives the graph memory that no running graph or open buffer uses back to the system.
func (d *Device) TrimGraphMemory() error {
	return d.withGraphMemory(func() error { return cuda.DeviceGraphMemTrim(d.handle) })
}

var graphMemoryFeature = feature{"graph memory", 0, cuda.DeviceAttributeMemoryPoolsSupported, "allocate before the capture begins"}

func (d *Device) withGraphMemory(f func() error) error {
	return d.run(func() error {
		if err := d.supports(graphMemoryFeature); err != nil {
			return err
		}
		return f()
	})
}
