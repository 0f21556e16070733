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

// Unlike a trap, this leaves the context alive, and the thread counts as arrived at every barrier.
GO_INLINE void go_exit() {
  asm volatile("exit;" ::: "memory");
  __builtin_unreachable();
}
