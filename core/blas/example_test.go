package blas_test

import (
	"errors"
	"fmt"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/blas"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	device := must(core.OpenDevice(0))
	defer device.Close()
	stream := must(device.NewStream(nil))
	defer stream.Close()
	handle := must(blas.New(stream))
	defer handle.Close()

	memory := must(device.DefaultResource())
	a := blas.Matrix[float32]{Rows: 2, Cols: 3, Data: must(core.Alloc[float32](memory, stream, 6))}
	defer a.Data.Close()
	c := blas.Matrix[float32]{Rows: 2, Cols: 2, Data: must(core.Alloc[float32](memory, stream, 4))}
	defer c.Data.Close()
	check(a.Data.Upload(stream, []float32{1, 2, 3, 4, 5, 6}))

	check(blas.Gemm(handle, 1, a, a.T(), 0, c))
	product := make([]float32, 4)
	check(c.Data.Download(stream, product))
	fmt.Println(product) // [14 32 32 77]
}

// A layer of a neural network: y = max(x·weightsᵀ + bias, 0).
func ExampleGemmFused() {
	device := must(core.OpenDevice(0))
	defer device.Close()
	stream := must(device.NewStream(nil))
	defer stream.Close()
	handle := must(blas.New(stream))
	defer handle.Close()

	all := must(core.Alloc[float32](must(device.DefaultResource()), stream, 10))
	defer all.Close()
	x := blas.Matrix[float32]{Rows: 1, Cols: 2, Data: must(all.Slice(0, 2))}
	weights := blas.Matrix[float32]{Rows: 2, Cols: 2, Data: must(all.Slice(2, 6))}
	y := blas.Matrix[float32]{Rows: 1, Cols: 2, Data: must(all.Slice(6, 8))}
	bias := must(all.Slice(8, 10))
	check(errors.Join(x.Data.Upload(stream, []float32{1, 2}), weights.Data.Upload(stream, []float32{1, 1, -1, -1}), bias.Fill(stream, 0.5)))

	check(blas.GemmFused(handle, 1, x, weights.T(), 0, y, blas.Epilogue[float32]{Bias: bias, Activation: blas.ReLU}))
	result := make([]float32, 2)
	check(y.Data.Download(stream, result))
	fmt.Println(result) // [3.5 0]
}
