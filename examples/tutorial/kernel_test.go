package main

import (
	"slices"
	"testing"

	"github.com/cudagen/cudagen/core/gpu"
)

func TestKernel(t *testing.T) {
	costs, items, prices := make([]int64, 3), []item{{0, 1}, {1, 2}, {0, 3}}, []int32{100, 250}
	blocks, threads := gpu.Dim3{X: 2}, gpu.Dim3{X: 2}
	err := gpu.Run(blocks, threads, func(t gpu.Thread) { cost(t, costs, items, prices) })
	if err != nil || !slices.Equal(costs, []int64{100, 500, 300}) {
		t.Fatal(costs, err)
	}
}
