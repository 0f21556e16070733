package user

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/half"

	"user/gains"
	"user/gpu"
)

func TestEachFileHasItsOwnCopyOfAVariable(t *testing.T) {
	r := newRig(t)
	ks := keep(gains.Load(r.device))(t)
	require.NoError(t, ks.GainInLeft().Upload(r.stream, []int32{1, 2}))
	require.NoError(t, ks.GainInRight().Upload(r.stream, []int32{3, 4}))
	left, right := upload[int32](r, 0), upload[int32](r, 0)
	require.NoError(t, ks.ReadGainInLeft(r.stream, one, left))
	require.NoError(t, ks.ReadGainInRight(r.stream, one, right))
	assert.Equal(t, []int32{2, 4}, append(download(r, left), download(r, right)...))
	require.NoError(t, ks.Close())
	assert.ErrorIs(t, ks.GainInLeft().Fill(r.stream, 0), core.ErrClosed)
}

func TestACooperativeTemplateWithVariables(t *testing.T) {
	needGPU(t)
	r := newRig(t)
	ks := keep(gpu.Load(r.device))(t)
	require.NoError(t, ks.With(core.LaunchOptions{Cooperative: true}).AddToSumHalf(r.stream, core.Linear(8, 1), half.ToFloat16(1.5)))
	assert.Equal(t, []float64{12.5}, download(r, ks.Sum()))
	assert.Equal(t, []int32{12}, download(r, ks.Rounds()))
}

func TestLoadLeavesAFileWithoutVariablesUntilItsFirstLaunch(t *testing.T) {
	r := newRig(t)
	x := upload[float32](r, 1)
	tracer := core.NewLeakTracer(nil)
	defer tracer.Stop()
	modules := func() int {
		return len(slices.DeleteFunc(tracer.Objects(), func(o core.Object) bool { return o.Kind != core.ModuleObject }))
	}
	ks := keep(gains.Load(r.device))(t)
	assert.Equal(t, 2, modules())
	require.NoError(t, ks.Saxpy(r.stream, one, 2, x, x, 1))
	require.NoError(t, ks.Preload())
	assert.Equal(t, 3, modules())
	assert.Equal(t, []float32{3}, download(r, x))
	require.NoError(t, ks.Close())
	assert.Zero(t, modules())
}
