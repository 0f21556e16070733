// Advice, prefetch and discard for managed memory. Nothing moves: each page remembers what was asked.
#include "sim.h"

#define MANAGED_PAGE (4 * KIB)

typedef struct Advice {
  bool read_mostly, accessed_by[1 + DEVICES]; // the host comes first
  CUmemLocation preferred, prefetched;
} Advice;

typedef struct {
  Advice *first, *end;
} Pages;

static CUresult find_pages(CUdeviceptr address, size_t size, Pages *out) {
  Alloc *a = alloc_visible(address);
  *out = (Pages){0};
  if (!a || a->space != MANAGED_MEMORY || !size || !range_holds(&a->visible, address, size))
    return fail(CUDA_ERROR_INVALID_VALUE, "%zu bytes at %#llx are not managed memory", size, address);
  if (!a->advice) a->advice = zeroed((a->visible.size / MANAGED_PAGE + 2) * sizeof(Advice));
  size_t base = a->visible.base / MANAGED_PAGE;
  *out = (Pages){a->advice + (address / MANAGED_PAGE - base), a->advice + ((address + size - 1) / MANAGED_PAGE - base + 1)};
  return CUDA_SUCCESS;
}

static CUresult check_location(CUmemLocation *where) {
  switch (where->type) {
  case CU_MEM_LOCATION_TYPE_DEVICE:
    TRY(check_device(where->id));
    if (device_attribute(where->id, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)) return CUDA_SUCCESS;
    return fail(CUDA_ERROR_INVALID_DEVICE, "device %d lacks concurrent managed access", where->id);
  case CU_MEM_LOCATION_TYPE_HOST: where->id = 0; break;
  case CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT: *where = (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_HOST_NUMA}; break;
  default: REQUIRE(where->type == CU_MEM_LOCATION_TYPE_HOST_NUMA && where->id == 0);
  }
  return CUDA_SUCCESS;
}

static CUmemLocation location_of(CUdevice device) {
  return (CUmemLocation){.type = device == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
}

static int ordinal_of(CUmemLocation where) {
  return where.type == CU_MEM_LOCATION_TYPE_DEVICE ? where.id : where.type ? CU_DEVICE_CPU : CU_DEVICE_INVALID;
}

static CUresult advise(CUdeviceptr address, size_t size, CUmem_advise advice, CUmemLocation where) {
  CURRENT(c);
  Pages pages;
  TRY(find_pages(address, size, &pages));
  REQUIRE(advice >= CU_MEM_ADVISE_SET_READ_MOSTLY && advice <= CU_MEM_ADVISE_UNSET_ACCESSED_BY);
  if (alloc_visible(address)->pool) return fail(CUDA_ERROR_NOT_SUPPORTED, "a pool's memory takes no advice");
  bool about_access = advice >= CU_MEM_ADVISE_SET_ACCESSED_BY;
  if (about_access) REQUIRE(where.type == CU_MEM_LOCATION_TYPE_DEVICE || where.type == CU_MEM_LOCATION_TYPE_HOST);
  if (about_access || advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION) TRY(check_location(&where));
  for (Advice *p = pages.first; p < pages.end; p++) {
    if (about_access) p->accessed_by[1 + ordinal_of(where)] = advice == CU_MEM_ADVISE_SET_ACCESSED_BY;
    else if (advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION) p->preferred = where;
    else if (advice == CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION) p->preferred = (CUmemLocation){0};
    else p->read_mostly = advice == CU_MEM_ADVISE_SET_READ_MOSTLY;
  }
  return CUDA_SUCCESS;
}

API cuMemAdvise(CUdeviceptr address, size_t size, CUmem_advise advice, CUdevice device) {
  ENTER();
  return advise(address, size, advice, location_of(device));
}

API cuMemAdvise_v2(CUdeviceptr address, size_t size, CUmem_advise advice, CUmemLocation where) {
  ENTER_SINCE(12020);
  return advise(address, size, advice, where);
}

static CUresult prefetch(CUdeviceptr address, size_t size, CUmemLocation where) {
  Pages pages;
  TRY(find_pages(address, size, &pages));
  TRY(check_location(&where));
  for (Advice *p = pages.first; p < pages.end; p++) p->prefetched = where;
  return CUDA_SUCCESS;
}

API cuMemPrefetchAsync(CUdeviceptr address, size_t size, CUdevice device, CUstream stream) {
  ENTER();
  WORK_ON(s, stream);
  TRY(refuse_capturing(s));
  return prefetch(address, size, location_of(device));
}

API cuMemPrefetchAsync_v2(CUdeviceptr address, size_t size, CUmemLocation where, unsigned flags, CUstream stream) {
  ENTER_SINCE(12020);
  WORK_ON(s, stream);
  TRY(refuse_capturing(s));
  REQUIRE(!flags);
  return prefetch(address, size, where);
}

static void run_discard(Op *op, Context *context) {
  (void)context;
  const Alloc *a = alloc_resident(op->copy.to.address);
  if (a && a->id == op->copy.to.id) poison(op->copy.to.address, op->copy.width, FREED_BYTE);
  else violate(0, "discard of %#llx, which is freed or not yet allocated", op->copy.to.address);
}

enum { DISCARD = 1, PREFETCH = 2 };

static CUresult batch(int actions, CUdeviceptr *addresses, size_t *sizes, size_t count, CUmemLocation *places,
                      size_t *indices, size_t place_count, u64 flags, CUstream stream) {
  Stream *s;
  TRY(check_batch_stream(stream, &s));
  REQUIRE(addresses && sizes && count && !flags);
  for (int d = 0; d < device_count; d++) TRY(require_feature(d, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS));
  for (size_t i = 0; i < count; i++) TRY(find_pages(addresses[i], sizes[i], &(Pages){0}));
  if (actions & PREFETCH) {
    REQUIRE(places);
    TRY(check_batch_indices(indices, place_count, count));
    for (size_t i = 0; i < place_count; i++) {
      CUmemLocation where = places[i];
      TRY(check_location(&where));
    }
  }
  for (size_t i = 0, place = 0; i < count; i++) {
    if (actions & DISCARD) {
      Op *op = op_new(run_discard, 0);
      op->copy.to = (Operand){.address = addresses[i], .id = alloc_visible(addresses[i])->id};
      op->copy.width = sizes[i];
      submit(s, op);
    }
    if (place + 1 < place_count && indices[place + 1] == i) place++;
    if (actions & PREFETCH) TRY(prefetch(addresses[i], sizes[i], places[place]));
  }
  return CUDA_SUCCESS;
}

API cuMemPrefetchBatchAsync(CUdeviceptr *addresses, size_t *sizes, size_t count, CUmemLocation *places, size_t *indices,
                            size_t place_count, u64 flags, CUstream stream) {
  ENTER_SINCE(13000);
  return batch(PREFETCH, addresses, sizes, count, places, indices, place_count, flags, stream);
}

API cuMemDiscardBatchAsync(CUdeviceptr *addresses, size_t *sizes, size_t count, u64 flags, CUstream stream) {
  ENTER_SINCE(13000);
  return batch(DISCARD, addresses, sizes, count, NULL, NULL, 0, flags, stream);
}

API cuMemDiscardAndPrefetchBatchAsync(CUdeviceptr *addresses, size_t *sizes, size_t count, CUmemLocation *places,
                                      size_t *indices, size_t place_count, u64 flags, CUstream stream) {
  ENTER_SINCE(13000);
  return batch(DISCARD | PREFETCH, addresses, sizes, count, places, indices, place_count, flags, stream);
}

// What holds for every page of a range.
static Advice agreed(Pages pages) {
  Advice all = *pages.first;
  for (const Advice *p = pages.first; p < pages.end; p++) {
    all.read_mostly &= p->read_mostly;
    for (int i = 0; i <= device_count; i++) all.accessed_by[i] &= p->accessed_by[i];
    if (memcmp(&all.preferred, &p->preferred, sizeof all.preferred)) all.preferred = (CUmemLocation){0};
    if (memcmp(&all.prefetched, &p->prefetched, sizeof all.prefetched)) all.prefetched = (CUmemLocation){0};
  }
  return all;
}

API cuMemRangeGetAttribute(void *data, size_t data_size, CUmem_range_attribute attribute, CUdeviceptr address, size_t size) {
  ENTER();
  CURRENT(c);
  Pages pages;
  TRY(find_pages(address, size, &pages));
  REQUIRE(data && data_size && data_size % 4 == 0 && (data_size == 4 || attribute == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY));
  REQUIRE(attribute <= CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION || version >= 12020);
  Advice all = agreed(pages);
  int *out = data, *end = out + data_size / 4;
  switch (attribute) {
  case CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY: *out = all.read_mostly; break;
  case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION: *out = ordinal_of(all.preferred); break;
  case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE: *out = all.preferred.type; break;
  case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID: *out = all.preferred.id; break;
  case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION: *out = ordinal_of(all.prefetched); break;
  case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE: *out = all.prefetched.type; break;
  case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID: *out = all.prefetched.id; break;
  default:
    REQUIRE(attribute == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY);
    for (int i = 0; i <= device_count && out < end; i++)
      if (all.accessed_by[i]) *out++ = i - 1;
    while (out < end) *out++ = CU_DEVICE_INVALID;
  }
  return CUDA_SUCCESS;
}
