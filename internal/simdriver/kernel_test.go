package simdriver

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/tests/fixture"
)

const scalePTX = `.version 7.0
.target sm_75
.address_size 64
.visible .entry scale(.param .u32 n, .param .align 8 .b8 pair[16], .param .u64 data) {
	.reg .pred %skip; .reg .b32 %r<2>; .reg .b64 %d<2>; .reg .f32 %f<3>;
	mov.u32 %r0, %tid.x;
	ld.param.u32 %r1, [n];
	setp.lt.u32 %skip, %r0, %r1;
	@!%skip ret;
	ld.param.u64 %d0, [data];
	mad.wide.u32 %d1, %r0, 4, %d0;
	ld.param.f32 %f0, [pair+4];
	cvt.rn.f32.u32 %f1, %r0;
	fma.rn.f32 %f2, %f0, %f1, 0.5;
	st.f32 [%d1], %f2;
}`

func text(s string) []byte { return append([]byte(s), 0) }

func (d *driver) kernel(ptx []byte, name string) uint64 {
	return d.get("cuModuleGetFunction", d.own("cuModuleUnload", d.get("cuModuleLoadData", ptx)), text(name))
}

// launch takes each argument as one word, or as two for a struct of 16 bytes.
func (d *driver) launch(kernel uint64, blocks, threads int, args ...[2]uint64) int {
	pointers := make([]*[2]uint64, len(args))
	for i := range args {
		pointers[i] = &args[i]
	}
	return d.call("cuLaunchKernel", kernel, blocks, 1, 1, threads, 1, 1, 0, 0, pointers, 0)
}

func TestKernelRunsAndFaultsStick(t *testing.T) {
	d := start(t)
	kernel, memory := d.kernel(text(scalePTX), "scale"), d.memory(12)
	var offset, size uint64
	d.ok("cuFuncGetParamInfo", kernel, 1, &offset, &size)
	assert.Equal(t, []uint64{8, 16}, []uint64{offset, size})
	d.want(invalidValue, "cuFuncGetParamInfo", kernel, 3, &offset, &size)

	two := [2]uint64{0x40000000 << 32}
	assert.Equal(t, invalidValue, d.launch(kernel, 1, 1025, [2]uint64{3}, two, [2]uint64{memory}))
	require.Zero(t, d.launch(kernel, 1, 32, [2]uint64{3}, two, [2]uint64{memory}))
	got := make([]float32, 3)
	d.ok("cuMemcpyDtoH_v2", got, memory, 12)
	assert.Equal(t, []float32{0.5, 2.5, 4.5}, got)

	require.Zero(t, d.launch(kernel, 1, 32, [2]uint64{4}, two, [2]uint64{memory}))
	d.want(illegalAddress, "cuStreamSynchronize", 0)
	d.want(illegalAddress, "cuMemAlloc_v2", new(uint64), 8)
	d.ClearStickyErrors()
}

func TestBadImagesAreRefused(t *testing.T) {
	d := start(t)
	d.want(200, "cuModuleLoadData", new(uint64), text("\x7fELF"))
	log := make([]byte, 256)
	values := struct {
		buffer *byte
		size   uint64
	}{&log[0], 256}
	d.want(218, "cuModuleLoadDataEx", new(uint64), text("hello"), 2, []int32{5, 6}, &values)
	assert.Contains(t, string(log[:values.size]), "line 1; error: missing .version")
	for n := len(".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry"); n < len(scalePTX); n++ {
		d.want(218, "cuModuleLoadData", new(uint64), text(scalePTX[:n]))
	}
}

func TestFunctionsAndOperationsOnBitsRun(t *testing.T) {
	const ptx = `.version 8.0
.target sm_80
.address_size 64
.func (.param .b32 result) ones(.param .b64 x) {
	.reg .b32 %r<3>; .reg .pred %p;
	ld.param.v2.u32 {%r0, %r1}, [x];
	popc.b32 %r0, %r0;
	st.param.b32 [result], %r0;
	setp.eq.u32 %p, %r1, 0;
	@%p bra end;
	popc.b32 %r1, %r1;
	add.u32 %r0, %r0, %r1;
	st.param.b32 [result], %r0;
end:
	ret;
}
.visible .entry bits(.param .u64 out, .param .u64 x) {
	.reg .b32 %r<12>; .reg .b64 %rd<2>; .param .b64 argument; .param .b32 count;
	ld.param.u64 %rd0, [out];
	ld.param.u64 %rd1, [x];
	st.param.b64 [argument], %rd1;
	call.uni (count), ones, (argument);
	ld.param.b32 %r0, [count];
	mov.b64 {%r10, %r11}, %rd1;
	clz.b32 %r1, %r11;
	brev.b32 %r2, %r10;
	bfe.s32 %r3, %r10, 24, 8;
	bfi.b32 %r4, %r11, %r10, 4, 8;
	prmt.b32 %r5, %r10, %r11, 0xb740;
	shf.l.wrap.b32 %r6, %r10, %r11, 36;
	shf.r.clamp.b32 %r7, %r10, %r11, 36;
	bra end;
	mov.u32 %r0, 0;
end:
	st.v4.u32 [%rd0], {%r0, %r1, %r2, %r3};
	st.v4.u32 [%rd0+16], {%r4, %r5, %r6, %r7};
	ret;
}`
	d := start(t)
	out, got := d.memory(32), make([]uint32, 8)
	require.Zero(t, d.launch(d.kernel(text(ptx), "bits"), 1, 1, [2]uint64{out}, [2]uint64{0x01234567_89abcdef}))
	d.ok("cuMemcpyDtoH_v2", got, out, 32)
	assert.Equal(t, []uint32{32, 7, 0xf7b3d591, 0xffffff89, 0x89abc67f, 0xff0167ef, 0x12345678, 0x01234567}, got)
}

func TestKernelFromNVRTCRuns(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the test cache holds libnvrtc for linux/amd64")
	}
	d := start(t)
	library, err := load(fixture.NVRTC(t, "13.2"))
	require.NoError(t, err)
	nvrtc := &driver{t: t, library: library}
	program := nvrtc.get("nvrtcCreateProgram", text(`extern "C" __global__ void sum(const float *in, double *out, int n) {
		__shared__ float part[64];
		float own = 0;
		for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) own += in[i];
		part[threadIdx.x] = own;
		for (int step = blockDim.x / 2; step; step /= 2) {
			__syncthreads();
			if (threadIdx.x < step) part[threadIdx.x] += part[threadIdx.x + step];
		}
		if (threadIdx.x == 0) atomicAdd(out, -(double)part[0]);
	}`), 0, 0, 0, 0)
	nvrtc.ok("nvrtcCompileProgram", program, 0, 0)
	var size uint64
	nvrtc.ok("nvrtcGetPTXSize", program, &size)
	ptx := make([]byte, size)
	nvrtc.ok("nvrtcGetPTX", program, ptx)
	nvrtc.ok("nvrtcDestroyProgram", &program)

	values := make([]float32, 1000)
	for i := range values {
		values[i] = float32(i)
	}
	in, out := d.memory(4000), d.memory(8)
	d.ok("cuMemcpyHtoD_v2", in, values, 4000)
	d.ok("cuMemsetD8Async", out, 0, 8, 0)
	require.Zero(t, d.launch(d.kernel(ptx, "sum"), 3, 64, [2]uint64{in}, [2]uint64{out}, [2]uint64{1000}))
	var sum float64
	d.ok("cuMemcpyDtoH_v2", &sum, out, 8)
	assert.InDelta(t, -499500, sum, 0)
}
