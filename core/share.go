package core

import (
	"context"
	"errors"
	"os"
	"runtime"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/memory"
	"github.com/cudagen/cudagen/core/internal/wire"
	"github.com/cudagen/cudagen/generated/cuda"
)

var sharedPools = feature{"sharing a pool", 0, cuda.DeviceAttributeMemPoolSupportedHandleTypes, "download the data and send that"}

func (d *Device) supportsSharing() error {
	if runtime.GOOS != "linux" {
		return errorf(errors.ErrUnsupported, "%s needs Linux; %s", sharedPools.name, sharedPools.instead)
	}
	types, err := d.attribute(sharedPools.attribute)
	if err == nil && types&int(cuda.MemHandleTypePosixFileDescriptor) == 0 {
		return errorf(errors.ErrUnsupported, "%s needs file descriptors among the %v of %s; %s", sharedPools.name, sharedPools.attribute, d.info.Name, sharedPools.instead)
	}
	return err
}

// Export returns what another process needs for [Device.ImportPool]: a descriptor, and a file that the caller closes once it
// has been sent. The pool was made with [PoolOptions.Shared].
func (p *Pool) Export() (Descriptor, *os.File, error) {
	if err := p.use(); err != nil {
		return Descriptor{}, nil, err
	}
	defer p.drop()
	if !p.shared() || p.origin != owned {
		return Descriptor{}, nil, errorf(ErrArgument, "only a pool that this process made with PoolOptions.Shared can be exported")
	}
	var fd int32
	if err := p.device.ctx.Call(driver.Aside, func() error {
		return cuda.MemPoolExportToShareableHandle(unsafe.Pointer(&fd), p.raw.Handle, cuda.MemHandleTypePosixFileDescriptor, 0)
	}); err != nil {
		return Descriptor{}, nil, err
	}
	return p.descriptor(wire.Pool), os.NewFile(uintptr(fd), "CUDA memory pool"), nil
}

func (p *Pool) descriptor(object wire.Object) Descriptor {
	d := newDescriptor(object, p.device)
	d.fields.Kind, d.fields.Pool = uint8(p.kind), p.id
	return d
}

// ImportPool opens a pool that another process exported, so that its buffers can be given to [Import]. It cannot allocate.
// The caller still owns file, and may close it at once.
func (d *Device) ImportPool(descriptor Descriptor, file *os.File) (*Pool, error) {
	if err := descriptor.expect(wire.Pool, d); err != nil {
		return nil, err
	}
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, errNil("pool's file")
	}
	return d.openPool(MemoryKind(descriptor.fields.Kind), imported, func(p *Pool) (err error) {
		if err := d.supportsSharing(); err != nil {
			return err
		}
		if p.id = descriptor.fields.Pool; raw.Control(func(fd uintptr) { err = p.raw.Import(fd) }) != nil {
			return errClosed("pool's file")
		}
		return err
	})
}

// Export returns the descriptor of a buffer, or a view, from a shared pool. It first waits for the work that uses the buffer,
// so the other process finds what that wrote. Keep the buffer open until every process that imported it has closed it.
func (b Buffer[T]) Export() (Descriptor, error) {
	if err := b.r.hold(); err != nil {
		return Descriptor{}, err
	}
	block := b.r.block
	defer block.drop()
	p := block.pool
	if p == nil || !p.shared() || p.origin != owned {
		return Descriptor{}, errorf(ErrArgument, "only a buffer from a pool that this process made with PoolOptions.Shared can be exported")
	}
	descriptor := p.descriptor(wire.Buffer)
	if b.r.size == 0 {
		return descriptor, nil
	}
	if err := block.settle(context.Background()); err != nil {
		return Descriptor{}, err
	}
	if block.ticket.Load() == nil { // kept, since the importer knows an allocation by these bytes
		ticket, err := driver.Get(p.device.ctx, func() (cuda.MemPoolPtrExportData, error) { return cuda.MemPoolExportPointer(block.Ptr - block.inset) })
		if err != nil {
			return Descriptor{}, err
		}
		block.ticket.CompareAndSwap(nil, &ticket)
	}
	descriptor.fields.Offset, descriptor.fields.Size, descriptor.fields.Payload = uint64(b.r.ptr-block.Ptr+block.inset), b.r.size, block.ticket.Load().Data
	return descriptor, nil
}

// Import opens a buffer that another process exported from the pool that p was imported from. s plays the part that it does in
// [Alloc]. Close waits for the work that uses the buffer, so the exporter may free it as soon as Close has returned.
// That holds unless a graph or a call is still using the buffer, or one of its streams is being captured.
func Import[T any](p *Pool, s *Stream, descriptor Descriptor) (Buffer[T], error) {
	if err := p.use(); err != nil {
		return Buffer[T]{}, err
	}
	defer p.drop()
	f := descriptor.fields
	if err := descriptor.expect(wire.Buffer, p.device); err != nil {
		return Buffer[T]{}, err
	}
	if p.origin != imported || p.id != f.Pool {
		return Buffer[T]{}, errorf(ErrMismatch, "the buffer is from another pool; import that one with ImportPool")
	}
	if err := fits[T](cuda.DevicePtr(f.Offset), f.Size); err != nil {
		return Buffer[T]{}, err
	}
	r, err := allocate(resourceFunc(func(s *Stream, _ uint64) (Allocation, error) { return p.importPointer(s, &f) }), s, f.Size)
	return Buffer[T]{r: r}, err
}

func (p *Pool) importPointer(s *Stream, f *wire.Descriptor) (Allocation, error) {
	d := p.device
	if !d.is(s.device) {
		return Allocation{}, errorf(ErrMismatch, "the pool is on device %d and the stream on device %d", d.info.Ordinal, s.device.info.Ordinal)
	}
	if f.Size == 0 {
		return Allocation{Kind: p.kind}, nil
	}
	base, unmap, err := p.raw.Map(cuda.MemPoolPtrExportData{Data: f.Payload})
	if err != nil {
		return Allocation{}, err
	}
	if _, err := memory.InspectRange(d.ctx, base, f.Offset, f.Size); err != nil {
		return Allocation{}, errors.Join(err, unmap())
	}
	p.refs.Retain()
	a := Allocation{Ptr: base + cuda.DevicePtr(f.Offset), Kind: p.kind, pool: p}
	return a.waitThen(d, func() error { return errors.Join(unmap(), p.release()) }), nil
}

// Export returns the descriptor of an event that was made with [EventOptions.Shared].
// Keep the event open until every process that imported it has closed it.
func (e *Event) Export() (Descriptor, error) {
	if err := e.use(); err != nil {
		return Descriptor{}, err
	}
	defer e.drop()
	if !e.options.Shared {
		return Descriptor{}, errorf(ErrArgument, "only an event that was made with EventOptions.Shared can be exported")
	}
	handle, err := driver.Get(e.device.ctx, func() (cuda.IPCEventHandle, error) { return cuda.IPCGetEventHandle(e.event.Handle) })
	if err != nil {
		return Descriptor{}, err
	}
	descriptor := newDescriptor(wire.Event, e.device)
	descriptor.fields.Payload = handle.Data
	return descriptor, nil
}

// ImportEvent opens an event that another process exported. Either process may record it, and wait for it.
// A stream may wait for ever for the work of a process that has died. Where that matters, use [Event.Sync] with a deadline.
func (d *Device) ImportEvent(descriptor Descriptor) (*Event, error) {
	if err := descriptor.expect(wire.Event, d); err != nil {
		return nil, err
	}
	return d.openEvent(EventOptions{Shared: true}, func() (cuda.Event, error) {
		return cuda.IPCOpenEventHandle(cuda.IPCEventHandle{Data: descriptor.fields.Payload})
	})
}
