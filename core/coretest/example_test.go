package coretest_test

import (
	"context"
	"errors"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/generated/cuda"
)

// In these examples t is the *testing.T of the test that they are part of.
func ExampleDevice() {
	device := coretest.Device(t)
	stream, err := device.NewStream(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close() // without this the test fails, and names the line of NewStream
}

func ExampleStandIn() {
	device := coretest.Device(t)
	// __global__ void saxpy(float a, const float *x, float *y, int n)
	coretest.StandIn(t, device, "saxpy", func(c core.LaunchConfig, a float32, x, y []float32, n int32) {
		for i := range min(int(n), c.Grid.X*c.Block.X) {
			y[i] += a * x[i]
		}
	})
}

func ExampleStall() {
	stream := coretest.Device(t).DefaultStream()
	resume := coretest.Stall(t, stream)
	defer resume()

	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if err := stream.Sync(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func ExampleFailNextAlloc() {
	device := coretest.Device(t)
	coretest.FailNextAlloc(t, device)

	_, err := core.Alloc[float32](device.PlainResource(core.DeviceMemory), device.DefaultStream(), 1)
	if !errors.Is(err, cuda.ErrOutOfMemory) {
		t.Errorf("got %v", err)
	}
}

func ExampleLimitMemory() {
	device := coretest.Device(t)
	coretest.LimitMemory(t, device, 1<<20)

	_, err := core.Alloc[byte](device.PlainResource(core.DeviceMemory), device.DefaultStream(), 2<<20)
	if !errors.Is(err, cuda.ErrOutOfMemory) {
		t.Errorf("got %v", err)
	}
}
