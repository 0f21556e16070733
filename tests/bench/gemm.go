//go:build linux && cgo

package main

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/blas"
	"github.com/cudagen/cudagen/core/half"
	"github.com/cudagen/cudagen/generated/cublas"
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

func smallGemm(b *bench) {
	const batches, workspaceSize = 4, 32 << 20
	b.Title = "Submit a product of 64×64 float32 matrices"
	s, size := b.stream(), b.shrunk(64)
	h, m := own(b, must(blas.NewWithOptions(s, &blas.Options{WorkspaceSize: workspaceSize}))), squares(b, s, size, toFloat32)

	// C and the bindings share a handle of cuBLAS that is set up as package blas sets up its own, and like those is never destroyed.
	var raw cublas.Handle
	workspace := b.buffer(b.pool(), s, workspaceSize)
	check(s.Do(func(w core.Work) error {
		raw = must(cublas.Create())
		check(cublas.SetMathMode(raw, cublas.MathDisallowReducedPrecisionReduction))
		check(cublas.SetStream(raw, w.Handle()))
		return cublas.SetWorkspace(raw, workspace.Ptr(), workspace.Size())
	}))
	x, y, z, n, one, zero := m[0].Data.Ptr(), m[1].Data.Ptr(), m[2].Data.Ptr(), int32(size), float32(1), float32(0)
	c := gemmInC(raw, size, x, y, z)
	c.batches = batches

	b.interleave(
		way{name: "core/blas", n: c.n, batches: batches, maxAllocs: new(0.0), loop: each(func() error { return blas.Gemm(h, 1, m[0], m[1], 0, m[2]) })},
		way{name: "bindings", n: c.n, batches: batches, raw: true, loop: each(func() error {
			return cublas.GemmEx(raw, cublas.OpN, cublas.OpN, n, n, n, cublas.OnHost(&one).Untyped(), y, cublas.R32F, n, x, cublas.R32F, n,
				cublas.OnHost(&zero).Untyped(), z, cublas.R32F, n, cublas.Compute32F, cublas.GemmDefault)
		})},
		c,
		way{name: "cupy.matmul", n: c.n, batches: batches, peer: "CuPy:gemm-small"},
		way{name: "torch.mm", n: c.n, batches: batches, peer: "PyTorch:gemm-small"},
	)
	b.Targets = []target{
		{Of: "core/blas", To: "C", AtMost: 1.05}, {Of: "bindings", To: "C"},
		{Of: "cupy.matmul", To: "core/blas", AtLeast: 1}, {Of: "torch.mm", To: "core/blas", AtLeast: 1},
	}
}
