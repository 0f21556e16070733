package core

import (
	"context"
	"errors"
	"fmt"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/memory"
	"github.com/cudagen/cudagen/generated/cuda"
)

// IPCHandle names device memory to another process in the driver's classic form, which CuPy, PyTorch and inference servers exchange.
// The handle is that of a whole allocation, all of which the importer can reach, so it travels with the range that is meant.
type IPCHandle struct {
	Handle       [64]byte // a cudaIpcMemHandle_t
	Offset, Size uint64   // in bytes, from the start of the allocation
}

const onlyPlainHasHandle = "a classic IPC handle exists only for device memory that this process has from cuMemAlloc; " +
	"allocate from Device.PlainResource(DeviceMemory)"

// ExportIPC returns the classic IPC handle of a buffer, or a view, from [Device.PlainResource]. The driver has none for pool or virtual
// memory. It first waits for the work that uses the buffer, so the other process finds what that wrote. Keep the buffer open until
// every process that imported it has closed it.
func (b Buffer[T]) ExportIPC() (IPCHandle, error) {
	if err := b.r.hold(); err != nil {
		return IPCHandle{}, err
	}
	block := b.r.block
	defer block.drop()
	if block.pool != nil || block.Kind != DeviceMemory {
		return IPCHandle{}, errorf(ErrArgument, onlyPlainHasHandle)
	}
	if b.r.size == 0 {
		return IPCHandle{}, nil
	}
	d := block.device
	info, err := memory.Inspect(d.ctx, b.r.ptr)
	if err != nil {
		return IPCHandle{}, err
	}
	handle, err := driver.Get(d.ctx, func() (cuda.IPCMemHandle, error) { return cuda.IPCGetMemHandle(info.Start) })
	if errors.Is(err, cuda.ErrInvalidValue) {
		err = fmt.Errorf("%w: %w", errorf(ErrArgument, onlyPlainHasHandle), err)
	}
	if err == nil {
		err = block.settle(context.Background())
	}
	if err != nil {
		return IPCHandle{}, err
	}
	return IPCHandle{Handle: handle.Data, Offset: uint64(b.r.ptr - info.Start), Size: b.r.size}, nil
}

// ImportIPC opens memory that another process exported as a classic IPC handle, on the GPU of s. s plays the part that it does in
// [Alloc]. Nothing orders the other process's work: it must have waited for that. Close is as for [Import].
func ImportIPC[T any](s *Stream, h IPCHandle) (Buffer[T], error) {
	if err := fits[T](cuda.DevicePtr(h.Offset), h.Size); err != nil {
		return Buffer[T]{}, err
	}
	if h.Size == 0 {
		return Wrap[T](s, 0, 0, nil)
	}
	if err := s.pin(); err != nil {
		return Buffer[T]{}, err
	}
	defer func() { driver.Warn(s.unpin()) }()
	d := s.device
	base, err := driver.Get(d.ctx, func() (cuda.DevicePtr, error) {
		return cuda.IPCOpenMemHandle(cuda.IPCMemHandle{Data: h.Handle}, cuda.IPCMemLazyEnablePeerAccess)
	})
	if err != nil {
		return Buffer[T]{}, fmt.Errorf("core: opening an IPC handle, which another process on this machine must have made and still keep: %w", err)
	}
	unmap := func() error { return cuda.IPCCloseMemHandle(base) } // the driver counts the imports of one handle
	var b Buffer[T]
	if _, err = memory.InspectRange(d.ctx, base, h.Offset, h.Size); err == nil {
		b, err = Wrap[T](s, base+cuda.DevicePtr(h.Offset), int(h.Size/elementSize[T]()), unmap)
	}
	if err != nil {
		return Buffer[T]{}, errors.Join(err, d.ctx.Call(driver.Release, unmap))
	}
	return b, nil
}
