package user

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"

	"user/basic"
)

func TestAProgramLaunchesOnItsOwnAddressesAndStreams(t *testing.T) {
	r := newRig(t)
	ks := keep(basic.Load(r.device))(t)
	x := upload[float32](r, 1, 2)
	require.NoError(t, r.stream.Sync(t.Context()))
	var own cuda.Stream
	require.NoError(t, r.device.Do(func() (err error) { own, err = cuda.StreamCreate(cuda.StreamNonBlocking); return err }))
	defer func() { assert.NoError(t, r.device.Do(func() error { return cuda.StreamDestroy(own) })) }()

	address := x.Ptr()
	launch := func(handle cuda.Stream, a float32) error {
		b := core.UnsafeBuffer[float32](address, 2)
		return ks.Saxpy(core.UnsafeStream(handle), core.Linear(b.Len(), 2), a, b, b, 2)
	}
	for _, handle := range []cuda.Stream{own, 0} {
		require.NoError(t, launch(handle, 1))
		require.NoError(t, r.device.Do(func() error { return cuda.StreamSynchronize(handle) }))
	}
	var err error
	assert.Zero(t, testing.AllocsPerRun(100, func() { err = launch(own, 0) }))
	require.NoError(t, err)
	require.NoError(t, r.device.Do(func() error { return cuda.StreamSynchronize(own) }))
	bare := core.UnsafeBuffer[float32](address, 2)
	require.NoError(t, ks.Saxpy(r.stream, one, 1, bare, x, 1))
	assert.Equal(t, []float32{8, 8}, download(r, x))
	assert.Equal(t, address, bare.Ptr())

	s := core.UnsafeStream(own)
	require.ErrorContains(t, ks.Saxpy(s, one, 1, x, x, 1), "use Device.WrapStream")
	require.ErrorIs(t, ks.Saxpy(s, one, 1, core.UnsafeBuffer[float32](address+1, 1), bare, 1), core.ErrMismatch)
	require.ErrorContains(t, bare.Fill(r.stream, 0), "only a launch takes an UnsafeBuffer")
	require.ErrorIs(t, s.Sync(t.Context()), core.ErrArgument)
	require.ErrorIs(t, x.Fill(s, 0), core.ErrArgument)
	assert.NoError(t, s.Close())
	assert.NoError(t, bare.Close())
}
