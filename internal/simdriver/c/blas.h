// What the simulated cuBLAS and cuBLASLt share. They are part of the simulated driver's library, so that their work takes its
// place in a stream or a graph, and touches only memory that is allocated when the stream gets to it.
#ifndef BLAS_H
#define BLAS_H

#include "sim.h"

enum { BLAS_INVALID_VALUE = 7, BLAS_EXECUTION_FAILED = 13, BLAS_NOT_SUPPORTED = 15 };
enum { TYPE_F32 = 0, TYPE_F64 = 1, TYPE_F16 = 2, TYPE_BF16 = 14 };
enum { COMPUTE_F32 = 68, COMPUTE_F64 = 70, COMPUTE_TF32 = 77 };
enum { EPILOGUE_NONE = 1, EPILOGUE_RELU = 2, EPILOGUE_BIAS = 4, EPILOGUE_GELU = 32 };

// Defines an entry point, whose body returns the driver's codes.
#define BLAS_API(call, parameters, arguments)       \
  static CUresult call##_body parameters;           \
  EXPORT int call parameters;                       \
  int call parameters {                             \
    static Symbol symbol = {.name = #call};         \
    CUresult status = enter(&symbol, 0, 0);         \
    if (!status) status = call##_body arguments;    \
    leave(&status);                                 \
    return blas_status(status);                     \
  }                                                 \
  static CUresult call##_body parameters

// Column-major matrices as they lie in memory. The address is 0 where there is no operand.
typedef struct {
  CUdeviceptr address;
  int type;
  int64_t rows, cols, ld, step;
  bool transposed;
  u64 id; // of the allocation that it was checked against
} Matrix;

// c = epilogue(alpha * a * b + beta * c), count times. Without b it is alpha * a, and without a either it is beta * c.
typedef struct {
  Matrix a, b, c, bias, workspace;
  double alpha, beta;
  int64_t count;
  int epilogue;
  bool tf32, root;
} Product;

// The state of a handle of either library.
typedef struct {
  Owner owner;
  CUstream stream;
  CUdeviceptr workspace;
  size_t workspace_size;
  bool scalars_on_device;
} Blas;

static inline int blas_status(CUresult r) {
  return !r ? 0 : r == CUDA_ERROR_INVALID_VALUE ? BLAS_INVALID_VALUE : r == CUDA_ERROR_NOT_SUPPORTED ? BLAS_NOT_SUPPORTED : BLAS_EXECUTION_FAILED;
}
static inline int scalar_type(int type) { return type == TYPE_F64 ? TYPE_F64 : TYPE_F32; }
static inline double read_scalar(const void *p, int type) { return type == TYPE_F64 ? *(const double *)p : *(const float *)p; }

CUresult blas_create(Blas **out);
CUresult blas_set_compute(Product *p, int compute);
CUresult blas_submit(const Blas *h, Product p);
int blas_property(int which, int *out);

#endif
