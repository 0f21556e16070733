package algo

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/algo/internal/kernels"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Options are those of a function that has no others.
type Options struct {
	// Scratch gives the memory that the work needs for itself, which is freed in the order of the stream.
	// By default it comes from a pool of this package's, which keeps up to an eighth of the device's memory between calls.
	Scratch core.MemoryResource
}

// Preload loads all kernels of this package. Otherwise each is loaded at its first use, which can hold up other streams.
func Preload(device *core.Device) error {
	st, err := states.Get(device)
	if err != nil {
		return fmt.Errorf("algo: %w", err)
	}
	return st.kernels.Preload()
}

// state is what the package has on a device.
type state struct {
	kernels         *kernels.Kernels
	pool            *core.Pool
	cache           *core.Cache
	multiprocessors int
}

var states = core.NewDeviceLocal(newState)

func newState(device *core.Device) (st *state, err error) {
	st = &state{}
	if st.multiprocessors, err = device.Attribute(cuda.DeviceAttributeMultiprocessorCount); err != nil {
		return nil, err
	}
	if st.kernels, err = kernels.Load(device); err != nil {
		return nil, err
	}
	if st.pool, err = device.NewPool(nil); err != nil {
		return nil, errors.Join(err, st.kernels.Close())
	}
	err = st.pool.Configure(func(s *core.PoolSettings) {
		s.ReleaseThreshold, s.ReuseByWaiting = device.Info().TotalMemory/8, false
	})
	if err == nil {
		st.cache, err = core.NewCache(st.pool, nil)
	}
	if err != nil {
		return nil, errors.Join(err, st.pool.Close(), st.kernels.Close())
	}
	return st, nil
}

func (st *state) Close() error {
	return errors.Join(st.cache.Close(), st.pool.Close(), st.kernels.Close())
}

// A call is one use of a function of this package. Once it has an error, its methods do nothing.
type call struct {
	*state
	name     string
	stream   *core.Stream
	resource core.MemoryResource
	scratch  [6]core.Buffer[byte]
	taken    int
	err      error
}

func begin(name string, s *core.Stream, scratch core.MemoryResource) call {
	c := call{name: name, stream: s, resource: scratch}
	if s == nil || s.Device() == nil {
		c.fail(core.ErrArgument, "the stream is nil or was never opened")
	} else if c.state, c.err = states.Get(s.Device()); c.err == nil && scratch == nil {
		c.resource = c.cache
	}
	return c
}

// end frees the scratch memory.
func (c *call) end() error {
	for _, b := range c.scratch[:c.taken] {
		c.note(b.Close())
	}
	if c.err != nil {
		return fmt.Errorf("algo.%s: %w", c.name, c.err)
	}
	return nil
}

func (c *call) note(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *call) fail(kind error, format string, args ...any) {
	c.note(fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...)))
}

func (c *call) ok() bool { return c.err == nil }

// alloc returns scratch memory, which lasts until the end of the call.
func alloc[T any](c *call, n int) core.Buffer[T] {
	if !c.ok() {
		return core.Buffer[T]{}
	}
	b, err := core.Alloc[byte](c.resource, c.stream, n*sizeOf[T]())
	if err != nil {
		c.note(fmt.Errorf("%d bytes of scratch memory: %w", n*sizeOf[T](), err))
		return core.Buffer[T]{}
	}
	c.scratch[c.taken] = b
	c.taken++
	return view[T](c, b)
}

func view[T any](c *call, b core.Buffer[byte]) core.Buffer[T] {
	v, err := core.Reinterpret[T](b)
	c.note(err)
	return v
}

func slice[T any](c *call, b core.Buffer[T], from, to int) core.Buffer[T] {
	v, err := b.Slice(from, to)
	c.note(err)
	return v
}

func zeroed[T int | uint64](c *call, b core.Buffer[T]) core.Buffer[T] {
	if c.ok() {
		c.note(b.Fill(c.stream, 0))
	}
	return b
}

func (c *call) copy(dst, src core.Buffer[byte]) {
	if c.ok() {
		c.note(dst.CopyFrom(c.stream, src, nil))
	}
}

var words = sync.Pool{New: func() any { return new([8]byte) }}

// read waits for a value of up to 8 bytes, and returns its bits.
func (c *call) read(ctx context.Context, b core.Buffer[byte]) uint64 {
	if !c.ok() {
		return 0
	}
	word := words.Get().(*[8]byte)
	defer words.Put(word)
	clear(word[:])
	if c.note(b.DownloadContext(ctx, c.stream, word[:b.Len()])); !c.ok() {
		return 0
	}
	return binary.LittleEndian.Uint64(word[:])
}

func grid(blocks int) core.LaunchConfig {
	return core.LaunchConfig{Grid: core.Dim3{X: blocks}, Block: core.Dim3{X: kernels.Threads}}
}

func divideUp(n, by int) int { return (n + by - 1) / by }

// blocksFor returns how many blocks share n elements: one for each so many, but only up to a number for each multiprocessor.
func (c *call) blocksFor(n, each, perMultiprocessor int) int {
	return max(min(divideUp(n, each), c.multiprocessors*perMultiprocessor), n>>31+1)
}

// orZero lets options be nil.
func orZero[T any](options *T) (value T) {
	if options != nil {
		return *options
	}
	return value
}
