//go:build linux && amd64

package kernels

import (
	"fmt"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/generated/nvrtc"
	"github.com/cudagen/cudagen/tests/fixture"
)

const stencilHeader = `#pragma once
struct Grid { int3 size; float3 cell; };
__device__ inline int at(int x, int y, int z, int nx, int ny) { return (z * ny + y) * nx + x; }
__device__ inline int wrap(int i, int n) { return (i % n + n) % n; }
`

// stencil is a kernel of the size that simulations have many of. One in four takes a struct.
func stencil(i int) string {
	params, names := "int nx, int ny, int nz, float h", ""
	if i%4 == 0 {
		params, names = "Grid g", "int nx = g.size.x, ny = g.size.y, nz = g.size.z; float h = g.cell.x;"
	}
	return fmt.Sprintf(`#include "stencil.cuh"
extern "C" __global__ void step%d(float *ox, float *oy, float *oz, const float *mx, const float *my, const float *mz, const unsigned char *region, %s) {
	%s
	int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z;
	if (x >= nx || y >= ny || z >= nz) return;
	int i = at(x, y, z, nx, ny);
	float3 sum = {};
	for (int side = -1; side <= 1; side += 2) {
		int j = at(wrap(x + side, nx), y, z, nx, ny), k = at(x, wrap(y + side, ny), z, nx, ny);
		float w = region[j] == region[i] ? %[1]d.5f / h : 0;
		sum.x += w * (mx[j] + mx[k] - 2 * mx[i]), sum.y += w * (my[j] + my[k] - 2 * my[i]), sum.z += w * (mz[j] + mz[k] - 2 * mz[i]);
	}
	float norm = rsqrtf(sum.x * sum.x + sum.y * sum.y + sum.z * sum.z + 1);
	ox[i] = sum.x * norm, oy[i] = sum.y * norm, oz[i] = sum.z * norm;
}
`, i, params, names)
}

// BenchmarkGenerate times the command with an empty cache and with nothing changed, and NVRTC alone on all cores: for each
// file, one debug build and the seven images.
func BenchmarkGenerate(b *testing.B) {
	require.NoError(b, nvrtc.Load(filepath.Join(fixture.Toolkit(b, "13.2"), "lib/libnvrtc.so.13")))
	_, err := buildCudagen()
	require.NoError(b, err)
	for _, files := range []int{64, 640} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			p := newProject(b, "13.2", map[string]string{"stencil.cuh": stencilHeader})
			for i := range files {
				p.write(fmt.Sprintf("step%d.cu", i), stencil(i))
			}
			seconds := func(f func()) float64 {
				start := time.Now()
				f()
				return time.Since(start).Seconds()
			}
			for b.Loop() {
				p := p.with("CUDAGEN_CACHE=" + b.TempDir())
				generate := func() { p.run("cudagen", "kernels", "*.cu", "-o", "out") }
				cold, unchanged, alone := seconds(generate), seconds(generate), seconds(func() { compileAlone(b, files) })
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(cold, "cold-s")
				b.ReportMetric(unchanged, "unchanged-s")
				b.ReportMetric(alone, "nvrtc-s")
				b.ReportMetric(cold/alone, "ratio")
			}
		})
	}
}

func compileAlone(b *testing.B, files int) {
	var group sync.WaitGroup
	for core := range runtime.NumCPU() {
		group.Go(func() {
			for i := core; i < files; i += runtime.NumCPU() {
				for j, arch := range []string{"sm_75", "compute_75", "sm_75", "sm_80", "sm_90", "sm_100", "sm_110", "sm_120"} {
					flags := []string{"-arch=" + arch}
					if j == 0 {
						flags = append(flags, "-G")
					}
					program, err := nvrtc.CreateProgram(stencil(i), "step.cu", []string{stencilHeader}, []string{"stencil.cuh"})
					assert.NoError(b, err)
					assert.NoError(b, nvrtc.CompileProgram(program, flags))
					assert.NoError(b, nvrtc.DestroyProgram(&program))
				}
			}
		})
	}
	group.Wait()
}
