package user

import (
	"testing"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/examples/cpp/vector"
)

func TestManyAtOnce(t *testing.T) {
	for range 300 {
		t.Run("", TestAdd)
	}
}

func TestWithoutAStandIn(t *testing.T) {
	device := coretest.Device(t)
	stream, kernels := device.DefaultStream(), must(vector.Load(device))
	defer kernels.Close()
	x, host := must(core.Alloc[float32](must(device.DefaultResource()), stream, 1)), []float32{0}
	defer x.Close()
	check(x.Fill(stream, 2))
	check(kernels.Add(stream, core.Linear(1, 1), x, x, 1))
	if x.Download(stream, host) == nil && host[0] != 4 {
		t.Errorf("got %v", host)
	}
}
