package timeline

import (
	"sync/atomic"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/generated/cuda"
)

// memory is a device's counters.
type memory struct {
	buffers [core.ManagedMemory + 1]struct {
		now, peak atomic.Int64 // the bytes opened less those closed; the most since the last sample
		sampled   int64
	}
	sampledAt, measuredAt time.Duration
	samples               []sample
}

type sample struct {
	counter string
	at      time.Duration
	bytes   int64
}

const (
	inUse        = "GPU memory in use"
	measureEvery = 50 * time.Millisecond // asking holds up other calls for some 20 µs
)

var bufferCounters = [...]string{
	core.DeviceMemory: "device buffers, change", core.PinnedMemory: "pinned buffers, change", core.ManagedMemory: "managed buffers, change",
}

// Resize implements [observe.Observer].
func (d *device) Resize(kind uint8, size int64) {
	if int(kind) >= len(d.memory.buffers) { // a resource has made it up, and is about to be refused
		return
	}
	b := &d.memory.buffers[kind]
	for now := b.now.Add(size); ; {
		if peak := b.peak.Load(); now <= peak || b.peak.CompareAndSwap(peak, now) {
			return
		}
	}
}

// sampleBuffers notes the counters that have changed, and a peak that has come and gone since the last sample.
func (d *device) sampleBuffers() {
	m, at := &d.memory, d.recording.now()
	for kind := range m.buffers {
		b := &m.buffers[kind]
		now := b.now.Load()
		if peak := b.peak.Swap(now); peak > max(now, b.sampled) {
			d.note(sample{bufferCounters[kind], (m.sampledAt + at) / 2, peak})
			b.sampled = peak
		}
		if now != b.sampled {
			d.note(sample{bufferCounters[kind], at, now})
			b.sampled = now
		}
	}
	m.sampledAt = at
}

// measureMemory notes what all processes use of the GPU's. A ruined context gives no figure.
func (d *device) measureMemory() {
	var free, total uint64
	d.memory.measuredAt = d.recording.now()
	if d.order.Call(driver.Aside, func() (err error) {
		free, total, err = cuda.MemGetInfo()
		return err
	}) == nil {
		d.note(sample{inUse, d.memory.measuredAt, int64(total - free)})
	}
}

func (d *device) note(s sample) {
	d.recording.mu.Lock()
	defer d.recording.mu.Unlock()
	if d.recording.admit(samples) {
		d.memory.samples = append(d.memory.samples, s)
	}
}
