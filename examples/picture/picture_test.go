package main

import (
	"image/color"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/core/gpu"
)

const width, height, rays = 96, 54, 16

func onTheCPU(t *testing.T) []color.RGBA {
	pixels := make([]color.RGBA, width*height)
	require.NoError(t, gpu.Run(gpu.Dim3{X: 4}, gpu.Dim3{X: 8}, func(t gpu.Thread) { render(t, pixels, width, rays, scene) }))
	return pixels
}

func TestTheSpheresHaveTheirColours(t *testing.T) {
	pixels := onTheCPU(t)
	left, right := pixels[28*width+22], pixels[32*width+74]
	assert.Greater(t, int(left.R), 3*int(left.B)/2)
	assert.Greater(t, int(right.B), 3*int(right.R)/2)
}

// With CUDAGEN_GPU=1 the device is real. The last bits of its arithmetic differ, so now and then a ray that grazes a sphere goes another way.
func TestTheDeviceDrawsWhatTheCPUDoes(t *testing.T) {
	picture, err := draw(coretest.Device(t), width, height, rays)
	require.NoError(t, err)
	different := 0
	for i, want := range onTheCPU(t) {
		got := picture.RGBAAt(i%width, i/width)
		apart := func(a, b uint8) uint8 { return max(a, b) - min(a, b) }
		if max(apart(got.R, want.R), apart(got.G, want.G), apart(got.B, want.B), apart(got.A, want.A)) > 1 {
			different++
		}
	}
	t.Logf("%d of %d pixels differ by more than one level", different, width*height)
	assert.Less(t, different, width*height/50)
}
