// The table of allocations, and the calls that allocate and free without a stream.
#include "sim.h"

#define POISONED_EDGE (64 * KIB)

static Range *visible, *resident;

// A large block is poisoned at its ends only, so that its pages stay untouched.
void poison(CUdeviceptr base, size_t size, int byte) {
  size_t edge = MIN(size, POISONED_EDGE);
  memset(at(base), byte, edge);
  if (size > edge) memset(at(base + size - edge), byte, edge);
}

Alloc *alloc_new(CUdeviceptr base, size_t size, Space space, Origin origin, int device) {
  Alloc *a = NEW(Alloc);
  *a = (Alloc){.id = next_id(), .space = space, .origin = origin, .device = device};
  a->visible = a->resident = (Range){.base = base, .size = size, .owner = a};
  range_insert(&visible, &a->visible);
  return a;
}

void alloc_hide(Alloc *a) {
  range_remove(&visible, &a->visible);
  free(a->advice);
  a->advice = NULL;
}

static bool owns_contents(const Alloc *a) { return a->origin == PLAIN || a->origin == POOLED || a->origin == GRAPH_OWNED; }

void alloc_arrive(Alloc *a) {
  a->is_resident = true;
  range_insert(&resident, &a->resident);
  if (owns_contents(a)) poison(a->resident.base, a->resident.size, FRESH_BYTE);
}

void alloc_depart(Alloc *a) {
  if (!a->is_resident) return;
  a->is_resident = false;
  range_remove(&resident, &a->resident);
  if (owns_contents(a)) poison(a->resident.base, a->resident.size, FREED_BYTE);
}

void alloc_count(const Alloc *a, int sign) {
  live[ALLOCATIONS] += sign;
  live[ALLOCATED_BYTES] += sign * (int64_t)a->visible.size;
  if (a->space == DEVICE_MEMORY && a->origin != IMPORTED) count_in_use(a->device, sign * (int64_t)a->visible.size);
}

static Alloc *find(Range *tree, CUdeviceptr address) {
  Range *r = range_at(tree, address);
  Alloc *a = r ? r->owner : NULL;
  return a && a->origin == PLAIN && a->owner.generation != a->owner.context->generation ? NULL : a;
}

Alloc *alloc_visible(CUdeviceptr address) { return find(visible, address); }
Alloc *alloc_resident(CUdeviceptr address) { return find(resident, address); }

static bool is_reachable(const Alloc *a) {
  for (int d = 0; d < device_count; d++)
    if (alloc_access(a, d)) return true;
  return false;
}

// Reports whether a range that starts in an allocation ends in it, with access granted to some
// device. Only mappings of virtual memory join up with their neighbours.
bool alloc_spans(const Alloc *a, CUdeviceptr address, size_t size, Alloc *(*lookup)(CUdeviceptr)) {
  while (is_reachable(a)) {
    size_t here = a->visible.base + a->visible.size - address;
    if (size <= here) return true;
    if (a->origin != MAPPED || !(a = lookup(address += here)) || a->origin != MAPPED) break;
    size -= here;
  }
  return false;
}

CUmemAccess_flags alloc_access(const Alloc *a, int device) {
  if (a->pool) return a->pool->access[device];
  if (a->origin == MAPPED || a->origin == GRAPH_OWNED) return a->access[device];
  bool allowed = a->space != DEVICE_MEMORY || a->device == device || contexts[device].peer_enabled[a->device];
  return allowed ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE;
}

CUresult alloc_to_free(CUdeviceptr address, Alloc **out) {
  *out = alloc_visible(address);
  if (*out && (*out)->visible.base == address) return CUDA_SUCCESS;
  return violate(CUDA_ERROR_INVALID_VALUE, "double free or unknown pointer: no allocation starts at %#llx", address);
}

static CUresult allocate(CUdeviceptr *out, size_t size, Space space) {
  CURRENT(c);
  REQUIRE(out && size);
  TRY(unsafe_call());
  if (space == MANAGED_MEMORY) TRY(require_feature(c->device, CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY));
  if (space == DEVICE_MEMORY) TRY(check_limit(c->device, size));
  size_t room = space == DEVICE_MEMORY ? CAPACITY - MIN(CAPACITY, device_bytes[c->device]) : HOST_CAPACITY;
  Range *region = size <= room ? region_map(size, -1, 0) : NULL;
  if (!region) return fail(CUDA_ERROR_OUT_OF_MEMORY, "no room for %zu bytes", size);
  Alloc *a = alloc_new(region->base, size, space, PLAIN, c->device);
  a->region = region;
  a->owner = owned_by(c);
  if (space == DEVICE_MEMORY) device_bytes[a->device] += region->size;
  alloc_arrive(a);
  alloc_count(a, 1);
  *out = region->base;
  return CUDA_SUCCESS;
}

static void release_plain(Alloc *a) {
  alloc_depart(a);
  if (a->space == DEVICE_MEMORY) device_bytes[a->device] -= a->region->size;
  region_unmap(a->region);
  free(a);
}

static void run_release_plain(Op *op, Context *context) {
  (void)context;
  release_plain(op->object);
}

// Frees on a stream, or now if there is none.
CUresult alloc_free(Alloc *a, Stream *s) {
  if (a->origin == GRAPH_OWNED) return graph_free(a, s);
  if (a->origin == REGISTERED || a->origin == MAPPED || a->origin == MODULE_OWNED)
    return fail(CUDA_ERROR_INVALID_VALUE, "this memory was not allocated by a call");
  alloc_hide(a);
  alloc_count(a, -1);
  if (a->origin == POOLED) {
    pool_free(a, s);
  } else if (a->origin == IMPORTED) {
    import_free(a, s);
  } else if (s) {
    submit(s, op_on(run_release_plain, a));
  } else {
    await_context(a->owner.context);
    release_plain(a);
  }
  return CUDA_SUCCESS;
}

API cuMemAlloc_v2(CUdeviceptr *out, size_t size) {
  ENTER();
  return allocate(out, size, DEVICE_MEMORY);
}

API cuMemAllocManaged(CUdeviceptr *out, size_t size, unsigned flags) {
  ENTER();
  REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
  return allocate(out, size, MANAGED_MEMORY);
}

API cuMemHostAlloc(void **out, size_t size, unsigned flags) {
  ENTER();
  CURRENT(c);
  REQUIRE(out && flags < 8);
  *out = NULL;
  return size ? allocate((CUdeviceptr *)out, size, HOST_MEMORY) : CUDA_SUCCESS;
}

static CUresult free_now(CUdeviceptr address, bool host) {
  CURRENT(c);
  if (!address) return CUDA_SUCCESS;
  TRY(unsafe_call());
  Alloc *a;
  TRY(alloc_to_free(address, &a));
  if (host != (a->origin == PLAIN && a->space == HOST_MEMORY))
    return fail(CUDA_ERROR_INVALID_VALUE, "cuMemFreeHost frees what cuMemHostAlloc allocates, and nothing else does");
  return alloc_free(a, NULL);
}

API cuMemFree_v2(CUdeviceptr address) {
  ENTER_WITH_EFFECT(RELEASES, cuMemFree_v2(address));
  return free_now(address, false);
}

API cuMemFreeHost(void *address) {
  ENTER_WITH_EFFECT(RELEASES, cuMemFreeHost(address));
  return free_now((uintptr_t)address, true);
}

API cuMemHostRegister_v2(void *pointer, size_t size, unsigned flags) {
  ENTER();
  CURRENT(c);
  CUdeviceptr address = (uintptr_t)pointer;
  REQUIRE(pointer && size && flags < 16);
  TRY(require_feature(c->device, CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED));
  if (flags & CU_MEMHOSTREGISTER_READ_ONLY) TRY(require_feature(c->device, CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED));
  TRY(unsafe_call());
  REQUIRE(!region_overlaps(address, size) && pages_exist(address, size));
  if (range_overlap(visible, address, size))
    return fail(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "the range overlaps a registered one");
  Alloc *a = alloc_new(address, size, HOST_MEMORY, REGISTERED, c->device);
  a->owner = owned_by(c);
  alloc_arrive(a);
  live[REGISTRATIONS]++;
  return CUDA_SUCCESS;
}

API cuMemHostUnregister(void *pointer) {
  ENTER_WITH_EFFECT(RELEASES, cuMemHostUnregister(pointer));
  CURRENT(c);
  REQUIRE(pointer);
  TRY(unsafe_call());
  Alloc *a = alloc_visible((uintptr_t)pointer);
  if (!a || a->origin != REGISTERED) return fail(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "%p is not registered", pointer);
  REQUIRE(a->visible.base == (uintptr_t)pointer);
  alloc_hide(a);
  alloc_depart(a);
  free(a);
  live[REGISTRATIONS]--;
  return CUDA_SUCCESS;
}
