package staging

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/cudagen/cudagen/generated/cuda"
)

// The names of the kernels in PTX.
const (
	UploadKernel   = "cudagen_core_upload"
	DownloadKernel = "cudagen_core_download"
)

// PTX is the kernels that move a chunk. A kernel that is launched to start early does not wait for the memory of the one before
// it, as it would for a copy, so the upload ends with a fence.
var PTX = fmt.Sprintf(copyKernel, UploadKernel, "membar.gl;") + fmt.Sprintf(copyKernel, DownloadKernel, "")

// Thread i moves the ith of so many vectors of 16 bytes, and the ith of the bytes that follow them.
const copyKernel = `
.visible .entry %s(.param .u64 to, .param .u64 from, .param .u32 vectors, .param .u32 bytes) {
	.reg .pred past; .reg .b32 i, n, t, byte; .reg .b64 dst, src, offset, at, low, high;
	mov.u32 i, %%ctaid.x; mov.u32 n, %%ntid.x; mov.u32 t, %%tid.x; mad.lo.u32 i, i, n, t;
	ld.param.u64 dst, [to]; ld.param.u64 src, [from]; ld.param.u32 n, [vectors];
	setp.ge.u32 past, i, n;
	@past bra rest;
	mul.wide.u32 offset, i, 16;
	add.u64 at, src, offset; ld.global.v2.u64 {low, high}, [at];
	add.u64 at, dst, offset; st.global.v2.u64 [at], {low, high};
rest:
	ld.param.u32 t, [bytes];
	setp.ge.u32 past, i, t;
	@past bra done;
	mad.lo.u32 i, n, 16, i; cvt.u64.u32 offset, i;
	add.u64 at, src, offset; ld.global.u8 byte, [at];
	add.u64 at, dst, offset; st.global.u8 [at], byte;
done:
	%s
	ret;
}
`

// arguments is the heap memory that the driver reads a launch's arguments from.
type arguments struct {
	to, from       cuda.DevicePtr
	vectors, bytes uint32
	pointers       [4]unsafe.Pointer
}

var spareArguments = sync.Pool{New: func() any {
	a := new(arguments)
	a.pointers = [...]unsafe.Pointer{unsafe.Pointer(&a.to), unsafe.Pointer(&a.from), unsafe.Pointer(&a.vectors), unsafe.Pointer(&a.bytes)}
	return a
}}

func launchCopy(kernel cuda.Function, ptr cuda.DevicePtr, chunk []byte, way Direction, stream cuda.Stream) error {
	const vector, block = 16, 256
	a := spareArguments.Get().(*arguments)
	defer spareArguments.Put(a)
	if a.to, a.from = ptr, cuda.DevicePtr(uintptr(unsafe.Pointer(&chunk[0]))); way == Down {
		a.to, a.from = a.from, a.to
	}
	if a.vectors = 0; ptr%vector == 0 {
		a.vectors = uint32(len(chunk) / vector)
	}
	a.bytes = uint32(len(chunk)) - a.vectors*vector
	return cuda.LaunchKernel(kernel, (max(a.vectors, a.bytes)+block-1)/block, 1, 1, block, 1, 1, 0, stream, a.pointers[:], nil)
}
