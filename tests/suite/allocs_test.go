//go:build linux || windows

package suite

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

func TestAllocsOfGoMemoryOnTheHotPaths(t *testing.T) {
	r := newRig(t)
	if raceDetector || testing.AllocsPerRun(100, func() { _, _ = cuda.DriverGetVersion() }) > 0 {
		t.Skip("the race detector, or this build's call path, allocates by itself")
	}
	core.TraceLeaks().Stop() // takes over from the rig's tracer, which allocates
	spill, other := probeKernel(t, r.device, "spill"), keep(r.device.NewStream(nil))(t)
	src, dst := upload(t, r.pool, r.stream, sequence(0, 4)), upload(t, r.pool, r.stream, sequence(0, 4))
	config := core.LaunchConfig{Grid: core.Dim3{X: 1}, Block: core.Dim3{X: 1}, SharedMemory: 2048}
	value := uint32(1000) // Go boxes small integers for free
	for name, test := range map[string]struct {
		most float64
		run  func() error
	}{
		"allocate and close": {1, func() error {
			b, err := core.Alloc[byte](r.pool, r.stream, 10)
			return errors.Join(err, b.Close())
		}},
		"copy":                   {0, func() error { return dst.CopyFrom(r.stream, src, nil) }},
		"copy on another stream": {0, func() error { return dst.CopyFrom(other, src, nil) }},
		"fill":                   {0, func() error { return dst.Fill(r.stream, value) }},
		"launch": {0, func() error {
			value++
			return spill.Launch(r.stream, config, dst, value%256*4, value, value)
		}},
	} {
		var err error
		assert.LessOrEqual(t, testing.AllocsPerRun(200, func() { err = errors.Join(err, test.run()) }), test.most, name)
		require.NoError(t, err, name)
		wait(t, r.stream, other)
	}
}
