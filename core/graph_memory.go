package core

import (
	"errors"
	"slices"

	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/generated/cuda"
)

// graphMemory frees what a pool allocated during a capture.
type graphMemory struct {
	capture *capture
	pool    *Pool
}

// free makes the free a node of the graph if s is being captured into that. Otherwise every launch allocates the memory,
// so it is freed once the graph is gone.
func (m graphMemory) free(s *Stream, ptr cuda.DevicePtr, size uint64) error {
	if s == nil || s.device == nil {
		return s.errUnopened()
	}
	c := m.capture
	if s.record.Lock(); s.capture.Load() == c {
		err := s.freeAsync(ptr)
		s.record.Unlock()
		return errors.Join(err, m.pool.release())
	}
	s.record.Unlock()
	free := func() error {
		if !c.launched.Load() {
			return m.pool.release()
		}
		return m.pool.device.freeAfter([]order.Point{c.last, s.record.End()}, s, func(on *Stream) error { return m.pool.free(on, ptr, size) })
	}
	c.mu.Lock()
	if !c.gone {
		defer c.mu.Unlock()
		c.orphans = append(c.orphans, free)
		return nil
	}
	c.mu.Unlock()
	return free()
}

func (c *capture) allocated(r region) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.own = append(c.own, r)
}

// admits reports whether a stream's captured work comes after a block's allocation. Any but the graph's own is ordered by each launch.
func (c *capture) admits(s *Stream, b *block) bool {
	if b.capture != c {
		c.keep(b, &b.refs, &b.keptBy)
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return b.home == s || slices.Contains(c.users[b], s)
}

// share makes it so.
func (c *capture) share(s *Stream, b *block) error {
	if b.capture != c || c.admits(s, b) {
		return nil
	}
	if err := c.link(s, b.home); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.users[b] = append(c.users[b], s)
	return nil
}

// awaitUsers makes a stream wait for all that have used a block of the graph's own, which it is about to free.
func (c *capture) awaitUsers(s *Stream, b *block) (err error) {
	c.mu.Lock()
	users := append(c.users[b], b.home) //nolint:gocritic // the entry is deleted
	delete(c.users, b)
	c.mu.Unlock()
	for i := 0; i < len(users) && err == nil; i++ {
		if users[i] != s {
			err = c.link(s, users[i])
		}
	}
	return err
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
