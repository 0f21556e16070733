package main

import "github.com/cudagen/cudagen/core/gpu"

// These have the patterns that NVRTC gets wrong unless it is kept from them.

//cudagen:kernel
func nvrtcsFaults(t gpu.Thread, a, b int, x []int32, out []uint64) {
	p, q, r := x[0], int32(a), int32(b)
	out[0] = uint64(max(max(p, -q), r))
	out[1] = uint64(min(p, min(int32(-b), q)))
	most := p
	for k := range int32(3) {
		most = max(most, k-x[min(int(k), len(x)-1)])
	}
	if -r > p {
		p = -r
	}
	if q > p {
		p = q
	}
	out[2], out[3] = uint64(most), uint64(p)
	out[4], out[5] = uint64(b>>32+b<<32), uint64(-a>>24+-a<<40)
	var zero float64
	out[6] = floatBits(zero/zero) + floatBits(float64(float32(zero)/float32(zero))) + floatBits(real(complex(zero, zero)/complex(zero, zero)))
}

//cudagen:kernel
func nvrtcsShifts(t gpu.Thread, a, b int, x []int32, out []uint64) {
	if a != 0 {
		out[0] = uint64(b<<31 ^ a)
	}
	out[1], out[2], out[3] = uint64(b*(1<<31)), uint64((a<<15+1)<<16), uint64(a*-(1<<31))
	out[4], out[5], out[6] = uint64(int32(len(x)/2)), uint64(a)>>1<<32, uint64(b)<<40>>9
	for i := range 3 {
		keep(out, uint64(b<<(30+i)^a*(1<<(29+i))))
	}
}

//cudagen:kernel
func nvrtcsLoops(t gpu.Thread, a, b int, x []int32, out []uint64) {
	for n, i := uint(len(x)), uint(len(x))-1; i <= n; i-- {
		keep(out, uint64(i))
	}
	for i := range b & 15 {
		if a+2+i < a {
			break
		}
		keep(out, uint64(i))
	}
	var last [4]int
	for i := range min(b, 9) {
		last[i&3] = len(x[len(x)-4-i:])
		out[0] = uint64(last[a&3])
	}
}

//cudagen:kernel
func nvrtcsSplit(t gpu.Thread, a, b int, x []int32, out []uint64) {
	keep(out, 1)
	for i := 0; i < b&7; i++ {
		if limit := a - 4; i < limit {
			keep(out, uint64(x[i]))
		}
		keep(out, uint64(i))
	}
	for i := 0; i < a&7; i++ {
		if i < b {
			keep(out, uint64(x[i]))
		}
		keep(out, uint64(i))
	}
}
