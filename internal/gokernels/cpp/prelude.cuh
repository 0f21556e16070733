// What the translation of Go calls. Every address is a char *, so that Go's layout is a matter of offsets.
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef float f32;
typedef double f64;

// A launch has panicked once *flag is its ticket. The flag is in the device's memory, where electing one thread is quick,
// and only that thread writes the record, which is in the host's.
struct go_report {
  u64 *flag, *record;
  u64 ticket, tag;
};

GO_INLINE bool go_has_panicked(const go_report &r) { return *(volatile u64 *)r.flag == r.ticket; }

// This is out of line, or it would be most of a kernel's code.
static __device__ __attribute__((noinline)) void go_record(u64 *flag, volatile u64 *record, u64 ticket, u64 tag, u32 site, u64 x, u64 y) {
  if (*(volatile u64 *)flag != ticket && atomicExch(flag, ticket) != ticket && record[0] == 0) {
    record[1] = tag;
    record[2] = site;
    record[3] = x;
    record[4] = y;
    record[5] = blockIdx.x | (u64)(blockIdx.y | blockIdx.z << 16) << 32;
    record[6] = threadIdx.x | (u64)(threadIdx.y | threadIdx.z << 16) << 32;
    __threadfence_system();
    record[0] = ticket;
  }
}

GO_INLINE void go_panic(const go_report &r, u32 site, u64 x, u64 y) {
  go_record(r.flag, r.record, r.ticket, r.tag, site, x, y);
  go_exit();
}

template <class W> GO_INLINE void go_clear(char *to, i64 n) {
  for (i64 i = 0; i < n; i++) ((W *)to)[i] = 0;
}

template <class W> GO_INLINE void go_copy_forward(char *to, const char *from, i64 n) {
  for (i64 i = 0; i < n; i++) ((W *)to)[i] = ((const W *)from)[i];
}

template <class W> GO_INLINE void go_copy(char *to, const char *from, i64 n) {
  if ((u64)to <= (u64)from) return go_copy_forward<W>(to, from, n);
  for (i64 i = n - 1; i >= 0; i--) ((W *)to)[i] = ((const W *)from)[i];
}

// An array that is kept whole. A short one can stay in registers.
template <class W, i64 N> struct go_array {
  W words[N];
};

template <class W, i64 N> GO_INLINE void go_assign(char *to, const char *from) {
#pragma unroll(N <= 128 ? N : 4)
  for (i64 i = 0; i < N; i++) ((W *)to)[i] = ((const W *)from)[i];
}

template <class W, i64 N> GO_INLINE void go_zero(char *to) {
#pragma unroll(N <= 128 ? N : 4)
  for (i64 i = 0; i < N; i++) ((W *)to)[i] = 0;
}

GO_INLINE bool go_aligned(const char *p, u64 align) { return (u64)p % align == 0; }

// These move words between a local array and memory, several at once where the memory's address allows.
template <class W, class Wide, bool Store> GO_INLINE bool go_move_wide(W *local, char *memory, i64 n) {
  const int words = sizeof(Wide) / sizeof(W);
  if (n % words != 0 || sizeof(Wide) < 16 && n != words || !go_aligned(memory, sizeof(Wide))) return false;
#pragma unroll
  for (i64 i = 0; i < n / words; i++) {
    union { Wide wide; W part[words]; } both;
    if (!Store) both.wide = ((Wide *)memory)[i];
#pragma unroll
    for (int j = 0; j < words; j++) {
      if (Store) both.part[j] = local[i * words + j];
      else local[i * words + j] = both.part[j];
    }
    if (Store) ((Wide *)memory)[i] = both.wide;
  }
  return true;
}

template <class W, bool Store> GO_INLINE void go_move(W *local, char *memory, i64 n) {
  if (go_move_wide<W, uint4, Store>(local, memory, n)) return;
  if constexpr (sizeof(W) < 8) if (go_move_wide<W, u64, Store>(local, memory, n)) return;
  if constexpr (sizeof(W) < 4) if (go_move_wide<W, u32, Store>(local, memory, n)) return;
#pragma unroll
  for (i64 i = 0; i < n; i++) {
    if (Store) ((W *)memory)[i] = local[i];
    else local[i] = ((W *)memory)[i];
  }
}

template <class W> GO_INLINE void go_load(char *to, char *from, i64 n) { go_move<W, false>((W *)to, from, n); }
template <class W> GO_INLINE void go_store(char *to, char *from, i64 n) { go_move<W, true>((W *)from, to, n); }

GO_INLINE u64 go_bits(f64 x) { return __double_as_longlong(x); }
GO_INLINE f64 go_frombits(u64 x) { return __longlong_as_double(x); }

// Go's min and max pass on a NaN, and put -0 before 0.
#if __CUDA_ARCH__ >= 800
GO_INLINE f32 go_min(f32 a, f32 b) { asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
GO_INLINE f32 go_max(f32 a, f32 b) { asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
#endif
template <class F> GO_INLINE F go_min(F a, F b) { return a != a || a < b || a == b && signbit(a) ? a : b; }
template <class F> GO_INLINE F go_max(F a, F b) { return a != a || a > b || a == b && signbit(b) ? a : b; }

struct go_complex {
  f64 re, im;
};

// (a+bi) / (c+di), scaled by the larger of c and d so that it overflows late. Infinities and zeros then get what C99 asks.
GO_INLINE go_complex go_quotient(f64 a, f64 b, f64 c, f64 d) {
  bool wide = fabs(c) >= fabs(d);
  f64 ratio = wide ? __ddiv_rn(d, c) : __ddiv_rn(c, d), scale = wide ? c + ratio * d : d + ratio * c;
  go_complex q = {(wide ? a + b * ratio : a * ratio + b) / scale, (wide ? b - a * ratio : b * ratio - a) / scale};
  if (q.re == q.re || q.im == q.im) return q;
  f64 infinity = go_frombits(0x7ffull << 52), factor;
  if (c == 0 && d == 0 && (a == a || b == b)) return {copysign(infinity, c) * a, copysign(infinity, c) * b};
  if ((isinf(a) || isinf(b)) && isfinite(c) && isfinite(d)) {
    a = copysign(isinf(a) ? 1. : 0., a), b = copysign(isinf(b) ? 1. : 0., b), factor = infinity;
  } else if ((isinf(c) || isinf(d)) && isfinite(a) && isfinite(b)) {
    c = copysign(isinf(c) ? 1. : 0., c), d = copysign(isinf(d) ? 1. : 0., d), factor = 0;
  } else {
    return q;
  }
  return {factor * (a * c + b * d), factor * (b * c - a * d)};
}

template <class T> GO_INLINE T go_shuffle(T v, i32 lane) {
  if constexpr (sizeof(T) < 4) return (T)__shfl_sync(~0u, (i32)v, lane);
  else return __shfl_sync(~0u, v, lane);
}

template <class W, i64 N> GO_INLINE go_array<W, N> go_shuffle(go_array<W, N> v, i32 lane) {
#pragma unroll(N <= 128 ? N : 4)
  for (i64 i = 0; i < N; i++) v.words[i] = go_shuffle(v.words[i], lane);
  return v;
}

template <int Size> struct go_word { typedef u32 type; };
template <> struct go_word<8> { typedef u64 type; };

template <class To, class From> GO_INLINE To go_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

enum go_operation { go_Add, go_And, go_Or, go_Xor, go_Min, go_Max, go_Swap, go_CompareAndSwap };

// A thread's own variables take no atomic instruction, and need none.
template <go_operation Op, bool MayBeLocal, class T> GO_INLINE T go_atomic(char *p, T v, T swapped = 0) {
  typedef typename go_word<sizeof(T)>::type W;
  constexpr bool integer = (T)0.5 == 0;
  if (MayBeLocal && __isLocal(p)) {
    T old = *(T *)p;
    if constexpr (Op == go_Swap) *(T *)p = v;
    else if constexpr (!integer) *(T *)p = old + v;
    else *(T *)p = Op == go_Add ? (T)((W)old + (W)v) : Op == go_And ? old & v : Op == go_Or ? old | v : Op == go_Xor ? old ^ v
                 : Op == go_Min ? (v < old ? v : old) : Op == go_Max ? (v > old ? v : old) : old == v ? swapped : old;
    return old;
  }
  if constexpr (Op == go_Swap) return go_cast<T>(atomicExch((W *)p, go_cast<W>(v)));
  else if constexpr (!integer) return atomicAdd((T *)p, v);
  else if constexpr (Op == go_Add) return atomicAdd((W *)p, (W)v);
  else if constexpr (Op == go_And) return atomicAnd((W *)p, (W)v);
  else if constexpr (Op == go_Or) return atomicOr((W *)p, (W)v);
  else if constexpr (Op == go_Xor) return atomicXor((W *)p, (W)v);
  else if constexpr (Op == go_Min) return atomicMin((T *)p, v);
  else if constexpr (Op == go_Max) return atomicMax((T *)p, v);
  else return atomicCAS((W *)p, (W)v, (W)swapped);
}
