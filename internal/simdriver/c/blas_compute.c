// The arithmetic of the simulated cuBLAS. It sums in double, and rounds once to the output's type.
#include "blas.h"

#include <math.h>

static size_t size_of(int type) { return type == TYPE_F64 ? 8 : type == TYPE_F32 ? 4 : type == TYPE_F16 || type == TYPE_BF16 ? 2 : 0; }

static float from_bits(uint32_t bits) { return (union { uint32_t u; float f; }){.u = bits}.f; }
static uint32_t to_bits(float x) { return (union { float f; uint32_t u; }){.f = x}.u; }

// Rounds to so many significant bits, as a format does whose smallest normal number is 2^(lowest-1).
static double narrow(double x, int bits, int lowest) {
  int exponent;
  if (!isfinite(x)) return x;
  frexp(x, &exponent);
  int unit = MAX(exponent, lowest) - bits;
  return ldexp(nearbyint(ldexp(x, -unit)), unit);
}

static double from_half(uint16_t h) {
  double magnitude = (h & 0x7c00) == 0x7c00 ? (h & 0x3ff ? NAN : INFINITY) : from_bits((h & 0x7fffu) << 13) * 0x1p112;
  return h >> 15 ? -magnitude : magnitude;
}

static uint16_t to_half(double x) {
  double magnitude = narrow(fabs(x), 11, -13);
  return (signbit(x) ? 0x8000 : 0) | (isnan(x) ? 0x7fff : magnitude > 65504 ? 0x7c00 : to_bits(magnitude * 0x1p-112) >> 13);
}

static void *element(const Matrix *m, int64_t batch, int64_t i, int64_t j) {
  return at(m->address + (batch * m->step + (m->transposed ? i * m->ld + j : j * m->ld + i)) * size_of(m->type));
}

static double load(const Matrix *m, int64_t batch, int64_t i, int64_t j) {
  const void *p = element(m, batch, i, j);
  if (m->type == TYPE_F16) return from_half(*(const uint16_t *)p);
  return m->type == TYPE_BF16 ? from_bits((uint32_t) * (const uint16_t *)p << 16) : read_scalar(p, m->type);
}

static void store(const Matrix *m, int64_t batch, int64_t i, int64_t j, double x) {
  void *p = element(m, batch, i, j);
  if (m->type == TYPE_F64) *(double *)p = x;
  else if (m->type == TYPE_F32) *(float *)p = x;
  else *(uint16_t *)p = m->type == TYPE_F16 ? to_half(x) : to_bits(narrow(x, 8, -125)) >> 16;
}

static double result(const Product *p, int64_t batch, int64_t i, int64_t j) {
  double x = 0;
  if (p->b.address) {
    for (int64_t k = 0; k < (p->a.transposed ? p->a.rows : p->a.cols); k++) {
      double a = load(&p->a, batch, i, k), b = load(&p->b, batch, k, j);
      x += p->tf32 ? narrow(a, 11, -125) * narrow(b, 11, -125) : a * b;
    }
  } else if (p->a.address) {
    x = load(&p->a, batch, i, j);
  }
  x *= p->alpha;
  if (p->beta) x += p->beta * load(&p->c, batch, i, j);
  if (p->epilogue & EPILOGUE_BIAS) x += load(&p->bias, 0, i, 0);
  if (p->epilogue & EPILOGUE_RELU) x = fmax(x, 0);
  if (p->epilogue & EPILOGUE_GELU) x *= (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))) / 2;
  return p->root ? sqrt(x) : x;
}

static size_t extent(const Matrix *m, int64_t count) { return ((count - 1) * m->step + (m->cols - 1) * m->ld + m->rows) * size_of(m->type); }

// A graph holds bare addresses, so its nodes accept whichever allocation is there now.
static bool still_there(const Op *op, const Matrix *m, int64_t count) {
  if (!m->address) return true;
  const Alloc *a = alloc_resident(m->address);
  if (a && (op->replayed || a->id == m->id) && alloc_spans(a, m->address, extent(m, count), alloc_resident)) return true;
  violate(0, "cuBLAS uses %zu bytes at %#llx, which are freed or not yet allocated", extent(m, count), m->address);
  return false;
}

static void run_product(Op *op, Context *context) {
  Product p;
  memcpy(&p, op->data, sizeof p);
  if (context->sticky) return;
  const Matrix *operands[] = {&p.a, &p.b, &p.c, &p.bias, &p.workspace};
  for (size_t i = 0; i < LENGTH(operands); i++)
    if (!still_there(op, operands[i], p.count)) return;
  if (p.workspace.address) poison(p.workspace.address, MIN(extent(&p.workspace, 1), 256), FRESH_BYTE);
  for (int64_t batch = 0; batch < p.count; batch++)
    for (int64_t j = 0; j < p.c.cols; j++)
      for (int64_t i = 0; i < p.c.rows; i++) store(&p.c, batch, i, j, result(&p, batch, i, j));
}

// The real library checks no address, and the device would fault or corrupt memory.
static CUresult resolve(Matrix *m, int64_t count, int device) {
  if (!m->address) return CUDA_SUCCESS;
  if (!size_of(m->type)) return fail(CUDA_ERROR_NOT_SUPPORTED, "the simulator has no data type %d", m->type);
  REQUIRE(m->ld >= m->rows && m->step >= 0);
  const Alloc *a = alloc_visible(m->address);
  if (!a || !alloc_spans(a, m->address, extent(m, count), alloc_visible) || !alloc_access(a, device) || m->address % size_of(m->type))
    return violate(CUDA_ERROR_ILLEGAL_ADDRESS, "%zu bytes at %#llx are misaligned, or not all memory that the device can reach", extent(m, count), m->address);
  m->id = a->id;
  return CUDA_SUCCESS;
}

CUresult blas_set_compute(Product *p, int compute) {
  int in = p->a.type, out = p->c.type;
  p->tf32 = compute == COMPUTE_TF32 && in == TYPE_F32;
  bool computes = in == TYPE_F64 ? compute == COMPUTE_F64 : compute == COMPUTE_F32 || p->tf32;
  if (computes && in == p->b.type && (in == out || (size_of(in) == 2 && out == TYPE_F32))) return CUDA_SUCCESS;
  return fail(CUDA_ERROR_NOT_SUPPORTED, "no product of types %d and %d gives %d with compute type %d", in, p->b.type, out, compute);
}

CUresult blas_submit(const Blas *h, Product p) {
  CURRENT(context);
  TRY(check_owner(h->owner));
  WORK_ON(s, h->stream);
  if (context != h->owner.context || context != s->owner.context)
    return violate(CUDA_ERROR_INVALID_CONTEXT, "the handle, the stream and the thread are not all in one context");
  REQUIRE(p.count >= 0 && p.a.rows >= 0 && p.a.cols >= 0 && p.c.rows >= 0 && p.c.cols >= 0);
  // With nothing to sum, a library may do nothing at all.
  if (!p.count || !p.c.rows || !p.c.cols || (p.a.address && (!p.a.rows || !p.a.cols))) return CUDA_SUCCESS;
  REQUIRE(p.c.address && h->workspace % 256 == 0);
  if (h->workspace_size >= 2) p.workspace = (Matrix){.address = h->workspace, .type = TYPE_F16, .rows = 1, .cols = h->workspace_size / 2, .ld = 1};
  Matrix *operands[] = {&p.a, &p.b, &p.c, &p.bias, &p.workspace};
  for (size_t i = 0; i < LENGTH(operands); i++) TRY(resolve(operands[i], p.count, context->device));
  Op *op = op_new(run_product, sizeof p);
  memcpy(op->data, &p, sizeof p);
  submit(s, op);
  return CUDA_SUCCESS;
}
