package memory

import (
	"sync"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/generated/cuda"
)

// imports counts the references to what this process has imported. The driver gives one handle for every import of a pool.
// A second import of a pointer is never made: depending on the driver and the memory it is refused, or is unmapped with the
// first, or keeps the pool from being destroyed. The lock is held across those calls, which must not race.
var imports = struct {
	sync.Mutex
	counts map[importKey]int
	bases  map[importKey]cuda.DevicePtr
}{counts: map[importKey]int{}, bases: map[importKey]cuda.DevicePtr{}}

// importKey names an allocation, or with no ticket the pool itself.
type importKey struct {
	pool      cuda.MemoryPool
	ticket    cuda.MemPoolPtrExportData
	hasTicket bool
}

// forget drops one reference, and makes the release if it was the last.
func (p *Pool) forget(key importKey, release func() error) error {
	imports.Lock()
	defer imports.Unlock()
	if imports.counts[key]--; imports.counts[key] > 0 {
		return nil
	}
	delete(imports.counts, key)
	delete(imports.bases, key)
	return p.Context.Call(driver.Release, release)
}

// Import sets the handle to that of another process's pool. The context is current.
func (p *Pool) Import(fd uintptr) error {
	imports.Lock()
	defer imports.Unlock()
	handle, err := cuda.MemPoolImportFromShareableHandle(fd, cuda.MemHandleTypePosixFileDescriptor, 0)
	if err == nil {
		p.Handle = handle
		imports.counts[importKey{pool: handle}]++
	}
	return err
}

// CloseImport follows Import.
func (p *Pool) CloseImport() error {
	return p.forget(importKey{pool: p.Handle}, func() error { return driver.DestroyPool(p.Handle) })
}

// Map returns where an allocation of an imported pool is in this process, until unmap is called.
func (p *Pool) Map(ticket cuda.MemPoolPtrExportData) (base cuda.DevicePtr, unmap func() error, err error) {
	key := importKey{p.Handle, ticket, true}
	imports.Lock()
	defer imports.Unlock()
	if base = imports.bases[key]; base == 0 {
		if base, err = driver.Get(p.Context, func() (cuda.DevicePtr, error) { return cuda.MemPoolImportPointer(p.Handle, &ticket) }); err != nil {
			return 0, nil, err
		}
	}
	imports.bases[key] = base
	imports.counts[key]++
	return base, func() error { return p.forget(key, func() error { return cuda.MemFree(base) }) }, nil
}
