//go:build linux && cgo

package speed

import (
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/tests/fixture"
)

// cgocall is the runtime's way into C, which every other way is built on. It passes one pointer, so it can call this one
// function with nothing in between, and shows what no binding can go below.
//
//go:linkname cgocall runtime.cgocall
//go:noescape
func cgocall(fn uintptr, version *int32) int32

type way struct {
	name string
	call func() (version int32, ok bool)
}

// ways returns the bindings first and plain cgo second.
func ways(tb testing.TB) []way {
	tb.Helper()
	path := "libcuda.so.1"
	if cuda.Load(path) != nil {
		path = fixture.Driver(tb, "13.2")
		require.NoError(tb, cuda.Load(path))
	}
	library, err := purego.Dlopen(path, purego.RTLD_NOW)
	require.NoError(tb, err)
	address, err := purego.Dlsym(library, "cuDriverGetVersion")
	require.NoError(tb, err)
	useInCgo(address)
	var registered func(*int32) int32
	purego.RegisterFunc(&registered, address)

	return []way{
		{"cudagen", func() (int32, bool) {
			version, err := cuda.DriverGetVersion()
			return version, err == nil
		}},
		{"cgo", plainCgo},
		{"cgo-noescape", markedCgo},
		{"floor", func() (version int32, ok bool) {
			result := cgocall(address, &version)
			return version, result == 0
		}},
		{"RegisterFunc", func() (version int32, ok bool) {
			result := registered(&version)
			return version, result == 0
		}},
		{"SyscallN", func() (version int32, ok bool) {
			result, _, _ := purego.SyscallN(address, uintptr(unsafe.Pointer(&version)))
			return version, int32(result) == 0
		}},
	}
}

func TestEveryWayGivesTheSameVersion(t *testing.T) {
	all := ways(t)
	want, _ := all[0].call()
	require.GreaterOrEqual(t, want, int32(12000))
	for _, w := range all {
		have, ok := w.call()
		require.True(t, ok, w.name)
		require.Equal(t, want, have, w.name)
	}
}

// BenchmarkInterleaved gives each way a short turn in every round, so that a busy machine slows them alike, and reports
// medians over the rounds. A median leaves out most of what collecting the other ways' garbage costs.
func BenchmarkInterleaved(b *testing.B) {
	const calls = 2000
	all := ways(b)
	times, ratios := make([][]float64, len(all)), []float64{}
	for round := 0; b.Loop(); round++ {
		for turn := range all {
			i := (round + turn) % len(all)
			call, start := all[i].call, time.Now()
			for range calls {
				if _, ok := call(); !ok {
					b.Fatal(all[i].name, " failed")
				}
			}
			times[i] = append(times[i], float64(time.Since(start))/calls)
		}
		ratios = append(ratios, times[0][round]/times[1][round])
	}
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ratios), "cudagen/cgo")
	for i, w := range all {
		b.ReportMetric(median(times[i]), "ns/"+w.name)
	}
}

// BenchmarkAlone is for allocations and profiles.
func BenchmarkAlone(b *testing.B) {
	for _, w := range ways(b) {
		b.Run(w.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				w.call()
			}
		})
	}
}
