//go:build linux && amd64

package kernels

import (
	"cmp"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/generated/nvrtc"
	"github.com/cudagen/cudagen/internal/kernelpack"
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

// stencils is a project of so many files, for the NVRTC that the usual search finds.
func stencils(b *testing.B, files int) project {
	info, err := compiler.Describe()
	require.NoError(b, err)
	_, err = buildCudagen()
	require.NoError(b, err)
	p := project{b, b.TempDir(), []string{"CUDAGEN_NVRTC=" + info.Path}}
	p.write("stencil.cuh", stencilHeader)
	for i := range files {
		p.write(fmt.Sprintf("step%d.cu", i), stencil(i))
	}
	return p
}

// BenchmarkGenerate times the command with an empty cache and with nothing changed. NVRTC alone makes a debug build and the
// same images of each file, on all cores.
func BenchmarkGenerate(b *testing.B) {
	for _, c := range []struct {
		files int
		arch  string
	}{{64, ""}, {64, "compute_75"}, {640, "compute_75"}} {
		b.Run(fmt.Sprint(c.files, "/", cmp.Or(c.arch, "default")), func(b *testing.B) {
			p := stencils(b, c.files)
			measure := func(name string, f func()) float64 {
				used := func() float64 { return cpuSeconds(b, syscall.RUSAGE_SELF) + cpuSeconds(b, syscall.RUSAGE_CHILDREN) }
				start, before := time.Now(), used()
				f()
				wall, cpu := time.Since(start).Seconds(), used()-before
				b.ReportMetric(wall, name+"-s")
				b.ReportMetric(cpu, name+"-cpu-s")
				return wall
			}
			for b.Loop() {
				p := p.with("CUDAGEN_CACHE=" + b.TempDir())
				generate := func() { p.run("cudagen", "kernels", "*.cu", "-o", "out", "--arch="+c.arch) }
				cold := measure("cold", generate)
				measure("unchanged", generate)
				b.ReportMetric(0, "ns/op")
				if c.arch == "" {
					targets := p.targets()
					alone := measure("nvrtc", func() { compileAlone(b, c.files, targets) })
					b.ReportMetric(cold/alone, "ratio")
				}
			}
		})
	}
}

// BenchmarkGenerateBesideNVRTC compares the CPU time of the two while both run. On a machine with other work, the same compile
// costs more CPU time in one minute than in the next.
func BenchmarkGenerateBesideNVRTC(b *testing.B) {
	const files = 64
	p := stencils(b, files)
	p.with("CUDAGEN_CACHE=off").run("cudagen", "kernels", "step0.cu", "-o", "out")
	targets := p.targets()
	for b.Loop() {
		p := p.with("CUDAGEN_CACHE=" + b.TempDir())
		cold, alone := -cpuSeconds(b, syscall.RUSAGE_CHILDREN), -cpuSeconds(b, syscall.RUSAGE_SELF)
		var group sync.WaitGroup
		group.Go(func() { compileAlone(b, files, targets) })
		said, code := p.try("cudagen", "kernels", "*.cu", "-o", "out")
		group.Wait()
		require.Zero(b, code, said)
		cold, alone = cold+cpuSeconds(b, syscall.RUSAGE_CHILDREN), alone+cpuSeconds(b, syscall.RUSAGE_SELF)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(cold, "cold-cpu-s")
		b.ReportMetric(alone, "nvrtc-cpu-s")
		b.ReportMetric(cold/alone, "cpu-ratio")
	}
}

func (p project) targets() []kernelpack.Target {
	archive, err := kernelpack.Open(p.folder("out")["images.gen.bin"])
	require.NoError(p.tb, err)
	return archive.Targets
}

func cpuSeconds(b *testing.B, who int) float64 {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(who, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func compileAlone(b *testing.B, files int, targets []kernelpack.Target) {
	builds := [][]string{{"-arch=" + targets[0].String(), "-G"}}
	for _, target := range targets {
		builds = append(builds, []string{"-arch=" + target.String()})
	}
	var next atomic.Int64
	var group sync.WaitGroup
	for range runtime.NumCPU() {
		group.Go(func() {
			for i := int(next.Add(1) - 1); i < files*len(builds); i = int(next.Add(1) - 1) {
				program, err := nvrtc.CreateProgram(stencil(i%files), "step.cu", []string{stencilHeader}, []string{"stencil.cuh"})
				assert.NoError(b, err)
				assert.NoError(b, nvrtc.CompileProgram(program, builds[i/files]))
				assert.NoError(b, nvrtc.DestroyProgram(&program))
			}
		})
	}
	group.Wait()
}
