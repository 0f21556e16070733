// NVRTC has the functions built in, for float and double. This adds the macros, the other overloads and the names in std.
#pragma once
#ifndef INFINITY
#define INFINITY __INFINITY__
#endif
#ifndef NAN
#define NAN __NAN__
#endif
#ifndef HUGE_VALF
#define HUGE_VALF __INFINITY__
#endif
#ifndef HUGE_VAL
#define HUGE_VAL ((double)__INFINITY__)
#endif
#ifndef FP_NAN
#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4
#endif
#ifndef M_E
#define M_E 2.718281828459045
#endif
#ifndef M_LOG2E
#define M_LOG2E 1.4426950408889634
#endif
#ifndef M_LOG10E
#define M_LOG10E 0.4342944819032518
#endif
#ifndef M_LN2
#define M_LN2 0.6931471805599453
#endif
#ifndef M_LN10
#define M_LN10 2.302585092994046
#endif
#ifndef M_PI
#define M_PI 3.141592653589793
#endif
#ifndef M_PI_2
#define M_PI_2 1.5707963267948966
#endif
#ifndef M_PI_4
#define M_PI_4 0.7853981633974483
#endif
#ifndef M_1_PI
#define M_1_PI 0.3183098861837907
#endif
#ifndef M_2_PI
#define M_2_PI 0.6366197723675814
#endif
#ifndef M_2_SQRTPI
#define M_2_SQRTPI 1.1283791670955126
#endif
#ifndef M_SQRT2
#define M_SQRT2 1.4142135623730951
#endif
#ifndef M_SQRT1_2
#define M_SQRT1_2 0.7071067811865476
#endif

typedef float float_t;
typedef double double_t;

// Integers, and a mix of types, are computed as double.
namespace __standin {
template <class T> struct number {};
#define __STANDIN(T) template <> struct number<T> { typedef void type; };
__STANDIN(bool) __STANDIN(char) __STANDIN(signed char) __STANDIN(unsigned char) __STANDIN(short) __STANDIN(unsigned short)
__STANDIN(int) __STANDIN(unsigned) __STANDIN(long) __STANDIN(unsigned long) __STANDIN(long long) __STANDIN(unsigned long long)
__STANDIN(float) __STANDIN(double)
#undef __STANDIN
}
#define __STANDIN(f) \
	template <class A, class = typename __standin::number<A>::type> \
	__host__ __device__ inline decltype(f(0.0)) f(A a) { return f((double)a); }
__STANDIN(acos) __STANDIN(acosh) __STANDIN(asin) __STANDIN(asinh) __STANDIN(atan)
__STANDIN(atanh) __STANDIN(cbrt) __STANDIN(ceil) __STANDIN(cos) __STANDIN(cosh)
__STANDIN(erf) __STANDIN(erfc) __STANDIN(exp) __STANDIN(exp2) __STANDIN(expm1)
__STANDIN(fabs) __STANDIN(floor) __STANDIN(ilogb) __STANDIN(lgamma) __STANDIN(llrint)
__STANDIN(llround) __STANDIN(log) __STANDIN(log10) __STANDIN(log1p) __STANDIN(log2)
__STANDIN(logb) __STANDIN(lrint) __STANDIN(lround) __STANDIN(nearbyint) __STANDIN(rint)
__STANDIN(round) __STANDIN(sin) __STANDIN(sinh) __STANDIN(sqrt) __STANDIN(tan)
__STANDIN(tanh) __STANDIN(tgamma) __STANDIN(trunc) __STANDIN(isfinite) __STANDIN(isinf)
__STANDIN(isnan) __STANDIN(signbit)
#undef __STANDIN
#define __STANDIN(f) \
	template <class A, class B, class = typename __standin::number<A>::type, class = typename __standin::number<B>::type> \
	__host__ __device__ inline double f(A a, B b) { return f((double)a, (double)b); }
__STANDIN(atan2) __STANDIN(copysign) __STANDIN(fdim) __STANDIN(fmax) __STANDIN(fmin)
__STANDIN(fmod) __STANDIN(hypot) __STANDIN(nextafter) __STANDIN(pow) __STANDIN(remainder)
#undef __STANDIN

#define __STANDIN(T, least) \
	__host__ __device__ inline int fpclassify(T x) { \
		return isnan(x) ? FP_NAN : isinf(x) ? FP_INFINITE : x == 0 ? FP_ZERO : fabs(x) < least ? FP_SUBNORMAL : FP_NORMAL; \
	} \
	__host__ __device__ inline bool isnormal(T x) { return fpclassify(x) == FP_NORMAL; }
__STANDIN(float, 1.1754943508222875e-38f) __STANDIN(double, 2.2250738585072014e-308)
#undef __STANDIN

namespace std {
using ::acos; using ::acosf; using ::acosh; using ::acoshf; using ::asin; using ::asinf; using ::asinh; using ::asinhf;
using ::atan; using ::atanf; using ::atanh; using ::atanhf; using ::cbrt; using ::cbrtf; using ::ceil; using ::ceilf;
using ::cos; using ::cosf; using ::cosh; using ::coshf; using ::erf; using ::erff; using ::erfc; using ::erfcf; using ::exp;
using ::expf; using ::exp2; using ::exp2f; using ::expm1; using ::expm1f; using ::fabs; using ::fabsf; using ::floor;
using ::floorf; using ::ilogb; using ::ilogbf; using ::lgamma; using ::lgammaf; using ::llrint; using ::llrintf; using ::llround;
using ::llroundf; using ::log; using ::logf; using ::log10; using ::log10f; using ::log1p; using ::log1pf; using ::log2;
using ::log2f; using ::logb; using ::logbf; using ::lrint; using ::lrintf; using ::lround; using ::lroundf; using ::nearbyint;
using ::nearbyintf; using ::rint; using ::rintf; using ::round; using ::roundf; using ::sin; using ::sinf; using ::sinh;
using ::sinhf; using ::sqrt; using ::sqrtf; using ::tan; using ::tanf; using ::tanh; using ::tanhf; using ::tgamma;
using ::tgammaf; using ::trunc; using ::truncf; using ::atan2; using ::atan2f; using ::copysign; using ::copysignf; using ::fdim;
using ::fdimf; using ::fmax; using ::fmaxf; using ::fmin; using ::fminf; using ::fmod; using ::fmodf; using ::hypot;
using ::hypotf; using ::nextafter; using ::nextafterf; using ::pow; using ::powf; using ::remainder; using ::remainderf;
using ::fma; using ::fmaf; using ::frexp; using ::frexpf; using ::ldexp; using ::ldexpf; using ::modf; using ::modff;
using ::nan; using ::nanf; using ::remquo; using ::remquof; using ::scalbln; using ::scalblnf; using ::scalbn; using ::scalbnf;
using ::abs; using ::isfinite; using ::isinf; using ::isnan; using ::signbit; using ::fpclassify; using ::isnormal;
using ::float_t; using ::double_t;
}
