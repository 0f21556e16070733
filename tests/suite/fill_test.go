//go:build linux || windows

package suite

import (
	"bytes"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
)

// checkFill fills n elements that start at an offset between guard bytes. The element's bytes repeat pattern.
func checkFill[T any](t *testing.T, r *rig, resource core.MemoryResource, pattern string, offset, n int) {
	t.Helper()
	var value T
	element := unsafe.Slice((*byte)(unsafe.Pointer(&value)), unsafe.Sizeof(value))
	copy(element, strings.Repeat(pattern, len(element)))
	end := offset + n*len(element)
	want := bytes.Repeat([]byte{0xee}, end+16)
	b := upload(t, resource, r.stream, want)
	require.NoError(t, must(core.Reinterpret[T](must(b.Slice(offset, end))(t)))(t).Fill(r.stream, value))
	copy(want[offset:], bytes.Repeat(element, n))
	if got := download(t, r.stream, b); !bytes.Equal(want, got) {
		t.Errorf("%d of %T at offset %d: got %.64x, want %.64x", n, value, offset, got, want)
	}
	require.NoError(t, b.Close())
}

func TestFillTakesAnyElementAtAnyAlignment(t *testing.T) {
	forEachResource(t, func(t *testing.T, r *rig, resource core.MemoryResource) {
		for _, pattern := range []string{"a", "ab", "abcd", "abcdefghijklmnopq"} {
			for _, n := range []int{1, 37} {
				for offset := range 3 {
					checkFill[byte](t, r, resource, pattern, offset, n)
					checkFill[uint16](t, r, resource, pattern, 2*offset, n)
					checkFill[[3]byte](t, r, resource, pattern, offset, n)
					checkFill[[4]byte](t, r, resource, pattern, offset, n)
					checkFill[[3]uint16](t, r, resource, pattern, 2*offset, n)
					checkFill[[12]byte](t, r, resource, pattern, offset, n)
				}
				checkFill[float32](t, r, resource, pattern, 4, n)
				checkFill[float64](t, r, resource, pattern, 8, n)
				checkFill[complex128](t, r, resource, pattern, 8, n)
				checkFill[[101]byte](t, r, resource, pattern, 1, n)
				checkFill[[4099]byte](t, r, resource, pattern, 1, n)
			}
		}
	})
}

func TestFillCoversMillionsOfElements(t *testing.T) {
	r := newRig(t)
	const n, pattern = 2<<20 + 3, "abcdefghijkl"
	checkFill[[3]byte](t, r, r.pool, pattern, 1, n)
	checkFill[float64](t, r, r.pool, pattern, 8, n)
	checkFill[[3]float32](t, r, r.pool, pattern, 4, n)
}

func TestFillTakesFewCallsForAnyValueAndCanBeCaptured(t *testing.T) {
	r := newRig(t)
	value := [60_000]byte(noise(1, 60_000))
	for resource, n := range map[core.MemoryResource]int{r.pool: 700, r.device.PlainResource(core.PinnedMemory): 50} {
		b := keep(core.Alloc[[60_000]byte](resource, r.stream, n))(t)
		g := keep(r.stream.Capture(func() error { return b.Fill(r.stream, value) }))(t)
		for _, fill := range []func() error{func() error { return g.Launch(r.stream) }, func() error { return b.Fill(r.stream, value) }} {
			require.NoError(t, b.Bytes().Fill(r.stream, 0))
			resume := stall(t, r.stream) // a call for each word of the value would fill a GPU's queue
			require.NoError(t, fill())
			resume()
			sameBytes(t, bytes.Repeat(value[:], n), download(t, r.stream, b.Bytes()))
		}
		if sim != nil {
			before := sim.TotalCalls()
			require.NoError(t, b.Fill(r.stream, value))
			assert.Less(t, sim.TotalCalls()-before, 60)
		}
	}
}
