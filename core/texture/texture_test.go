package texture_test

import (
	"bytes"
	"io"
	"runtime"
	"structs"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/core/half"
	"github.com/cudagen/cudagen/core/texture"
	"github.com/cudagen/cudagen/generated/cuda"
)

// The values that kernels read through these objects are checked on a GPU, in tests/kernels.

func keep[T io.Closer](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, value.Close()) })
		return value
	}
}

func newStream(t *testing.T) *core.Stream { return keep(coretest.Device(t).NewStream(nil))(t) }

func upload[T any](t *testing.T, s *core.Stream, values []T) core.Buffer[T] {
	resource, err := s.Device().DefaultResource()
	require.NoError(t, err)
	b := keep(core.Alloc[T](resource, s, len(values)))(t)
	require.NoError(t, b.Upload(s, values))
	return b
}

type float2 struct {
	_    structs.HostLayout
	_    [0]uint64
	X, Y float32
}

func TestAnArrayGivesBackWhatItWasGiven(t *testing.T) {
	s := newStream(t)
	want := make([]float2, 24)
	for i := range want {
		want[i].X, want[i].Y = float32(i), float32(-i)
	}
	for _, size := range []texture.Size{{Width: 24}, {Width: 6, Height: 4}, {Width: 2, Height: 3, Depth: 4}} {
		a, out, got := keep(texture.NewArray[float2](s, size))(t), upload(t, s, make([]float2, 24)), make([]float2, 24)
		require.NoError(t, a.CopyFrom(s, upload(t, s, want)))
		require.NoError(t, a.CopyTo(s, out))
		require.NoError(t, out.Download(s, got))
		assert.Equal(t, want, got)
		require.ErrorIs(t, a.CopyFrom(s, upload(t, s, want[1:])), core.ErrMismatch)
	}
}

// exists asks the driver whether it still has a texture.
func exists(s *core.Stream, handle cuda.TexObject) bool {
	return s.Device().Do(func() error {
		_, err := cuda.TexObjectGetResourceDesc(handle)
		return err
	}) == nil
}

func TestWhatIsClosedDuringAUseOutlivesItsWork(t *testing.T) {
	if !coretest.Simulated() {
		t.Skip("a real driver does not survive a question about a texture that is gone")
	}
	home := newStream(t)
	s := keep(home.Device().NewStream(nil))(t)
	a := keep(texture.NewArray[uint8](home, texture.Size{Width: 4}))(t)
	tex := keep(texture.FromArray(home, a, nil))(t)
	other := keep(texture.FromArray(home, a, nil))(t)
	var used cuda.TexObject
	graph, err := s.Capture(func() error {
		return tex.Use(s, func(handle cuda.TexObject) error {
			used = handle
			require.NoError(t, tex.Close())
			return a.Close()
		})
	})
	require.NoError(t, err)
	require.NoError(t, s.Device().Sync(t.Context()))
	assert.True(t, exists(s, used), "the graph holds it")
	require.ErrorIs(t, tex.Use(s, func(cuda.TexObject) error { return nil }), core.ErrClosed)
	require.ErrorIs(t, other.Use(s, func(cuda.TexObject) error { return nil }), core.ErrClosed, "its array is closed")
	require.NoError(t, graph.Close())
	require.NoError(t, s.Device().Sync(t.Context()))
	assert.False(t, exists(s, used))
}

func TestCloseWaitsForTheWorkOfAnotherStream(t *testing.T) {
	if !coretest.Simulated() {
		t.Skip("as above")
	}
	home := newStream(t)
	s := keep(home.Device().NewStream(nil))(t)
	tex := keep(texture.FromBuffer(home, upload(t, home, make([]float32, 8)), nil))(t)
	resume, closed := coretest.Stall(t, s), make(chan error)
	var used cuda.TexObject
	require.NoError(t, tex.Use(s, func(handle cuda.TexObject) error { used = handle; return nil }))
	go func() { closed <- tex.Close() }()
	stacks := make([]byte, 1<<20) // a call of Use could be the last holder, and would then do the waiting itself
	require.Eventually(t, func() bool { return bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("Point.Wait")) }, time.Minute, time.Millisecond)
	require.ErrorIs(t, tex.Use(home, func(cuda.TexObject) error { return nil }), core.ErrClosed)
	assert.True(t, exists(s, used))
	resume()
	require.NoError(t, <-closed)
	require.NoError(t, s.Device().Sync(t.Context()))
	assert.False(t, exists(s, used))
}

func failure[T any](_ T, err error) error { return err }

func TestMistakesAreNamed(t *testing.T) {
	s := newStream(t)
	floats, bytes, ints := upload(t, s, make([]float32, 256)), upload(t, s, make([]uint8, 256)), upload(t, s, make([]int32, 256))
	askew, err := floats.Slice(1, 65)
	require.NoError(t, err)
	type padded struct {
		X float32
		_ struct{}
	}
	for want, err := range map[string]error{
		"padded cannot be an element":        failure(texture.NewArray[padded](s, texture.Size{Width: 1})),
		"beyond the device's limits":         failure(texture.NewArray[uint8](s, texture.Size{Width: 1 << 30, Height: 1 << 30})),
		"has no elements":                    failure(texture.FromRows(s, core.Null[float32](), 8, nil)),
		"float64 cannot be an element":       failure(texture.NewArray[float64](s, texture.Size{Width: 1})),
		"[3]float32 cannot be an element":    failure(texture.NewArray[[3]float32](s, texture.Size{Width: 1})),
		"half.BFloat16 cannot be an element": failure(texture.NewArray[half.BFloat16](s, texture.Size{Width: 1})),
		"B float32 } cannot be an element": failure(texture.NewArray[struct {
			A int32
			B float32
		}](s, texture.Size{Width: 1})),
		"cannot have the size":    failure(texture.NewArray[uint8](s, texture.Size{Width: 1, Depth: 2})),
		"read by index":           failure(texture.FromBuffer(s, floats, &texture.Options{Filter: true})),
		"multiple of 512":         failure(texture.FromBuffer(s, askew, nil)),
		"multiple of 32":          failure(texture.FromRows(s, floats, 4, nil)),
		"no whole rows of 24":     failure(texture.FromRows(s, floats, 24, nil)),
		"need Normalized":         failure(texture.FromRows(s, floats, 8, &texture.Options{Edge: texture.Wrap})),
		"read them AsFloat":       failure(texture.FromRows(s, bytes, 32, &texture.Options{Filter: true})),
		"cannot be read AsFloat":  failure(texture.FromRows(s, ints, 8, &texture.Options{AsFloat: true})),
		"reaches past its buffer": failure(texture.NewTensorMap(s, floats, []int{16, 17}, []int{4, 4}, nil)),
		"[16 8] reaches past":     failure(texture.NewTensorMap(s, floats, []int{16, 8}, []int{4, 4}, &texture.TensorMapOptions{Strides: []int{36}})),
		"1 to 5 dimensions":       failure(texture.NewTensorMap(s, floats, []int{16, 16}, []int{4}, nil)),
		"must be multiples of 16": failure(texture.NewTensorMap(s, floats, []int{15, 16}, []int{4, 4}, nil)),
		"the array is nil":        failure(texture.NewSurface[uint8](s, nil)),
	} {
		require.ErrorContains(t, err, want)
	}
	keep(texture.NewTensorMap(s, floats, []int{16, 16}, []int{4, 4}, nil))(t)
	keep(texture.NewTensorMap(s, floats, []int{256}, []int{4}, nil))(t)
	keep(texture.NewSurface(s, keep(texture.NewArray[[4]half.Float16](s, texture.Size{Width: 2, Height: 2}))(t)))(t)
}

func TestAUseThatOutlastsCloseWaitsForNoOtherStream(t *testing.T) {
	if !coretest.Simulated() {
		t.Skip("a real driver does not survive a question about a texture that is gone")
	}
	s := newStream(t)
	slow := keep(s.Device().NewStream(nil))(t)
	tex := keep(texture.FromBuffer(s, upload(t, s, make([]float32, 8)), nil))(t)
	resume := coretest.Stall(t, slow)
	var used cuda.TexObject
	require.NoError(t, tex.Use(slow, func(handle cuda.TexObject) error { used = handle; return nil }))
	require.NoError(t, tex.Use(s, func(cuda.TexObject) error { return tex.Close() }))
	require.NoError(t, s.Sync(t.Context()))
	assert.True(t, exists(s, used), "the stalled stream has yet to use it")
	resume()
	require.NoError(t, s.Device().Sync(t.Context()))
	assert.False(t, exists(s, used))
}
