package checks

import (
	"errors"
	"runtime"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/generated/nccl"
)

func TestAGroupKeepsItsGoroutineOnOneThread(t *testing.T) {
	coretest.Load(t)
	var all sync.WaitGroup
	for range 16 {
		all.Go(func() {
			started := nccl.GroupStart()
			thread, moved := syscall.Gettid(), false
			for range 200 {
				runtime.Gosched()
				moved = moved || syscall.Gettid() != thread
			}
			assert.False(t, moved)
			assert.NoError(t, errors.Join(started, nccl.GroupEnd()))
		})
	}
	all.Wait()
}

func TestNCCLsArgumentsAreChecked(t *testing.T) {
	coretest.Load(t)
	_, err := nccl.CommInitRankConfig(1, nccl.UniqueID{}, 0, &nccl.Config{Blocking: 1})
	require.ErrorIs(t, err, nccl.ErrInvalidArgument)
	require.ErrorContains(t, err, "config was not made by NewConfig")
	factor := 2.0
	_, err = nccl.RedOpCreatePreMulSum(nccl.OnHost(&factor).Untyped(), nccl.Float64, nccl.ScalarDevice, 0)
	require.ErrorContains(t, err, "scalar is on the host, and residence says the device")
	_, err = nccl.RedOpCreatePreMulSum(nccl.OnHost(&factor).Untyped(), nccl.Float32, nccl.ScalarHostImmediate, 0)
	require.ErrorContains(t, err, "scalar is float64, and datatype calls for float32")
}
