package checks

import "github.com/cudagen/cudagen/core/gpu"

// A line ends with what becomes of its checks.

//cudagen:kernel threads=256
func proved(t gpu.Thread, x, y []float32, bytes []byte, u uint32, n int) {
	bins := gpu.Shared[[1024]float32](t)
	for i := range x {
		x[i] = 0 // proved
	}
	for i := range t.Each(len(x)) {
		x[i] = bins[i&255] + bins[min(u, 1023)] // proved
	}
	for i := len(x) - 1; i >= 0; i-- {
		x[i]++ // proved
	}
	for i := 1; i < len(x)-1; i++ {
		x[i] = x[i-1] + x[i+1] // proved
	}
	for i := range min(len(x), len(y)) {
		x[i] = y[i] / x[i/2] // proved
	}
	for j := range 4 {
		bins[t.InBlock().X+j*256] = 0 // proved
	}
	for _, b := range bytes {
		bins[b]++ // proved
		if i := int(b) * n; uint(i) < uint(len(x)) {
			x[i] = float32(n >> (b & 7) / (int(b) + 1)) // proved
		}
	}
	for step := 128; step > 0; step /= 2 {
		if me := t.InBlock().X; me < step {
			bins[me] += bins[me+step] // proved
		}
		t.Sync()
	}
	for rest := x; len(rest) >= 2; rest = rest[2:] { // proved
		rest[0] = rest[1] // proved
	}
}

//cudagen:kernel
func hoisted(t gpu.Thread, x, y []float32, n, m int, short int32) {
	for i := range t.Each(n) {
		y[i] = x[2*i+1] // hoisted
	}
	for i := range n {
		for j := i; j < m; j++ {
			y[i*m+j] += x[j*n+i] / float32(j/m) // hoisted
		}
	}
	for i := n - 1; i >= 0; i -= 2 {
		y[i] = x[n-1-i] + x[i%m] + x[i>>1] // hoisted
	}
	for i := 0; i+3 < n; i += 4 {
		y[i+3] = x[i:][0] // hoisted
	}
	for i, at := 0, m; i < n; i, at = i+1, at+m {
		y[at] = x[min(i+1, n-1)] // hoisted
	}
	for i := range short {
		if i > 0 {
			y[i-1] = 1 // hoisted
		}
	}
	for k := range 16 {
		if i := m + 256*k; i < n {
			y[i] = 2 // hoisted
		}
	}
}

//cudagen:kernel
func remains(t gpu.Thread, x []float32, where []int, n int) {
	for _, i := range where {
		x[i] = 1 // remains
		n /= i   // remains
	}
	for i := range n {
		x[i] = 2 // remains
		t.Sync()
	}
}
