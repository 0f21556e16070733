package core

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/imageinfo"
	"github.com/cudagen/cudagen/core/internal/refcount"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Module is code that is loaded on a device.
type Module struct {
	refs    refcount.Count
	device  *Device
	handle  cuda.Module
	lowered map[string]string // the symbols of C++ name expressions

	mu        sync.Mutex // guards the rest
	kernels   map[string]*Kernel
	variables map[string]region
	stream    *Stream // that the variables count as allocated on, once there is one
}

// BuildError is a failure to compile source or to load an image, with what the compiler said.
type BuildError struct {
	Log string
	Err error
}

func (e *BuildError) Error() string {
	return strings.TrimSpace("core: building a module: " + e.Err.Error() + "\n" + e.Log)
}

// Unwrap returns the error of the driver or of NVRTC.
func (e *BuildError) Unwrap() error { return e.Err }

// LoadModule loads PTX, a cubin or a fatbin. If the driver refuses it, the error is a [*BuildError].
func (d *Device) LoadModule(image []byte) (*Module, error) {
	if err := checkImage(image); err != nil {
		return nil, err
	}
	if err := d.use(); err != nil {
		return nil, err
	}
	log := make([]byte, 16<<10)
	var pinner runtime.Pinner
	pinner.Pin(&log[0])
	defer pinner.Unpin()
	handle, err := create(d, func() (cuda.Module, error) {
		return cuda.ModuleLoadDataEx(image,
			[]cuda.JITOption{cuda.JITErrorLogBuffer, cuda.JITErrorLogBufferSizeBytes},
			[]uintptr{uintptr(unsafe.Pointer(&log[0])), uintptr(len(log))})
	})
	if err != nil {
		d.drop()
		log, _, _ = bytes.Cut(log, []byte{0})
		return nil, &BuildError{Log: string(log), Err: d.bothSides(image, err)}
	}
	m := &Module{device: d, handle: handle, kernels: map[string]*Kernel{}}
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

// checkImage refuses a binary image that is shorter than its header says. The driver gets no length, and would read past its end.
func checkImage(image []byte) error {
	const elfHeader, fatbinHeader = 64, 16
	le, need := binary.LittleEndian, uint64(1)
	end := func(offset, size uint64) uint64 { return min(offset, 1<<62) + min(size, 1<<62) }
	switch {
	case bytes.HasPrefix(image, []byte("\x7fELF")):
		if need = elfHeader; len(image) >= elfHeader { // the tables of segments and sections come last in a cubin
			need = max(
				end(le.Uint64(image[32:]), uint64(le.Uint16(image[54:]))*uint64(le.Uint16(image[56:]))),
				end(le.Uint64(image[40:]), uint64(le.Uint16(image[58:]))*uint64(le.Uint16(image[60:]))),
			)
		}
	case bytes.HasPrefix(image, []byte("\x50\xed\x55\xba")):
		if need = fatbinHeader; len(image) >= fatbinHeader {
			need = end(uint64(le.Uint16(image[6:])), le.Uint64(image[8:]))
		}
	}
	if uint64(len(image)) < need {
		return errorf(ErrArgument, "the image is empty or truncated: it has %d bytes, and needs %d", len(image), need)
	}
	return nil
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
	return errors.Join(m.device.dispose(func() error { return cuda.ModuleUnload(m.handle) }), m.device.release())
}

func (m *Module) drop() { warn(m.release()) }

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
