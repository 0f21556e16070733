// The functions of cuBLAS that package blas calls.
#include "blas.h"

// The release is the first of the driver's major version.
int blas_property(int which, int *out) {
  *out = which ? 0 : version / 1000;
  return 0;
}

EXPORT int cublasGetProperty(int which, int *out);
int cublasGetProperty(int which, int *out) { return blas_property(which, out); }

CUresult blas_create(Blas **out) {
  CURRENT(context);
  *out = NEW(Blas);
  (*out)->owner = owned_by(context);
  return CUDA_SUCCESS;
}

// Nothing else asks for a context's ID. A handle is used again by the next generation, and an ID is not.
API cuCtxGetId(CUcontext handle, u64 *out) {
  ENTER();
  Context *context;
  TRY(handle ? context_find(handle, &context) : current_context(&context));
  REQUIRE(out);
  *out = (u64)context->generation << 32 | (u64)(context->device + 1);
  return CUDA_SUCCESS;
}

BLAS_API(cublasCreate_v2, (Blas **out), (out)) { return blas_create(out); }

BLAS_API(cublasSetMathMode, (Blas *h, int mode), (h, mode)) {
  REQUIRE(h && (mode == 0 || mode == 16));
  return CUDA_SUCCESS;
}

BLAS_API(cublasSetPointerMode_v2, (Blas *h, int mode), (h, mode)) {
  h->scalars_on_device = mode;
  return CUDA_SUCCESS;
}

BLAS_API(cublasGetPointerMode_v2, (Blas *h, int *mode), (h, mode)) {
  REQUIRE(h && mode);
  *mode = h->scalars_on_device;
  return CUDA_SUCCESS;
}

BLAS_API(cublasDestroy_v2, (Blas *h), (h)) {
  free(h);
  return CUDA_SUCCESS;
}

// As in the real library, setting the stream forgets the workspace.
BLAS_API(cublasSetStream_v2, (Blas *h, CUstream stream), (h, stream)) {
  h->stream = stream;
  h->workspace = h->workspace_size = 0;
  return CUDA_SUCCESS;
}

BLAS_API(cublasSetWorkspace_v2, (Blas *h, CUdeviceptr workspace, size_t size), (h, workspace, size)) {
  REQUIRE(workspace % 256 == 0);
  h->workspace = workspace;
  h->workspace_size = size;
  return CUDA_SUCCESS;
}

static CUresult expect_scalars(const Blas *h, bool on_device) {
  if (h->scalars_on_device == on_device) return CUDA_SUCCESS;
  return violate(CUDA_ERROR_NOT_SUPPORTED, "the simulator takes this call's scalars only on the %s", on_device ? "device" : "host");
}

static Matrix operand(CUdeviceptr address, int type, int operation, int64_t rows, int64_t cols, int64_t ld, int64_t step) {
  return (Matrix){address, type, operation ? cols : rows, operation ? rows : cols, ld, step, operation, 0};
}

static Matrix vector(CUdeviceptr address, int type, int64_t n, int64_t increment) { return operand(address, type, 0, 1, n, increment, 0); }

BLAS_API(cublasGemmStridedBatchedEx,
         (Blas *h, int opa, int opb, int m, int n, int k, const void *alpha, CUdeviceptr a, int ta, int lda, int64_t stepa, CUdeviceptr b, int tb,
          int ldb, int64_t stepb, const void *beta, CUdeviceptr c, int tc, int ldc, int64_t stepc, int count, int compute, int algorithm),
         (h, opa, opb, m, n, k, alpha, a, ta, lda, stepa, b, tb, ldb, stepb, beta, c, tc, ldc, stepc, count, compute, algorithm)) {
  TRY(expect_scalars(h, false));
  REQUIRE(a && b && algorithm == -1);
  Product p = {.a = operand(a, ta, opa, m, k, lda, stepa), .b = operand(b, tb, opb, k, n, ldb, stepb), .c = operand(c, tc, 0, m, n, ldc, stepc),
               .alpha = read_scalar(alpha, tc), .beta = read_scalar(beta, tc), .count = count};
  TRY(blas_set_compute(&p, compute));
  return blas_submit(h, p);
}

BLAS_API(cublasGemmEx,
         (Blas *h, int opa, int opb, int m, int n, int k, const void *alpha, CUdeviceptr a, int ta, int lda, CUdeviceptr b, int tb, int ldb,
          const void *beta, CUdeviceptr c, int tc, int ldc, int compute, int algorithm),
         (h, opa, opb, m, n, k, alpha, a, ta, lda, b, tb, ldb, beta, c, tc, ldc, compute, algorithm)) {
  return cublasGemmStridedBatchedEx_body(h, opa, opb, m, n, k, alpha, a, ta, lda, 0, b, tb, ldb, 0, beta, c, tc, ldc, 0, 1, compute, algorithm);
}

BLAS_API(cublasAxpyEx_64,
         (Blas *h, int64_t n, const void *alpha, int ta, CUdeviceptr x, int tx, int64_t incx, CUdeviceptr y, int ty, int64_t incy, int compute),
         (h, n, alpha, ta, x, tx, incx, y, ty, incy, compute)) {
  TRY(expect_scalars(h, false));
  REQUIRE(x && tx == ty && ta == scalar_type(tx) && compute == ta);
  return blas_submit(h, (Product){.a = vector(x, tx, n, incx), .c = vector(y, ty, n, incy), .alpha = read_scalar(alpha, ta), .beta = 1, .count = 1});
}

BLAS_API(cublasScalEx_64, (Blas *h, int64_t n, const void *alpha, int ta, CUdeviceptr x, int tx, int64_t incx, int compute),
         (h, n, alpha, ta, x, tx, incx, compute)) {
  TRY(expect_scalars(h, false));
  REQUIRE(ta == scalar_type(tx) && compute == ta);
  return blas_submit(h, (Product){.c = vector(x, tx, n, incx), .beta = read_scalar(alpha, ta), .count = 1});
}

BLAS_API(cublasSscal_v2, (Blas *h, int n, const float *alpha, CUdeviceptr x, int incx), (h, n, alpha, x, incx)) {
  return cublasScalEx_64_body(h, n, alpha, TYPE_F32, x, TYPE_F32, incx, TYPE_F32);
}

static CUresult reduce(const Blas *h, Matrix x, Matrix y, Matrix result, int compute, bool root) {
  TRY(expect_scalars(h, true));
  REQUIRE(x.address && y.address && x.type == y.type && x.type == result.type && compute == scalar_type(x.type));
  y.transposed = true;
  return blas_submit(h, (Product){.a = x, .b = y, .c = result, .alpha = 1, .count = 1, .root = root});
}

BLAS_API(cublasDotEx_64,
         (Blas *h, int64_t n, CUdeviceptr x, int tx, int64_t incx, CUdeviceptr y, int ty, int64_t incy, CUdeviceptr result, int tr, int compute),
         (h, n, x, tx, incx, y, ty, incy, result, tr, compute)) {
  return reduce(h, vector(x, tx, n, incx), vector(y, ty, n, incy), vector(result, tr, 1, 1), compute, false);
}

BLAS_API(cublasNrm2Ex_64, (Blas *h, int64_t n, CUdeviceptr x, int tx, int64_t incx, CUdeviceptr result, int tr, int compute),
         (h, n, x, tx, incx, result, tr, compute)) {
  return reduce(h, vector(x, tx, n, incx), vector(x, tx, n, incx), vector(result, tr, 1, 1), compute, true);
}
