// Package half has the two 16-bit floating-point types of a GPU. They are for storage: convert them to compute on the host.
//
// Every conversion to 16 bits rounds once, to the nearest value and to the even one of two, as the GPU's own do. What is too
// large becomes an infinity, and a NaN stays a NaN, though its bits may differ from the GPU's. Conversions from 16 bits are exact.
package half

import (
	"math"
	"strconv"

	"github.com/x448/float16"
)

// Float16 is IEEE 754's binary16, and CUDA's half: 11 bits of precision, up to 65504. Its Float32 method gives its value.
// Float16(1) is the value whose bits are 1, and not the number: that is [ToFloat16](1.0).
type Float16 = float16.Float16

// BFloat16 is the upper half of a float32, and CUDA's __nv_bfloat16: 8 bits of precision, with the range of a float32.
// BFloat16(1) is the value whose bits are 1, and not the number: that is [ToBFloat16](1.0).
type BFloat16 uint16

// ToFloat16 returns the Float16 nearest to x.
func ToFloat16[F float32 | float64](x F) Float16 { return float16.Fromfloat32(roundToOdd(x)) }

// ToBFloat16 returns the BFloat16 nearest to x.
func ToBFloat16[F float32 | float64](x F) BFloat16 {
	const quiet = 0x40
	bits := math.Float32bits(roundToOdd(x))
	if bits<<1 > 0xff<<24 { // a NaN, whose payload may be all in the lower half
		return BFloat16(bits>>16 | quiet)
	}
	return BFloat16((bits + 0x7fff + bits>>16&1) >> 16)
}

// roundToOdd cuts x to a float32, whose last bit says whether anything was lost. Rounding that again gives what rounding x
// itself would, where float32(x) could land on a tie that x is not.
func roundToOdd[F float32 | float64](x F) float32 {
	nearest := float32(x)
	if F(nearest) == x {
		return nearest
	}
	bits := math.Float32bits(nearest)
	if math.Abs(float64(nearest)) > math.Abs(float64(x)) {
		bits--
	}
	return math.Float32frombits(bits | 1)
}

// Float32 returns the value of b.
func (b BFloat16) Float32() float32 { return math.Float32frombits(uint32(b) << 16) }

// String returns the value in decimal.
func (b BFloat16) String() string { return strconv.FormatFloat(float64(b.Float32()), 'g', -1, 32) }

// Narrow rounds the elements of src into dst. Like copy, it stops at the end of the shorter, and returns how many it converted.
func Narrow[H Float16 | BFloat16, F float32 | float64](dst []H, src []F) int {
	src = src[:min(len(dst), len(src))]
	if isBFloat16[H]() {
		for i, x := range src {
			dst[i] = H(ToBFloat16(x))
		}
	} else {
		for i, x := range src {
			dst[i] = H(ToFloat16(x))
		}
	}
	return len(src)
}

// Widen converts the elements of src into dst. Like copy, it stops at the end of the shorter, and returns how many it converted.
func Widen[F float32 | float64, H Float16 | BFloat16](dst []F, src []H) int {
	src = src[:min(len(dst), len(src))]
	if isBFloat16[H]() {
		for i, x := range src {
			dst[i] = F(BFloat16(x).Float32())
		}
	} else {
		for i, x := range src {
			dst[i] = F(Float16(x).Float32())
		}
	}
	return len(src)
}

func isBFloat16[H Float16 | BFloat16]() bool {
	_, is := any(H(0)).(BFloat16)
	return is
}
