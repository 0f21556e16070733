package gpu_test

import (
	"errors"
	"fmt"

	"github.com/cudagen/cudagen/core/gpu"
)

func sum(t gpu.Thread, total, x []int64) {
	var mine int64
	for i := range t.Each(len(x)) {
		mine += x[i]
	}
	all := gpu.BlockReduce(t, mine, func(a, b int64) int64 { return a + b })
	if t.Rank() == 0 {
		gpu.AtomicAdd(&total[0], all)
	}
}

func ExampleRun() {
	total := []int64{0}
	err := gpu.Run(gpu.Dim3{X: 4}, gpu.Dim3{X: 64}, func(t gpu.Thread) { sum(t, total, []int64{1, 2, 3}) })
	fmt.Println(total, err)
	// Output: [6] <nil>
}

func ExamplePanic() {
	err := gpu.Run(gpu.Dim3{X: 1}, gpu.Dim3{X: 64}, func(t gpu.Thread) { sum(t, nil, nil) })
	if p, ok := errors.AsType[*gpu.Panic](err); ok {
		fmt.Println(p.Kernel, p.Thread, p.Message)
	}
	// Output: sum {0 0 0} index out of range [0] with length 0
}

func ExamplePrintf() {
	_ = gpu.Run(gpu.Dim3{X: 2}, gpu.Dim3{X: 32}, func(t gpu.Thread) {
		if t.Index() == 40 {
			gpu.Printf("lane %d of block %d\n", t.Lane(), t.Block().X)
		}
	})
	// Output: lane 8 of block 1
}
