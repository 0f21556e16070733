// In place of device.cuh, so that the translation runs on the host, as one thread.
#include <cmath>
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <limits>
using std::isfinite;
using std::isinf;
using std::signbit;

#define GO_INLINE static inline
#define __device__
#define __global__
#define __launch_bounds__(...)
#define __shared__ static
#define __align__(n) __attribute__((aligned(n)))
typedef unsigned long long u64;

struct alignas(16) uint4 { unsigned x, y, z, w; };
static const struct { unsigned x, y, z; } threadIdx{}, blockIdx{}, blockDim{1, 1, 1}, gridDim{1, 1, 1};
static std::jmp_buf go_ended;
GO_INLINE void go_exit() { std::longjmp(go_ended, 1); }
GO_INLINE unsigned go_lane() { return 0; }
GO_INLINE void __syncthreads() {}
GO_INLINE void __threadfence() {}
GO_INLINE void __threadfence_system() {}
GO_INLINE bool __isLocal(void *) { return true; }
GO_INLINE unsigned __ballot_sync(unsigned, bool vote) { return vote; }
GO_INLINE unsigned go_agree(unsigned, unsigned) { return ~0u; }
template <class T> GO_INLINE T __shfl_sync(unsigned, T v, int) { return v; }

#define ATOMIC(name, result) template <class T> GO_INLINE T name(T *p, T v) { T old = *p; *p = result; return old; }
ATOMIC(atomicAdd, old + v) ATOMIC(atomicAnd, old & v) ATOMIC(atomicOr, old | v) ATOMIC(atomicXor, old ^ v)
ATOMIC(atomicMin, v < old ? v : old) ATOMIC(atomicMax, v > old ? v : old) ATOMIC(atomicExch, v)
template <class T> GO_INLINE T atomicCAS(T *p, T want, T v) { T old = *p; *p = old == want ? v : old; return old; }

#define CAST(name, To, From) GO_INLINE To name(From from) { To to; memcpy(&to, &from, sizeof to); return to; }
CAST(__float_as_uint, unsigned, float) CAST(__uint_as_float, float, unsigned)
CAST(__double_as_longlong, long long, double) CAST(__longlong_as_double, double, long long)
CAST(go_half, _Float16, unsigned short) CAST(go_half_bits, unsigned short, _Float16)
GO_INLINE float go_from_half(unsigned short h) { return go_half(h); }
GO_INLINE unsigned short go_to_half(float x) { return go_half_bits((_Float16)x); }

#define SATURATE(name, T) \
  GO_INLINE T __double2##name##_rz(double x) { \
    typedef std::numeric_limits<T> limits; \
    return x != x ? 0 : x <= (double)limits::min() ? limits::min() : x >= (double)limits::max() ? limits::max() : (T)x; \
  } \
  GO_INLINE T __float2##name##_rz(float x) { return __double2##name##_rz(x); }
SATURATE(int, int) SATURATE(uint, unsigned) SATURATE(ll, long long) SATURATE(ull, u64)

GO_INLINE float __fdiv_rn(float a, float b) { return a / b; }
GO_INLINE double __ddiv_rn(double a, double b) { return a / b; }
GO_INLINE int __popc(unsigned x) { return __builtin_popcount(x); }
GO_INLINE int __popcll(u64 x) { return __builtin_popcountll(x); }
GO_INLINE int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
GO_INLINE int __clzll(u64 x) { return x ? __builtin_clzll(x) : 64; }
GO_INLINE u64 __umul64hi(u64 a, u64 b) { return (unsigned __int128)a * b >> 64; }
GO_INLINE u64 __brevll(u64 x) {
  u64 reversed = 0;
  for (int i = 0; i < 64; i++) reversed = reversed << 1 | (x >> i & 1);
  return reversed;
}
GO_INLINE unsigned __brev(unsigned x) { return __brevll(x) >> 32; }
