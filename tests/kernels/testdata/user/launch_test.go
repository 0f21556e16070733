package user

import (
	"errors"
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"

	"user/basic"
	"user/jit"
)

func TestArgumentsArrive(t *testing.T) {
	r := newRig(t)
	ks := keep(basic.Load(r.device))(t)

	bodies := upload(r, basic.Body{}, basic.Body{Mass: 1.5, Cell: basic.Int2{X: 5, Y: 6}, Flags: 7})
	require.NoError(t, ks.PhysicsShift(r.stream, core.Linear(2, 2), bodies, basic.StepFar, basic.Body{Cell: basic.Int2{X: 1, Y: 10}}))
	assert.Equal(t, basic.Body{Mass: 1.5, Cell: basic.Int2{X: 5, Y: 216}, Flags: 7}, download(r, bodies)[1])

	out := upload[int32](r, 0)
	require.NoError(t, ks.Peek(r.stream, one, out, basic.SpanArg{Data: upload[int32](r, 3, 4, 5), Padding: 2}))
	assert.Equal(t, []int32{5}, download(r, out))
	require.NoError(t, ks.Poke(r.stream, one, out))
	assert.Equal(t, []int32{7}, download(r, out))

	all, want := upload(r, make([]float64, 32)...), make([]float64, 32)
	for i := range want {
		want[i] = float64(i - 4)
	}
	require.NoError(t, wide(ks, r.stream, all))
	assert.Equal(t, want, download(r, all))
}

func wide(ks *basic.Kernels, s *core.Stream, out core.Buffer[float64]) error {
	return ks.Wide(s, one, out, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27)
}

func TestBitFieldsAndUnionsAreWhereTheABIPutsThem(t *testing.T) {
	var bits basic.Bits
	bits.SetLow(5)
	bits.SetDelta(-2)
	bits.SetOn(true)
	bits.Parts()[1] = 9
	assert.Equal(t, [8]byte{0b11110_101, 1, 0, 0, 0, 9, 0, 0}, *(*[8]byte)(unsafe.Pointer(&bits)))
	assert.Equal(t, int32(-2), bits.Delta())
	assert.Equal(t, uint32(9<<8), *bits.Whole())
}

func TestPointersAreChecked(t *testing.T) {
	r := newRig(t)
	ks := keep(basic.Load(r.device))(t)
	out := upload[int32](r, 9)
	require.NoError(t, ks.IsNull(r.stream, one, out, core.Null[basic.Float4]()))
	assert.Equal(t, []int32{1}, download(r, out))
	require.ErrorIs(t, ks.IsNull(r.stream, one, out, core.Buffer[basic.Float4]{}), core.ErrArgument)
	require.ErrorIs(t, ks.Poke(r.stream, one, nil), core.ErrArgument)

	floats, err := upload(r, make([]float32, 6)...).Slice(2, 6)
	require.NoError(t, err)
	askew, err := core.Reinterpret[basic.Float4](floats)
	require.NoError(t, err)
	require.ErrorContains(t, ks.IsNull(r.stream, one, out, askew), "16")
}

func TestManyGoroutinesFromAColdStart(t *testing.T) {
	ks, err := jit.Load(newRig(t).device)
	if errors.Is(err, errors.ErrUnsupported) {
		require.Regexp(t, `has compute capability .* and the package has PTX .*; this GPU needs a CUDA \S+ driver`, err.Error())
		t.Skip(err)
	}
	keep(ks, err)(t)
	var group sync.WaitGroup
	for i := range 16 {
		r := newRig(t)
		x := upload[float32](r, 1, 2)
		group.Go(func() { assert.NoError(t, ks.Saxpy(r.stream, core.Linear(2, 32), float32(i), x, x, 2)) })
		defer func() { assert.Equal(t, []float32{float32(i + 1), float32(2*i + 2)}, download(r, x)) }()
	}
	group.Wait()
}

func TestAFirstLaunchCanBeCaptured(t *testing.T) {
	r := newRig(t)
	ks := keep(basic.Load(r.device))(t)
	x := upload[float32](r, 1)
	graph := keep(r.stream.Capture(func() error { return ks.Saxpy(r.stream, one, 1, x, x, 1) }))(t)
	require.NoError(t, ks.Close())
	require.NoError(t, graph.Launch(r.stream))
	require.NoError(t, graph.Launch(r.stream))
	assert.Equal(t, []float32{4}, download(r, x))
	assert.ErrorIs(t, ks.Saxpy(r.stream, one, 1, x, x, 1), core.ErrClosed)
}

func TestALaunchDoesNotAllocate(t *testing.T) {
	r := newRig(t)
	ks := keep(basic.Load(r.device))(t)
	bodies, all := upload(r, basic.Body{}), upload(r, make([]float64, 32)...)
	for name, launch := range map[string]func() error{
		"structs": func() error { return ks.PhysicsShift(r.stream, one, bodies, basic.StepNone, basic.Body{}) },
		"void *":  func() error { return ks.Poke(r.stream, one, all) },
		"wide":    func() error { return wide(ks, r.stream, all) },
	} {
		var err error
		assert.Zero(t, testing.AllocsPerRun(100, func() { err = launch() }), name)
		require.NoError(t, err)
	}
}
