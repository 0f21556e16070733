// Package nine is common kernels, written as plainly as Go allows. ../nine.cu has the same in CUDA C.
package nine

import "github.com/cudagen/cudagen/core/gpu"

//go:generate go tool cudagen kernels .

//cudagen:kernel
func saxpy(t gpu.Thread, x, y []float32) {
	if i := t.Index(); i < len(y) {
		y[i] += 2 * x[i]
	}
}

//cudagen:kernel
func sum(t gpu.Thread, x, y []float32) {
	part, me := gpu.Shared[[32]float32](t), t.InBlock().X
	var s float32
	for i := range t.Each(len(x)) {
		s += x[i]
	}
	for d := 16; d > 0; d /= 2 {
		s += gpu.ShuffleDown(t, s, d)
	}
	if me%32 == 0 {
		part[me/32] = s
	}
	t.Sync()
	if me == 0 {
		s = 0
		for w := range t.BlockSize().X / 32 {
			s += part[w]
		}
		gpu.AtomicAdd(&y[0], s)
	}
}

//cudagen:kernel
func stencil(t gpu.Thread, x, y []float32, n int) {
	i, j, k := t.Index(), t.Block().Y, t.Block().Z
	if i < 1 || j < 1 || k < 1 || i >= n-1 || j >= n-1 || k >= n-1 {
		return
	}
	c := (k*n+j)*n + i
	y[c] = x[c-1] + x[c+1] + x[c-n] + x[c+n] + x[c-n*n] + x[c+n*n] - 6*x[c]
}

//cudagen:kernel
func unravel(t gpu.Thread, x, y []float32, n int) {
	if i := t.Index(); i < len(y) {
		y[i] = x[i]*float32(i%n) + float32(i/n%n)
	}
}

//cudagen:kernel
func histogram(t gpu.Thread, x, y []uint32) {
	bins, me := gpu.Shared[[256]uint32](t), t.InBlock().X
	bins[me] = 0
	t.Sync()
	for i := range t.Each(len(x)) {
		gpu.AtomicAdd(&bins[x[i]&255], 1)
	}
	t.Sync()
	gpu.AtomicAdd(&y[me], bins[me])
}

//cudagen:kernel
func transpose(t gpu.Thread, x, y []float32, n int) {
	tile := gpu.Shared[[32][33]float32](t)
	tx, ty, bx, by := t.InBlock().X, t.InBlock().Y, t.Block().X*32, t.Block().Y*32
	for j := 0; j < 32; j += 8 {
		tile[ty+j][tx] = x[(by+ty+j)*n+bx+tx]
	}
	t.Sync()
	for j := 0; j < 32; j += 8 {
		y[(bx+ty+j)*n+by+tx] = tile[tx][ty+j]
	}
}

//cudagen:kernel
func tiledProduct(t gpu.Thread, x, y []float32, n int) {
	a, b := gpu.Shared[[32][32]float32](t), gpu.Shared[[32][32]float32](t)
	tx, ty := t.InBlock().X, t.InBlock().Y
	row, column := t.Block().Y*32+ty, t.Block().X*32+tx
	var s float32
	for at := 0; at < n; at += 32 {
		a[ty][tx] = x[row*n+at+tx]
		b[ty][tx] = x[(at+ty)*n+column]
		t.Sync()
		for k := range 32 {
			s += a[ty][k] * b[k][tx]
		}
		t.Sync()
	}
	y[row*n+column] = s
}

//cudagen:kernel
func plainProduct(t gpu.Thread, x, y []float32, n int) {
	row, column := t.Block().Y*32+t.InBlock().Y, t.Block().X*32+t.InBlock().X
	var s float32
	for k := range n {
		s += x[row*n+k] * x[k*n+column]
	}
	y[row*n+column] = s
}

// Body is a position and a mass.
type Body struct{ X, Y, Z, Mass float32 }

//cudagen:kernel
func bodies(t gpu.Thread, x []Body, y []float32) {
	i := t.Index()
	p := x[i]
	var s float32
	for _, q := range x {
		dx, dy, dz := q.X-p.X, q.Y-p.Y, q.Z-p.Z
		r := gpu.Rsqrt(dx*dx + dy*dy + dz*dz + 1e-3)
		s += q.Mass * r * r * r * dx
	}
	y[i] = s
}
