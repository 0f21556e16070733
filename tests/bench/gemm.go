//go:build linux && cgo

package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/blas"
	"github.com/cudagen/cudagen/core/half"
	"github.com/cudagen/cudagen/generated/cublas"
	"github.com/cudagen/cudagen/generated/cublaslt"
	"github.com/cudagen/cudagen/generated/cuda"
)

// squares returns three matrices of normally distributed values, as peers.py does. A GPU multiplies zeros faster, since they take less power.
func squares[T blas.Float](b *bench, s *core.Stream, size int, convert func(float64) T) (m [3]blas.Matrix[T]) {
	pool, host, random := b.pool(), make([]T, size*size), rand.New(rand.NewPCG(1, 2))
	for i := range m {
		for j := range host {
			host[j] = convert(random.NormFloat64())
		}
		m[i] = blas.Matrix[T]{Rows: size, Cols: size, Data: own(b, must(core.Alloc[T](pool, s, len(host))))}
		check(m[i].Data.Upload(s, host))
	}
	return m
}

func toFloat32(x float64) float32 { return float32(x) }

func largeGemm(b *bench) {
	b.Title = "Multiply matrices of 4096×4096, and wait"
	products(b, "float32", 8, toFloat32)
	products(b, "bfloat16", 100, half.ToBFloat16[float64])
}

func products[T blas.Float](b *bench, name string, n int, convert func(float64) T) {
	s := b.stream()
	h, m := own(b, must(blas.New(s))), squares(b, s, b.shrunk(4096), convert)
	submit := each(func() error { return blas.Gemm(h, 1, m[0], m[1], 0, m[2]) })
	ours, theirs := fmt.Sprint("core/blas, ", name), fmt.Sprint("torch.mm, ", name)
	b.interleave(
		way{name: ours, n: n, loop: func(n int) error {
			if err := submit(n); err != nil {
				return err
			}
			return s.Sync(context.Background())
		}},
		way{name: theirs, n: n, peer: "PyTorch:gemm-" + name},
	)
	b.Targets = append(b.Targets, target{Of: theirs, To: ours, AtLeast: 0.98})
}

const workspaceSize = 32 << 20

// rawProduct is a product of square float32 matrices, set up for both libraries as package blas does it. Like its handles, these are never destroyed.
type rawProduct struct {
	size               int
	a, b, c, workspace cuda.DevicePtr
	stream             cuda.Stream
	blas               cublas.Handle
	lt                 cublaslt.Handle
	desc               cublaslt.MatmulDesc
	layout             cublaslt.MatrixLayout
	algorithm          cublaslt.MatmulAlgo
}

func (p *rawProduct) setUp() error {
	p.blas, p.lt = must(cublas.Create()), must(cublaslt.Create())
	check(cublas.SetStream(p.blas, p.stream))
	check(cublas.SetWorkspace(p.blas, p.workspace, workspaceSize))
	p.desc = must(cublaslt.MatmulDescCreate(cublas.Compute32F, cublas.R32F))
	p.layout = must(cublaslt.MatrixLayoutCreate(cublas.R32F, uint64(p.size), uint64(p.size), int64(p.size)))
	preference := must(cublaslt.MatmulPreferenceCreate())
	check(cublaslt.MatmulPreferenceSetAttribute(preference, cublaslt.MatmulPrefMaxWorkspaceBytes, binary.NativeEndian.AppendUint64(nil, workspaceSize)))
	var best [1]cublaslt.MatmulHeuristicResult
	must(cublaslt.MatmulAlgoGetHeuristic(p.lt, p.desc, p.layout, p.layout, p.layout, p.layout, preference, best[:]))
	p.algorithm = best[0].Algo
	return cublaslt.MatmulPreferenceDestroy(preference)
}

func (p *rawProduct) matmul() error {
	one, zero := float32(1), float32(0)
	return cublaslt.Matmul(p.lt, p.desc, cublaslt.OnHost(&one).Untyped(), p.b, p.layout, p.a, p.layout,
		cublaslt.OnHost(&zero).Untyped(), p.c, p.layout, p.c, p.layout, &p.algorithm, p.workspace, workspaceSize, p.stream)
}

// smallGemm has two baselines: the call that a C program would make, and the one that package blas makes, with the kernel chosen beforehand.
func smallGemm(b *bench) {
	b.Title = "Submit a product of 64×64 float32 matrices"
	s, size := b.stream(), b.shrunk(64)
	h, m := own(b, must(blas.NewWithOptions(s, &blas.Options{WorkspaceSize: workspaceSize}))), squares(b, s, size, toFloat32)
	raw := &rawProduct{
		size: size, a: m[0].Data.Ptr(), b: m[1].Data.Ptr(), c: m[2].Data.Ptr(), workspace: b.buffer(b.pool(), s, workspaceSize).Ptr(), stream: s.Handle(),
	}
	check(b.device.Do(raw.setUp))
	loadProductsInC()
	ways := []way{
		{name: "core/blas", maxAllocs: new(0.0), loop: each(func() error { return blas.Gemm(h, 1, m[0], m[1], 0, m[2]) })},
		{name: "bindings", raw: true, loop: each(raw.matmul)},
		raw.gemmInC(),
		raw.matmulInC(),
		{name: "cupy.matmul", peer: "CuPy:gemm-small"},
		{name: "torch.mm", peer: "PyTorch:gemm-small"},
	}
	for i := range ways {
		ways[i].n, ways[i].batches = queueBatch, 4
	}
	b.interleave(ways...)
	b.Targets = []target{
		{Of: "core/blas", To: "C, cublasGemmEx", AtMost: 1.05}, {Of: "core/blas", To: "C, cublasLtMatmul", AtMost: 1.05},
		{Of: "bindings", To: "C, cublasLtMatmul"},
		{Of: "cupy.matmul", To: "core/blas", AtLeast: 1}, {Of: "torch.mm", To: "core/blas", AtLeast: 1},
	}
}
