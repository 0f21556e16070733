package core

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/imageinfo"
	"github.com/cudagen/cudagen/core/internal/launch"
	"github.com/cudagen/cudagen/core/internal/refcount"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Module is code that is loaded on a device.
type Module struct {
	refs       refcount.Count
	device     *Device
	handle     cuda.Module
	parameters map[string][]uint64 // by symbol, as far as the image tells and the driver does not
	lowered    map[string]string   // the symbols of C++ name expressions

	mu        sync.Mutex // guards the rest
	kernels   map[string]*Kernel
	variables map[string]region
}

// LoadModule loads PTX, a cubin or a fatbin. If the driver refuses it, the error is a [*compiler.Error] with its log.
func (d *Device) LoadModule(image []byte) (*Module, error) {
	if err := imageinfo.CheckWhole(image); err != nil {
		return nil, errorf(ErrArgument, "the image is %v", err)
	}
	if err := d.use(); err != nil {
		return nil, err
	}
	log := make([]byte, 16<<10)
	var pinner runtime.Pinner
	pinner.Pin(&log[0])
	defer pinner.Unpin()
	handle, err := driver.Get(d.ctx, func() (cuda.Module, error) {
		return cuda.ModuleLoadDataEx(image,
			[]cuda.JITOption{cuda.JITErrorLogBuffer, cuda.JITErrorLogBufferSizeBytes},
			[]uintptr{uintptr(unsafe.Pointer(&log[0])), uintptr(len(log))})
	})
	if err != nil {
		d.ctx.Drop()
		log, _, _ = bytes.Cut(log, []byte{0})
		return nil, &compiler.Error{Log: string(log), Err: d.bothSides(image, err)}
	}
	m := &Module{device: d, handle: handle, kernels: map[string]*Kernel{}, variables: map[string]region{}}
	if d.version < launch.CountSince {
		m.parameters = imageinfo.Parameters(image, 10*d.info.Major+d.info.Minor)
	}
	track(ModuleObject, d, m.refs.Closed)
	return m, nil
}

// bothSides adds to the error of an image that may be for another driver or GPU what each of them is.
func (d *Device) bothSides(image []byte, err error) error {
	for _, code := range []error{cuda.ErrUnsupportedPTXVersion, cuda.ErrNoBinaryForGPU, cuda.ErrInvalidImage, cuda.ErrInvalidPTX, cuda.ErrInvalidSource} {
		if !errors.Is(err, code) {
			continue
		}
		if what := imageinfo.Describe(image); what != "" {
			return fmt.Errorf("the image is %s; %s is sm_%d%d, and its driver provides CUDA %v: %w", what, d.info.Name, d.info.Major, d.info.Minor, d.version, err)
		}
	}
	return err
}

func (m *Module) use() error {
	if m == nil || m.device == nil {
		return errNil("module")
	}
	if !m.refs.Use() {
		return errClosed("module")
	}
	return nil
}

func (m *Module) release() error {
	if !m.refs.Release() {
		return nil
	}
	return m.unload()
}

func (m *Module) unload() error {
	return errors.Join(m.device.ctx.Call(driver.Release, func() error { return cuda.ModuleUnload(m.handle) }), m.device.ctx.Release())
}

func (m *Module) drop() { driver.Warn(m.release()) }

// Close unloads the module, once no graph uses it. The driver may wait for the device's work to do so.
func (m *Module) Close() error {
	if m == nil || m.device == nil || !m.refs.Close() {
		return nil
	}
	return errors.Join(m.closeVariables(), m.release())
}

// Handle returns the driver's handle, or 0 once the module is closed.
func (m *Module) Handle() cuda.Module {
	if m == nil || m.refs.Closed() {
		return 0
	}
	return m.handle
}
