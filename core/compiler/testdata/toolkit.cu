#include <cfloat>
#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuComplex.h>
#include <cub/cub.cuh>
#include <cuda/std/tuple>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_pipeline.h>
#include <mma.h>

extern "C" __global__ void all(const __half *h, const __nv_bfloat16 *b, float *out, uint64_t n) {
	using Reduce = cub::BlockReduce<float, 128>;
	__shared__ Reduce::TempStorage storage;
	nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> tile;
	nvcuda::wmma::fill_fragment(tile, INFINITY);
	float x = __half2float(h[threadIdx.x]) + __bfloat162float(b[n]) + cuCabsf(make_cuFloatComplex(3, 4)) + tile.x[0];
	cooperative_groups::this_thread_block().sync();
	*out = Reduce(storage).Sum(std::sqrt(x)) + cuda::std::get<0>(cuda::std::make_tuple(FLT_MAX, INT_MAX));
}
