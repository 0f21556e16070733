package user

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"

	"user/basic"
	"user/members"
)

func TestPointersInAParameterTakeBuffers(t *testing.T) {
	r := newRig(t)
	ks := keep(members.Load(r.device))(t)
	job := members.JobArg{Out: upload[int32](r, 0, 0, 0), Extra: upload[int32](r, 1000)}
	job.Pair = members.PairArg{Values: [2]core.Buffer[int32]{upload[int32](r, 1, 2), upload[int32](r, 3)}, Index: 1}
	job.SetShift(2)
	require.NoError(t, ks.Run(r.stream, one, job))
	assert.Equal(t, []int32{0, 0, 1020}, download(r, job.Out))
	var err error
	assert.Zero(t, testing.AllocsPerRun(100, func() { err = ks.Run(r.stream, one, job) }))
	require.NoError(t, err)

	job.Extra, *job.Plain(), job.IsPlain = core.Buffer[int32]{}, 7, true
	require.NoError(t, ks.Run(r.stream, one, job))
	assert.Equal(t, []int32{0, 0, 27}, download(r, job.Out))

	require.NoError(t, job.Pair.Values[1].Close())
	require.ErrorIs(t, ks.Run(r.stream, one, job), core.ErrClosed)
	require.ErrorIs(t, ks.Run(r.stream, one, members.JobArg{}), core.ErrArgument)
}

func TestAPointerInAPackedStruct(t *testing.T) {
	needGPU(t)
	r := newRig(t)
	ks := keep(members.Load(r.device))(t)
	out := upload[int32](r, 0, 0)
	require.NoError(t, ks.Mark(r.stream, one, members.PackedArg{Index: 1, To: out}))
	assert.Equal(t, []int32{0, 9}, download(r, out))
}

func TestASpanHasItsBuffersLength(t *testing.T) {
	r := newRig(t)
	ks := keep(members.Load(r.device))(t)
	out := upload[int32](r, 0, 0)
	require.NoError(t, ks.Lengths(r.stream, one, upload(r, make([]float32, 37)...), out))
	assert.Equal(t, []int32{0, 37}, download(r, out))
	require.ErrorIs(t, ks.Lengths(r.stream, one, core.Null[float32](), upload[int32](r, 0)), core.ErrMismatch)
}

func TestAMembersMemoryIsNotReusedBeforeItsKernelRuns(t *testing.T) {
	r := newRig(t)
	ks := keep(basic.Load(r.device))(t)
	require.NoError(t, ks.Preload())
	busy, out, data := keep(r.device.NewStream(nil))(t), upload[int32](r, 0), upload[int32](r, 3)
	require.NoError(t, r.stream.Sync(t.Context()))
	resume := make(chan struct{})
	require.NoError(t, busy.HostFunc(func() { <-resume }))
	require.NoError(t, ks.Peek(busy, one, out, basic.SpanArg{Data: data}))
	require.NoError(t, data.Close())
	next := keep(core.Alloc[int32](r.pool, r.stream, 1))(t)
	require.NoError(t, next.Fill(r.stream, -1))
	require.NoError(t, r.stream.Sync(t.Context()))
	close(resume)
	require.NoError(t, busy.Sync(t.Context()))
	assert.Equal(t, []int32{3}, download(r, out))
}
