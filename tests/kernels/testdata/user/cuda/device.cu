// These kernels need a GPU.
#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

__device__ double sum = 0.5;
__managed__ int rounds;

__global__ void widen(const half *h, const __nv_bfloat16 *b, float *from_h, float *from_b) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	from_h[i] = __half2float(h[i]), from_b[i] = __bfloat162float(b[i]);
}

__global__ void narrow(const float *x, half *h, __nv_bfloat16 *b) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	h[i] = __float2half_rn(x[i]), b[i] = __float2bfloat16_rn(x[i]);
}

__global__ void narrow(const double *x, half *h, __nv_bfloat16 *b) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	h[i] = __double2half(x[i]), b[i] = __double2bfloat16(x[i]);
}

template <class T> __global__ void add_to_sum(T x) {
	atomicAdd(&sum, double(float(x)));
	cooperative_groups::this_grid().sync();
	if (blockIdx.x == 0) rounds = sum;
}

template __global__ void add_to_sum<half>(half);
