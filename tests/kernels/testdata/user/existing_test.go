package user

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/texture"
	"github.com/cudagen/cudagen/generated/cuda"

	"user/filter"
	"user/linked"
	"user/textures"
)

func TestTheKernelsOfAProgramWithAMain(t *testing.T) {
	r := newRig(t)
	ks := keep(filter.Load(r.device))(t)
	x := upload[float32](r, 9, 9, 9, 9)
	require.NoError(t, ks.Ramp(r.stream, core.Linear(4, 4), x))
	require.NoError(t, ks.ScaleFloat1(r.stream, core.Linear(3, filter.BlockSize), x, 2.5, 3))
	assert.Equal(t, []float32{0, 2.5, 5, 3}, download(r, x))
	bins := upload(r, filter.Float2{X: 1}, filter.Float2{X: 2})
	require.NoError(t, ks.KeepBand(r.stream, core.Linear(2, 2), bins, filter.Band{From: 1, To: 2, Gain: 3}))
	assert.Equal(t, []filter.Float2{{}, {X: 6}}, download(r, bins))
}

func TestACallAcrossFiles(t *testing.T) {
	needGPU(t)
	r := newRig(t)
	ks := keep(linked.Load(r.device))(t)
	out := upload[int32](r, 0, 0, 0)
	require.NoError(t, ks.Factor().Fill(r.stream, 10))
	require.NoError(t, ks.OwnInCallee().Fill(r.stream, 4))
	require.NoError(t, ks.ReportInCaller(r.stream, one, out))
	assert.Equal(t, []int32{54, 10, 1}, download(r, out))
	require.NoError(t, ks.ReportInCallee(r.stream, one, out))
	assert.Equal(t, []int32{4, 10, 1}, download(r, out))
}

func counting(n int) (values []float32) {
	for i := range n {
		values = append(values, float32(i))
	}
	return values
}

func TestTexturesAndSurfaces(t *testing.T) {
	needGPU(t)
	r := newRig(t)
	ks := keep(textures.Load(r.device))(t)
	sample := func(image *texture.Object[cuda.TexObject], at ...textures.Float2) []float32 {
		out, points := upload(r, make([]float32, len(at))...), upload(r, at...)
		require.NoError(t, image.Use(r.stream, func(image cuda.TexObject) error {
			return ks.Sample(r.stream, core.Linear(len(at), len(at)), image, points, out)
		}))
		return download(r, out)
	}
	rows := upload(r, counting(16)...)
	filtered := keep(texture.FromRows(r.stream, rows, 8, &texture.Options{Filter: true}))(t)
	assert.Equal(t, []float32{1, 1.25, 5.5, 15}, sample(filtered, textures.Float2{X: 1.5, Y: 0.5}, textures.Float2{X: 1.75, Y: 0.5}, textures.Float2{X: 2, Y: 1}, textures.Float2{X: 99, Y: 99}))
	assert.Equal(t, []float32{9, 0}, sample(keep(texture.FromRows(r.stream, rows, 8, &texture.Options{Edge: texture.Zero}))(t), textures.Float2{X: 1.9, Y: 1}, textures.Float2{X: 9, Y: 1}))

	canvas := keep(texture.NewArray[float32](r.stream, texture.Size{Width: 2, Height: 2}))(t)
	require.NoError(t, keep(texture.NewSurface(r.stream, canvas))(t).Use(r.stream, func(canvas cuda.SurfObject) error {
		return ks.Paint(r.stream, core.LaunchConfig{Grid: core.Dim3{X: 1}, Block: core.Dim3{X: 2, Y: 2}}, canvas)
	}))
	painted := upload(r, counting(4)...)
	require.NoError(t, canvas.CopyTo(r.stream, painted))
	assert.Equal(t, []float32{0, 1, 10, 11}, download(r, painted))
	wrapped := keep(texture.FromArray(r.stream, canvas, &texture.Options{Filter: true, Normalized: true, Edge: texture.Wrap}))(t)
	assert.Equal(t, []float32{5.5, 10}, sample(wrapped, textures.Float2{X: 0.5, Y: 0.5}, textures.Float2{X: 1.25, Y: 0.75}))

	bytes := keep(texture.NewArray[uint8](r.stream, texture.Size{Width: 2, Height: 1}))(t)
	require.NoError(t, bytes.CopyFrom(r.stream, upload[uint8](r, 0, 255)))
	assert.Equal(t, []float32{1}, sample(keep(texture.FromArray(r.stream, bytes, &texture.Options{AsFloat: true}))(t), textures.Float2{X: 1}))

	out := upload[int32](r, 0, 0)
	require.NoError(t, keep(texture.FromBuffer(r.stream, upload[int16](r, -7, 300), nil))(t).Use(r.stream, func(values cuda.TexObject) error {
		return ks.Fetch(r.stream, core.Linear(2, 2), values, out)
	}))
	assert.Equal(t, []int32{-7, 300}, download(r, out))
}

func TestATensorMapCopiesATile(t *testing.T) {
	needGPU(t)
	r := newRig(t)
	ks := keep(textures.Load(r.device))(t)
	matrix, err := texture.NewTensorMap(r.stream, upload(r, counting(24)...), []int{8, 3}, []int{textures.TileColumns, textures.TileRows}, nil)
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	keep(matrix, err)(t)
	out := upload(r, make([]float32, 8)...)
	for row, want := range map[int32][]float32{1: {12, 13, 14, 15, 20, 21, 22, 23}, 2: {20, 21, 22, 23, 0, 0, 0, 0}} {
		require.NoError(t, matrix.Use(r.stream, func(matrix cuda.TensorMap) error { return ks.CopyTile(r.stream, one, matrix, 4, row, out) }))
		assert.Equal(t, want, download(r, out))
	}
}
