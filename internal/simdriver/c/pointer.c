// What the driver knows about an address.
#include "sim.h"

#define PUT(type, value) (*(type *)out = (value), CUDA_SUCCESS)

// An unknown address, for which a is null, has the zero value of each attribute and no device.
static CUresult get_attribute(void *out, CUpointer_attribute attribute, const Alloc *a, CUdeviceptr address) {
  REQUIRE(out);
  switch (attribute) {
  case CU_POINTER_ATTRIBUTE_CONTEXT: return PUT(void *, a ? a->owner.context : NULL);
  case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
    return PUT(unsigned, !a ? 0 : a->space == HOST_MEMORY ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
  case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return PUT(CUdeviceptr, a ? address : 0);
  case CU_POINTER_ATTRIBUTE_HOST_POINTER: return PUT(void *, a && a->space != DEVICE_MEMORY ? at(address) : NULL);
  case CU_POINTER_ATTRIBUTE_BUFFER_ID: return PUT(u64, a ? a->id : 0);
  case CU_POINTER_ATTRIBUTE_IS_MANAGED: return PUT(unsigned, a && a->space == MANAGED_MEMORY);
  case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return PUT(int, a ? a->device : CU_DEVICE_INVALID);
  case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return PUT(CUdeviceptr, a ? allocated_range(a)->base : 0);
  case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return PUT(size_t, a ? allocated_range(a)->size : 0);
  case CU_POINTER_ATTRIBUTE_MAPPED: return PUT(unsigned, a != NULL);
  case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES: return PUT(u64, a && a->pool ? a->pool->props.handleTypes : 0);
  case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: return PUT(CUmemoryPool, a && a->pool ? a->pool->handle : NULL);
  case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS: {
    CURRENT(c);
    return PUT(unsigned, a ? alloc_access(a, c->device) : 0);
  }
  default: return fail(CUDA_ERROR_INVALID_VALUE, "pointer attribute %d is not simulated", attribute);
  }
}

API cuPointerGetAttribute(void *out, CUpointer_attribute attribute, CUdeviceptr address) {
  ENTER();
  const Alloc *a = alloc_visible(address);
  if (!a) return fail(CUDA_ERROR_INVALID_VALUE, "%#llx is in no allocation", address);
  REQUIRE(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || a->space != DEVICE_MEMORY);
  return get_attribute(out, attribute, a, address);
}

API cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **out, CUdeviceptr address) {
  ENTER();
  REQUIRE(count && attributes && out);
  for (unsigned i = 0; i < count; i++) TRY(get_attribute(out[i], attributes[i], alloc_visible(address), address));
  return CUDA_SUCCESS;
}

API cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr address) {
  ENTER();
  CURRENT(c);
  const Alloc *a = alloc_visible(address);
  if (!a) return fail(CUDA_ERROR_NOT_FOUND, "%#llx is in no allocation", address);
  if (base) *base = a->visible.base;
  if (size) *size = a->visible.size;
  return CUDA_SUCCESS;
}

API cuMemHostGetDevicePointer_v2(CUdeviceptr *out, void *pointer, unsigned flags) {
  ENTER();
  CURRENT(c);
  const Alloc *a = alloc_visible((uintptr_t)pointer);
  REQUIRE(out && !flags && a && a->space == HOST_MEMORY);
  *out = (uintptr_t)pointer;
  return CUDA_SUCCESS;
}
