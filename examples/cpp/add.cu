// Adds y to x.
__global__ void add(float *x, const float *y, int n) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < n) x[i] += y[i];
}
