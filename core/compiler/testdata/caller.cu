__device__ int twice(int);

extern "C" __global__ void apply(int *x) { x[threadIdx.x] = twice(x[threadIdx.x]); }
