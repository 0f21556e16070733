// Raw uses the driver through generated/cuda alone. It allocates from a pool, copies, launches a kernel, runs a host
// function, tries a call that needs CUDA 13.2, and replays a captured graph. It exits with 1 if any result is wrong.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/cudagen/cudagen/generated/cuda"
)

// scalePTX multiplies each of n integers by factor.
const scalePTX = `.version 7.0
.target sm_75
.address_size 64
.visible .entry scale(.param .u64 data, .param .u32 factor, .param .u32 n) {
	.reg .pred %past; .reg .b32 %r<7>; .reg .b64 %d<2>;
	mov.u32 %r0, %ctaid.x;
	mov.u32 %r1, %ntid.x;
	mov.u32 %r2, %tid.x;
	mad.lo.u32 %r3, %r0, %r1, %r2;
	ld.param.u32 %r4, [n];
	setp.ge.u32 %past, %r3, %r4;
	@%past ret;
	ld.param.u64 %d0, [data];
	mad.wide.u32 %d1, %r3, 4, %d0;
	ld.param.u32 %r5, [factor];
	ld.u32 %r6, [%d1];
	mul.lo.u32 %r6, %r6, %r5;
	st.u32 [%d1], %r6;
	ret;
}`

const (
	count   = 1000
	size    = count * 4
	threads = 256
	factor  = 3
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println("ok")
}

// run sets up what the steps share, and takes it down again in the opposite order.
func run() (err error) {
	runtime.LockOSThread() // the current context belongs to the thread
	defer runtime.UnlockOSThread()
	also := func(e error) { err = errors.Join(err, e) }

	if err := cuda.Init(0); err != nil {
		return err
	}
	device, err := cuda.DeviceGet(0)
	if err != nil {
		return err
	}
	name, err := cuda.DeviceGetName(device)
	if err != nil {
		return err
	}
	version, err := cuda.DriverGetVersion()
	if err != nil {
		return err
	}
	fmt.Printf("%s, CUDA %v\n", name, cuda.Version(version))

	context, err := cuda.DevicePrimaryCtxRetain(device)
	if err != nil {
		return err
	}
	defer func() { also(cuda.DevicePrimaryCtxRelease(device)) }()
	if err := cuda.CtxSetCurrent(context); err != nil {
		return err
	}
	module, err := cuda.ModuleLoadData([]byte(scalePTX))
	if err != nil {
		return err
	}
	defer func() { also(cuda.ModuleUnload(module)) }()

	var w work
	if w.kernel, err = cuda.ModuleGetFunction(module, "scale"); err != nil {
		return err
	}
	pool, err := cuda.MemPoolCreate(&cuda.MemPoolProps{
		AllocType: cuda.MemAllocationTypePinned,
		Location:  cuda.MemLocation{Type: cuda.MemLocationTypeDevice, ID: int32(device)},
	})
	if err != nil {
		return err
	}
	defer func() { also(cuda.MemPoolDestroy(pool)) }()
	if w.stream, err = cuda.StreamCreate(cuda.StreamNonBlocking); err != nil {
		return err
	}
	defer func() { also(errors.Join(cuda.StreamSynchronize(w.stream), cuda.StreamDestroy(w.stream))) }()
	if w.data, err = cuda.MemAllocFromPoolAsync(2*size, pool, w.stream); err != nil {
		return err
	}
	defer func() { also(cuda.MemFreeAsync(w.data, w.stream)) }()

	// The driver reads and writes the host's side of an asynchronous copy after the call, so that is the driver's memory.
	host, err := cuda.MemHostAlloc(size, 0)
	if err != nil {
		return err
	}
	defer func() { also(errors.Join(cuda.StreamSynchronize(w.stream), cuda.MemFreeHost(host))) }()
	w.host = (*[count]uint32)(host)

	if err := w.launch(); err != nil {
		return err
	}
	if err := w.copyWithAttributes(cuda.Version(version)); err != nil {
		return err
	}
	return w.replay()
}

type work struct {
	stream   cuda.Stream
	kernel   cuda.Function
	data     cuda.DevicePtr // room for two arrays
	host     *[count]uint32
	hostRuns atomic.Int32
}

// enqueue puts the kernel and then a host function on the stream.
func (w *work) enqueue() error {
	data, by, n := w.data, uint32(factor), uint32(count)
	params := []unsafe.Pointer{unsafe.Pointer(&data), unsafe.Pointer(&by), unsafe.Pointer(&n)}
	if err := cuda.LaunchKernel(w.kernel, (count+threads-1)/threads, 1, 1, threads, 1, 1, 0, w.stream, params, nil); err != nil {
		return err
	}
	return cuda.LaunchHostFunc(w.stream, func() { w.hostRuns.Add(1) })
}

// check waits for the stream. Element i of the array must then be i*times, and the host function must have run so often.
func (w *work) check(array cuda.DevicePtr, times uint32, hostRuns int32) error {
	if err := cuda.StreamSynchronize(w.stream); err != nil {
		return err
	}
	clear(w.host[:])
	if err := errors.Join(cuda.MemcpyDtoHAsync(unsafe.Pointer(w.host), array, size, w.stream), cuda.StreamSynchronize(w.stream)); err != nil {
		return err
	}
	for i, have := range w.host {
		if want := uint32(i) * times; have != want {
			return fmt.Errorf("element %d is %d, and should be %d", i, have, want)
		}
	}
	if have := w.hostRuns.Load(); have != hostRuns {
		return fmt.Errorf("the host function has run %d times, and should have run %d", have, hostRuns)
	}
	return nil
}

func (w *work) launch() error {
	for i := range w.host {
		w.host[i] = uint32(i)
	}
	if err := cuda.MemcpyHtoDAsync(w.data, unsafe.Pointer(w.host), size, w.stream); err != nil {
		return err
	}
	if err := w.enqueue(); err != nil {
		return err
	}
	if err := w.check(w.data, factor, 1); err != nil {
		return err
	}
	fmt.Printf("kernel and host function: %d elements are right\n", count)
	return nil
}

func (w *work) copyWithAttributes(driver cuda.Version) error {
	const since = 13020
	attributes := cuda.MemcpyAttributes{SrcAccessOrder: cuda.MemcpySrcAccessOrderStream}
	err := cuda.MemcpyWithAttributesAsync(w.data+size, w.data, size, &attributes, w.stream)
	if refusal, ok := errors.AsType[*cuda.VersionError](err); ok && driver < since {
		fmt.Println("copy with attributes: refused:", refusal)
		return nil
	}
	if err != nil {
		return err
	}
	if driver < since {
		return fmt.Errorf("the copy with attributes reached a driver of CUDA %v", driver)
	}
	if err := w.check(w.data+size, factor, 1); err != nil {
		return err
	}
	fmt.Printf("copy with attributes: %d bytes are right\n", size)
	return nil
}

func (w *work) replay() (err error) {
	if err := cuda.StreamBeginCapture(w.stream, cuda.StreamCaptureModeThreadLocal); err != nil {
		return err
	}
	enqueued := w.enqueue()
	graph, err := cuda.StreamEndCapture(w.stream)
	if err = errors.Join(enqueued, err); err != nil {
		return err
	}
	// The executable keeps the host function alive once the graph has gone.
	exec, err := cuda.GraphInstantiate(graph, 0)
	if err = errors.Join(err, cuda.GraphDestroy(graph)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cuda.GraphExecDestroy(exec)) }()
	for range 2 {
		if err := cuda.GraphLaunch(exec, w.stream); err != nil {
			return err
		}
	}
	if err := w.check(w.data, factor*factor*factor, 3); err != nil {
		return err
	}
	fmt.Println("graph: the kernel and the host function ran on both replays")
	return nil
}
