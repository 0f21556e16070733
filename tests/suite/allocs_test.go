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
	r := newUntracedRig(t)
	if raceDetector || testing.AllocsPerRun(100, func() { _, _ = cuda.DriverGetVersion() }) > 0 {
		t.Skip("the race detector, or this build's call path, allocates by itself")
	}
	spill, other := probeKernel(t, r.device, "spill"), keep(r.device.NewStream(nil))(t)
	src, dst := upload(t, r.pool, r.stream, sequence(0, 4)), upload(t, r.pool, r.stream, sequence(0, 4))
	config := core.LaunchConfig{Grid: core.Dim3{X: 1}, Block: core.Dim3{X: 1}, SharedMemory: 2048}
	value := uint32(1000) // Go boxes small integers for free
	cache, host := keep(core.NewCache(r.pool, nil))(t), make([]uint32, 4)
	churn := func(resource core.MemoryResource) func() error {
		return func() error {
			b, err := core.Alloc[byte](resource, r.stream, 10)
			return errors.Join(err, b.Close())
		}
	}
	for name, run := range map[string]func() error{
		"allocate and close":     churn(r.pool),
		"the same from a cache":  churn(cache),
		"copy":                   func() error { return dst.CopyFrom(r.stream, src, nil) },
		"copy on another stream": func() error { return dst.CopyFrom(other, src, nil) },
		"fill":                   func() error { return dst.Fill(r.stream, value) },
		"upload and download":    func() error { return errors.Join(dst.Upload(r.stream, host), dst.Download(r.stream, host)) },
		"other work":             func() error { return r.stream.Do(func(core.Work) error { return nil }, src.Bytes(), dst.Bytes()) },
		"launch": func() error {
			value++
			return spill.Launch(r.stream, config, dst, value%256*4, value, value)
		},
	} {
		var err error
		allocs := testing.AllocsPerRun(200, func() { err = errors.Join(err, run()) })
		if name != "upload and download" || onGPU { // a wait that outlasts its spin starts the poller, as the simulator's do
			assert.Zero(t, allocs, name)
		}
		require.NoError(t, err, name)
		wait(t, r.stream, other)
	}
}
