package core

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/debug"
	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/core/internal/report"
	"github.com/cudagen/cudagen/core/internal/staging"
	"github.com/cudagen/cudagen/generated/cuda"
)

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
	*deviceState
	untraced bool // it is the one that a DeviceLocal is made from
}

type deviceState struct {
	info            DeviceInfo
	handle          cuda.Device
	version         cuda.Version // of the driver
	least, greatest int          // of the priorities

	ctx      *driver.Context // whose holders are the device's
	order    *order.Device
	handles  *driver.Handles[freeLists]
	staging  *staging.Staging
	board    *report.Board
	legacy   *Stream
	own      *Stream     // takes the frees that no user's stream can, and never waits for anything
	settling atomic.Bool // a wait for those is about to begin
	warned   sync.Map    // the reasons for which copy options were dropped

	checker   *debug.Checker // nil unless it is being debugged
	unguarded atomic.Bool    // new buffers have no guards even so

	mu          sync.Mutex // guards the rest
	defaultPool *Pool
	locals      []func() error // that close what a DeviceLocal has made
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

// OpenDevice opens the GPU with an ordinal, counted from 0. It may be open several times at once. With CUDAGEN_DEBUG=1 in the
// environment its buffers have guards, and an error names the kernel that has done harm and the line that launched it.
func OpenDevice(ordinal int) (*Device, error) { return openDevice(ordinal, os.Getenv(debugEnv) == "1") }

func openDevice(ordinal int, checked bool) (*Device, error) {
	count, err := deviceCount()
	if err != nil {
		return nil, err
	}
	if ordinal < 0 || ordinal >= count {
		return nil, errorf(ErrRange, "there is no device %d among %d", ordinal, count)
	}
	d := &Device{deviceState: new(deviceState)}
	if d.handle, d.info, err = describe(ordinal); err != nil {
		return nil, err
	}
	version, err := cuda.DriverGetVersion()
	if err != nil {
		return nil, err
	}
	if d.ctx, err = driver.Open(d.handle); err != nil {
		return nil, err
	}
	d.version, d.order, d.handles = cuda.Version(version), order.NewDevice(d.ctx), driver.NewHandles[freeLists](d.ctx)
	if err := d.ctx.Call(driver.Aside, func() error { return d.setUp(checked) }); err != nil {
		d.ctx.Refs.Close()
		return nil, errors.Join(err, d.ctx.Release())
	}
	d.ctx.Blame = d.blame
	d.legacy = &Stream{device: d, lists: new(freeLists), checked: d.checker != nil}
	d.legacy.record.Open(d.order, cuda.StreamLegacy, order.Default)
	d.legacy.lists.Open(d.legacy)
	track(DeviceObject, d, d.ctx.Refs.Closed)
	return d, nil
}

// setUp makes core's own kernels and streams now, since making either later would hold up running requests.
// A driver without its PTX compiler does without the kernels.
func (d *Device) setUp(checked bool) error {
	least, greatest, err := cuda.CtxGetStreamPriorityRange()
	if err != nil {
		return err
	}
	d.least, d.greatest, d.own = int(least), int(greatest), &Stream{device: d}
	module, kernels, err := d.ctx.LoadKernels(staging.PTX+report.PTX, staging.UploadKernel, staging.DownloadKernel, report.ForwardKernel)
	if err != nil && !errors.Is(err, cuda.ErrJITCompilerNotFound) && !errors.Is(err, cuda.ErrJITCompilationDisabled) {
		return err
	}
	d.board = report.NewBoard(d.order, module, kernels[2])
	if checked && err == nil {
		if d.checker, err = debug.New(d.ctx, d.board, corePath); err != nil {
			return err
		}
		d.own.checked = true
	}
	if d.staging, err = staging.New(d.order, kernels[0], kernels[1]); err != nil {
		return err
	}
	return d.order.OpenInternal(&d.own.record)
}

// use holds an open device. ctx.Release or ctx.Drop must follow.
func (d *Device) use() error {
	if d == nil || d.deviceState == nil {
		return errNil("device")
	}
	if !d.ctx.Refs.Use() {
		return errClosed("device")
	}
	return nil
}

func init() {
	order.OwnStream = func(device any) (*order.Stream, error) {
		if err := device.(*Device).use(); err != nil {
			return nil, err
		}
		return &device.(*Device).own.record, nil
	}
}

// Close closes the device, its default stream and its default resource. What else was made from it works on, and the
// context is released when the last of that is closed and has finished. Close waits for closed streams, for a second at most.
func (d *Device) Close() (err error) {
	if d == nil || d.deviceState == nil || !d.ctx.Refs.Close() {
		return nil
	}
	d.mu.Lock()
	pool, locals := d.defaultPool, d.locals
	d.mu.Unlock()
	for _, local := range slices.Backward(locals) {
		err = errors.Join(err, local())
	}
	err = errors.Join(err, pool.close(), d.legacy.close())
	ctx, cancel := context.WithTimeout(context.Background(), order.Patience)
	defer cancel()
	for range 2 { // a stream's end can put off a free
		_ = d.order.Drain(ctx) // what is left holds the device
	}
	return errors.Join(err, d.ctx.Release())
}

// Info describes the device.
func (d *Device) Info() DeviceInfo {
	if d == nil || d.deviceState == nil {
		return DeviceInfo{}
	}
	return d.info
}

// Handle returns the driver's handle of the device.
func (d *Device) Handle() cuda.Device {
	if d == nil || d.deviceState == nil {
		return cuda.DeviceInvalid
	}
	return d.handle
}

// Context returns the device's primary context, or 0 once the device is closed.
func (d *Device) Context() cuda.Context {
	if d == nil || d.deviceState == nil || d.ctx.Refs.Closed() {
		return 0
	}
	return d.ctx.Handle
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
	defer d.ctx.Drop()
	return d.ctx.Call(driver.Bound, f)
}

// run is do for a method that the user has called.
func (d *Device) run(f func() error) error {
	if err := d.use(); err != nil {
		return err
	}
	defer d.ctx.Drop()
	return d.ctx.Call(driver.Aside, f)
}

// Attribute returns a property or a limit of the device.
func (d *Device) Attribute(attribute cuda.DeviceAttribute) (int, error) {
	if err := d.use(); err != nil {
		return 0, err
	}
	defer d.ctx.Drop()
	return d.attribute(attribute)
}

func (d *Device) attribute(attribute cuda.DeviceAttribute) (int, error) {
	value, err := cuda.DeviceGetAttribute(attribute, d.handle)
	return int(value), driver.Explain(err)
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
	defer d.ctx.Drop()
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
