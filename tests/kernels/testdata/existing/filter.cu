// Filters a signal, and prints its energy.
#include <cassert>
#include <iostream>
#include <vector>

#include <cublas_v2.h>
#include <cufft.h>

#include "helpers.h"

constexpr int kSamples = 1 << 10;

struct Band {
	int from, to; // in bins
	// What to multiply by.
	float gain;
};

// Multiplies each element.
template <typename T, int Step> __global__ void scale(T *x, T by, int n) {
	int i = (blockIdx.x * blockDim.x + threadIdx.x) * Step;
	if (i < n) x[i] *= by;
}

static __global__ void keep_band(cufftComplex *bins, Band band) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	bins[i].x *= band.from <= i && i < band.to ? band.gain : 0;
}

namespace {
__global__ void ramp(float *x) { x[threadIdx.x] = threadIdx.x; }
}

template <typename Op> __global__ void apply(float *x, Op op) { x[threadIdx.x] = op(x[threadIdx.x]); }

int main(int argc, char **argv) {
	std::vector<float> host(kSamples);
	float *signal;
	cufftComplex *bins;
	CHECK(cudaMalloc(&signal, kSamples * sizeof(float)));
	CHECK(cudaMalloc(&bins, kSamples * sizeof(cufftComplex)));
	ramp<<<1, kSamples>>>(signal);
#ifdef __CUDACC_EXTENDED_LAMBDA__
	apply<<<1, kSamples>>>(signal, [argc] __device__(float x) { return x + argc; });
#endif

	cufftHandle plan;
	require(cufftPlan1d(&plan, kSamples, CUFFT_R2C, 1) == CUFFT_SUCCESS, "plan");
	cufftExecR2C(plan, signal, bins);
	keep_band<<<blocks_for(kSamples / 2), BLOCK_SIZE>>>(bins, Band{1, 8, 2});
	scale<float, 1><<<blocks_for(kSamples), BLOCK_SIZE>>>(signal, 0.5f, kSamples);
	scale<int, 2><<<1, BLOCK_SIZE>>>(reinterpret_cast<int *>(bins), 1, BLOCK_SIZE);
	CHECK_LAUNCH;

	cublasHandle_t blas;
	cublasCreate(&blas);
	float energy;
	cublasSnrm2(blas, kSamples, signal, 1, &energy);
	std::cout << argv[0] << ": " << energy << std::endl;
}
