package user

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/half"

	"user/gpu"
)

func TestConversionsAreTheGPUs(t *testing.T) {
	needGPU(t)
	r := newRig(t)
	ks := keep(gpu.Load(r.device))(t)

	const n = 1 << 16
	h, b := make([]half.Float16, n), make([]half.BFloat16, n)
	for i := range n {
		h[i], b[i] = half.Float16(i), half.BFloat16(i)
	}
	wideH, wideB := make([]float32, n), make([]float32, n)
	fromH, fromB := upload(r, wideH...), upload(r, wideB...)
	require.NoError(t, ks.Widen(r.stream, core.Linear(n, 256), upload(r, h...), upload(r, b...), fromH, fromB))
	half.Widen(wideH, h)
	half.Widen(wideB, b)
	same(t, download(r, fromH), wideH)
	same(t, download(r, fromB), wideB)

	// Each value, the tie after it, both neighbours of that, and something between.
	var singles []float32
	var doubles []float64
	random := rand.New(rand.NewPCG(1, 2))
	for _, values := range [][]float32{wideH, wideB} {
		for i, value := range values {
			next := float64(values[(i+1)%n])
			if math.IsInf(next, 0) {
				next = 2*float64(value) - float64(values[i-1])
			}
			tie, between := (float64(value)+next)/2, float64(value)+(next-float64(value))*random.Float64()
			doubles = append(doubles, float64(value), tie, math.Nextafter(tie, 0), math.Nextafter(tie, 2*tie), between)
			singles = append(singles, value, float32(tie), math.Nextafter32(float32(tie), 0), math.Nextafter32(float32(tie), float32(2*tie)), float32(between))
		}
	}
	narrow(r, singles, ks.NarrowFloatConstPtrHalfPtrNvBfloat16Ptr)
	narrow(r, doubles, ks.NarrowDoubleConstPtrHalfPtrNvBfloat16Ptr)
}

func narrow[F float32 | float64](r rig, x []F, launch func(*core.Stream, core.LaunchConfig, core.Buffer[F], core.Buffer[half.Float16], core.Buffer[half.BFloat16]) error) {
	h, b := make([]half.Float16, len(x)), make([]half.BFloat16, len(x))
	onH, onB := upload(r, h...), upload(r, b...)
	require.NoError(r, launch(r.stream, core.Linear(len(x), 256), upload(r, x...), onH, onB))
	half.Narrow(h, x)
	half.Narrow(b, x)
	same(r, widened(download(r, onH)), widened(h))
	same(r, widened(download(r, onB)), widened(b))
}

func widened[H half.Float16 | half.BFloat16](values []H) []float32 {
	wide := make([]float32, len(values))
	half.Widen(wide, values)
	return wide
}

// same compares bit by bit, but for which NaN a NaN is.
func same(tb testing.TB, want, got []float32) {
	tb.Helper()
	for i, x := range want {
		if math.Float32bits(x) != math.Float32bits(got[i]) && (!math.IsNaN(float64(x)) || !math.IsNaN(float64(got[i]))) {
			tb.Fatalf("element %d is %g, and the GPU has %g", i, got[i], x)
		}
	}
}
