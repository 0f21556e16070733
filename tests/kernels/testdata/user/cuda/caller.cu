__device__ int scaled(int);
extern __constant__ int factor;
static __device__ int own = 1;

static __global__ void report(int *out) { out[0] = scaled(5), out[1] = factor, out[2] = own; }

__global__ void parent(int *out) { report<<<1, 1>>>(out); }
