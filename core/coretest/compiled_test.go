//go:build linux && amd64

package coretest_test

import (
	"math/bits"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/generated/nvrtc"
	"github.com/cudagen/cudagen/tests/fixture"
)

// source has one kernel that can be interpreted, beside much that cannot.
const source = `
extern "C" __global__ void set(int *x, int n) { x[0] = n; }

__constant__ int bias[2] = {100, 200};
__device__ __noinline__ int count(int n) { return __popc(n); }
__device__ int (*counter)(int) = count;
namespace bits {
template <int I> __global__ void __launch_bounds__(64, 2) biased(int *x, int n) {
	extern __shared__ float4 scratch[];
	if (n < 0) printf("%d %f\n", n, scratch[0].x);
	x[0] = __shfl_sync(1, counter(n), 0) + bias[I];
}
}
struct Big { double d[5]; char c; };
__global__ void others(const __grid_constant__ Big b, unsigned long long texture, float *y, bool on) {
	if (on) atomicAdd(y, tex1Dfetch<float>(texture, b.c) + sin(b.d[b.c]));
}
`

func TestCompiledKernels(t *testing.T) {
	t.Setenv("CUDAGEN_CACHE", t.TempDir())
	if coretest.Simulated() {
		require.NoError(t, nvrtc.Load(fixture.NVRTC(t, "13.2")))
	}
	load := func(r rig, flags []string, name string) (*core.Module, *core.Kernel) {
		m := keep(r.device.Compile(source, &compiler.Options{Flags: flags, Names: []string{"bits::biased<1>"}}))(r.tb)
		return m, must(m.Kernel(name))(r.tb)
	}
	t.Run("a simple one needs no stand-in", func(t *testing.T) {
		r := newRig(t)
		_, k := load(r, nil, "set")
		assert.EqualValues(t, 7, r.result(k, 7))
	})
	for form, flags := range map[string][]string{"PTX": nil, "machine code": {"-arch=sm_90"}} {
		t.Run(form, func(t *testing.T) {
			r := newRig(t)
			if info := r.device.Info(); flags != nil && info.Major != 9 {
				t.Skip("the machine code is for compute capability 9")
			}
			m, k := load(r, flags, "bits::biased<1>")
			bias := must(core.Variable[int32](m, "bias"))(t).Ptr()
			coretest.StandIn(t, r.device, "bits::biased", func(_ core.LaunchConfig, x []int32, n int32) {
				x[0] = int32(bits.OnesCount32(uint32(n))) + coretest.Slice[int32](r.device, bias)[1]
			})
			assert.EqualValues(t, 203, r.result(k, 0b10101))
			if coretest.Simulated() {
				assert.Regexp(t, `kernel bits::biased<1> \(_Z\w+\) has no stand-in`, failure(t, func(tb testing.TB) {
					r := newRig(tb)
					_, k := load(r, flags, "bits::biased<1>")
					require.NoError(tb, k.Launch(r.stream, one, upload[int32](r, 0), int32(1)))
				}))
			}
		})
	}
}
