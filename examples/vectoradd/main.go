// Command vectoradd adds two vectors on a GPU, with a kernel that is written in Go. It needs only the driver.
package main

import (
	"fmt"
	"log"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/gpu"
)

//go:generate go tool cudagen kernels .

// add adds y to x. The GPU calls it once in each thread.
//
//cudagen:kernel
func add(t gpu.Thread, x, y []float32) {
	if i := t.Index(); i < len(x) {
		x[i] += y[i]
	}
}

func main() {
	device := must(core.OpenDevice(0))
	defer device.Close()
	stream := must(device.NewStream(nil))
	defer stream.Close()
	pool := must(device.NewPool(nil))
	defer pool.Close()
	kernels := must(Load(device))
	defer kernels.Close()

	host := []float32{1, 2, 3, 4}
	n := len(host)
	x, y := must(core.Alloc[float32](pool, stream, n)), must(core.Alloc[float32](pool, stream, n))
	defer x.Close()
	defer y.Close()
	check(x.Upload(stream, host))
	check(y.Fill(stream, 10))
	check(kernels.Add(stream, core.Linear(n, 256), x, y))
	check(x.Download(stream, host))
	fmt.Println(host) // [11 12 13 14]
}

func must[T any](value T, err error) T { check(err); return value }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
