// Virtual memory: reservations, physical handles, and the mappings between them. On Linux a handle
// is a memory file, so its contents follow it to another address; on Windows they end with the mapping.
#include "sim.h"

#define GRANULARITY (2 * MIB)

typedef struct {
  size_t size;
  int device, file;
  int references; // the handle, and each mapping
  bool poisoned;
} Physical;

// The owner of a reservation is its region.
static Range *reservations, *mappings;

// For virtual memory, the pointer attributes describe the whole reservation.
const Range *allocated_range(const Alloc *a) {
  return a->origin == MAPPED ? range_at(reservations, a->visible.base) : &a->visible;
}

static CUresult check_prop(const CUmemAllocationProp *prop) {
  REQUIRE(prop && prop->type == CU_MEM_ALLOCATION_TYPE_PINNED && prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
  TRY(check_device(prop->location.id));
  return require_feature(prop->location.id, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED);
}

API cuMemGetAllocationGranularity(size_t *out, const CUmemAllocationProp *prop, CUmemAllocationGranularity_flags option) {
  ENTER();
  REQUIRE(out && (unsigned)option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
  TRY(check_prop(prop));
  *out = GRANULARITY;
  return CUDA_SUCCESS;
}

API cuMemAddressReserve(CUdeviceptr *out, size_t size, size_t alignment, CUdeviceptr hint, u64 flags) {
  ENTER();
  REQUIRE(out && !flags && size && size % GRANULARITY == 0 && hint % GRANULARITY == 0 && !(alignment & (alignment - 1)));
  Range *region = region_reserve(size, MAX(alignment, GRANULARITY), hint);
  if (!region) return fail(CUDA_ERROR_OUT_OF_MEMORY, "no address space for %zu bytes", size);
  Range *r = NEW(Range);
  *r = (Range){.base = region->base, .size = size, .owner = region};
  range_insert(&reservations, r);
  live[RESERVATIONS]++;
  *out = r->base;
  return CUDA_SUCCESS;
}

API cuMemAddressFree(CUdeviceptr address, size_t size) {
  ENTER_WITH_EFFECT(RELEASES, cuMemAddressFree(address, size));
  Range *r = range_at(reservations, address);
  if (!r) return violate(CUDA_ERROR_INVALID_VALUE, "double free or unknown pointer: %#llx is not reserved", address);
  REQUIRE(r->base == address && r->size == size && !range_overlap(mappings, address, size));
  range_remove(&reservations, r);
  region_unmap(r->owner);
  free(r);
  live[RESERVATIONS]--;
  return CUDA_SUCCESS;
}

API cuMemCreate(CUmemGenericAllocationHandle *out, size_t size, const CUmemAllocationProp *prop, u64 flags) {
  ENTER();
  REQUIRE(out && !flags && size && size % GRANULARITY == 0);
  TRY(check_prop(prop));
  int device = prop->location.id;
  if (size > CAPACITY || device_bytes[device] + size > CAPACITY) return fail(CUDA_ERROR_OUT_OF_MEMORY, "no room for %zu bytes", size);
  TRY(check_limit(device, size));
  count_in_use(device, size);
  Physical *p = NEW(Physical);
  *p = (Physical){.size = size, .device = device, .file = file_create(size), .references = 1};
  device_bytes[device] += size;
  *out = (uintptr_t)handle_open(PHYSICAL, p);
  return CUDA_SUCCESS;
}

static void release(Physical *p) {
  if (--p->references) return;
  device_bytes[p->device] -= p->size;
  count_in_use(p->device, -(int64_t)p->size);
  file_close(p->file);
  free(p);
}

API cuMemRelease(CUmemGenericAllocationHandle handle) {
  ENTER_WITH_EFFECT(RELEASES, cuMemRelease(handle));
  FIND(Physical, p, PHYSICAL, at(handle));
  handle_close(PHYSICAL, at(handle));
  release(p);
  return CUDA_SUCCESS;
}

API cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle, u64 flags) {
  ENTER();
  FIND(Physical, p, PHYSICAL, at(handle));
  const Range *r = range_at(reservations, address);
  REQUIRE(!flags && size && size % GRANULARITY == 0 && address % GRANULARITY == 0 && size <= p->size);
  REQUIRE(r && range_holds(r, address, size) && !range_overlap(mappings, address, size));
  if (offset || size != p->size) return fail(CUDA_ERROR_NOT_SUPPORTED, "a handle is mapped whole");
  if (!pages_commit(address, size, p->file, 0)) return fail(CUDA_ERROR_OUT_OF_MEMORY, "cannot map %zu bytes", size);
  if (!p->poisoned) poison(address, size, FRESH_BYTE);
  p->poisoned = true;
  p->references++;
  Alloc *a = alloc_new(address, size, DEVICE_MEMORY, MAPPED, p->device);
  a->detail = p;
  alloc_arrive(a);
  Range *mapping = NEW(Range);
  *mapping = a->visible;
  range_insert(&mappings, mapping);
  live[MAPPINGS]++;
  return CUDA_SUCCESS;
}

static CUresult check_whole_mappings(CUdeviceptr address, size_t size) {
  REQUIRE(size);
  for (const Range *m; size; address += m->size, size -= m->size)
    if (!(m = range_at(mappings, address)) || m->base != address || m->size > size)
      return fail(CUDA_ERROR_INVALID_VALUE, "the range is not made of whole mappings at %#llx", address);
  return CUDA_SUCCESS;
}

API cuMemUnmap(CUdeviceptr address, size_t size) {
  ENTER_WITH_EFFECT(RELEASES, cuMemUnmap(address, size));
  TRY(check_whole_mappings(address, size));
  for (Range *m; (m = range_overlap(mappings, address, size));) {
    Alloc *a = m->owner;
    alloc_hide(a);
    alloc_depart(a);
    pages_release(m->base, m->size);
    release(a->detail);
    range_remove(&mappings, m);
    free(m);
    free(a);
    live[MAPPINGS]--;
  }
  return CUDA_SUCCESS;
}

API cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *grants, size_t count) {
  ENTER();
  REQUIRE(grants && count);
  TRY(check_whole_mappings(address, size));
  for (const CUmemAccessDesc *g = grants; g < grants + count; g++) {
    REQUIRE(g->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
    REQUIRE((unsigned)g->flags <= CU_MEM_ACCESS_FLAGS_PROT_READ || g->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    TRY(check_device(g->location.id));
  }
  for (CUdeviceptr end = address + size; address < end;) {
    Alloc *a = alloc_visible(address);
    for (size_t i = 0; i < count; i++) a->access[grants[i].location.id] = grants[i].flags;
    address += a->visible.size;
  }
  return CUDA_SUCCESS;
}
