package simdriver

import (
	"reflect"
	"runtime"
	"testing"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	mib = 1 << 20

	invalidValue, outOfMemory, invalidContext, invalidHandle = 1, 2, 201, 400
	notReady, illegalAddress, notSupported                   = 600, 700, 801
	captureUnsupported, captureInvalidated                   = 900, 901

	globalMode, threadLocalMode, relaxedMode = 0, 1, 2

	releaseThreshold, reservedNow, usedNow, usedPeak = 4, 5, 7, 8

	onDevice, onHost, onNUMANode = 1, 2, 3
)

type poolProps struct {
	allocType, handleTypes, locationType, _ int32
	_                                       uint64
	maxSize                                 uint64
	_                                       [56]byte
}

// driver calls a library by symbol name, so that these tests do not depend on the bindings.
type driver struct {
	*Control
	t       *testing.T
	library uintptr
	context uint64
}

// start makes device 0's context current on a locked thread, and checks at the end for leaks and misuse.
func start(t *testing.T) *driver {
	t.Helper()
	path := Build(t)
	control, err := Open(path)
	require.NoError(t, err)
	library, err := load(path)
	require.NoError(t, err)
	d := &driver{Control: control, t: t, library: library}
	before := d.Live()
	runtime.LockOSThread()
	d.ok("cuInit", 0)
	d.context = d.get("cuDevicePrimaryCtxRetain", 0)
	d.ok("cuCtxPushCurrent_v2", d.context)
	t.Cleanup(func() {
		d.ok("cuCtxPopCurrent_v2", 0)
		d.ok("cuDevicePrimaryCtxRelease_v2", 0)
		assert.Equal(t, Thread{}, d.Thread())
		runtime.UnlockOSThread()
		assert.Empty(t, d.Violations())
		assert.Equal(t, before, d.Live())
	})
	return d
}

// call passes integers by value, and pointers and slices by address.
func (d *driver) call(name string, args ...any) int {
	function, err := lookup(d.library, name)
	require.NoError(d.t, err)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	words := make([]uintptr, len(args))
	for i, arg := range args {
		switch v := reflect.ValueOf(arg); {
		case v.CanInt():
			words[i] = uintptr(v.Int())
		case v.CanUint():
			words[i] = uintptr(v.Uint())
		default:
			pinner.Pin(v.UnsafePointer())
			words[i] = v.Pointer()
		}
	}
	result, _, _ := purego.SyscallN(function, words...)
	return int(int32(result))
}

func (d *driver) want(code int, name string, args ...any) {
	d.t.Helper()
	require.Equal(d.t, code, d.call(name, args...), name)
}

func (d *driver) ok(name string, args ...any) {
	d.t.Helper()
	d.want(0, name, args...)
}

// get calls a function whose first parameter is its output.
func (d *driver) get(name string, args ...any) uint64 {
	d.t.Helper()
	out := new(uint64)
	d.ok(name, append([]any{out}, args...)...)
	return *out
}

// own destroys a handle when the test ends.
func (d *driver) own(destroy string, handle uint64) uint64 {
	d.t.Cleanup(func() { d.ok(destroy, handle) })
	return handle
}

func (d *driver) stream() uint64 { return d.own("cuStreamDestroy_v2", d.get("cuStreamCreate", 1)) }
func (d *driver) event() uint64  { return d.own("cuEventDestroy_v2", d.get("cuEventCreate", 0)) }

func (d *driver) memory(size int) uint64 { return d.own("cuMemFree_v2", d.get("cuMemAlloc_v2", size)) }

func (d *driver) pool(props poolProps) uint64 {
	props.allocType = 1
	return d.own("cuMemPoolDestroy", d.get("cuMemPoolCreate", &props))
}

func (d *driver) poolAttribute(pool uint64, attribute int) int {
	var value uint64
	d.ok("cuMemPoolGetAttribute", pool, attribute, &value)
	return int(value)
}

func (d *driver) read(stream, address uint64, n int) []byte {
	out := make([]byte, n)
	d.ok("cuMemcpyDtoHAsync_v2", out, address, n, stream)
	return out
}

func hostFunction(f func()) uintptr {
	return purego.NewCallback(func(uintptr) uintptr { f(); return 0 })
}

// stall blocks a stream until the returned function is called.
func (d *driver) stall(stream uint64) (resume func()) {
	gate := make(chan struct{})
	d.ok("cuLaunchHostFunc", stream, hostFunction(func() { <-gate }), 0)
	return func() { close(gate) }
}

func (d *driver) endCapture(stream uint64) uint64 {
	var graph uint64
	d.ok("cuStreamEndCapture", stream, &graph)
	return graph
}

func elsewhere(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		f()
	}()
	<-done
}
