// The functions of cuBLASLt that package blas calls.
#include "blas.h"

// The attributes of a descriptor of any kind, by their numbers.
typedef struct {
  int compute, scale;
  u64 attributes[32];
} Description;

enum { MATMUL_TRANS_A = 3, MATMUL_TRANS_B = 4, MATMUL_EPILOGUE = 7, MATMUL_BIAS = 8, TRANSFORM_TRANS_A = 2 };
enum { MATMUL_SCALE = 1, TRANSFORM_SCALE = 0 };
enum { PREFER_WORKSPACE = 1, PREFER_ALIGNMENT = 5 }; // that of A, which those of B, C and D follow

// An algorithm is what it was promised.
typedef struct {
  u64 alignment[4], workspace, unused[3];
} Algorithm;

EXPORT int cublasLtGetProperty(int which, int *out);
int cublasLtGetProperty(int which, int *out) { return blas_property(which, out); }

BLAS_API(cublasLtCreate, (Blas **out), (out)) { return blas_create(out); }

BLAS_API(cublasLtDestroy, (Blas *h), (h)) {
  free(h);
  return CUDA_SUCCESS;
}

static CUresult describe(Description **out, int compute, int scale) {
  *out = NEW(Description);
  (*out)->compute = compute;
  (*out)->scale = scale;
  return CUDA_SUCCESS;
}

// Of the attributes that are simulated, one at most has 8 bytes.
static CUresult set_attribute(Description *d, unsigned attribute, const void *value, size_t size, unsigned wide) {
  REQUIRE(attribute < LENGTH(d->attributes) && size == (attribute == wide ? 8 : 4));
  memcpy(&d->attributes[attribute], value, size);
  return CUDA_SUCCESS;
}

#define DESTROY(kind)                                 \
  BLAS_API(cublasLt##kind##Destroy, (void *p), (p)) { \
    free(p);                                          \
    return CUDA_SUCCESS;                              \
  }
#define DESCRIPTION(kind, wide)                                                                                                        \
  DESTROY(kind)                                                                                                                        \
  BLAS_API(cublasLt##kind##SetAttribute, (Description * d, int attribute, const void *value, size_t size), (d, attribute, value, size)) { \
    return set_attribute(d, attribute, value, size, wide);                                                                             \
  }

DESTROY(MatrixLayout)
DESCRIPTION(MatmulDesc, MATMUL_BIAS)
DESCRIPTION(MatmulPreference, PREFER_WORKSPACE)
DESCRIPTION(MatrixTransformDesc, -1u)

#define READABLE(kind, scale_attribute)                                                                                    \
  BLAS_API(cublasLt##kind##GetAttribute, (Description * d, unsigned attribute, int *value, size_t size, size_t *written), \
           (d, attribute, value, size, written)) {                                                                         \
    REQUIRE(d && attribute < LENGTH(d->attributes) && size == sizeof *value);                                              \
    *value = attribute == scale_attribute ? d->scale : (int)d->attributes[attribute];                                      \
    *written = size;                                                                                                       \
    return CUDA_SUCCESS;                                                                                                   \
  }

READABLE(MatmulDesc, MATMUL_SCALE)
READABLE(MatrixTransformDesc, TRANSFORM_SCALE)

BLAS_API(cublasLtMatmulDescCreate, (Description **out, int compute, int scale), (out, compute, scale)) { return describe(out, compute, scale); }
BLAS_API(cublasLtMatrixTransformDescCreate, (Description **out, int scale), (out, scale)) { return describe(out, 0, scale); }

BLAS_API(cublasLtMatmulPreferenceCreate, (Description **out), (out)) {
  describe(out, 0, 0);
  for (int i = 0; i < 4; i++) (*out)->attributes[PREFER_ALIGNMENT + i] = 256;
  return CUDA_SUCCESS;
}

BLAS_API(cublasLtMatrixLayoutCreate, (Matrix **out, int type, u64 rows, u64 cols, int64_t ld), (out, type, rows, cols, ld)) {
  *out = NEW(Matrix);
  **out = (Matrix){.type = type, .rows = rows, .cols = cols, .ld = ld};
  return CUDA_SUCCESS;
}

static Matrix placed(const Matrix *layout, CUdeviceptr address, bool transposed) {
  Matrix m = *layout;
  m.address = address;
  m.transposed = transposed;
  return m;
}

static int64_t rows(Matrix m) { return m.transposed ? m.cols : m.rows; }
static int64_t cols(Matrix m) { return m.transposed ? m.rows : m.cols; }

BLAS_API(cublasLtMatmulAlgoGetHeuristic,
         (Blas *h, Description *d, Matrix *a, Matrix *b, Matrix *c, Matrix *out, Description *preference, int wanted, Algorithm *best, int *found),
         (h, d, a, b, c, out, preference, wanted, best, found)) {
  REQUIRE(h && d && a && b && c && out && wanted > 0);
  *best = (Algorithm){.workspace = preference->attributes[PREFER_WORKSPACE]};
  memcpy(best->alignment, &preference->attributes[PREFER_ALIGNMENT], sizeof best->alignment);
  *found = 1;
  return CUDA_SUCCESS;
}

BLAS_API(cublasLtMatmul,
         (Blas *h, Description *d, const void *alpha, CUdeviceptr a, Matrix *la, CUdeviceptr b, Matrix *lb, const void *beta, CUdeviceptr c,
          Matrix *lc, CUdeviceptr out, Matrix *lout, const Algorithm *algorithm, CUdeviceptr workspace, size_t size, CUstream stream),
         (h, d, alpha, a, la, b, lb, beta, c, lc, out, lout, algorithm, workspace, size, stream)) {
  REQUIRE(a && b && c == out && lc == lout && d->scale == scalar_type(lc->type) && algorithm && algorithm->workspace <= size);
  Product p = {.a = placed(la, a, d->attributes[MATMUL_TRANS_A]), .b = placed(lb, b, d->attributes[MATMUL_TRANS_B]), .c = placed(lc, c, false),
               .bias = {.address = d->attributes[MATMUL_BIAS], .type = lc->type, .rows = lc->rows, .cols = 1, .ld = lc->rows},
               .alpha = read_scalar(alpha, d->scale), .beta = read_scalar(beta, d->scale), .count = 1, .epilogue = d->attributes[MATMUL_EPILOGUE]};
  REQUIRE(rows(p.a) == lc->rows && cols(p.a) == rows(p.b) && cols(p.b) == lc->cols && !(p.epilogue & EPILOGUE_BIAS) == !p.bias.address);
  const CUdeviceptr addresses[] = {a, b, c, out | p.bias.address};
  for (int i = 0; i < 4; i++)
    if (addresses[i] % algorithm->alignment[i]) return violate(CUDA_ERROR_MISALIGNED_ADDRESS, "operand %d is less aligned than was promised", i);
  TRY(blas_set_compute(&p, d->compute));
  if (p.alpha == 0 && p.beta == 1) return CUDA_SUCCESS; // as the real library does, whatever the epilogue
  return blas_submit(&(Blas){.owner = h->owner, .stream = stream, .workspace = workspace, .workspace_size = size}, p);
}

BLAS_API(cublasLtMatrixTransform,
         (Blas *h, Description *d, const void *alpha, CUdeviceptr a, Matrix *la, const void *beta, CUdeviceptr b, Matrix *lb, CUdeviceptr c,
          Matrix *lc, CUstream stream),
         (h, d, alpha, a, la, beta, b, lb, c, lc, stream)) {
  REQUIRE(a && !b && !lb && d->scale == scalar_type(lc->type) && read_scalar(beta, d->scale) == 0);
  Product p = {.a = placed(la, a, d->attributes[TRANSFORM_TRANS_A]), .c = placed(lc, c, false), .alpha = read_scalar(alpha, d->scale), .count = 1};
  REQUIRE(rows(p.a) == lc->rows && cols(p.a) == lc->cols);
  return blas_submit(&(Blas){.owner = h->owner, .stream = stream}, p);
}
