package core

import (
	"errors"
	"fmt"
	"sync"

	"github.com/cudagen/cudagen/core/internal/admit"
	"github.com/cudagen/cudagen/core/internal/outcome"
	"github.com/cudagen/cudagen/core/internal/pinned"
	"github.com/cudagen/cudagen/core/internal/poll"
	"github.com/cudagen/cudagen/core/internal/refcount"
	"github.com/cudagen/cudagen/generated/cuda"
)

// UUID names a GPU in every process, which its ordinal does not.
type UUID [16]byte

// String writes u as nvidia-smi does.
func (u UUID) String() string {
	return fmt.Sprintf("GPU-%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
}

// DeviceInfo describes a GPU.
type DeviceInfo struct {
	Ordinal      int
	Name         string
	UUID         UUID
	TotalMemory  uint64 // in bytes
	Major, Minor int    // its compute capability
}

// Device is a GPU and its primary context, which is the one that the CUDA runtime and libraries such as cuBLAS use.
type Device struct {
	refs    refcount.Count
	info    DeviceInfo
	handle  cuda.Device
	context cuda.Context
	version cuda.Version // of the driver

	callers *admit.Limiter
	legacy  *Stream
	streams streamSet
	markers markerPool
	poller  *poll.Poller
	staging staging
	warned  sync.Map // the reasons for which copy options were dropped

	mu          sync.Mutex // guards defaultPool
	defaultPool *Pool
}

// Devices lists the GPUs, without creating a context on any. With a driver and no GPU the list is empty.
func Devices() ([]DeviceInfo, error) {
	count, err := deviceCount()
	if errors.Is(err, cuda.ErrNoDevice) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	list := make([]DeviceInfo, count)
	for i := range list {
		if _, list[i], err = describe(i); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func deviceCount() (int, error) {
	if err := cuda.Init(0); err != nil {
		return 0, err
	}
	count, err := cuda.DeviceGetCount()
	return int(count), err
}

func describe(ordinal int) (cuda.Device, DeviceInfo, error) {
	handle, err := cuda.DeviceGet(int32(ordinal))
	if err != nil {
		return 0, DeviceInfo{}, err
	}
	name, err1 := cuda.DeviceGetName(handle)
	uuid, err2 := cuda.DeviceGetUUIDV2(handle)
	total, err3 := cuda.DeviceTotalMem(handle)
	major, err4 := cuda.DeviceGetAttribute(cuda.DeviceAttributeComputeCapabilityMajor, handle)
	minor, err5 := cuda.DeviceGetAttribute(cuda.DeviceAttributeComputeCapabilityMinor, handle)
	info := DeviceInfo{Ordinal: ordinal, Name: name, UUID: uuid.Bytes, TotalMemory: total, Major: int(major), Minor: int(minor)}
	return handle, info, errors.Join(err1, err2, err3, err4, err5)
}

// OpenDevice opens the GPU with an ordinal, counted from 0. It may be open several times at once.
func OpenDevice(ordinal int) (*Device, error) {
	count, err := deviceCount()
	if err != nil {
		return nil, err
	}
	if ordinal < 0 || ordinal >= count {
		return nil, errorf(ErrRange, "there is no device %d among %d", ordinal, count)
	}
	d := &Device{callers: admit.New(maxCallers, callerPatience)}
	if d.handle, d.info, err = describe(ordinal); err != nil {
		return nil, err
	}
	version, err := cuda.DriverGetVersion()
	if err != nil {
		return nil, err
	}
	d.version = cuda.Version(version)
	if d.poller, err = poll.New(relaxed); err != nil {
		return nil, fmt.Errorf("core: opening device %d: %w", ordinal, err)
	}
	if err = relaxed(func() (err error) {
		d.context, err = cuda.DevicePrimaryCtxRetain(d.handle)
		return err
	}); err != nil {
		warn(d.poller.Close())
		return nil, err
	}
	d.refs.Retain()
	d.legacy = &Stream{device: d, handle: cuda.StreamLegacy, legacy: true, history: new(outcome.History)}
	d.legacy.exposed.Store(true) // everyone has its handle
	d.streams.open = map[*Stream]struct{}{}
	d.staging.queued, d.staging.moving = pinned.New(queuedShare, d.pinSlab), pinned.New(movingShare, d.pinSlab)
	track(DeviceObject, d, d.refs.Closed)
	return d, nil
}

func (d *Device) use() error {
	if d == nil || d.context == 0 {
		return errNil("device")
	}
	if !d.refs.Use() {
		return errClosed("device")
	}
	return nil
}

func (d *Device) release() error {
	if !d.refs.Release() {
		return nil
	}
	return errors.Join(d.staging.close(d), d.poller.Close(), d.markers.close(d),
		exactlyOnce(relaxed, func() error { return cuda.DevicePrimaryCtxRelease(d.handle) }))
}

// drop is release for a call that has its own result to return.
func (d *Device) drop() { warn(d.release()) }

// Close closes the device, its default stream and its default resource. What else was made from it works on, and the
// context is released when the last of that is closed.
func (d *Device) Close() error {
	if d == nil || d.context == 0 || !d.refs.Close() {
		return nil
	}
	d.mu.Lock()
	pool := d.defaultPool
	d.mu.Unlock()
	return errors.Join(pool.close(), d.legacy.close(), d.release())
}

// Info describes the device.
func (d *Device) Info() DeviceInfo {
	if d == nil {
		return DeviceInfo{}
	}
	return d.info
}

// Handle returns the driver's handle of the device.
func (d *Device) Handle() cuda.Device {
	if d == nil || d.context == 0 {
		return cuda.DeviceInvalid
	}
	return d.handle
}

// Context returns the device's primary context, or 0 once the device is closed.
func (d *Device) Context() cuda.Context {
	if d == nil || d.refs.Closed() {
		return 0
	}
	return d.context
}

// Do runs f on one thread with the device's context current, so that f can call package cuda or a C library.
// Whatever context was current before is current again afterwards, also if f panics.
func (d *Device) Do(f func() error) error {
	if f == nil {
		return errNil("function")
	}
	if err := d.use(); err != nil {
		return err
	}
	defer d.drop()
	return d.bind(f)
}

// run is do for a method that the user has called.
func (d *Device) run(f func() error) error {
	if err := d.use(); err != nil {
		return err
	}
	defer d.drop()
	return d.do(f)
}

// Attribute returns a property or a limit of the device.
func (d *Device) Attribute(attribute cuda.DeviceAttribute) (int, error) {
	if err := d.use(); err != nil {
		return 0, err
	}
	defer d.drop()
	return d.attribute(attribute)
}

func (d *Device) attribute(attribute cuda.DeviceAttribute) (int, error) {
	value, err := cuda.DeviceGetAttribute(attribute, d.handle)
	return int(value), explain(err)
}

// MemoryInfo returns how many bytes of the device's memory are free, and how many it has.
func (d *Device) MemoryInfo() (free, total uint64, err error) {
	err = d.run(func() (err error) {
		free, total, err = cuda.MemGetInfo()
		return err
	})
	return free, total, err
}

// DefaultResource returns the device's default pool, as the driver has set it up, or plain memory on a device without pools.
// It is closed with the device. A pool from [Device.NewPool] is faster, since it keeps its memory.
func (d *Device) DefaultResource() (MemoryResource, error) {
	if err := d.use(); err != nil {
		return nil, err
	}
	defer d.drop()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.defaultPool == nil {
		pool, err := d.DefaultPool(DeviceMemory)
		if errors.Is(err, errors.ErrUnsupported) {
			return d.PlainResource(DeviceMemory), nil
		} else if err != nil {
			return nil, err
		}
		pool.permanent.Store(true)
		d.defaultPool = pool
	}
	return d.defaultPool, nil
}

// is reports whether two open devices are one GPU.
func (d *Device) is(other *Device) bool { return d.handle == other.handle }

// feature is something that a driver or a device may lack.
type feature struct {
	name      string
	since     cuda.Version
	attribute cuda.DeviceAttribute // one that is not 0 where the device has it
	instead   string
}

// supports checks the version too, since an old driver ignores a field that it takes for reserved bytes.
func (d *Device) supports(f feature) error {
	if d.version < f.since {
		return errorf(errors.ErrUnsupported, "%s needs CUDA %v, and the driver provides %v; %s", f.name, f.since, d.version, f.instead)
	}
	if f.attribute == 0 {
		return nil
	}
	value, err := d.attribute(f.attribute)
	if err == nil && value == 0 {
		return errorf(errors.ErrUnsupported, "%s needs %v, which %s lacks; %s", f.name, f.attribute, d.info.Name, f.instead)
	}
	return err
}
