package suite

import (
	"errors"
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/core/half"
	"github.com/cudagen/cudagen/generated/cuda"
)

func TestAFileOfAnFSCompilesWithItsVariablesAndKernels(t *testing.T) {
	r := runningCompilerRig(t)
	files := fstest.MapFS{
		"gpu/set.cu":     {Data: []byte("#include \"params.cuh\"\n" + `template <class T> __global__ void set(T *x) { x[threadIdx.x] = threadIdx.x + ns::first; }`)},
		"gpu/params.cuh": {Data: []byte("#include <stdint.h>\nnamespace ns { __constant__ uint32_t first; }")},
	}
	m := keep(r.device.CompileFile(t.Context(), "gpu/set.cu", &compiler.Options{FS: files, Names: []string{"set<unsigned>", "&ns::first"}}))(t)
	assert.Equal(t, []string{"set<unsigned>"}, must(m.Kernels())(t))
	b := upload(t, r.pool, r.stream, make([]uint32, 32))
	require.NoError(t, must(core.Variable[uint32](m, "ns::first"))(t).Fill(r.stream, 7))
	require.NoError(t, must(m.Kernel("set<unsigned>"))(t).Launch(r.stream, core.Linear(32, 32), b))
	assert.Equal(t, sequence(7, 32), download(t, r.stream, b))
}

func TestAnImageThatCannotBeLoadedSaysWhy(t *testing.T) {
	r := runningCompilerRig(t)
	with := func(flag string) error {
		return errOf(r.device.Compile(setSource, &compiler.Options{Flags: []string{flag}}))
	}
	checkRefusals(t, []refusal{
		{"LTO-IR", with("-dlto"), core.ErrArgument, "LTO-IR, and the driver loads a cubin or PTX; compiler.Link"},
		{"OptiX-IR", with("--optix-ir"), core.ErrArgument, "OptiX-IR"},
		{"nil", errOf(r.device.LoadImage(nil)), core.ErrArgument, "image"},
	})
	if info := r.device.Info(); info.Major != 7 {
		err := with("-arch=sm_75")
		require.ErrorContains(t, err, fmt.Sprintf("machine code for sm_75, from CUDA %v; %s is sm_%d", must(compiler.Describe())(t).Version, info.Name, info.Major))
		require.ErrorAs(t, err, new(*cuda.Error))
	}
}

// gpuRig is for kernels that the simulator cannot run.
func gpuRig(t *testing.T) *rig {
	if !onGPU {
		t.Skip("this needs a GPU")
	}
	return compilerRig(t)
}

func (r *rig) compiled(t *testing.T, source string, options core.LaunchOptions) *core.Kernel {
	t.Helper()
	return must(must(keep(r.device.Compile(source, nil))(t).Kernel("f"))(t).With(options))(t)
}

func TestGPUComputesWithHalfAndBFloat16(t *testing.T) {
	r := gpuRig(t)
	k := r.compiled(t, `#include <cuda_fp16.h>
		#include <cuda_bf16.h>
		extern "C" __global__ void f(__half *h, __nv_bfloat16 *b) {
			int i = threadIdx.x;
			h[i] = __hmul(h[i], h[i]), b[i] = __hadd(b[i], __float2bfloat16(3));
		}`, core.LaunchOptions{})
	var halves, squares []half.Float16
	var brains, sums []half.BFloat16
	for i := range 256 {
		h, b := half.ToFloat16(float32(i)*0.37-20), half.ToBFloat16(float32(i)*0.37-20)
		halves, squares = append(halves, h), append(squares, half.ToFloat16(h.Float32()*h.Float32()))
		brains, sums = append(brains, b), append(sums, half.ToBFloat16(b.Float32()+3))
	}
	h, b := upload(t, r.pool, r.stream, halves), upload(t, r.pool, r.stream, brains)
	require.NoError(t, k.Launch(r.stream, core.Linear(256, 256), h, b))
	assert.Equal(t, squares, download(t, r.stream, h))
	assert.Equal(t, sums, download(t, r.stream, b))
}

func TestGPUReducesABlockWithCUB(t *testing.T) {
	r := gpuRig(t)
	k := r.compiled(t, `#include <cstdint>
		#include <cub/cub.cuh>
		extern "C" __global__ void f(const uint32_t *x, uint32_t *sums) {
			using Reduce = cub::BlockReduce<uint32_t, 256>;
			__shared__ Reduce::TempStorage storage;
			uint32_t sum = Reduce(storage).Sum(x[blockIdx.x * 256 + threadIdx.x]);
			if (threadIdx.x == 0) sums[blockIdx.x] = sum;
		}`, core.LaunchOptions{})
	sums := upload(t, r.pool, r.stream, make([]uint32, 2))
	require.NoError(t, k.Launch(r.stream, core.Linear(512, 256), upload(t, r.pool, r.stream, sequence(1, 512)), sums))
	assert.Equal(t, []uint32{256 * 257 / 2, 256*257/2 + 256*256}, download(t, r.stream, sums))
}

func TestGPUSynchronizesAGrid(t *testing.T) {
	r := gpuRig(t)
	k := r.compiled(t, `#include <cooperative_groups.h>
		extern "C" __global__ void f(unsigned *x, int rounds) {
			auto grid = cooperative_groups::this_grid();
			for (unsigned i = grid.thread_rank(), n = grid.size(); rounds--;) {
				unsigned opposite = x[n - 1 - i];
				grid.sync();
				x[i] = opposite + 1;
				grid.sync();
			}
		}`, core.LaunchOptions{Cooperative: true})
	n := 128 * must(k.Occupancy(128, 0))(t) * must(r.device.Attribute(cuda.DeviceAttributeMultiprocessorCount))(t)
	x := upload(t, r.pool, r.stream, sequence(0, n))
	require.NoError(t, k.Launch(r.stream, core.Linear(n, 128), x, int32(20)))
	assert.Equal(t, sequence(20, n), download(t, r.stream, x))
}

func TestGPUReadsAnotherBlocksSharedMemoryInACluster(t *testing.T) {
	r := gpuRig(t)
	needHopper(t, r.device)
	k := r.compiled(t, `#include <cooperative_groups.h>
		extern "C" __global__ void f(unsigned *x) {
			__shared__ unsigned mine;
			auto cluster = cooperative_groups::this_cluster();
			mine = x[blockIdx.x];
			cluster.sync();
			x[blockIdx.x] = *cluster.map_shared_rank(&mine, (cluster.block_rank() + 1) % cluster.num_blocks());
			cluster.sync();
		}`, core.LaunchOptions{Cluster: core.Dim3{X: 4}})
	x := upload(t, r.pool, r.stream, sequence(0, 8))
	require.NoError(t, k.Launch(r.stream, core.Linear(8, 1), x))
	assert.Equal(t, []uint32{1, 2, 3, 0, 5, 6, 7, 4}, download(t, r.stream, x))
}

func TestGPUUpdatesAGraphToOtherOptions(t *testing.T) {
	r := gpuRig(t)
	needHopper(t, r.device)
	k := r.compiled(t, `extern "C" __global__ void f(unsigned *x) {
			cudaGridDependencySynchronize();
			if (blockIdx.x == 0) x[0]++, x[1] = __clusterSizeInBlocks();
		}`, core.LaunchOptions{})
	x := upload(t, r.pool, r.stream, []uint32{0, 0})
	twice := func(o core.LaunchOptions) func() error {
		k := must(k.With(o))(t)
		return func() error {
			return errors.Join(k.Launch(r.stream, core.Linear(16, 1), x), k.Launch(r.stream, core.Linear(16, 1), x))
		}
	}
	g := keep(r.stream.Capture(twice(core.LaunchOptions{})))(t)
	for i, o := range []core.LaunchOptions{
		{Cluster: core.Dim3{X: 2}}, {Cluster: core.Dim3{X: 16}}, {}, {Cooperative: true}, {Programmatic: true},
		{Programmatic: true, Cluster: core.Dim3{X: 4}}, {Programmatic: true, Cluster: core.Dim3{X: 4}}, {Programmatic: true, Cluster: core.Dim3{X: 2}},
		{Programmatic: true}, {},
	} {
		require.NoError(t, errors.Join(g.Update(r.stream, twice(o)), g.Launch(r.stream)), o)
		assert.Equal(t, []uint32{uint32(2*i + 2), uint32(max(o.Cluster.X, 1))}, download(t, r.stream, x), o)
	}
}

func TestGPUStartsAProgrammaticLaunchEarly(t *testing.T) {
	r := gpuRig(t)
	needHopper(t, r.device)
	k := r.compiled(t, `extern "C" __global__ void f(volatile unsigned *x, int second) {
			if (second) {
				x[0] = 1;
				cudaGridDependencySynchronize();
				x[2] = x[1] + 1;
				return;
			}
			cudaTriggerProgrammaticLaunchCompletion();
			for (long long start = clock64(); !x[0] && clock64() - start < 2000000000;) {}
			x[1] = x[0] + 1; // 2 only if the second kernel has started meanwhile
		}`, core.LaunchOptions{Programmatic: true})
	x := upload(t, r.pool, r.stream, make([]uint32, 3))
	first := must(k.With(core.LaunchOptions{}))(t)
	require.NoError(t, errors.Join(first.Launch(r.stream, core.Linear(1, 1), x, int32(0)), k.Launch(r.stream, core.Linear(1, 1), x, int32(1))))
	assert.Equal(t, []uint32{1, 2, 3}, download(t, r.stream, x))
}

func TestGPURunsTwoFilesLinkedWithLTO(t *testing.T) {
	r := gpuRig(t)
	arch := fmt.Sprint(r.device.Info().Major*10 + r.device.Info().Minor)
	caller := must(compiler.Compile(t.Context(), `__device__ unsigned next(unsigned);
		template <class T> __global__ void f(T *x) { x[threadIdx.x] = next(x[threadIdx.x]); }`, "lto_"+arch, &compiler.Options{Names: []string{"f<unsigned>"}}))(t)
	callee := must(compiler.Compile(t.Context(), `__device__ unsigned next(unsigned x) { return x + 9; }`, "lto_"+arch, nil))(t)
	m := keep(r.device.LoadImage(must(compiler.Link(t.Context(), []*compiler.Image{caller, callee}, "sm_"+arch, nil))(t)))(t)
	x := upload(t, r.pool, r.stream, sequence(0, 64))
	require.NoError(t, must(m.Kernel("f<unsigned>"))(t).Launch(r.stream, core.Linear(64, 64), x))
	assert.Equal(t, sequence(9, 64), download(t, r.stream, x))
}
