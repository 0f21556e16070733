// Command vectoradd adds two vectors on a GPU, with a kernel that it compiles from CUDA C. It needs NVRTC.
package main

import (
	"fmt"
	"log"

	"github.com/cudagen/cudagen/core"
)

const source = `extern "C" __global__ void add(float *x, const float *y, int n) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < n) x[i] += y[i];
}`

func main() {
	device := must(core.OpenDevice(0))
	defer device.Close()
	stream := must(device.NewStream(nil))
	defer stream.Close()
	pool := must(device.NewPool(nil))
	defer pool.Close()
	module := must(device.Compile(source, nil))
	defer module.Close()

	host := []float32{1, 2, 3, 4}
	n := len(host)
	x, y := must(core.Alloc[float32](pool, stream, n)), must(core.Alloc[float32](pool, stream, n))
	defer x.Close()
	defer y.Close()
	check(x.Upload(stream, host))
	check(y.Fill(stream, 10))
	check(must(module.Kernel("add")).Launch(stream, core.Linear(n, 256), x, y, int32(n)))
	check(x.Download(stream, host))
	fmt.Println(host) // [11 12 13 14]
}

func must[T any](value T, err error) T { check(err); return value }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
