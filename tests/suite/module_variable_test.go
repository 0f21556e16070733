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

// variablesPTX has bump(), which adds step to totals[2], and idle().
const variablesPTX = ptxHeader + `.visible .const .align 4 .u32 step = 5;
.visible .global .align 4 .u32 totals[3] = {1, 2, 3};
.visible .entry idle() { ret; }
.visible .entry bump() {
	.reg .b32 %r<2>;
	ld.const.u32 %r0, [step]; ld.global.u32 %r1, [totals+8]; add.u32 %r1, %r1, %r0; st.global.u32 [totals+8], %r1;
	ret;
}`

func TestVariablesAreBuffers(t *testing.T) {
	r := newRig(t)
	m := keep(r.device.LoadModule([]byte(variablesPTX)))(t)
	require.NoError(t, r.device.Close())
	step, totals := must(core.Variable[uint32](m, "step"))(t), must(core.Variable[uint32](m, "totals"))(t)
	assert.Equal(t, []uint32{5}, download(t, r.stream, step))
	require.NoError(t, errors.Join(step.Close(), step.Fill(r.stream, 10), must(m.Kernel("bump"))(t).Launch(r.stream, core.Linear(1, 1))))
	assert.Equal(t, []uint32{1, 2, 13}, download(t, r.stream, totals))
	assert.Equal(t, [][3]uint32{{1, 2, 13}}, download(t, r.stream, must(core.Variable[[3]uint32](m, "totals"))(t)))
	checkRefusals(t, []refusal{
		{"another size", errOf(core.Variable[uint64](m, "totals")), core.ErrMismatch, "12 bytes"},
		{"pointers", errOf(core.Variable[*int](m, "totals")), core.ErrArgument, "pointers"},
		{"no such name", errOf(core.Variable[uint32](m, "total")), cuda.ErrNotFound, `"total"`},
		{"no module", errOf(core.Variable[uint32](nil, "step")), core.ErrArgument, "module"},
	})
	require.NoError(t, m.Close())
	checkRefusals(t, []refusal{
		{"its module is closed", step.Fill(r.stream, 1), core.ErrClosed, "buffer"},
		{"a closed module", errOf(core.Variable[uint32](m, "step")), core.ErrClosed, "module"},
	})
}

func TestWorkOnAVariableKeepsItsModule(t *testing.T) {
	r := newRig(t)
	m, out := keep(r.device.LoadModule([]byte(variablesPTX)))(t), upload(t, r.pool, r.stream, make([]uint32, 3))
	totals := must(core.Variable[uint32](m, "totals"))(t)
	g := keep(r.stream.Capture(func() error { return out.CopyFrom(r.stream, totals, nil) }))(t)
	require.NoError(t, errors.Join(m.Close(), dawdle(r.stream), g.Launch(r.stream), g.Close()))
	assert.Equal(t, []uint32{1, 2, 3}, download(t, r.stream, out))
}

func TestAModuleListsItsKernels(t *testing.T) {
	r := newRig(t)
	names, err := keep(r.device.LoadModule([]byte(variablesPTX)))(t).Kernels()
	if version < 12040 {
		checkRefusals(t, []refusal{{"an old driver", err, errors.ErrUnsupported, "12.4"}})
		return
	}
	assert.Equal(t, []string{"bump", "idle"}, must(names, err)(t))
	assert.Empty(t, must(keep(r.device.LoadModule([]byte(ptxHeader)))(t).Kernels())(t))
}
