// Copies and fills. Addresses are checked when the call is made, and again when the stream gets there.
#include "sim.h"

typedef enum { ANY_SIDE, HOST_SIDE, DEVICE_SIDE } Side;

typedef struct {
  Operand to, from;
  size_t width, height;
  bool to_host, from_host, peer;
} Copy;

// Saturates, so that a size that overflows fits nothing.
static size_t extent(const Operand *o, size_t width, size_t height) {
  size_t size;
  return __builtin_mul_overflow(o->pitch, height - 1, &size) || __builtin_add_overflow(size, width, &size) ? SIZE_MAX : size;
}

static CUresult resolve(Operand *o, size_t width, size_t height, Side side, bool *on_host) {
  size_t size = extent(o, width, height);
  if (!o->address) return fail(CUDA_ERROR_INVALID_VALUE, "the address is null");
  const Alloc *a = alloc_visible(o->address);
  *on_host = !a || a->space == HOST_MEMORY;
  if (a) {
    if (side == HOST_SIDE && a->space == DEVICE_MEMORY) return fail(CUDA_ERROR_INVALID_VALUE, "%#llx is not host memory", o->address);
    if (!alloc_spans(a, o->address, size, alloc_visible))
      return fail(CUDA_ERROR_INVALID_VALUE, "%zu bytes at %#llx leave their allocation, or no device has access", size, o->address);
    o->id = a->id;
    return CUDA_SUCCESS;
  }
  if (region_overlaps(o->address, 1)) return violate(CUDA_ERROR_INVALID_VALUE, "%#llx is freed or unallocated memory", o->address);
  if (side == DEVICE_SIDE || region_overlaps(o->address, size) || !pages_exist(o->address, size))
    return fail(CUDA_ERROR_INVALID_VALUE, "%zu bytes at %#llx are in no allocation", size, o->address);
  return CUDA_SUCCESS;
}

// A graph holds bare addresses, so its nodes accept whichever allocation is there now.
static bool still_there(const Op *op, const Operand *o) {
  if (!o->id) return true;
  const Alloc *a = alloc_resident(o->address);
  size_t size = extent(o, op->copy.width, op->copy.height);
  if (a && (op->replayed || a->id == o->id) && alloc_spans(a, o->address, size, alloc_resident)) return true;
  violate(0, "access to %zu bytes at %#llx, which are freed or not yet allocated", size, o->address);
  return false;
}

static void copy_rows(Operand to, Operand from, size_t width, size_t height) {
  for (size_t y = 0; y < height; y++) memmove(at(to.address + y * to.pitch), at(from.address + y * from.pitch), width);
}

static void run_copy(Op *op, Context *context) {
  if (!context->sticky && still_there(op, &op->copy.to) && still_there(op, &op->copy.from))
    copy_rows(op->copy.to, op->copy.from, op->copy.width, op->copy.height);
}

// Only a copy that names both contexts can do without access to a pool's memory.
static CUresult check_pool_access(const Stream *s, CUdeviceptr address) {
  const Alloc *a = alloc_visible(address);
  if (!a || !a->pool || alloc_access(a, s->owner.context->device)) return CUDA_SUCCESS;
  return fail(CUDA_ERROR_INVALID_VALUE, "the stream's device has no access to the pool of %#llx", address);
}

static CUresult check_seam(const Copy *c, const Operand *o) {
  if (!o->id || alloc_visible(o->address) == alloc_visible(o->address + extent(o, c->width, c->height) - 1)) return CUDA_SUCCESS;
  return current_context(&(Context *){0}) ? fail(CUDA_ERROR_INVALID_VALUE, "a copy across mappings needs a current context") : CUDA_SUCCESS;
}

static CUresult prepare(const Stream *s, Copy *c, Side to, Side from) {
  TRY(resolve(&c->to, c->width, c->height, to, &c->to_host));
  TRY(resolve(&c->from, c->width, c->height, from, &c->from_host));
  TRY(check_seam(c, &c->to));
  TRY(check_seam(c, &c->from));
  if (c->peer) return CUDA_SUCCESS;
  TRY(check_pool_access(s, c->to.address));
  return check_pool_access(s, c->from.address);
}

// A staged copy reads its source before the call returns.
static void submit_copy(Stream *s, const Copy *c, bool staged) {
  Op *op = op_new(run_copy, staged ? c->width * c->height : 0);
  op->copy.to = c->to;
  op->copy.from = staged ? (Operand){.address = (uintptr_t)op->data, .pitch = c->width} : c->from;
  op->copy.width = c->width;
  op->copy.height = c->height;
  if (staged) copy_rows(op->copy.from, c->from, c->width, c->height);
  submit(s, op);
}

static CUresult await_stream(Stream *s) {
  Context *context = s->owner.context;
  await(stream_end(s));
  return context->sticky ? fail(context->sticky, "a kernel failed") : CUDA_SUCCESS;
}

// A copy into pageable memory, or from host to host, is complete on return. A capture keeps the addresses.
static CUresult transfer(Stream *s, Copy c, Side to, Side from) {
  if (!c.width || !c.height) return CUDA_SUCCESS;
  TRY(prepare(s, &c, to, from));
  bool blocks = !s->capture && (!c.to.id || (c.to_host && c.from_host));
  if (!s->capture && c.to_host != c.from_host) queue_for_copy_engine(s, c.to_host);
  submit_copy(s, &c, !s->capture && !blocks && !c.from.id);
  return blocks ? await_stream(s) : CUDA_SUCCESS;
}

static Copy linear(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return (Copy){.to.address = to, .from.address = from, .width = size, .height = 1};
}

API cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  ENTER();
  WORK_ON(s, stream);
  return transfer(s, linear(to, from, size), ANY_SIDE, ANY_SIDE);
}

API cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
  ENTER_WITH_EFFECT(SUBMITS, cuMemcpyHtoDAsync_v2(to, from, size, stream));
  WORK_ON(s, stream);
  return transfer(s, linear(to, (uintptr_t)from, size), DEVICE_SIDE, HOST_SIDE);
}

API cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream) {
  ENTER_WITH_EFFECT(SUBMITS, cuMemcpyDtoHAsync_v2(to, from, size, stream));
  WORK_ON(s, stream);
  return transfer(s, linear((uintptr_t)to, from, size), HOST_SIDE, DEVICE_SIDE);
}

API cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  ENTER();
  WORK_ON(s, stream);
  return transfer(s, linear(to, from, size), DEVICE_SIDE, DEVICE_SIDE);
}

static CUresult check_context_of(CUdeviceptr address, CUcontext handle) {
  Context *c;
  TRY(context_find(handle, &c));
  const Alloc *a = alloc_visible(address);
  if (!a || a->space != DEVICE_MEMORY || a->device == c->device) return CUDA_SUCCESS;
  return fail(CUDA_ERROR_INVALID_VALUE, "%#llx is not in the context that was named for it", address);
}

API cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size,
                      CUstream stream) {
  ENTER();
  WORK_ON(s, stream);
  TRY(check_context_of(to, to_context));
  TRY(check_context_of(from, from_context));
  TRY(refuse_capturing(s));
  Copy c = linear(to, from, size);
  c.peer = true;
  return transfer(s, c, DEVICE_SIDE, DEVICE_SIDE);
}

static CUresult transfer_and_wait(Copy c, Side to, Side from) {
  WORK_ON(s, NULL);
  TRY(unsafe_call());
  if (!c.width) return CUDA_SUCCESS;
  TRY(prepare(s, &c, to, from));
  submit_copy(s, &c, false);
  return await_stream(s);
}

API cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size) {
  ENTER();
  return transfer_and_wait(linear(to, (uintptr_t)from, size), DEVICE_SIDE, HOST_SIDE);
}

API cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size) {
  ENTER();
  return transfer_and_wait(linear((uintptr_t)to, from, size), HOST_SIDE, DEVICE_SIDE);
}

static CUresult side_of(CUmemorytype type, Side *out) {
  *out = type == CU_MEMORYTYPE_HOST ? HOST_SIDE : type == CU_MEMORYTYPE_DEVICE ? DEVICE_SIDE : ANY_SIDE;
  REQUIRE(*out != ANY_SIDE || type == CU_MEMORYTYPE_UNIFIED);
  return CUDA_SUCCESS;
}

API cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *p, CUstream stream) {
  ENTER();
  WORK_ON(s, stream);
  REQUIRE(p);
  Side to, from;
  TRY(side_of(p->dstMemoryType, &to));
  TRY(side_of(p->srcMemoryType, &from));
  if (p->Height > 1 || p->srcPitch) REQUIRE(p->srcPitch >= p->srcXInBytes + p->WidthInBytes);
  if (p->Height > 1 || p->dstPitch) REQUIRE(p->dstPitch >= p->dstXInBytes + p->WidthInBytes);
  REQUIRE(MAX(p->srcPitch, p->dstPitch) <= (size_t)device_attribute(s->owner.context->device, CU_DEVICE_ATTRIBUTE_MAX_PITCH));
  Copy c = {.to.pitch = p->dstPitch, .from.pitch = p->srcPitch, .width = p->WidthInBytes, .height = p->Height};
  c.to.address = (to == HOST_SIDE ? (uintptr_t)p->dstHost : p->dstDevice) + p->dstY * p->dstPitch + p->dstXInBytes;
  c.from.address = (from == HOST_SIDE ? (uintptr_t)p->srcHost : p->srcDevice) + p->srcY * p->srcPitch + p->srcXInBytes;
  return transfer(s, c, to, from);
}

CUresult check_batch_stream(CUstream handle, Stream **out) {
  *out = NULL;
  if (!handle || handle == CU_STREAM_LEGACY) return fail(CUDA_ERROR_INVALID_VALUE, "not permitted on the legacy stream");
  TRY(stream_for_work(handle, out));
  return refuse_capturing(*out);
}

CUresult check_batch_indices(const size_t *indices, size_t index_count, size_t count) {
  REQUIRE(indices && index_count && indices[0] == 0 && indices[index_count - 1] < count);
  for (size_t i = 1; i < index_count; i++) REQUIRE(indices[i] > indices[i - 1]);
  return CUDA_SUCCESS;
}

static CUresult check_hint(CUmemLocation hint) {
  REQUIRE((unsigned)hint.type <= CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT);
  if (hint.type == CU_MEM_LOCATION_TYPE_DEVICE) REQUIRE(hint.id >= 0 && hint.id < device_count);
  return CUDA_SUCCESS;
}

static CUresult batch(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, CUmemcpyAttributes *attributes,
                      size_t *indices, size_t attribute_count, size_t *failed, CUstream stream) {
  Stream *s;
  *failed = SIZE_MAX;
  TRY(check_batch_stream(stream, &s));
  if (version < 13020 && current_context(&(Context *){0})) return fail(CUDA_ERROR_INVALID_VALUE, "a batch needs a current context");
  REQUIRE(to && from && sizes && count && attributes);
  TRY(check_batch_indices(indices, attribute_count, count));
  for (const CUmemcpyAttributes *a = attributes; a < attributes + attribute_count; a++) {
    REQUIRE(a->srcAccessOrder >= CU_MEMCPY_SRC_ACCESS_ORDER_STREAM && a->srcAccessOrder <= CU_MEMCPY_SRC_ACCESS_ORDER_ANY);
    REQUIRE(a->flags <= CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE);
    TRY(check_hint(a->srcLocHint));
    TRY(check_hint(a->dstLocHint));
  }
  for (size_t i = 0; i < count; i++) {
    Copy c = linear(to[i], from[i], sizes[i]);
    *failed = i;
    REQUIRE(sizes[i]);
    TRY(prepare(s, &c, ANY_SIDE, ANY_SIDE));
  }
  *failed = SIZE_MAX;
  // The items have no order among themselves. Going backwards exposes a caller that counts on one.
  for (size_t i = count, a = attribute_count - 1; i--;) {
    if (i < indices[a]) a--;
    Copy c = linear(to[i], from[i], sizes[i]);
    TRY(prepare(s, &c, ANY_SIDE, ANY_SIDE));
    submit_copy(s, &c, c.from_host && attributes[a].srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL);
  }
  return CUDA_SUCCESS;
}

API cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, CUmemcpyAttributes *attributes,
                       size_t *indices, size_t attribute_count, size_t *failed, CUstream stream) {
  ENTER_SINCE(12080);
  return batch(to, from, sizes, count, attributes, indices, attribute_count, failed ? failed : &(size_t){0}, stream);
}

API cuMemcpyBatchAsync_v2(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, CUmemcpyAttributes *attributes,
                          size_t *indices, size_t attribute_count, CUstream stream) {
  ENTER_SINCE(13000);
  return batch(to, from, sizes, count, attributes, indices, attribute_count, &(size_t){0}, stream);
}

API cuMemcpyWithAttributesAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUmemcpyAttributes *attributes,
                                CUstream stream) {
  ENTER_SINCE(13020);
  return batch(&to, &from, &size, 1, attributes, &(size_t){0}, 1, &(size_t){0}, stream);
}

static void run_fill(Op *op, Context *context) {
  if (context->sticky || !still_there(op, &op->copy.to)) return;
  size_t width = op->copy.width;
  for (size_t y = 0; y < op->copy.height; y++) {
    char *row = at(op->copy.to.address + y * op->copy.to.pitch);
    memcpy(row, &op->copy.pattern, op->copy.unit);
    for (size_t done = op->copy.unit; done < width; done *= 2) memcpy(row + done, row, MIN(done, width - done));
  }
}

static CUresult fill(CUdeviceptr address, size_t pitch, unsigned pattern, unsigned unit, size_t count, size_t height,
                     CUstream stream) {
  WORK_ON(s, stream);
  if (!count || !height) return CUDA_SUCCESS;
  REQUIRE(address % unit == 0 && count <= SIZE_MAX / unit);
  if (height > 1) REQUIRE(pitch % unit == 0 && pitch >= count * unit);
  Operand to = {.address = address, .pitch = pitch};
  bool on_host;
  TRY(resolve(&to, count * unit, height, DEVICE_SIDE, &on_host));
  if (alloc_access(alloc_visible(address), s->owner.context->device) != CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
    return fail(CUDA_ERROR_INVALID_VALUE, "the stream's device cannot write to %#llx", address);
  Op *op = op_new(run_fill, 0);
  op->copy.to = to;
  op->copy.width = count * unit;
  op->copy.height = height;
  op->copy.pattern = pattern;
  op->copy.unit = unit;
  submit(s, op);
  return CUDA_SUCCESS;
}

#define FILLS(bits, type)                                                                                          \
  API cuMemsetD##bits##Async(CUdeviceptr to, type value, size_t count, CUstream stream) {                          \
    ENTER();                                                                                                       \
    return fill(to, 0, value, sizeof value, count, 1, stream);                                                     \
  }                                                                                                                \
  API cuMemsetD2D##bits##Async(CUdeviceptr to, size_t pitch, type value, size_t count, size_t rows, CUstream stream) { \
    ENTER();                                                                                                       \
    return fill(to, pitch, value, sizeof value, count, rows, stream);                                              \
  }

FILLS(8, unsigned char)
FILLS(16, unsigned short)
FILLS(32, unsigned)
