__constant__ int factor;
static __device__ int own = 2;

__device__ int scaled(int x) { return factor * x + own; }

static __global__ void report(int *out) { *out = own; }
