package main

import (
	"math"

	"github.com/cudagen/cudagen/core/gpu"
	"github.com/cudagen/cudagen/core/half"
)

//go:generate go tool cudagen kernels .

// match is a stored vector, by its row in the file, and its dot product with a query.
type match struct {
	Row   int32
	Score float32
}

// dropInfinities turns them into NaN, so that their vectors' scores come last. Finite vectors cannot have an infinite score.
//
//cudagen:kernel
func dropInfinities(t gpu.Thread, vectors []half.Float16) {
	for i := range t.Each(len(vectors)) {
		if math.IsInf(float64(vectors[i].Float32()), 0) {
			vectors[i] = half.ToFloat16(math.NaN())
		}
	}
}

// pair puts rows and scores together, so that one download fetches both.
//
//cudagen:kernel
func pair(t gpu.Thread, matches []match, rows []int, scores []float32) {
	for i := range t.Each(len(matches)) {
		matches[i] = match{int32(rows[i]), scores[i]}
	}
}
