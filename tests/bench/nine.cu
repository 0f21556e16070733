// The kernels of package nine as people write them in CUDA C: with 32-bit indexes, and no checks.
__device__ int index() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int threads() { return gridDim.x * blockDim.x; }

__global__ void saxpy(float *x, float *y, int length) {
  int i = index();
  if (i < length) y[i] += 2 * x[i];
}

__global__ void sum(float *x, float *y, int length) {
  __shared__ float part[32];
  int me = threadIdx.x;
  float s = 0;
  for (int i = index(); i < length; i += threads()) s += x[i];
  for (int d = 16; d > 0; d /= 2) s += __shfl_down_sync(~0u, s, d);
  if (me % 32 == 0) part[me / 32] = s;
  __syncthreads();
  if (me == 0) {
    s = 0;
    for (int w = 0; w < int(blockDim.x) / 32; w++) s += part[w];
    atomicAdd(y, s);
  }
}

__global__ void stencil(float *x, float *y, int n) {
  int i = index(), j = blockIdx.y, k = blockIdx.z;
  if (i < 1 || j < 1 || k < 1 || i >= n - 1 || j >= n - 1 || k >= n - 1) return;
  int c = (k * n + j) * n + i;
  y[c] = x[c - 1] + x[c + 1] + x[c - n] + x[c + n] + x[c - n * n] + x[c + n * n] - 6 * x[c];
}

__global__ void unravel(float *x, float *y, int length, int n) {
  int i = index();
  if (i < length) y[i] = x[i] * float(i % n) + float(i / n % n);
}

__global__ void histogram(unsigned *x, unsigned *y, int length) {
  __shared__ unsigned bins[256];
  int me = threadIdx.x;
  bins[me] = 0;
  __syncthreads();
  for (int i = index(); i < length; i += threads()) atomicAdd(&bins[x[i] & 255], 1);
  __syncthreads();
  atomicAdd(&y[me], bins[me]);
}

__global__ void transpose(float *x, float *y, int n) {
  __shared__ float tile[32][33];
  int tx = threadIdx.x, ty = threadIdx.y, bx = blockIdx.x * 32, by = blockIdx.y * 32;
  for (int j = 0; j < 32; j += 8) tile[ty + j][tx] = x[(by + ty + j) * n + bx + tx];
  __syncthreads();
  for (int j = 0; j < 32; j += 8) y[(bx + ty + j) * n + by + tx] = tile[tx][ty + j];
}

__global__ void tiled_product(float *x, float *y, int n) {
  __shared__ float a[32][32], b[32][32];
  int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * 32 + ty, column = blockIdx.x * 32 + tx;
  float s = 0;
  for (int at = 0; at < n; at += 32) {
    a[ty][tx] = x[row * n + at + tx];
    b[ty][tx] = x[(at + ty) * n + column];
    __syncthreads();
    for (int k = 0; k < 32; k++) s += a[ty][k] * b[k][tx];
    __syncthreads();
  }
  y[row * n + column] = s;
}

__global__ void plain_product(float *x, float *y, int n) {
  int row = blockIdx.y * 32 + threadIdx.y, column = blockIdx.x * 32 + threadIdx.x;
  float s = 0;
  for (int k = 0; k < n; k++) s += x[row * n + k] * x[k * n + column];
  y[row * n + column] = s;
}

__global__ void bodies(float4 *x, float *y, int length) {
  int i = index();
  float4 p = x[i];
  float s = 0;
  for (int j = 0; j < length; j++) {
    float4 q = x[j];
    float dx = q.x - p.x, dy = q.y - p.y, dz = q.z - p.z;
    float r = rsqrtf(dx * dx + dy * dy + dz * dz + 1e-3f);
    s += q.w * r * r * r * dx;
  }
  y[i] = s;
}
