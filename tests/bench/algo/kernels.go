package main

import "github.com/cudagen/cudagen/core/gpu"

//go:generate go tool cudagen kernels .

// generate makes the same data as the other programs do.
//
//cudagen:kernel
func generate(t gpu.Thread, kind int, narrow, million []uint32, wide []uint64, values []float32, mask []bool) {
	for i := range t.Each(len(narrow)) {
		h := uint64(i+1) * 0x9e3779b97f4a7c15
		h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
		h = (h ^ h>>27) * 0x94d049bb133111eb
		h ^= h >> 31
		wide[i] = [...]uint64{h, 0x700000007, h % 16 * 0x1111111111111111, uint64(i/50) * 4293 * 0x100000001}[kind]
		narrow[i] = uint32(wide[i] >> 32)
		million[i], values[i], mask[i] = narrow[i]%1_000_000, float32(h>>8&0xffffff)/(1<<24), narrow[i]&1 == 1
	}
}

//cudagen:kernel
func above(t gpu.Thread, mask []bool, values []float32, limit float32) {
	for i := range t.Each(len(values)) {
		mask[i] = values[i] > limit
	}
}
