// What only a GPU has.
#define GO_INLINE static __device__ __forceinline__
typedef unsigned long long u64;

extern __shared__ __align__(16) char go_dynamic[];

GO_INLINE unsigned go_lane() {
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

GO_INLINE unsigned go_dynamic_bytes() {
  unsigned bytes;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
  return bytes;
}

GO_INLINE float go_from_half(unsigned short h) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(h));
  return x;
}

GO_INLINE unsigned short go_to_half(float x) {
  unsigned short h;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(x));
  return h;
}

// The lanes whose v has the same bit as this one's. Written in C++, the bit is tested twice.
GO_INLINE unsigned go_agree(unsigned v, unsigned bit) {
  unsigned lanes;
  asm volatile("{ .reg .pred set; and.b32 %0, %1, %2; setp.ne.u32 set, %0, 0; vote.sync.ballot.b32 %0, set, -1; @!set mad.lo.s32 %0, %0, -1, -1; }"
               : "=r"(lanes) : "r"(v), "r"(bit));
  return lanes;
}

// Unlike a trap, this leaves the context alive, and the thread counts as arrived at every barrier.
GO_INLINE void go_exit() {
  asm volatile("exit;" ::: "memory");
  __builtin_unreachable();
}
