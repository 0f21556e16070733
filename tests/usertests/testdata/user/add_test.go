package user

import (
	"slices"
	"testing"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/examples/cpp/vector"
)

func TestAdd(t *testing.T) {
	t.Parallel()
	device := coretest.Device(t)
	// __global__ void add(float *x, const float *y, int n)
	coretest.StandIn(t, device, "add", func(_ core.LaunchConfig, x, y []float32, n int32) {
		for i := range n {
			x[i] += y[i]
		}
	})

	stream := must(device.NewStream(nil))
	defer stream.Close()
	kernels := must(vector.Load(device)) // written by `cudagen kernels`
	defer kernels.Close()
	host := []float32{1, 2, 3}
	x := must(core.Alloc[float32](must(device.DefaultResource()), stream, len(host)))
	defer x.Close()
	check(x.Upload(stream, host))
	check(kernels.Add(stream, core.Linear(3, 32), x, x, 3))
	check(x.Download(stream, host))
	if !slices.Equal(host, []float32{2, 4, 6}) {
		t.Errorf("got %v", host)
	}
}

func must[T any](value T, err error) T { check(err); return value }

func check(err error) {
	if err != nil {
		panic(err)
	}
}
