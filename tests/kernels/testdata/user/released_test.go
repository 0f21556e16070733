package user

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"

	"user/released"
)

// The package released is what the release c0a1b86 wrote for released/kernels.cu, with NVRTC 12.9. It is never generated again.
func TestAPackageOfTheFirstReleaseStillRuns(t *testing.T) {
	r := newRig(t)
	ks := keep(released.Load(r.device))(t)
	require.NoError(t, ks.Preload())
	require.NoError(t, ks.Offset().Fill(r.stream, 10))
	out := upload[int32](r, 0)
	view := released.View{Data: upload[int32](r, 3, 4, 5).Ptr(), Index: 2}
	require.NoError(t, ks.With(core.LaunchOptions{}).Pick(r.stream, one, out, view, released.ModeDouble))
	assert.Equal(t, []int32{10}, download(r, out))
	require.NoError(t, ks.Poke(r.stream, one, out))
	assert.Equal(t, []int32{7}, download(r, out))
	assert.Equal(t, []int32{10}, download(r, ks.Offset()))
}
