// Arrays, and the objects that refer to them or to memory. No simulated kernel can read through one.
#include "sim.h"

// A handle is a number that is never used again, so a stale one is caught.
typedef struct Resource {
  u64 id;
  enum { ARRAY, TEXTURE, SURFACE } kind;
  size_t size;
  unsigned char *bytes;
  CUDA_RESOURCE_DESC of;
  struct Resource *next;
} Resource;

static Resource *resources;

static Resource **find(u64 id, unsigned kind) {
  for (Resource **r = &resources; *r; r = &(*r)->next)
    if ((*r)->id == id && (*r)->kind == kind) return r;
  return NULL;
}

static Resource *add(unsigned kind) {
  Resource *r = NEW(Resource);
  *r = (Resource){.id = next_id(), .kind = kind, .next = resources};
  return resources = r;
}

static CUresult destroy(u64 id, unsigned kind) {
  TRY(current_context(&(Context *){0}));
  Resource **link = find(id, kind);
  if (!link) return violate(CUDA_ERROR_INVALID_VALUE, "unknown or stale handle %llu", id);
  Resource *r = *link;
  *link = r->next;
  free(r->bytes);
  free(r);
  return CUDA_SUCCESS;
}

API cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *d) {
  ENTER();
  TRY(current_context(&(Context *){0}));
  REQUIRE(array && d && d->Width && d->Width <= 131072 && d->Height <= 65536 && d->Depth <= 16384);
  size_t channel = d->Format == CU_AD_FORMAT_HALF ? 2 : d->Format == CU_AD_FORMAT_FLOAT ? 4 : (size_t)1 << (d->Format - 1) % 7;
  size_t size = channel * d->NumChannels * d->Width * MAX(d->Height, 1) * MAX(d->Depth, 1);
  if (size > CAPACITY) return fail(CUDA_ERROR_OUT_OF_MEMORY, "the array is larger than the device");
  Resource *r = add(ARRAY);
  r->bytes = zeroed(r->size = size);
  *array = (CUarray)(uintptr_t)r->id;
  return CUDA_SUCCESS;
}

API cuArrayDestroy(CUarray array) {
  ENTER();
  return destroy((uintptr_t)array, ARRAY);
}

static void run_array_copy(Op *op, Context *context) {
  CUDA_MEMCPY3D p;
  memcpy(&p, op->data, sizeof p);
  bool out = p.srcMemoryType == CU_MEMORYTYPE_ARRAY;
  Resource **array = find((uintptr_t)(out ? p.srcArray : p.dstArray), ARRAY);
  if (context->sticky) return;
  if (!array || !alloc_resident(out ? p.dstDevice : p.srcDevice)) violate(0, "a copy with an array or memory that is freed");
  else if (out) memcpy(at(p.dstDevice), (*array)->bytes, (*array)->size);
  else memcpy((*array)->bytes, at(p.srcDevice), (*array)->size);
}

// Only a whole array is copied, from or to memory without gaps.
API cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *p, CUstream stream) {
  ENTER();
  WORK_ON(s, stream);
  REQUIRE(p);
  bool out = p->srcMemoryType == CU_MEMORYTYPE_ARRAY;
  Resource **array = find((uintptr_t)(out ? p->srcArray : p->dstArray), ARRAY);
  if (!array || p->WidthInBytes * p->Height * p->Depth != (*array)->size || (out ? p->dstPitch : p->srcPitch) != p->WidthInBytes)
    return fail(CUDA_ERROR_NOT_SUPPORTED, "the simulator copies only whole arrays");
  CUdeviceptr address = out ? p->dstDevice : p->srcDevice;
  const Alloc *a = alloc_visible(address);
  REQUIRE(a && alloc_spans(a, address, (*array)->size, alloc_visible));
  Op *op = op_new(run_array_copy, sizeof *p);
  memcpy(op->data, p, sizeof *p);
  submit(s, op);
  return CUDA_SUCCESS;
}

static CUresult create(u64 *object, unsigned kind, const CUDA_RESOURCE_DESC *of) {
  TRY(current_context(&(Context *){0}));
  REQUIRE(object && of);
  if (of->resType == CU_RESOURCE_TYPE_ARRAY) REQUIRE(find((uintptr_t)of->res.array.hArray, ARRAY));
  else REQUIRE(kind == TEXTURE && of->res.linear.devPtr % 512 == 0 && alloc_visible(of->res.linear.devPtr));
  Resource *r = add(kind);
  r->of = *of;
  *object = r->id;
  return CUDA_SUCCESS;
}

API cuTexObjectCreate(CUtexObject *object, const CUDA_RESOURCE_DESC *of, const CUDA_TEXTURE_DESC *sampling, const CUDA_RESOURCE_VIEW_DESC *view) {
  ENTER();
  REQUIRE(sampling && !view);
  return create((u64 *)object, TEXTURE, of);
}

API cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC *of, CUtexObject object) {
  ENTER();
  Resource **r = find(object, TEXTURE);
  REQUIRE(of && r);
  *of = (*r)->of;
  return CUDA_SUCCESS;
}

API cuTexObjectDestroy(CUtexObject object) {
  ENTER();
  return destroy(object, TEXTURE);
}

API cuSurfObjectCreate(CUsurfObject *object, const CUDA_RESOURCE_DESC *of) {
  ENTER();
  return create((u64 *)object, SURFACE, of);
}

API cuSurfObjectDestroy(CUsurfObject object) {
  ENTER();
  return destroy(object, SURFACE);
}

API cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address, const cuuint64_t *sides,
                           const cuuint64_t *strides, const cuuint32_t *box, const cuuint32_t *steps, CUtensorMapInterleave interleave,
                           CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  ENTER();
  (void)type, (void)interleave, (void)swizzle, (void)promotion, (void)fill;
  REQUIRE(map && (uintptr_t)map % 64 == 0 && (uintptr_t)address % 16 == 0 && rank >= 1 && rank <= 5 && sides && box && steps);
  for (unsigned i = 0; i + 1 < rank; i++) REQUIRE(strides && strides[i] % 16 == 0);
  *map = (CUtensorMap){{(uintptr_t)address}};
  return CUDA_SUCCESS;
}
