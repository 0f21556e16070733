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
