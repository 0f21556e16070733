package gpu_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cudagen/cudagen/core/gpu"
)

func TestFloat32Functions(t *testing.T) {
	for i, c := range [][2]float32{
		{gpu.Sqrt(9), 3}, {gpu.Rsqrt(4), 0.5}, {gpu.Exp(1), math.E}, {gpu.Exp2(3), 8}, {gpu.Log(2), math.Ln2}, {gpu.Log2(8), 3},
		{gpu.Sin(math.Pi / 6), 0.5}, {gpu.Cos(math.Pi / 3), 0.5}, {gpu.Tan(math.Pi / 4), 1}, {gpu.Tanh(math.Ln2), 0.6}, {gpu.Erf(1), 0.8427008},
		{gpu.Floor(-2.5), -3}, {gpu.Ceil(2.1), 3}, {gpu.Trunc(-2.9), -2}, {gpu.Round(2.5), 3}, {gpu.Abs(-2), 2}, {gpu.Pow(2, 5), 32}, {gpu.Atan2(1, 0), math.Pi / 2},
	} {
		assert.InDelta(t, c[1], c[0], 1e-6, i)
	}
}
