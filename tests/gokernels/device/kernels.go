// Package device has kernels whose behaviour depends on many threads. Its tests hold the CPU and a GPU to the same expectations.
package device

import (
	"math"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/gpu"
)

//go:generate go tool cudagen kernels . --arch sm_75,sm_90

// stray writes outside x in one of several ways, after writing all of it.
//
//cudagen:kernel
func stray(t gpu.Thread, x []int32, way, by int) {
	shared, i := gpu.Shared[[64]int32](t), t.Index()
	var own [64]int32
	switch way {
	case 0:
		x[i+by] = 1
	case 1:
		for j := range len(x) + by {
			x[j] = 1
		}
	case 2:
		for j := range t.Each(len(x)) {
			x[j*by] = 1
		}
	case 3:
		x[:by][by-1] = 1
	case 4:
		shared[i+by] = 1
		x[0] = shared[0] | 1
	case 5:
		own[i+by] = 1
		x[0] = own[i&63] | 1
	}
}

// meet panics in the threads that are past the end of x, before operations that the others wait in.
//
//cudagen:kernel
func meet(t gpu.Thread, x []int32) {
	v := x[t.Index()]
	gpu.ShuffleDown(t, v, 1)
	t.Sync()
	x[t.Index()] = v + 1
}

// await spins until a flag is set by a thread that panics first.
//
//cudagen:kernel
func await(t gpu.Thread, flag []int32, at int) {
	if t.Index() == 0 {
		atomic.StoreInt32(&flag[at], 1)
	}
	for atomic.LoadInt32(&flag[0]) == 0 {
		t.Pause(100)
	}
}

// scale is the work of a stream that others must not disturb.
//
//cudagen:kernel [float32] Double=[int64]
func scale[T float32 | int64](t gpu.Thread, x []T) {
	for i := range t.Each(len(x)) {
		x[i] *= 2
	}
}

// corner panics in one thread of one block.
//
//cudagen:kernel
func corner(t gpu.Thread, block, thread gpu.Dim3) {
	if t.Block() == block && t.InBlock() == thread {
		panic("here")
	}
}

// lane is what one thread learns from the others.
type lane struct {
	Before, Total span
	Ballot, Match uint32
	Far           [36]int8
	Mirrored      complex64
	Odd           bool
}

// span is joined by an operation that is not commutative.
type span struct {
	First, Last int16
	Sum         float64
}

func join(a, b span) span { return span{a.First, b.Last, a.Sum + b.Sum} }

//cudagen:kernel threads=128
func cooperate(t gpu.Thread, out []lane) {
	me, i := &out[t.Block().X*t.BlockSize().X+t.Rank()], t.Rank()
	me.Before, me.Total = gpu.BlockScan(t, span{int16(i), int16(i), float64(i)}, span{First: -1}, join)
	me.Ballot, me.Match = t.Ballot(i%3 == 0), gpu.Match(t, int64(-i%5))
	me.Far, me.Odd = gpu.ShuffleXor(t, [36]int8{35: int8(-i)}, 5), gpu.ShuffleUp(t, i%2 == 1, 1)
	dynamic := gpu.DynamicShared[complex64](t)
	dynamic[i] = complex(float32(i), 1)
	t.Sync()
	me.Mirrored = dynamic[len(dynamic)-1-i]
}

// columns is a parameter with slices in it.
type columns struct {
	in     struct{ x []float32 }
	out    []float32
	weight [3]float32
}

// rotate moves groups of four elements 16 bytes at a time, where their addresses allow.
//
//cudagen:kernel
func rotate(t gpu.Thread, c columns) {
	for group := range t.Each(len(c.in.x) / 4) {
		var v [4]float32
		gpu.Load(v[:], c.in.x[4*group:])
		v = [4]float32{v[1], v[2], v[3], v[0] * c.weight[group%3]}
		gpu.Store(c.out[4*group:], v[:])
	}
}

// functions has the functions of math whose last bits are the GPU's own.
//
//cudagen:kernel
func functions(t gpu.Thread, x []float64, wide [][29]float64, narrow [][11]float32) {
	v, w := x[t.Index()], float32(x[t.Index()])
	sin, cos := math.Sincos(v)
	lgamma, _ := math.Lgamma(v)
	wide[t.Index()] = [...]float64{
		math.Acos(v), math.Acosh(v), math.Asin(v), math.Asinh(v), math.Atan(v), math.Atan2(v, -2), math.Atanh(v), math.Cbrt(v), math.Cosh(v),
		math.Erf(v), math.Erfc(v), math.Erfinv(v), math.Erfcinv(v), math.Exp(v), math.Exp2(v), math.Expm1(v), math.Gamma(v), math.Hypot(v, 3), math.Log(v),
		math.Log10(v), math.Log1p(v), math.Log2(v), math.Pow(v, 5), math.Sinh(v), math.Tan(v), math.Tanh(v), sin, cos, lgamma,
	}
	narrow[t.Index()] = [...]float32{
		gpu.Rsqrt(w), gpu.Exp(w), gpu.Exp2(w), gpu.Log(w), gpu.Log2(w), gpu.Sin(w), gpu.Cos(w), gpu.Tanh(w), gpu.Erf(w), gpu.Pow(w, 2.5), gpu.Atan2(w, 1),
	}
}

// rounded has a product that a conversion keeps from being fused.
//
//cudagen:kernel
func rounded(_ gpu.Thread, x []float32) {
	product := x[0] * x[1]
	x[3] = float32(product) + x[2]
}

//cudagen:kernel
func say(_ gpu.Thread, n int, f float32) {
	gpu.Printf("%d %5v|%x %t %.2f %s 100%%\n", n, uint8(n), n, n < 0, f, "text")
}
