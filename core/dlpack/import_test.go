package dlpack

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/coretest"
)

func list(values ...int64) *int64 { return &values[0] }

func TestImportChecksTheTensor(t *testing.T) {
	r := newRig(t)
	memory := keep(core.Alloc[int32](r.device.PlainResource(core.DeviceMemory), r.ours, 6))(t)
	try := func(change func(*Tensor)) ([]int, error) {
		tensor := &Tensor{
			major: 1, data: memory.Ptr(), device: 2, ordinal: int32(r.device.Info().Ordinal), element: typeOf[int32](),
			rank: 2, shape: list(2, 3), strides: list(3, 1),
		}
		change(tensor)
		b, shape, err := Import[int32](tensor, r.ours, nil)
		require.NoError(t, b.Close())
		return shape, err
	}
	for text, c := range map[string]struct {
		kind   error
		change func(*Tensor)
	}{
		"DLPack 2.0, not 1.x":      {core.ErrArgument, func(t *Tensor) { t.major = 2 }},
		"holds float32, not int32": {core.ErrMismatch, func(t *Tensor) { t.element = typeOf[float32]() }},
		"4 lanes":                  {core.ErrMismatch, func(t *Tensor) { t.element.lanes = 4 }},
		"move it to the GPU":       {core.ErrMismatch, func(t *Tensor) { t.device = 1 }},
		"on device 99":             {core.ErrMismatch, func(t *Tensor) { t.ordinal = 99 }},
		"read-only":                {core.ErrArgument, func(t *Tensor) { t.flags = readOnlyFlag }},
		"strides [1 2]":            {core.ErrMismatch, func(t *Tensor) { t.strides = list(1, 2) }},
		"strides [0 1]":            {core.ErrMismatch, func(t *Tensor) { t.strides = list(0, 1) }},
		"-1 dimensions":            {core.ErrArgument, func(t *Tensor) { t.rank = -1 }},
		"65 dimensions":            {core.ErrArgument, func(t *Tensor) { t.rank = 65 }},
		"no shape":                 {core.ErrArgument, func(t *Tensor) { t.shape = nil }},
		"negative":                 {core.ErrRange, func(t *Tensor) { t.shape = list(-2, 3) }},
		"too large":                {core.ErrRange, func(t *Tensor) { t.shape = list(1<<62, 4) }},
		"past the end":             {core.ErrRange, func(t *Tensor) { t.shape = list(1<<30, 3) }},
		"knows no memory":          {core.ErrArgument, func(t *Tensor) { t.data = 0 }},
		"align":                    {core.ErrMismatch, func(t *Tensor) { t.offset = 1 }},
	} {
		_, err := try(c.change)
		require.ErrorIs(t, err, c.kind, text)
		require.ErrorContains(t, err, text)
	}
	assert.Equal(t, []int{2, 3}, must(try(func(t *Tensor) { t.strides, t.minor, t.flags = nil, 99, 2 }))(t))
	assert.Equal(t, []int{1, 3}, must(try(func(t *Tensor) { t.shape, t.strides = list(1, 3), list(77, 1) }))(t))
	assert.Equal(t, []int{0, 3}, must(try(func(t *Tensor) { t.shape, t.data = list(0, 3), 1 }))(t))
	assert.Equal(t, []int{}, must(try(func(t *Tensor) { t.rank, t.shape, t.strides = 0, nil, nil }))(t))

	_, _, err := Import[int32](nil, r.ours, nil)
	require.ErrorIs(t, err, core.ErrArgument)
	_, _, err = Import[int32](new(Tensor), nil, nil)
	require.ErrorIs(t, err, core.ErrArgument)
}

func TestAnImportIsDeletedAfterTheWorkThatUsesIt(t *testing.T) {
	r := newRig(t)
	source, third := r.upload(1, 2), keep(r.device.NewStream(nil))(t)
	b, _, err := Import[int32](must(Export(source, r.ours, r.theirs.Handle(), nil))(t), r.theirs, nil)
	require.NoError(t, err)
	time.AfterFunc(30*time.Millisecond, coretest.Stall(t, third))
	require.NoError(t, b.Fill(third, 7))
	require.NoError(t, b.Close())
	require.NoError(t, Flush(t.Context()))
	assert.Equal(t, []int32{7, 7}, r.download(r.ours, source))
	assert.Len(t, r.tracer.Objects(), 2, "the source and the third stream")
}
