// These kernels need a GPU, and copy_tile one of compute capability 9.0.
#include <cuda.h>

__global__ void sample(cudaTextureObject_t image, const float2 *at, float *out) { out[threadIdx.x] = tex2D<float>(image, at[threadIdx.x].x, at[threadIdx.x].y); }

__global__ void fetch(cudaTextureObject_t values, int *out) { out[threadIdx.x] = tex1Dfetch<short>(values, threadIdx.x); }

__global__ void paint(cudaSurfaceObject_t canvas) { surf2Dwrite(float(10 * threadIdx.y + threadIdx.x), canvas, 4 * threadIdx.x, threadIdx.y); }

constexpr int TILE_COLUMNS = 4, TILE_ROWS = 2;

__global__ void copy_tile(const __grid_constant__ CUtensorMap matrix, int column, int row, float *out) {
#if __CUDA_ARCH__ >= 900
	__shared__ alignas(128) float tile[TILE_ROWS * TILE_COLUMNS];
	__shared__ unsigned long long barrier;
	unsigned to = __cvta_generic_to_shared(tile), arrived = __cvta_generic_to_shared(&barrier), done = 0;
	asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(arrived) : "memory");
	asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(arrived), "n"(int(sizeof tile)) : "memory");
	asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
		::"r"(to), "l"(&matrix), "r"(column), "r"(row), "r"(arrived) : "memory");
	for (int tries = 0; !done && tries < 1000000; tries++)
		asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }" : "=r"(done) : "r"(arrived) : "memory");
	for (int i = 0; i < TILE_ROWS * TILE_COLUMNS; i++) out[i] = done ? tile[i] : -1;
#endif
}
