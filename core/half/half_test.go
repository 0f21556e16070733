package half_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/half"
)

func Example() {
	weights := make([]half.BFloat16, 3)
	half.Narrow(weights, []float32{1, 0.1, 70000})
	fmt.Println(weights, half.ToFloat16(0.1).Float32(), half.ToFloat16(70000.0))
	// Output: [1 0.100097656 70144] 0.099975586 +Inf
}

// format is a type by its definition, with the conversions under test.
type format struct {
	fraction, bias int
	from32         func(float32) uint16
	from64         func(float64) uint16
	to32           func(uint16) float32
}

var formats = map[string]format{
	"Float16": {
		10, 15,
		func(x float32) uint16 { return uint16(half.ToFloat16(x)) },
		func(x float64) uint16 { return uint16(half.ToFloat16(x)) },
		func(b uint16) float32 { return half.Float16(b).Float32() },
	},
	"BFloat16": {
		7, 127,
		func(x float32) uint16 { return uint16(half.ToBFloat16(x)) },
		func(x float64) uint16 { return uint16(half.ToBFloat16(x)) },
		func(b uint16) float32 { return half.BFloat16(b).Float32() },
	},
}

func (f format) infinity() uint16 { return 0x7fff >> f.fraction << f.fraction }

// value takes infinity for the next power of two, which is how it counts in rounding.
func (f format) value(bits uint16) float64 {
	exponent, significand := int(bits>>f.fraction), int(bits)&(1<<f.fraction-1)
	if exponent > 0 {
		significand += 1 << f.fraction
	}
	return math.Ldexp(float64(significand), max(exponent, 1)-f.bias-f.fraction)
}

func TestEveryValueAndEveryTieWithItsNeighbours(t *testing.T) {
	for name, f := range formats {
		for low := range f.infinity() {
			exact, even := f.value(low), low+low&1
			tie := (exact + f.value(low+1)) / 2
			for sign, bit := range map[float64]uint16{1: 0, -1: 0x8000} {
				x, x32, far := sign*tie, float32(sign*tie), math.Inf(int(sign))
				got := [...]uint16{
					f.from32(float32(sign * exact)), f.from32(math.Nextafter32(x32, 0)), f.from32(x32), f.from32(math.Nextafter32(x32, float32(far))),
					f.from64(sign * exact), f.from64(math.Nextafter(x, 0)), f.from64(x), f.from64(math.Nextafter(x, far)),
				}
				down, up := low|bit, (low+1)|bit
				if want := [...]uint16{down, down, even | bit, up, down, down, even | bit, up}; got != want {
					require.Equal(t, want, got, "%s around %g", name, x)
				}
				if wide := float64(f.to32(down)); math.Float64bits(wide) != math.Float64bits(sign*exact) {
					t.Fatalf("%s %#x is %g, and not %g", name, down, wide, sign*exact)
				}
			}
		}
	}
}

func TestWhatIsOutOfRange(t *testing.T) {
	for name, f := range formats {
		assert.Equal(t, f.infinity(), f.from64(math.MaxFloat64), name)
		assert.Equal(t, f.infinity()|0x8000, f.from64(math.Inf(-1)), name)
		assert.Equal(t, uint16(0x8000), f.from64(-math.SmallestNonzeroFloat64), name)
		assert.True(t, math.IsInf(float64(f.to32(f.infinity())), 1), name)
		for _, nan := range []uint16{f.from64(math.NaN()), f.from32(math.Float32frombits(0x7f800001)), f.from32(math.Float32frombits(0xffffffff))} {
			assert.True(t, math.IsNaN(float64(f.to32(nan))), "%s %#x", name, nan)
		}
	}
}

func TestSlicesStopAtTheShorterAndDoNotAllocate(t *testing.T) {
	f16, b16, wide := make([]half.Float16, 2), make([]half.BFloat16, 4), []float64{9, 9, 9}
	assert.Equal(t, 2, half.Narrow(f16, []float32{1, -2, 3}))
	assert.Equal(t, []half.Float16{0x3c00, 0xc000}, f16)
	assert.Equal(t, 3, half.Narrow(b16, []float64{4, 5, 6}))
	assert.Equal(t, []half.BFloat16{0x4080, 0x40a0, 0x40c0, 0}, b16)
	assert.Equal(t, 2, half.Widen(wide, f16))
	assert.Equal(t, []float64{1, -2, 9}, wide)
	assert.Equal(t, 3, half.Widen(wide, b16))
	assert.Equal(t, []float64{4, 5, 6}, wide)
	assert.Zero(t, testing.AllocsPerRun(10, func() { half.Narrow(f16, wide); half.Widen(wide, b16) }))
}
