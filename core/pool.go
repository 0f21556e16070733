package core

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/memory"
	"github.com/cudagen/cudagen/core/internal/refcount"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Pool is one of the driver's stream-ordered memory pools. It is a [MemoryResource].
type Pool struct {
	refs      refcount.Count // each allocation is a holder
	device    *Device
	raw       memory.Pool
	kind      MemoryKind
	origin    poolOrigin
	limit     string      // what it may hold, for an error
	id        [16]byte    // not zero if it is shared between processes
	permanent atomic.Bool // it is closed with its device
	freeFunc  func(*Stream, cuda.DevicePtr, uint64) error

	hasPeers atomic.Bool // their access has been changed

	mu     sync.Mutex // guards caches
	caches []*Cache
}

type poolOrigin int

const (
	owned poolOrigin = iota
	borrowed
	imported
)

// PoolOptions configures a new pool.
type PoolOptions struct {
	// Kind is device memory by default. A pinned pool needs CUDA 12.2, and a managed one 13.0.
	Kind MemoryKind
	// MaxSize bounds the bytes that the pool reserves. Without it, a pool takes a lot of address space.
	// The driver rounds it up, and has none for a managed pool. Needs CUDA 12.2.
	MaxSize uint64
	// Location is the NUMA node of a pinned pool, or where a managed pool's memory prefers to be.
	Location cuda.MemLocation
	// Shared allows [Pool.Export] and [Buffer.Export], on Linux.
	Shared bool
}

var (
	devicePools  = feature{"a memory pool", 0, cuda.DeviceAttributeMemoryPoolsSupported, "use Device.PlainResource(DeviceMemory)"}
	pinnedPools  = feature{"a pinned pool", 12020, cuda.DeviceAttributeMemoryPoolsSupported, "use Device.PlainResource(PinnedMemory)"}
	numaPools    = feature{"a pinned pool", 12090, cuda.DeviceAttributeHostNUMAMemoryPoolsSupported, pinnedPools.instead}
	hostPools    = feature{"a pinned pool on any NUMA node", 13000, cuda.DeviceAttributeHostMemoryPoolsSupported, "name a node, or " + pinnedPools.instead}
	managedPools = feature{"a managed pool", 13000, cuda.DeviceAttributeConcurrentManagedAccess, "use Device.PlainResource(ManagedMemory)"}
	cappedPools  = feature{"PoolOptions.MaxSize", 12020, 0, "wrap the pool with NewLimitResource"}
)

// NewPool makes a pool that keeps the memory which it has reserved until [Pool.Trim] or Close.
func (d *Device) NewPool(options *PoolOptions) (*Pool, error) {
	o := orDefault(options)
	return d.openPool(o.Kind, owned, func(p *Pool) error {
		props, err := d.poolProps(o)
		if err != nil {
			return err
		}
		if p.limit = "any amount"; o.MaxSize > 0 {
			p.limit = fmt.Sprint(o.MaxSize)
		}
		if o.Shared {
			_, _ = rand.Read(p.id[:]) // it cannot fail
		}
		if p.raw.Handle, err = cuda.MemPoolCreate(&props); err != nil {
			return err
		}
		return cuda.MemPoolSetAttribute(p.raw.Handle, cuda.MemPoolAttrReleaseThreshold, math.MaxUint64)
	})
}

// DefaultPool borrows the pool that the whole process shares for a kind of memory. That of pinned or managed memory needs CUDA 13.0.
// It is used as it is set up, by default to give its memory back at every Sync. Settings that are changed through the result are
// put back once it, its buffers and any other borrower that changed them are closed. The device keeps its access to a pinned pool,
// since submitted work and other code may depend on that.
func (d *Device) DefaultPool(kind MemoryKind) (*Pool, error) {
	return d.openPool(kind, borrowed, func(p *Pool) error {
		o := PoolOptions{Kind: kind}
		if kind == PinnedMemory {
			o.Location = OnHost()
		}
		props, err := d.poolProps(o)
		switch {
		case err != nil:
		case kind == DeviceMemory:
			p.raw.Handle, err = cuda.DeviceGetDefaultMemPool(d.handle)
		default:
			p.raw.Handle, err = cuda.MemGetDefaultMemPool(&props.Location, props.AllocType)
		}
		return err
	})
}

// WrapPool borrows a pool of this device that other code made, as [Device.DefaultPool] does. It must outlive the result's buffers.
// kind must be that of the pool's memory, and another is an error that matches [ErrMismatch]. Before CUDA 13.2 it is learnt by
// allocating a byte.
func (d *Device) WrapPool(handle cuda.MemoryPool, kind MemoryKind) (*Pool, error) {
	if handle == 0 || kind > ManagedMemory {
		return nil, errorf(ErrArgument, "pool %#x of %v memory", uintptr(handle), kind)
	}
	return d.openPool(kind, borrowed, func(p *Pool) error {
		if actual, err := d.poolKind(handle); err != nil {
			return err
		} else if actual != kind {
			return errorf(ErrMismatch, "pool %#x has %v memory, not %v", uintptr(handle), actual, kind)
		}
		p.raw.Handle = handle
		return d.own.record.End().Wait(context.Background())
	})
}

// openPool makes a Pool around the handle that open sets.
func (d *Device) openPool(kind MemoryKind, origin poolOrigin, open func(*Pool) error) (*Pool, error) {
	if err := d.use(); err != nil {
		return nil, err
	}
	p := &Pool{device: d, kind: kind, origin: origin, limit: "what its owner has allowed", raw: memory.Pool{Context: d.ctx}}
	p.freeFunc = p.free
	if err := d.ctx.Call(driver.Aside, func() error {
		if err := open(p); err != nil || kind != PinnedMemory && origin != imported {
			return err
		}
		return p.raw.Grant(d.info.Ordinal) // the GPU cannot see such a pool until then
	}); err != nil {
		return nil, errors.Join(err, p.destroy())
	}
	track(PoolObject, d, func() bool { return p.refs.Closed() || p.permanent.Load() })
	return p, nil
}

func (d *Device) poolProps(o PoolOptions) (props cuda.MemPoolProps, err error) {
	if err := o.Kind.check(); err != nil {
		return props, err
	}
	props = cuda.MemPoolProps{AllocType: cuda.MemAllocationTypePinned, Location: o.Location, MaxSize: o.MaxSize}
	var needs []feature
	switch at := o.Location.Type; {
	case o.Kind == DeviceMemory && (at == cuda.MemLocationTypeNone || o.Location == OnDevice(d.info.Ordinal)):
		needs, props.Location = append(needs, devicePools), OnDevice(d.info.Ordinal)
	case o.Kind == ManagedMemory && o.MaxSize == 0 && !o.Shared:
		needs, props.AllocType = append(needs, devicePools, managedPools), cuda.MemAllocationTypeManaged
		needs[0].instead = managedPools.instead
	case o.Kind == ManagedMemory:
		return props, errorf(ErrArgument, "a managed pool can be neither shared nor capped; to cap it, %s", cappedPools.instead)
	case o.Kind == PinnedMemory && !o.Shared && (at == cuda.MemLocationTypeHost || at == cuda.MemLocationTypeNone && d.version >= hostPools.since):
		needs, props.Location = append(needs, hostPools), OnHost()
	case o.Kind == PinnedMemory && (at == cuda.MemLocationTypeHostNUMA || at == cuda.MemLocationTypeNone):
		if needs = append(needs, pinnedPools); d.version >= numaPools.since {
			needs = append(needs, numaPools)
		}
	default:
		return props, errorf(ErrArgument, "a pool of %v memory (shared: %t) on device %d cannot be at %v %d", o.Kind, o.Shared, d.info.Ordinal, at, o.Location.ID)
	}
	if o.MaxSize != 0 {
		needs = append(needs, cappedPools)
	}
	if o.Shared {
		if err := d.supportsSharing(); err != nil {
			return props, err
		}
		props.HandleTypes = cuda.MemHandleTypePosixFileDescriptor
	}
	for _, f := range needs {
		if err := d.supports(f); err != nil {
			return props, err
		}
	}
	if o.Kind == ManagedMemory {
		return props, needAllConcurrent(managedPools)
	}
	if o.Kind == PinnedMemory && props.Location.Type == cuda.MemLocationTypeNone {
		node, err := d.attribute(cuda.DeviceAttributeHostNUMAID)
		props.Location = OnNUMANode(max(node, 0))
		return props, err
	}
	return props, nil
}

func (p *Pool) use() error {
	if p == nil || p.device == nil {
		return errNil("pool")
	}
	if !p.refs.Use() {
		return errClosed("pool")
	}
	return nil
}

func (p *Pool) release() error {
	if !p.refs.Release() {
		return nil
	}
	return p.destroy()
}

func (p *Pool) drop() { driver.Warn(p.release()) }

func (p *Pool) destroy() (err error) {
	d := p.device
	err = p.raw.PutBack()
	switch {
	case p.raw.Handle == 0:
	case p.origin == owned:
		err = errors.Join(err, d.ctx.Call(driver.Release, func() error { return driver.DestroyPool(p.raw.Handle) }))
	case p.origin == imported:
		err = errors.Join(err, p.raw.CloseImport())
	}
	return errors.Join(err, d.ctx.Release())
}

// Close closes the pool and its caches. Its buffers stay usable, and its memory is released when the last is closed.
func (p *Pool) Close() error {
	if p == nil || p.permanent.Load() {
		return nil
	}
	return p.close()
}

func (p *Pool) close() (err error) {
	if p == nil || p.device == nil || !p.refs.Close() {
		return nil
	}
	for _, c := range p.openCaches() {
		err = errors.Join(err, c.Close())
	}
	return errors.Join(err, p.release())
}

// Handle returns the driver's handle, or 0 once the pool is closed.
func (p *Pool) Handle() cuda.MemoryPool {
	if p == nil || p.refs.Closed() {
		return 0
	}
	return p.raw.Handle
}

// Kind returns the kind of the pool's memory.
func (p *Pool) Kind() MemoryKind {
	if p == nil {
		return DeviceMemory
	}
	return p.kind
}

func (p *Pool) shared() bool { return p.id != [16]byte{} }
