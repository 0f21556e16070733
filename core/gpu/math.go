package gpu

import "math"

// Sqrt returns the square root of x. The functions of this kind are package math's for float32, which most GPUs compute many times
// faster than float64. Sqrt, FMA and those that round are exact; the last bits of the others can differ between the GPU and the CPU.
//
//cudagen:intrinsic
func Sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }

// Rsqrt returns 1/Sqrt(x).
//
//cudagen:intrinsic
func Rsqrt(x float32) float32 { return float32(1 / math.Sqrt(float64(x))) }

// Exp returns e to the power of x.
//
//cudagen:intrinsic
func Exp(x float32) float32 { return float32(math.Exp(float64(x))) }

// Exp2 returns 2 to the power of x.
//
//cudagen:intrinsic
func Exp2(x float32) float32 { return float32(math.Exp2(float64(x))) }

// Log returns the natural logarithm of x.
//
//cudagen:intrinsic
func Log(x float32) float32 { return float32(math.Log(float64(x))) }

// Log2 returns the binary logarithm of x.
//
//cudagen:intrinsic
func Log2(x float32) float32 { return float32(math.Log2(float64(x))) }

// Sin returns the sine of x radians.
//
//cudagen:intrinsic
func Sin(x float32) float32 { return float32(math.Sin(float64(x))) }

// Cos returns the cosine of x radians.
//
//cudagen:intrinsic
func Cos(x float32) float32 { return float32(math.Cos(float64(x))) }

// Tan returns the tangent of x radians.
//
//cudagen:intrinsic
func Tan(x float32) float32 { return float32(math.Tan(float64(x))) }

// Tanh returns the hyperbolic tangent of x.
//
//cudagen:intrinsic
func Tanh(x float32) float32 { return float32(math.Tanh(float64(x))) }

// Erf returns the error function of x.
//
//cudagen:intrinsic
func Erf(x float32) float32 { return float32(math.Erf(float64(x))) }

// Floor rounds x down to an integer.
//
//cudagen:intrinsic
func Floor(x float32) float32 { return float32(math.Floor(float64(x))) }

// Ceil rounds x up to an integer.
//
//cudagen:intrinsic
func Ceil(x float32) float32 { return float32(math.Ceil(float64(x))) }

// Trunc rounds x towards zero.
//
//cudagen:intrinsic
func Trunc(x float32) float32 { return float32(math.Trunc(float64(x))) }

// Round rounds x to the nearest integer, and halves away from zero.
//
//cudagen:intrinsic
func Round(x float32) float32 { return float32(math.Round(float64(x))) }

// Abs returns the absolute value of x.
//
//cudagen:intrinsic
func Abs(x float32) float32 { return float32(math.Abs(float64(x))) }

// Pow returns x to the power of y.
//
//cudagen:intrinsic
func Pow(x, y float32) float32 { return float32(math.Pow(float64(x), float64(y))) }

// Atan2 returns the angle of the point (x, y).
//
//cudagen:intrinsic
func Atan2(y, x float32) float32 { return float32(math.Atan2(float64(y), float64(x))) }

// FMA returns x*y + z, rounded once.
//
//cudagen:intrinsic
func FMA(x, y, z float32) float32 {
	product, addend := float64(x)*float64(y), float64(z) // both exact
	sum := product + addend
	part := sum - product
	// Rounding an inexact sum to its odd neighbour keeps the second rounding, to float32, from going wrong.
	if lost := (product - (sum - part)) + (addend - part); math.Abs(lost) > 0 && math.Float64bits(sum)&1 == 0 {
		sum = math.Nextafter(sum, math.Copysign(math.Inf(1), lost))
	}
	return float32(sum)
}
